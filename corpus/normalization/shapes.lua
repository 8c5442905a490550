-- Softmax and the norms in every format and along every axis, on empty tensors, and called wrongly.
local lp = require "lp"
local common = require "common"
local rows = require "rows"
local sizes = require "sizes"

lp.test "formats" {
  matrix = { op = rows.all, dtype = common.signed_floats },
  tier = common.quick_if_mainstream,
  run = function(p)
    for _, shape in ipairs { { 41, 5 }, { 7, 24 } } do
      rows.check(p.op, lp.input(p.dtype, shape, lp.uniform(-4, 4)), nil, lp.uniform(-4, 4))
    end
  end,
}

-- As under loss scaling, and without it. Sums of the larger leave f16's range, though no gradient of x need.
lp.test "upstream-scales" {
  matrix = { op = rows.all, dtype = common.training, exponent = { -16, 11 } },
  run = function(p)
    local operands = rows.operands(p.op, lp.input(p.dtype, { 4, 300 }, lp.normal(0, 1)))
    local out, scale = rows.apply(p.op, operands), 2 ^ p.exponent
    lp.check(out, lp.grad(out, operands, lp.uniform(0, scale)))
  end,
}

lp.test "axes" {
  matrix = { op = rows.all, dtype = common.training, rank = { 1, 2, 3, 4, 5, 8 } },
  where = function(p)
    return p.dtype ~= "f64" or p.rank <= 2 or p.rank == 5
  end,
  tier = function(p)
    return p.rank == 3 and common.quick_if_bf16(p) or "standard"
  end,
  run = function(p)
    local shape = sizes.of_rank(p.rank)
    for axis = -p.rank, p.rank - 1 do
      local x = lp.input(p.dtype, shape, lp.normal(0, 1))
      rows.check(p.op, x, rows.along(p.op, axis, shape[axis % p.rank + 1]), axis >= 0 and lp.normal(0, 1))
    end
  end,
}

-- Where all lengths are equal, a wrong axis still fits. Lengths of 1 invite a kernel to drop the wrong one.
lp.test "ambiguous-axes" {
  matrix = { op = rows.all, dtype = rows.fast, shape = { { 8, 8, 8 }, { 1, 9, 1 }, { 6, 1, 6 }, { 1, 1, 1 } } },
  run = function(p)
    for axis = 0, 2 do
      rows.check(p.op, lp.input(p.dtype, p.shape, lp.uniform(0.5, 3)), rows.along(p.op, axis, p.shape[axis + 1]))
    end
    rows.check(p.op, lp.input(p.dtype, { 8, 8 }, lp.normal(0, 1)))
  end,
}

-- Without rows, the gradients of a weight and a bias are zeros, and must be written.
lp.test "empty" {
  matrix = { op = rows.all, dtype = common.training, shape = { { 0 }, { 0, 5 }, { 5, 0 }, { 3, 0, 16 } } },
  tier = common.quick_if_bf16,
  run = function(p)
    for axis = 0, #p.shape - 1 do
      rows.check(p.op, lp.input(p.dtype, p.shape), { axis = axis })
    end
  end,
}

local function rejects(kind, op, operands, attributes)
  lp.rejects(kind, function()
    return rows.apply(op, operands, attributes)
  end)
end

lp.test "wrong-axis" {
  matrix = { op = rows.all, dtype = common.training, axis = { 2, -3, 8, 1 << 32, "of-a-scalar" } },
  tier = common.quick_if_bf16,
  run = function(p)
    local axis = math.tointeger(p.axis)
    rejects("attribute", p.op, { lp.input(p.dtype, axis and { 4, 6 } or {}) }, { axis = axis })
  end,
}

local wrong_eps = { negative = -1e-5, nan = 0 / 0, infinite = math.huge }

lp.test "wrong-eps" {
  matrix = { op = rows.norms, dtype = common.training, eps = { "negative", "nan", "infinite" } },
  run = function(p)
    rejects("attribute", p.op, { lp.input(p.dtype, { 4, 6 }) }, { eps = wrong_eps[p.eps] })
  end,
}

lp.test "wrong-vector" {
  matrix = {
    op = rows.norms,
    dtype = common.training,
    tensor = { "weight", "bias" },
    shape = { { 5 }, { 7 }, { 4 }, { 1 }, { 0 }, {}, { 1, 6 }, { 4, 6 } },
  },
  where = function(p)
    return p.op == "layer_norm" or p.tensor == "weight"
  end,
  tier = function(p)
    return p.shape[1] == 5 and common.quick_if_bf16(p) or "standard"
  end,
  run = function(p)
    local operands = rows.operands(p.op, lp.input(p.dtype, { 4, 6 }))
    operands[p.tensor == "weight" and 2 or 3] = lp.input(p.dtype, p.shape)
    rejects("shape", p.op, operands)
  end,
}

lp.test "wrong-out" {
  matrix = { op = rows.all, dtype = common.training, out = { { 4, 5 }, { 6, 4 }, { 4, 1 }, { 2, 4, 6 } } },
  run = function(p)
    rejects("shape", p.op, rows.operands(p.op, lp.input(p.dtype, { 4, 6 })), { out = lp.empty(p.dtype, p.out) })
  end,
}
