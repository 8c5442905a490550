-- bmm: formats, a zero in each dimension, layouts, and the broadcasts that it must refuse.
local lp = require "lp"
local common = require "common"

-- A size is B, M, K and N.
local function check(p, size, values)
  local b, m, k, n = table.unpack(size)
  local x = common.input(p.dtype, { b, m, k }, values, common.layout_of(p, "x", { b, m, k }))
  local y = common.input(p.dtype, { b, k, n }, values, common.layout_of(p, "y", { b, k, n }))
  local out = p.tensor == "out" and lp.empty(p.dtype, { b, m, n }, common.layout(p.layout, { b, m, n })) or nil
  common.check_with_gradients(lp.bmm(x, y, { out = out }), { x, y }, values)
end

lp.test "random" {
  matrix = { dtype = common.numbers, m = { 0, 3, 20 } },
  tier = common.quick_if_mainstream,
  run = function(p)
    if p.m == 0 and not lp.formats[p.dtype].has_zero then -- which the gradient of y would be
      lp.check(lp.bmm(lp.input(p.dtype, { 10, 0, 4 }), lp.input(p.dtype, { 10, 4, 5 })))
    else
      check(p, { 10, p.m, 4, 5 }, common.values(p.dtype))
    end
  end,
}

lp.test "sizes" {
  matrix = {
    dtype = common.widths,
    size = {
      { 0, 3, 4, 5 },
      { 1, 0, 3, 2 },
      { 2, 3, 0, 5 },
      { 2, 3, 4, 0 },
      { 1, 1, 1, 1 },
      { 257, 1, 9, 1 },
      { 64, 16, 16, 16 },
      { 3, 35, 70, 33 },
    },
  },
  tier = common.quick_if_mainstream,
  run = function(p)
    check(p, p.size, common.exact_values(p.dtype))
  end,
}

lp.test "layouts" {
  matrix = { dtype = common.training, layout = common.layouts, tensor = { "x", "y", "out" } },
  where = common.can_lay_out,
  run = function(p)
    check(p, { 6, 9, 17, 10 }, common.exact_values(p.dtype))
  end,
}

lp.test "refusals" {
  matrix = { dtype = common.tuned, y = { { 1, 4, 2 }, { 4, 2 }, { 4 }, { 2, 1, 2 }, { 2, 5, 2 }, { 4, 4, 2 } } },
  tier = common.quick_if_mainstream,
  run = function(p)
    lp.rejects("shape", function()
      return lp.bmm(lp.input(p.dtype, { 2, 3, 4 }), lp.input(p.dtype, p.y))
    end)
  end,
}
