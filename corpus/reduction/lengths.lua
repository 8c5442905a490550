-- sum and mean at every length, along the summed axis and across it.
local lp = require "lp"
local calls = require "calls"
local common = require "common"
local sizes = require "sizes"

sizes.sweep("lengths", {
  matrix = {
    call = calls.reductions,
    dtype = common.join(common.signed_floats, common.integers),
    axis = { "k", "m", "n" },
  },
  where = function(p)
    local most = not common.has(common.tuned, p.dtype) and 32 or p.axis == "k" and math.huge or 2048
    return calls.is_defined(p) and p.band.most <= most
  end,
  most = 8192,
  most_large = 32768,
  run = function(p, length)
    calls.check(p.call, p.dtype, calls.resize({ m = 5, k = 6, n = 5 }, p.axis, length), { gradients = length <= 32 })
  end,
})

-- A whole tensor into one element, which hides a lost term unless the total is small. So zeros lie
-- between a cancelling pair, and a 1 at each end and in the middle.
sizes.sweep("whole", {
  matrix = { op = { "sum", "mean" }, dtype = { "f32", "f16", "bf16", "e4m3fn", "e5m2" } },
  where = function(p)
    return p.op == "sum" or 1 / p.band.most >= lp.formats[p.dtype].min_positive
  end,
  most = 65536,
  run = function(p, length)
    local x = lp.input(p.dtype, { length }, 0):with({ 0 }, 1):with({ length // 2 }, 1):with({ -1 }, 1)
    if length > 6 then
      local large = math.min(2.0 ^ lp.formats[p.dtype].max_exponent, 2.0 ^ 22)
      x = x:with({ 1 }, large):with({ -2 }, -large)
    end
    lp.check(lp[p.op](x))
  end,
})
