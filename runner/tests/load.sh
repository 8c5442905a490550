#!/usr/bin/env bash
# lp.load takes a tensor's bits as they are, and refuses a file that is broken or out of bounds.
source "$(dirname "$0")/lib.sh"
mkdir -p "my root/cases/données"
echo 'return {}' >"my root/manifest.lua"
cd "my root/cases"

# One byte comes first, so that no wide element is aligned.
tensors données/all.safetensors '{"__metadata__": {"format": "pt"},
"byte": {"dtype": "U8", "shape": [], "data_offsets": [0, 1]},
"layer.weight": {"dtype": "F32", "shape": [2, 2], "data_offsets": [1, 17]},
"none": {"dtype": "BF16", "shape": [0, 3], "data_offsets": [17, 17]},
"complex": {"dtype": "C64", "shape": [1], "data_offsets": [17, 25]}}' \
  07 0000803f 00000040 00004040 00008040 0000000000000000
cases good.lua <<'END'
local function load(name) return lp.load("données/all.safetensors", name) end
lp.test "uses" { run = function()
  local x = load "layer.weight"
  lp.expect(x + x, lp.tensor("f32", { { 2, 4 }, { 6, 8 } }))
  lp.expect(-x:view({ 2, 2 }, { strides = { 1, 2 } }), lp.tensor("f32", { { -1, -3 }, { -2, -4 } }))
  lp.expect(-x:with({ 0 }, 9), lp.tensor("f32", { { -9, -9 }, { -3, -4 } }))
  lp.expect(x:add(x, { out = x }), lp.tensor("f32", { { 2, 4 }, { 6, 8 } }))
  lp.expect(-lp.tensor("f32", { { -1, -2 }, { -3, -4 } }), load "layer.weight")
  lp.expect(load("byte"):cast "f32", lp.tensor("f32", 7))
  lp.check(-load "none")
end }
END
exits 0 lock good.lua
exits 0 good.lua --backend cpu
ends_with "1 passed, 0 failed, 0 skipped"

# DTYPE, shape, bytes, format and values.
while read -r dtype length bytes format values; do
  tensors one.safetensors "{\"x\": {\"dtype\": \"$dtype\", \"shape\": [$length], \"data_offsets\": [0, $((${#bytes} / 2))]}}" "$bytes"
  one_case one.lua "local x = lp.load('one.safetensors', 'x') assert(x.dtype == '$format')
lp.expect(x:cast 'f64', lp.tensor('f64', { $values }))"
  exits 0 one.lua --backend cpu
done <<'END'
F64 1 000000000000f83f f64 1.5
F16 1 003e f16 1.5
BF16 1 c03f bf16 1.5
F8_E4M3 1 7e e4m3fn 448
F8_E5M2 1 7c e5m2 1/0
F8_E4M3FNUZ 2 7f80 e4m3fnuz 240, 0/0
F8_E5M2FNUZ 1 7f e5m2fnuz 57344
F8_E8M0 1 80 e8m0 2
F6_E2M3 4 08f4fd e2m3 1, 2, 7.5, -7.5
F6_E3M2 4 0cf4fd e3m2 1, 2, 28, -28
F4 2 f1 e2m1 0.5, -6
I64 1 feffffffffffffff i64 -2
I32 1 feffffff i32 -2
I16 1 feff i16 -2
I8 1 fe i8 -2
U64 1 0000000001000000 u64 2^32
U32 1 feffffff u32 2^32 - 2
U16 1 feff u16 65534
BOOL 2 0100 bool 1, 0
END

# The lock pins the file's bits, and a shrunk case needs no file.
one_case tie.lua 'lp.check(lp.load("tie.safetensors", "x"):cast "bf16")'
header='{"x": {"dtype": "F64", "shape": [2], "data_offsets": [0, 16]}}'
tensors tie.safetensors "$header" 000000000000f03f 010000000010f03f
exits 0 lock tie.lua
exits 0 explain cases/tie:t tie.lua --backend faulty,fault=f64-to-bf16-through-f32 -o "$scratch/small.lua"
exits 1 "$scratch/small.lua" --backend faulty,fault=f64-to-bf16-through-f32
tensors tie.safetensors "$header" 000000000000f03f 020000000010f03f
exits 2 tie.lua --backend cpu
says "its inputs differ"

# A thousand inputs share one large file, which here is a hole.
tensors big.safetensors '{"x": {"dtype": "U8", "shape": [1073741824], "data_offsets": [0, 1073741824]}}'
truncate -s +1G big.safetensors
one_case big.lua 'for _ = 1, 1000 do lp.check(lp.load("big.safetensors", "x"):cast "f16") end'
exits 0 list big.lua

# refuses MESSAGE FILE [NAME]
refuses() {
  one_case bad.lua "lp.check(lp.load('$2', '${3:-x}'):cast 'f64')"
  exits 2 list bad.lua
  says "bad.lua:3: "
  says "$1"
}
refuses 'did you mean "layer.weight"?' données/all.safetensors layers.weight
refuses "no complex numbers" données/all.safetensors complex
refuses "No such file" absent.safetensors
refuses "not a file" données
mkfifo pipe
refuses "not a file" pipe
refuses "no safetensors file" good.lua
cp tie.safetensors "$scratch/outside.safetensors"
ln -s ../../outside.safetensors link.safetensors
refuses "lies outside" ../../outside.safetensors
refuses "lies outside" link.safetensors
refuses "must be relative" "$scratch/outside.safetensors"
for length in 0 5 20 -1; do
  head -c "$length" tie.safetensors >cut.safetensors
  refuses "truncated" cut.safetensors
done

# lies MESSAGE ENTRY: about four bytes of data.
lies() {
  tensors lie.safetensors "{\"x\": $2}" 02000000
  refuses "$1" lie.safetensors
}
lies "did you mean BF16?" '{"dtype": "BFP16", "shape": [2], "data_offsets": [0, 4]}'
lies "F32 2 takes 8" '{"dtype": "F32", "shape": [2], "data_offsets": [0, 4]}'
lies "F4 7 takes 3.5" '{"dtype": "F4", "shape": [7], "data_offsets": [0, 4]}'
lies "no valid shape" '{"dtype": "U8", "shape": [-2, -2], "data_offsets": [0, 4]}'
lies "no valid shape" '{"dtype": "U8", "shape": [4611686018427387905, 4], "data_offsets": [0, 4]}'
lies "limit of 8" '{"dtype": "F32", "shape": [1, 1, 1, 1, 1, 1, 1, 1, 1], "data_offsets": [0, 4]}'
lies "no valid data_offsets" '{"dtype": "F32", "shape": [1], "data_offsets": [-4, 0]}'
lies "begin at byte 2" '{"dtype": "F16", "shape": [1], "data_offsets": [2, 4]}'
lies "accounts for 2 bytes" '{"dtype": "F16", "shape": [1], "data_offsets": [0, 2]}'
lies "must be 0 or 1" '{"dtype": "BOOL", "shape": [4], "data_offsets": [0, 4]}'
lies "no JSON object" '{"dtype": '
