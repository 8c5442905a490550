#!/usr/bin/env bash
# A mistake in a case stops the run, and names its place and its cure.
source "$(dirname "$0")/lib.sh"

# in_run BODY MESSAGE
in_run() {
  one_case a.lua "local x = lp.input('f32', { 2, 3 }) $1"
  exits 2 a.lua
  says "a.lua:3: "
  says "$2"
}
in_run 'lp.chek(x)' 'did you mean "check"?'
in_run 'x:cats("f16")' 'did you mean "cast"?'
in_run 'x:cast("e4m3fnn")' 'did you mean "e4m3fn"?'
in_run 'x:cast("f16", { satrate = true })' 'did you mean "saturate"?'
in_run 'x:cast("f16", { round = "nearest" })' 'known are nearest-even, nearest-away'
in_run 'x:cast("f16", { saturate = 1 })' 'saturate must be true or false'
in_run 'x:sum { axis = 0 }' 'did you mean "axes"?'
in_run 'x:sum(0)' 'takes 1 operand and then a table of attributes'
in_run 'x:cast()' 'cast needs its dtype'
in_run 'lp.check(x + x:cast("f16"))' 'f32 and f16 do not mix'
in_run 'lp.check(x + lp.input("f32", { 2 }))' 'shapes 2x3 and 2 do not broadcast'
in_run 'lp.check(x:cast("i32"):mean())' 'not defined for i32'
in_run 'lp.check(x + 1) local _ = x * 2' 'no check reaches this mul'
in_run 'lp.check(nil)' 'must be a tensor, not nil'
in_run 'lp.rejects("shape", function() return x + x end)' 'every call in its function is valid'
in_run 'lp.rejects("shape", function() return x:sum { axes = 2 } end)' 'which lp.rejects calls "attribute"'
in_run 'lp.grad(-x, { lp.input("f32", { 1 }) })' 'does not depend on input 1'
in_run 'lp.grad(-x, { x }, lp.input("f32", { 3 }))' 'the upstream value is f32 3'
in_run 'lp.grad(lp.grad(x * x, { x })[1] * x, { x })' 'through a gradient'
in_run 'x:sum { 0 }' 'each attribute needs its name'
in_run 'lp.input("f32", { 2 }, { strides = { 0 } }):with({ 0 }, 1)' 'has stride 0'
in_run 'x:view({ 7 })' 'reaches element 6 of a storage that has 6'
in_run 'x:with({ 2 }, 0)' 'does not lie within axis 0'
in_run 'x:neg { out = lp.empty("f32", { 2, 3 }, { strides = { 0, 1 } }) }' 'may overlap'
in_run 'lp.check(-lp.empty("f32", { 2 }))' 'nothing has written'
in_run 'lp.input("f32", { 3 }, nil, { strides = { -1 }, offset = 1 })' 'before the start'
in_run 'lp.input("f32", { 3 }, nil, { stride = { 1 } })' 'did you mean "strides"?'
in_run 'lp.input("f32", { 1, 1, 1, 1, 1, 1, 1, 1, 1 })' 'the greatest rank is 8'
in_run 'lp.input("f32", { 1 << 32, 1 << 32 })' 'limit of 2^36 elements'
in_run 'lp.input("f32", { -1 })' 'negative length'
in_run 'lp.input("u8", { 1 }, lp.uniform(-2, -1))' 'no value in that range'
in_run 'lp.tensor("f32", { { 1, 2 }, { 3 } })' 'ragged'
in_run 'lp.tensor("i8", { 128 })' 'i8 has no value 128'
in_run 'lp.bits("e2m1", { 16 })' 'e2m1 has no code 0x10'
in_run 'local deep = {} deep[1] = deep lp.tensor("f32", deep)' 'nest deeper'
in_run 'while true do x = -x end' 'limit of 10000 nodes'
in_run 'lp.witness.cancelling_sum("f32", { 2 }, 0)' 'needs at least 3 terms'
in_run 'lp.grad(x:sqrt(), { x })' 'defines no gradient of sqrt'
in_run 'lp.where(x, x, x)' 'the condition is f32, not bool'
in_run 'lp.where(x:gt(0), 1, 2)' 'needs a tensor to take its format from'
in_run 'x:rms_norm(x, { weight = x })' 'is given its weight twice'
in_run 'x:layer_norm { wieght = x }' 'did you mean "weight"?'
in_run 'x:quantize("i8", { out = x })' 'expected a table of results'
in_run 'lp.format { name = "a", fraction_bits = 2 }' 'needs exponent_bits, from 1 to 8'
in_run 'lp.format { exponent_bits = 3, fraction_bits = 2 }' "the format's name"
in_run 'lp.format { name = "f16", exponent_bits = 4, fraction_bits = 11 }' 'already called f16'
in_run 'lp.format { name = "a", exponent_bits = 8, fraction_bits = 7, specials = "fn" }' "outside f32's range"
in_run 'lp.format { name = "a", exponent_bits = 3, fraction_bits = 0 }' "IEEE's special values need"
in_run 'lp.format { name = "a", exponent_bits = 3, fraction_bits = 3, bits = 7 }' 'stored in 4, 6, 8, 16 or 32'
in_run 'require "missing"' 'cannot require "missing"'

# in_file TEXT MESSAGE
in_file() {
  echo "local function run() lp.check(-lp.input('f32', {})) end $1" | cases a.lua
  exits 2 a.lua
  says "$2"
}
in_file 'lp.test "t" {' "a.lua:3: unexpected symbol"
in_file 'lp.test "t" { run = run, matrx = {} }' 'a.lua:2: unknown test key "matrx"; did you mean "matrix"?'
in_file 'lp.test "t" { run = run, tier = "quik" }' 'did you mean "quick"?'
in_file 'lp.test "t" { run = function() end }' "a.lua:2: the case checks nothing"
in_file 'lp.test "t" { run = run } lp.test "t" { run = run }' "a.lua:2: duplicate ID"
in_file 'lp.test "t" { run = run, matrix = { n = { 1, 1.0 } } }' "a.lua:2: duplicate ID a:t:n=1"
in_file 'lp.test "t" { run = run, matrix = { n = {} } }' "one or more values"
in_file 'lp.test "t" { run = run, matrix = { n = { { a = 1 } } } }' "must be a shape, or have a name"
in_file 'lp.test "t" { run = run, where = function() return false end }' "where keeps no combination"
in_file 'lp.test "t" { matrix = { dtype = { 1 } }, run = function(p) return p.dtpye end }' 'did you mean "dtype"?'
in_file 'lp.test "two words" { run = run }' "must be made of letters"
in_file 'lp.input("f32", {})' "only inside a test's run function"
in_file 'local x lp.test "t" { matrix = { n = { 1, 2 } }, run = function() x = x or lp.input("f32", {}) lp.check(-x) end }' \
  "a tensor of another case"

mkdir inner
echo "return 1" >secret.lua
ln -s ../secret.lua inner/link.lua
one_case inner/a.lua 'require "link"'
exits 2 inner/a.lua
says "it lies outside"
