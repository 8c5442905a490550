-- The same call many times. Random terms round, so any change in their order changes the bits.
local lp = require "lp"
local calls = require "calls"
local common = require "common"

local function repeat_test(name, repeats, dtypes, sum_size, map_size)
  lp.test(name) {
    matrix = { call = common.join(calls.all, calls.broadcasts), dtype = dtypes },
    where = calls.is_defined,
    repeats = repeats,
    run = function(p)
      local size = common.has(calls.sums, p.call) and sum_size or map_size
      calls.check(p.call, p.dtype, size, { values = lp.uniform(-0.75, 1.25), gradients = true })
    end,
  }
end

local dtypes = common.join(common.training, { "e4m3fn" })

repeat_test("long-sums", 16, dtypes, { b = 1, m = 2, k = 4099, n = 3 }, { m = 300, n = 5 })
repeat_test("long-gradients", 4, dtypes, { b = 3, m = 300, k = 3, n = 40 }, { m = 5, n = 1031 })
-- Enough work for a back end to share among threads.
repeat_test("large", 3, { "f32" }, { b = 2, m = 16, k = 16411, n = 16 }, { m = 515, n = 521 })
