-- Cases for the unruly back end.
local lp = require "lp"

local shapes = { pair = { 2 }, vector = { 13 }, matrix = { 3, 5 }, large = { 5, 300, 1000 } }

lp.test "neg" {
  matrix = { shape = { "pair", "vector", "matrix", "large" } },
  run = function(p) lp.check(-lp.input("f32", shapes[p.shape])) end,
}

lp.test "binary" {
  matrix = { op = { "add", "sub", "mul" }, dtype = { "f32", "bf16" }, n = { 1, 2, 10, 11, 12, 13, 100 } },
  defaults = { dtype = "f32" },
  run = function(p) lp.check(lp[p.op](lp.input(p.dtype, { p.n }), lp.input(p.dtype, { p.n }))) end,
}

lp.test "undetermined" {
  run = function() lp.check(lp.input("f16", { 65536 }, lp.codes()):cast("i8")) end,
}
