-- Shapes chosen to reach each way of sharing out a reduction. Every sum has one allowed result.
local lp = require "lp"

local function case(shape, axes)
  return { name = table.concat(shape, "x") .. "-over-" .. table.concat(axes, "."), shape = shape, axes = axes }
end

local cases = {
  case({ 200000 }, { 0 }),
  case({ 100003 }, { 0 }),
  case({ 3, 70000 }, { 1 }),
  case({ 300, 64 }, { 1 }),
  case({ 5000, 24 }, { 0 }),
  case({ 1500, 35 }, { 0 }),
  case({ 3, 2500, 16 }, { 1 }),
  case({ 700, 3, 104 }, { 0, 2 }),
  case({ 3, 4096 }, { 0 }),
}

local function small(dtype, shape)
  return lp.input(dtype, shape, lp.integers(-2, 3))
end

lp.test "floats" {
  matrix = { dtype = { "f64", "f32", "f16", "bf16", "e4m3fn", "e5m2fnuz", "e2m1" }, case = cases },
  run = function(p)
    local x = small(p.dtype, p.case.shape)
    lp.check(x:sum { axes = p.case.axes }, x:sum { axes = p.case.axes, saturate = true })
    local mean = x:mean { axes = p.case.axes }
    lp.check(mean, lp.grad(mean, { x }))
  end,
}

lp.test "integers" {
  matrix = { dtype = { "i64", "u64", "i32", "u4" }, case = cases, saturate = { false, true } },
  run = function(p)
    lp.check(lp.input(p.dtype, p.case.shape, lp.codes()):sum { axes = p.case.axes, saturate = p.saturate })
  end,
}

lp.test "broadcast-gradients" {
  matrix = { dtype = { "f32", "bf16" }, op = { "sub", "mul", "div" }, case = cases },
  run = function(p)
    local shape = { table.unpack(p.case.shape) }
    for _, axis in ipairs(p.case.axes) do
      shape[axis + 1] = 1
    end
    local y = lp.input(p.dtype, shape, 2)
    lp.check(lp.grad(lp[p.op](small(p.dtype, p.case.shape), y), { y }, lp.integers(-2, 3)))
  end,
}

-- Few values make many ties, which must go to the first across lanes and pieces.
lp.test "maxima" {
  matrix = { dtype = { "f64", "bf16", "e3m2", "u64", "i4" }, case = cases, values = { "ties", "codes" } },
  run = function(p)
    local x = lp.input(p.dtype, p.case.shape, p.values == "ties" and lp.integers(0, 3) or lp.codes())
    lp.check(x:max { axes = p.case.axes }, x:argmax { axes = p.case.axes })
  end,
}
