#!/usr/bin/env bash
# Outputs that come back as files are judged as a live back end's are, and nothing else passes.
source "$(dirname "$0")/lib.sh"
far_side=$1
plugins=$(dirname "$LPRUN")/../lib/lprun
selection=("${@:2}")

# agrees STATUS CASES FORM PLUG-IN [KEY=VALUE]: on the export in ./there.
agrees() {
  "$far_side" there "${@:3}"
  exits "$1" "$2" "${selection[@]}" --backend "$4${5:+,$5}" --seed 3 --json live.json
  exits "$1" import there --json imported.json
  diff <(jq .cases live.json) <(jq .cases imported.json) || fail "import differs from a live run"
}

# Given a selection, it checks that much of the corpus, so that no operator lacks a form.
if [ ${#selection[@]} != 0 ]; then
  exits 0 export "$SOURCE/corpus" "${selection[@]}" --seed 3 --max-size 1000 -o there
  agrees 0 "$SOURCE/corpus" elements "$plugins/cpu.so"
  exit
fi

cases forms.lua <<'END'
local dtypes = { "f64", "tf32", "bf16", "e4m3fn", "e3m4", "e3m2", "e2m1", "i4", "u64" }
local function test(name, run) lp.test(name) { matrix = { dtype = dtypes }, run = function(p) run(p.dtype) end } end
test("chain", function(dtype)
  lp.check((lp.input("f64", { 3, 101 }, lp.midpoints "bf16"):cast "bf16"):cast(dtype, { saturate = true }):cast "f32")
end)
test("layouts", function(dtype)
  local x = lp.input("f32", { 3, 5 }, lp.uniform(0, 4), { strides = { 1, -4 }, offset = 19 })
  local out = lp.empty(dtype, { 3, 5 }, { strides = { 11, 2 } })
  lp.check(x:cast(dtype, { out = out }):cast "f32", lp.input(dtype, { 0, 2 }):cast "f32", lp.input(dtype, {}):cast "f32")
end)
lp.test "aliases" { run = function()
  local x = lp.input("f32", { 4, 4 })
  lp.check(x:add(x:view({ 4, 4 }), { out = x }):sum { axes = { 1 } }, x:bitcast("u8"):cast "f16")
  lp.may_refuse(function() return x:matmul(x, { out = x }) end)
end }
lp.test "attributes" { run = function()
  lp.check(lp.input("f32", { 9 }):clip { min = -1 / 0, max = 0.1 })
  lp.check(lp.input("u64", { 9 }, lp.codes()):clip { min = 2 ^ 63 })
end }
lp.test "gradient" { run = function()
  local x, y = lp.input("bf16", { 2, 3 }), lp.input("bf16", { 3 })
  lp.check(lp.grad(x * y, { y, x }, lp.uniform(0, 1)))
end }
lp.test "fused" { fuse = true, run = function()
  local x = lp.input("f16", { 7 })
  lp.check((x * x):cast "f32" + 1)
end }
lp.test "repeats" { repeats = 3, run = function() lp.check(lp.input("f32", { 99 }):sum()) end }
lp.test "invalid" { run = function()
  lp.rejects("shape", function() return lp.input("f32", { 3 }) + lp.input("f32", { 4 }) end)
end }
END
exits 0 export forms.lua --seed 3 -o there
for form in storages elements; do
  agrees 0 forms.lua $form "$plugins/cpu.so"
  holds '.summary.skipped == 0' imported.json
done
agrees 1 forms.lua elements "$plugins/faulty.so" fault=f64-to-bf16-through-f32
says "cause: rounds twice, through f32"
repeat=$(sed -n 's/^  repeat: //p' out | head -n 1)
bash -c "$repeat" >out 2>err && fail "the repeat command passed"
ends_with "0 passed, 1 failed, 0 skipped"

# The options of a run apply.
exits 1 import there --write-known-failures known.txt --record base.json
exits 0 import there --known-failures known.txt --baseline base.json
exits 0 forms.lua --backend faulty,fault=f64-to-bf16-through-f32 --known-failures known.txt --baseline base.json
says " 0 changed"
exits 2 import there --backend cpu

# What a call does wrong to its storages shows, and so do skips, errors and refusals.
cases deeds.lua <<'END'
lp.test "add" { matrix = { n = { 12, 13 } }, run = function(p)
  lp.check(lp.input("f32", { p.n }):add(lp.input("f32", { p.n }), { out = lp.empty("f32", { p.n }, { strides = { 2 } }) }))
end }
lp.test "zeros" { repeats = 2, run = function()
  local x = lp.input("f32", { 13 })
  lp.check(lp.grad(x + lp.input("f32", { 13 }), { x }, 0))
end }
lp.test "invalid" { run = function()
  lp.rejects("shape", function() return lp.input("f32", { 3 }) + lp.input("f32", { 4 }) end)
end }
END
exits 2 export deeds.lua -o there
says "is not empty"
rm -r there
exits 0 export deeds.lua --seed 3 -o there
agrees 0 deeds.lua storages "$MISBEHAVING" does=skip
for deed in change-input fail refuse accept-all write-and-refuse; do
  agrees 1 deeds.lua storages "$MISBEHAVING" does=$deed
done
"$far_side" there storages "$MISBEHAVING" does=write-gap
exits 1 import there --filter n=13
says "write out of bounds"

# One call, answered by hand: the negative of a subnormal.
one_case neg.lua 'lp.check(-lp.bits("f32", { 1 }))'
exits 0 export neg.lua -o "far away"
call=$(jq -r '.calls[0].name' "far away/programs/0001.json")
output=$(jq -r '.calls[0].nodes[0].results[0].output' "far away/programs/0001.json")
answer="far away/outputs/0001.safetensors"
returns() { tensors "$answer" "{\"$output\": {\"dtype\": \"$1\", \"shape\": $2, \"data_offsets\": [0, 4]}}" "$3"; }
notes() { tensors "$answer" "{\"__metadata__\": {\"$call\": \"$1\"}}"; }
fails_as() {
  exits 1 import "far away"
  says "FAILED neg:t on imported: $1"
  says "$2"
}
[ "$(grep -ao data_offsets "far away/inputs/0001.safetensors" | wc -l)" = 1 ] || fail "it gave away a result"

fails_as "missing output" "outputs/0001.safetensors: $call: there is no such file"
tensors "$answer" '{}'
fails_as "missing output" "$output: no such tensor"
returns F32 '[1]' 010000
fails_as "malformed output" "truncated, by 1 bytes"
truncate -s 20 "$answer"
fails_as "malformed output" "within its header"
returns F32 '[1, 1]' 01000080
fails_as "malformed output" "it is F32 1x1, and should be F32 1"
returns I32 '[1]' 01000080
fails_as "malformed output" "it is I32 1, and should be F32 1"
notes "sorry"
fails_as "malformed output" "its note must begin"
notes "unsupported: no neg yet"
exits 2 import "far away"
says "1 skipped on imported: no neg yet"

returns F32 '[1]' 00000080
fails_as "wrong value" "1 of 1 elements"
echo '{"name": "fpga", "device": "rev B", "profile": {"format": 1, "departures": [{"flush_subnormals": true}]}}' \
  >"far away/outputs/backend.json"
exits 0 import "far away"
says "fpga on rev B: with declared departures"
exits 1 import "far away" --profile strict
echo '{"nmae": "fpga"}' >"far away/outputs/backend.json"
exits 2 import "far away"
says nmae
rm "far away/outputs/backend.json"
returns F32 '[1]' 01000080
exits 0 import "far away" --json report.json

# refuses MESSAGE ARGUMENT...
refuses() {
  exits 2 import "${@:2}" --json report.json
  says "$1"
  [ ! -s report.json ] || fail "a report stands for a refused import"
}
refuses "exported with seed 0" "far away" --seed 1
exits 0 export neg.lua --seed 1 -o other
cp "$answer" other/outputs/
refuses "answers another export" other
ln -sf "$PWD/$answer" other/outputs/
refuses "leads out of" other
edited() { jq "$1" "far away/export.json" >other/export.json; }
for path in "../$answer" "$PWD/$answer"; do
  edited ".parts[0].outputs = \"$path\""
  refuses "leads out of" other
done
edited '.format = 2'
refuses "from a newer lprun" other
edited '.cases[].stamp = 1'
refuses "is not as" other
rm other/export.json
refuses "not a finished export" other

mkdir moved
mv neg.lua moved/
refuses "name the cases after the folder" "far away"
exits 0 import "far away" moved/neg.lua
sed -i 's/{ 1 }/{ 2 }/' moved/neg.lua
refuses "neg:t has changed since it was exported" "far away" moved/neg.lua
sed -i 's/"t"/"u"/' moved/neg.lua
refuses "no case is selected" "far away" moved/neg.lua

# A case past the limit stays behind, and is skipped.
cases sizes.lua <<'END'
lp.test "neg" { matrix = { n = { 1, 200000 } }, run = function(p) lp.check(-lp.input("f32", { p.n })) end }
END
exits 2 export sizes.lua --max-size 1 --filter n=200000 -o small
[ ! -e small ] || fail "a failed export left files behind"
exits 0 export sizes.lua --max-size 1 -o small
says "1 left out"
"$far_side" small elements "$plugins/cpu.so"
exits 0 import small
says "too large to export with --max-size 1"
ends_with "1 passed, 0 failed, 1 skipped"
sed -i 's/{ 1, 2/{ 2/' sizes.lua
refuses "sizes:neg:n=1 is gone" small
