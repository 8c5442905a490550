-- Elementwise operators on every shape and layout, and into their own operands.
local lp = require "lp"
local common = require "common"

local operators = { "add", "sub", "mul", "div", "neg", "clip" }

local function is_unary(op)
  return op == "neg" or op == "clip"
end

-- Returns the result and the operands that it depends on.
local function call(op, x, y, out)
  if op == "clip" then
    return x:clip { min = -1, max = 2, out = out }, { x }
  elseif op == "neg" then
    return x:neg { out = out }, { x }
  end
  return lp[op](x, y, { out = out }), { x, y }
end

local function operands(p, shape)
  return lp.input(p.dtype, shape, common.values(p.dtype), common.layout_of(p, "x", shape)),
    lp.input(p.dtype, shape, common.divisors(p.dtype), common.layout_of(p, "y", shape))
end

lp.test "shapes" {
  matrix = {
    op = operators,
    dtype = common.widths,
    shape = { {}, { 1 }, { 0, 2, 3 }, { 2, 0, 3 }, { 2, 3, 0 }, { 15, 17 }, { 2, 1, 3, 1, 2, 2, 1, 3 }, { 200003 } },
  },
  run = function(p)
    common.check_with_gradients(call(p.op, operands(p, p.shape)))
  end,
}

lp.test "layouts" {
  matrix = { op = operators, dtype = common.widths, layout = common.layouts, tensor = { "x", "y", "out" } },
  where = function(p)
    return common.can_lay_out(p) and not (p.tensor == "y" and is_unary(p.op))
  end,
  tier = common.quick_if_bf16,
  run = function(p)
    local shape = { 3, 7, 37 }
    local x, y = operands(p, shape)
    common.check_with_gradients(call(p.op, x, y, lp.empty(p.dtype, shape, common.layout_of(p, "out", shape))))
  end,
}

lp.test "in-place" {
  matrix = { op = operators, dtype = common.widths },
  tier = common.quick_if_mainstream,
  run = function(p)
    local x, y = operands(p, { 1031 })
    lp.check((call(p.op, x, y, x)))
  end,
}

lp.test "overlapping-out" {
  matrix = { op = operators, dtype = common.widths, shift = { -1, 1 } },
  run = function(p)
    local storage = lp.input(p.dtype, { 1033 }, common.values(p.dtype))
    local x, out = storage:view({ 1031 }, { offset = 1 }), storage:view({ 1031 }, { offset = 1 + p.shift })
    local y = lp.input(p.dtype, { 1031 }, common.divisors(p.dtype))
    lp.may_refuse(function()
      return call(p.op, x, y, out)
    end)
  end,
}

lp.test "wrong-out" {
  matrix = { op = operators, dtype = { "f32", "bf16" } },
  tier = "quick",
  run = function(p)
    local x, y = operands(p, { 2, 3 })
    lp.rejects("shape", function()
      return call(p.op, x, y, lp.empty(p.dtype, { 3, 3 }))
    end)
  end,
}
