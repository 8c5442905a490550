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

lp.test "activation" {
  matrix = {
    op = { "exp", "log", "rsqrt", "tanh", "erf", "sigmoid", "silu", "gelu", "gelu-tanh", "relu" },
    dtype = { "f64", "f32", "f16", "bf16", "e5m2", "e4m3fn" },
    shape = shapes,
  },
  run = function(p)
    local is_positive = p.op == "log" or p.op == "rsqrt"
    local x = is_positive and lp.input(p.dtype, p.shape, lp.uniform(0.1, 4)) or random(p.dtype, p.shape)
    check(p.op == "gelu-tanh" and x:gelu { approximate = "tanh" } or lp[p.op](x), { x })
  end,
}

lp.test "selection" {
  matrix = { dtype = numbers, shape = shapes },
  run = function(p)
    local x, y = random(p.dtype, p.shape), random(p.dtype, p.shape)
    for _, op in ipairs { "minimum", "maximum", "eq", "ne", "lt", "le", "gt", "ge" } do
      lp.check(lp[op](x, y))
    end
    lp.check(lp.where(lp.lt(x, y), x, y))
    lp.check(lp.max(x, { axes = { -1 } }))
    lp.check(lp.argmax(x, { axes = { -1 } }))
  end,
}

lp.test "algebra" {
  matrix = { dtype = numbers, shape = shapes },
  run = function(p)
    local x = random(p.dtype, p.shape)
    lp.check(is_float(p.dtype) and x:abs():sqrt() or x:abs())
    lp.check(lp.fma(x, random(p.dtype, p.shape), random(p.dtype, p.shape)))
  end,
}

lp.test "normalization" {
  matrix = { op = { "softmax", "log_softmax", "layer_norm", "rms_norm" }, dtype = numbers, shape = shapes },
  where = function(p)
    return is_float(p.dtype)
  end,
  run = function(p)
    local operands = { random(p.dtype, p.shape) }
    for i = 2, ({ layer_norm = 3, rms_norm = 2 })[p.op] or 1 do
      operands[i] = random(p.dtype, { p.shape[#p.shape] })
    end
    check(lp[p.op](table.unpack(operands)), operands)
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

local schemes = {
  { name = "row", axis = 0 },
  { name = "1x128", block = 128 },
  { name = "mx", block = 32, scale_dtype = "e8m0" },
  { name = "mx-ceil", block = 32, scale_dtype = "e8m0", scale_rule = "ceil" },
  { name = "nvfp4", block = 16, scale_dtype = "e4m3fn", tensor_scale = 0.0015 },
}
local quantized = { "e4m3fn", "e5m2", "e3m2", "e2m1", "i8", "i4" }

local function quantize(scheme, x, dtype, axis)
  local attributes = { dtype = dtype }
  for key, value in pairs(scheme) do
    attributes[key] = key ~= "name" and value or nil
  end
  attributes.axis = axis or scheme.axis
  return lp.quantize(x, attributes)
end

lp.test "quantize" {
  matrix = { scheme = schemes, dtype = quantized, wide = { "f32", "bf16", "f16" } },
  run = function(p)
    local x = random(p.wide, { 64, 256 })
    local made = quantize(p.scheme, x, p.dtype)
    local attributes = { axis = p.scheme.axis, block = p.scheme.block, tensor_scale = p.scheme.tensor_scale }
    lp.check(lp.quantize_static(x, made.scales, p.dtype, attributes))
    attributes.dtype = p.wide
    lp.check(lp.dequantize(made.values, made.scales, attributes))
  end,
}

lp.test "scaled-matmul" {
  matrix = { scheme = schemes, dtype = { "e4m3fn", "e2m1" }, to = { "f32", "bf16" } },
  run = function(p)
    local block, tensor_scale = p.scheme.block, p.scheme.tensor_scale
    local x = quantize(p.scheme, random("bf16", { 32, 256 }), p.dtype)
    local y = quantize(p.scheme, random("bf16", { 256, 64 }), p.dtype, block and 0 or 1)
    local attributes = { dtype = p.to, x_block = block, y_block = block, bias = random(p.to, { 64 }) }
    attributes.alpha = tensor_scale and tensor_scale * tensor_scale
    lp.check(lp.scaled_matmul(x.values, y.values, x.scales, y.scales, attributes))
  end,
}

lp.test "gemm" {
  matrix = { dtype = { "f32", "f16", "bf16", "i8" }, beta = { 0, 2 } },
  run = function(p)
    local c = random(is_float(p.dtype) and p.dtype or "i32", { 32, 64 })
    lp.check(lp.gemm(random(p.dtype, { 32, 128 }), random(p.dtype, { 128, 64 }), c, { alpha = 3, beta = p.beta }))
  end,
}
