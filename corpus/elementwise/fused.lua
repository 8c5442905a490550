-- Whole programs at once, where a compiler is tempted to skip a rounding.
local lp = require "lp"
local common = require "common"

local floats = common.join(common.training, { "e4m3fn", "e5m2" })

local chains = {
  {
    name = "multiply-add",
    build = function(x, y)
      return x * y + x
    end,
  },
  {
    name = "add-and-take-away",
    build = function(x, y)
      return (x + y) - y
    end,
  },
  {
    name = "divide-and-multiply",
    build = function(x, y)
      return x / y * y
    end,
  },
  {
    name = "constants",
    build = function(x, y)
      return (x * 3 * 5 + 1 + 2) / 7 - y
    end,
  },
  {
    name = "two-results",
    build = function(x, y)
      local sum = x + y
      return sum, -(sum / y)
    end,
  },
  {
    name = "clipped",
    build = function(x, y)
      return ((x - y):clip { min = -1, max = 1 } * 3):cast("e5m2", { saturate = true })
    end,
  },
}

lp.test "chains" {
  matrix = { chain = chains, dtype = floats, y = { { 9, 259 }, { 259 }, { 9, 1 } } },
  tier = common.quick_if_bf16,
  fuse = true,
  run = function(p)
    local x = lp.input(p.dtype, { 9, 259 }, common.values(p.dtype))
    lp.check(p.chain.build(x, lp.input(p.dtype, p.y, common.divisors(p.dtype))))
  end,
}

lp.test "cast-round-trip" {
  matrix = { dtype = { "bf16", "f16", "tf32", "e4m3fn", "e5m2", "e2m1", "i8" } },
  tier = common.quick_if_mainstream,
  fuse = true,
  run = function(p)
    lp.check(lp.input("f32", { 1031 }, lp.normal(0, 4)):cast(p.dtype):cast("f32"))
  end,
}

-- A compiler may neither drop the middle cast, nor merge the two into one.
lp.test "cast-chains" {
  matrix = { from = common.training, through = floats, to = floats },
  where = function(p)
    return p.through ~= p.from and p.through ~= p.to
  end,
  fuse = true,
  run = function(p)
    lp.check(common.listed(p.from, lp.sticky(p.to)):cast(p.through):cast(p.to))
  end,
}

-- Algebra that holds for reals, but not for NaN, infinity or -0.
lp.test "identities" {
  matrix = { dtype = floats },
  fuse = true,
  run = function(p)
    local x, y = common.listed(p.dtype, lp.edges()), lp.input(p.dtype, { 64, 1 }, lp.edges())
    lp.check(x - x, x / x, x * 0, x + 0, 0 - x, -(x - y), x * 2 / 2)
  end,
}

-- The product is rounded before the bias is added.
lp.test "product-and-bias" {
  matrix = { dtype = common.training, size = { { 5, 7, 3 }, { 32, 64, 48 } } },
  fuse = true,
  run = function(p)
    local m, k, n = table.unpack(p.size)
    local values = lp.witness.factors(p.dtype, k)
    local x, y = lp.input(p.dtype, { m, k }, values), lp.input(p.dtype, { k, n }, values)
    lp.check(lp.matmul(x, y) + lp.input(p.dtype, { n }))
  end,
}

-- The values are small integers, so that each hidden sum has one allowed value.
lp.test "product-and-sum" {
  matrix = { dtype = common.training },
  tier = common.quick_if_mainstream,
  fuse = true,
  run = function(p)
    local values = common.exact_values(p.dtype)
    local x, y = lp.input(p.dtype, { 17, 40 }, values), lp.input(p.dtype, { 40, 9 }, values)
    local hidden = (lp.matmul(x, y) + lp.input(p.dtype, { 9 }, values)):clip { min = 0 }
    lp.check(hidden:sum { axes = { 0 } })
  end,
}
