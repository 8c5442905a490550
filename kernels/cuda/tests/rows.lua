-- Rows for one thread, a warp and a block, in runs and by elements, along and across memory.
local lp = require "lp"

local function case(shape, axis)
  return { name = table.concat(shape, "x") .. "-along-" .. axis, shape = shape, axis = axis }
end

lp.test "teams" {
  matrix = {
    dtype = { "f64", "f32", "bf16", "e4m3fn", "e2m3" },
    op = { "softmax", "log_softmax", "layer_norm", "rms_norm" },
    case = { case({ 300, 8 }, 1), case({ 19, 264 }, 1), case({ 19, 131 }, 1), case({ 2, 8200 }, 1),
      case({ 70, 40 }, 0), case({ 2, 300, 3 }, 1), case({ 16000, 3 }, 1) },
  },
  run = function(p)
    local operands = { lp.input(p.dtype, p.case.shape, lp.normal(1, 2)) }
    for i = 2, p.op == "layer_norm" and 3 or p.op == "rms_norm" and 2 or 1 do
      operands[i] = lp.input(p.dtype, { p.case.shape[p.case.axis + 1] })
    end
    local y = lp[p.op](operands[1], { axis = p.case.axis, weight = operands[2], bias = operands[3] })
    lp.check(y, lp.grad(y, operands, lp.normal(0, 1)))
  end,
}
