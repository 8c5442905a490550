-- Formats, sizes and layouts chosen to reach each way that `cpu` packs and multiplies factors.
local lp = require "lp"

local function test(name, matrix, build)
  lp.test(name) {
    matrix = matrix,
    tier = "quick",
    run = function(p)
      lp.check(build(p))
    end,
  }
end

local function pair(x, y)
  return { name = x .. "+" .. y, x = x, y = y }
end

-- Matrices whose "depth", or whose "lines", adjoin in memory; "spaced" ones have gaps everywhere.
local function operand(dtype, shape, side, way, values)
  local rank = #shape
  local inner = (side == "x") == (way ~= "lines") and rank or rank - 1
  local strides, step = {}, way == "spaced" and 2 or 1
  for _, axis in ipairs { inner, 2 * rank - 1 - inner, rank > 2 and 1 or nil } do
    strides[axis], step = step, step * shape[axis]
  end
  return lp.input(dtype, shape, values, { strides = strides })
end

-- Every code where that leaves sums exact, and otherwise small whole numbers.
local function exact_values(dtype)
  return (dtype:match "^[iu]" or dtype:match "^e2m") and lp.codes() or lp.integers(-3, 4)
end

local ways = { pair("depth", "depth"), pair("lines", "lines"), pair("spaced", "spaced") }

-- B, M, K and N: ragged blocks, a group of small matrices, few rows, few columns, and vectors.
local sizes = {
  { 1, 53, 1043, 70 },
  { 11, 7, 9, 13 },
  { 1, 3, 150, 90 },
  { 2, 37, 70, 3 },
  { 2, 1, 330, 37 },
  { 2, 1, 75, 272 },
  { 1, 304, 256, 1 },
}

local dtypes = { "f32", "f16", "bf16", "e4m3fn", "e2m3", "e2m1", "i16", "i8", "u8", "i4" }

test("matmul", { dtype = dtypes, size = sizes, ways = ways }, function(p)
  local b, m, k, n = table.unpack(p.size)
  local x = operand(p.dtype, { b, m, k }, "x", p.ways.x, exact_values(p.dtype))
  local y = operand(p.dtype, { b, k, n }, "y", p.ways.y, exact_values(p.dtype))
  return lp.matmul(x, y, { dtype = p.dtype:match "^[iu]" and "i32" or "f32" })
end)

-- These round, so their bits tell of the order of the terms.
test("rounded", { dtype = { "bf16", "e5m2" }, size = sizes, ways = ways }, function(p)
  local b, m, k, n = table.unpack(p.size)
  local x = operand(p.dtype, { b, m, k }, "x", p.ways.x, lp.normal(0, 1))
  return lp.matmul(x, operand(p.dtype, { b, k, n }, "y", p.ways.y, lp.normal(0, 1)), { dtype = "f32" })
end)

-- One output is a single subnormal term, which a dot instruction for bf16 would flush.
test("tiny", { exponents = { { -130, 0 }, { 0, -130 }, { -64, -64 } }, k = { 3, 599 }, ways = ways }, function(p)
  local x = operand("bf16", { 60, 600 }, "x", p.ways.x, lp.integers(-3, 4))
  local y = operand("bf16", { 600, 20 }, "y", p.ways.y, lp.integers(-3, 4))
  x = x:with({ 50 }, 0):with({ 50, p.k }, 2.0 ^ p.exponents[1])
  return lp.matmul(x, y:with({ p.k, 17 }, 2.0 ^ p.exponents[2]), { dtype = "f32" })
end)

-- The lines and the depth of a block. A depth of 1000 spans all of it.
local blocks = { { 1, 1000 }, { 1, 16 }, { 16, 128 }, { 3, 24 } }

local formats = {
  pair("e2m1", "e2m1"),
  pair("u8", "i8"),
  pair("i4", "e2m3"),
  pair("e4m3fn", "e5m2"),
  pair("f16", "i4"),
  pair("f16", "i8"),
}

test("scaled", {
  formats = formats,
  block = blocks,
  size = { { 29, 300, 70 }, { 1, 330, 70 }, { 2, 256, 272 }, { 70, 130, 4 } },
  way = { "depth", "lines" },
}, function(p)
  local m, k, n = table.unpack(p.size)
  local lines, depth = table.unpack(p.block)
  local values = lp.integers(p.formats.x == "u8" and 0 or -3, p.formats.x == "u8" and 256 or 4)
  local x = operand(p.formats.x, { m, k }, "x", p.way, values)
  local y = operand(p.formats.y, { k, n }, "y", p.way, lp.integers(-3, 4))
  local x_scales = operand("e8m0", { -(-m // lines), -(-k // depth) }, "x", "depth", lp.uniform(0.5, 3))
  local y_scales = operand("e8m0", { -(-k // depth), -(-n // lines) }, "y", "lines", lp.uniform(0.5, 3))
  return lp.scaled_matmul(x, y, x_scales, y_scales, {
    x_block = { lines, depth },
    y_block = { depth, lines },
    bias = lp.input("bf16", { n }, lp.integers(-9, 9)),
  })
end)

-- The least scale takes a value below the last place of bf16, but not of f32.
test("least-scale", { value = { 0, 2.0 ^ -9 } }, function(p)
  local x = lp.input("e4m3fn", { 30, 64 }, lp.integers(-3, 4)):with({ 7 }, 0):with({ 7, 40 }, p.value)
  local y = lp.input("e4m3fn", { 64, 20 }, lp.integers(-3, 4))
  local x_scales = lp.input("e8m0", { 30, 2 }, 1):with({ 7 }, 2.0 ^ -127)
  return lp.scaled_matmul(x, y, x_scales, lp.input("e8m0", { 2, 20 }, 1), { x_block = 32, y_block = 32 })
end)

-- The greatest sums that 32 bits hold, and some that they do not.
test("long-sums", { k = { 32000, 33100 } }, function(p)
  local one = lp.input("f32", {}, 1)
  return lp.scaled_matmul(lp.input("u8", { 2, p.k }, 255), lp.input("u8", { p.k, 2 }, 255), one, one)
end)
