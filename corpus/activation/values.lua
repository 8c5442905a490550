-- Activations and their gradients, on every code of the narrow formats and on awkward values of the wide ones.
local lp = require "lp"
local common = require "common"
local pointwise = require "pointwise"

local wide = { "f64", "f32", "tf32" }

-- The reference rounds f64 one element at a time.
local function length(dtype, ordinary)
  return dtype == "f64" and ordinary // 32 or ordinary
end

common.test_also_forward "every-code" {
  matrix = { call = pointwise.activations, dtype = common.floats },
  where = function(p)
    return lp.formats[p.dtype].bits <= 16
  end,
  tier = common.quick_if_mainstream,
  run = function(p)
    local x = common.listed(p.dtype, lp.every())
    local result = pointwise.apply(p.call, { x })
    lp.check(result, p.gradients and lp.grad(result, { x }, lp.uniform(1, 2)) or {})
  end,
}

common.test_also_forward "binades" {
  matrix = { call = pointwise.activations, dtype = wide },
  tier = common.quick_if_mainstream,
  run = function(p)
    pointwise.check(p.call, { common.listed(p.dtype, lp.binades(), length(p.dtype, 1 << 15)) })
    pointwise.check(p.call, { common.listed(p.dtype, lp.edges()) })
  end,
}

-- Where approximations change pieces, cancel, flatten out, underflow and overflow.
local ranges = {
  { name = "near-zero", -2 ^ -6, 2 ^ -6 },
  { name = "near-one", 1 - 2 ^ -6, 1 + 2 ^ -6 },
  { name = "middle", -2, 2 },
  { name = "flanks", -10, 10 },
  { name = "tails", -110, 110 },
  { name = "far-tails", -760, 760 },
}

common.test_also_forward "ranges" {
  matrix = { call = pointwise.functions, dtype = wide, range = ranges },
  run = function(p)
    local low = p.call.is_positive and math.max(p.range[1], 0) or p.range[1]
    local x = lp.input(p.dtype, { length(p.dtype, 1 << 15) }, lp.uniform(low, p.range[2]))
    pointwise.check(p.call, { x }, nil, lp.normal(0, 4))
  end,
}

lp.test "any-codes-large" {
  matrix = { call = pointwise.functions },
  tier = "full",
  run = function(p)
    pointwise.check(p.call, { lp.input("f32", { 1 << 24 }, lp.codes()) })
  end,
}

lp.test "upstreams" {
  matrix = { call = pointwise.activations, dtype = common.training },
  run = function(p)
    local x = lp.input(p.dtype, { 1000 }, pointwise.values(p.call, p.dtype))
    pointwise.check(p.call, { x }, nil, lp.edges())
  end,
}

-- 255 elements pass through a vector loop of any width, and through each stage of its tail.
common.test_also_forward "one-value-in-every-lane" {
  matrix = { call = pointwise.activations, dtype = { "f32", "f16", "bf16" } },
  run = function(p)
    local format = lp.formats[p.dtype]
    for _, value in ipairs { 0.53125, -3.25, 0 / 0 } do
      pointwise.check(p.call, { lp.input(p.dtype, { 255 }, value) })
    end
    -- Some gradient here is lost in its allowance, or undetermined.
    for _, value in ipairs { 11, format.min_normal / 4, -0.0, -format.max, math.huge } do
      lp.check(pointwise.apply(p.call, { lp.input(p.dtype, { 255 }, value) }))
    end
  end,
}

lp.test "relu-of-integers" {
  matrix = { dtype = common.integers },
  run = function(p)
    lp.check(common.listed(p.dtype, lp.edges()):relu())
  end,
}

-- Values and slopes at -3 (3 for log and rsqrt), 0.5 and 2, from mpmath.
local known = {
  exp = { { 0.04978706837, 1.648721271, 7.389056099 }, { 0.04978706837, 1.648721271, 7.389056099 } },
  log = { { 1.098612289, -0.6931471806, 0.6931471806 }, { 0.3333333333, 2.0, 0.5 } },
  rsqrt = { { 0.5773502692, 1.414213562, 0.7071067812 }, { -0.09622504486, -1.414213562, -0.1767766953 } },
  tanh = { { -0.9950547537, 0.4621171573, 0.9640275801 }, { 0.009866037165, 0.786447733, 0.07065082485 } },
  erf = { { -0.9999779095, 0.5204998778, 0.995322265 }, { 0.0001392530519, 0.8787825789, 0.02066698535 } },
  sigmoid = { { 0.04742587318, 0.6224593312, 0.880797078 }, { 0.04517665973, 0.2350037122, 0.1049935854 } },
  silu = { { -0.1422776195, 0.3112296656, 1.761594156 }, { -0.08810410602, 0.7399611873, 1.090784249 } },
  gelu = { { -0.004049694095, 0.3457312306, 1.954499736 }, { -0.0119456472, 0.8674951247, 1.085231801 } },
  ["gelu-tanh"] = { { -0.003637392082, 0.3457140098, 1.954597694 }, { -0.01158416663, 0.8673699035, 1.086099257 } },
}

lp.test "known-answers" {
  matrix = { call = pointwise.functions },
  tier = "quick",
  run = function(p)
    local x = lp.tensor("f32", { p.call.is_positive and 3 or -3, 0.5, 2 })
    local result, answers = pointwise.apply(p.call, { x }), known[p.call.name]
    lp.expect(result, lp.tensor("f32", answers[1]))
    lp.expect(lp.grad(result, { x })[1], lp.tensor("f32", answers[2]))
  end,
}
