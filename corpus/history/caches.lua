-- Calls in a row that differ in one respect, which the key of a cache may lack.
local lp = require "lp"
local calls = require "calls"
local common = require "common"

local base = { b = 2, m = 16, k = 32, n = 16 }

lp.test "one-length" {
  matrix = { call = common.join(calls.all, calls.broadcasts), dtype = common.tuned, axis = { "b", "m", "k", "n" } },
  where = calls.is_defined,
  run = function(p)
    local length = base[p.axis]
    for _, changed in ipairs { length, 2 * length, length + 1, length // 2, length } do
      calls.check(p.call, p.dtype, calls.resize(base, p.axis, changed), { gradients = true })
    end
  end,
}

-- The count of elements stays the same, and so does the set of lengths.
lp.test "swapped-lengths" {
  matrix = { call = common.join(calls.sums, calls.broadcasts), dtype = common.tuned },
  where = calls.is_defined,
  tier = common.quick_if_bf16,
  run = function(p)
    for _, size in ipairs { { 8, 16, 32 }, { 16, 8, 32 }, { 32, 8, 16 }, { 8, 32, 16 }, { 8, 16, 32 } } do
      calls.check(p.call, p.dtype, { b = 2, m = size[1], k = size[2], n = size[3] }, { gradients = true })
    end
  end,
}

lp.test "one-layout" {
  matrix = { call = calls.all, dtype = common.tuned, tensor = { "x", "y", "out" } },
  where = calls.is_defined,
  run = function(p)
    for _, name in ipairs { "contiguous", "transposed", "pitched", "offset", "contiguous" } do
      calls.check(p.call, p.dtype, base, {
        layout = function(tensor, shape)
          return tensor == p.tensor and common.layout(name, shape) or nil
        end,
      })
    end
  end,
}

-- Formats of one width follow each other.
lp.test "formats" {
  matrix = { call = calls.all, formats = { "f16.bf16", "e4m3fn.e5m2", "e4m3fn.e4m3fnuz", "f32.tf32", "f32.f16" } },
  run = function(p)
    local first, second = p.formats:match "(.*)%.(.*)"
    for _, dtype in ipairs { first, second, first } do
      calls.check(p.call, dtype, base)
    end
  end,
}

-- Lists of attributes that give results of one shape.
local changes = {
  cast = { {}, { saturate = true }, { round = "toward-zero" }, { round = "up" }, {} },
  clip = { { min = 0, max = 2 }, { min = 0, max = 3 }, { min = 1, max = 3 }, { min = 1 }, { max = 1 } },
  add = { { align = 0 }, { align = 1 }, { align = 1, saturate = true }, { align = 0 } },
  sum = { { axes = { 0 } }, { axes = { 1 } }, { axes = { 1 }, saturate = true }, { axes = { 0 } } },
  matmul = { {}, { saturate = true }, {} },
}
changes.sub, changes.mul, changes.div, changes.mean = changes.add, changes.add, changes.add, changes.sum

lp.test "attributes" {
  matrix = { op = common.join({ "cast", "clip", "sum", "mean", "matmul" }, common.binary), dtype = common.tuned },
  where = function(p)
    return p.op ~= "mean" or common.is_float(p.dtype)
  end,
  run = function(p)
    local reach = math.min(lp.formats[p.dtype].max, 2.0 ^ 40)
    local x = lp.input(p.dtype, { 32, 32 }, lp.uniform(-reach, reach)):with({ { 0, 16 } }, lp.uniform(-4, 4))
    local y = lp.input(p.dtype, { 32 }, common.divisors(p.dtype))
    local wide = lp.input(p.dtype == "f32" and "f64" or "f32", { 4096 }, lp.sticky(p.dtype))
    for _, attributes in ipairs(changes[p.op]) do
      if p.op == "cast" then
        lp.check(wide:cast(p.dtype, attributes))
      elseif p.op == "matmul" or common.has(common.binary, p.op) then
        lp.check(lp[p.op](x, y, attributes))
      else
        lp.check(lp[p.op](x, attributes))
      end
    end
  end,
}

-- The address stays the same, as a weight's does after a step of training.
lp.test "updated-operand" {
  matrix = { call = calls.all, dtype = common.tuned, tensor = { "x", "y" } },
  where = calls.is_defined,
  tier = common.quick_if_bf16,
  repeats = 2, -- such a case runs alone, so no other's calls come between its own
  run = function(p)
    local operands, index = calls.operands(p.call, p.dtype, base), p.tensor == "x" and 1 or 2
    lp.check(calls.apply(p.call, p.dtype, operands))
    operands[index] = operands[index]:neg { out = operands[index] }
    lp.check(calls.apply(p.call, p.dtype, operands))
  end,
}

-- A workspace that is not cleared keeps the NaN of a call, and a smaller call then finds it.
lp.test "after-nan" {
  matrix = { call = calls.sums, dtype = common.join(common.training, { "e4m3fn", "e5m2" }), k = { 64, 4096 } },
  run = function(p)
    local size = { b = 1, m = 8, k = p.k, n = 8 }
    calls.check(p.call, p.dtype, size, { values = 0 / 0 })
    calls.check(p.call, p.dtype, size)
    calls.check(p.call, p.dtype, { b = 1, m = 7, k = p.k - 5, n = 5 })
  end,
}
