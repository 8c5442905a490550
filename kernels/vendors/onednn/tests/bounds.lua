-- Crossed bounds that rounding makes equal. oneDNN must see them crossed, or not at all.
local lp = require "lp"

lp.test "crossed" {
  matrix = { dtype = { "f32", "bf16" }, bit = { 20, 40 } },
  run = function(p)
    lp.rejects("attribute", function()
      return lp.input(p.dtype, { 9 }):clip { min = 1 + 2 ^ -p.bit, max = 1 }
    end)
  end,
}
