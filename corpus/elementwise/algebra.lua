-- abs, sqrt and fma, each of which rounds once.
local lp = require "lp"
local common = require "common"

local function all_or_many(dtype)
  return common.listed(dtype, lp.formats[dtype].bits <= 16 and lp.every() or lp.binades())
end

lp.test "abs" {
  matrix = { dtype = common.numbers, saturate = { false, true } },
  defaults = { saturate = false },
  tier = common.quick_if_mainstream,
  run = function(p)
    lp.check(all_or_many(p.dtype):abs { saturate = p.saturate })
  end,
}

lp.test "sqrt" {
  matrix = { dtype = common.floats, saturate = { false, true } },
  defaults = { saturate = false },
  tier = common.quick_if_mainstream,
  run = function(p)
    lp.check(all_or_many(p.dtype):sqrt { saturate = p.saturate })
    lp.check(lp.input(p.dtype, { 16411 }, lp.uniform(1, 4)):sqrt { saturate = p.saturate })
  end,
}

lp.test "fma-random" {
  matrix = { dtype = common.numbers, values = { "ordinary", "codes", "edges" }, saturate = { false, true } },
  defaults = { saturate = false },
  tier = function(p)
    return p.values == "edges" and common.quick_if_mainstream(p) or "standard"
  end,
  run = function(p)
    -- Of one length, lists would pair each value with itself.
    local function operand(skipped)
      local values = p.values == "ordinary" and common.values(p.dtype) or lp[p.values]()
      return lp.input(p.dtype, { 8209 + skipped }, values):view({ 8209 }, { offset = skipped })
    end
    lp.check(lp.fma(operand(0), operand(1024), operand(2048), { saturate = p.saturate }))
  end,
}

lp.test "fma-every-triple-large" {
  matrix = { dtype = common.join(common.fp8, common.packed, { "i8", "u4" }) },
  tier = function(p)
    return (lp.formats[p.dtype].bits < 8 or p.dtype == "e4m3fn") and "standard" or "full"
  end,
  run = function(p)
    local count = lp.every():count(p.dtype)
    local function along(...)
      return lp.input(p.dtype, { count, ... }, lp.every())
    end
    lp.check(lp.fma(along(1, 1), along(1), along()))
  end,
}

-- What is left of a product once its rounded value is taken away: zero, if the product is rounded first.
lp.test "fma-residues" {
  matrix = { dtype = common.join(common.training, { "tf32", "e4m3fn", "e5m2" }) },
  tier = common.quick_if_mainstream,
  run = function(p)
    local x, y = lp.input(p.dtype, { 1031 }, lp.uniform(1, 8)), lp.input(p.dtype, { 1031 }, lp.uniform(1, 8))
    lp.check(lp.fma(x, y, -(x * y)))
  end,
}

-- Each product is a tie, which an addend far below any wider format's last place must break.
lp.test "fma-broken-ties" {
  matrix = { dtype = common.join(common.training, { "tf32", "e5m2" }) },
  tier = common.quick_if_mainstream,
  run = function(p)
    local format = lp.formats[p.dtype]
    local scale = 2.0 ^ (format.max_exponent - 2)
    local step = scale * 2.0 ^ (1 - format.precision)
    local x = lp.input(p.dtype, { 255 }, scale + step):with({ { 128 } }, -scale - 3 * step)
    local z = lp.input(p.dtype, { 255 }, lp.integers(-1, 2, format.min_normal))
    lp.check(lp.fma(x, lp.input(p.dtype, { 255 }, 1.5), z))
  end,
}

lp.test "fma-broadcasts" {
  matrix = {
    dtype = { "f32", "bf16", "i32" },
    x = { { 5, 19 }, { 5, 1 }, {} },
    y = { { 5, 19 }, { 19 }, {} },
    z = { { 3, 5, 19 }, { 5, 1 }, {} },
  },
  run = function(p)
    local values = common.values(p.dtype)
    local x, y = common.input(p.dtype, p.x, values), common.input(p.dtype, p.y, values)
    lp.check(lp.fma(x, y, common.input(p.dtype, p.z, values)))
  end,
}

lp.test "fma-refusals" {
  matrix = { dtype = { "f32", "bf16" }, operand = { 1, 2, 3 } },
  run = function(p)
    local operands = {}
    for i = 1, 3 do
      operands[i] = lp.input(p.dtype, { 3, i == p.operand and 5 or 4 })
    end
    lp.rejects("shape", function()
      return lp.fma(table.unpack(operands))
    end)
  end,
}

lp.test "known-answers" {
  tier = "quick",
  run = function()
    local nan, inf = 0 / 0, math.huge
    lp.expect(lp.tensor("bf16", { 2, -0.0, -1, inf }):sqrt(), lp.tensor("bf16", { 1.4140625, -0.0, nan, inf }))
    lp.expect(lp.tensor("i8", { -128, -3 }):abs(), lp.tensor("i8", { -128, 3 }))
    lp.expect(lp.tensor("i8", { -128, -3 }):abs { saturate = true }, lp.tensor("i8", { 127, 3 }))
    local x, z = lp.tensor("bf16", { 1 + 2 ^ -7, 1 + 2 ^ -7 }), lp.tensor("bf16", { 0, -2 ^ -100 })
    lp.expect(x:fma(1.5, z), lp.tensor("bf16", { 1.5 + 2 ^ -6, 1.5 + 2 ^ -7 }))
  end,
}
