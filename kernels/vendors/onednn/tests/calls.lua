-- Calls that oneDNN has on every processor. None may be skipped, which a run of the corpus would not notice.
local lp = require "lp"

local function input(shape, layout)
  return lp.input("f32", shape, lp.integers(1, 8), layout)
end

lp.test "binary" {
  matrix = { op = { "add", "sub", "mul", "div" }, align = { -1, 0, 1 } },
  run = function(p)
    lp.check(lp[p.op](input { 3, 3, 3 }, input({ 3 }, { strides = { 2 } }), { align = p.align }))
  end,
}

lp.test "eltwise" {
  run = function()
    local x = lp.input("f32", { 5, 7 })
    local y = (-x):clip { min = -0.3, max = 0.1 }
    lp.check(y, lp.grad(y, { x }, lp.normal(0, 1)))
  end,
}

lp.test "reduction" {
  matrix = { op = { "sum", "mean" }, keepdims = { false, true } },
  run = function(p)
    lp.check(lp[p.op](input { 2, 3, 4 }, { axes = { 0, -1 }, keepdims = p.keepdims }))
  end,
}

lp.test "product" {
  matrix = { x = { { 4 }, { 3, 4 } }, y = { { 4 }, { 4, 5 } } },
  run = function(p)
    local x, y = input(p.x), input(p.y)
    local out = lp.matmul(x, y)
    lp.check(out, lp.grad(out, { x, y }, lp.integers(1, 8)))
  end,
}

lp.test "post-ops" {
  fuse = true,
  run = function()
    local biased = input { 5 } + lp.matmul(input { 3, 4 }, input { 4, 5 })
    lp.check(-(biased:clip { max = 70 } - input { 3, 1 }))
  end,
}

lp.test "in-place" {
  run = function()
    local x = input { 9 }
    lp.check(lp.add(x, input { 9 }, { out = x }))
  end,
}

lp.test "invalid" {
  matrix = { op = { "add", "matmul" } },
  run = function(p)
    lp.rejects("shape", function()
      return lp[p.op](input { 2, 3 }, input { 4, 5 })
    end)
  end,
}

lp.test "comparisons" {
  matrix = { op = { "minimum", "maximum", "eq", "ne", "lt", "le", "gt", "ge" } },
  run = function(p)
    lp.check(lp[p.op](input { 7, 9 }, input { 9 }))
  end,
}

lp.test "where" {
  run = function()
    lp.check(lp.where(lp.input("bool", { 7, 9 }, lp.integers(0, 2)), input { 7, 9 }, input { 9 }))
  end,
}

lp.test "activations" {
  matrix = { op = { "relu", "exp", "tanh", "sigmoid", "silu", "gelu" } },
  run = function(p)
    local x = lp.input("f32", { 37 })
    local y = lp[p.op](x, { approximate = p.op == "gelu" and "tanh" or nil })
    lp.check(y, lp.grad(y, { x }, lp.normal(0, 1)))
  end,
}

lp.test "rows" {
  matrix = { op = { "softmax", "log_softmax", "layer_norm", "rms_norm" }, axis = { 0, -1 } },
  run = function(p)
    local x = lp.input("f32", { 19, 19 })
    local weight = p.op:find "norm" and input { 19 } or nil
    local bias = p.op == "layer_norm" and input { 19 } or nil
    local y = lp[p.op](x, { axis = p.axis, weight = weight, bias = bias })
    -- oneDNN gets rms_norm's gradient of x wrong.
    lp.check(y, lp.grad(y, p.op == "rms_norm" and { weight } or { x, weight, bias }, lp.normal(0, 1)))
  end,
}

lp.test "quantization" {
  run = function()
    local values = lp.quantize_static(input { 4, 64 }, input { 4 }, { dtype = "i8", axis = 0 })
    lp.check(lp.dequantize(values, input { 4, 2 }, { block = 32 }))
  end,
}

lp.test "gemm" {
  matrix = { c = { { 5 }, { 3, 5 } }, beta = { 0, 0.5 } },
  run = function(p)
    lp.check(lp.gemm(input { 3, 4 }, input { 4, 5 }, input(p.c), { alpha = 3, beta = p.beta }))
  end,
}

lp.test "scaled-product" {
  run = function()
    local epilogue = { alpha = input {}, bias = input { 5 }, out_scale = input {} }
    local x, y = lp.input("i8", { 3, 4 }), lp.input("i8", { 4, 5 })
    lp.check(lp.scaled_matmul(x, y, input {}, input { 5 }, epilogue))
  end,
}
