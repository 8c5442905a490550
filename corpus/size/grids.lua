-- Lengths that outgrow a 16-bit counter, a dimension of a GPU's grid, or the integers of f32.
local lp = require "lp"
local calls = require "calls"
local common = require "common"

local PAST_16_BITS, PAST_24_BITS = (1 << 16) + 3, (1 << 24) + 259

-- Without a broadcast the axes of an elementwise call merge, so the flat test serves for those.
lp.test "large-axis" {
  matrix = {
    call = common.join(calls.broadcasts, calls.sums),
    dtype = { "f32", "f16", "bf16", "e4m3fn", "i8" },
    axis = { "b", "m", "k", "n" },
  },
  where = function(p)
    local is_broadcast = common.has(calls.broadcasts, p.call)
    return calls.is_defined(p) and (not is_broadcast or p.axis ~= "b" and calls.has_gradients(p.dtype))
  end,
  run = function(p)
    local size = calls.resize({ b = 1, m = 2, k = 2, n = 2 }, p.axis, PAST_16_BITS)
    local options = { gradients = true }
    if p.call.op == "div" then -- its gradient's terms may round, so that so many must not cancel
      options.values, options.x_values = lp.uniform(0.5, 2), lp.uniform(0, 0.25)
    end
    calls.check(p.call, p.dtype, size, options)
  end,
}

-- One length in each octave that lies between the sweeps and those limits.
lp.test "large-octaves" {
  matrix = { call = calls.all, dtype = { "f32", "f16", "bf16", "e4m3fn" }, axis = { "m", "k", "n" } },
  where = function(p)
    return calls.is_defined(p) and (p.axis == "n" or common.has(calls.sums, p.call))
  end,
  run = function(p)
    local sums = common.has(calls.sums, p.call)
    for power = sums and 10 or 14, sums and 16 or 19 do
      local size = sums and { b = 1, m = 3, k = 3, n = 3 } or {}
      calls.check(p.call, p.dtype, calls.resize(size, p.axis, (3 << power - 1) + 2 * power + 1))
    end
  end,
}

-- More than 65,535 blocks of 256 threads.
lp.test "large-flat" {
  matrix = {
    call = common.join({ calls.casts[1], calls.casts[2] }, calls.elementwise),
    dtype = { "bf16", "e4m3fn" },
  },
  run = function(p)
    calls.check(p.call, p.dtype, { n = PAST_24_BITS })
  end,
}

lp.test "large-sum" {
  matrix = { op = { "sum", "mean", "matmul" }, dtype = { "f32", "bf16" } },
  run = function(p)
    local x = lp.input(p.dtype, { PAST_24_BITS }, 0):with({ { 0, 20 } }, 1):with({ { -20 } }, 2)
    lp.check(p.op == "matmul" and lp.matmul(x, x) or lp[p.op](x))
  end,
}
