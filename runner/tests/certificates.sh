#!/usr/bin/env bash
# A certificate is earned by a whole suite alone, and verify refuses every way to tamper with one.
source "$(dirname "$0")/lib.sh"

minisign -G -W -p lab.pub -s lab.key >/dev/null
minisign -G -W -p other.pub -s other.key >/dev/null

cases corpus/a.lua <<'END'
lp.test "sums" {
  matrix = { dtype = { "f32", "bf16" }, k = { 40, 300 } },
  run = function(p)
    lp.check(lp.matmul(lp.input(p.dtype, { 8, p.k }), lp.input(p.dtype, { p.k, 8 })))
  end,
}
lp.test "casts" { run = function() lp.check(lp.input("f32", { 999 }, lp.codes()):cast("bf16"):cast("i8")) end }
lp.test "refusal" {
  run = function()
    lp.rejects("shape", function() return lp.input("f32", { 2 }) + lp.input("f32", { 3 }) end)
  end,
}
lp.test "unlisted" { run = function() lp.check(-lp.input("f32", { 2 })) end }
END
echo 'return {}' >corpus/manifest.lua
mkdir corpus/suites
cat >corpus/suites/small@2.txt <<'END'
format 1
may-declare {"operators": ["product"], "accumulator_rounding": "any"}
may-declare {"formats": ["bf16"], "flush_subnormals": true}
a:sums:dtype={f32,bf16},k={40,300}
a:casts
a:refusal
END
printf 'format 1\na:casts\n' >corpus/suites/small@1.txt

# pin SUITE-FILE ROOT: replaces its digest with that of its cases as they now are.
pin() {
  sed -i '/^digest/d' "$1"
  "$LPRUN" list "$2" --suite "$(basename "$1" .txt)" 2>&1 | grep '^digest' >pinned
  cat pinned >>"$1"
}
pin corpus/suites/small@2.txt corpus

# ---- Suites ----

exits 0 list corpus --suite small@1
prints a:casts
exits 0 corpus --suite small --backend cpu
says "cpu meets small@2, with the grade strict"
ends_with "6 passed, 0 failed, 0 skipped"
exits 2 corpus --suite smal
says "has small@1 small@2"

# broken_suite LINES MESSAGE
broken_suite() {
  printf '%b\n' "$1" >corpus/suites/broken@1.txt
  exits 2 list corpus --suite broken
  says "$2"
}
broken_suite 'format 2' "newer lprun"
broken_suite 'a:casts' "begins with the line"
broken_suite 'format 1\na:sums:dtype={f32' "broken@1.txt:2: its braces do not pair"
broken_suite 'format 1\na:casts\na:{casts,refusal}' "already listed"
broken_suite 'format 1\nmay-declare {"flush": true}\na:casts' '"flush" is not a known key'
broken_suite "format 1\\na:$(printf '{0,1,2,3,4,5,6,7,8,9}%.0s' 1 2 3 4 5 6 7 8 9)" "limit of 1,000,000"
printf '\xef\xbb\xbfformat 1\r\n\r\n# saved on Windows\r\na:casts\r\n' >corpus/suites/broken@1.txt
exits 0 list corpus --suite broken
prints a:casts

# ---- Earning one ----

# certify STATUS FOLDER ARGUMENT...
certify() { exits "$1" certify corpus --suite small --seed 7 --key lab.key -o "$2" "${@:3}"; }
verify() { exits "$1" verify "$2" --corpus corpus --public-key lab.pub "${@:3}"; }

certify 0 good --backend cpu
minisign -q -V -p lab.pub -m good/certificate.json || fail "minisign does not accept the signature"
holds '.grade == "strict" and .seed == 7 and .suite.cases == 6 and .source == "live"' good/certificate.json
plugin=$(dirname "$(dirname "$(readlink -f "$LPRUN")")")/lib/lprun/cpu.so
holds "[.backend.digests[]] == [\"$(b2sum -l 256 "$plugin" | cut -d' ' -f1)\"]" good/certificate.json
verify 0 good --suite small --seed 7 --profile strict
says "good is verified"
# Undetermined elements need no storing, and sums that are merely allowed do.
jq -se '(.[] | select(.id == "a:casts").calls | map(type)) == ["string", "string"] and
        (.[] | select(.id == "a:sums:dtype=f32,k=300").calls[0] | type) == "array"' good/evidence.jsonl >/dev/null ||
  fail "the evidence has the wrong forms"

certify 0 declared --backend emulated,unit=h100
says 'departs   {"operators": ["product"]'
verify 0 declared
says "grade     declared"
says 'departs   {"operators": ["product"]'
verify 1 declared --profile strict
says "accumulator_rounding, for matmul on bf16"

certify 2 good --backend cpu
says "good is not empty"
mkdir empty
certify 2 empty --backend cpu --json empty/report.json
says "is in the folder of -o"
certify 0 empty/ --backend cpu --worker-wrapper env
verify 0 empty
says ", through env"

denied() {
  certify 1 denied "${@:2}"
  says "$1"
  says "no certificate"
  [ -z "$(find . -name 'denied*')" ] || fail "it left files behind"
}
denied "1 failed:" --backend faulty,fault=f32-to-bf16-truncates
says "    a:casts"
denied "2 filtered out or absent:" --backend cpu --exclude k=40
says "    a:sums:dtype=bf16,k=40"
denied " skipped:" --backend "$MISBEHAVING"
printf 'format 1\nbackend: *\nkind: wrong value\nreason: ours\n  a:casts\n' >known.txt
denied "1 listed as a known failure:" --backend faulty,fault=f32-to-bf16-truncates --known-failures known.txt
denied "1 listed as a known failure:" --backend cpu --known-failures known.txt
# A loose profile passes the narrow sums, and buys nothing.
echo '{"format": 1, "departures": [{"accumulator": "bf16"}]}' >loose.json
denied "accumulator, for matmul on f32, is looser than small@2 allows" \
  --backend faulty,fault=bf16-split-k-pieces-in-bf16 --profile loose.json
ends_with "6 passed, 0 failed, 0 skipped"

# A rehearsal fails as the certificate would, but for the cases that it leaves out.
exits 1 corpus --suite small --backend cpu --profile loose.json
exits 0 corpus --suite small --backend cpu --exclude k=40

exits 0 export corpus --suite small --seed 7 -o job
"$1" job elements "$plugin"
exits 0 import job --suite small --key lab.key -o imported
verify 0 imported
says "results   imported"
cmp -s imported/evidence.jsonl good/evidence.jsonl || fail "the same bits gave other evidence"

# ---- Keys ----

exits 2 certify corpus --suite small --backend cpu --key lab.pub -o none
says "lab.pub is not a minisign secret key"
exits 2 verify good --corpus corpus --public-key lab.key
says "lab.key is not a minisign public key"
exits 1 verify good --corpus corpus --public-key other.pub
says "signed with another key"
sed 's/$/\r/' lab.pub >windows.pub
exits 0 verify good --corpus corpus --public-key windows.pub
if [ "${2:-}" = passwords ]; then # scrypt takes seconds, and a gigabyte
  printf 'a pass\na pass\n' | minisign -G -p sealed.pub -s sealed.key >/dev/null
  exits 2 certify corpus --suite small --backend cpu --key sealed.key -o sealed <<<"another"
  says "wrong password"
  exits 0 certify corpus --suite small --backend cpu --key sealed.key -o sealed <<<"a pass"
  minisign -q -V -p sealed.pub -m sealed/certificate.json || fail "minisign does not accept the signature"
fi

# ---- Tampering ----

for file in good/*; do
  rm -rf bad && cp -r good bad
  printf '~' | dd of="bad/${file#good/}" bs=1 seek=$(($(wc -c <"$file") / 2)) conv=notrunc status=none
  verify 1 bad
  rm "bad/${file#good/}"
  verify 1 bad
  says "it has no plain file"
done

rm -rf bad && cp -r good bad
ln -sf ../good/evidence.jsonl bad/
verify 1 bad
says "it has no plain file evidence.jsonl"
truncate -s 1G bad/certificate.json
verify 1 bad
says "certificate.json passes the limit of 16 MiB"

# forge FOLDER CERTIFICATE-FILTER EVIDENCE-FILTER: a copy, edited and signed again with the right key.
forge() {
  rm -rf bad && cp -r "$1" bad
  jq -sc "$3 | .[]" "$1/evidence.jsonl" >bad/evidence.jsonl
  jq "$2 | .files[\"evidence.jsonl\"] = \"$(b2sum -l 256 bad/evidence.jsonl | cut -d' ' -f1)\"" \
    "$1/certificate.json" >bad/certificate.json
  minisign -S -s lab.key -m bad/certificate.json >/dev/null
}
# refused MESSAGE FORGE-ARGUMENT...
refused() {
  forge "${@:2}"
  verify 1 bad
  says "bad is REFUSED"
  says "$1"
}
forge good . .
verify 0 bad

sum='(.[] | select(.id == "a:sums:dtype=f32,k=300"))'
refused "lacks a:casts" good . 'map(select(.id != "a:casts"))'
refused "twice" good . '. + [.[1]]'
refused "twice" good . '.[2] = .[1]'
refused "a:unlisted, which is not in the suite" good . '. + [.[1] | .id = "a:unlisted"]'
refused "has not passed" good . '.[1].status = "skipped"'
refused "1 of 64 elements is wrong" good . "$sum.calls[0][0] |= \"AAAAAAAA\"[:4] + .[4:]"
refused "no answer that fits" good . "$sum.calls[0][0] |= .[8:]"
refused "no answer that fits" good . "$sum.calls = []"
refused "too many calls" good . "$sum.calls += [false]"
refused "refused a valid call" good . "$sum.calls = [false]"
refused "its digest is not that of the right results" good . '(.[] | select(.id == "a:casts")).calls |= reverse'
refused "no answer that fits" good . '(.[] | select(.id == "a:refusal")).calls |= [.[0], .[0]]'
refused "another suite, seed or profile" good '.seed = 8' .
refused "of its 6 cases does not pass" good '.seed = 8' '.[0].seed = 8'
refused "makes its grade declared, not strict" declared '.grade = "strict"' .
refused "another suite, seed or profile" declared '.grade = "strict" | .profile.departures = []' .
refused "looser than small@2 allows" good ".grade = \"declared\" | .profile = $(cat loose.json)" \
  ".[0].profile = $(cat loose.json)"
refused "it names ../lab.pub, which is no file of its own folder" good '.files["../lab.pub"] = ""' .
refused "what was certified" good 'del(.backend)' .
verify 1 good --seed 8
says "it is for seed 7, not 8"
verify 1 good --suite small@1
says "not small@1"
forge good '.format = 2' .
verify 2 bad
says "newer lprun"

# A weakened corpus is noticed where the certificate is made, and if that is silenced, where it is checked.
cp -r corpus weak
sed -i 's/lp.codes()/lp.integers(0, 2)/' weak/a.lua
exits 2 certify weak --suite small --backend cpu --key lab.key -o weakened
says "A suite never changes"
exits 2 verify good --corpus weak --public-key lab.pub
pin weak/suites/small@2.txt weak
exits 0 certify weak --suite small --backend faulty,fault=f32-to-bf16-truncates --key lab.key -o weakened
verify 1 weakened
says "earned on other cases"

# A corpus that has only grown changes nothing.
sed -i 's/k = { 40, 300 }/k = { 1, 40, 300 }/' corpus/a.lua
one_case corpus/0.lua 'lp.check(-lp.input("f16", { 2 }))'
printf 'format 1\n0:t\n' >corpus/suites/small@10.txt
verify 0 good
verify 1 good --suite small
says "not small@10"
exits 0 list corpus --suite small
prints 0:t
