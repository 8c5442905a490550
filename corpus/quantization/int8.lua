-- Static int8 inference, which nearly every library has: f32 scales for a tensor or for each channel.
local lp = require "lp"
local common = require "common"
local scaled = require "scaled"
local schemes = require "schemes"

local operators = { "quantize_static", "dequantize" }
local channels = { schemes.tensor, schemes.row, schemes.column }

lp.test "shapes" {
  matrix = {
    op = operators,
    scheme = channels,
    shape = { { 1, 1 }, { 5, 3 }, { 7, 33 }, { 64, 64 }, { 3, 1031 }, { 1031, 3 }, { 2, 3, 5, 37 }, { 0, 4 } },
  },
  tier = function(p)
    return p.shape[1] == 7 and "quick" or "standard"
  end,
  run = function(p)
    lp.check(schemes.call(p.op, p.scheme, "i8", p.shape))
  end,
}

lp.test "layouts" {
  matrix = {
    op = operators,
    scheme = channels,
    layout = { "offset", "padded", "stepped", "column-major" },
    tensor = { "x", "scales" },
  },
  where = function(p)
    return p.tensor == "x" or p.scheme.axis and (p.layout == "offset" or p.layout == "stepped")
  end,
  run = function(p)
    lp.check(schemes.call(p.op, p.scheme, "i8", { 19, 67 }, { layouts = { [p.tensor] = p.layout } }))
  end,
}

-- Values past i32's range too, since kernels convert to that before they saturate.
local inputs = {
  { name = "ties", values = lp.integers(-600, 600, 0.125) },
  { name = "beyond-i32", values = lp.normal(0, 2.0 ^ 40) },
  { name = "infinity", values = math.huge },
  { name = "minus-infinity", values = -math.huge },
}

-- 255 columns pass through a vector loop of any width, and through each stage of its tail.
lp.test "values" {
  matrix = { scheme = channels, x = inputs },
  run = function(p)
    local shape = { 9, 255 }
    local scales = lp.input("f32", schemes.scale_shape(p.scheme, shape), 0.25)
    lp.check(lp.quantize_static(lp.input("f32", shape, p.x.values), scales, { dtype = "i8", axis = p.scheme.axis }))
  end,
}

local per_column = { name = "tensor+column", x = schemes.tensor, y = schemes.column }

-- Extreme codes show a pair of products that saturates in 16 bits, as x86's pmaddubsw does.
lp.test "products" {
  matrix = {
    x = { "i8", "u8" },
    scaling = { scaled.tensor, per_column },
    size = { { 1, 256, 48 }, { 32, 256, 48 }, { 37, 131, 39 } },
    values = { "exact", "random", "extreme" },
  },
  tier = function(p)
    return p.size[1] == 37 and p.values == "random" and "quick" or "standard"
  end,
  run = function(p)
    local options = { x = p.x, y = "i8", is_random = p.values == "random", layouts = { y = "contiguous" } }
    local extremes = p.values == "extreme" and { x = lp.formats[p.x].max, y = -128 } or {}
    local operands = scaled.filled(p.scaling, p.size, extremes, options)
    lp.check(scaled.product(p.scaling, operands))
    lp.check(scaled.product(p.scaling, operands, { bias = common.input("f32", { p.size[3] }, lp.normal(0, 8)) }))
  end,
}
