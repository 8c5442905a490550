-- Dense tensors past 2^31 bytes in bf16, and past 2^31 elements in e4m3fn.
local lp = require "lp"
local calls = require "calls"
local common = require "common"

local dtypes = { "bf16", "e4m3fn" }

local COLUMNS = (1 << 15) + 8

local function rows(dtype)
  return (1 << 16) * 8 // lp.formats[dtype].bits
end

local function input(dtype, shape)
  return lp.input(dtype, shape, lp.integers(-1, 2))
end

lp.test "cast" {
  matrix = { from = dtypes, to = { "e5m2", "f16" } },
  tier = "full",
  run = function(p)
    lp.check(input(p.from, { rows(p.from), COLUMNS }):cast(p.to))
  end,
}

lp.test "elementwise" {
  matrix = { call = common.join(calls.elementwise, { calls.broadcasts[1], calls.broadcasts[2] }), dtype = dtypes },
  tier = "full",
  run = function(p)
    calls.check(p.call, p.dtype, { m = rows(p.dtype), n = COLUMNS })
  end,
}

lp.test "reduction" {
  matrix = { op = { "sum", "mean" }, dtype = dtypes, axis = { 0, 1 } },
  tier = "full",
  run = function(p)
    lp.check(lp[p.op](input(p.dtype, { rows(p.dtype), COLUMNS }), { axes = { p.axis } }))
  end,
}

lp.test "one-sum" {
  matrix = { dtype = dtypes },
  tier = "full",
  run = function(p)
    lp.check(lp.input(p.dtype, { rows(p.dtype) * COLUMNS }, 0):with({ 0 }, 1):with({ -1 }, 2):sum())
  end,
}

lp.test "product" {
  matrix = { dtype = dtypes, huge = { "x", "y", "out" } },
  tier = "full",
  run = function(p)
    local long = rows(p.dtype)
    local size = ({ x = { long, COLUMNS, 1 }, y = { 1, COLUMNS, long }, out = { long, 2, COLUMNS } })[p.huge]
    local m, k, n = table.unpack(size)
    lp.check(lp.matmul(input(p.dtype, { m, k }), input(p.dtype, { k, n }), { dtype = k > 2 and "f32" or p.dtype }))
  end,
}
