-- gemm: alpha and beta, the addend's shapes and formats, updates in place, and integers.
local lp = require "lp"
local common = require "common"
local sizes = require "sizes"

local function formats(x, c)
  return { name = x == c and x or x .. "+" .. c, x = x, c = c }
end

local floats = {
  formats("f64", "f64"),
  formats("f32", "f32"),
  formats("f16", "f16"),
  formats("bf16", "bf16"),
  formats("f16", "f32"),
  formats("bf16", "f32"),
  formats("e4m3fn", "bf16"),
}
local usual = common.join(floats, { formats("i8", "i32") })
local few = { usual[2], usual[4], usual[8] }

local function factors(alpha, beta)
  return { name = alpha .. "+" .. beta, alpha = alpha, beta = beta }
end

local function quick_if_few(p)
  return common.has(few, p.formats) and "quick" or "standard"
end

-- Operands whose sums are exact. `options` may hold `values` for x and y, `addends` and `c_shape`.
local function operands(p, size, options)
  options = options or {}
  local m, k, n = table.unpack(size)
  local values, c_shape = options.values or common.exact_values(p.formats.x), options.c_shape or { m, n }
  local y_layout = p.tensor == "y" and p.layout or "transposed"
  return common.input(p.formats.x, { m, k }, values, common.layout_of(p, "x", { m, k })),
    common.input(p.formats.x, { k, n }, values, common.layout(y_layout, { k, n })),
    lp.input(p.formats.c, c_shape, options.addends or lp.integers(1, 100), common.layout_of(p, "c", c_shape))
end

local function check(attributes, x, y, c)
  lp.check(lp.gemm(x, y, c, { alpha = attributes.alpha, beta = attributes.beta, out = attributes.out }))
end

lp.test "factors" {
  matrix = {
    formats = usual,
    factors = {
      { name = "default" },
      factors(1, 0),
      factors(2, 1),
      factors(1, -1),
      factors(-3, 5),
      factors(0, 3),
      factors(0.75, 0.5),
      factors(0.0137, -1.3),
    },
    size = { { 5, 7, 3 }, { 48, 64, 32 }, { 70, 531, 45 } },
  },
  where = function(p)
    return common.is_float(p.formats.x) or (p.factors.alpha or 1) % 1 == 0
  end,
  tier = function(p)
    return p.size[1] == 48 and p.factors.beta == 5 and quick_if_few(p) or "standard"
  end,
  run = function(p)
    check(p.factors, operands(p, p.size))
  end,
}

local others = { formats("f32", "f64"), formats("f64", "f32"), formats("f32", "bf16"), formats("i32", "i8") }
for _, dtype in ipairs(common.join({ "tf32", "e8m0" }, common.fp8, common.packed, common.integers)) do
  table.insert(others, formats(dtype, common.is_float(dtype) and "f32" or "i64"))
end

lp.test "random" {
  matrix = { formats = common.join(usual, others) },
  tier = quick_if_few,
  run = function(p)
    local values = p.formats.x == "e8m0" and lp.uniform(0.25, 4) or common.values(p.formats.x)
    local x, y, c = operands(p, { 48, 96, 32 }, { values = values, addends = common.values(p.formats.c) })
    check(common.is_float(x.dtype) and factors(0.3, 1.7) or factors(7, -3), x, y, c)
  end,
}

lp.test "large" {
  matrix = { formats = few },
  run = function(p)
    check(factors(3, -2), operands(p, { 261, 1040, 273 }))
  end,
}

-- Edge tiles apply alpha and beta by code of their own.
sizes.sweep("sweep", {
  most = 256,
  matrix = { formats = few, along = { "m", "n" } },
  run = function(p, length)
    check(factors(2, -3), operands(p, p.along == "m" and { length, 32, 16 } or { 16, 32, length }))
  end,
})

lp.test "beta-0" {
  matrix = {
    formats = floats,
    addend = { "nan", "infinity" },
    size = { { 5, 7, 3 }, { 1, 64, 33 }, { 48, 0, 32 }, { 67, 64, 35 } },
    in_place = { false, true },
  },
  where = function(p)
    return p.addend == "nan" or p.size[1] == 67
  end,
  tier = function(p)
    return p.size[1] == 67 and p.addend == "nan" and quick_if_few(p) or "standard"
  end,
  run = function(p)
    local x, y, c = operands(p, p.size, { addends = p.addend == "nan" and 0 / 0 or math.huge })
    check({ alpha = 2, beta = 0, out = p.in_place and c or nil }, x, y, c)
  end,
}

-- Any other beta reads c, and alpha 0 may or may not read x and y.
lp.test "non-finite" {
  matrix = { formats = floats, factors = { factors(1, 1), factors(-2, 0.5), factors(0, 2) } },
  run = function(p)
    local x, y, c = operands(p, { 32, 48, 16 })
    c = c:with({ 3, 5 }, 0 / 0):with({ 7 }, math.huge):with({ 8, 1 }, -math.huge)
    check(p.factors, x:with({ 11, 2 }, 0 / 0):with({ 7, 4 }, math.huge), y, c)
  end,
}

lp.test "addend-shapes" {
  matrix = { formats = few, c = { {}, { 1 }, { 32 }, { 1, 1 }, { 1, 32 }, { 32, 1 } }, beta = { 1, -2 } },
  run = function(p)
    check(factors(3, p.beta), operands(p, { 32, 40, 32 }, { c_shape = p.c }))
  end,
}

-- Long sums are split, and each piece must not apply beta again.
lp.test "in-place" {
  matrix = {
    formats = usual,
    size = { { 5, 7, 3 }, { 1, 1031, 37 }, { 67, 259, 35 }, { 16, 4096, 16 } },
    beta = { 1, -2 },
  },
  run = function(p)
    local x, y, c = operands(p, p.size)
    check({ alpha = 3, beta = p.beta, out = c }, x, y, c)
  end,
}

lp.test "output-over-an-operand" {
  matrix = { formats = { usual[2], usual[4] }, operand = { "x", "y", "c-transposed" } },
  run = function(p)
    local x, y, c = operands(p, { 40, 40, 40 })
    local out = ({ x = x, y = y })[p.operand] or c:view({ 40, 40 }, common.layout("transposed", { 40, 40 }))
    lp.may_refuse(function()
      check({ alpha = 2, out = out }, x, y, c)
    end)
  end,
}

lp.test "layouts" {
  matrix = { formats = few, tensor = { "x", "y", "c", "out" }, layout = common.join({ "contiguous" }, common.layouts) },
  where = function(p)
    local is_usual = common.has({ "offset", "padded", "stepped", "reversed", "column-major", "expanded" }, p.layout)
    return common.can_lay_out(p) and (is_usual or p.tensor == (p.layout == "contiguous" and "y" or "c"))
  end,
  run = function(p)
    local out = lp.empty(p.formats.c, { 33, 48 }, common.layout_of(p, "out", { 33, 48 }))
    check({ alpha = 2, beta = -3, out = out }, operands(p, { 33, 40, 48 }))
  end,
}

lp.test "empty" {
  matrix = { formats = usual, size = { { 16, 0, 16 }, { 0, 16, 16 }, { 16, 16, 0 } } },
  run = function(p)
    check(factors(2, 3), operands(p, p.size))
  end,
}

-- c cancels a product that is too wide for the result's format, so only a late rounding is right.
lp.test "cancelling-addend" {
  matrix = { formats = floats, factors = { factors(1, 1), factors(3, -3) }, k = { 32, 1024 } },
  tier = quick_if_few,
  run = function(p)
    local x, y, c = operands(p, { 32, p.k, 16 }, { addends = p.factors.beta > 0 and -16384 or 16384 })
    check(p.factors, x:with({ {}, 5 }, 128), y:with({ 5 }, 128), c)
  end,
}

-- alpha, beta and c keep all their bits, whatever the operands' format.
lp.test "full-width" {
  matrix = { formats = { usual[1], usual[2], usual[5], usual[6] }, wide = { "alpha", "beta", "c" } },
  run = function(p)
    local bits = lp.formats[p.formats.c].precision
    local addends = { alpha = 0, beta = lp.integers(-1, 2), c = lp.integers(1 << (bits - 1), (1 << bits) - 1) }
    local x, y, c = operands(p, { 32, 32, 16 }, { values = lp.integers(-1, 2), addends = addends[p.wide] })
    x = x:with({}, 0):with({ {}, 3 }, p.wide == "beta" and 0 or 1)
    check({ [p.wide] = 0.75 - 3 * 2.0 ^ -bits }, x, y, c)
  end,
}

-- Sums past 2^24, which f32 would round, and past the ends of the result's format.
lp.test "integer-range" {
  matrix = {
    formats = { formats("i8", "i32"), formats("u8", "i32"), formats("i8", "i16"), formats("i32", "i64") },
    factors = { factors(1, 1), factors(16777215, -3) },
    values = { "any", "extreme" },
    saturate = { false, true },
  },
  defaults = { saturate = false },
  run = function(p)
    local format = lp.formats[p.formats.x]
    local first = format.has_sign and format.min or format.max - 3
    local values = p.values == "any" and lp.codes() or lp.integers(first, first + 4)
    local x, y, c = operands(p, { 32, 2048, 16 }, { values = values, addends = lp.codes() })
    lp.check(lp.gemm(x, y, c, { alpha = p.factors.alpha, beta = p.factors.beta, saturate = p.saturate }))
  end,
}

lp.test "saturation" {
  matrix = { c = { "f16", "e4m3fn", "e5m2" }, saturate = { false, true } },
  run = function(p)
    local x, y, c = operands({ formats = formats("e4m3fn", p.c) }, { 16, 32, 16 })
    lp.check(lp.gemm(x, y, c, { alpha = 2.0 ^ (lp.formats[p.c].max_exponent - 4), saturate = p.saturate }))
  end,
}

lp.test "known-answers" {
  matrix = { formats = few },
  tier = "quick",
  run = function(p)
    local x, y = lp.tensor(p.formats.x, { { 1, 2 }, { -3, 4 } }), lp.tensor(p.formats.x, { { 5, 6 }, { 7, -8 } })
    local out = lp.gemm(x, y, lp.tensor(p.formats.c, { 10, 1 }), { alpha = 2, beta = -3 })
    lp.expect(out, lp.tensor(p.formats.c, { { 8, -23 }, { -4, -103 } }))
  end,
}

local misfits = {
  { name = "inner-size", y = { 16, 16 } },
  { name = "batches", x = { 2, 8, 32 } },
  { name = "vector", y = { 32 }, c = { 8 } },
  { name = "c-transposed", c = { 16, 8 } },
  { name = "c-for-rows", c = { 8 } },
  { name = "c-for-rows-unread", c = { 8 }, beta = 0 },
  { name = "c-of-rank-3", c = { 2, 8, 16 } },
  { name = "c-larger", x = { 1, 32 } },
  { name = "nan-alpha", kind = "attribute", alpha = 0 / 0 },
  { name = "infinite-beta", kind = "attribute", beta = math.huge },
  { name = "fractional-alpha", kind = "attribute", alpha = 0.5, only = "i8" },
}

lp.test "refusals" {
  matrix = { formats = few, misfit = misfits },
  where = function(p)
    return (p.misfit.only or p.formats.x) == p.formats.x
  end,
  run = function(p)
    local call = p.misfit
    local x, y = lp.input(p.formats.x, call.x or { 8, 32 }), lp.input(p.formats.x, call.y or { 32, 16 })
    local c = lp.input(p.formats.c, call.c or { 8, 16 })
    lp.rejects(call.kind or "shape", function()
      return lp.gemm(x, y, c, { alpha = call.alpha, beta = call.beta })
    end)
  end,
}
