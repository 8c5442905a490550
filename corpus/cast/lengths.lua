-- Casts of every length, since a vector loop and its tail may convert in different ways.
local lp = require "lp"
local common = require "common"
local sizes = require "sizes"

local function is_tuned(p)
  return common.has(common.tuned, p.from) and common.has(common.tuned, p.to)
end

local function is_usual(p)
  return p.from ~= p.to and (is_tuned(p) or p.from == "f32" or p.to == "f32")
end

sizes.sweep("lengths", {
  matrix = { from = common.formats, to = common.formats },
  where = function(p)
    return is_usual(p) and (p.band.most <= 64 or is_tuned(p) and p.from ~= "f64" and p.to ~= "f64")
  end,
  most = 16384,
  run = function(p, length)
    local narrows = lp.formats[p.from].bits > lp.formats[p.to].bits and common.is_float(p.to)
    lp.check(lp.input(p.from, { length }, narrows and lp.midpoints(p.to) or common.values(p.from)):cast(p.to))
  end,
})

-- The values at which a target's rounding and range take a turn.
local function turning_points(format)
  if format.kind ~= "float" then
    return { 0.75, 1.5, 2.5, format.max + 0.5, format.max + 1.0, format.min - 1.0, math.huge }
  end
  local half_step, least = 2.0 ^ -format.precision, format.min_positive
  local last_tie = format.max + half_step * 2.0 ^ format.max_exponent
  local tie = 1 + half_step
  local ties = { tie, tie + 2 * half_step, tie + 2.0 ^ -23, tie + 2.0 ^ -40 }
  local ends = { (format.max + last_tie) / 2, last_tie, -2 * format.max, math.huge, 0 / 0 }
  return common.join(ties, ends, { -0.0, -least / 4, least / 2, 1.5 * least, format.min_normal - least })
end

-- 255 elements pass through a vector loop of any width, and through each stage of its tail.
lp.test "one-value-in-every-lane" {
  matrix = { from = common.training, to = common.numbers, saturate = { false, true } },
  defaults = { saturate = false },
  run = function(p)
    for _, value in ipairs(turning_points(lp.formats[p.to])) do
      lp.check(lp.input(p.from, { 255 }, value):cast(p.to, { saturate = p.saturate }))
    end
  end,
}

lp.test "one-code-in-every-lane" {
  matrix = { from = common.join({ "f16", "bf16" }, common.fp8, { "e8m0" }), to = common.training },
  run = function(p)
    local sign = 1 << lp.formats[p.from].bits - 1
    local infinity = sign - (1 << lp.formats[p.from].fraction_bits)
    for _, code in ipairs { 0, 1, infinity - 1, infinity, sign - 1, sign, sign + 1, 2 * sign - 1 } do
      lp.check(lp.input(p.from, { 255 }, lp.every { first = code, count = 1 }):cast(p.to))
    end
  end,
}
