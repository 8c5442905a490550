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
  tier = common.quick_if_mainstream,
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
