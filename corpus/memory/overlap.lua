-- Tensors of one call that share storage.
local lp = require "lp"
local calls = require "calls"
local common = require "common"

local LENGTH, SIDE = 1031, 33

local function storage(dtype, length)
  return lp.input(dtype, { length }, common.divisors(dtype))
end

lp.test "in-place" {
  matrix = { call = calls.elementwise, dtype = common.widths, out = { "x", "y", "both" } },
  where = function(p)
    return p.out == "x" or p.call.y and not (p.out == "both" and p.call.op == "sub")
  end,
  tier = common.quick_if_bf16,
  run = function(p)
    for _, length in ipairs { 7, 256, LENGTH } do
      local x, y = table.unpack(calls.operands(p.call, p.dtype, { n = length }))
      x = p.out == "both" and y or x
      lp.check(calls.apply(p.call, p.dtype, { x, y }, { out = p.out == "x" and x or y }))
    end
  end,
}

-- Where the operand and the output lie in one storage.
local arrangements = {
  { name = "one-ahead", operand = { offset = 0 }, out = { offset = 1 } },
  { name = "one-behind", operand = { offset = 1 }, out = { offset = 0 } },
  { name = "half-ahead", operand = { offset = 0 }, out = { offset = 512 } },
  { name = "last-on-first", operand = { offset = 0 }, out = { offset = LENGTH - 1 } },
  { name = "reversed", operand = { offset = 0 }, out = { strides = { -1 } } },
  { name = "interleaved", operand = { strides = { 2 } }, out = { strides = { 2 }, offset = 1 } },
  { name = "first-for-all", operand = { strides = { 0 } }, out = { offset = 0 } },
}

lp.test "elementwise" {
  matrix = { call = calls.elementwise, dtype = common.widths, arrangement = arrangements, tensor = { "x", "y" } },
  where = calls.is_defined,
  run = function(p)
    local shared, operands = storage(p.dtype, 2 * LENGTH), calls.operands(p.call, p.dtype, { n = LENGTH })
    operands[p.tensor == "x" and 1 or 2] = shared:view({ LENGTH }, p.arrangement.operand)
    lp.may_refuse(function()
      return calls.apply(p.call, p.dtype, operands, { out = shared:view({ LENGTH }, p.arrangement.out) })
    end)
  end,
}

lp.test "casts" {
  matrix = { from = common.tuned, to = common.tuned },
  run = function(p)
    local shared = storage(p.from, 8 * 1032)
    lp.may_refuse(function()
      return shared:view({ LENGTH }):cast(p.to, { out = shared:bitcast(p.to):view { LENGTH } })
    end)
  end,
}

lp.test "sums" {
  matrix = { call = calls.sums, dtype = common.join(common.training, { "i32" }), tensor = { "x", "y" } },
  where = function(p)
    return calls.is_defined(p) and not (p.call.x == "k" and p.tensor == "x")
  end,
  tier = common.quick_if_bf16,
  run = function(p)
    local size = { b = 2, m = SIDE, k = SIDE, n = SIDE }
    local operands, shape = calls.operands(p.call, p.dtype, size), calls.shape(p.call.out, size)
    lp.may_refuse(function()
      return calls.apply(p.call, p.dtype, operands, { out = operands[p.tensor == "x" and 1 or 2]:view(shape) })
    end)
  end,
}

lp.test "into-a-vector" {
  matrix = { dtype = common.widths, side = { "x", "y" } },
  tier = common.quick_if_mainstream,
  run = function(p)
    local values = common.exact_values(p.dtype)
    local matrix, vector = lp.input(p.dtype, { SIDE, SIDE }, values), lp.input(p.dtype, { SIDE }, values)
    lp.may_refuse(function()
      return lp.matmul(p.side == "x" and vector or matrix, p.side == "y" and vector or matrix, { out = vector })
    end)
  end,
}

-- Operands that are only read may overlap freely, and equal addresses do not make them equal.
lp.test "shared-operands" {
  matrix = {
    op = common.join(common.binary, { "matmul", "bmm" }),
    dtype = common.tuned,
    y = { "contiguous", "transposed", "offset", "expanded" },
  },
  where = function(p)
    return p.op ~= "sub" or p.y ~= "contiguous"
  end,
  run = function(p)
    local shape, shared = { 2, SIDE, SIDE }, storage(p.dtype, 2 * SIDE * SIDE + 1)
    local x, y = shared:view(shape), shared:view(shape, common.layout(p.y, shape))
    common.check_with_gradients(lp[p.op](x, y), { x, y })
  end,
}
