-- All 2^32 pairs of f16 and of bf16 operands, a chunk at a time.
local lp = require "lp"
local common = require "common"

local CODES, CHUNKS = 1 << 16, 128
local ROWS = CODES // CHUNKS

lp.test "every-pair" {
  matrix = { op = common.binary, dtype = { "f16", "bf16" }, chunk = common.count_up(CHUNKS) },
  tier = "full",
  run = function(p)
    local x = lp.input(p.dtype, { ROWS, 1 }, lp.every { first = p.chunk * ROWS, count = ROWS })
    lp.check(lp[p.op](x, lp.input(p.dtype, { CODES }, lp.every())))
  end,
}
