#!/usr/bin/env bash
# Views, regions, `out`, gradients and generators give the values that the manual promises.
source "$(dirname "$0")/lib.sh"

cases surface.lua <<'END'
local function expect(tensor, values)
  lp.expect(tensor:cast(tensor.dtype), lp.tensor(tensor.dtype, values))
end

local function test(name, run)
  lp.test(name) { run = run }
end

test("views", function()
  local x = lp.tensor("i32", { { 0, 1, 2 }, { 3, 4, 5 } })
  expect(x:view { 3, 2 }, { { 0, 1 }, { 2, 3 }, { 4, 5 } })
  expect(x:view({ 3, 2 }, { strides = { 1, 3 } }), { { 0, 3 }, { 1, 4 }, { 2, 5 } })
  expect(x:view({ 3 }, { strides = { -2 } }), { 4, 2, 0 })
  expect(x:view({ 2, 2 }, { strides = { 0, 1 }, offset = 4 }), { { 4, 5 }, { 4, 5 } })
  expect(lp.input("f16", { 2 }, 1, { strides = { 2 } }):view { 3 }, { 1, 0 / 0, 1 })
end)

test("bitcasts", function()
  expect(lp.tensor("e2m1", { 0.5, 6 }):bitcast("u8"), { 0x71 })
  expect(lp.bits("e3m2", { 1, 2, 3, 0x3f }):bitcast("u8"), { 0x81, 0x30, 0xfc })
  expect(lp.tensor("f32", { 1 }):bitcast("bf16"), { 0, 1 })
end)

test("regions", function()
  local x = lp.input("bf16", { 2, 3 }, 0)
  expect(x:with({ 1 }, 5):with({ {}, -1 }, 7), { { 0, 0, 7 }, { 5, 5, 7 } })
  expect(x:with({ 0, { 1 } }, lp.every { first = 0x3f80, count = 1 }), { { 0, 1, 1 }, { 0, 0, 0 } })
  expect(x, { { 0, 0, 0 }, { 0, 0, 0 } })
  local random = lp.input("f32", { 4, 4 })
  lp.expect(random:with({ 0 }, 1):view({ 12 }, { offset = 4 }) * 1, random:view({ 12 }, { offset = 4 }))
end)

test("out", function()
  local x = lp.tensor("f32", { 1, 2, 3, 4 })
  local before = -x
  x:view({ 2 }):mul(10, { out = x:view({ 2 }, { offset = 2 }) })
  expect(before, { -1, -2, -3, -4 })
  expect(x, { 1, 2, 10, 20 })
end)

test("gradients", function()
  local x, y = lp.tensor("f32", { { 1, 2 }, { 3, 4 } }), lp.tensor("f32", { 2, 4 })
  local gradients = lp.grad((x * x + x / y):sum(), { y, x })
  expect(gradients[1], { -1, -0.375 })
  expect(gradients[2], { { 2.5, 4.25 }, { 6.5, 8.25 } })
  expect(lp.grad(lp.matmul(x, y), { x }, lp.tensor("f32", { 1, 10 }))[1], { { 2, 4 }, { 20, 40 } })
  expect(lp.grad(x:mean { axes = 0 }, { x }, 3)[1], { { 1.5, 1.5 }, { 1.5, 1.5 } })
end)

test("attributes", function()
  local x = lp.tensor("f32", { 2.5, -2.5 })
  expect(x:cast("i8"), { 2, -2 })
  expect(x:cast { dtype = "i8", round = "nearest-away" }, { 3, -3 })
  expect(lp.tensor("f32", { { 1, 2 }, { 3, 4 } }):add(x, { align = 0 }), { { 3.5, 4.5 }, { 0.5, 1.5 } })
  expect(x:sum { keepdims = true }, { 0 })
  expect(lp.tensor("i64", { (1 << 62) + 1 }):clip { max = 1 << 62 }, { 1 << 62 })
  lp.expect(lp.bits("u64", { 1, -1 }):clip { min = 2 ^ 63, max = math.huge }, lp.bits("u64", { 1 << 63, -1 }))
end)

test("generators", function()
  expect(lp.input("u8", { 5 }, lp.every { 254, 2 }), { 254, 255, 254, 255, 254 })
  expect(lp.input("i64", { 1 }, lp.fill((1 << 60) + 1)), { (1 << 60) + 1 })
  expect(lp.input("f16", { 2 }, lp.integers(3, 4, 0.25)), { 0.75, 0.75 })
  assert(lp.every({}):count("e2m1") == 16 and lp.formats.e4m3fn.max == 448 and lp.formats.i4.min == -8)
end)

test("sandbox", function()
  assert(not (io or os or debug or package or dofile or loadfile or string.dump or math.random))
  assert(load("return 1")() == 1 and not load("\27Lua", "chunk", "b"))
  local keys = ""
  for key in pairs { b = 1, c = 1, a = 1, 1 } do
    keys = keys .. key
  end
  assert(keys == "1abc" and next { z = 1, y = 2 } == "y")
  expect(lp.tensor("bool", { true, false }), { 1, 0 })
end)
END
exits 0 surface.lua --backend cpu
ends_with "8 passed, 0 failed, 0 skipped"

one_case wrong.lua 'lp.expect(lp.tensor("f32", { 1, 2 }) * 2, lp.tensor("f32", { 2, 5 }))'
exits 2 wrong.lua
says "wrong.lua:3: at [1] the reference gives 4 (0x40800000), but the known answer is 5"

one_case undetermined.lua 'lp.check(lp.tensor("f32", { 0 / 0, 300 }):cast("i8"))'
exits 2 undetermined.lua --backend cpu --json -
holds '.cases[0] | .status == "skipped" and .undetermined == 2'

# A hidden sum with several allowed values leaves nothing to judge.
cases fused.lua <<'END'
lp.test "t" { fuse = true, run = function() lp.check(-lp.input("f32", { 100 }, lp.normal(0, 1)):sum()) end }
END
exits 2 fused.lua --backend cpu
says "every element is undetermined"
