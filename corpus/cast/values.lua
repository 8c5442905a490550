-- Casts between every two formats, on the values where rounding goes wrong.
local lp = require "lp"
local common = require "common"

local listed = common.listed

local SAMPLED_MIDPOINTS = 2000

-- Every code of a narrow source. Of a wider one, the awkward codes.
local function sources(p)
  if lp.formats[p.from].bits <= 16 then
    return { listed(p.from, lp.every {}) }
  end
  return {
    listed(p.from, lp.edges()),
    listed(p.from, lp.binades()),
    listed(p.from, lp.sticky(p.to)),
    listed(p.from, lp.midpoints(p.to), SAMPLED_MIDPOINTS),
  }
end

local function can_round(p)
  return p.to ~= "bool" and (common.is_float(p.from) or common.is_float(p.to))
end

local function default_rounding(to)
  return common.is_float(to) and "nearest-even" or "toward-zero"
end

lp.test "pairs" {
  matrix = { from = common.formats, to = common.formats, saturate = { false, true } },
  defaults = { saturate = false },
  where = function(p)
    return not (p.saturate and p.to == "bool")
  end,
  tier = common.quick_if_mainstream,
  run = function(p)
    for _, x in ipairs(sources(p)) do
      lp.check(x:cast(p.to, { saturate = p.saturate }))
    end
  end,
}

lp.test "roundings" {
  matrix = { from = common.formats, to = common.formats, round = common.roundings, saturate = { false, true } },
  defaults = { saturate = false },
  where = function(p)
    return can_round(p) and p.round ~= default_rounding(p.to)
  end,
  tier = function(p)
    return p.from == "f32" and p.to == "e5m2" and "quick" or "standard"
  end,
  run = function(p)
    for _, x in ipairs(sources(p)) do
      lp.check(x:cast(p.to, { round = p.round, saturate = p.saturate }))
    end
  end,
}

-- All the ties of the targets that have too many for a sample to reach. The two policies differ only
-- at the last tie, which lp.sticky holds.
local function midpoint_test(name, targets)
  lp.test(name) {
    matrix = { from = { "f64", "f32", "tf32", "i64", "i32", "u64", "u32" }, to = targets, directed = { false, true } },
    defaults = { directed = false },
    where = function(p)
      return can_round(p) and p.from ~= p.to
    end,
    run = function(p)
      local x = listed(p.from, lp.midpoints(p.to))
      for _, round in ipairs(common.roundings) do
        if p.directed == (round ~= default_rounding(p.to)) then
          lp.check(x:cast(p.to, { round = round }))
        end
      end
    end,
  }
end

midpoint_test("every-midpoint", { "f16", "bf16", "i16", "u16" })
midpoint_test("every-midpoint-large", { "tf32" })

lp.test "known-answers" {
  tier = "quick",
  run = function()
    local x = lp.tensor("f32", { 448, 464, 465, -math.huge })
    lp.expect(x:cast("e4m3fn", { saturate = true }), lp.tensor("e4m3fn", { 448, 448, 448, -448 }))
    lp.expect(x:cast("e4m3fn"), lp.bits("e4m3fn", { 0x7e, 0x7e, 0x7f, 0x7f }))
    lp.expect(lp.tensor("f32", { 61439, 61440 }):cast("e5m2"), lp.bits("e5m2", { 0x7b, 0x7c }))
    lp.expect(lp.tensor("f32", { 0.333, 65519, 65520 }):cast("f16"), lp.bits("f16", { 0x3554, 0x7bff, 0x7c00 }))
  end,
}

-- Each of these comes out one step too low if it passes through f32 or f16.
lp.test "rounded-once" {
  tier = "quick",
  run = function()
    lp.expect(lp.bits("f64", { 0x3ff0100000000001 }):cast("bf16"), lp.bits("bf16", { 0x3f81 }))
    lp.expect(lp.tensor("i32", { 0x01010001 }):cast("bf16"), lp.bits("bf16", { 0x4b81 }))
    lp.expect(lp.tensor("f32", { 1.0625 + 2 ^ -20 }):cast("e4m3fn"), lp.tensor("e4m3fn", { 1.125 }))
  end,
}

lp.test "packing" {
  tier = "quick",
  run = function()
    local x = lp.tensor("f32", { 0.5, 6, 0.25, 1.25, 2.5, 5 })
    lp.expect(x:cast("e2m1"):bitcast("u8"), lp.bits("u8", { 0x71, 0x20, 0x64 }))
  end,
}

lp.test "gradient" {
  matrix = { from = common.training, to = common.join(common.training, { "e4m3fn", "e5m2" }) },
  tier = common.quick_if_mainstream,
  run = function(p)
    local x = lp.input(p.from, { 300 })
    common.check_with_gradients(x:cast(p.to), { x }, lp.edges())
  end,
}

-- A gradient rounds to nearest even and overflows, whatever the call did.
lp.test "gradient-ignores-attributes" {
  matrix = { from = { "f32", "f16", "bf16", "e4m3fn", "e5m2" }, to = { "f64", "f32" } },
  run = function(p)
    local upstream = listed(p.to, lp.sticky(p.from))
    local x = lp.input(p.from, upstream.shape)
    common.check_with_gradients(x:cast(p.to, { round = "up", saturate = true }), { x }, upstream)
  end,
}
