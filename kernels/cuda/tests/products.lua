-- Shapes and layouts chosen to reach each product kernel. Every sum has one allowed result.
local lp = require "lp"

local mma_formats = { "f16", "bf16", "e4m3fn", "e5m2" }

-- Lines are padded to 16 elements, so that cp.async takes ragged matrices as they lie.
local function layout(name, shape)
  local rows, columns = shape[2], shape[3]
  local pitch = ((name == "columns" and rows or columns) + 15) // 16 * 16
  if name == "columns" then
    return { strides = { pitch * columns, 1, pitch } }
  end
  local strides = { pitch * rows, name == "upward" and -pitch or pitch, 1 }
  return { strides = strides, offset = name == "misaligned" and 1 or nil }
end

local function small(dtype, shape, name)
  return lp.input(dtype, shape, lp.integers(-3, 4), name and layout(name, shape))
end

local function operands(p)
  local batches, m, k, n = table.unpack(p.size)
  return small(p.dtype, { batches, m, k }, p.x), small(p.dtype, { batches, k, n }, p.y)
end

local layouts = { "rows", "columns", "upward", "misaligned" }
local mma_sizes = { { 11, 16, 16, 16 }, { 3, 19, 71, 29 }, { 2, 35, 17, 67 }, { 1, 137, 275, 131 } }

lp.test "mma-operands" {
  matrix = { dtype = mma_formats, x = layouts, y = layouts, size = mma_sizes },
  run = function(p)
    local x, y = operands(p)
    lp.check(lp.bmm(x, y, { dtype = "f32" }))
  end,
}

-- Depths on both sides of each slab's end, and enough rows for a second band of tiles.
lp.test "mma-sizes" {
  matrix = {
    dtype = { "f16", "e4m3fn" },
    size = { { 1, 64, 64, 64 }, { 1, 64, 65, 64 }, { 1, 40, 128, 40 }, { 1, 40, 129, 40 }, { 1, 40, 640, 40 },
      { 3, 2, 16, 100 }, { 1, 1160, 16, 130 }, { 70, 33, 16, 8 } },
  },
  run = function(p)
    lp.check(lp.bmm(operands(p)))
  end,
}

lp.test "mma-results" {
  matrix = {
    result = { "f64", "f32", "tf32", "f16", "bf16", "e4m3fn", "e5m2", "e3m4", "e3m2", "e2m1" },
    out = layouts,
    saturate = { false, true },
    columns = { 27, 75 },
  },
  run = function(p)
    local values, shape = lp.integers(-9, 10), { 2, 21, p.columns }
    local x, y = lp.input("f16", { 2, 21, 24 }, values), lp.input("f16", { 2, 24, p.columns }, values)
    local out = lp.empty(p.result, shape, layout(p.out, shape))
    lp.check(lp.bmm(x, y, { dtype = p.result, saturate = p.saturate, out = out }))
  end,
}

-- Operands of two formats, and sums over a broadcast batch.
lp.test "gradients" {
  matrix = {
    dtype = mma_formats,
    result = { "f32", "f16", "bf16", "e5m2" },
    x_shape = { { 3, 1, 40, 36 }, { 40, 36 } },
  },
  run = function(p)
    local x, y = small(p.dtype, p.x_shape), small(p.dtype, { 2, 36, 43 })
    lp.check(lp.grad(lp.matmul(x, y, { dtype = p.result }), { x, y }, lp.integers(-1, 2)))
  end,
}

lp.test "tiles" {
  matrix = {
    dtype = { "f64", "f32", "e4m3fnuz", "i8" },
    x = { "rows", "columns" },
    y = { "rows", "columns" },
    size = { { 1000, 3, 4, 5 }, { 19, 13, 9, 16 }, { 3, 33, 16, 60 }, { 1, 137, 21, 131 } },
  },
  run = function(p)
    lp.check(lp.bmm(operands(p)))
  end,
}

lp.test "as-reductions" {
  matrix = {
    dtype = { "f64", "bf16", "e4m3fn", "i8" },
    size = { { 2, 1, 2048, 64 }, { 2, 64, 2048, 1 }, { 1, 3, 20000, 8 } },
    y = { "rows", "columns" },
  },
  run = function(p)
    lp.check(lp.bmm(operands(p)))
  end,
}

lp.test "saturated-integers" {
  matrix = { dtype = { "i64", "u64", "i32", "u32", "u16", "i8" }, result = { "i64", "u64", "i8" } },
  run = function(p)
    local x, y = lp.input(p.dtype, { 19, 5 }, lp.edges()), lp.input(p.dtype, { 5, 23 }, lp.edges())
    lp.check(lp.matmul(x, y, { dtype = p.result, saturate = true }), lp.matmul(x, y, { dtype = p.result }))
  end,
}
