-- add, sub, mul, div, neg and clip in every format, on ordinary and on awkward values.
local lp = require "lp"
local common = require "common"

local binary = { "add", "sub", "mul", "div" }

local function edges(dtype, shape_of)
  return lp.input(dtype, shape_of(lp.edges():count(dtype)), lp.edges())
end

local function column(length)
  return { length, 1 }
end

local function row(length)
  return { length }
end

lp.test "random" {
  matrix = { op = binary, dtype = common.numbers },
  tier = common.quick_if_mainstream,
  run = function(p)
    local x = lp.input(p.dtype, { 1031 }, common.values(p.dtype))
    local y = lp.input(p.dtype, { 1031 }, p.op == "div" and common.divisors(p.dtype) or common.values(p.dtype))
    common.check_with_gradients(lp[p.op](x, y), { x, y })
  end,
}

lp.test "any-codes" {
  matrix = { op = binary, dtype = common.numbers },
  run = function(p)
    lp.check(lp[p.op](lp.input(p.dtype, { 4099 }, lp.codes()), lp.input(p.dtype, { 4099 }, lp.codes())))
  end,
}

lp.test "edge-pairs" {
  matrix = { op = binary, dtype = common.numbers, saturate = { false, true } },
  defaults = { saturate = false },
  tier = common.quick_if_mainstream,
  run = function(p)
    lp.check(lp[p.op](edges(p.dtype, column), edges(p.dtype, row), { saturate = p.saturate }))
  end,
}

lp.test "edge-gradients" {
  matrix = { op = binary, dtype = common.training },
  run = function(p)
    local x, y = lp.input(p.dtype, { 1000 }, lp.edges()), lp.input(p.dtype, { 1000 }, lp.edges())
    common.check_with_gradients(lp[p.op](x, y), { x, y }, lp.edges())
  end,
}

lp.test "neg" {
  matrix = { dtype = common.join(common.signed_floats, common.integers), saturate = { false, true } },
  defaults = { saturate = false },
  tier = common.quick_if_mainstream,
  run = function(p)
    local x = edges(p.dtype, row)
    common.check_with_gradients(x:neg { saturate = p.saturate }, { x })
  end,
}

lp.test "clip" {
  matrix = {
    dtype = common.numbers,
    bounds = {
      { name = "both", min = 1, max = 4 },
      { name = "min", min = 1 },
      { name = "max", max = 2 },
      { name = "neither" },
      { name = "equal", min = 2, max = 2 },
      { name = "past-the-ends", min = -1e6, max = 1e6 },
    },
  },
  tier = common.quick_if_mainstream,
  run = function(p)
    local bounds = { min = p.bounds.min, max = p.bounds.max }
    for _, x in ipairs { edges(p.dtype, row), lp.input(p.dtype, { 257 }, lp.uniform(-6, 6)) } do
      common.check_with_gradients(x:clip(bounds), { x })
    end
  end,
}

lp.test "known-answers" {
  tier = "quick",
  run = function()
    local x = lp.tensor("bf16", { 256, 1, -0.0, math.huge })
    lp.expect(x + lp.tensor("bf16", { 1, 2 ^ -8, -0.0, -math.huge }), lp.tensor("bf16", { 256, 1, -0.0, 0 / 0 }))
    lp.expect(1 / x, lp.tensor("bf16", { 2 ^ -8, 1, -math.huge, 0 }))
    local i = lp.tensor("i8", { 127, -128, -7 })
    lp.expect(i * 2, lp.tensor("i8", { -2, 0, -14 }))
    lp.expect(i:mul(2, { saturate = true }), lp.tensor("i8", { 127, -128, -14 }))
    lp.expect(i / 2, lp.tensor("i8", { 63, -64, -3 }))
  end,
}
