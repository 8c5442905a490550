-- Values that lie next to a result's own, and must not reach it.
local lp = require "lp"
local calls = require "calls"
local common = require "common"

local NAN = 0 / 0

local with_nan = common.join(common.training, { "tf32" }, common.fp8)

-- Fills every other slice along one axis, if the tensor has that axis.
local function spoil(tensor, letters, letter, first, value)
  local axis = letters:find(letter)
  for index = first, axis and tensor.shape[axis] - 1 or -1, 2 do
    tensor = tensor:with(common.slice(axis - 1, index), value)
  end
  return tensor
end

-- A kernel that reads past a row, and multiplies the excess by zero, is right on finite data.
lp.test "nan-in-other-rows" {
  matrix = { call = calls.sums, dtype = with_nan, axis = { "b", "m", "n" }, layout = { "contiguous", "transposed" } },
  defaults = { layout = "contiguous" },
  where = function(p)
    return calls.is_defined(p) and (p.layout == "contiguous" or common.has(common.tuned, p.dtype))
  end,
  tier = function(p)
    return p.layout == "contiguous" and common.quick_if_bf16(p) or "standard"
  end,
  run = function(p)
    for turn, k in ipairs { 1, 3, 7, 12, 17, 24, 33, 47, 66, 100, 129, 263 } do
      local operands = calls.operands(p.call, p.dtype, { b = 3, m = 5, k = k, n = 6 }, {
        layout = function(_, shape)
          return common.layout(p.layout, shape)
        end,
      })
      for i, letters in ipairs { p.call.x, p.call.y } do
        operands[i] = spoil(operands[i], letters, p.axis, turn % 2, NAN)
      end
      lp.check(calls.apply(p.call, p.dtype, operands))
    end
  end,
}

-- The same for the sums in gradients, with NaN in the upstream value.
lp.test "nan-in-other-gradients" {
  matrix = { call = common.join(calls.broadcasts, calls.products), dtype = common.training, axis = { "b", "m", "n" } },
  where = calls.is_defined,
  run = function(p)
    for _, size in ipairs { calls.ragged, { b = 2, m = 33, k = 5, n = 35 } } do
      local operands = calls.operands(p.call, p.dtype, size)
      local result = calls.apply(p.call, p.dtype, operands)
      local upstream = lp.input(p.dtype, result.shape, common.exact_values(p.dtype))
      lp.check(result, lp.grad(result, operands, spoil(upstream, p.call.out, p.axis, 1, NAN)))
    end
  end,
}

-- Skipping a zero factor loses the NaN or the infinity that it meets.
lp.test "zero-times-nan" {
  matrix = { call = calls.products, dtype = with_nan, zeros = { "x", "y" } },
  run = function(p)
    for _, size in ipairs { calls.ragged, calls.aligned } do
      local x, y = table.unpack(calls.operands(p.call, p.dtype, size))
      x = spoil(x, p.call.x, "k", size.k - 1, p.zeros == "x" and 0 or NAN)
      y = spoil(y, p.call.y, "k", size.k - 1, p.zeros == "y" and 0 or NAN)
      lp.check(calls.apply(p.call, p.dtype, { x, y }))
    end
  end,
}

-- What an output held before counts for nothing: neither added to, nor multiplied by zero.
lp.test "used-output" {
  matrix = { call = calls.all, dtype = common.tuned, held = { "nan", "ones" } },
  where = function(p)
    return calls.is_defined(p) and (p.held == "ones" or common.is_float(p.dtype))
  end,
  tier = common.quick_if_bf16,
  run = function(p)
    for _, size in ipairs { calls.ragged, calls.aligned, { b = 1, m = 2, k = 4099, n = 3 } } do
      local out = calls.output(p.call, p.dtype, calls.shape(p.call.out, size), p.held == "nan" and NAN or 1)
      lp.check(calls.apply(p.call, p.dtype, calls.operands(p.call, p.dtype, size), { out = out }))
    end
  end,
}
