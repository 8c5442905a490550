-- matmul: formats, shapes, batch broadcasting, layouts and refusals.
local lp = require "lp"
local common = require "common"

local shapes = common.shapes

local function check(p, x_shape, y_shape, values, attributes)
  local x = common.input(p.dtype, x_shape, values, common.layout_of(p, "x", x_shape))
  local y = common.input(p.dtype, y_shape, values, common.layout_of(p, "y", y_shape))
  local out = lp.matmul(x, y, attributes)
  common.check_with_gradients(out, { x, y }, out.dtype == p.dtype and values or nil)
end

lp.test "random" {
  matrix = { dtype = common.numbers, size = { { 5, 7, 3 }, { 48, 64, 32 }, { 70, 131, 45 } } },
  tier = common.quick_if_mainstream,
  run = function(p)
    local m, k, n = table.unpack(p.size)
    check(p, { m, k }, { k, n }, common.values(p.dtype))
  end,
}

lp.test "large" {
  matrix = { dtype = { "f32", "f16", "bf16", "e4m3fn", "i8" } },
  run = function(p)
    local x, y = lp.input(p.dtype, { 389, 515 }, common.values(p.dtype)), lp.input(p.dtype, { 515, 401 })
    lp.check(lp.matmul(x, y, { dtype = ({ e4m3fn = "f16", i8 = "i32" })[p.dtype] }))
  end,
}

lp.test "result-formats" {
  matrix = {
    dtype = common.join(common.training, { "e4m3fn", "e5m2", "e2m1", "i8", "u8", "i4" }),
    to = { "f64", "f32", "f16", "bf16", "e4m3fn", "e5m2", "i32", "i16", "i8" },
    saturate = { false, true },
  },
  defaults = { saturate = false },
  where = function(p)
    return common.is_float(p.dtype) == common.is_float(p.to)
  end,
  tier = common.quick_if_mainstream,
  run = function(p)
    -- The sums reach past the ends of e4m3fn and of i8.
    check(p, { 16, 32 }, { 32, 16 }, lp.integers(-16, 17), { dtype = p.to, saturate = p.saturate })
  end,
}

lp.test "shapes" {
  matrix = {
    dtype = common.widths,
    shapes = {
      shapes({ 1, 1 }, { 1, 1 }),
      shapes({ 19 }, { 19 }),
      shapes({ 19 }, { 19, 5 }),
      shapes({ 5, 19 }, { 19 }),
      shapes({ 19 }, { 2, 3, 19, 5 }),
      shapes({ 2, 3, 5, 19 }, { 19 }),
      shapes({ 4, 5, 6 }, { 6, 7 }),
      shapes({ 5, 6 }, { 4, 6, 7 }),
      shapes({ 3, 1, 17, 6 }, { 1, 4, 6, 18 }),
      shapes({ 2, 1, 2, 1, 2, 1, 3, 4 }, { 2, 1, 2, 1, 2, 4, 3 }),
      shapes({ 0, 4 }, { 4, 5 }),
      shapes({ 16, 0 }, { 0, 16 }),
      shapes({ 3, 4 }, { 4, 0 }),
      shapes({ 0, 3, 4 }, { 4, 5 }),
      shapes({ 0 }, { 0 }),
    },
  },
  tier = common.quick_if_mainstream,
  run = function(p)
    check(p, p.shapes.x, p.shapes.y, common.exact_values(p.dtype))
  end,
}

lp.test "layouts" {
  matrix = {
    dtype = common.widths,
    layout = common.layouts,
    tensor = { "x", "y", "out" },
    size = { { 5, 7, 3 }, { 33, 40, 48 } },
  },
  where = common.can_lay_out,
  tier = function(p)
    return p.size[1] > 5 and common.quick_if_bf16(p) or "standard"
  end,
  run = function(p)
    local m, k, n = table.unpack(p.size)
    local out = lp.empty(p.dtype, { 2, m, n }, common.layout_of(p, "out", { 2, m, n }))
    check(p, { 2, m, k }, { 2, k, n }, common.exact_values(p.dtype), { out = out })
  end,
}

lp.test "refusals" {
  matrix = {
    dtype = common.tuned,
    shapes = {
      shapes({ 1, 1 }, { 2, 2 }),
      shapes({ 2, 3 }, { 1, 2 }),
      shapes({ 16, 32 }, { 16, 16 }),
      shapes({ 2, 3, 4 }, { 3 }),
      shapes({ 2, 3 }, { 4, 2 }),
      shapes({ 2, 0 }, { 1, 2 }),
      shapes({ 3 }, { 4 }),
      shapes({}, { 3 }),
      shapes({ 2, 2 }, {}),
      shapes({ 2, 3, 4 }, { 3, 4, 2 }),
    },
  },
  tier = common.quick_if_mainstream,
  run = function(p)
    lp.rejects("shape", function()
      return lp.matmul(lp.input(p.dtype, p.shapes.x), lp.input(p.dtype, p.shapes.y))
    end)
  end,
}
