-- Offsets that outgrow 32 bits, counted in bytes or in elements.
local lp = require "lp"
local calls = require "calls"
local common = require "common"

-- Two rows that lie far apart reach such offsets with little to compute.
local function far_apart(dtype, bytes)
  return { strides = { bytes * 8 // lp.formats[dtype].bits + 64, 1 } }
end

local function check_far_operands(dtype, bytes)
  local layout = far_apart(dtype, bytes)
  local x = lp.input(dtype, { 2, 32 }, lp.integers(1, 4), layout)
  local transposed = x:view({ 32, 2 }, { strides = { 1, layout.strides[1] } })
  lp.check(x:cast("f16"), x * x, x:sum { axes = { 0 } }, lp.matmul(x, transposed, { dtype = "f32" }))
end

-- In bf16 only the bytes pass 2^31, and in e4m3fn the elements do too.
lp.test "large-strides" {
  matrix = { dtype = { "bf16", "e4m3fn" } },
  run = function(p)
    check_far_operands(p.dtype, 1 << 31)
  end,
}

lp.test "unsigned" {
  matrix = { dtype = { "f32", "f16", "bf16", "e4m3fn" } },
  tier = "full",
  run = function(p)
    check_far_operands(p.dtype, 1 << 32)
  end,
}

lp.test "far-outputs" {
  matrix = { call = calls.all, dtype = { "bf16" } },
  where = calls.is_defined,
  tier = "full",
  run = function(p)
    calls.check(p.call, p.dtype, calls.resize(calls.aligned, "m", 2), {
      layout = function(tensor, shape)
        if tensor == "out" then
          local layout = common.layout("pitched", shape)
          layout.strides[1] = far_apart(p.call.to and p.call.to(p.dtype) or p.dtype, 1 << 31).strides[1]
          return layout
        end
      end,
    })
  end,
}
