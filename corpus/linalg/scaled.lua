-- scaled_matmul: kinds of scales, mixed formats, epilogues, witnesses and special scales.
local lp = require "lp"
local common = require "common"
local scaled = require "scaled"
local schemes = require "schemes"

-- Tensor-core libraries accept the first.
local ALIGNED, RAGGED = { 128, 512, 256 }, { 37, 300, 139 }
local SMALL = { 32, 256, 48 }

-- Tiles are whole only at the larger size.
local function size_for(scaling)
  return type(scaling.y.block) == "table" and { 32, 256, 256 } or SMALL
end

lp.test "scalings" {
  matrix = { scaling = scaled.all, size = { ALIGNED, RAGGED }, values = { "exact", "random" }, to = { "f32", "bf16" } },
  tier = function(p)
    return p.size == ALIGNED and p.to == "bf16" and common.has(scaled.usual, p.scaling) and "quick" or "standard"
  end,
  run = function(p)
    local operands = scaled.operands(p.scaling, p.size, { is_random = p.values == "random" })
    lp.check(scaled.product(p.scaling, operands, { dtype = p.to, alpha = p.scaling.x.tensor_scale and 0.375 }))
  end,
}

local function formats(x, y)
  return { name = x .. "+" .. y, x = x, y = y }
end

local format_pairs = {
  formats("bf16", "e4m3fn"),
  formats("bf16", "e2m1"),
  formats("f16", "i4"),
  formats("f16", "i8"),
  formats("e4m3fn", "bf16"),
  formats("u8", "i8"),
  formats("i8", "i4"),
  formats("i8", "e4m3fn"),
  formats("i16", "u4"),
  formats("e4m3fnuz", "e5m2fnuz"),
}
local mx_formats = { "e4m3fn", "e5m2", "e3m2", "e2m3", "e2m1" }
for _, x in ipairs(common.join(schemes.quantized, { "bf16", "f16" })) do
  for _, y in ipairs(common.has(mx_formats, x) and mx_formats or { x }) do
    table.insert(format_pairs, formats(x, y))
  end
end

lp.test "formats" {
  matrix = { formats = format_pairs, scaling = { scaled.lines, scaled.mx }, values = { "exact", "random" } },
  run = function(p)
    local options = { x = p.formats.x, y = p.formats.y, is_random = p.values == "random" }
    lp.check(scaled.product(p.scaling, scaled.operands(p.scaling, SMALL, options)))
  end,
}

-- Each element is one code of the operand, scaled.
lp.test "all-codes" {
  matrix = { dtype = schemes.quantized, side = { "x", "y" }, scaling = { scaled.tensor, scaled.mx } },
  run = function(p)
    local operands = scaled.filled(p.scaling, { 256, 32, 256 }, { x = 0, y = 0 }, { x = p.dtype, y = p.dtype })
    operands.x = operands.x:with({ {}, 21 }, p.side == "x" and lp.every {} or 1)
    operands.y = operands.y:with({ 21 }, p.side == "y" and lp.every {} or 1)
    lp.check(scaled.product(p.scaling, operands))
  end,
}

local epilogues = {
  { name = "bias", bias = true },
  { name = "alpha", alpha = -0.75 },
  { name = "out-scale", out_scale = 0.5 },
  { name = "bias+alpha", bias = true, alpha = 1.5 },
  { name = "bias+out-scale", bias = true, out_scale = 0.1875 },
  { name = "all", bias = true, alpha = 0.625, out_scale = 0.25 },
  { name = "inexact", bias = true, alpha = 0.0137, out_scale = 1.7 },
}

lp.test "epilogues" {
  matrix = { scaling = scaled.usual, epilogue = epilogues, to = { "f32", "bf16", "f16", "e4m3fn" } },
  tier = function(p)
    return p.epilogue.name == "all" and p.to == "bf16" and "quick" or "standard"
  end,
  run = function(p)
    local size = size_for(p.scaling)
    local bias_dtype = p.to == "e4m3fn" and "bf16" or p.to
    local bias = p.epilogue.bias and lp.input(bias_dtype, { size[3] }, lp.integers(-99, 100, 0.5))
    local attributes = { dtype = p.to, bias = bias, alpha = p.epilogue.alpha, out_scale = p.epilogue.out_scale }
    lp.check(scaled.product(p.scaling, scaled.operands(p.scaling, size), attributes))
  end,
}

-- The sums reach past the ends of the narrow formats, before the output scale or after it too.
lp.test "result-range" {
  matrix = {
    scaling = { scaled.tensor, scaled.mx },
    to = { "f64", "f16", "e4m3fn", "e5m2", "e4m3fnuz", "e2m1" },
    saturate = { false, true },
  },
  defaults = { saturate = false },
  run = function(p)
    local alpha = 2.0 ^ math.min(lp.formats[p.to].max_exponent, 20)
    local attributes = { dtype = p.to, saturate = p.saturate, alpha = alpha, out_scale = 2.0 ^ -6 }
    lp.check(scaled.product(p.scaling, scaled.operands(p.scaling, SMALL), attributes))
  end,
}

-- The bias is wider than the result, and cancels most of the product.
lp.test "cancelling-bias" {
  matrix = { scaling = scaled.usual, to = { "bf16", "f16" }, bias = { "f32", "same" } },
  run = function(p)
    local size = size_for(p.scaling)
    local operands = scaled.filled(p.scaling, size, { x = lp.integers(-1, 2), x_scales = 8, y_scales = 8 })
    operands.x = operands.x:with({ {}, { 0, 64 } }, 4):with({ {}, 64 }, 0.5)
    operands.y = operands.y:with({ { 0, 64 } }, 4):with({ 64 }, 0.5)
    local bias = p.bias == "f32" and lp.input("f32", { size[3] }, lp.integers(-16500, -16300, 0.25))
      or lp.input(p.to, { size[3] }, -4096)
    lp.check(scaled.product(p.scaling, operands, { dtype = p.to, bias = bias, alpha = 0.0625 }))
  end,
}

lp.test "cancelling-blocks" {
  matrix = { scaling = scaled.blocked, k = { 384, 400, 4096 } },
  tier = function(p)
    return p.k == 384 and "quick" or "standard"
  end,
  run = function(p)
    lp.check(scaled.product(p.scaling, scaled.cancelling_blocks(p.scaling, { 16, p.k, 128 })))
  end,
}

lp.test "cancelling-pair" {
  matrix = { scaling = { scaled.tensor, scaled.lines, scaled.mx }, dtype = { "e4m3fn", "e5m2" }, k = { 32, 1024 } },
  run = function(p)
    local operands = scaled.filled(p.scaling, { 16, p.k, 32 }, { x_scales = 0.25, y_scales = 8 })
    local options = { y_layout = common.layout("transposed", { p.k, 32 }) }
    operands.x, operands.y = lp.witness.cancelling_product(p.dtype, { 16, p.k }, { p.k, 32 }, options)
    lp.check(scaled.product(p.scaling, operands))
  end,
}

lp.test "full-width-scales" {
  matrix = { scaling = { scaled.tensor, scaled.lines, scaled.nvfp4, scaled.tiles }, x_bits = { 0, 12, 24 } },
  run = function(p)
    lp.check(scaled.product(p.scaling, scaled.full_width_scales(p.scaling, size_for(p.scaling), p.x_bits)))
  end,
}

lp.test "full-width-factors" {
  matrix = { factor = { "alpha", "out_scale" }, scaling = { scaled.tensor, scaled.nvfp4 } },
  run = function(p)
    local operands = scaled.filled(p.scaling, SMALL, { x = 0, x_scales = 2, y = lp.integers(-1, 2), y_scales = 0.25 })
    operands.x = operands.x:with({ {}, 7 }, 1)
    lp.check(scaled.product(p.scaling, operands, { [p.factor] = 0.75 - 3 * 2.0 ^ -24 }))
  end,
}

-- One line's scales have the code, and the other operand's bring the products back into f32's range.
lp.test "e8m0-codes" {
  matrix = { code = { 0, 1, 230, 255 }, side = { "x", "y" }, dtype = { "e4m3fn", "e2m1" } },
  tier = function(p)
    return p.code % 255 == 0 and p.dtype == "e4m3fn" and "quick" or "standard"
  end,
  run = function(p)
    local values = { [p.side == "x" and "y_scales" or "x_scales"] = p.code < 127 and 2.0 ^ 90 or 2.0 ^ -90 }
    local operands = scaled.filled(scaled.mx, SMALL, values, { x = p.dtype, y = p.dtype })
    local name, scale = p.side .. "_scales", p.code == 255 and 0 / 0 or 2.0 ^ (p.code - 127)
    local terms = p.code == 255 and 3 or {}
    operands[name] = operands[name]:with(p.side == "x" and { 5, terms } or { terms, 5 }, scale)
    lp.check(scaled.product(scaled.mx, operands))
  end,
}

local odd_scales = { zero = 0, nan = 0 / 0, negative = -1.5, subnormal = 2.0 ^ -8 }

lp.test "odd-scales" {
  matrix = {
    scaling = { scaled.lines, scaled.nvfp4, scaled.groups },
    scale = { "zero", "nan", "negative", "subnormal" },
    side = { "x", "y" },
  },
  -- Hardware reads NVFP4's scales as unsigned, and only those are subnormal here.
  where = function(p)
    return p.scale ~= (p.scaling == scaled.nvfp4 and "negative" or "subnormal")
  end,
  run = function(p)
    local operands, name = scaled.operands(p.scaling, SMALL), p.side .. "_scales"
    operands[name] = operands[name]:with(p.scaling.x.block and { 1, 1 } or { 1 }, odd_scales[p.scale])
    lp.check(scaled.product(p.scaling, operands))
  end,
}

-- As a model runs it: zero blocks then have the least scale.
lp.test "after-quantize" {
  matrix = { scaling = scaled.usual, fused = { false, true } },
  -- f32 scales have several right values, which leaves a fused run undetermined.
  where = function(p)
    return not p.fused or p.scaling.x.scale_dtype ~= nil
  end,
  fuse = function(p)
    return p.fused
  end,
  run = function(p)
    local operands = {}
    for side, shape in pairs { x = { 32, 256 }, y = { 256, 128 } } do
      local scheme = schemes.with(p.scaling[side], { tensor_scale = p.scaling[side].tensor_scale and 0.25 })
      local wide = lp.input("bf16", shape, p.fused and lp.integers(-6, 7) or lp.normal(0, 1))
      wide = wide:with(side == "x" and { 3, { 0, 32 } } or { { 32, 64 }, 5 }, 0)
      local out = side == "y" and not p.fused and lp.empty(p.scaling.dtype, shape, common.layout("transposed", shape))
      local quantized = schemes.quantize(scheme, wide, p.scaling.dtype, out and { values = out } or nil)
      operands[side], operands[side .. "_scales"] = quantized.values, quantized.scales
    end
    lp.check(scaled.product(p.scaling, operands, { dtype = "bf16", alpha = p.scaling.x.tensor_scale and 0.0625 }))
  end,
}

lp.test "known-answers" {
  tier = "quick",
  run = function()
    local x = lp.tensor("e4m3fn", { { 1, 2, 3 }, { -4, 0.5, 6 } })
    local y = lp.tensor("e2m1", { { 1, 6 }, { 2, -1 }, { 4, 0 } })
    local x_scales, y_scales = lp.bits("e8m0", { { 127, 129 }, { 126, 128 } }), lp.tensor("f32", { 3, 0.5 })
    local attributes = { x_block = 2, bias = lp.tensor("f32", { 10, -2 }), alpha = 2, out_scale = 0.5 }
    local out = lp.scaled_matmul(x, y, x_scales, y_scales, attributes)
    lp.expect(out, lp.tensor("f32", { { 164, 1 }, { 144.5, -7.125 } }))
  end,
}
