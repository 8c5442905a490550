-- Softmax and the norms on strided and overlapping tensors, beside NaN, and called again.
local lp = require "lp"
local common = require "common"
local rows = require "rows"

local NAN = 0 / 0
local vector_layouts = { "offset", "stepped", "reversed", "repeated" }

local function has_tensor(p)
  return (p.tensor ~= "weight" or rows.is_norm(p.op)) and (p.tensor ~= "bias" or p.op == "layer_norm")
end

lp.test "layouts" {
  matrix = {
    op = rows.all,
    dtype = common.training,
    tensor = { "x", "weight", "bias", "upstream", "out" },
    layout = common.layouts,
  },
  where = function(p)
    local is_vector = p.tensor == "weight" or p.tensor == "bias"
    return has_tensor(p)
      and common.can_lay_out(p)
      and (not is_vector or common.has(vector_layouts, p.layout))
      and (p.dtype ~= "f64" or p.layout == "column-major" or p.layout == "reversed")
  end,
  tier = function(p)
    return p.layout == "stepped" and common.quick_if_bf16(p) or "standard"
  end,
  run = function(p)
    local function layout(tensor, shape)
      return common.layout_of(p, tensor, shape)
    end
    for _, call in ipairs { { { 2, 5, 21 }, -1 }, { { 2, 4, 64 }, -1 }, { { 3, 7, 16 }, 1 } } do
      local shape, axis = table.unpack(call)
      local operands = rows.operands(p.op, lp.input(p.dtype, shape, lp.normal(0, 1), layout("x", shape)), axis, layout)
      local place = p.tensor == "out" and lp.empty(p.dtype, shape, layout("out", shape)) or nil
      local out = rows.apply(p.op, operands, { axis = axis, out = place })
      lp.check(out)
      if not place then
        lp.check(lp.grad(out, operands, lp.input(p.dtype, shape, lp.normal(0, 1), layout("upstream", shape))))
      end
    end
  end,
}

-- Wide rows take the widest loads, which one tensor that starts an element late cannot serve.
lp.test "misaligned" {
  matrix = { op = rows.all, dtype = rows.fast, tensor = { "x", "weight", "bias", "upstream", "out" } },
  where = has_tensor,
  run = function(p)
    local shape = { 3, 2048 }
    local function layout(tensor)
      return tensor == p.tensor and { offset = 1 } or nil
    end
    local operands = rows.operands(p.op, lp.input(p.dtype, shape, lp.normal(0, 1), layout "x"), -1, layout)
    if p.tensor == "out" then
      return lp.check(rows.apply(p.op, operands, { out = lp.empty(p.dtype, shape, layout "out") }))
    end
    local out = rows.apply(p.op, operands)
    lp.check(out, lp.grad(out, operands, lp.input(p.dtype, shape, lp.normal(0, 1), layout "upstream")))
  end,
}

-- A kernel that reads past a row, and masks the excess by multiplying, is right on finite data.
lp.test "spoiled-rows" {
  matrix = { op = rows.all, dtype = common.training, value = { "nan", "infinity", "masked" }, axis = { 0, 1 } },
  where = function(p)
    return p.value ~= "masked" or not rows.is_norm(p.op)
  end,
  tier = function(p)
    return p.value == "nan" and p.axis == 1 and common.quick_if_bf16(p) or "standard"
  end,
  run = function(p)
    local value = ({ nan = NAN, infinity = math.huge, masked = -math.huge })[p.value]
    for turn, length in ipairs { 3, 12, 17, 33, 100, 263 } do
      local x = lp.input(p.dtype, p.axis == 1 and { 5, length } or { length, 5 }, lp.normal(0, 1))
      local upstream = lp.input(p.dtype, x.shape, lp.normal(0, 1))
      for row = turn % 2, 4, 2 do
        local region = common.slice(1 - p.axis, row)
        x, upstream = x:with(region, value), upstream:with(region, NAN)
      end
      local out = rows.apply(p.op, rows.operands(p.op, x, p.axis), { axis = p.axis })
      lp.check(out, lp.grad(out, { x }, upstream))
    end
  end,
}

-- One NaN spoils its whole row. A maximum, or a clamp inside exp, easily loses it.
lp.test "lone-nan" {
  matrix = { op = rows.all, dtype = common.join(common.training, { "e4m3fn" }), tensor = { "x", "upstream" } },
  run = function(p)
    for _, length in ipairs { 5, 16, 70 } do
      local clean = lp.input(p.dtype, { 4, length }, lp.normal(0, 1))
      local spoiled = lp.input(p.dtype, clean.shape):with({ 0, 0 }, NAN):with({ 1, 2 }, NAN):with({ 3, -1 }, NAN)
      rows.check(p.op, p.tensor == "x" and spoiled or clean, nil, p.tensor == "x" and clean or spoiled)
    end
  end,
}

lp.test "used-output" {
  matrix = { op = rows.all, dtype = common.training, held = { "nan", "ones" } },
  run = function(p)
    for _, shape in ipairs { { 7, 19 }, { 4, 128 } } do
      local out = lp.input(p.dtype, shape, p.held == "nan" and NAN or 1)
      rows.check(p.op, lp.input(p.dtype, shape, lp.normal(0, 1)), { out = out }, false)
    end
  end,
}

-- A kernel that reads a row twice must not have written it in between.
lp.test "in-place" {
  matrix = { op = rows.all, dtype = common.training, axis = { 0, 1 } },
  tier = common.quick_if_bf16,
  run = function(p)
    for _, shape in ipairs { { 7, 19 }, { 3, p.dtype == "f64" and 300 or 5000 } } do
      local x = lp.input(p.dtype, shape, lp.normal(0, 1))
      rows.check(p.op, x, { axis = p.axis, out = x }, false)
    end
  end,
}

lp.test "overlap" {
  matrix = { op = rows.all, dtype = rows.fast, out = { "ahead", "row-ahead", "transposed", "weight" } },
  where = function(p)
    return p.out ~= "weight" or rows.is_norm(p.op)
  end,
  run = function(p)
    local shape, shared = { 33, 33 }, lp.input(p.dtype, { 34 * 33 }, lp.normal(0, 1))
    local operands = rows.operands(p.op, p.out == "weight" and lp.input(p.dtype, shape) or shared:view(shape))
    if p.out == "weight" then
      operands[2] = shared:view { 33 }
    end
    local layouts = { ahead = { offset = 1 }, ["row-ahead"] = { offset = 33 }, transposed = { strides = { 1, 33 } } }
    lp.may_refuse(function()
      return rows.apply(p.op, operands, { out = shared:view(shape, layouts[p.out]) })
    end)
  end,
}

-- Calls in a row that differ in one respect, which a cache's key may lack.
lp.test "successive" {
  matrix = { op = rows.all, dtype = rows.fast },
  run = function(p)
    local x = lp.input(p.dtype, { 24, 24 }, lp.normal(0, 1))
    rows.check(p.op, x)
    rows.check(p.op, x, { axis = 0 })
    rows.check(p.op, x, { eps = rows.is_norm(p.op) and 2 ^ -10 or nil })
    rows.check(p.op, lp.input(p.dtype, { 24, 24 }, lp.normal(0, 1)))
    rows.check(p.op, lp.input(p.dtype, { 48, 24 }, lp.normal(0, 1)))
    rows.check(p.op, lp.input(p.dtype, { 48, 40 }, lp.normal(0, 1)))
  end,
}

lp.test "repeats" {
  matrix = { op = rows.all, dtype = { "f32", "bf16" }, shape = { { 520, 130 }, { 2, 33000 } } },
  repeats = 4,
  run = function(p)
    rows.check(p.op, lp.input(p.dtype, p.shape, lp.normal(0, 1)))
  end,
}

-- Offsets that outgrow 32 bits, as those of a large batch's logits do: in bytes, and then in elements.
lp.test "large-strides" {
  matrix = { bytes = { 1 << 31, 1 << 32 } },
  tier = function(p)
    return p.bytes == 1 << 31 and "standard" or "full"
  end,
  run = function(p)
    local x = lp.input("bf16", { 2, 64 }, lp.normal(0, 1), { strides = { p.bytes // 2 + 64, 1 } })
    for _, op in ipairs(rows.all) do
      rows.check(op, x)
    end
  end,
}
