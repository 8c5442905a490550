#!/usr/bin/env bash
# Wherever a format is named, a framework's name draws a message with ours, and never a guess.
source "$(dirname "$0")/lib.sh"

cases names.lua <<'END'
local function advice(name)
  local _, message = pcall(lp.midpoints, name)
  return message
end
for ours, theirs in pairs {
  f64 = { "float64", "double", "F64" },
  f32 = { "np.float32", "fp32", "single" },
  tf32 = { "TF32", "cutlass::tfloat32_t" },
  f16 = { "half", "torch.float16", "FP16", "__half" },
  bf16 = { "bfloat16", "torch.bfloat16", "BF16", "TensorProto.BFLOAT16", "__nv_bfloat16" },
  e4m3fn = { "float8_e4m3fn", "FLOAT8E4M3FN", "f8E4M3FN", "tl.float8e4nv" },
  e5m2 = { "jnp.float8_e5m2", "F8_E5M2", "__nv_fp8_e5m2", "float8e5", "float_e5m2_t" },
  e4m3fnuz = { "float8_e4m3fnuz", "float8e4b8" },
  e5m2fnuz = { "F8_E5M2FNUZ", "fp8e5b16" },
  e4m3b11fnuz = { "float8_e4m3b11fnuz" },
  e3m4 = { "float8_e3m4" },
  e3m2 = { "float6_e3m2fn", "F6_E3M2" },
  e2m3 = { "float6_e2m3fn" },
  e2m1 = { "float4_e2m1fn", "torch.float4_e2m1fn_x2", "FLOAT4E2M1" },
  e8m0 = { "float8_e8m0fnu", "F8_E8M0", "float_ue8m0_t" },
  i4 = { "int4" }, i8 = { "int8_t", "s8" }, i64 = { "torch.long" }, u8 = { "uint8" }, bool = { "BOOL" },
} do
  for _, name in ipairs(theirs) do
    assert(advice(name):find('lprun calls it "' .. ours .. '"', 1, true), advice(name))
  end
end
for name, choices in pairs {
  F8_E4M3 = '"e4m3fn".*safetensors.*"e4m3"', float8_e4m3 = '"e4m3fn".*"e4m3".*JAX', E4M3 = '"e4m3fn".*"e4m3"',
  float = '"f32".*"f64"', int = '"i32".*"i64"', F4 = '"e2m1".*"f32"', fp8 = '"e4m3fn", "e5m2"',
  float8_e5m3fnu = "lp.format can define it", float8e4b15 = "lp.format can define it",
} do
  assert(advice(name):find(choices), advice(name))
end
lp.test "t" {
  matrix = { dtype = { "bf16", "f16" }, size = { "half" } },
  run = function(p) lp.check(-lp.input(p.dtype, { 2 })) end,
}
END
exits 0 list names.lua

# advises STATUS ARGUMENT...
advises() {
  exits "$@"
  says 'lprun calls it "bf16"'
}
for call in 'lp.input("bfloat16", {})' 'x:cast "BF16"' 'x:matmul(x, { dtype = "bfloat16" })' 'lp.formats.bfloat16'; do
  one_case a.lua "local x = lp.input('f32', { 2 }) lp.check($call)"
  advises 2 a.lua
  says "a.lua:3: "
done
advises 2 eval 'lp.tensor("torch.bfloat16", 1)'

for departure in '"formats": ["f32", "bfloat16"]' '"accumulator": "BF16"'; do
  echo "{\"format\": 1, \"departures\": [{$departure}]}" >profile.json
  advises 2 names.lua --backend cpu --profile profile.json
done
mkdir suites
printf 'format 1\nmay-declare {"formats": ["bfloat16"]}\n' >suites/mine@1.txt
advises 2 list names.lua --suite mine

advises 2 list names.lua --filter dtype=bfloat16
advises 2 list names.lua --filter dtype=f16 --filter dtype=bfloat16
advises 2 list names.lua --filter '*BF16*'
advises 0 list names.lua --exclude dtype=bfloat16
advises 2 explain names:t:dtype=bfloat16,size=half names.lua --backend cpu
echo names:t:dtype=bfloat16,size=half >chosen.txt
advises 2 list names.lua --cases chosen.txt
printf 'format 1\nbackend: cpu\nkind: crash\nreason: ours\n  dtype=bfloat16\n' >known.txt
advises 0 names.lua --backend cpu --known-failures known.txt
says "known.txt:5: "

# A value of the user's own may look like a format.
exits 0 list names.lua --filter size=half
never_says "lprun calls it"
