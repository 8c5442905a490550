#!/usr/bin/env bash
# memory.sh PEAK-MEMORY FAR-SIDE MIB ALLOWANCE: with tensors of MIB each, lprun and its worker hold no
# more than a case's tensors and the allowance. That is under MIB, so one more copy breaks it.
source "$(dirname "$0")/lib.sh"
peak_memory=$1 far_side=$2 mib=$3 allowance=$4

cases corpus/a.lua <<END
local ROWS = $mib << 8
local N = ROWS * 1024 -- f32 elements in a tensor
local function test(name, run, keys)
  keys = keys or {}
  keys.run = function() lp.check(run()) end
  lp.test(name)(keys)
end
local function vector(length) return lp.input("f32", { length or N }) end
local function part(x, stride, offset) return x:view({ N // 2 }, { strides = { stride }, offset = offset }) end
local function spread(length) return lp.input("f32", { length }, lp.fill(0), { strides = { 0 } }) end

test("gaps", function() return lp.neg(vector(N // 2), { out = lp.empty("f32", { N // 2 }, { strides = { 2 } }) }) end)
test("over-input", function() return lp.neg(vector(), { out = vector() }) end)
test("halves", function()
  local x, out = spread(N // 2), lp.empty("f32", { N })
  return { lp.neg(x, { out = part(out, 1, 0) }), lp.abs(x, { out = part(out, 1, N // 2) }) }
end)
test("in-place", function() local x = vector() return lp.neg(x, { out = x }) end)
test("interleaved", function()
  local x = vector()
  return lp.may_refuse(function() return lp.add(part(x, 2, 0), spread(N // 2), { out = part(x, 2, 1) }) end)
end)
test("gradient", function() local x = vector() return lp.grad(x:relu(), { x }) end)
test("product", function() return lp.matmul(lp.input("f32", { ROWS, 4 }), lp.input("f32", { 4, 1024 })) end)
test("softmax", function() return lp.input("f32", { ROWS, 1024 }):softmax() end)
test("fused", function() local x = vector() return (x * x):relu():cast("e4m3fn") end, { fuse = true })
test("doubtful", function() -- each step leaves the sign of every zero in doubt
  local x = lp.input("f32", { N // 2 }, lp.fill(-1))
  for _ = 1, 10 do x = x:relu() end
  return x
end, { fuse = true })
test("repeats", function() return -vector() end, { repeats = 2 })
test("wrong", function() return lp.input("f32", { N }, lp.fill(1e-40)) + spread(N) end)
test("loaded", function() return -lp.load("x.safetensors", "x") end)
test("exact", function() return -vector() end)
END
echo 'return {}' >corpus/manifest.lua
size=$((mib << 20))
tensors corpus/x.safetensors "{\"x\":{\"dtype\":\"F32\",\"shape\":[$((size / 4))],\"data_offsets\":[0,$size]}}" ""
truncate -s "+$size" corpus/x.safetensors

# within QUARTERS STATUS ARGUMENT...: the case's tensors take that many quarters of MIB.
within() {
  local status=0 own=$(($1 * mib / 4))
  "$peak_memory" peak "$LPRUN" "${@:3}" >out 2>err || status=$?
  [ $status = "$2" ] || fail "lprun ${*:3} gave status $status, not $2"
  echo "$(<peak) MiB for $own MiB of tensors: ${*:3}"
  [ "$(<peak)" -le $((own + allowance)) ] || fail "it held $(<peak) MiB for $own MiB of tensors"
}
runs() { within "$1" 0 corpus --filter "a:$2" --backend cpu --jobs 2; }

runs 6 gaps
runs 8 over-input
runs 4 halves
runs 8 in-place # the operand and the output
runs 16 gradient
runs 4 product
runs 8 softmax
runs 13 fused
runs 22 doubtful
runs 8 repeats
runs 8 loaded

within 4 0 corpus --filter a:interleaved --backend "$MISBEHAVING" --jobs 2 # cpu takes scratch for it
within 8 1 corpus --filter a:wrong --backend "$MISBEHAVING,does=flush" --jobs 2 --html report.html
says "wrong value"

within 6 0 export corpus --filter a:gaps --max-size $((4 * mib)) -o job --jobs 2
for form in storages elements; do
  "$far_side" job $form "$(dirname "$LPRUN")/../lib/lprun/cpu.so"
  within 6 0 import job --jobs 2
done
rm -r job

mkdir corpus/suites
printf 'format 1\na:exact\n' >corpus/suites/one@1.txt
"$LPRUN" list corpus --suite one 2>&1 | grep '^digest' >pinned || true
cat pinned >>corpus/suites/one@1.txt
minisign -G -W -p lab.pub -s lab.key >/dev/null
within 8 0 certify corpus --suite one --backend cpu --seed 1 --key lab.key -o certificate --jobs 2
within 8 0 verify certificate --public-key lab.pub --corpus corpus --jobs 2
