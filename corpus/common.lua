-- Lists of formats, values and layouts that the corpus's files share.
local lp = require "lp"

local common = {}

function common.join(...)
  local joined = {}
  for _, list in ipairs { ... } do
    table.move(list, 1, #list, #joined + 1, joined)
  end
  return joined
end

-- The list from 0 up to `count`, which it excludes.
function common.count_up(count)
  local list = {}
  for i = 1, count do
    list[i] = i - 1
  end
  return list
end

common.training = { "f64", "f32", "f16", "bf16" }
common.fp8 = { "e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e4m3b11fnuz", "e4m3", "e3m4" }
common.packed = { "e3m2", "e2m3", "e2m1" }
common.signed_floats = common.join(common.training, { "tf32" }, common.fp8, common.packed)
common.floats = common.join(common.signed_floats, { "e8m0" })
common.integers = { "i64", "i32", "i16", "i8", "i4", "u64", "u32", "u16", "u8", "u4" }
common.numbers = common.join(common.floats, common.integers)
common.formats = common.join(common.numbers, { "bool" })
-- One format of each storage width and kind, for tests of indexing.
common.widths = { "f64", "f32", "f16", "bf16", "e4m3fn", "e3m2", "e2m1", "i32", "i8" }
-- Those that libraries tune, and so have the most paths for.
common.tuned = { "f64", "f32", "f16", "bf16", "e4m3fn", "e5m2", "i8" }

common.binary = { "add", "sub", "mul", "div" }
common.roundings = { "nearest-even", "nearest-away", "toward-zero", "up", "down", "odd" }

function common.has(list, wanted)
  for _, value in ipairs(list) do
    if value == wanted then
      return true
    end
  end
  return false
end

local is_mainstream = { f32 = true, f16 = true, bf16 = true, e4m3fn = true, e5m2 = true, i32 = true }

-- A tier function: cases in the formats that most hardware has are quick.
function common.quick_if_mainstream(p)
  return is_mainstream[p.dtype or p.from] and is_mainstream[p.to or "f32"] and "quick" or "standard"
end

function common.quick_if_bf16(p)
  return p.dtype == "bf16" and "quick" or "standard"
end

function common.is_float(dtype)
  return lp.formats[dtype].kind == "float"
end

-- The format that a product of narrow operands usually has, which also shows more of its sums.
function common.product_format(dtype)
  if lp.formats[dtype].bits > 8 then
    return dtype
  end
  return common.is_float(dtype) and "f32" or "i32"
end

-- A `where` function: integers have no mean.
function common.can_reduce(p)
  return p.op == "sum" or common.is_float(p.dtype)
end

local function spell(shape)
  return #shape == 0 and "scalar" or table.concat(shape, "x")
end

-- An axis value that holds two operands' shapes, and perhaps their `align`.
function common.shapes(x, y, align)
  return { name = spell(x) .. "+" .. spell(y) .. (align and "+at" .. align or ""), x = x, y = y, align = align }
end

-- Ordinary values, well inside the format's range.
function common.values(dtype)
  local format = lp.formats[dtype]
  if format.kind ~= "float" then
    return lp.integers(-100, 100)
  end
  return format.bits < 8 and lp.uniform(-4, 4) or lp.normal(0, 1)
end

-- Values that can divide: none is zero.
function common.divisors(dtype)
  return common.is_float(dtype) and lp.uniform(0.5, 4) or lp.integers(1, 8)
end

-- Values whose sums and products no accumulator rounds, so that one result is allowed.
function common.exact_values(dtype)
  return lp.formats[dtype].bits < 8 and lp.integers(-1, 2) or lp.integers(-3, 4)
end

-- An input of `values`, unless it has one element: by chance that could make a whole result zero.
function common.input(dtype, shape, values, layout)
  for _, length in ipairs(shape) do
    if length ~= 1 then
      return lp.input(dtype, shape, values, layout)
    end
  end
  return lp.input(dtype, shape, common.is_float(dtype) and lp.uniform(1, 4) or lp.integers(8, 16), layout)
end

-- As exact_values, but as wide as sums of `count` terms allow. `kind` is "terms" or "factors". Narrow formats
-- keep small values, which stay exact in the narrow accumulators that their hardware declares.
function common.dense_values(dtype, kind, count)
  if not common.is_float(dtype) then
    return lp.codes()
  end
  return lp.formats[dtype].bits <= 8 and common.exact_values(dtype) or lp.witness[kind](dtype, count)
end

-- The region that has `index` along one axis, counted from 0.
function common.slice(axis, index)
  return common.join({ table.unpack({ {}, {} }, 1, axis) }, { index })
end

-- A tensor that holds a generator's whole list, or `most` picks from it.
function common.listed(dtype, generator, most)
  return lp.input(dtype, { math.min(generator:count(dtype), most or math.huge) }, generator)
end

-- As lp.test, but each case in f32, f16 and bf16 comes once more with `gradients=false`: a back end that only
-- infers would skip it otherwise. Its helpers must ask common.wants_gradients.
common.wants_gradients = true

function common.test_also_forward(name)
  return function(spec)
    local run, where, tier = spec.run, spec.where, spec.tier
    spec.matrix.gradients, spec.defaults = { true, false }, { gradients = true }
    function spec.where(p)
      return (p.gradients or common.has({ "f32", "f16", "bf16" }, p.dtype)) and (not where or where(p))
    end
    function spec.tier(p)
      return p.gradients and tier and tier(p) or "standard"
    end
    function spec.run(p)
      common.wants_gradients = p.gradients
      run(p)
      common.wants_gradients = true
    end
    lp.test(name)(spec)
  end
end

-- Checks a result and, for floats, the gradients of `inputs` under an upstream of `values`.
function common.check_with_gradients(out, inputs, values)
  lp.check(out)
  if common.is_float(out.dtype) then
    lp.check(lp.grad(out, inputs, values or common.values(out.dtype)))
  end
end

-- Strides for axes that are stored from `first`, the innermost, by `step`, with room added to each.
local function strides_of(shape, first, step, unit, padding)
  local strides, stride = {}, unit
  for axis = first, step > 0 and #shape or 1, step do
    strides[axis] = stride
    stride = math.max(shape[axis], 1) * stride + padding
  end
  return strides
end

local function row_major(shape, unit, padding)
  return strides_of(shape, #shape, -1, unit or 1, padding or 0)
end

local layouts = {}

function layouts.contiguous() end

function layouts.offset()
  return { offset = 1 }
end

function layouts.padded(shape)
  return { strides = row_major(shape, 1, 3) }
end

function layouts.stepped(shape)
  return { strides = row_major(shape, 2) }
end

function layouts.reversed(shape)
  return { strides = row_major(shape, -1) }
end

layouts["column-major"] = function(shape)
  return { strides = strides_of(shape, 1, 1, 1, 0) }
end

-- The last two axes swapped in storage.
function layouts.transposed(shape)
  local rank, strides = #shape, row_major(shape)
  if rank >= 2 then
    strides[rank - 1], strides[rank] = 1, math.max(shape[rank - 1], 1)
  end
  return { strides = strides }
end

-- A column-major matrix with a leading dimension.
layouts["transposed-padded"] = function(shape)
  local rank, stored = #shape, { table.unpack(shape) }
  if rank >= 2 then
    stored[rank - 1] = shape[rank - 1] + 16
  end
  return layouts.transposed(stored)
end

-- Padding that keeps aligned rows aligned, and so keeps a kernel on its fast path.
function layouts.pitched(shape)
  return { strides = row_major(shape, 1, 16) }
end

-- Only the last axis runs backwards.
function layouts.mirrored(shape)
  local strides = row_major(shape)
  strides[#shape] = -1
  return { strides = strides }
end

-- Each row begins one element after the last, as the windows of a convolution do.
function layouts.sliding(shape)
  local strides = {}
  for axis = 1, #shape do
    strides[axis] = 1
  end
  return { strides = strides }
end

-- The last axis has stride 0.
function layouts.repeated(shape)
  local strides = row_major { table.unpack(shape, 1, #shape - 1) }
  strides[#shape] = 0
  return { strides = strides }
end

-- The first axis has stride 0.
function layouts.expanded(shape)
  local strides = row_major(shape)
  strides[1] = 0
  return { strides = strides }
end

common.output_layouts = common.join(
  { "offset", "padded", "pitched", "stepped", "reversed", "mirrored" },
  { "column-major", "transposed", "transposed-padded" }
)
common.layouts = common.join(common.output_layouts, { "expanded", "repeated", "sliding" })

function common.layout(name, shape)
  return #shape > 0 and layouts[name](shape) or nil
end

-- For tests with the axes `layout` and `tensor`, which lay out one tensor of a call at a time.
function common.layout_of(p, tensor, shape)
  return common.layout(p.tensor == tensor and p.layout or "contiguous", shape)
end

function common.can_lay_out(p)
  return p.tensor ~= "out" or common.has(common.output_layouts, p.layout)
end

return common
