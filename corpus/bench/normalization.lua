-- Softmax and the norms, for `lprun bench`: attention's rows, a model's width, and a vocabulary.
local lp = require "lp"
local rows = require "rows"

local shapes = { { 32768, 128 }, { 4096, 4096 }, { 64, 131072 } }

lp.test "forward" {
  matrix = { op = { "softmax", "layer_norm", "rms_norm" }, dtype = { "f32", "bf16" }, shape = shapes },
  tier = "full",
  run = function(p)
    rows.check(p.op, lp.input(p.dtype, p.shape, lp.normal(0, 1)), nil, false)
  end,
}
