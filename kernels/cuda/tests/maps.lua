-- Shapes and chains chosen to reach each path of the stream and copy kernels.
local lp = require "lp"

local streamed = { "f64", "f32", "f16", "bf16", "e4m3fn", "e5m2", "e4m3fnuz", "e3m4", "e2m1",
  "i64", "i32", "i16", "u16", "i8", "u8", "i4", "u4" }
local binary = { "add", "sub", "mul", "div" }

-- Returns a function that picks from a list, the same way on every run.
local function picker(seed)
  return function(list)
    seed = seed * 6364136223846793005 + 1442695040888963407
    return list[(seed >> 40) % #list + 1]
  end
end

local function ordinary(dtype, shape)
  local is_float = lp.formats[dtype].kind == "float"
  return lp.input(dtype, shape, is_float and lp.uniform(-3, 3) or lp.integers(-100, 100))
end

lp.test "edges" {
  matrix = { dtype = streamed, op = binary, saturate = { false, true } },
  run = function(p)
    local x, y = lp.input(p.dtype, { 4112 }, lp.edges()), lp.input(p.dtype, { 257, 16 }, lp.codes())
    lp.check(lp[p.op](x, y:view { 4112 }, { saturate = p.saturate }))
  end,
}

-- Earlier values return on either side of an operator, so they pass through the shelves.
lp.test "chains" {
  matrix = { dtype = streamed, seed = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 } },
  fuse = true,
  run = function(p)
    local pick = picker(p.seed * 1000 + #p.dtype + lp.formats[p.dtype].bits)
    local value = ordinary(p.dtype, { 3, 560 })
    local known = { value }
    for _ = 1, p.seed do
      local kind = pick { "old", "old", "old", "new", "cast", "neg" }
      if kind == "cast" then
        local there = value:cast(pick(streamed), { saturate = true })
        value = (there + there):cast(p.dtype, { saturate = true })
      elseif kind == "neg" then
        value = -value
      else
        local other = kind == "old" and pick(known) or ordinary(p.dtype, pick { {}, { 560 }, { 3, 1 } })
        local operands = pick { { value, other }, { other, value } }
        local op = pick(lp.formats[p.dtype].kind == "float" and binary or { "add", "sub", "mul" })
        value = lp[op](operands[1], operands[2], { saturate = pick { false, false, false, true } })
      end
      known[#known + 1] = value
    end
    lp.check(value)
  end,
}

lp.test "shelves" {
  matrix = { dtype = { "f64", "f16", "i8" }, kept = { 1, 3, 4, 7 } },
  fuse = true,
  run = function(p)
    local x, y = ordinary(p.dtype, { 5000 }), ordinary(p.dtype, { 5000 })
    local values = { x + y }
    for i = 2, p.kept + 1 do
      values[i] = values[i - 1] - y
    end
    local result = table.remove(values)
    for _, value in ipairs(values) do
      result = value - result
    end
    lp.check(result)
  end,
}

lp.test "round-trips" {
  matrix = { from = { "f64", "f32", "i64", "i32" }, through = streamed, saturate = { false, true } },
  fuse = true,
  run = function(p)
    local x = lp.input(p.from, { 2048 }, lp.midpoints(p.through))
    lp.check(x:cast(p.through, { saturate = p.saturate }):cast(p.from))
  end,
}

lp.test "broadcasts" {
  matrix = { dtype = streamed, y = { { 3, 1, 5, 1 }, { 4, 1, 48 }, { 2, 1, 4, 1, 48 }, { 3, 1, 1, 1 } } },
  run = function(p)
    lp.check(ordinary(p.dtype, { 2, 3, 4, 5, 48 }) - ordinary(p.dtype, p.y))
  end,
}

lp.test "aligned-rows-with-tails" {
  matrix = { dtype = streamed, length = { 17, 531, 1039 } },
  run = function(p)
    local layout = { strides = { -1040, 1 } }
    local x = lp.input(p.dtype, { 9, p.length }, lp.codes(), layout)
    lp.check(x:mul(x, { out = lp.empty(p.dtype, x.shape, layout) }))
  end,
}

lp.test "transposes" {
  matrix = { dtype = { "f16", "e4m3fn" }, strides = { { 1, 70, 210 }, { 390, 130, 1 }, { 3, 1, 213 } } },
  run = function(p)
    lp.check(lp.input(p.dtype, { 70, 3, 129 }, lp.codes(), { strides = p.strides }):cast(p.dtype))
  end,
}

local floats = { "f64", "f32", "f16", "bf16", "e4m3fn", "e5m2", "e3m4", "e2m1" }

-- 4112 elements are streamed, and the last three take the general kernel.
local function awkward(dtype, generator)
  return lp.input(dtype, { 4115 }, generator or lp.edges())
end

lp.test "selections" {
  matrix = { dtype = streamed, op = { "minimum", "maximum", "eq", "ne", "lt", "le", "gt", "ge" } },
  fuse = true,
  run = function(p)
    local x, y = awkward(p.dtype), awkward(p.dtype, lp.edges()):abs()
    local result = lp[p.op](x, y)
    lp.check(result.dtype == "bool" and lp.where(result, x, awkward(p.dtype, lp.codes())) or result)
  end,
}

-- Each of the three arguments is in turn the running value, an earlier value and a broadcast.
lp.test "fma-arguments" {
  matrix = { dtype = streamed, first = { 1, 2, 3 }, saturate = { false, true } },
  fuse = true,
  run = function(p)
    local earlier = awkward(p.dtype, lp.codes()):abs()
    local arguments = { earlier - ordinary(p.dtype, { 4115 }), earlier, ordinary(p.dtype, {}) }
    local x, y, z = arguments[p.first], arguments[p.first % 3 + 1], arguments[(p.first + 1) % 3 + 1]
    lp.check(lp.fma(x, y, z, { saturate = p.saturate }))
  end,
}

lp.test "functions" {
  matrix = {
    dtype = floats,
    op = { "sqrt", "exp", "log", "tanh", "sigmoid", "erf", "rsqrt", "silu", "gelu", "gelu-tanh" },
    values = { "edges", "normal" },
  },
  run = function(p)
    local x = awkward(p.dtype, p.values == "normal" and lp.normal(0, 4) or nil)
    local y = p.op == "gelu-tanh" and x:gelu { approximate = "tanh" } or lp[p.op](x)
    lp.check(y, p.op ~= "sqrt" and lp.grad(y, { x }, lp.normal(0, 2)) or {})
  end,
}

lp.test "stochastic" {
  matrix = {
    from = { "f64", "f32", "bf16" },
    to = floats,
    random = { "u32", "u16", "u4" },
    bits = { 1, 4, 32 },
  },
  run = function(p)
    local attributes = { dtype = p.to, random_bits = math.min(p.bits, lp.formats[p.random].bits) }
    local random = awkward(p.random, lp.codes())
    lp.check(lp.stochastic_cast(awkward(p.from), random, attributes))
    lp.check(lp.stochastic_cast(awkward(p.from, lp.normal(0, 0.02)), random, attributes))
  end,
}
