-- Quantization and scaled products, for `lprun bench`.
local lp = require "lp"
local common = require "common"
local scaled = require "scaled"
local schemes = require "schemes"

local matrix = { 8192, 4096 }
local usual = { schemes.tensor, schemes.row, schemes.mx, schemes.nvfp4, schemes.groups, schemes.tiles }

lp.test "quantization" {
  matrix = { op = { "quantize", "dequantize" }, scheme = usual },
  tier = "full",
  run = function(p)
    lp.check(schemes.call(p.op, p.scheme, schemes.usual_format(p.scheme), matrix, { wide = "bf16" }))
  end,
}

-- M, K and N: a prompt, and one token.
local sizes = { { 1024, 1024, 1024 }, { 1, 4096, 4096 } }

lp.test "scaled-matmul" {
  matrix = { scaling = scaled.usual, size = sizes },
  tier = "full",
  run = function(p)
    lp.check(scaled.product(p.scaling, scaled.operands(p.scaling, p.size, { is_random = true }), { dtype = "bf16" }))
  end,
}

lp.test "gemm" {
  matrix = { dtype = { "f32", "bf16", "i8" }, size = sizes },
  tier = "full",
  run = function(p)
    local m, k, n = table.unpack(p.size)
    local values = common.values(p.dtype)
    local y = lp.input(p.dtype, { k, n }, values, common.layout("transposed", { k, n }))
    local c = lp.input(common.product_format(p.dtype), { m, n }, values)
    lp.check(lp.gemm(lp.input(p.dtype, { m, k }, values), y, c, { alpha = 3, beta = 2 }))
  end,
}
