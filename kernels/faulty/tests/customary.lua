-- The customary test's inputs: random values in a handful of shapes, for every operator and format.
local lp = require "lp"

local formats, numbers = {}, {}
for name, format in pairs(lp.formats) do
  table.insert(formats, name)
  numbers[#numbers + 1] = format.kind ~= "bool" and name or nil
end

local function is_float(dtype)
  return lp.formats[dtype].kind == "float"
end

-- As torch.randn, and as torch.testing.make_tensor does for integers.
local function random(dtype, shape)
  return lp.input(dtype, shape, is_float(dtype) and lp.normal(0, 1) or lp.integers(-9, 10))
end

local function check(out, operands)
  lp.check(out)
  if is_float(out.dtype) and is_float(operands[1].dtype) then
    lp.check(lp.grad(out, operands, lp.normal(0, 1)))
  end
end

local shapes = { { 5, 5 }, { 1000 }, { 4, 17, 33 }, { 64, 128 } }

lp.test "cast" {
  matrix = { from = formats, to = formats, shape = shapes },
  run = function(p)
    lp.check(random(p.from, p.shape):cast(p.to))
  end,
}

lp.test "unary" {
  matrix = { dtype = numbers, shape = shapes },
  run = function(p)
    local x = random(p.dtype, p.shape)
    check(-x, { x })
    check(x:clip { min = -1, max = 1 }, { x })
  end,
}

lp.test "binary" {
  matrix = { op = { "add", "sub", "mul", "div" }, dtype = numbers, shape = shapes, y = { "same", "row", "scalar" } },
  run = function(p)
    local x = random(p.dtype, p.shape)
    local y = random(p.dtype, ({ same = p.shape, row = { p.shape[#p.shape] }, scalar = {} })[p.y])
    check(lp[p.op](x, y), { x, y })
  end,
}

lp.test "reduction" {
  matrix = { op = { "sum", "mean" }, dtype = numbers, shape = shapes, axis = { "all", 0, -1 } },
  where = function(p)
    return p.op == "sum" or is_float(p.dtype)
  end,
  run = function(p)
    local x = random(p.dtype, p.shape)
    check(lp[p.op](x, { axes = p.axis ~= "all" and { p.axis } or nil }), { x })
  end,
}

-- A size is M, K and N. Narrow operands give the wider results that libraries offer for them.
lp.test "product" {
  matrix = {
    op = { "matmul", "bmm" },
    dtype = numbers,
    size = { { 5, 10, 5 }, { 17, 33, 9 }, { 64, 64, 64 }, { 1, 128, 64 }, { 64, 128, 1 } },
  },
  run = function(p)
    local m, k, n = table.unpack(p.size)
    local x = random(p.dtype, p.op == "bmm" and { 3, m, k } or { m, k })
    local y = random(p.dtype, p.op == "bmm" and { 3, k, n } or { k, n })
    local is_narrow = lp.formats[p.dtype].bits <= 8
    check(lp[p.op](x, y, { dtype = is_narrow and (is_float(p.dtype) and "bf16" or "i32") or nil }), { x, y })
  end,
}

lp.test "fused" {
  matrix = { dtype = { "f64", "f32", "f16", "bf16" }, chain = { "multiply-add", "casts" }, shape = shapes },
  fuse = true,
  run = function(p)
    local x = random(p.chain == "casts" and "f32" or p.dtype, p.shape)
    lp.check(p.chain == "casts" and x:cast(p.dtype):cast "f32" or x * random(p.dtype, p.shape) + x)
  end,
}
