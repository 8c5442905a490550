#!/usr/bin/env bash
# lprun bench measures against both yardsticks, and times no wrong result. No speed is asserted.
source "$(dirname "$0")/lib.sh"

exits 0 bench --jobs 1 --backend cpu --filter '*to-bf16:n=65536' --filter dtype=bf16,size=1x64x64x64 --json -
holds '[.timings[].yardstick] == ["copy", "f32 GEMM"] and all(.timings[]; .seconds > 0 and .ratio > 0)'
holds '.timings[0] | (.rate * .seconds * 1e9 / (6 * 65536) - 1 | fabs) < 1e-4'

sums sums.lua
exits 1 bench --jobs 1 sums.lua --backend "$MISBEHAVING,does=wrong-bit" --json -
holds '[.timings[].id] == ["sums:add:n=12", "sums:add:n=14"]'

one_case in-place.lua 'local x = lp.input("f32", { 4 }) lp.check(x:neg { out = x })'
exits 2 bench in-place.lua
says "works in place"

# A back end that spoils the operands or dies takes no other's times with it.
for fault in change-input crash; do
  exits 1 bench --jobs 1 sums.lua --backend "$MISBEHAVING,does=$fault" --backend reference --backend cpu --json -
  holds '[.timings[] | select(.id == "sums:add:n=13") | .backend] == ["reference", "cpu"]'
done
holds '[.timings[] | select(.id == "sums:add:n=12")]
  | .[2].rival == "misbehaving" and .[0].rival == "cpu" and .[1].spread >= 0
  and (.[2].rival_ratio * .[2].seconds / .[0].seconds - 1 | fabs) < 1e-4'

# Later calls get the canonical operands, so the hashes are those of a run.
one_case chain.lua 'local x = lp.input("bf16", { 9, 9 }) lp.check(lp.matmul(x:exp(), x):neg())'
exits 0 chain.lua --backend cpu --json run.json
exits 0 bench --jobs 1 chain.lua --backend cpu --backend reference --json -
holds "[.timings[].yardstick] == [\"f32 GEMM\", \"f64 GEMM\"] and .cases[0] == $(jq .cases[0] run.json)"
