-- Formats and blocks chosen to reach each path of gemm and scaled_matmul.
local lp = require "lp"

local function small(dtype, shape, layout)
  return lp.input(dtype, shape, lp.integers(-3, 4), layout)
end

-- Small whole scales leave every sum one allowed result.
local function scales(lines, depth, block, transposed)
  local shape = block == "tensor" and {} or { lines }
  if type(block) == "table" then
    shape = { -(-lines // block[1]), -(-depth // block[2]) }
    if transposed then
      shape, block = { shape[2], shape[1] }, { block[2], block[1] }
    end
  end
  return lp.input("f32", shape, lp.integers(1, 4)), type(block) == "table" and block or nil
end

local function pair(name, x, y)
  return { name = name, x = x, y = y or x }
end

lp.test "scaled-matmul" {
  matrix = {
    formats = { pair("e4m3", "e4m3fn"), pair("e5m2", "e5m2"), pair("mixed", "e5m2", "e2m1"),
      pair("fnuz", "e5m2fnuz"), pair("bf16-i8", "bf16", "i8"), pair("plain", "i16", "bf16") },
    blocks = { pair("tensor", "tensor"), pair("lines", "lines"), pair("16", { 1, 16 }),
      pair("96-64", { 1, 96 }, { 5, 64 }),
      pair("128", "lines", { 128, 128 }), pair("24", { 3, 24 }, "tensor") },
    size = { { 67, 200, 75 }, { 1, 256, 40 }, { 5, 130, 7 }, { 129, 48, 130 } },
  },
  run = function(p)
    local m, k, n = table.unpack(p.size)
    local x_scales, x_block = scales(m, k, p.blocks.x)
    local y_scales, y_block = scales(n, k, p.blocks.y, true)
    lp.check(lp.scaled_matmul(small(p.formats.x, { m, k }), small(p.formats.y, { k, n }), x_scales, y_scales,
      { x_block = x_block, y_block = y_block, bias = small("bf16", { n }), alpha = 0.5, out_scale = 4 }))
  end,
}

lp.test "gemm" {
  matrix = {
    formats = { pair("f16", "f16"), pair("fp8", "e4m3fn", "bf16"), pair("f32", "f32"), pair("f64", "f16", "f64"),
      pair("packed", "bf16", "e2m1"), pair("i8", "i8", "i32") },
    size = { { 67, 72, 80 }, { 1, 256, 40 }, { 5, 0, 7 }, { 129, 16, 130 } },
    c = { "in-place", "column" },
  },
  run = function(p)
    local m, k, n = table.unpack(p.size)
    local c = small(p.formats.y, { m, p.c == "column" and 1 or n })
    lp.check(lp.gemm(small(p.formats.x, { m, k }), small(p.formats.x, { k, n }), c,
      { alpha = 2, beta = -3, out = p.c == "in-place" and c or nil }))
  end,
}

lp.test "saturated-gemm" {
  matrix = { dtype = { "i64", "u64", "i32", "i8" }, result = { "i64", "u64", "i8" }, alpha = { -16777216, 3 } },
  run = function(p)
    local x, y = lp.input(p.dtype, { 19, 2 }, lp.edges()), lp.input(p.dtype, { 2, 23 }, lp.edges())
    local c = lp.input(p.result, { 19, 23 }, lp.edges())
    for _, saturate in ipairs { false, true } do
      lp.check(lp.gemm(x, y, c, { alpha = p.alpha, beta = 16777215, saturate = saturate }))
    end
  end,
}
