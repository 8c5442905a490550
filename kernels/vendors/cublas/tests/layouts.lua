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
