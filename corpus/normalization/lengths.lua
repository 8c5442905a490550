-- Softmax and the norms at every width, and for every number of rows.
local lp = require "lp"
local common = require "common"
local rows = require "rows"
local sizes = require "sizes"

local function shape_of(axis, count, length)
  return axis == 1 and { count, length } or { length, count }
end

-- A long row's bound would hide a lost element. So the second row has its weight at both ends, and the
-- third in its last element.
local function telling(op, dtype, axis, length)
  local function region(row, part)
    return axis == 1 and { row, part } or { part, row }
  end
  local x = lp.input(dtype, shape_of(axis, 3, length), common.values(dtype))
  local upstream = lp.input(dtype, x.shape, common.values(dtype))
  if length > 80 then
    local middle = region(1, { 40, length - 40 })
    x, upstream = x:with(middle, rows.is_norm(op) and 0 or -math.huge), upstream:with(middle, 0)
  end
  if length > 32 then
    x = x:with(region(2, -1), rows.is_norm(op) and 2 * math.sqrt(length) or 100)
    upstream = upstream:with(region(2, -1), math.sqrt(length))
  end
  return x, upstream
end

local widest = { f64 = 256, f32 = math.huge, f16 = math.huge, bf16 = math.huge }

sizes.sweep("widths", {
  test = common.test_also_forward,
  matrix = { op = rows.all, dtype = common.join(common.training, { "e4m3fn", "e5m2" }) },
  where = function(p)
    return p.band.most <= (widest[p.dtype] or 32)
  end,
  most = 8192,
  most_large = 65536,
  run = function(p, length)
    local x, upstream = telling(p.op, p.dtype, 1, length)
    rows.check(p.op, x, rows.along(p.op, nil, length), upstream)
  end,
})

-- Rows that run down the columns take other kernels.
sizes.sweep("heights", {
  matrix = { op = rows.all, dtype = { "f32", "bf16" } },
  where = function(p)
    return p.band.most <= 32 or p.band.most > 128
  end,
  most = 2048,
  run = function(p, length)
    local x, upstream = telling(p.op, p.dtype, 0, length)
    rows.check(p.op, x, rows.along(p.op, 0, length), upstream)
  end,
})

sizes.sweep("counts", {
  matrix = { op = rows.all, dtype = { "f32", "bf16" }, axis = { 0, 1 } },
  where = function(p)
    return p.band.most <= 32 or p.band.most > 128 or p.axis == 0 and p.band.most <= 80
  end,
  most = 512,
  run = function(p, count)
    rows.check(p.op, lp.input(p.dtype, shape_of(p.axis, count, 12), lp.normal(0, 1)), { axis = p.axis })
  end,
})

-- Kernels for attention pack several narrow rows into one warp, and those for models' widths are tuned apart.
lp.test "blocks" {
  matrix = {
    op = rows.all,
    dtype = rows.fast,
    shape = { { 2, 513 }, { 2, 1023 }, { 1, 4096 }, { 64, 64 }, { 33, 128 }, { 37, 768 }, { 16, 5120 }, { 1031, 32 } },
  },
  run = function(p)
    rows.check(p.op, lp.input(p.dtype, p.shape, lp.normal(0, 2)))
  end,
}

-- A width from each octave for what the sweeps leave out: other formats, columns, and norms without a weight.
lp.test "octaves" {
  matrix = { op = rows.all, dtype = common.join(common.training, { "e4m3fn", "e5m2" }), axis = { 0, 1 } },
  where = function(p)
    return p.axis == 1 or p.dtype == "f16"
  end,
  run = function(p)
    for _, length in ipairs { 47, 96, 201, 384, 769, 1027, p.dtype == "f64" and 2050 or 4104 } do
      local x, upstream = telling(p.op, p.dtype, p.axis, length)
      local out = lp[p.op](x, { axis = p.axis })
      lp.check(out, lp.grad(out, { x }, upstream))
    end
  end,
}

-- Vocabularies, a row that is split between threads, and more rows than a grid's second axis holds.
lp.test "extremes-large" {
  matrix = { op = rows.all, dtype = rows.fast, shape = { { 3, 50257 }, { 3, 151936 }, { 66000, 3 } } },
  run = function(p)
    if p.shape[1] > 3 then
      local x = lp.input(p.dtype, p.shape, lp.normal(0, 1)):with({ {}, 0 }, lp.uniform(2, 3))
      return rows.check(p.op, x, nil, lp.integers(1, 4))
    end
    local x, upstream = telling(p.op, p.dtype, 1, p.shape[2])
    rows.check(p.op, x, nil, upstream)
  end,
}
