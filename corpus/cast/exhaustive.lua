-- All 2^32 codes of f32 through each narrowing cast, a chunk at a time.
local lp = require "lp"
local common = require "common"

local CHUNKS = 128
local CHUNK = (1 << 32) // CHUNKS

local floats = common.join({ "tf32", "f16", "bf16", "e8m0" }, common.fp8, common.packed)

lp.test "every-f32" {
  matrix = {
    to = common.join(floats, { "i16", "i8", "i4", "u16", "u8", "u4" }),
    saturate = { false, true },
    chunk = common.count_up(CHUNKS),
  },
  defaults = { saturate = false },
  -- Undetermined are negative values into e8m0, and most values into an integer that does not saturate.
  where = function(p)
    if p.saturate then
      return common.has(common.fp8, p.to) or not common.is_float(p.to)
    end
    return common.is_float(p.to) and (p.to ~= "e8m0" or p.chunk < CHUNKS // 2)
  end,
  tier = "full",
  run = function(p)
    local x = lp.input("f32", { CHUNK }, lp.every { first = p.chunk * CHUNK, count = CHUNK })
    lp.check(x:cast(p.to, { saturate = p.saturate }))
  end,
}
