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
  tier = common.quick_if_mainstream,
  run = function(p)
    local shape, axis = p.arrangement.shape, p.arrangement.axis
    local places = ({ ends = { 0, -1 }, adjacent = { 2, 1 }, halves = { 0, shape[axis + 1] // 2 } })[p.pair]
    lp.check(lp[p.op](lp.witness.cancelling_sum(p.dtype, shape, axis, { places = places }), { axes = { axis } }))
  end,
}

-- Large enough for a back end to share one sum between threads.
lp.test "large-witnesses" {
  matrix = { op = operators, dtype = common.training },
  run = function(p)
    local length = 1 << 21
    local x = lp.witness.cancelling_sum(p.dtype, { length }, 0):with({ { 200, length - 1 } }, 0)
    lp.check(lp[p.op](x))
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
lp.test "mean-of-large-values" {
  matrix = { dtype = common.join({ "f16" }, common.fp8, common.packed) },
  tier = common.quick_if_mainstream,
  run = function(p)
    local largest = lp.formats[p.dtype].max
    lp.expect(lp.input(p.dtype, { 64 }, largest):mean(), lp.tensor(p.dtype, largest))
  end,
}
