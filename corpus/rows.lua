-- What the cases of softmax and the norms share.
local lp = require "lp"
local common = require "common"

local rows = {}

rows.softmaxes = { "softmax", "log_softmax" }
rows.norms = { "layer_norm", "rms_norm" }
rows.all = common.join(rows.softmaxes, rows.norms)
-- The reference is slower on f64, which therefore gets the smaller cases only.
rows.fast = { "f32", "f16", "bf16" }

function rows.is_norm(op)
  return common.has(rows.norms, op)
end

-- x, and for a norm all the operands that it can take. `layout(name, shape)` is optional.
function rows.operands(op, x, axis, layout)
  axis = axis or -1
  local shape, operands = { x.shape[axis < 0 and #x.shape + axis + 1 or axis + 1] }, { x }
  if rows.is_norm(op) then
    operands[2] = lp.input(x.dtype, shape, lp.uniform(0.5, 2), layout and layout("weight", shape))
  end
  if op == "layer_norm" then
    operands[3] = lp.input(x.dtype, shape, lp.uniform(-1, 1), layout and layout("bias", shape))
  end
  return operands
end

function rows.apply(op, operands, attributes)
  return lp[op](table.unpack(common.join(operands, { attributes or {} })))
end

-- Checks a call with all its operands, and all their gradients unless `upstream` is false.
function rows.check(op, x, attributes, upstream)
  local operands = rows.operands(op, x, attributes and attributes.axis)
  local out = rows.apply(op, operands, attributes)
  lp.check(out)
  if upstream ~= false and common.wants_gradients then
    lp.check(lp.grad(out, operands, upstream or common.values(x.dtype)))
  end
end

-- Attributes. In a row of one or two, only eps keeps a norm's gradient from vanishing.
function rows.along(op, axis, length)
  return { axis = axis, eps = rows.is_norm(op) and length <= 2 and 2 ^ -10 or nil }
end

return rows
