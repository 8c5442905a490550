-- Values, attributes and optional operands of layer_norm and rms_norm.
local lp = require "lp"
local common = require "common"
local rows = require "rows"

lp.test "known-answers" {
  matrix = { dtype = common.training },
  tier = common.quick_if_mainstream,
  run = function(p)
    local function tensor(values)
      return lp.tensor(p.dtype, values)
    end
    local x, weight, bias = tensor { 8, 2, 8, 2 }, tensor { 1, 2, 3, 4 }, tensor { 0.5, 0, -1, 1 }
    lp.expect(lp.layer_norm(x, weight, bias, { eps = 7 }), tensor { 1.25, -1.5, 1.25, -2 })
    lp.expect(lp.rms_norm(x, weight, { eps = 30 }), tensor { 1, 0.5, 3, 1 })
    local y = tensor { 6, 2, 6, 2 }
    local gradients = lp.grad(lp.layer_norm(y, weight, bias, { eps = 0 }), { y, weight, bias }, tensor { 4, 0, 0, 1 })
    lp.expect(gradients[1], tensor { 1, -1, -1, 1 })
    lp.expect(gradients[2], tensor { 4, 0, 0, -1 })
    lp.expect(gradients[3], tensor { 4, 0, 0, 1 })
    gradients = lp.grad(x:rms_norm { eps = 30 }, { x }, tensor { 8, 0, 0, 0 })
    lp.expect(gradients[1], tensor { 0.75, -0.0625, -0.25, -0.0625 })
  end,
}

-- The variance is far below a rounding of the mean square, so a difference of squares loses it.
local offsets = { f64 = 2 ^ 32, f32 = 40000, f16 = 2040, bf16 = 250 }

common.test_also_forward "offsets" {
  matrix = { op = rows.norms, dtype = common.training, sign = { 1, -1 }, axis = { 0, 1 } },
  tier = function(p)
    return p.sign == 1 and p.axis == 1 and common.quick_if_mainstream(p) or "standard"
  end,
  run = function(p)
    local offset = p.sign * offsets[p.dtype]
    local row = { offset, offset + 1, offset + 2, offset + 3 }
    lp.check(lp[p.op](lp.tensor(p.dtype, row)))
    for _, length in ipairs { 7, 24, 37 } do
      local x = lp.input(p.dtype, p.axis == 1 and { 16, length } or { length, 16 }, lp.integers(offset, offset + 4))
      rows.check(p.op, x:with(common.slice(1 - p.axis, 0), lp.normal(0, 1)), { axis = p.axis })
    end
  end,
}

-- A longer row leaves a right kernel more room, so its offset is the largest that still pins the result.
lp.test "long-offsets" {
  matrix = { dtype = { "f64", "f32", "f16" }, length = { 64, 250, 512, 768, 1024, 1500 } },
  run = function(p)
    local offset = math.min(2 ^ (p.dtype == "f64" and 44 or 20) // p.length, offsets[p.dtype])
    local x = lp.input(p.dtype, { p.dtype == "f64" and 2 or 24, p.length }, lp.normal(offset, 1))
    lp.check(x:layer_norm())
  end,
}

common.test_also_forward "moderate-offsets" {
  matrix = { op = rows.norms, dtype = common.training, offset = { -30, 3, 100 } },
  run = function(p)
    for _, length in ipairs { 12, 200 } do
      rows.check(p.op, lp.input(p.dtype, { 5, length }, lp.normal(p.offset, 2)))
    end
  end,
}

-- Squares and their sums leave a 16-bit float's range long before they leave f32's.
common.test_also_forward "magnitudes" {
  matrix = { op = rows.norms, dtype = common.training, exponent = { -300, -30, -20, -13, -8, 5, 9, 13, 30, 300 } },
  where = function(p)
    return math.abs(p.exponent) + 2 <= (p.exponent < 0 and p.dtype == "f16" and 22 or lp.formats[p.dtype].max_exponent)
  end,
  tier = function(p)
    return math.abs(p.exponent) == 13 and p.dtype == "f16" and "quick" or "standard"
  end,
  run = function(p)
    for _, length in ipairs { 9, 515 } do
      local x = lp.input(p.dtype, { 3, length }, lp.normal(0, 2 ^ p.exponent))
      rows.check(p.op, x)
      if p.exponent < 0 then -- the gradient is then as large as x is small
        rows.check(p.op, x, { eps = 0 }, lp.normal(0, 2 ^ (p.exponent / 2)))
      end
    end
  end,
}

-- eps then sets the scale, and lifts the results into the normal range.
lp.test "subnormals" {
  matrix = { op = rows.norms, dtype = common.training },
  run = function(p)
    local least = lp.formats[p.dtype].min_normal
    lp.check(lp[p.op](lp.input(p.dtype, { 4, 40 }, lp.uniform(-least, least))))
  end,
}

-- A few channels far above the rest, as trained transformers have.
common.test_also_forward "outliers" {
  matrix = { op = rows.norms, dtype = common.training, place = { 0, 100, -1 } },
  run = function(p)
    rows.check(p.op, lp.input(p.dtype, { 4, 384 }, lp.normal(0, 1)):with({ {}, p.place }, lp.uniform(200, 4000)))
  end,
}

-- Most rows' variance is near eps, where its value and its place in the formula matter most.
common.test_also_forward "eps" {
  matrix = { op = rows.norms, dtype = common.training, eps = { "default", 0, 1e-12, 1e-6, 0.001, 0.25, 100 } },
  tier = common.quick_if_bf16,
  run = function(p)
    local eps = p.eps == "default" and 1e-5 or p.eps
    for _, length in ipairs { 6, 130 } do
      local x = lp.input(p.dtype, { 4, length }, lp.normal(0, math.max(math.sqrt(eps), 2 ^ -15)))
      rows.check(p.op, x:with({ 3 }, lp.normal(0, 1)), { eps = tonumber(p.eps) }, lp.normal(0, 0.125))
    end
  end,
}

-- Padding rows: without eps these would be 0/0.
common.test_also_forward "constant-rows" {
  matrix = { op = rows.norms, dtype = common.training, value = { 0, 1, -0.1 } },
  run = function(p)
    for _, length in ipairs { 1, 3, 64, 100 } do
      local x = lp.input(p.dtype, { 3, length }, p.value):with({ 1 }, lp.normal(0, 1))
      rows.check(p.op, x, rows.along(p.op, -1, length))
    end
  end,
}

-- A gradient that divides the result by the weight, to get x back, fails on these.
lp.test "weights" {
  matrix = { op = rows.norms, dtype = common.training, weight = { "zeros", "signed", "small", "large" } },
  run = function(p)
    local operands = rows.operands(p.op, lp.input(p.dtype, { 6, 70 }, lp.normal(0, 1)))
    local deviation = ({ small = 2 ^ -9, large = 2 ^ 9 })[p.weight] or 1
    operands[2] = lp.input(p.dtype, { 70 }, p.weight == "zeros" and lp.integers(-1, 2) or lp.normal(0, deviation))
    common.check_with_gradients(rows.apply(p.op, operands), operands)
  end,
}

local function pick(letters, tensors)
  local picked = {}
  for letter in letters:gmatch "." do
    table.insert(picked, tensors[letter])
  end
  return picked
end

-- x, w and b stand for x, the weight and the bias.
lp.test "optional" {
  matrix = {
    op = rows.norms,
    dtype = common.training,
    given = { "x", "xw", "xb", "xwb" },
    gradients = { "x", "w", "b", "xw", "xb", "wb", "xwb" },
  },
  where = function(p)
    return not p.gradients:find("[^" .. p.given .. "]") and (p.op == "layer_norm" or not p.given:find "b")
  end,
  tier = common.quick_if_bf16,
  run = function(p)
    for _, shape in ipairs { { 5, 19 }, { 2, 8, 128 } } do
      local tensors = { x = lp.input(p.dtype, shape, lp.normal(1, 2)) }
      for letter in p.given:gmatch "[wb]" do
        tensors[letter] = lp.input(p.dtype, { shape[#shape] }, lp.normal(0, 1))
      end
      local out = lp[p.op](tensors.x, { weight = tensors.w, bias = tensors.b })
      lp.check(out, lp.grad(out, pick(p.gradients, tensors), lp.normal(0, 1)))
    end
  end,
}

-- Terms of one sign, which a 16-bit sum over the rows soon stops taking in.
lp.test "many-rows" {
  matrix = { op = rows.norms, dtype = rows.fast, count = { 300, 4099, 70000 } },
  run = function(p)
    local x = lp.input(p.dtype, { p.count, 8 }, lp.normal(0, 1)):with({ {}, 1 }, lp.uniform(2, 3))
    rows.check(p.op, x, nil, lp.integers(1, 4, 2 ^ -4))
  end,
}
