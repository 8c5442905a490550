-- Formats that no kernel was written for. A back end that reads descriptors runs them, and any other skips them.
local lp = require "lp"
local common = require "common"

local function format(name, exponent_bits, fraction_bits, specials, others)
  local spec = others or {}
  spec.name, spec.exponent_bits, spec.fraction_bits, spec.specials = name, exponent_bits, fraction_bits, specials
  return lp.format(spec)
end

local signed = {
  format("e3m0", 3, 0, "none"),
  format("e1m2", 1, 2, "none"),
  format("e2m2fnuz", 2, 2, "fnuz"),
  format("e3m2ieee", 3, 2, "ieee"),
  format("e3m3fn", 3, 3, "fn"),
  format("e2m5b2", 2, 5, "none", { bias = 2 }),
  format("e6m1", 6, 1, "ieee"),
  format("e5m6", 5, 6, "ieee"),
  format("e5m10alt", 5, 10, "none"), -- Arm's alternative half precision
  format("e6m9fn", 6, 9, "fn"),
  format("e4m11fnuz", 4, 11, "fnuz"),
  format("e7m16", 7, 16, "ieee"),
  format("e8m15b130", 8, 15, "ieee", { bias = 130 }),
}
local formats = common.join(signed, {
  format("ue5m3", 5, 3, "fn", { has_sign = false }),
  format("ue4m0", 4, 0, "none", { has_sign = false, has_zero = false }),
  format("ue6m2", 6, 2, "ieee", { has_sign = false, has_zero = false }),
})

local function all_or_many(dtype)
  return common.listed(dtype, lp.formats[dtype].bits <= 16 and lp.every() or lp.binades())
end

lp.test "casts" {
  matrix = { dtype = formats, other = { "f64", "f32", "bf16", "e4m3fn", "i32" } },
  tier = function(p)
    return p.other == "f32" and "quick" or "standard"
  end,
  run = function(p)
    lp.check(all_or_many(p.dtype):cast(p.other), all_or_many(p.other):cast(p.dtype, { saturate = true }))
    for _, round in ipairs(common.roundings) do
      lp.check(common.listed(p.other, lp.sticky(p.dtype)):cast(p.dtype, { round = round }))
    end
  end,
}

lp.test "arithmetic" {
  matrix = { dtype = formats, op = { "add", "mul", "div", "maximum", "lt", "fma", "sqrt" } },
  run = function(p)
    for _, values in ipairs { lp.codes(), lp.uniform(0.5, 4) } do
      local operands = {}
      for i = 1, p.op == "sqrt" and 1 or p.op == "fma" and 3 or 2 do
        operands[i] = lp.input(p.dtype, { 16411 }, values)
      end
      lp.check(lp[p.op](table.unpack(operands)))
    end
  end,
}

lp.test "sums-and-functions" {
  matrix = { dtype = signed },
  run = function(p)
    local x, y = lp.input(p.dtype, { 33, 40 }, lp.integers(-1, 3)), lp.input(p.dtype, { 40, 17 }, lp.integers(-1, 2))
    lp.check(lp.matmul(x, y, { dtype = "f32" }), x:sum { axes = 0 }, x:argmax { axes = 1 })
    lp.check(all_or_many(p.dtype):tanh(), all_or_many(p.dtype):gelu())
  end,
}

lp.test "known-answers" {
  tier = "quick",
  run = function()
    local x = lp.tensor("f32", { 28, 29, 29.5, 2 ^ -5, 2 ^ -6, -1.0625 })
    lp.expect(x:cast "e3m3fn", lp.bits("e3m3fn", { 0x7c, 0x7c, 0x7e, 0x02, 0x00, 0xb0 }))
  end,
}
