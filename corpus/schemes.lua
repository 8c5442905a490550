-- The ways to scale that models use, and operands for them.
local lp = require "lp"
local common = require "common"

local schemes = {}

-- Each is an axis value, and holds the attributes of `quantize`.
schemes.tensor = { name = "tensor" }
schemes.row = { name = "row", axis = 0 }
schemes.column = { name = "column", axis = -1 }
schemes.mx = { name = "mx", block = 32, scale_dtype = "e8m0" }
schemes.mx_ceil = { name = "mx-ceil", block = 32, scale_dtype = "e8m0", scale_rule = "ceil" }
schemes.nvfp4 = { name = "nvfp4", block = 16, scale_dtype = "e4m3fn", tensor_scale = 0.0371 }
schemes.groups = { name = "1x128", block = 128 }
schemes.tiles = { name = "128x128", block = { 128, 128 } }

-- The two rules of MX differ only in `quantize`.
schemes.given =
  { schemes.tensor, schemes.row, schemes.column, schemes.mx, schemes.nvfp4, schemes.groups, schemes.tiles }
schemes.all = common.join(schemes.given, { schemes.mx_ceil })

schemes.wide = { "f32", "bf16", "f16" }
schemes.quantized = common.join(common.fp8, common.packed, { "i8", "i4" })
-- One of each width and kind.
schemes.widths = { "e4m3fn", "e3m2", "e2m1", "i8" }
schemes.operators = { "quantize", "quantize_static", "dequantize" }

-- A copy of a table, with changes.
function schemes.with(base, changes)
  local copy = {}
  for _, source in ipairs { base, changes or {} } do
    for key, value in pairs(source) do
      copy[key] = value
    end
  end
  return copy
end

-- The format that a scheme is mostly used with.
function schemes.usual_format(scheme)
  return scheme.tensor_scale and "e2m1" or "e4m3fn"
end

-- A `where` function for tests with the axes `op` and `scheme`.
function schemes.is_distinct(p)
  return p.op == "quantize" or not p.scheme.scale_rule
end

-- The lengths of a block, as a list.
function schemes.lengths(scheme)
  return type(scheme.block) == "table" and scheme.block or { scheme.block }
end

function schemes.scale_shape(scheme, shape)
  local axis = (scheme.axis or -1) % math.max(#shape, 1) + 1
  if not scheme.block then
    return scheme.axis and { shape[axis] } or {}
  end
  local counts, lengths = { table.unpack(shape) }, schemes.lengths(scheme)
  for i, length in ipairs(lengths) do
    local blocked = axis - #lengths + i
    counts[blocked] = -(-shape[blocked] // length)
  end
  return counts
end

-- Normal values, larger in the first row and smaller in the first columns, so that scales differ.
function schemes.data(dtype, shape, layout)
  local x = common.input(dtype, shape, lp.normal(0, 1), layout)
  if #shape ~= 2 or shape[1] < 2 or shape[2] < 3 or (layout and common.has(layout.strides or {}, 0)) then
    return x
  end
  return x:with({ {}, { 0, shape[2] // 3 } }, lp.normal(0, 0.125)):with({ 0 }, lp.normal(0, 12))
end

-- Values that fill much of a quantized format's range.
function schemes.values(dtype)
  local format = lp.formats[dtype]
  return format.kind == "float" and lp.normal(0, math.max(format.max / 4, 2)) or lp.integers(format.min, format.max + 1)
end

-- Scales around `typical`, which differ from block to block.
function schemes.scales(scheme, shape, typical, layout)
  local dtype, centre = scheme.scale_dtype or "f32", typical / (scheme.tensor_scale or 1)
  local values = lp.uniform(centre / (dtype == "e8m0" and 8 or 2), centre * (dtype == "e8m0" and 4 or 2))
  return lp.input(dtype, schemes.scale_shape(scheme, shape), values, layout)
end

-- The attributes of an operator under a scheme.
function schemes.attributes(op, scheme, others)
  local attributes = schemes.with(scheme, others)
  attributes.name = nil
  if op ~= "quantize" then
    attributes.scale_dtype, attributes.scale_rule = nil, nil
  end
  return attributes
end

function schemes.quantize(scheme, x, dtype, out)
  return lp.quantize(x, schemes.attributes("quantize", scheme, { dtype = dtype, out = out }))
end

-- Calls any of the three operators on ordinary operands. `options` may hold `wide`, the format of the
-- unquantized values, and `layouts`, which names one for any of `x`, `scales` and `out`.
function schemes.call(op, scheme, dtype, shape, options)
  local wide, layouts = options and options.wide or "f32", options and options.layouts or {}
  local scale_shape = schemes.scale_shape(scheme, shape)
  local function layout(tensor)
    return common.layout(layouts[tensor] or "contiguous", tensor == "scales" and scale_shape or shape)
  end
  local result = op == "dequantize" and wide or dtype
  local out = layouts.out and lp.empty(result, shape, layout "out")
  if op == "quantize" then
    local scales = layouts.scales and lp.empty(scheme.scale_dtype or "f32", scale_shape, layout "scales")
    return schemes.quantize(scheme, schemes.data(wide, shape, layout "x"), dtype, { values = out, scales = scales })
  end
  -- A few values saturate, unless that would need too small a scale.
  local scales = schemes.scales(scheme, shape, math.max(4 / lp.formats[dtype].max, 2.0 ^ -9), layout "scales")
  local x = op == "dequantize" and common.input(dtype, shape, schemes.values(dtype), layout "x")
    or schemes.data(wide, shape, layout "x")
  return lp[op](x, scales, schemes.attributes(op, scheme, { dtype = result, out = out }))
end

return schemes
