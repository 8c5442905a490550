-- Products that cuBLASLt can express, so that none may be skipped.
local lp = require "lp"

local function layout(by_columns, rows, columns, batch_stride)
  return { strides = by_columns and { batch_stride, 1, rows + 16 } or { batch_stride, columns + 16, 1 } }
end

local function small(dtype, rows, columns, by_columns, batch_stride)
  return lp.input(dtype, { 3, rows, columns }, lp.integers(-3, 4), layout(by_columns, rows, columns, batch_stride))
end

local either = { false, true }

lp.test "majors" {
  matrix = { dtype = { "f64", "f32", "f16", "bf16", "i8" }, x = either, y = either, out = either, m = { 1, 5 } },
  run = function(p)
    local x, y = small(p.dtype, p.m, 7, p.x, 999), small(p.dtype, 7, 9, p.y, 0)
    local result = p.dtype == "i8" and "i32" or p.dtype
    local out = lp.bmm(x, y, { dtype = result, out = lp.empty(result, { 3, p.m, 9 }, layout(p.out, p.m, 9, 400)) })
    lp.check(out, p.dtype ~= "i8" and lp.grad(out, { x, y }, lp.integers(-3, 4)) or {})
  end,
}

lp.test "fp8" {
  matrix = { result = { "f32", "f16", "bf16", "e4m3fn" }, out = either },
  run = function(p)
    local x, y = small("e4m3fn", 16, 48, false, 1024), small("e4m3fn", 48, 32, true, 2048)
    local out = lp.empty(p.result, { 3, 16, 32 }, layout(p.out, 16, 32, 1024))
    lp.check(lp.bmm(x, y, { dtype = p.result, saturate = p.result == "e4m3fn", out = out }))
  end,
}

local function matrix(dtype, rows, columns, by_columns)
  local strides = by_columns and { 1, rows + 16 } or { columns + 16, 1 }
  return lp.input(dtype, { rows, columns }, lp.integers(-3, 4), { strides = strides })
end

lp.test "gemm" {
  matrix = { dtype = { "f64", "f32", "bf16" }, by_columns = either, beta = { 0, -3 }, in_place = either },
  run = function(p)
    local c = matrix(p.dtype, 5, 9, p.by_columns)
    local out = p.in_place and c or lp.empty(p.dtype, { 5, 9 }, p.by_columns and { strides = { 1, 5 } } or nil)
    lp.check(lp.gemm(matrix(p.dtype, 5, 7), matrix(p.dtype, 7, 9), c, { alpha = 0.5, beta = p.beta, out = out }))
  end,
}

-- Scales of a 144x272 x and a 272x160 y, in the layout of each of the library's modes.
local modes = {
  scalar = { x = { shape = {} }, y = { shape = {} } },
  vector = { x = { shape = { 144 } }, y = { shape = { 160 } } },
  runs = {
    x = { shape = { 144, 3 }, strides = { 1, 144 }, block = 128 },
    y = { shape = { 3, 160 }, strides = { 160, 1 }, block = 128 },
  },
  tiles = {
    x = { shape = { 2, 3 }, strides = { 4, 1 }, block = { 128, 128 } },
    y = { shape = { 3, 2 }, strides = { 1, 4 }, block = { 128, 128 } },
  },
}

lp.test "scaled" {
  matrix = { modes = { "scalar", "vector", "runs", "runs-tiles", "tiles-runs" }, result = { "f32", "f16", "e4m3fn" } },
  where = function(p)
    return p.result ~= "e4m3fn" or p.modes == "scalar"
  end,
  run = function(p)
    local x, y, narrow = modes[p.modes:match "^%a+"].x, modes[p.modes:match "%a+$"].y, p.result == "e4m3fn"
    local function scales(mode)
      return lp.input("f32", mode.shape, lp.integers(1, 4), { strides = mode.strides })
    end
    lp.check(lp.scaled_matmul(matrix("e4m3fn", 144, 272), matrix("e5m2", 272, 160, true), scales(x), scales(y), {
      dtype = p.result, saturate = narrow, x_block = x.block, y_block = y.block,
      bias = lp.input(p.result == "f16" and "f16" or "bf16", { 160 }, lp.integers(-9, 10)),
      alpha = p.result == "f16" and 0.25 or nil, out_scale = narrow and 0.125 or nil,
    }))
  end,
}
