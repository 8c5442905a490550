-- After PaddlePaddle's tests of bmm.
local lp = require "lp"
local common = require "common"

local function operands(dtype, m)
  return lp.input(dtype, { 10, m, 4 }, lp.uniform(0, 1)), lp.input(dtype, { 10, 4, 5 }, lp.uniform(0, 1))
end

lp.test "gradients" {
  matrix = { dtype = common.training, m = { 0, 3 } },
  tier = "quick",
  run = function(p)
    local x, y = operands(p.dtype, p.m)
    local out = lp.bmm(x, y)
    lp.check(out, lp.grad(out, { x, y }))
  end,
}

lp.test "through-mean" {
  matrix = { dtype = common.training },
  tier = "quick",
  run = function(p)
    local x, y = operands(p.dtype, 3)
    local loss = lp.bmm(x, y):mean()
    lp.check(loss, lp.grad(loss, { x, y }))
  end,
}

lp.test "into-out" {
  matrix = { dtype = common.training },
  tier = "quick",
  run = function(p)
    local x, y = operands(p.dtype, 3)
    local loss = lp.bmm(x, y, { out = lp.empty(p.dtype, { 10, 3, 5 }) }):mean()
    lp.check(loss, lp.grad(loss, { x, y }))
  end,
}

lp.test "known-answer" {
  matrix = { dtype = common.training },
  tier = "quick",
  run = function(p)
    local x = lp.tensor(p.dtype, { { { 1, 1, 1 }, { 2, 2, 2 } }, { { 3, 3, 3 }, { 4, 4, 4 } } })
    local y = lp.tensor(p.dtype, { { { 1, 1 }, { 2, 2 }, { 3, 3 } }, { { 4, 4 }, { 5, 5 }, { 6, 6 } } })
    lp.expect(lp.bmm(x, y), lp.tensor(p.dtype, { { { 6, 6 }, { 12, 12 } }, { { 45, 45 }, { 60, 60 } } }))
  end,
}

lp.test "refusals" {
  matrix = { dtype = common.training, y = { { 2, 2, 4 }, { 2, 2, 2, 2 }, { 3, 4, 2 } } },
  tier = "quick",
  run = function(p)
    lp.rejects("shape", function()
      return lp.bmm(lp.input(p.dtype, { 2, 3, 4 }), lp.input(p.dtype, p.y))
    end)
  end,
}
