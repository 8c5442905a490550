-- The ways to scale a product's two operands, and operands and witnesses for them.
local lp = require "lp"
local common = require "common"
local schemes = require "schemes"

local scaled = {}

local function pair(name, x, y, dtype)
  return { name = name, x = x, y = y, dtype = dtype or "e4m3fn" }
end

-- y's blocks run along its first axis.
local function down(scheme)
  return schemes.with(scheme, { axis = 0 })
end

scaled.tensor = pair("tensor", schemes.tensor, schemes.tensor)
scaled.lines = pair("row+column", schemes.row, schemes.column)
scaled.mx = pair("mx", schemes.mx, down(schemes.mx))
scaled.nvfp4 = pair("nvfp4", schemes.nvfp4, down(schemes.nvfp4), "e2m1")
scaled.tiles = pair("1x128+128x128", schemes.groups, schemes.tiles)
scaled.groups = pair("1x128+128x1", schemes.groups, down(schemes.groups))

scaled.usual = { scaled.tensor, scaled.lines, scaled.mx, scaled.nvfp4, scaled.tiles }
scaled.blocked = { scaled.mx, scaled.nvfp4, scaled.tiles, scaled.groups }
scaled.all = common.join(scaled.usual, {
  scaled.groups,
  pair("row+tensor", schemes.row, schemes.tensor),
  pair("tensor+column", schemes.tensor, schemes.column),
  pair("128x128+128x1", schemes.tiles, down(schemes.groups)),
  pair("row+mx", schemes.row, down(schemes.mx)),
  pair("3x24+40x5", { block = { 3, 24 }, scale_dtype = "bf16" }, { block = { 40, 5 }, scale_dtype = "f16" }),
})

-- Scales of few bits, which differ from block to block and keep small sums exact.
local function short_scales(dtype)
  return dtype == "e8m0" and lp.uniform(0.25, 3) or lp.integers(2, 8, 0.25)
end

local function random_scales(dtype)
  return dtype == "e8m0" and lp.uniform(2.0 ^ -8, 0.25) or lp.uniform(2.0 ^ -5, 0.25)
end

local function exact_values(dtype)
  return lp.formats[dtype].has_sign and lp.integers(-3, 4) or lp.integers(0, 4)
end

local function random_values(dtype)
  return common.is_float(dtype) and common.values(dtype) or lp.codes()
end

-- The operands of a product of `size`, which is M, K and N. Its sums are exact unless `options.is_random`.
-- `options` may also hold the formats `x` and `y`, and `layouts`, with names by operand. By default y
-- has K innermost, as tensor-core libraries require.
function scaled.operands(scaling, size, options)
  options = options or {}
  local m, k, n = table.unpack(size)
  local operands, layouts = {}, schemes.with({ y = "transposed" }, options.layouts)
  for side, shape in pairs { x = { m, k }, y = { k, n } } do
    local dtype, scale_dtype = options[side] or scaling.dtype, scaling[side].scale_dtype or "f32"
    local values = (options.is_random and random_values or exact_values)(dtype)
    operands[side] = common.input(dtype, shape, values, common.layout(layouts[side] or "contiguous", shape))
    local name, scale_shape = side .. "_scales", schemes.scale_shape(scaling[side], shape)
    local scales = (options.is_random and random_scales or short_scales)(scale_dtype)
    local layout = common.layout(layouts[name] or "contiguous", scale_shape)
    operands[name] = lp.input(scale_dtype, scale_shape, scales, layout)
  end
  return operands
end

-- The same, with each operand that `values` names filled from that number or generator.
function scaled.filled(scaling, size, values, options)
  local operands = scaled.operands(scaling, size, options)
  for name, value in pairs(values) do
    operands[name] = operands[name]:with({}, value)
  end
  return operands
end

function scaled.product(scaling, operands, attributes)
  attributes = schemes.with({ x_block = scaling.x.block, y_block = scaling.y.block }, attributes)
  return lp.scaled_matmul(operands.x, operands.y, operands.x_scales, operands.y_scales, attributes)
end

-- A witness: small terms between two blocks that hold a cancelling pair, which their scales make as
-- large as the accumulator allows. It needs three blocks along K.
function scaled.cancelling_blocks(scaling, size)
  local small, block = lp.integers(-1, 2), schemes.lengths(scaling.x)[#schemes.lengths(scaling.x)]
  local operands = scaled.filled(scaling, size, { x = small, y = small, x_scales = 0.125, y_scales = 0.125 })
  for _, place in ipairs { 0, -1 } do
    local terms = place == 0 and { 0, block } or { (size[2] - 1) // block * block }
    operands.x = operands.x:with({ {}, terms }, 0):with({ {}, place }, place == 0 and 1 or -1)
    operands.y = operands.y:with({ place }, 1)
    operands.x_scales = operands.x_scales:with({ {}, place }, 256)
    operands.y_scales = operands.y_scales:with({ place }, 256)
  end
  return operands
end

-- A witness: each element is one product of two scales, which together have all of f32's bits.
function scaled.full_width_scales(scaling, size, x_bits)
  local function wide(side, bits)
    bits = math.min(bits, lp.formats[scaling[side].scale_dtype or "f32"].precision)
    return bits == 0 and 0.5 or lp.integers(1 << (bits - 1), 1 << bits, 2.0 ^ -bits)
  end
  local values = { x = 0, y = 0, x_scales = wide("x", x_bits), y_scales = wide("y", 24 - x_bits) }
  local operands = scaled.filled(scaling, size, values)
  operands.x, operands.y = operands.x:with({ {}, -1 }, 1), operands.y:with({ -1 }, 1)
  return operands
end

return scaled
