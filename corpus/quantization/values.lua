-- Quantization of ordinary and awkward values: formats, scale rules, ties and the ends of ranges.
local lp = require "lp"
local common = require "common"
local schemes = require "schemes"

local function is_usual(p)
  return p.dtype == schemes.usual_format(p.scheme) or (p.dtype == "e2m1" and p.scheme.name == "mx")
end

lp.test "random" {
  matrix = { op = schemes.operators, scheme = schemes.all, dtype = schemes.quantized, wide = schemes.wide },
  where = function(p)
    return schemes.is_distinct(p) and (p.wide == "f32" or common.has(schemes.widths, p.dtype) or p.dtype == "e5m2")
  end,
  tier = function(p)
    return is_usual(p) and p.wide ~= "f16" and "quick" or "standard"
  end,
  run = function(p)
    local shape = p.scheme.name == "128x128" and { 256, 256 } or { 16, 256 }
    lp.check(schemes.call(p.op, p.scheme, p.dtype, shape, { wide = p.wide }))
  end,
}

local e3m3 = lp.format { name = "e3m3", exponent_bits = 3, fraction_bits = 3, specials = "fn" }

lp.test "own-format" {
  matrix = { op = schemes.operators, scheme = { schemes.row, schemes.mx } },
  run = function(p)
    lp.check(schemes.call(p.op, p.scheme, e3m3, { 16, 256 }))
  end,
}

lp.test "scale-formats" {
  matrix = {
    op = schemes.operators,
    scale_dtype = { "bf16", "f16", "e4m3fn", "e5m2", "e4m3fnuz" },
    dtype = { "e4m3fn", "e2m1", "i8", "i4" },
    tensor_scale = { 1, 0.25, 0.0371 },
  },
  run = function(p)
    local scheme = { block = 32, scale_dtype = p.scale_dtype }
    scheme.tensor_scale = p.tensor_scale ~= 1 and p.tensor_scale or nil
    lp.check(schemes.call(p.op, scheme, p.dtype, { 16, 256 }, { wide = p.scale_dtype == "f16" and "f16" or "bf16" }))
  end,
}

-- Rows of `length` whose amax are the given ones, at changing places and of changing signs.
local function blocks_under(dtype, maxima, length)
  local rows = {}
  for i, maximum in ipairs(maxima) do
    rows[i] = {}
    for j = 1, length do
      local share = 1 - (i + j) % length / length
      rows[i][j] = maximum * share * share * ((i // 2 + j) % 3 == 0 and -1 or 1)
    end
  end
  return lp.tensor(dtype, rows)
end

-- `floor` steps where amax passes a power of two, and `ceil` where it passes the largest value times one.
lp.test "binade-edges" {
  matrix = { scheme = { schemes.mx, schemes.mx_ceil }, dtype = schemes.quantized, wide = schemes.wide },
  where = function(p)
    return p.wide == "f32" or common.has({ "e4m3fn", "e5m2", "e2m1" }, p.dtype)
  end,
  tier = function(p)
    return is_usual(p) and p.wide == "f32" and "quick" or "standard"
  end,
  run = function(p)
    local wide, maxima = lp.formats[p.wide], {}
    local edge = p.scheme.scale_rule and lp.formats[p.dtype].max or 1
    while edge >= 2 do
      edge = edge / 2
    end
    for exponent = wide.min_exponent - 2, wide.max_exponent do
      local is_near_an_end = exponent < wide.min_exponent + 20 or exponent > wide.max_exponent - 3
      for _, steps in ipairs((is_near_an_end or exponent % 13 == 0) and { -0.5, -1, 0, 1, 2 } or { 0 }) do
        table.insert(maxima, (edge + steps * 2.0 ^ (1 - wide.precision)) * 2.0 ^ exponent)
      end
    end
    lp.check(schemes.quantize(p.scheme, blocks_under(p.wide, maxima, 32), p.dtype))
  end,
}

-- Each block has one awkward value, which scales may underflow or overflow for.
lp.test "lone-maxima" {
  matrix = {
    scheme = { schemes.row, schemes.mx, schemes.mx_ceil, schemes.nvfp4 },
    dtype = schemes.widths,
    wide = schemes.wide,
  },
  run = function(p)
    local values = p.wide == "f32" and lp.binades() or lp.edges()
    local x = lp.input(p.wide, { math.min(values:count(p.wide), 2048), 32 }, 0):with({ {}, 13 }, values)
    lp.check(schemes.quantize(p.scheme, x, p.dtype))
  end,
}

-- The block scales of NVFP4 round as e4m3fn does: ties, subnormals, and saturation under a small tensor scale.
lp.test "narrow-scales" {
  matrix = { tensor_scale = { 1, 0.125, 0.0371 }, wide = schemes.wide },
  run = function(p)
    local maxima = {}
    for exponent = -13, 9 do
      for sixteenths = 16, 31 do
        table.insert(maxima, 6 * p.tensor_scale * sixteenths / 16 * 2.0 ^ exponent)
      end
    end
    local scheme = schemes.with(schemes.nvfp4, { tensor_scale = p.tensor_scale })
    lp.check(schemes.quantize(scheme, blocks_under(p.wide, maxima, 16), "e2m1"))
  end,
}

-- The first column holds the scale at 1, so that the other values are ties and their neighbours.
lp.test "ties" {
  matrix = {
    scheme = { schemes.mx, schemes.mx_ceil, { name = "e4m3fn-scales", block = 32, scale_dtype = "e4m3fn" } },
    dtype = schemes.quantized,
    wide = { "f32", "bf16" },
  },
  run = function(p)
    local format = lp.formats[p.dtype]
    local ties = format.kind == "float" and lp.midpoints(p.dtype) or lp.integers(-2 * format.max, 2 * format.max, 0.5)
    local x = lp.input(p.wide, { 128, 32 }, ties):with({ {}, 0 }, format.max)
    lp.check(schemes.quantize(p.scheme, x, p.dtype))
  end,
}

local single_scales = {
  { name = "one", dtype = "f32", value = 1 },
  { name = "power", dtype = "f32", value = 2.0 ^ -5 },
  { name = "inexact", dtype = "f32", value = 0.0123 },
  { name = "e8m0", dtype = "e8m0", value = 8 },
}

lp.test "static-codes" {
  matrix = { dtype = schemes.quantized, wide = schemes.wide, scale = single_scales },
  where = function(p)
    return p.wide == "f32" or p.scale.name == "power" or (p.scale.name == "inexact" and p.dtype == "e4m3fn")
  end,
  run = function(p)
    local scale = lp.tensor(p.scale.dtype, p.scale.value)
    local is_float = common.is_float(p.dtype)
    local lists = p.wide ~= "f32" and { lp.every {} } or { lp.edges(), is_float and lp.midpoints(p.dtype) or nil }
    for _, list in ipairs(lists) do
      lp.check(lp.quantize_static(common.listed(p.wide, list), scale, p.dtype))
    end
  end,
}

-- Every value under every e8m0 or e4m3fn scale, codes 0 and 255 among them.
lp.test "all-scale-codes" {
  matrix = { dtype = schemes.quantized, scale_dtype = { "e8m0", "e4m3fn" }, wide = schemes.wide },
  where = function(p)
    return p.wide == "f32" or p.dtype == "e4m3fn" or p.dtype == "e2m1"
  end,
  tier = function(p)
    return p.wide == "f32" and p.dtype == "e2m1" and "quick" or "standard"
  end,
  run = function(p)
    local length = math.max(1 << lp.formats[p.dtype].bits, 32)
    local block = p.scale_dtype == "e8m0" and 32 or 16
    local values = lp.input(p.dtype, { 256, length }, lp.every {})
    local scales = lp.input(p.scale_dtype, { 256, length // block }, 1)
    for column = 0, length // block - 1 do
      scales = scales:with({ {}, column }, lp.every {})
    end
    lp.check(lp.dequantize(values, scales, { block = block, dtype = p.wide }))
  end,
}

lp.test "static-extreme-scales" {
  matrix = { dtype = schemes.widths, wide = { "f32", "bf16" } },
  run = function(p)
    local x = lp.input(p.wide, { 6, 32 }, lp.normal(0, 2.0 ^ -124)):with({ { 3 } }, lp.normal(0, 2.0 ^ 126))
    local scales = lp.bits("e8m0", { { 0 }, { 1 }, { 2 }, { 252 }, { 253 }, { 254 } })
    lp.check(lp.quantize_static(x, scales, p.dtype, { block = 32 }))
  end,
}

lp.test "dequantize-range" {
  matrix = { dtype = { "e4m3fn", "e5m2", "i8" }, to = { "f32", "bf16", "f16", "e4m3fn" }, saturate = { false, true } },
  defaults = { saturate = false },
  run = function(p)
    local values = lp.input(p.dtype, { 64, 256 }, lp.every {})
    local scales = lp.input("f32", { 64 }, lp.edges()):with({ { 0, 16 } }, lp.uniform(0, 1000))
    lp.check(lp.dequantize(values, scales, { axis = 0, dtype = p.to, saturate = p.saturate }))
  end,
}
