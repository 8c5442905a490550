-- The operators of pointwise.lua at every length, in every layout, in place, and empty.
local lp = require "lp"
local common = require "common"
local pointwise = require "pointwise"
local sizes = require "sizes"

local SHAPE = { 3, 7, 19 }

sizes.sweep("lengths", {
  matrix = { call = pointwise.all, dtype = { "f32", "f16", "bf16" } },
  where = function(p)
    return p.band.most <= 32 or p.dtype == "bf16" and p.band.most % 64 == 0
  end,
  most = 512,
  run = function(p, length)
    local operands = pointwise.operands(p.call, p.dtype, { length })
    if length <= 16 then
      pointwise.check(p.call, operands)
    else
      lp.check(pointwise.apply(p.call, operands))
    end
  end,
})

lp.test "shapes" {
  matrix = {
    call = pointwise.all,
    dtype = common.widths,
    shape = { {}, { 2, 1, 3, 1, 2, 2, 1, 3 }, { 3, 0, 5 }, { 70001 } },
  },
  where = function(p)
    return pointwise.is_defined(p) and (p.dtype ~= "f64" or #p.shape ~= 1)
  end,
  run = function(p)
    local operands = pointwise.operands(p.call, p.dtype, p.shape)
    if p.call.gives == "bool" and #p.shape == 0 then -- so that the one result is true
      operands[2] = lp.input(p.dtype, {}, lp.formats[p.dtype].max)
    end
    pointwise.check(p.call, operands)
  end,
}

-- Each tensor of the call in turn has the layout.
lp.test "layouts" {
  matrix = { call = pointwise.all, dtype = { "f32", "bf16", "e2m1" }, layout = common.layouts },
  where = function(p)
    return p.dtype == "bf16" or common.has({ "offset", "stepped", "transposed" }, p.layout)
  end,
  tier = function(p)
    return p.layout == "transposed" and common.quick_if_bf16(p) or "standard"
  end,
  run = function(p)
    local layout, operands = common.layout(p.layout, SHAPE), pointwise.operands(p.call, p.dtype, SHAPE)
    for chosen = 1, #operands do
      local laid_out = pointwise.operands(p.call, p.dtype, SHAPE, function(i)
        return i == chosen and layout or nil
      end)
      pointwise.check(p.call, laid_out)
    end
    if p.call.has_gradient and p.dtype ~= "e2m1" then
      pointwise.check(p.call, operands, nil, lp.input(p.dtype, SHAPE, lp.uniform(0.5, 2), layout))
    end
  end,
}

lp.test "out" {
  matrix = {
    call = pointwise.all,
    dtype = { "f32", "bf16" },
    layout = { "offset", "padded", "reversed", "transposed" },
  },
  run = function(p)
    local out = lp.empty(p.call.gives or p.dtype, SHAPE, common.layout(p.layout, SHAPE))
    lp.check(pointwise.apply(p.call, pointwise.operands(p.call, p.dtype, SHAPE), out))
  end,
}

-- A kernel of several passes may read its operand again after it has written there.
lp.test "in-place" {
  matrix = { call = pointwise.all, dtype = { "f32", "bf16", "e4m3fn" } },
  where = function(p)
    return not p.call.gives
  end,
  tier = common.quick_if_bf16,
  run = function(p)
    local operands = pointwise.operands(p.call, p.dtype, { 1031 })
    lp.check(pointwise.apply(p.call, operands, operands[#operands]))
  end,
}

lp.test "overlap" {
  matrix = { call = pointwise.all, dtype = { "f32", "bf16" } },
  where = function(p)
    return not p.call.gives
  end,
  run = function(p)
    local shared = lp.input(p.dtype, { 1032 }, pointwise.values(p.call, p.dtype))
    local operands = pointwise.operands(p.call, p.dtype, { 1031 })
    operands[#operands] = shared:view { 1031 }
    lp.may_refuse(function()
      return pointwise.apply(p.call, operands, shared:view({ 1031 }, { offset = 1 }))
    end)
  end,
}

lp.test "wrong-out" {
  matrix = { call = pointwise.all, dtype = { "f32", "bf16" } },
  run = function(p)
    local operands, out = pointwise.operands(p.call, p.dtype, SHAPE), lp.empty(p.call.gives or p.dtype, { 3, 7, 18 })
    lp.rejects("shape", function()
      return pointwise.apply(p.call, operands, out)
    end)
  end,
}
