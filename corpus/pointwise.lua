-- One description of the pointwise operators that calls.lua leaves out, for the tests that treat them alike.
local lp = require "lp"
local common = require "common"

local pointwise = {}

local function activation(op, name, attributes)
  local is_positive = op == "log" or op == "rsqrt"
  return { name = name or op, op = op, attributes = attributes, is_positive = is_positive, has_gradient = true }
end

pointwise.functions = {}
for _, op in ipairs { "exp", "log", "rsqrt", "tanh", "erf", "sigmoid", "silu", "gelu" } do
  table.insert(pointwise.functions, activation(op))
end
table.insert(pointwise.functions, activation("gelu", "gelu-tanh", { approximate = "tanh" }))
pointwise.activations = common.join(pointwise.functions, { activation "relu" })

pointwise.comparisons = { "eq", "ne", "lt", "le", "gt", "ge" }

-- `operands` has a letter for each: v for values, c for a condition and r for random bits.
pointwise.all = common.join(pointwise.activations, {
  { name = "abs", op = "abs", has_integers = true },
  { name = "sqrt", op = "sqrt", is_positive = true },
  { name = "fma", op = "fma", operands = "vvv", has_integers = true },
  { name = "minimum", op = "minimum", operands = "vv", has_integers = true },
  { name = "maximum", op = "maximum", operands = "vv", has_integers = true },
  { name = "le", op = "le", operands = "vv", has_integers = true, gives = "bool" },
  { name = "ne", op = "ne", operands = "vv", has_integers = true, gives = "bool" },
  { name = "where", op = "where", operands = "cvv", has_integers = true },
  { name = "stochastic", op = "stochastic_cast", operands = "vr", gives = "e2m3", attributes = { dtype = "e2m3" } },
})

-- A `where` function for the axes `call` and `dtype`.
function pointwise.is_defined(p)
  return p.call.has_integers or p.call.op == "relu" or common.is_float(p.dtype)
end

-- Values where the call is neither flat nor undefined.
function pointwise.values(call, dtype)
  if call.is_positive then
    return lp.uniform(0.5, 6)
  end
  return common.is_float(dtype) and lp.normal(0.25, 1.5) or common.values(dtype)
end

-- `layout(i)`, if given, is that of operand i. Values that lie alone are positive, so that no result is just zero.
function pointwise.operands(call, dtype, shape, layout)
  local operands = {}
  for letter in (call.operands or "v"):gmatch "." do
    local own = layout and layout(#operands + 1)
    operands[#operands + 1] = letter == "c" and lp.input("bool", shape, lp.codes(), own)
      or letter == "r" and lp.input("u32", shape, lp.codes(), own)
      or common.input(dtype, shape, pointwise.values(call, dtype), own)
  end
  return operands
end

function pointwise.apply(call, operands, out)
  local attributes = { out = out }
  for name, value in pairs(call.attributes or {}) do
    attributes[name] = value
  end
  return lp[call.op](table.unpack(common.join(operands, { attributes })))
end

-- Checks the call and, in the formats that are trained in, any gradient. `upstream` is a tensor or a generator.
function pointwise.check(call, operands, out, upstream)
  local result = pointwise.apply(call, operands, out)
  lp.check(result)
  if call.has_gradient and common.wants_gradients and common.has(common.training, result.dtype) then
    lp.check(lp.grad(result, operands, upstream or lp.uniform(0.5, 2)))
  end
end

return pointwise
