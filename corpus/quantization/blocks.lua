-- Single blocks: zeros, NaN and the maximum at each place, ragged ends, and answers known by hand.
local lp = require "lp"
local common = require "common"
local schemes = require "schemes"

local along_rows = { schemes.row, schemes.mx, schemes.mx_ceil, schemes.nvfp4, schemes.groups }

local function quick_if_f32(p)
  return p.wide == "f32" and p.dtype == schemes.usual_format(p.scheme) and "quick" or "standard"
end

-- A matrix of normal values that has `value` on its diagonal.
local function with_diagonal(dtype, rows, columns, value)
  return lp.input(dtype, { rows, columns + 1 }, lp.normal(0, 1)):with({ {}, 0 }, value):view { rows, columns }
end

local lone_values = { nan = 0 / 0, largest = 37, least = -37 }

lp.test "each-place" {
  matrix = { scheme = along_rows, dtype = schemes.widths, wide = schemes.wide, value = { "nan", "largest", "least" } },
  where = function(p)
    return p.value ~= "largest" or p.wide == "f32"
  end,
  tier = quick_if_f32,
  run = function(p)
    local length = p.scheme.block or 64
    local x = with_diagonal(p.wide, length, 2 * length, lone_values[p.value])
    lp.check(schemes.quantize(p.scheme, x, p.dtype))
  end,
}

local mx_down = schemes.with(schemes.mx, { name = "mx-down", axis = 0 })

-- Blocks that span rows are reduced by several threads, and any of them may meet the value.
lp.test "one-place" {
  matrix = {
    scheme = { schemes.tensor, schemes.column, schemes.tiles, mx_down },
    place = { { 0, 0 }, { 127, 127 }, { 64, 193 }, { 129, 255 } },
    wide = { "f32", "bf16" },
    value = { "nan", "least" },
  },
  run = function(p)
    local x = lp.input(p.wide, { 130, 256 }, lp.normal(0, 1)):with(p.place, lone_values[p.value])
    lp.check(schemes.quantize(p.scheme, x, "e4m3fn"))
  end,
}

lp.test "beside-infinity" {
  matrix = { scheme = along_rows, wide = schemes.wide },
  run = function(p)
    local x = schemes.data(p.wide, { 16, 256 }):with({ 3, 40 }, math.huge):with({ 9, 255 }, -math.huge)
    lp.check(schemes.quantize(p.scheme, x, schemes.usual_format(p.scheme)))
  end,
}

lp.test "zero-blocks" {
  matrix = { scheme = schemes.all, dtype = schemes.widths, wide = schemes.wide },
  where = function(p)
    return p.scheme.name ~= "tensor"
  end,
  tier = quick_if_f32,
  run = function(p)
    local rows = p.scheme.name == "128x128" and 128 or 16
    local x = schemes.data(p.wide, { rows, 256 }):with({ {}, { 128 } }, 0):with({ 2 }, 0):with({ 5 }, -0.0)
    lp.check(schemes.quantize(p.scheme, x, p.dtype))
  end,
}

lp.test "zero-tensor" {
  matrix = { dtype = schemes.widths, wide = schemes.wide },
  run = function(p)
    lp.check(lp.quantize(lp.input(p.wide, { 16, 256 }, 0), p.dtype), schemes.call("quantize", {}, p.dtype, { 16, 256 }))
  end,
}

-- The reciprocal of a tiny tensor scale, over a zero block's least scale, overflows f32.
lp.test "zero-block-in-a-small-tensor" {
  matrix = { exponent = { -20, -100, -111 }, wide = { "f32", "bf16" }, dtype = { "e2m1", "e4m3fn" } },
  run = function(p)
    local maximum = 2.0 ^ p.exponent
    local x = lp.input(p.wide, { 16, 64 }, lp.uniform(-maximum, maximum)):with({ {}, { 16, 32 } }, 0)
    local scheme = schemes.with(schemes.nvfp4, { tensor_scale = maximum / (448 * 6) })
    lp.check(schemes.quantize(scheme, x, p.dtype))
  end,
}

-- Contiguous rows are followed by larger values, and padded ones by NaN.
lp.test "ragged" {
  matrix = {
    op = schemes.operators,
    scheme = { schemes.mx, schemes.mx_ceil, schemes.nvfp4, schemes.groups },
    dtype = schemes.widths,
    layout = { "contiguous", "padded" },
  },
  where = schemes.is_distinct,
  run = function(p)
    local block = p.scheme.block
    for _, length in ipairs { 1, block - 1, block + 1, block + 2, 2 * block + block // 2 + 1 } do
      local shape = { 5, length }
      if p.op == "quantize" then
        local x = lp.input("f32", shape, lp.normal(0, 1), common.layout(p.layout, shape))
        lp.check(schemes.quantize(p.scheme, x:with({ { 1 }, 0 }, lp.uniform(30, 60)), p.dtype))
      else
        lp.check(schemes.call(p.op, p.scheme, p.dtype, shape, { layouts = { x = p.layout } }))
      end
    end
  end,
}

lp.test "ragged-tiles" {
  matrix = {
    op = schemes.operators,
    shape = { { 1, 1 }, { 127, 129 }, { 130, 100 }, { 257, 300 } },
    wide = { "f32", "bf16" },
  },
  run = function(p)
    lp.check(schemes.call(p.op, schemes.tiles, "e4m3fn", p.shape, { wide = p.wide }))
  end,
}

-- A block that begins with these values, and goes on with zeros.
local function block_of(dtype, length, values)
  local row = { table.unpack(values) }
  for i = #row + 1, length do
    row[i] = 0
  end
  return (dtype == "u8" and lp.bits or lp.tensor)(dtype, { row })
end

local function known_block(name, scheme, dtype, x, scale, bytes)
  return { name = name, scheme = scheme, dtype = dtype, x = x, scale = scale, bytes = bytes }
end

local nvfp4 = schemes.with(schemes.nvfp4, { tensor_scale = 0.25 })
local known_blocks = {
  known_block("mxfp4", schemes.mx, "e2m1", { 0.5, 6, -1, 2.5, 0.25, -0.75, 7.5, 5 }, 127, { 0x71, 0x4a, 0xa0, 0x67 }),
  known_block("mxfp6", schemes.mx, "e2m3", { 0.5, 30, -4, 8 }, 129, { 0xc1, 0x87, 0x42 }),
  known_block("mxfp8", schemes.mx, "e4m3fn", { 500, -1, 17 }, 127, { 0x7e, 0xb8, 0x58 }),
  known_block("mxfp8-ceil", schemes.mx_ceil, "e4m3fn", { 500, -1, 17 }, 128, { 0x78, 0xb0, 0x50 }),
  known_block("mxfp8-e5m2", schemes.mx, "e5m2", { 1, -0.5 }, 112, { 0x78, 0xf4 }),
  known_block("mxint4", schemes.mx, "i4", { 1, 7, -2.5, -7.75 }, 127, { 0x71, 0x8e }),
  known_block("nvfp4", nvfp4, "e2m1", { 0.375, 4.5, -1.5, 3 }, 0x44, { 0x71, 0x6c }),
}

lp.test "known-bytes" {
  matrix = { block = known_blocks },
  tier = "quick",
  run = function(p)
    local known, length = p.block, p.block.scheme.block
    local quantized = schemes.quantize(known.scheme, block_of("f32", length, known.x), known.dtype)
    lp.expect(quantized.scales:bitcast "u8", lp.bits("u8", { { known.scale } }))
    lp.expect(quantized.values:bitcast "u8", block_of("u8", length * lp.formats[known.dtype].bits // 8, known.bytes))
  end,
}

lp.test "known-scales" {
  tier = "quick",
  run = function()
    local x = lp.input("f32", { 3, 32 }, 3):with({ 0 }, 0):with({ 1, 7 }, 0 / 0)
    lp.expect(schemes.quantize(schemes.mx, x, "e2m1").scales, lp.bits("e8m0", { { 0 }, { 255 }, { 126 } }))
  end,
}

lp.test "known-values" {
  tier = "quick",
  run = function()
    local values = lp.input("u8", { 3, 16 }, 0x71):bitcast "e2m1"
    local known = lp.input("f32", { 3, 16, 2 }, 0 / 0)
    known = known:with({ 0, {}, 0 }, 2.0 ^ -128):with({ 0, {}, 1 }, 6 * 2.0 ^ -127)
    known = known:with({ 2, {}, 0 }, 1):with({ 2, {}, 1 }, 12)
    local scales = lp.bits("e8m0", { { 0 }, { 255 }, { 128 } })
    lp.expect(lp.dequantize(values, scales, { block = 32 }), known:view { 3, 32 })
  end,
}
