-- A zero in each dimension of every operator, and outputs of the wrong size.
local lp = require "lp"
local calls = require "calls"
local common = require "common"

lp.test "zero" {
  matrix = {
    call = common.join(calls.all, calls.broadcasts),
    dtype = common.join(common.signed_floats, common.integers),
    axis = { "b", "m", "k", "n" },
  },
  -- The mean of nothing is NaN, which is undetermined in a format that has none.
  where = function(p)
    return calls.is_defined(p) and (p.call.op ~= "mean" or p.axis ~= "k" or lp.formats[p.dtype].has_nan)
  end,
  tier = common.quick_if_bf16,
  run = function(p)
    for _, size in ipairs { calls.ragged, calls.aligned } do
      calls.check(p.call, p.dtype, calls.resize(size, p.axis, 0), { gradients = true })
    end
  end,
}

local function reshaped(shape, change)
  local last = #shape
  if change == "longer" then
    shape[last - 1] = shape[last - 1] + 1
  elseif change == "shorter" then
    shape[last] = shape[last] - 1
  elseif change == "swapped" then
    shape[last - 1], shape[last] = shape[last], shape[last - 1]
  else
    table.insert(shape, 1, 2)
  end
  return shape
end

lp.test "wrong-out" {
  matrix = { call = calls.all, dtype = common.tuned, out = { "longer", "shorter", "swapped", "batched" } },
  where = calls.is_defined,
  tier = common.quick_if_bf16,
  run = function(p)
    local operands = calls.operands(p.call, p.dtype, calls.ragged)
    local out = calls.output(p.call, p.dtype, reshaped(calls.shape(p.call.out, calls.ragged), p.out))
    lp.rejects("shape", function()
      return calls.apply(p.call, p.dtype, operands, { out = out })
    end)
  end,
}
