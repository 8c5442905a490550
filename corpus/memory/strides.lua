-- Every operator with one tensor laid out unusually, or all of them alike.
local lp = require "lp"
local calls = require "calls"
local common = require "common"

local dtypes = common.join(common.widths, { "e5m2", "i4" })
local tensors = { "x", "y", "out", "upstream", "all" }

local function check(p, size, find_layout)
  calls.check(p.call, p.dtype, size, {
    gradients = p.tensor ~= "out",
    layout = function(tensor, shape)
      return (p.tensor == tensor or p.tensor == "all") and find_layout(shape) or nil
    end,
  })
end

lp.test "layouts" {
  matrix = { call = calls.all, dtype = dtypes, layout = common.layouts, tensor = tensors },
  where = function(p)
    local is_written = p.tensor == "out" or p.tensor == "all"
    return calls.is_defined(p) and (not is_written or common.has(common.output_layouts, p.layout))
  end,
  tier = function(p)
    return (p.tensor == "x" or p.tensor == "out") and common.quick_if_bf16(p) or "standard"
  end,
  run = function(p)
    local function find_layout(shape)
      return common.layout(p.layout, shape)
    end
    check(p, calls.ragged, find_layout)
    if common.has(common.tuned, p.dtype) then
      check(p, calls.aligned, find_layout)
    end
  end,
}

-- A strided loop may convert with other code than the vector loop, or drop the attributes.
lp.test "awkward-values" {
  matrix = { call = common.join(calls.casts, calls.elementwise), dtype = common.numbers, tensor = { "x", "out" } },
  where = calls.is_defined,
  run = function(p)
    local shape, stepped = { 1031 }, { strides = { 2 } }
    for _, saturate in ipairs { false, p.call.op ~= "clip" or nil } do
      local operands = calls.operands(p.call, p.dtype, { n = shape[1] }, {
        values = p.call.from and lp.sticky(p.dtype) or lp.edges(),
        layout = function(tensor)
          return tensor == p.tensor and stepped or nil
        end,
      })
      local out = calls.output(p.call, p.dtype, shape, nil, p.tensor == "out" and stepped or nil)
      lp.check(calls.apply(p.call, p.dtype, operands, { out = out, saturate = saturate or nil }))
    end
  end,
}

-- Sizes that suit vector loads, at addresses that suit ever wider ones.
lp.test "alignment" {
  matrix = { call = calls.all, dtype = dtypes, tensor = tensors },
  where = calls.is_defined,
  run = function(p)
    for _, offset in ipairs { 1, 2, 3, 4, 8, 16 } do
      check(p, calls.aligned, function()
        return { offset = offset }
      end)
    end
  end,
}

-- An axis of length 1 may have any stride, which misleads a test for contiguity or a leading dimension.
lp.test "unit-axes" {
  matrix = { call = calls.all, dtype = { "f32", "f16", "bf16" }, axis = { "b", "m", "k", "n" }, tensor = { "all" } },
  defaults = { tensor = "all" },
  where = calls.is_defined,
  run = function(p)
    for _, stride in ipairs { 0, 1, -7, 1000 } do
      check(p, calls.resize(calls.ragged, p.axis, 1), function(shape)
        local strides, count = {}, 1
        for axis = #shape, 1, -1 do
          strides[axis], count = shape[axis] == 1 and stride or count, count * shape[axis]
        end
        return { strides = strides }
      end)
    end
  end,
}

lp.test "broadcasts" {
  matrix = { call = calls.broadcasts, dtype = common.tuned, layout = common.output_layouts, tensor = tensors },
  where = calls.is_defined,
  run = function(p)
    check(p, calls.ragged, function(shape)
      return common.layout(p.layout, shape)
    end)
  end,
}
