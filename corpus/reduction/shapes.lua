-- sum and mean over every choice of axes and shape.
local lp = require "lp"
local common = require "common"
local sizes = require "sizes"

local operators = { "sum", "mean" }

local function axes(...)
  local list = { ... }
  return { name = #list == 0 and "none" or table.concat(list, "_"), list = list }
end

local function check(p, shape, attributes)
  local values = common.is_float(p.dtype) and common.exact_values(p.dtype) or common.values(p.dtype)
  -- Of both signs, a mean would round to zero in the narrowest formats.
  local x = lp.input(p.dtype, shape, p.op == "mean" and lp.formats[p.dtype].bits < 8 and lp.integers(0, 4) or values)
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
  tier = function(p)
    return p.keepdims == (p.op == "sum") and common.quick_if_bf16(p) or "standard"
  end,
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

-- One call for each set of axes. Many terms meet in each, so that a narrow sum shows.
lp.test "every-set-of-axes" {
  matrix = { op = operators, dtype = common.training, rank = { 2, 3, 4, 5, 6, 7, 8 }, first = { "kept", "summed" } },
  where = function(p)
    return p.rank <= 5 or p.dtype == "bf16"
  end,
  run = function(p)
    local shape, count = sizes.of_rank(p.rank)
    local x = lp.input(p.dtype, shape, lp.witness.terms(p.dtype, count))
    for set = p.first == "kept" and 0 or 1, (1 << p.rank) - 1, 2 do
      local list = {}
      for axis = 0, p.rank - 1 do
        list[#list + 1] = set >> axis & 1 == 1 and axis or nil
      end
      common.check_with_gradients(lp[p.op](x, { axes = list }), { x })
    end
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
