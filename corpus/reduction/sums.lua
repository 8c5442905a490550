-- sum and mean: values, and witnesses to the accumulator's width.
local lp = require "lp"
local common = require "common"

local operators = { "sum", "mean" }

lp.test "random" {
  matrix = { op = operators, dtype = common.numbers, axis = { 0, 1 } },
  where = common.can_reduce,
  tier = common.quick_if_mainstream,
  run = function(p)
    local x = lp.input(p.dtype, { 21, 37 }, common.values(p.dtype))
    common.check_with_gradients(lp[p.op](x, { axes = { p.axis } }), { x })
  end,
}

lp.test "edges" {
  matrix = { op = operators, dtype = common.numbers, terms = { 1, 2, 5 }, saturate = { false, true } },
  defaults = { saturate = false },
  where = common.can_reduce,
  run = function(p)
    lp.check(lp[p.op](lp.input(p.dtype, { 300, p.terms }, lp.edges()), { axes = { -1 }, saturate = p.saturate }))
  end,
}

local arrangements = {
  { name = "short-rows", shape = { 33, 8 }, axis = 1 },
  { name = "rows", shape = { 9, 1031 }, axis = 1 },
  { name = "columns", shape = { 1031, 35 }, axis = 0 },
  { name = "middle", shape = { 3, 256, 5 }, axis = 1 },
  { name = "long-rows", shape = { 3, 65536 }, axis = 1 },
  { name = "long-columns", shape = { 65536, 3 }, axis = 0 },
}

lp.test "witnesses" {
  matrix = {
    op = operators,
    dtype = common.signed_floats,
    arrangement = arrangements,
    pair = { "ends", "adjacent", "halves" },
  },
  tier = common.quick_if_bf16,
  run = function(p)
    local shape, axis = p.arrangement.shape, p.arrangement.axis
    local places = ({ ends = { 0, -1 }, adjacent = { 2, 1 }, halves = { 0, shape[axis + 1] // 2 } })[p.pair]
    lp.check(lp[p.op](lp.witness.cancelling_sum(p.dtype, shape, axis, { places = places }), { axes = { axis } }))
    if p.op == "mean" and lp.formats[p.dtype].bits <= 8 then -- where the witness's mean may round to zero
      lp.check(lp.input(p.dtype, shape, lp.integers(0, 4)):mean { axes = { axis } })
    end
  end,
}

-- Large enough for a back end to share one sum between threads.
lp.test "large-witnesses" {
  matrix = { op = operators, dtype = common.training },
  run = function(p)
    local length = 1 << 21
    -- Random small terms could cancel, or leave a mean that underflows f16.
    local unit = 2.0 ^ math.min(0, lp.formats[p.dtype].max_exponent - 23)
    local x = lp.witness.cancelling_sum(p.dtype, { length }, 0):with({ { 1, 200 } }, unit)
    lp.check(lp[p.op](x:with({ { 200, length - 1 } }, 0)))
  end,
}

-- Each sum has one awkward term among zeros, which must come through as it is.
lp.test "lone-edges" {
  matrix = { op = operators, dtype = common.signed_floats, axis = { 0, 1 }, place = { 0, 37, 127 } },
  where = function(p)
    return p.op == "sum" or lp.formats[p.dtype].max / 128 >= lp.formats[p.dtype].min_positive
  end,
  run = function(p)
    local x = lp.input(p.dtype, { 128, 128 }, 0):with(common.slice(p.axis, p.place), lp.edges())
    lp.check(lp[p.op](x, { axes = { p.axis } }))
  end,
}

-- Sums that land on the format's ties and between them, and pass its largest value.
lp.test "result-rounding" {
  matrix = { op = operators, dtype = common.signed_floats, wide = { false, true }, saturate = { false, true } },
  defaults = { saturate = false },
  run = function(p)
    local largest = math.min(lp.formats[p.dtype].max, 2.0 ^ 100)
    local values = p.wide and lp.uniform(-largest, largest) or lp.witness.terms(p.dtype, 4)
    lp.check(lp[p.op](lp.input(p.dtype, { 2048, 4 }, values), { axes = { 1 }, saturate = p.saturate }))
  end,
}

-- A bf16 accumulator stops counting at 256, and an f16 one at 2048.
lp.test "ones" {
  matrix = { dtype = common.training },
  tier = "quick",
  run = function(p)
    local x = lp.input(p.dtype, { 4096 }, 1)
    lp.expect(x:sum(), lp.tensor(p.dtype, 4096))
    lp.expect(x:mean(), lp.tensor(p.dtype, 1))
  end,
}

-- The total overflows the tensor's format, and the mean does not.
lp.test "mean-of-the-greatest-values" {
  matrix = { dtype = common.join({ "f16" }, common.fp8, common.packed) },
  tier = common.quick_if_mainstream,
  run = function(p)
    local largest = lp.formats[p.dtype].max
    lp.expect(lp.input(p.dtype, { 64 }, largest):mean(), lp.tensor(p.dtype, largest))
  end,
}
