-- Elementwise operators at every length, so that each vector loop, tail and band of widths runs.
local lp = require "lp"
local calls = require "calls"
local common = require "common"
local sizes = require "sizes"

lp.test "shapes" {
  matrix = {
    call = calls.elementwise,
    dtype = common.widths,
    shape = { {}, { 1, 1, 1 }, { 15, 17 }, { 2, 1, 3, 1, 2, 2, 1, 3 }, { 200003 } },
  },
  run = function(p)
    local x = common.input(p.dtype, p.shape, common.values(p.dtype))
    local operands = { x, p.call.y and lp.input(p.dtype, p.shape, common.divisors(p.dtype)) }
    common.check_with_gradients(calls.apply(p.call, p.dtype, operands), operands, common.divisors(p.dtype))
  end,
}

sizes.sweep("flat", {
  matrix = { call = calls.elementwise, dtype = common.join(common.signed_floats, common.integers) },
  where = function(p)
    return p.band.most <= 32 or common.has(common.tuned, p.dtype)
  end,
  most = 16384,
  run = function(p, length)
    calls.check(p.call, p.dtype, { n = length }, { gradients = length <= 32 })
  end,
})

-- The gradients sum along the swept axis or across it.
sizes.sweep("broadcast", {
  matrix = { call = calls.broadcasts, dtype = { "f32", "f16", "bf16" }, axis = { "m", "n" } },
  where = function(p)
    return p.band.most <= 64 or p.band.most > 128 or p.dtype == "bf16"
  end,
  most = 4096,
  run = function(p, length)
    calls.check(p.call, p.dtype, calls.resize({ m = 3, n = 3 }, p.axis, length), { gradients = true })
  end,
})

-- Pairs that round, overflow, underflow or have no value under one operator or another.
local function awkward_pairs(format)
  local step, least, largest = 2.0 ^ (1 - format.precision), format.min_positive, format.max
  local infinity = format.has_infinity and math.huge or largest
  return {
    { 1 + step, 1.5 },
    { 2 + 2 * step, step },
    { 2, -3 * step },
    { largest, largest },
    { -largest, 0.5 },
    { least, 3 * least },
    { format.min_normal, -0.5 },
    { -least, largest },
    { -0.0, 0 },
    { 1, -0.0 },
    { infinity, -infinity },
    { format.has_nan and 0 / 0 or 0, 1 },
  }
end

-- 255 elements pass through a vector loop of any width, and through each stage of its tail. An operand
-- of rank 0 often has a kernel of its own.
lp.test "one-pair-in-every-lane" {
  matrix = { call = calls.elementwise, dtype = common.signed_floats, scalar = { "neither", "x", "y" } },
  defaults = { scalar = "neither" },
  where = function(p)
    return p.call.y or p.scalar == "neither"
  end,
  run = function(p)
    for _, pair in ipairs(awkward_pairs(lp.formats[p.dtype])) do
      local x = lp.input(p.dtype, p.scalar == "x" and {} or { 255 }, pair[1])
      local y = p.call.y and lp.input(p.dtype, p.scalar == "y" and {} or { 255 }, pair[2])
      lp.check(calls.apply(p.call, p.dtype, { x, y }))
    end
  end,
}

-- A kernel may prepare a scalar once: its reciprocal, or an integer's magic multiplier.
lp.test "scalars" {
  matrix = { op = common.binary, dtype = common.numbers },
  run = function(p)
    local x = lp.input(p.dtype, { 1031 }, common.is_float(p.dtype) and common.values(p.dtype) or lp.codes())
    for _, scalar in ipairs { 1, 2, 3, 5, 6, lp.formats[p.dtype].has_sign and -3 or 4 } do
      lp.check(lp[p.op](x, scalar), lp[p.op](scalar, x))
    end
  end,
}
