-- Epilogues as models fuse them. In these formats an activation nearly always has one allowed value.
local lp = require "lp"
local common = require "common"
local pointwise = require "pointwise"

local narrow = { "f16", "bf16" }

lp.test "gated" {
  matrix = { call = pointwise.activations, dtype = narrow },
  tier = common.quick_if_bf16,
  fuse = true,
  run = function(p)
    local gate, up = lp.input(p.dtype, { 9, 259 }, pointwise.values(p.call, p.dtype)), lp.input(p.dtype, { 9, 259 })
    lp.check((pointwise.apply(p.call, { gate }) * up):cast("e4m3fn", { saturate = true }))
  end,
}

lp.test "after-a-bias" {
  matrix = { call = pointwise.activations, dtype = { "f32", "f16", "bf16" } },
  fuse = true,
  run = function(p)
    local x = lp.input(p.dtype, { 9, 259 }, pointwise.values(p.call, p.dtype))
    lp.check(pointwise.apply(p.call, { x + lp.input(p.dtype, { 259 }, lp.uniform(0, 1)) }))
  end,
}

lp.test "after-a-product" {
  matrix = { op = { "relu", "gelu", "silu", "tanh" }, dtype = narrow },
  fuse = true,
  run = function(p)
    local x = lp.input(p.dtype, { 32, 16 }, lp.integers(-2, 3, 0.25))
    local y = lp.input(p.dtype, { 16, 48 }, lp.integers(-2, 3, 0.5))
    lp.check(lp[p.op](lp.matmul(x, y) + lp.input(p.dtype, { 48 })))
  end,
}

-- Algebra that holds for reals, but not once each step has rounded.
lp.test "inverses" {
  matrix = { dtype = narrow },
  fuse = true,
  run = function(p)
    local x = lp.input(p.dtype, { 1031 }, lp.normal(0, 8))
    local root = x:sqrt()
    lp.check(x:exp():log(), root * root, (x * x):sqrt(), 1 / x:abs():rsqrt())
  end,
}

lp.test "masked" {
  matrix = { dtype = common.training },
  tier = common.quick_if_bf16,
  fuse = true,
  run = function(p)
    local x, y = lp.input(p.dtype, { 9, 259 }, lp.normal(0, 1)), lp.input(p.dtype, { 259 }, lp.edges())
    lp.check(lp.where(x:gt(0), x, x * 0.125), lp.where(y:eq(y), x:maximum(y), 0), x:abs():max { axes = { 1 } })
  end,
}
