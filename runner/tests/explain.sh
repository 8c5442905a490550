#!/usr/bin/env bash
# lprun explain writes a small case that fails in the same way, and that right kernels pass.
source "$(dirname "$0")/lib.sh"

# shrinks BACKEND BODY [TEST-KEYS]: leaves the shrunk case's failure in `out`.
shrinks() {
  printf 'lp.test "t" { %s run = function() %s end }\n' "${3:-}" "$2" | cases big.lua
  exits 0 explain big:t big.lua --backend "$1" -o small.lua
  [ "$(grep -vc '^--' small.lua)" -le 16 ] || fail "it is too long: $(cat small.lua)"
  exits 0 small.lua --backend cpu
  exits 1 small.lua --backend "$1"
}

shrinks faulty,fault=f32-to-e4m3fn-through-f16 \
  'lp.check((lp.input("f32", { 300, 400 }, lp.normal(0, 1), { strides = { 1, 300 } }) * 2):cast("e4m3fn"))'
says "cast(f32 1x1) -> e4m3fn 1x1"
says "node 1 of 1"
grep -q "^--   cause: rounds twice, through f16" small.lua || fail "the case does not name its cause"

shrinks faulty,fault=f32-to-bf16-rounds-payload 'lp.check(lp.input("f32", { 5000 }, lp.edges()):cast("bf16"))'
says "cast(f32 1) -> bf16 1"

# These faults need their sizes, layouts, chains and earlier calls, which must survive.
shrinks faulty,fault=bf16-split-k-pieces-in-bf16 \
  'lp.check(lp.matmul(lp.witness.cancelling_product("bf16", { 8, 4096 }, { 4096, 8 })))'
says "matmul(bf16 1x2048, bf16 2048x1)"
shrinks faulty,fault=bf16-sum-ignores-negative-strides \
  'lp.check(lp.input("bf16", { 9, 40 }, nil, { strides = { -40, -1 } }):sum { axes = 1 })'
says "strides"
shrinks faulty,fault=fused-f16-multiply-add-contracts \
  'local x = lp.input("f16", { 500 }) lp.check(x * x + x)' 'fuse = true,'
says "node 2 of 2, fused"
shrinks faulty,fault=f16-matmul-cache-lacks-n \
  'for n = 2, 9 do lp.check(lp.matmul(lp.input("f16", { 4, 4 }), lp.input("f16", { 4, n }))) end'
says "node 2 of 2"
shrinks faulty,fault=f16-bmm-gradient-sums-in-f16 \
  'local x = lp.input("f16", { 2, 9, 30 }) lp.check(lp.grad(lp.bmm(x, lp.input("f16", { 2, 30, 40 })), { x }))'
says "gradient of bmm(f16 1x1x1"
shrinks faulty,fault=f32-gemv-clears-overlapping-output \
  'local y = lp.input("f32", { 9 }) lp.may_refuse(function() return lp.matmul(lp.input("f32", { 9, 9 }), y, { out = y }) end)'
shrinks faulty,fault=f32-matmul-accepts-inner-sizes \
  'lp.rejects("shape", function() return lp.matmul(lp.input("f32", { 1, 1 }), lp.input("f32", { 2, 2 })) end)'
says "accepted an invalid call"
shrinks "$MISBEHAVING,does=crash" 'lp.check(lp.input("f32", { 13 }) + lp.input("f32", { 13 }))'
says "crash"

# Optional operands, and a format of the user's own, reach the shrunk case.
shrinks faulty,fault=f16-layer-norm-ignores-a-lone-bias \
  'lp.check(lp.input("f16", { 9, 40 }):layer_norm { bias = lp.input("f16", { 40 }) })'
says "bias=f16 1"
shrinks faulty,fault=f32-where-blends \
  'local own = lp.format { name = "own", exponent_bits = 3, fraction_bits = 3, specials = "fn" }
  local x = lp.input("f32", { 99 }, lp.edges()) lp.check(lp.where(lp.input(own, { 99 }):gt(0), x, 1))'
says "where(bool 1"
grep -q "^lp.format { name = .own., exponent_bits = 3" small.lua || fail "the case lacks its format"

# With no path it looks in the bundled corpus, and with no -o the case alone goes to standard output.
exits 0 explain paddle/fp8-cast:square:dtype=f32,fuse=false,saturate=false --backend faulty,fault=f32-to-e4m3fn-through-f16
cp out printed.lua
exits 1 printed.lua --backend faulty,fault=f32-to-e4m3fn-through-f16

exits 2 explain big:t big.lua --backend cpu
says "nothing to explain"
exits 2 explain big:other big.lua
exits 2 explain big.lua
says "needs a case's ID"
