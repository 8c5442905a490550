#!/usr/bin/env bash
# Many failures of one fault print as one finding, and a few print in full.
source "$(dirname "$0")/lib.sh"

cases casts.lua <<END
lp.test "ties" { matrix = { copy = { $(seq -s, 100) } }, run = function()
  lp.check(lp.input("f64", { 300 }, lp.midpoints "bf16"):cast "bf16")
end }
END
twice=faulty,fault=f64-to-bf16-through-f32
shown() { [ "$(grep -c '^FAILED' out)" = "$1" ] || fail "it did not show $1 in full"; }

exits 1 casts.lua --backend $twice --jobs 1 --json report.json
says "FINDING: 100 cases on faulty: wrong value: rounds twice, through f32"
says "formats: f64 to bf16 (100)"
shown 1
ends_with "0 passed, 100 failed, 0 skipped"
holds '[.cases[] | select(.examples and .cause)] | length == 100' report.json
mv out one-job
exits 1 casts.lua --backend $twice --jobs 3
cmp one-job out || fail "the number of jobs changed the output"
bash -c "$(sed -n 's/^  repeat: //p' one-job)" >out 2>err && fail "the repeat command passed"

exits 1 casts.lua --backend $twice --filter '*=?'
shown 9

# Without a cause, messages that differ only in their numbers are one finding.
cases sums.lua <<END
lp.test "add" { matrix = { n = { $(seq -s, 20) } }, run = function(p)
  lp.check(lp.input("f32", { p.n }) + lp.input("f32", { p.n }))
end }
lp.test "grad" { run = function()
  local x = lp.input("f32", { 99 })
  lp.check(lp.grad(x + lp.input("f32", { 99 }), { x }))
end }
END
exits 1 sums.lua --backend "$MISBEHAVING,does=refuse-lengths"
says "FINDING: 20 cases on misbehaving: refused a valid call: add: no f32 kernel for [N]"
says "FAILED sums:grad"
shown 2

# Wrong values without a cause may be several faults, and get several examples.
for file in a b c d; do
  sed 's/p.n }/13 }/g; /"grad"/,$d' sums.lua >$file.lua
done
exits 1 [a-d].lua --backend "$MISBEHAVING,does=read-past"
says "files: a (20), b (20), c (20), d (20)"
shown 3

# On a terminal, the first failure of a finding shows at once.
script -qec "$LPRUN casts.lua --backend $twice" /dev/null >out && fail "it passed"
[ "$(grep -c 'failing on faulty: casts:ties' out)" = 1 ] || fail "it did not announce one failure"
