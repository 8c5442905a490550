-- max and argmax.
local lp = require "lp"
local common = require "common"
local sizes = require "sizes"

local operators = { "max", "argmax" }

-- Ties are common, so that the first must be told from the others, and no maximum is zero.
local function tied(dtype, shape, layout)
  local is_narrow = lp.formats[dtype].bits < 8
  return lp.input(dtype, shape, is_narrow and lp.integers(1, 7) or lp.integers(1, 17), layout)
end

local function subsets(rank)
  local list = {}
  for bits = 0, (1 << rank) - 1 do
    local axes = {}
    for axis = 0, rank - 1 do
      axes[#axes + 1] = bits >> axis & 1 == 1 and axis or nil
    end
    list[#list + 1] = { name = bits == 0 and "none" or table.concat(axes, "_"), list = axes }
  end
  return list
end

lp.test "axes" {
  matrix = {
    op = operators,
    dtype = { "f32", "bf16", "e4m3fn", "i32" },
    axes = common.join(subsets(4), { { name = "all" }, { name = "-1_0", list = { -1, 0 } } }),
    keepdims = { false, true },
  },
  defaults = { keepdims = false },
  where = function(p)
    return (not p.keepdims or p.dtype == "f32") and (p.op == "max" or p.axes.name ~= "none")
  end,
  tier = common.quick_if_bf16,
  run = function(p)
    local x = lp.input(p.dtype, { 3, 4, 5, 19 }, common.values(p.dtype))
    lp.check(lp[p.op](x, { axes = p.axes.list, keepdims = p.keepdims }))
  end,
}

lp.test "values" {
  matrix = { op = operators, dtype = common.numbers, axis = { 0, 1 } },
  tier = function(p)
    return p.axis == 1 and common.quick_if_mainstream(p) or "standard"
  end,
  run = function(p)
    local shape = p.axis == 0 and { 5, 1031 } or { 1031, 5 }
    for _, values in ipairs { lp.codes(), lp.edges() } do
      lp.check(lp[p.op](lp.input(p.dtype, shape, values), { axes = p.axis }))
    end
    lp.check(lp[p.op](tied(p.dtype, { 67, 67 }), { axes = p.axis }))
  end,
}

-- A maximum that starts from zero, or from a finite value, is too high for these.
lp.test "least-values" {
  matrix = { op = operators, dtype = common.join(common.signed_floats, { "i64", "i32", "i8" }), axis = { 0, 1 } },
  tier = common.quick_if_mainstream,
  run = function(p)
    local format = lp.formats[p.dtype]
    local least = format.has_infinity and -math.huge or format.min
    for _, length in ipairs { 2, 67 } do
      local x = lp.input(p.dtype, p.axis == 0 and { length, 35 } or { 35, length }, least)
      for line, value in ipairs { -1, format.min } do
        x = x:with(p.axis == 0 and { -1, line } or { line, -1 }, value)
      end
      lp.check(lp[p.op](x, { axes = p.axis }))
    end
  end,
}

-- Line i has its one peak, or its first NaN, at place i, and another at the end.
lp.test "every-place" {
  matrix = { op = operators, dtype = common.training, axis = { 0, 1 }, peak = { "high", "nan" } },
  run = function(p)
    local side, peak = 131, p.peak == "nan" and 0 / 0 or 9
    local x = lp.input(p.dtype, { side, side }, lp.uniform(-4, 4))
    for i = 0, side - 1 do
      x = x:with({ i, i }, peak)
    end
    lp.check(lp[p.op](x, { axes = p.axis }), lp[p.op](x:with(common.slice(p.axis, -1), peak), { axes = p.axis }))
  end,
}

-- The first line peaks at its end, and the second at its start.
sizes.sweep("lengths", {
  matrix = { op = operators, dtype = { "f32", "bf16" }, axis = { 0, 1 } },
  where = function(p)
    return p.band.most <= 32 or p.dtype == "bf16" and (p.axis == 1 or p.band.most > 128)
  end,
  most = 4096,
  run = function(p, length)
    local x = lp.input(p.dtype, p.axis == 0 and { length, 3 } or { 3, length }, lp.uniform(-8, -1))
    x = x:with(p.axis == 0 and { -1, 0 } or { 0, -1 }, -0.5):with(p.axis == 0 and { 0, 1 } or { 1, 0 }, -0.5)
    lp.check(lp[p.op](x, { axes = p.axis }))
  end,
})

-- Threads and blocks each take a piece, and their ties must still go to the first. The last place is past 2^24,
-- where an f32 cannot count.
lp.test "long-large" {
  matrix = { op = operators, dtype = { "f32", "bf16", "i8" }, length = { 200003, (1 << 24) + 3 } },
  run = function(p)
    local x = tied(p.dtype, { p.length })
    lp.check(lp[p.op](x:with({ p.length // 3 }, 32):with({ -9 }, 32)), lp[p.op](x:with({ -2 }, 32)))
  end,
}

lp.test "layouts" {
  matrix = { op = operators, dtype = { "f32", "bf16", "e2m1" }, layout = common.layouts },
  run = function(p)
    local shape = { 3, 7, 21 }
    local x = tied(p.dtype, shape, common.layout(p.layout, shape))
    lp.check(lp[p.op](x, { axes = 1 }), lp[p.op](x, { axes = 2 }), lp[p.op](x))
    if common.has(common.output_layouts, p.layout) then
      local out = lp.empty(p.op == "max" and p.dtype or "i64", { 3, 7 }, common.layout(p.layout, { 3, 7 }))
      lp.check(lp[p.op](tied(p.dtype, shape), { axes = 2, out = out }))
    end
  end,
}

lp.test "no-lines" {
  matrix = { op = operators, dtype = { "f32", "bf16" } },
  run = function(p)
    lp.check(lp[p.op](lp.input(p.dtype, { 0, 5 }), { axes = 1 }))
  end,
}

local refusals = {
  { name = "empty-axis", kind = "shape", shape = { 3, 0 }, axes = { 1 } },
  { name = "empty", kind = "shape", shape = { 0 } },
  { name = "past-the-end", kind = "attribute", shape = { 3, 4 }, axes = { 2 } },
  { name = "before-the-start", kind = "attribute", shape = { 3, 4 }, axes = { -3 } },
  { name = "twice", kind = "attribute", shape = { 3, 4 }, axes = { 1, -1 } },
}

lp.test "refusals" {
  matrix = { op = operators, dtype = { "f32", "bf16" }, call = refusals },
  tier = common.quick_if_bf16,
  run = function(p)
    lp.rejects(p.call.kind, function()
      return lp[p.op](lp.input(p.dtype, p.call.shape), { axes = p.call.axes })
    end)
  end,
}

lp.test "known-answers" {
  tier = "quick",
  run = function()
    local nan, inf = 0 / 0, math.huge
    local x = lp.tensor("f32", { { -inf, -inf, -inf }, { 1, nan, nan }, { -0.0, 0, -1 }, { 2, 5, 5 } })
    lp.expect(x:max { axes = 1 }, lp.tensor("f32", { -inf, nan, 0, 5 }))
    lp.expect(x:argmax { axes = 1 }, lp.tensor("i64", { 0, 1, 0, 1 }))
    lp.expect(x:argmax(), lp.tensor("i64", 4))
  end,
}
