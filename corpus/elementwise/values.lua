-- add, sub, mul, div and neg in every format, on ordinary and on awkward values.
local lp = require "lp"
local common = require "common"

local binary = common.binary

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

lp.test "every-pair" {
  matrix = { op = binary, dtype = common.numbers, saturate = { false, true } },
  defaults = { saturate = false },
  where = function(p)
    return lp.formats[p.dtype].bits <= 8
  end,
  run = function(p)
    local count = lp.every():count(p.dtype)
    local x, y = lp.input(p.dtype, column(count), lp.every()), lp.input(p.dtype, { count, count }, lp.every())
    -- A broadcast may have a kernel of its own, so the second call has x written out.
    local whole = x:view({ count, count }, { strides = { 1, 0 } }):cast(p.dtype)
    lp.check(lp[p.op](x, y, { saturate = p.saturate }), lp[p.op](whole, y, { saturate = p.saturate }))
  end,
}

-- Random codes mostly lie so far apart that one operand decides. These meet at every distance, with
-- results that are subnormal, ordinary and past the largest value.
lp.test "near-pairs" {
  matrix = { op = binary, dtype = common.join(common.training, { "tf32" }), near = { "least", "one", "max" } },
  run = function(p)
    local format = lp.formats[p.dtype]
    local top = ({ least = 4 * format.min_normal, one = 2, max = format.max })[p.near]
    local x = lp.input(p.dtype, { 8, 1024 }, lp.uniform(-top, top))
    local y_top = (p.op == "mul" or p.op == "div") and 2 or top
    local y = lp.input(p.dtype, { 8, 1024 }, lp.uniform(-y_top, y_top))
    for i = 1, 7 do
      local reach = math.max(y_top * 2.0 ^ -(i * (format.precision + 2) // 7), 4 * format.min_positive)
      y = y:with({ i }, lp.uniform(-reach, reach))
    end
    lp.check(lp[p.op](x, y))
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
    local x = common.listed(p.dtype, lp.formats[p.dtype].bits <= 8 and lp.every() or lp.binades())
    common.check_with_gradients(x:neg { saturate = p.saturate }, { x })
    if p.saturate and not lp.formats[p.dtype].has_sign then -- where that gives only zeros
      lp.check(-x)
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
