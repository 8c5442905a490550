-- Broadcasting and `align`, with the sums that their gradients become.
local lp = require "lp"
local common = require "common"

local binary = common.binary

local shapes = common.shapes

lp.test "patterns" {
  matrix = {
    op = binary,
    dtype = common.widths,
    shapes = {
      shapes({}, {}),
      shapes({}, { 37 }),
      shapes({ 37 }, {}),
      shapes({ 5, 37 }, { 37 }),
      shapes({ 5, 37 }, { 5, 1 }),
      shapes({ 5, 1 }, { 1, 37 }),
      shapes({ 3, 1, 5 }, { 4, 3, 7, 1 }),
      shapes({ 2, 1, 2, 1, 2, 1, 2, 1 }, { 1, 3, 1, 2, 1, 2, 1, 3 }),
      shapes({ 0, 3, 4 }, { 3, 1 }),
      shapes({ 2, 0, 4 }, { 1, 4 }),
      shapes({ 2, 3, 1 }, { 0 }),
      shapes({ 2, 3, 4, 5 }, { 3, 4 }, 1),
      shapes({ 3, 3, 3 }, { 3 }, 0),
      shapes({ 3, 3 }, { 3, 3, 3, 3 }, 1),
      shapes({ 2, 3, 4, 5 }, { 2, 1 }, 0),
      shapes({ 2, 3, 4, 5 }, { 4, 5 }, -1),
    },
  },
  tier = common.quick_if_bf16,
  run = function(p)
    local values = common.exact_values(p.dtype)
    local divides = p.op == "div"
    local x = common.input(p.dtype, p.shapes.x, divides and common.values(p.dtype) or values)
    local y = divides and lp.input(p.dtype, p.shapes.y, common.divisors(p.dtype))
      or common.input(p.dtype, p.shapes.y, values)
    common.check_with_gradients(lp[p.op](x, y, { align = p.shapes.align }), { x, y }, values)
  end,
}

local folds = {
  { name = "rows", shape = { 515, 19 }, axis = 0, folded = { 19 } },
  { name = "columns", shape = { 19, 515 }, axis = 1, folded = { 19, 1 } },
  { name = "middle", shape = { 3, 130, 5 }, axis = 1, folded = { 3, 1, 5 } },
  { name = "all", shape = { 4099 }, axis = 0, folded = { 1 } },
}

-- The terms of div's gradients may round, so a pair that filled the accumulator would allow any small
-- result. Half as many bits still defeat a sum in a narrower format.
local function upstream(p)
  local shape, axis = p.fold.shape, p.fold.axis
  if p.op ~= "div" then
    return lp.witness.cancelling_sum(p.dtype, shape, axis)
  end
  local large = p.dtype == "f64" and 2 ^ 26 or 2 ^ 12
  local x = lp.input(p.dtype, shape, lp.integers(-1, 2))
  return x:with(common.slice(axis, 0), large):with(common.slice(axis, -1), -large)
end

-- The upstream value is a witness, and the other operand is 1.
lp.test "gradient-witnesses" {
  matrix = { op = binary, dtype = common.training, fold = folds, operand = { "x", "y" } },
  tier = common.quick_if_mainstream,
  run = function(p)
    local small, large = lp.input(p.dtype, p.fold.folded, 1), lp.input(p.dtype, p.fold.shape, 1)
    local out = p.operand == "x" and lp[p.op](small, large) or lp[p.op](large, small)
    lp.check(lp.grad(out, { small }, upstream(p)))
  end,
}

lp.test "gradient-sums" {
  matrix = { op = binary, dtype = common.training, fold = folds },
  run = function(p)
    local x = lp.input(p.dtype, p.fold.shape, lp.uniform(0.5, 2))
    local y = lp.input(p.dtype, p.fold.folded, lp.uniform(0.5, 2))
    common.check_with_gradients(lp[p.op](x, y), { x, y }, lp.uniform(0, 1))
  end,
}

lp.test "refusals" {
  matrix = {
    op = binary,
    dtype = common.join(common.tuned, { "i32" }),
    shapes = {
      shapes({ 3 }, { 4 }),
      shapes({ 2, 3 }, { 2 }),
      shapes({ 2, 3 }, { 3, 2 }),
      shapes({ 6 }, { 3 }),
      shapes({ 0 }, { 2 }),
      shapes({ 2, 3, 4 }, { 4 }, 1),
    },
  },
  tier = common.quick_if_bf16,
  run = function(p)
    lp.rejects("shape", function()
      return lp[p.op](lp.input(p.dtype, p.shapes.x), lp.input(p.dtype, p.shapes.y, 1), { align = p.shapes.align })
    end)
  end,
}

lp.test "align-out-of-range" {
  matrix = { op = binary, dtype = { "f32", "bf16" }, align = { -4, 3 } },
  tier = "quick",
  run = function(p)
    lp.rejects("attribute", function()
      return lp[p.op](lp.input(p.dtype, { 3, 3, 3 }), lp.input(p.dtype, { 3 }, 1), { align = p.align })
    end)
  end,
}
