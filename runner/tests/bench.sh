#!/usr/bin/env bash
# lprun bench measures against both yardsticks, and times no wrong result. No speed is asserted.
source "$(dirname "$0")/lib.sh"

exits 0 bench --backend cpu --filter '*to-bf16:n=65536' --filter dtype=bf16,size=1x64x64x64 --json -
holds '[.timings[].yardstick] == ["copy", "f32 GEMM"] and all(.timings[]; .seconds > 0 and .ratio > 0)'
holds '.timings[0] | (.rate * .seconds * 1e9 / (6 * 65536) - 1 | fabs) < 1e-4'

sums sums.lua
exits 1 bench sums.lua --backend "$MISBEHAVING,does=wrong-bit" --json -
holds '[.timings[].id] == ["sums:add:n=12", "sums:add:n=14"]'

one_case in-place.lua 'local x = lp.input("f32", { 4 }) lp.check(x:neg { out = x })'
exits 2 bench in-place.lua
says "works in place"
