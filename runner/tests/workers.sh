#!/usr/bin/env bash
# Each way for a back end to go wrong fails one case under its own name, and the run goes on.
source "$(dirname "$0")/lib.sh"
sums sums.lua

# fails_as DEED KIND [FILE]
fails_as() {
  exits 1 "${3:-sums.lua}" --backend "$MISBEHAVING,does=$1" --timeout 1 --json report.json
  ends_with "2 passed, 1 failed, 0 skipped"
  says "n=13 on misbehaving: $2"
  holds "[.cases[] | [.status, .kind]] == [[\"passed\", null], [\"failed\", \"$2\"], [\"passed\", null]]" report.json
}

exits 0 sums.lua --backend "$MISBEHAVING"
ends_with "3 passed, 0 failed, 0 skipped"

fails_as wrong-bit "wrong value"
says "add(f32 13, f32 13) -> f32 13"
says "sums.lua:5"
says "1 of 13 elements is wrong"
holds '.cases[1] | .node == "add" and .examples[0].at == "[12]" and (.examples[0].operands | length) == 2' report.json
repeat=$(sed -n 's/^  repeat: //p' out)
bash -c "$repeat" >out 2>err && fail "the repeat command passed"
ends_with "0 passed, 1 failed, 0 skipped"

fails_as unwritten unwritten
fails_as write-poison "wrong value"
fails_as write-past "write out of bounds"
says "it wrote byte 52 of an output that has 52"
fails_as write-before "write out of bounds"
fails_as write-far crash
fails_as read-past "wrong value"
fails_as change-input "changed input"
fails_as crash crash
says "signal 6"
fails_as exit crash
fails_as close-files crash
fails_as hang hang
fails_as fail error
fails_as refuse "refused a valid call"
fails_as round-up "changed floating-point mode"

sed 's/lp.check(\(.*\) + \(.*\))$/lp.check(lp.add(\1, \2, { out = lp.empty("f32", { p.n }, { strides = { 2 } }) }))/' \
  sums.lua >strided.lua
fails_as write-gap "write out of bounds" strided.lua
says "it wrote byte 92 of the output's storage, outside the output's elements"

# The first changed byte is named whatever lay there: an input, an operand or an earlier result.
# strays KIND BYTE BODY: in the body, `x` is a vector, and `odd` and `even` are views far into `all`.
strays() {
  one_case stray.lua "local x, all = lp.input('f32', { 13 }), lp.input('f32', { 40000 }, lp.fill(2))
    local even = all:view({ 13 }, { strides = { 2 }, offset = 30000 })
    local odd = all:view({ 13 }, { strides = { 2 }, offset = 30001 }) $3"
  exits 1 stray.lua --backend "$MISBEHAVING,does=write-gap" --json report.json
  holds ".cases[0].kind == \"$1\"" report.json
  says "it wrote byte $2 of the output's storage"
}
strays "write out of bounds" 120095 'lp.check(lp.add(x, x, { out = even }))'
strays "changed input" 120095 'lp.check(lp.add(even, x, { out = even }))'
strays "changed input" 120095 'lp.check(lp.add(odd, x, { out = even }))'
strays "write out of bounds" 120094 'local y = lp.input("f32", { 26 }, lp.fill(0.75))
  lp.check(lp.add(y, y, { out = all:view({ 26 }, { offset = 30000 }) }), lp.add(x, x, { out = even }))'

fails_as remember "wrong value"
holds '.cases[1] | .cause == "depends on history" and .history[0] == "sums:add:n=12"' report.json

# A leak that ends in an error is laid at the door of the calls before, and the run goes on.
sed 's/14/14, 15/' sums.lua >four.lua
exits 1 four.lua --backend "$MISBEHAVING,does=leak-until-spent" --jobs 1 --json -
holds '[.cases[] | .cause // .status] | length == 4 and unique == ["depends on history", "passed"]'

# A later crash in the batch does not wipe out that failure.
sed 's/14/26/' sums.lua >crash-later.lua
exits 1 crash-later.lua --backend "$MISBEHAVING,does=remember"
ends_with "1 passed, 2 failed, 0 skipped"

# Results that arrive during the next call of a batch are too late.
fails_as write-late "wrong value"

# A write into an earlier result, which the guilty call does not even read.
one_case stale.lua 'local x, y = lp.input("f32", { 13 }), lp.input("f32", { 4 }) lp.check(x + x, y + y + y)'
exits 1 stale.lua --backend "$MISBEHAVING,does=write-stale"
says "write out of bounds"

one_case twice.lua 'local x, out = lp.input("f32", { 4 }), lp.empty("f32", { 4 })
x:add(x, { out = out }) lp.check(x:add(x, { out = out }))'
exits 1 twice.lua --backend "$MISBEHAVING,does=skip-second"
says ": unwritten"

# Noise, children and leaks spoil neither a verdict nor a report.
for deed in print fork leak; do
  exits 0 sums.lua --backend "$MISBEHAVING,does=$deed" --json -
  holds '.summary == {passed: 3, failed: 0, skipped: 0}'
done

exits 0 sums.lua --backend "$MISBEHAVING,does=skip" --json report.json
ends_with "2 passed, 0 failed, 1 skipped"
holds '.cases[1] | .status == "skipped" and .reason == "not 13"' report.json
exits 2 sums.lua --backend "$MISBEHAVING,does=skip-all"
says "nothing was judged"
exits 2 sums.lua --backend "$MISBEHAVING,does=skip-all" --backend cpu
says "nothing was judged on misbehaving"
never_says $'\033'

exits 1 sums.lua --backend "$MISBEHAVING,does=wrong-bit" --fail-fast --backend cpu
ends_with "1 passed, 1 failed, 0 skipped"

one_case refusal.lua 'lp.rejects("shape", function() return lp.input("f32", { 3 }) + lp.input("f32", { 4 }) end)'
exits 0 refusal.lua --backend "$MISBEHAVING"
exits 1 refusal.lua --backend "$MISBEHAVING,does=accept-all"
says "accepted an invalid call"
exits 1 refusal.lua --backend "$MISBEHAVING,does=write-and-refuse"
says "and then refused the call"
exits 2 refusal.lua --backend "$MISBEHAVING,does=refuse-all"
ends_with "0 passed, 0 failed, 1 skipped"

one_case optional.lua 'local x = lp.input("f32", { 13 }) lp.may_refuse(function() return x:add(x, { out = x }) end)'
exits 0 optional.lua --backend "$MISBEHAVING"
exits 0 optional.lua --backend "$MISBEHAVING,does=refuse"
exits 1 optional.lua --backend "$MISBEHAVING,does=wrong-bit"

exits 2 sums.lua --backend "$MISBEHAVING,does=not-open"
says "the bench is unplugged"
exits 2 sums.lua --backend "$MISBEHAVING,does=no-device"
says "cannot run here: the bench is unplugged"
MISBEHAVING_NEWER_ABI=1 exits 2 sums.lua --backend "$MISBEHAVING"
says "built for ABI version 2"
exits 2 sums.lua --backend ./sums.lua
says "back end ./sums.lua"

printf '#!/bin/sh\necho "wrapped with $%s" >&2\nshift\nexec "$@"\n' 1 >wrapper
chmod +x wrapper
exits 0 sums.lua --backend cpu --worker-wrapper "./wrapper 'two words'"
says "wrapped with two words"

# Many crashes at once, on several jobs, each cost one case.
sed 's/matrix = {/& copy = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20 },/' sums.lua >many.lua
exits 1 many.lua --backend "$MISBEHAVING,does=crash" --jobs 3
ends_with "40 passed, 20 failed, 0 skipped"
