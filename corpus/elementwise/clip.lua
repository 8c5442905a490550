-- clip in every format, under every kind of bound.
local lp = require "lp"
local common = require "common"

lp.test "bounds" {
  matrix = {
    dtype = common.numbers,
    bounds = {
      { name = "both", min = 1, max = 4 },
      { name = "min", min = 1 },
      { name = "max", max = 2 },
      { name = "neither" },
      { name = "equal", min = 2, max = 2 },
      { name = "from-zero", min = 0 },
      { name = "to-zero", max = 0 },
      { name = "negative", min = -3, max = -1 },
      { name = "past-the-ends", min = -1e6, max = 1e6 },
    },
  },
  where = function(p)
    return lp.formats[p.dtype].has_sign or not p.bounds.max or p.bounds.max > 0
  end,
  tier = common.quick_if_bf16,
  run = function(p)
    local bounds = { min = p.bounds.min, max = p.bounds.max }
    for _, x in ipairs { common.listed(p.dtype, lp.edges()), lp.input(p.dtype, { 257 }, lp.uniform(-6, 6)) } do
      common.check_with_gradients(x:clip(bounds), { x })
    end
  end,
}

lp.test "inexact-bounds" {
  matrix = { dtype = common.signed_floats },
  run = function(p)
    local x = lp.input(p.dtype, { 1031 }, lp.uniform(-3, 3))
    common.check_with_gradients(x:clip { min = -0.7, max = 1.3 }, { x })
  end,
}

-- Neither bound is an f64.
lp.test "wide-integers" {
  matrix = { dtype = { "i64", "u64" } },
  run = function(p)
    local middle = 1 << 60
    local x = lp.input(p.dtype, { 257 }, lp.integers(middle - 9, middle + 9))
    lp.check(x:clip { min = middle - 3, max = middle + 5 })
  end,
}

lp.test "bad-bounds" {
  matrix = {
    dtype = common.training,
    bounds = {
      { name = "crossed", min = 2, max = 1 },
      { name = "nan-min", min = 0 / 0 },
      { name = "nan-max", max = 0 / 0 },
    },
  },
  tier = common.quick_if_bf16,
  run = function(p)
    lp.rejects("attribute", function()
      return lp.input(p.dtype, { 5 }):clip { min = p.bounds.min, max = p.bounds.max }
    end)
  end,
}
