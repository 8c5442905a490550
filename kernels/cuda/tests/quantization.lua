-- Blocks and formats chosen to reach each way of sharing out a quantization.
local lp = require "lp"

local function blocks(name, shape, attributes)
  return { name = name, shape = shape, attributes = attributes }
end

lp.test "quantize" {
  matrix = {
    wide = { "f32", "bf16", "tf32" },
    dtype = { "e4m3fn", "e3m2", "e2m1", "i8", "i4" },
    blocks = {
      blocks("pieces-of-runs", { 140000 }, {}),
      blocks("pieces-of-elements", { 17001, 2 }, { axis = 1 }),
      blocks("rows", { 5, 4104 }, { axis = 0 }),
      blocks("mx", { 130, 136 }, { block = 32, scale_dtype = "e8m0" }),
      blocks("mx-down", { 70, 136 }, { block = 32, axis = 0, scale_dtype = "e8m0", scale_rule = "ceil" }),
      blocks("nvfp4", { 9, 144 }, { block = 16, scale_dtype = "e4m3fn", tensor_scale = 0.03 }),
      blocks("tiles", { 130, 136 }, { block = { 128, 128 } }),
    },
  },
  run = function(p)
    local given = p.blocks.attributes
    local attributes = { dtype = p.dtype, axis = given.axis, block = given.block, tensor_scale = given.tensor_scale }
    local x = lp.input(p.wide, p.blocks.shape, lp.normal(0, 3))
    local found = { dtype = p.dtype }
    for key, value in pairs(given) do
      found[key] = value
    end
    local quantized = lp.quantize(x, found)
    lp.check(lp.quantize_static(x, quantized.scales, attributes))
    attributes.dtype = p.wide
    lp.check(lp.dequantize(quantized.values, quantized.scales, attributes))
  end,
}
