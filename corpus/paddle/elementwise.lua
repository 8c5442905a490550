-- After PaddlePaddle's tests of low-precision elementwise arithmetic.
local lp = require "lp"

lp.test "chain" {
  matrix = { dtype = { "f16", "bf16", "f32" }, fuse = { false, true } },
  tier = "quick",
  fuse = function(p)
    return p.fuse
  end,
  run = function(p)
    local x = lp.input(p.dtype, { 2048 }, lp.uniform(1e-5, 1)) + 1
    local y = lp.input(p.dtype, { 2048 }, lp.uniform(1e-5, 1))
    lp.check((x + y) * (x - y))
  end,
}

-- Paddle switched off the gradient tests of the broadcast shape.
lp.test "bf16-mul" {
  matrix = { x = { { 100 }, { 1, 2, 3, 100 } }, gradients = { "both", "x", "y" } },
  tier = "quick",
  run = function(p)
    local x, y = lp.input("bf16", p.x, lp.uniform(0, 1)), lp.input("bf16", { 100 }, lp.uniform(0, 1))
    local out = lp.mul(x, y, { align = -1 })
    local wanted = ({ both = { x, y }, x = { x }, y = { y } })[p.gradients]
    lp.check(out, lp.grad(out, wanted, lp.input("bf16", p.x, lp.uniform(0, 1))))
  end,
}
