-- Cases that zeros.c must find.
local lp = require "lp"

-- The pair is too large for a witness, so the allowed range around the exact 1 takes in 0.
local function loose()
  return lp.tensor("f32", { 2 ^ 30, 1, -2 ^ 30 })
end

lp.test "alone" {
  run = function()
    lp.check(loose():sum())
  end,
}

lp.test "beside-a-tight-node" {
  run = function()
    lp.check(-loose(), loose():sum())
  end,
}

lp.test "beside-a-tight-result" {
  run = function()
    local x, y = lp.input("f32", { 3 }), lp.input("f32", { 1 })
    lp.check(lp.grad(x + y, { x, y }, loose()))
  end,
}

-- This one is not loose, but its exact result rounds to zero.
lp.test "underflow" {
  run = function()
    lp.check(lp.tensor("e2m1", { 1, 0, 0, 0, 0 }):mean())
  end,
}
