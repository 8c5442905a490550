-- Comparisons, minimum, maximum and where.
local lp = require "lp"
local common = require "common"
local pointwise = require "pointwise"

local binary = common.join(pointwise.comparisons, { "minimum", "maximum" })

-- Every pair of codes up to 8 bits, and else of awkward values: NaN, both zeros, and neighbours that a
-- narrower format would merge.
lp.test "pairs" {
  matrix = { op = binary, dtype = common.numbers },
  tier = common.quick_if_mainstream,
  run = function(p)
    local values = lp.formats[p.dtype].bits <= 8 and lp.every() or lp.edges()
    local count = values:count(p.dtype)
    local x, y = lp.input(p.dtype, { count, 1 }, values), lp.input(p.dtype, { count }, values)
    -- A broadcast may have a kernel of its own, so the second call has both written out.
    local function whole(tensor, strides)
      return tensor:view({ count, count }, { strides = strides }):cast(p.dtype)
    end
    lp.check(lp[p.op](x, y), lp[p.op](whole(x, { 1, 0 }), whole(y, { 0, 1 })))
  end,
}

local broadcasts = {
  common.shapes({ 5, 19 }, {}),
  common.shapes({}, { 5, 19 }),
  common.shapes({ 3, 1, 19 }, { 5, 1 }),
  common.shapes({ 2, 3, 4, 5 }, { 3, 4 }, 1),
}

lp.test "broadcasts" {
  matrix = { op = binary, dtype = { "f32", "bf16", "i32" }, shapes = broadcasts },
  run = function(p)
    local function operand(shape)
      return lp.input(p.dtype, shape, #shape == 0 and 1 or lp.integers(-2, 4))
    end
    lp.check(lp[p.op](operand(p.shapes.x), operand(p.shapes.y), { align = p.shapes.align }))
  end,
}

lp.test "refusals" {
  matrix = { op = binary, dtype = { "f32", "bf16" }, kind = { "shape", "attribute" } },
  run = function(p)
    local x, y = lp.input(p.dtype, { 3, 4 }), lp.input(p.dtype, { p.kind == "shape" and 3 or 4 })
    lp.rejects(p.kind, function()
      return lp[p.op](x, y, { align = p.kind == "attribute" and 2 or nil })
    end)
  end,
}

-- A kernel that blends by arithmetic lets the other side's NaN or infinity through.
lp.test "where" {
  matrix = { dtype = common.formats, values = { "codes", "edges" } },
  tier = function(p)
    return p.values == "edges" and common.quick_if_mainstream(p) or "standard"
  end,
  run = function(p)
    local x, y = lp.input(p.dtype, { 2053 }, lp[p.values]()), lp.input(p.dtype, { 2053 }, lp[p.values]())
    lp.check(lp.where(lp.input("bool", { 2053 }, lp.codes()), x, y:view({ 2053 }, { strides = { -1 } }):cast(p.dtype)))
    lp.check(lp.where(lp.input("bool", { 2053 }, lp.codes()), x, lp.input(p.dtype, { 2053 }, lp.codes())))
  end,
}

lp.test "where-broadcasts" {
  matrix = {
    dtype = { "f32", "bf16", "i8" },
    condition = { { 5, 19 }, { 19 }, { 3, 5, 1 }, {} },
    x = { { 5, 19 }, {} },
    y = { { 5, 19 }, { 5, 1 }, {} },
  },
  run = function(p)
    local values = common.values(p.dtype)
    local x, y = common.input(p.dtype, p.x, values), common.input(p.dtype, p.y, values)
    lp.check(lp.where(lp.input("bool", p.condition, lp.codes()), x, y))
  end,
}

lp.test "where-refusals" {
  matrix = { dtype = { "f32", "bf16" }, operand = { 1, 2, 3 } },
  run = function(p)
    local operands = {}
    for i = 1, 3 do
      operands[i] = lp.input(i == 1 and "bool" or p.dtype, { 3, i == p.operand and 5 or 4 }, lp.codes())
    end
    lp.rejects("shape", function()
      return lp.where(table.unpack(operands))
    end)
  end,
}

lp.test "known-answers" {
  tier = "quick",
  run = function()
    local nan = 0 / 0
    local x, y = lp.tensor("f32", { nan, 1, -0.0, 2 }), lp.tensor("f32", { 1, nan, 0, 3 })
    lp.expect(x:eq(y), lp.tensor("bool", { false, false, true, false }))
    lp.expect(x:ne(y), lp.tensor("bool", { true, true, false, true }))
    lp.expect(x:ge(y), lp.tensor("bool", { false, false, true, false }))
    lp.expect(x:maximum(y), lp.tensor("f32", { nan, nan, 0, 3 }))
    lp.expect(lp.where(x:lt(y), x, 7), lp.tensor("f32", { 7, 7, 7, 2 }))
  end,
}
