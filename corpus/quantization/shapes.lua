-- Quantization on any axis, layout and size, fused, and with invalid scales, blocks and axes.
local lp = require "lp"
local common = require "common"
local schemes = require "schemes"
local sizes = require "sizes"

local function cut(shape, axis, block)
  local name = (#shape == 0 and "scalar" or table.concat(shape, "x")) .. (axis and "+at" .. axis or "")
  name = name .. (block and "+by" .. table.concat(schemes.lengths { block = block }, "x") or "")
  return { name = name, shape = shape, axis = axis, block = block }
end

lp.test "axes" {
  matrix = {
    op = schemes.operators,
    scale_dtype = { "f32", "e8m0" },
    dtype = { "e4m3fn", "e2m1" },
    cut = {
      cut {},
      cut { 1 },
      cut { 3, 5, 7 },
      cut({ 70 }, 0),
      cut({ 70 }, nil, 32),
      cut({ 64, 64 }, 0, 32),
      cut({ 64, 64 }, -1, { 32, 32 }),
      cut({ 70, 33 }, 0, 32),
      cut({ 6, 6, 6 }, 0),
      cut({ 6, 6, 6 }, 1),
      cut({ 6, 6, 6 }, -3),
      cut({ 4, 6, 64 }, nil, 32),
      cut({ 3, 40, 18 }, 1, 16),
      cut({ 3, 40, 18 }, -2, { 2, 16 }),
      cut({ 5, 9, 11 }, nil, { 2, 4, 3 }),
      cut({ 5, 9 }, nil, 1),
      cut({ 5, 9 }, nil, { 1, 7 }),
      cut({ 5, 9 }, nil, { 4, 1 }),
      cut({ 5, 9 }, nil, 1000),
      cut({ 2, 1, 2, 3, 2, 1, 2, 5 }, 3, 2),
    },
  },
  where = function(p)
    return (p.dtype == "e2m1") == (p.scale_dtype == "e8m0")
  end,
  run = function(p)
    local scheme = { axis = p.cut.axis, block = p.cut.block, scale_dtype = p.scale_dtype }
    lp.check(schemes.call(p.op, scheme, p.dtype, p.cut.shape))
  end,
}

lp.test "block-lengths" {
  matrix = { op = schemes.operators, block = { 2, 3, 8, 16, 24, 32, 64, 100, 256, 512 }, dtype = { "e4m3fn", "i4" } },
  run = function(p)
    lp.check(schemes.call(p.op, { block = p.block }, p.dtype, { 4, 1024 }, { wide = "bf16" }))
  end,
}

lp.test "layouts" {
  matrix = {
    op = schemes.operators,
    scheme = { schemes.row, schemes.mx, schemes.nvfp4, { name = "16x32", block = { 16, 32 } } },
    tensor = { "x", "scales", "out" },
    layout = common.join({ "contiguous" }, common.output_layouts, { "expanded" }),
  },
  where = function(p)
    local is_written = p.tensor == "out" or (p.tensor == "scales" and p.op == "quantize")
    local is_rare = p.layout == "mirrored" or p.layout == "transposed" or p.layout == "transposed-padded"
    return p.layout ~= (is_written and "expanded" or "contiguous") and (not is_rare or p.scheme.name == "mx")
  end,
  run = function(p)
    local options = { wide = "bf16", layouts = { [p.tensor] = p.layout } }
    lp.check(schemes.call(p.op, p.scheme, schemes.usual_format(p.scheme), { 33, 96 }, options))
  end,
}

-- Rows of odd length begin inside a byte, and must leave their neighbours' bits alone.
lp.test "packed-rows" {
  matrix = {
    op = schemes.operators,
    dtype = { "e2m1", "e3m2", "i4" },
    layout = { "contiguous", "offset", "padded", "stepped", "column-major" },
  },
  run = function(p)
    local layouts = { [p.op == "dequantize" and "x" or "out"] = p.layout }
    lp.check(schemes.call(p.op, schemes.mx, p.dtype, { 7, 67 }, { layouts = layouts }))
  end,
}

lp.test "empty" {
  matrix = { op = schemes.operators, scheme = schemes.all, shape = { { 0, 128 }, { 16, 0 } } },
  where = schemes.is_distinct,
  run = function(p)
    lp.check(schemes.call(p.op, p.scheme, schemes.usual_format(p.scheme), p.shape))
  end,
}

lp.test "large" {
  matrix = { op = schemes.operators, scheme = schemes.all, shape = { { 1031, 1056 }, { 2, 300000 }, { 66000, 4 } } },
  where = function(p)
    return schemes.is_distinct(p) and (p.op == "quantize" or p.shape[1] ~= 2)
  end,
  run = function(p)
    lp.check(schemes.call(p.op, p.scheme, schemes.usual_format(p.scheme), p.shape, { wide = "bf16" }))
  end,
}

sizes.sweep("widths", {
  most = 1024,
  most_large = 16384,
  matrix = { op = schemes.operators, scheme = { schemes.row, schemes.mx, schemes.nvfp4 } },
  where = function(p)
    return p.op == "quantize" or (p.band.most <= 256 and p.scheme ~= schemes.nvfp4)
  end,
  run = function(p, width)
    lp.check(schemes.call(p.op, p.scheme, schemes.usual_format(p.scheme), { 3, width }, { wide = "bf16" }))
  end,
})

sizes.sweep("heights", {
  most = 512,
  matrix = { scheme = { schemes.column, schemes.mx, schemes.tiles } },
  run = function(p, height)
    lp.check(schemes.call("quantize", p.scheme, "e4m3fn", { height, 64 }, { wide = "bf16" }))
  end,
})

-- The rows lie over 2^31 elements apart.
lp.test "far-rows" {
  tier = "full",
  run = function()
    local x = lp.input("e4m3fn", { 2, 64 }, lp.normal(0, 1), { strides = { (1 << 31) + 64, 1 } })
    local scales = schemes.scales(schemes.mx, x.shape, 1)
    lp.check(schemes.quantize(schemes.mx, x, "e2m1"), lp.quantize_static(x, scales, "e2m1", { block = 32 }))
    lp.check(lp.dequantize(x, scales, { block = 32 }))
  end,
}

-- A maximum that a kernel keeps between calls must start again from zero.
lp.test "falling-maxima" {
  matrix = { scheme = schemes.all },
  repeats = 2,
  run = function(p)
    for _, deviation in ipairs { 16, 1, 0.0625 } do
      local x = lp.input("bf16", { 16, 256 }, lp.normal(0, deviation))
      lp.check(schemes.quantize(p.scheme, x, schemes.usual_format(p.scheme)))
    end
  end,
}

-- f32 scales have several right values, so a fused run can be judged only with narrow or given ones.
lp.test "round-trip" {
  matrix = {
    scheme = { schemes.mx, schemes.mx_ceil, schemes.with(schemes.nvfp4, { tensor_scale = 0.03125 }), schemes.row },
    dtype = { "e4m3fn", "e2m1", "i8" },
    wide = { "f32", "bf16" },
    fused = { false, true },
  },
  fuse = function(p)
    return p.fused
  end,
  run = function(p)
    local x = schemes.data(p.wide, { 16, 256 })
    local quantized
    if p.scheme.block then
      quantized = schemes.quantize(p.scheme, x, p.dtype)
    else
      local scales = schemes.scales(p.scheme, x.shape, 4 / lp.formats[p.dtype].max)
      quantized = { values = lp.quantize_static(x, scales, p.dtype, { axis = 0 }), scales = scales }
    end
    local attributes = schemes.attributes("dequantize", p.scheme, { dtype = p.wide })
    lp.check(lp.dequantize(quantized.values, quantized.scales, attributes))
  end,
}

local function refuse(kind, op, attributes, scale_shape, shape)
  local x = lp.input(op == "dequantize" and "e4m3fn" or "f32", shape or { 4, 64 })
  attributes = schemes.attributes(op, attributes, { dtype = op ~= "dequantize" and "e4m3fn" or nil })
  lp.rejects(kind, function()
    if op == "quantize" then
      return lp.quantize(x, attributes)
    end
    return lp[op](x, lp.input("f32", scale_shape, 1), attributes)
  end)
end

lp.test "invalid-attributes" {
  matrix = {
    op = schemes.operators,
    attributes = {
      { name = "block-0", block = 0 },
      { name = "negative-block", block = -32 },
      { name = "block-1x0", block = { 1, 0 } },
      { name = "three-lengths", block = { 1, 1, 32 } },
      { name = "two-lengths-at-0", block = { 1, 32 }, axis = 0 },
      { name = "axis-2", axis = 2 },
      { name = "axis-minus-3", axis = -3 },
      { name = "blocks-at-2", block = 32, axis = 2 },
    },
  },
  tier = function(p)
    return p.attributes.name == "block-0" and "quick" or "standard"
  end,
  run = function(p)
    refuse("attribute", p.op, p.attributes, p.attributes.block and { 4, 2 } or { 4 })
  end,
}

lp.test "axis-of-a-scalar" {
  matrix = { op = schemes.operators },
  run = function(p)
    refuse("attribute", p.op, { axis = 0 }, { 1 }, {})
  end,
}

lp.test "invalid-rules" {
  matrix = {
    attributes = {
      { name = "floor-into-f32", block = 32, scale_rule = "floor" },
      { name = "ceil-into-e4m3fn", block = 32, scale_rule = "ceil", scale_dtype = "e4m3fn" },
      { name = "nearest-into-e8m0", block = 32, scale_rule = "nearest", scale_dtype = "e8m0" },
      { name = "mx-with-a-tensor-scale", block = 32, scale_dtype = "e8m0", tensor_scale = 2 },
    },
  },
  run = function(p)
    refuse("attribute", "quantize", p.attributes)
  end,
}

local function misfit(name, scheme, shape, x_shape)
  return { name = name, scheme = scheme, shape = shape, x_shape = x_shape }
end

lp.test "invalid-scales" {
  matrix = {
    op = schemes.operators,
    scales = {
      misfit("too-few", { block = 32 }, { 4, 1 }),
      misfit("too-many", { block = 32 }, { 4, 3 }),
      misfit("none-for-the-ragged-block", { block = 32 }, { 4, 2 }, { 4, 65 }),
      misfit("transposed", { block = 32 }, { 2, 4 }),
      misfit("flat", { block = 32 }, { 8 }),
      misfit("one-row", { block = 32 }, { 1, 2 }),
      misfit("other-axis", { axis = 0 }, { 64 }),
      misfit("short-axis", { axis = 0 }, { 3 }),
      misfit("several-for-a-tensor", {}, { 3 }),
    },
  },
  tier = function(p)
    return p.scales.name == "too-few" and "quick" or "standard"
  end,
  run = function(p)
    local out = p.op == "quantize" and { scales = lp.empty("f32", p.scales.shape) } or nil
    refuse("shape", p.op, schemes.with(p.scales.scheme, { out = out }), p.scales.shape, p.scales.x_shape)
  end,
}

lp.test "invalid-tensor-scale" {
  matrix = { op = schemes.operators },
  run = function(p)
    refuse("shape", p.op, { block = 32, tensor_scale = lp.input("f32", { 3 }, 1) }, { 4, 2 })
  end,
}
