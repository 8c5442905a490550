-- Casts of every shape, between storage widths.
local lp = require "lp"
local common = require "common"

local pairs_of_widths = {}
for _, dtype in ipairs(common.widths) do
  local other = dtype == "f32" and "e5m2" or "f32"
  table.insert(pairs_of_widths, { name = dtype .. "-to-" .. other, from = dtype, to = other })
  table.insert(pairs_of_widths, { name = other .. "-to-" .. dtype, from = other, to = dtype })
end

lp.test "shapes" {
  matrix = {
    cast = pairs_of_widths,
    shape = { {}, { 0 }, { 1 }, { 7 }, { 0, 5 }, { 5, 0 }, { 31, 33 }, { 2, 1, 3, 1, 2, 2, 1, 3 }, { 300007 } },
  },
  run = function(p)
    lp.check(common.input(p.cast.from, p.shape, common.values(p.cast.from)):cast(p.cast.to))
  end,
}

lp.test "wrong-out" {
  matrix = { dtype = common.training, out = { { 5 }, { 3, 2 }, { 2, 4 } } },
  tier = common.quick_if_mainstream,
  run = function(p)
    lp.rejects("shape", function()
      return lp.input("f32", { 2, 3 }):cast(p.dtype, { out = lp.empty(p.dtype, p.out) })
    end)
  end,
}
