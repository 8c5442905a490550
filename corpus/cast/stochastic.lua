-- Stochastic rounding. The random bits are an operand, so every result has one allowed value.
local lp = require "lp"
local common = require "common"

local targets = common.join({ "f32", "f16", "bf16", "tf32" }, common.fp8, common.packed)

lp.test "pairs" {
  matrix = { from = common.training, to = targets, saturate = { false, true } },
  defaults = { saturate = false },
  tier = common.quick_if_mainstream,
  run = function(p)
    for _, x in ipairs {
      common.listed(p.from, lp.binades(), 4096),
      common.listed(p.from, lp.sticky(p.to), 4096),
      lp.input(p.from, { 4099 }, lp.normal(0, 2)),
    } do
      lp.check(x:stochastic_cast(lp.input("u32", x.shape, lp.codes()), p.to, { saturate = p.saturate }))
    end
  end,
}

local widths = {
  { name = "u4", dtype = "u4" },
  { name = "u8", dtype = "u8" },
  { name = "u16", dtype = "u16" },
  { name = "1-of-u8", dtype = "u8", bits = 1 },
  { name = "13-of-u16", dtype = "u16", bits = 13 },
  { name = "16-of-u32", dtype = "u32", bits = 16 },
  { name = "20-of-u32", dtype = "u32", bits = 20 },
}

-- Each value meets the random bits that just carry and those that just do not, and the ends of their range.
lp.test "thresholds" {
  matrix = { from = { "f32", "bf16" }, to = { "f16", "bf16", "e4m3fn", "e5m2", "e2m1" }, random = widths },
  where = function(p)
    return p.from ~= p.to
  end,
  run = function(p)
    local mask = (1 << (p.random.bits or lp.formats[p.random.dtype].bits)) - 1
    local half = mask // 2
    local random = lp.bits(p.random.dtype, { { 0 }, { 1 }, { half }, { half + 1 }, { mask - 1 }, { mask } })
    local attributes = { random_bits = p.random.bits }
    lp.check(common.listed(p.from, lp.sticky(p.to)):stochastic_cast(random, p.to, attributes))
    local x = lp.input(p.from, { 4099 }, lp.normal(0, 2))
    lp.check(x:stochastic_cast(lp.input(p.random.dtype, { 4099 }, lp.codes()), p.to, attributes))
  end,
}

lp.test "refusals" {
  matrix = { random_bits = { 0, -1, 17, 16 } },
  run = function(p)
    local is_shape = p.random_bits == 16
    local x, random = lp.input("f32", { 3, 4 }), lp.input("u16", { is_shape and 3 or 4 }, lp.codes())
    lp.rejects(is_shape and "shape" or "attribute", function()
      return x:stochastic_cast(random, "bf16", { random_bits = p.random_bits })
    end)
  end,
}

lp.test "known-answers" {
  tier = "quick",
  run = function()
    -- 1.125 lies a quarter of the way from 1 to 1.5, so it goes up for the top quarter of the bits.
    local x, random = lp.tensor("f32", { 1.125, 1.125, -1.125, 1.5 }), lp.bits("u8", { 191, 192, 192, 255 })
    lp.expect(x:stochastic_cast(random, "e2m1"), lp.tensor("e2m1", { 1, 1.5, -1.5, 1.5 }))
  end,
}
