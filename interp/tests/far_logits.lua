-- Logits far below the maximum add next to nothing, and yet decide which way a tie rounds.
local lp = require "lp"

local function expect_gradient(op, dtype, logits, upstream, known)
  local x = lp.tensor(dtype, logits)
  lp.expect(lp.grad(lp[op](x), { x }, lp.tensor(dtype, upstream))[1], lp.tensor(dtype, known))
end

-- At the peak this is g - 2^-11 / S, just above a tie.
lp.test "lone-peak" {
  matrix = { depth = { 900, 5000, 60000 } },
  run = function(p)
    local upstream = { 1 + 17 / 1024, -1 - 17 / 1024, 2 ^ -11 }
    expect_gradient("log_softmax", "f16", { 0, -p.depth, -p.depth }, upstream, upstream)
  end,
}

-- At the peaks this is about ±(1 + 2^-8) / 4, and the nearer far logit pushes against its upstream value.
lp.test "two-peaks" {
  matrix = { depth = { 1024, 2048, 4096, 1 << 20, 2 ^ 100 }, push = { -4, 4 } },
  run = function(p)
    local low, high = 1 / 4, (1 + 2 ^ -7) / 4
    expect_gradient("softmax", "bf16", { 0, 0, -p.depth, -2 * p.depth }, { 1, -2 ^ -8, p.push, -1024 * p.push },
      p.push < 0 and { high, -low, 0, 0 } or { low, -high, 0, 0 })
  end,
}
