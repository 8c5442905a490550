-- After PaddlePaddle's test of fp8 products into f16.
local lp = require "lp"

local function operand(p)
  local largest = lp.formats[p.dtype].max
  local values = p.values == "unit" and lp.uniform(0, 1) or lp.normal(0, largest / 2)
  return lp.input("f32", { 64, 64 }, values):clip({ min = -largest, max = largest }):cast(p.dtype)
end

lp.test "beside-f16" {
  -- Wide values reach the clip, and many of their products overflow f16.
  matrix = { dtype = { "e4m3fn", "e5m2" }, values = { "unit", "wide" } },
  tier = "quick",
  run = function(p)
    local x, y = operand(p), operand(p)
    lp.check(lp.matmul(x, y, { dtype = "f16" }), lp.matmul(x:cast("f16"), y:cast("f16")))
  end,
}
