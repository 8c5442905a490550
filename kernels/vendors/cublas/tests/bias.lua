-- The library's kernels may read a bias in vectors, so only the aligned one may reach them.
local lp = require "lp"

lp.test "offset" {
  matrix = { elements = { 1, 4, 8 } },
  run = function(p)
    local small, scale = lp.integers(-3, 4), lp.tensor("f32", 2)
    local x, y = lp.input("e4m3fn", { 16, 32 }, small), lp.input("e4m3fn", { 32, 16 }, small, { strides = { 1, 32 } })
    lp.check(lp.scaled_matmul(x, y, scale, scale, { bias = lp.input("bf16", { 16 }, small, { offset = p.elements }) }))
  end,
}
