-- Values that trouble softmax and log_softmax.
local lp = require "lp"
local common = require "common"
local rows = require "rows"

local INFINITY = math.huge
local masking = common.join(common.training, { "e5m2" })

lp.test "known-answers" {
  matrix = { dtype = common.training },
  tier = common.quick_if_mainstream,
  run = function(p)
    local x = lp.tensor(p.dtype, { { 3, 3, 3, 3 }, { -INFINITY, 7, -INFINITY, 7 }, { -9000, -2000, 0, -4000 } })
    lp.expect(x:softmax(), lp.tensor(p.dtype, { { 0.25, 0.25, 0.25, 0.25 }, { 0, 0.5, 0, 0.5 }, { 0, 0, 1, 0 } }))
    local pair = lp.tensor(p.dtype, { 5, -INFINITY, 5 })
    lp.expect(pair:log_softmax(), lp.tensor(p.dtype, { -0.6931471805599453, -INFINITY, -0.6931471805599453 }))
    local upstream = lp.tensor(p.dtype, { 3, 2, 1 })
    lp.expect(lp.grad(pair:softmax(), { pair }, upstream)[1], lp.tensor(p.dtype, { 0.5, 0, -0.5 }))
    lp.expect(lp.grad(pair:log_softmax(), { pair }, upstream)[1], lp.tensor(p.dtype, { 0, 2, -2 }))
  end,
}

-- Unless the row's own maximum is subtracted, the exponentials overflow or all vanish.
common.test_also_forward "offsets" {
  matrix = { op = rows.softmaxes, dtype = common.training, offset = { -10000, -800, -110, -20, 12, 90, 720, 10000 } },
  tier = common.quick_if_bf16,
  run = function(p)
    for _, length in ipairs { 5, 64, 261 } do
      rows.check(p.op, lp.input(p.dtype, { 4, length }, lp.normal(p.offset, 2)):with({ 2 }, lp.normal(0, 1)))
    end
  end,
}

-- From nearly equal values to a lone peak, with results down to the subnormals.
common.test_also_forward "spreads" {
  matrix = { op = rows.softmaxes, dtype = common.training, spread = { 0.001, 0.1, 8, 30, 120, 800 } },
  run = function(p)
    for _, length in ipairs { 7, 300 } do
      rows.check(p.op, lp.input(p.dtype, { 6, length }, lp.uniform(-p.spread, 0)))
    end
  end,
}

-- Differences overflow here, and so does a product with log2(e) that comes before them.
common.test_also_forward "ends-of-the-range" {
  matrix = { op = rows.softmaxes, dtype = common.join(common.training, { "e4m3fn", "e5m2" }) },
  run = function(p)
    local most = lp.formats[p.dtype].max
    for _, length in ipairs { 4, 67 } do
      local x = lp.input(p.dtype, { 5, length }, -most):with({ 1 }, most):with({ 2, -1 }, most):with({ 3, 1 }, 0)
      rows.check(p.op, x:with({ 4 }, lp.normal(0, 1)))
    end
  end,
}

-- Each sets the masked part of a row, counted in its eighths.
local masks = {
  { name = "leading", { 0, 7 } },
  { name = "trailing", { 1, 8 } },
  { name = "middle", { 1, 7 } },
  { name = "window", { 0, 3 }, { 4, 8 } },
}

common.test_also_forward "masks" {
  matrix = { op = rows.softmaxes, dtype = masking, mask = masks, value = { "infinity", "least" }, axis = { 0, 1 } },
  where = function(p)
    return p.axis == 1 or p.value == "infinity"
  end,
  tier = function(p)
    return p.mask.name == "leading" and p.axis == 1 and common.quick_if_bf16(p) or "standard"
  end,
  run = function(p)
    for _, length in ipairs(p.dtype == "f64" and { 9, 523 } or { 9, 136, 1029, 4096 }) do
      local x = lp.input(p.dtype, p.axis == 1 and { 3, length } or { length, 3 }, lp.normal(0, 1))
      for _, part in ipairs(p.mask) do
        local masked = { length * part[1] // 8, length * part[2] // 8 }
        x = x:with(common.slice(p.axis, masked), p.value == "least" and lp.formats[p.dtype].min or -INFINITY)
      end
      rows.check(p.op, x, { axis = p.axis })
    end
  end,
}

common.test_also_forward "causal" {
  matrix = { op = rows.softmaxes, dtype = masking, length = { 16, 67 } },
  run = function(p)
    local x = lp.input(p.dtype, { 2, p.length, p.length }, lp.normal(0, 2))
    for row = 0, p.length - 2 do
      x = x:with({ {}, row, { row + 1 } }, -INFINITY)
    end
    rows.check(p.op, x)
  end,
}

-- A long run of -infinity and then a few values: their sum has no room to hide an error.
common.test_also_forward "long-mask" {
  matrix = { op = rows.softmaxes, dtype = rows.fast, length = { 20000, 131075 } },
  run = function(p)
    local x = lp.input(p.dtype, { 2, p.length }, -INFINITY):with({ 0, -1 }, 0)
    rows.check(p.op, x:with({ 1, { p.length - 70 } }, lp.normal(0, 1)):with({ 1, p.length // 2 }, 1))
  end,
}

-- A streaming kernel meets a new maximum in every piece of a rising row, and in none of a falling one.
common.test_also_forward "slopes" {
  matrix = { op = rows.softmaxes, dtype = rows.fast, rise = { -3, -0.125, 0.125, 3 }, piece = { 1, 16, 256 } },
  run = function(p)
    local x = lp.input(p.dtype, { 2, 40 * p.piece })
    for i = 0, 39 do
      x = x:with({ {}, { i * p.piece, (i + 1) * p.piece } }, lp.normal(i * p.rise, 0.01))
    end
    rows.check(p.op, x)
  end,
}

-- Terms too small for a 16-bit sum that already holds the maximum's 1, and together as large.
common.test_also_forward "small-terms" {
  matrix = { op = rows.softmaxes, dtype = rows.fast, length = { 48, 515, 4096 }, axis = { 0, 1 } },
  tier = function(p)
    return p.length == 515 and common.quick_if_bf16(p) or "standard"
  end,
  run = function(p)
    local x = lp.input(p.dtype, p.axis == 1 and { 8, p.length } or { p.length, 8 }, lp.uniform(-8.5, -7.75))
    rows.check(p.op, x:with(common.slice(p.axis, 0), 0), { axis = p.axis })
  end,
}

-- As a cross-entropy loss gives.
lp.test "one-hot-upstream" {
  matrix = { op = rows.softmaxes, dtype = common.training, length = { 10, 1000 } },
  run = function(p)
    local upstream = lp.input(p.dtype, { 3, p.length }, 0):with({ 0, 0 }, -1):with({ 1, 7 }, -1):with({ 2, -1 }, -1)
    rows.check(p.op, lp.input(p.dtype, { 3, p.length }, lp.normal(0, 3)), nil, upstream)
  end,
}
