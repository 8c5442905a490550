-- sum and mean over every choice of axes, shape and layout.
local lp = require "lp"
local common = require "common"

local operators = { "sum", "mean" }

local function axes(...)
  local list = { ... }
  return { name = #list == 0 and "none" or table.concat(list, "_"), list = list }
end

local function check(p, shape, attributes, layout)
  local x = lp.input(p.dtype, shape, common.exact_values(p.dtype), layout)
  common.check_with_gradients(lp[p.op](x, attributes), { x })
end

lp.test "axes" {
  matrix = {
    op = operators,
    dtype = { "f32", "bf16", "e4m3fn", "i32" },
    shape = { { 4, 5, 19 }, { 1, 5, 1 }, { 0, 3, 4 }, { 2, 0, 4 }, { 2, 3, 0 } },
    axes = { { name = "all" }, axes(), axes(0), axes(1), axes(-1), axes(0, 1), axes(2, 0), axes(-2, -1) },
    keepdims = { false, true },
  },
  defaults = { keepdims = false },
  where = common.can_reduce,
  tier = common.quick_if_bf16,
  run = function(p)
    check(p, p.shape, { axes = p.axes.list, keepdims = p.keepdims })
  end,
}

lp.test "ranks" {
  matrix = { op = operators, dtype = common.widths, rank = { 0, 1, 2, 3, 4, 5, 6, 7, 8 } },
  where = common.can_reduce,
  run = function(p)
    local shape, alternate = {}, {}
    for axis = 1, p.rank do
      shape[axis] = 2 + axis % 2
      alternate[(axis + 1) // 2] = axis - 1
    end
    check(p, shape, {})
    check(p, shape, { axes = alternate })
  end,
}

lp.test "layouts" {
  matrix = { op = operators, dtype = common.widths, layout = common.layouts, tensor = { "x", "out" }, axis = { 0, 2 } },
  where = function(p)
    return common.can_reduce(p) and common.can_lay_out(p)
  end,
  tier = common.quick_if_bf16,
  run = function(p)
    local shape, reduced = { 18, 5, 18 }, p.axis == 0 and { 5, 18 } or { 18, 5 }
    local out = lp.empty(p.dtype, reduced, common.layout_of(p, "out", reduced))
    check(p, shape, { axes = { p.axis }, out = out }, common.layout_of(p, "x", shape))
  end,
}

lp.test "bad-axes" {
  matrix = { op = operators, dtype = common.training, axes = { axes(2), axes(-3), axes(0, 0), axes(1, -1) } },
  tier = common.quick_if_mainstream,
  run = function(p)
    lp.rejects("attribute", function()
      return lp[p.op](lp.input(p.dtype, { 2, 3 }), { axes = p.axes.list })
    end)
  end,
}
