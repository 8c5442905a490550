-- One description of every operator, for the tests that treat them all alike.
--
-- A shape is spelled in the letters of a size: b for batch, m for rows, k for the summed axis and n for
-- columns. A letter that the size lacks is left out, and 1 stands for itself.
local lp = require "lp"
local common = require "common"

local calls = {}

-- `from` and `to` give the formats of the operands and the result, where they are not the test's `dtype`.
calls.casts = {}
for _, partner in ipairs { "f32", "f16", "bf16" } do
  local function other()
    return partner
  end
  table.insert(calls.casts, { name = "cast-to-" .. partner, op = "cast", x = "bmn", out = "bmn", to = other })
  table.insert(calls.casts, { name = "cast-from-" .. partner, op = "cast", x = "bmn", out = "bmn", from = other })
end

calls.unary = {
  { name = "neg", op = "neg", x = "bmn", out = "bmn" },
  { name = "clip", op = "clip", x = "bmn", out = "bmn", attributes = { min = -1, max = 2 } },
}

calls.binary, calls.broadcasts = {}, {}
for _, op in ipairs(common.binary) do
  table.insert(calls.binary, { name = op, op = op, x = "bmn", y = "bmn", out = "bmn" })
  table.insert(calls.broadcasts, { name = op .. "-row", op = op, x = "bmn", y = "n", out = "bmn" })
  table.insert(calls.broadcasts, { name = op .. "-column", op = op, x = "bmn", y = "bm1", out = "bmn" })
end

calls.reductions = {}
for _, op in ipairs { "sum", "mean" } do
  local rows, columns = { axes = { -1 } }, { axes = { -2 } }
  table.insert(calls.reductions, { name = op .. "-rows", op = op, x = "bmk", out = "bm", attributes = rows })
  table.insert(calls.reductions, { name = op .. "-columns", op = op, x = "bkn", out = "bn", attributes = columns })
end

calls.matmul = { name = "matmul", op = "matmul", x = "mk", y = "kn", out = "mn", to = common.product_format }
calls.bmm = { name = "bmm", op = "bmm", x = "bmk", y = "bkn", out = "bmn", to = common.product_format }
calls.products = {
  calls.matmul,
  calls.bmm,
  { name = "matvec", op = "matmul", x = "bmk", y = "bk1", out = "bm1", to = common.product_format },
  { name = "vecmat", op = "matmul", x = "k", y = "bkn", out = "bn", to = common.product_format },
}

calls.elementwise = common.join(calls.unary, calls.binary)
calls.sums = common.join(calls.reductions, calls.products)
calls.all = common.join(calls.casts, calls.elementwise, calls.sums)

-- One size that leaves a tail in every loop, and one that leaves none.
calls.ragged = { b = 3, m = 7, k = 21, n = 19 }
calls.aligned = { b = 2, m = 16, k = 32, n = 16 }

function calls.resize(size, letter, length)
  local changed = { b = size.b, m = size.m, k = size.k, n = size.n }
  changed[letter] = length
  return changed
end

function calls.shape(letters, size)
  local shape = {}
  for letter in letters:gmatch "." do
    shape[#shape + 1] = letter == "1" and 1 or size[letter]
  end
  return shape
end

function calls.has_gradients(dtype)
  return common.has(common.training, dtype)
end

-- A `where` function for the axes `call` and `dtype`, and for `tensor` and `axis` if the test has them.
function calls.is_defined(p)
  local call = p.call
  return (call.op ~= "mean" or common.is_float(p.dtype))
    and not (call.from and call.from() == p.dtype) -- the same as the cast to that format
    and (p.tensor ~= "y" or call.y ~= nil)
    and (p.tensor ~= "upstream" or calls.has_gradients(p.dtype))
    and (not p.axis or (call.x .. call.out):find(p.axis) ~= nil)
end

-- Values that leave each element of the result, and of its gradients, one allowed value.
local function tight_values(call, dtype, size)
  if lp.formats[dtype].bits < 8 and call.op ~= "sum" and common.has(calls.sums, call) then
    return lp.integers(1, 4) -- of both signs, a mean would round to zero
  elseif call.op == "sum" or call.op == "mean" then
    return common.dense_values(dtype, "terms", size.k)
  elseif not call.y or call.y == call.out then
    return common.values(dtype)
  end
  local longest = math.max(size.k or 1, size.n or 1, (size.b or 1) * (size.m or 1), (size.b or 1) * (size.n or 1))
  return common.dense_values(dtype, "factors", longest)
end

local function result_format(call, dtype)
  return call.to and call.to(dtype) or dtype
end

local function layout(options, tensor, shape)
  return options.layout and options.layout(tensor, shape)
end

-- Returns the list of a call's operands. For `options`, see calls.check.
function calls.operands(call, dtype, size, options)
  options = options or {}
  local from, operands = call.from and call.from() or dtype, {}
  for i, tensor in ipairs { "x", call.y and "y" } do
    local shape = calls.shape(call[tensor], size)
    local values = options[tensor .. "_values"]
      or options.values
      or call.op == "div" and tensor == "y" and common.divisors(from)
      or call.from and not common.is_float(dtype) and lp.uniform(0, 7)
      or tight_values(call, from, size)
    operands[i] = lp.input(from, shape, values, layout(options, tensor, shape))
  end
  return operands
end

-- Returns the result. `attributes` add to the call's own.
function calls.apply(call, dtype, operands, attributes)
  local merged = {}
  for _, source in ipairs { call.attributes or {}, attributes or {} } do
    for name, value in pairs(source) do
      merged[name] = value
    end
  end
  local x, y = operands[1], operands[2]
  if call.op == "cast" then
    return x:cast(result_format(call, dtype), merged)
  end
  merged.dtype = call.to and call.to(dtype)
  if y then
    return lp[call.op](x, y, merged)
  end
  return lp[call.op](x, merged)
end

-- A place for the result that already holds `values`, or else nothing.
function calls.output(call, dtype, shape, values, out_layout)
  local to = result_format(call, dtype)
  return values and lp.input(to, shape, values, out_layout) or lp.empty(to, shape, out_layout)
end

-- Checks one call. `options` may hold:
--   values                 a generator for the operands and the upstream value
--   x_values, y_values     one for a single operand
--   layout(tensor, shape)  the layout of "x", "y", "out" or "upstream", or nil
--   gradients              true to check those too, in the formats that are trained in
function calls.check(call, dtype, size, options)
  options = options or {}
  local operands, shape = calls.operands(call, dtype, size, options), calls.shape(call.out, size)
  local out_layout = layout(options, "out", shape)
  local out = out_layout and calls.output(call, dtype, shape, nil, out_layout)
  local result = calls.apply(call, dtype, operands, { out = out })
  lp.check(result)
  if options.gradients and calls.has_gradients(dtype) then
    local values = options.values or tight_values(call, result.dtype, size)
    lp.check(lp.grad(result, operands, lp.input(result.dtype, shape, values, layout(options, "upstream", shape))))
  end
end

return calls
