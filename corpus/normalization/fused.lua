-- Softmax and the norms inside the chains that models fuse them with.
local lp = require "lp"
local common = require "common"
local rows = require "rows"

local shapes = { { 9, 37 }, { 4, 256 } }

-- Whole numbers and a power of two leave each intermediate one value, however wide it is kept.
lp.test "scale-and-mask" {
  matrix = { op = rows.softmaxes, dtype = common.training, shape = shapes },
  tier = common.quick_if_bf16,
  fuse = true,
  run = function(p)
    local mask = lp.input(p.dtype, { p.shape[2] }, 0):with({ { 3, 20 } }, -math.huge)
    lp.check(lp[p.op](lp.input(p.dtype, p.shape, lp.integers(-40, 40)) * 0.125 + mask))
  end,
}

lp.test "attention-scores" {
  matrix = { dtype = common.training },
  fuse = true,
  run = function(p)
    local values = common.exact_values(p.dtype)
    lp.check((lp.matmul(lp.input(p.dtype, { 17, 16 }, values), lp.input(p.dtype, { 16, 40 }, values)) * 0.25):softmax())
  end,
}

-- The norm reads the sum as it is stored, and not the wider value that the kernel still holds.
lp.test "residual" {
  matrix = { op = rows.norms, dtype = common.training, shape = shapes, values = { "whole", "normal" } },
  tier = common.quick_if_bf16,
  fuse = true,
  run = function(p)
    local values = p.values == "whole" and lp.integers(-50, 50) or lp.normal(0, 1)
    local sum = lp.input(p.dtype, p.shape, values) + lp.input(p.dtype, p.shape, values)
    lp.check(sum, rows.apply(p.op, rows.operands(p.op, sum)))
  end,
}

-- In a 16-bit format, most results have one allowed value, which the next step must be given.
lp.test "then-cast" {
  matrix = { op = rows.all, dtype = { "f16", "bf16" }, to = { "f32", "e4m3fn" } },
  fuse = true,
  run = function(p)
    local x = lp.input(p.dtype, { 30, 24 }, lp.normal(0, 1))
    lp.check(rows.apply(p.op, rows.operands(p.op, x)):cast(p.to))
  end,
}

-- Mixed precision, as frameworks write it.
lp.test "widened" {
  matrix = { op = rows.all, dtype = { "f16", "bf16", "e4m3fn" } },
  fuse = true,
  run = function(p)
    local x = lp.input(p.dtype, { 9, 67 }, lp.normal(0, 2)):cast("f32")
    lp.check(rows.apply(p.op, rows.operands(p.op, x)))
  end,
}
