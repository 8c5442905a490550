-- Every operator and gradient on shapes, layouts and values that no kernel is tuned to, for `lprun bench`.
local lp = require "lp"
local common = require "common"
local rows = require "rows"
local scaled = require "scaled"
local schemes = require "schemes"

local function subnormals(format)
  return 0, format.min_normal
end

-- Sums and products of such integers are often exact, and just too long for the format.
local function ties(format)
  return -(1 << math.min(format.precision, 8)), 1 << math.min(format.precision, 8)
end

-- `shape` is that of x. A product's y has `columns`.
local kinds = {
  { name = "prime" },
  { name = "f64", dtype = "f64" },
  { name = "tall", shape = { 21851, 3 }, columns = 5 },
  { name = "flat", shape = { 3, 21851 }, columns = 5 },
  { name = "strided", layout = "stepped" },
  { name = "transposed", layout = "transposed" },
  { name = "broadcast", layout = "expanded" },
  { name = "subnormal", generator = lp.uniform, range = subnormals },
  { name = "ties", generator = lp.integers, range = ties },
  { name = "cancelling", cancels = true },
}

-- What a call's builder gets: the format, the shape, and makers of operands.
local function operands_of(kind, dtype)
  local of = { dtype = dtype, shape = kind.shape or { 251, 257 }, layout = kind.layout }
  of.columns = kind.columns or 127

  local function input(shape, is_positive)
    local values = is_positive and common.divisors(dtype) or common.values(dtype)
    if kind.range then
      local low, high = kind.range(lp.formats[dtype])
      values = kind.generator(is_positive and high / 4 or low, high)
    end
    return lp.input(dtype, shape, values, common.layout(kind.layout or "contiguous", shape))
  end

  function of.x(is_positive)
    local x = input(of.shape, is_positive)
    return kind.cancels and x:with({ {}, 0 }, 256):with({ {}, -1 }, -256) or x
  end

  function of.y()
    local y = input { of.shape[2], of.columns }
    return kind.cancels and y:with({ 0 }, 64):with({ -1 }, 64) or y
  end

  return of
end

-- A builder returns the result, and the operands that have gradients.
local calls = {}

local function add(names, traits, build)
  for name in names:gmatch "%S+" do
    calls[#calls + 1] = schemes.with(traits, { name = name, build = build, number = #calls })
  end
end

local function unary(is_positive)
  return function(op, of)
    local x = of.x(is_positive)
    return lp[op](x), { x }
  end
end

local function binary(op, of)
  local x, y = of.x(), of.x(op == "div")
  return lp[op](x, y), { x, y }
end

add("cast", { has_gradient = true }, function(_, of)
  local x = of.x()
  return x:cast(of.dtype == "bf16" and "e5m2" or "bf16"), { x }
end)
add("stochastic_cast", {}, function(_, of)
  return lp.stochastic_cast(of.x(), lp.input("u16", of.shape, lp.codes()), { dtype = "e5m2" })
end)
add("add sub mul div", { has_gradient = true }, binary)
add("minimum maximum eq ne lt le gt ge", {}, binary)
add("fma", {}, function(_, of)
  return lp.fma(of.x(), of.x(), of.x())
end)
add("where", {}, function(_, of)
  return lp.where(lp.input("bool", of.shape, lp.codes()), of.x(), of.x())
end)
add("clip", { has_gradient = true }, function(_, of)
  local x = of.x()
  return x:clip { min = -1, max = 2 }, { x }
end)
add("abs", {}, unary())
add("sqrt", {}, unary(true))
add("neg relu exp tanh sigmoid erf silu gelu", { has_gradient = true }, unary())
add("log rsqrt", { has_gradient = true }, unary(true))

local function reduction(op, of)
  local x = of.x()
  return lp[op](x, { axes = { -1 } }), { x }
end

add("sum mean", { has_gradient = true, sums = true }, reduction)
add("max argmax", {}, reduction)
add("softmax log_softmax layer_norm rms_norm", { has_gradient = true, sums = true }, function(op, of)
  local operands = rows.operands(op, of.x())
  return rows.apply(op, operands), operands
end)

add("matmul", { has_gradient = true, sums = true }, function(_, of)
  local x, y = of.x(), of.y()
  return lp.matmul(x, y, { dtype = common.product_format(of.dtype) }), { x, y }
end)
add("bmm", { has_gradient = true, sums = true, is_plain = true }, function(_, of)
  local x = of.x():view { 1, of.shape[1], of.shape[2] }
  local y = of.y():view { 1, of.shape[2], of.columns }
  return lp.bmm(x, y, { dtype = common.product_format(of.dtype) }), { x, y }
end)
add("gemm", { sums = true }, function(_, of)
  local c = lp.input(common.product_format(of.dtype), { of.shape[1], of.columns })
  return lp.gemm(of.x(), of.y(), c, { alpha = 3, beta = 2 })
end)
add("scaled_matmul", { sums = true, dtype = "e4m3fn" }, function(_, of)
  local operands = scaled.operands(scaled.mx, { of.shape[1], of.shape[2], of.columns }, { is_random = true })
  return scaled.product(scaled.mx, schemes.with(operands, { x = of.x(), y = of.y() }))
end)

add("quantize", { dtype = "bf16" }, function(_, of)
  return schemes.quantize(schemes.mx, of.x(), "e4m3fn")
end)

local function with_scales(result)
  return function(op, of)
    local scales = schemes.scales(schemes.groups, of.shape, 1 / 16)
    return lp[op](of.x(), scales, schemes.attributes(op, schemes.groups, { dtype = result }))
  end
end

add("quantize_static", { dtype = "bf16" }, with_scales "e4m3fn")
add("dequantize", { dtype = "e4m3fn" }, with_scales "bf16")

-- The formats take turns, so that each call meets them all without multiplying the cases.
local function format_of(p)
  local formats = p.gradient and { "bf16", "f32", "f16" } or { "bf16", "f32", "f16", "e4m3fn" }
  for number, kind in ipairs(kinds) do
    if kind == p.kind then
      return p.call.dtype or kind.dtype or formats[(p.call.number + number) % #formats + 1]
    end
  end
end

lp.test "call" {
  matrix = { call = calls, kind = kinds, gradient = { false, true } },
  defaults = { gradient = false },
  where = function(p)
    return (p.call.has_gradient or not p.gradient)
      and (p.call.sums or not p.kind.cancels)
      and not (p.call.dtype and p.kind.dtype)
      and not (p.call.is_plain and p.kind.layout)
  end,
  tier = "full",
  run = function(p)
    local result, operands = p.call.build(p.call.name, operands_of(p.kind, format_of(p)))
    lp.check(p.gradient and lp.grad(result, operands, common.values(result.dtype)) or result)
  end,
}
