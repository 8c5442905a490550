#!/usr/bin/env bash
# reports.sh UNRULY: what --junit and --html write, and that a stranger's text stays text.
source "$(dirname "$0")/lib.sh"
unruly=$1
cp "$SOURCE/runner/tests/unruly-cases.lua" a.lua

# xml XPATH VALUE
xml() { [ "$(xmllint --xpath "$1" r.xml)" = "$2" ] || fail "$1 is $(xmllint --xpath "$1" r.xml), not $2"; }
page_says() { grep -qF -- "$1" r.html || fail "the page does not say: $1"; }
read_page() { sed -n 's|^<script id="data" type="application/json">\(.*\)</script>$|\1|p' r.html >data.json; }
is_tame() {
  for file; do
    iconv -f UTF-8 -t UTF-8 "$file" >/dev/null || fail "$file is not UTF-8"
    ! LC_ALL=C grep -qP '[\x00-\x09\x0b-\x1f\x7f]|\xc2[\x80-\x9f]|\xe2\x80\xae|\xef\xbf\xbf' "$file" ||
      fail "$file holds a control character"
  done
}

# ---- JUnit ----

exits 1 a.lua --backend cpu --backend "$unruly" --junit r.xml --html r.html --json r.json
is_tame out err r.xml r.html r.json
exits 1 a.lua --backend cpu --backend "$unruly" --json plain.json
cmp -s r.json plain.json || fail "asking for a page changed the results"
xml 'concat(/testsuites/@tests, " ", /testsuites/@failures, " ", /testsuites/@errors)' "94 31 0"
xml 'concat(count(//testcase), " ", count(//failure), " ", count(//skipped))' "94 31 15"
xml 'concat(//testsuite[2]/@tests, " ", //testsuite[2]/@failures, " ", //testsuite[2]/@skipped)' "47 31 15"
xml 'string(//testsuite[1]//property[@name="lprun.format"]/@value)' 1
xml 'string(//testsuite[1]/testcase[1]/@classname)' cpu.a
xml 'count(//testsuite[2]//property[@name="departure"])' 1
xml 'string(//testsuite[2]/@name)' "$(jq -r '.backends[1].label' r.json)"
xml 'count(//b | //script | //comment())' 0
xml 'count(//failure[@type="error"][contains(., "message é <b id=")][contains(., "]]>")])' 14
vector='//testsuite[2]/testcase[@name="a:neg:shape=vector"]'
xml "contains($vector/failure, 'at [12]') and contains($vector/failure, 'allowed')" true
repeat=$(xmllint --xpath "string($vector/failure)" r.xml | sed -n 's/^  repeat: //p')
bash -c "$repeat" >out 2>err || true
ends_with "0 passed, 1 failed, 0 skipped"

exits 1 a.lua --backend "$unruly,label=u" --write-known-failures known.txt
is_tame out err known.txt
exits 0 a.lua --backend "$unruly,label=u" --known-failures known.txt --junit r.xml --html r.html
xml 'concat(/testsuites/@failures, " ", count(//failure | //error), " ", count(//skipped[@type="known failure"]))' "0 0 31"
page_says "<title>Passed"

exits 1 a.lua --backend "$unruly" --backend cpu --fail-fast --junit r.xml
xml 'count(//testsuite[2]//skipped[@type="not run"])' 47

# A run that fails as a whole does not look green.
exits 2 a.lua --backend "$unruly" --filter op=mul --junit r.xml --html r.html
xml 'concat(/testsuites/@errors, " ", count(//error))' "1 1"
page_says "<title>No verdict"

# ---- Histograms and maps ----

# of ID: the case's histogram as `allowed` and `wrong`, and its map, on the page's first back end.
of() {
  jq --arg id "$1" '.pool as $pool | .backends[0] as $run
    | ([.cases.test, .cases.shown] | transpose | map(map($pool[.]) - [""] | join(":")) | index($id)) as $case
    | ($pool[$run.errors[$case]] + [range(24) | 0]) as $errors
    | {allowed: $errors[:12], wrong: $errors[12:24], undetermined: $pool[$run.undetermined[$case]],
       map: [$run.proofs[] | select(.case == $case)][0].map}' data.json >out
}

exits 1 a.lua --backend "$unruly" --html r.html --jobs 1
read_page
of a:neg:shape=matrix
holds '.allowed == [11,0,0,0,0,0,0,0,0,0,0,0] and .wrong == [0,0,0,3,0,0,0,0,0,0,0,1]'
holds '.map.cells == ["40004", "00004", "00004"]'
of a:neg:shape=large
holds '.allowed[0] == 1498499 and .wrong == [0,0,0,1500,0,0,0,0,0,0,0,1]'
holds '.map | [.rows, .columns, .row_span, .column_span] == [1500, 1000, 64, 16]'
holds '.map.cells == ["1" + "0" * 61 + "1"] + [range(23) | "0" * 62 + "1"]'
mv data.json one-job.json
exits 1 a.lua --backend "$unruly" --html r.html --jobs 3
read_page
sed 's/ --jobs 3/ --jobs 1/' data.json | cmp -s - one-job.json || fail "the page depends on --jobs"
for part in 1 2; do
  "$LPRUN" a.lua --backend "$unruly" --shard $part/2 --json shard-$part.json >out 2>err || true
done
exits 1 merge shard-1.json shard-2.json --html r.html --junit r.xml
xml 'count(//failure)' 31
read_page
of a:neg:shape=matrix
holds '.wrong == [0,0,0,3,0,0,0,0,0,0,0,1] and .map.cells == ["40004", "00004", "00004"]'

cases b.lua <<'END'
lp.test "sum" { run = function() lp.check(lp.matmul(lp.input("f32", { 9, 700 }), lp.input("f32", { 700, 9 }))) end }
END
exits 0 a.lua b.lua --backend cpu --html r.html
! grep -q "ran without" r.html || fail "some elements were not counted"
read_page
of a:undetermined
holds '.undetermined > 0 and .undetermined + .allowed[0] == 65536 and (.wrong | add) == 0'
of b:sum
holds '(.allowed | add) == 81 and .allowed[0] < 81 and (.wrong | add) == 0 and .map == null'

# ---- The files ----

for option in --junit --html; do
  echo old >report
  exits 2 missing.lua "$option" report
  [ ! -s report ] || fail "an old $option report outlived a broken run"
  echo old >report
  exits 2 a.lua --baseline missing.json "$option" report
  [ ! -s report ] || fail "an old $option report outlived a missing baseline"
  exits 2 a.lua "$option" b.lua
  says "not of a report"
  exits 2 a.lua "$option" known.txt --known-failures known.txt
  says "named twice"
  exits 2 a.lua "$option" report --json report
  says "named twice"
  exits 2 a.lua "$option" no/such/folder
  says "No such file"
  exits 2 list a.lua "$option" report
  says "takes no $option"
  exits 2 b.lua --backend cpu "$option" /dev/full
  says "No space left"
done
exits 0 b.lua --backend cpu --junit -
xmllint --noout out || fail "standard output is not just the report"

exits 0 export b.lua -o exported
exits 1 import exported b.lua --junit r.xml --html r.html
xml 'string(//failure/@type)' "missing output"
page_says ", imported"

# ---- The terminal ----

exits 0 backends --backend "$unruly"
is_tame out err
for deed in not-open bad-profile; do
  exits 2 a.lua --backend "$unruly,does=$deed"
  is_tame out err
done
exits 1 eval 'lp.input("f32", {2}) + lp.input("f32", {2})' --backend "$unruly"
is_tame out err
exits 0 explain a:binary:n=13,op=add a.lua --backend "$unruly"
is_tame out err
script --quiet --command "$(printf '%q ' "$LPRUN" a.lua --backend "$unruly")" /dev/null </dev/null |
  sed 's/\x1b\[K//g; s/\r//g' >out
says "failing on name <b"
is_tame out

# A case's name cannot hold such text, but its folder's can. The repeat command still finds it.
printf 'lp.test "<b>\\27[31m\\255" { run = function() end }\n' | cases name.lua
exits 2 name.lua
says "must be made of letters"
is_tame out err
folder=$'it\'s <b>\033[31m\n\xff'
mkdir "$folder"
cp a.lua "$folder"
exits 1 "$folder" --filter shape=vector --backend "$unruly" --junit r.xml --html r.html
is_tame out err r.xml r.html
xml 'count(//failure)' 1
repeat=$(sed -n 's/^  repeat: //p' out)
bash -c "$repeat" >out 2>err || true
ends_with "0 passed, 1 failed, 0 skipped"
