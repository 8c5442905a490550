-- Products of awkward values, and the rounding of their results.
local lp = require "lp"
local common = require "common"

-- Sums that need the whole accumulator, so that a second rounding on the way out shows.
lp.test "result-rounding" {
  matrix = {
    op = { "matmul", "bmm" },
    dtype = common.signed_floats,
    to = common.join(common.training, { "e4m3fn", "e5m2" }),
  },
  run = function(p)
    local values = lp.witness.factors(p.dtype, 16)
    local x = lp.input(p.dtype, { 2, 64, 16 }, values)
    local y = lp.input(p.dtype, { 2, 16, 64 }, values, common.layout("transposed", { 2, 16, 64 }))
    lp.check(lp[p.op](x, y, { dtype = p.to }))
  end,
}

lp.test "integer-range" {
  matrix = { op = { "matmul", "bmm" }, dtype = common.integers, k = { 4, 64, 259 }, values = { "any", "min", "max" } },
  where = function(p)
    return p.values ~= "min" or lp.formats[p.dtype].has_sign
  end,
  run = function(p)
    local values = p.values == "any" and lp.codes() or lp.formats[p.dtype][p.values]
    local x, y = lp.input(p.dtype, { 2, 16, p.k }, values), lp.input(p.dtype, { 2, p.k, 16 }, values)
    y = y:with({ {}, -1 }, 1) -- or the squares of the least value would wrap to zero
    lp.check(lp[p.op](x, y, { dtype = lp.formats[p.dtype].bits == 64 and p.dtype or "i32" }))
  end,
}

-- Each element is one product of awkward values among zeros, at a size that a tuned path takes.
lp.test "lone-edges" {
  matrix = { op = { "matmul", "bmm" }, dtype = common.signed_floats, place = { 0, 21, 47 }, side = { "x", "y" } },
  run = function(p)
    local x, y = lp.input(p.dtype, { 1, 128, 48 }, 0), lp.input(p.dtype, { 1, 48, 128 }, 0)
    -- Powers of two keep the products exact, and bring subnormal operands into view.
    local large = 2.0 ^ math.min(lp.formats[p.dtype].max_exponent, 30)
    local plain = lp.integers(-1, 2, large)
    x = x:with({ 0, {}, p.place }, p.side == "x" and lp.edges() or plain)
    y = y:with({ 0, p.place }, p.side == "y" and lp.edges() or plain)
    lp.check(lp[p.op](x, y, { dtype = common.product_format(p.dtype) }))
  end,
}

lp.test "edges" {
  matrix = { dtype = common.numbers, k = { 1, 2, 5 } },
  run = function(p)
    lp.check(lp.matmul(lp.input(p.dtype, { 24, p.k }, lp.edges()), lp.input(p.dtype, { p.k, 24 }, lp.edges())))
  end,
}
