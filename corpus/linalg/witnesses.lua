-- Products with one allowed result, which only a full-width accumulator and exact products give.
local lp = require "lp"
local common = require "common"

-- M, K and N: one for each path that a library is likely to have.
local sizes = { { 3, 5, 4 }, { 1, 1031, 37 }, { 37, 1031, 1 }, { 32, 64, 48 }, { 67, 259, 35 }, { 16, 4096, 16 } }
local pair_places = { "ends", "adjacent", "halves" }

local function places(pair, k)
  return ({ ends = { 0, -1 }, adjacent = { 2, 1 }, halves = { 0, k // 2 } })[pair]
end

local function witness_test(name, matrix, build)
  matrix.dtype, matrix.size = common.signed_floats, sizes
  -- Some fp8 libraries take y only with K innermost.
  matrix.y = { "contiguous", "transposed" }
  lp.test(name) {
    matrix = matrix,
    defaults = { y = "contiguous" },
    tier = function(p)
      return p.pair ~= "adjacent" and p.pair ~= "halves" and common.quick_if_mainstream(p) or "standard"
    end,
    run = function(p)
      local m, k, n = table.unpack(p.size)
      local options = { places = p.pair and places(p.pair, k), side = p.side, y_layout = common.layout(p.y, { k, n }) }
      local x, y = build(p.dtype, { m, k }, { k, n }, options)
      lp.check(lp.matmul(x, y, { dtype = common.product_format(p.dtype) }))
    end,
  }
end

witness_test("cancelling-pair", { pair = pair_places }, lp.witness.cancelling_product)
witness_test("full-width-operand", { side = { "x", "y" } }, lp.witness.full_width_operand)
witness_test("full-width-product", { pair = pair_places }, lp.witness.full_width_product)

lp.test "batched" {
  matrix = { op = { "matmul", "bmm" }, dtype = common.signed_floats, pair = pair_places },
  tier = common.quick_if_mainstream,
  run = function(p)
    local options = { places = places(p.pair, 24) }
    lp.check(lp[p.op](lp.witness.cancelling_product(p.dtype, { 9, 8, 24 }, { 9, 24, 8 }, options)))
  end,
}

-- fp8 libraries take y with K innermost, and sizes that are multiples of 16.
lp.test "fp8-results" {
  matrix = {
    op = { "matmul", "bmm" },
    dtype = { "e4m3fn", "e5m2" },
    to = { "f32", "f16", "bf16" },
    k = { 32, 128, 144, 1024, 8192 },
  },
  run = function(p)
    local x_shape, y_shape = { 2, 16, p.k }, { 2, p.k, 16 }
    local options = { y_layout = common.layout("transposed", y_shape) }
    for _, build in ipairs { lp.witness.cancelling_product, lp.witness.full_width_product } do
      local x, y = build(p.dtype, x_shape, y_shape, options)
      lp.check(lp[p.op](x, y, { dtype = p.to }))
    end
  end,
}

-- Libraries turn to tf32 and the like only where a product is large enough to gain by it.
lp.test "large-operands" {
  matrix = { op = { "matmul", "bmm" }, side = { "x", "y" } },
  run = function(p)
    lp.check(lp[p.op](lp.witness.full_width_operand("f32", { 1, 512, 512 }, { 1, 512, 512 }, { side = p.side })))
  end,
}

lp.test "large" {
  matrix = { dtype = common.join(common.training, { "e4m3fn", "e5m2" }) },
  run = function(p)
    local x, y = lp.witness.cancelling_product(p.dtype, { 264, 1024 }, { 1024, 272 })
    lp.check(lp.matmul(x, y, { dtype = lp.formats[p.dtype].bits <= 8 and "f16" or p.dtype }))
  end,
}

lp.test "chopping" {
  matrix = { dtype = { "f64", "f32", "f16", "bf16" } },
  tier = "quick",
  run = function(p)
    local x, y = lp.witness.chopping_product(p.dtype, 16, 16)
    lp.check(lp.matmul(x, y, { dtype = p.dtype == "f64" and "f64" or "f32" }))
  end,
}

-- The gradient of x sums over N, that of y over M, and that of a shared y over the batch too.
lp.test "gradients" {
  matrix = { dtype = common.training, over = { "n", "m", "batch" } },
  tier = common.quick_if_mainstream,
  run = function(p)
    local x, y = lp.input(p.dtype, { 5, 33, 4 }, 1), lp.input(p.dtype, { 4, 35 }, 1)
    local axis = ({ batch = 0, m = 1, n = 2 })[p.over]
    local upstream = lp.witness.cancelling_sum(p.dtype, { 5, 33, 35 }, axis)
    -- One cancelling pair fills the accumulator, so the sums for y keep just one line of them.
    if p.over ~= "n" then
      upstream = upstream:with(p.over == "m" and { { 1 } } or { {}, { 1 } }, 0)
    end
    lp.check(lp.grad(lp.matmul(x, y), { p.over == "n" and x or y }, upstream))
  end,
}
