#!/usr/bin/env bash
# A known failure fails no run, and hides no other.
source "$(dirname "$0")/lib.sh"
sums sums.lua
wrong=$MISBEHAVING,does=wrong-bit

# known KIND PATTERN [BACKEND]
known() {
  printf 'format 1\n\nbackend: %s\nkind: %s\nreason: ticket #7: naïve\n  %s\n' \
    "${3:-misbehaving}" "$1" "$2" >known.txt
}

for pattern in sums:add:n=13 n=13 '*=13  # a comment'; do
  known "wrong value" "$pattern"
  exits 0 sums.lua --backend "$wrong" --known-failures known.txt --json report.json --fail-fast
  ends_with "2 passed, 1 failed, 0 skipped"
  says "failures: 1 known, 0 new"
  never_says FAILED
  never_says "now passes"
  holds '[.cases[].known] == [null, true, null] and .summary.known == 1
    and (.cases[1] | .status == "failed" and .known_reason == "ticket #7: naïve")' report.json
done
{ printf '\xef\xbb\xbf' && sed 's/$/\r/' known.txt; } >saved.txt
exits 0 sums.lua --backend "$wrong" --known-failures saved.txt

# Another kind, back end or case is new.
exits 1 sums.lua --backend "$MISBEHAVING,does=crash" --known-failures known.txt
exits 1 sums.lua --backend "$wrong,label=other" --known-failures known.txt
says "no entry for a back end labelled other"
known "wrong value" n=1
exits 1 sums.lua --backend "$wrong" --known-failures known.txt
known "wrong value" n=13 '*'
exits 0 sums.lua --backend "$wrong,label=other" --known-failures known.txt

# An entry has begun to pass only if a case of it did.
known "wrong value" n=13
exits 0 sums.lua --backend "$MISBEHAVING" --known-failures known.txt --json report.json
says "known.txt:6: n=13 now passes on misbehaving"
holds '.now_passing | length == 1 and .[0].line == 6' report.json
for way in "--backend cpu" "--backend $MISBEHAVING --filter n=12" "--backend $MISBEHAVING,does=skip"; do
  # shellcheck disable=SC2086
  exits 0 sums.lua $way --known-failures known.txt
  never_says "now passes"
done

# A later node's failure of another kind comes to the fore.
one_case later.lua 'for _, n in ipairs { 4, 13, 26 } do lp.check(lp.input("f32", { n }) + lp.input("f32", { n })) end'
known "wrong value" later:t
for deed in remember:crash wrong-then-unwritten:unwritten; do
  exits 1 later.lua --backend "$MISBEHAVING,does=${deed%:*}" --known-failures known.txt --json report.json
  says "FAILED later:t on misbehaving: ${deed#*:}"
  says "also, as is known, in node 2: wrong value"
  holds '.cases[0] | .known == null and .node_number == 3 and .also[0].known' report.json
done
exits 1 later.lua --backend "$MISBEHAVING,does=remember" --write-known-failures both.txt
exits 0 later.lua --backend "$MISBEHAVING,does=remember" --known-failures both.txt

# So does a crash that needs the cases before it, though the run in a fresh worker has none.
{ sed 's/"t"/"before"/; s/4, 13, 26/4/' later.lua && tail -n +2 later.lua; } >tiring.lua
known "wrong value" tiring:t
exits 1 tiring.lua --backend "$MISBEHAVING,does=wrong-then-tire" --known-failures known.txt
says "FAILED tiring:t on misbehaving: crash"
says "depends on history"

# A known failure is recorded as failed, and its bits are still compared.
known "wrong value" n=13
exits 0 sums.lua --backend "$wrong" --known-failures known.txt --record base.json
holds '.backends.misbehaving.cases["sums:add:n=13"].status == "failed"' base.json
exits 0 sums.lua --backend "$wrong" --known-failures known.txt --baseline base.json
exits 1 sums.lua --backend "$MISBEHAVING,does=write-poison" --known-failures known.txt --baseline base.json
says "on misbehaving: changed bits"

# Written patterns are as wide as the failures, and no wider.
cases grid.lua <<'END'
local function add(p) lp.check(lp.input("f32", { p.n }) + lp.input("f32", { p.n })) end
lp.test "some" { matrix = { copy = { 1, 2, 3 }, n = { 12, 13, 130 } }, run = add }
lp.test "all" { matrix = { copy = { 1, 2, 3 }, n = { 13 } }, run = add }
END
crash=$MISBEHAVING,does=crash
exits 1 grid.lua --backend "$crash" --write-known-failures -
sed -i -n 's/^  //p' out
prints 'grid:some:copy=*,n=13' 'grid:all:*'
exits 1 grid.lua --backend "$crash" --write-known-failures list.txt --filter n=13 --exclude copy=3
exits 1 grid.lua --backend "$crash" --known-failures list.txt
says "failures: 4 known, 2 new"

# Writing again keeps what people wrote, and adds only what is lacking.
sed -i 's/^reason: .*/reason: ours\n# so we decided/' list.txt
cp list.txt before.txt
exits 1 grid.lua --backend "$crash" --known-failures list.txt --write-known-failures list.txt
cmp -n "$(wc -c <before.txt)" before.txt list.txt || fail "it changed what the list held"
exits 0 grid.lua --backend "$crash" --known-failures list.txt --write-known-failures list.txt
says "0 patterns added"
never_says "now passes"
exits 0 grid.lua --backend "$crash" --known-failures list.txt --write-known-failures fresh.txt
grep -q "^reason: ours" fresh.txt || fail "a fresh list lost its reasons"
echo "my notes" >notes.txt
exits 2 grid.lua --backend "$crash" --write-known-failures notes.txt
[ "$(cat notes.txt)" = "my notes" ] || fail "it wrote over another file"
exits 2 grid.lua --write-known-failures list.txt --fail-fast
exits 2 grid.lua --known-failures list.txt --json list.txt

# refuses MESSAGE EDIT
refuses() {
  sed "$2" known.txt >bad.txt
  exits 2 sums.lua --backend "$wrong" --known-failures bad.txt
  says "bad.txt:$1"
}
refuses '1: format 2 is from a newer lprun' 's/format 1/format 2/'
refuses '2: a list of known failures begins with' 1d
refuses '4: unknown kind of failure "wrong values"; did you mean wrong value?' 's/value/&s/'
refuses '3: unknown key "backends"; did you mean backend?' 's/backend/&s/'
refuses '5: the pattern n=13 needs a line "reason: ..."' 5d
refuses '5: the reason is empty' '5s/:.*/:/'
refuses '3: this group has no pattern' 6d
refuses '5: a second kind' 4p
refuses '6: "n = 13" is neither' 's/=/ = /'
refuses '6: sums can match no case' 's/n=13/sums/'
