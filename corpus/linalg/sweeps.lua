-- Products at every M, N and K around the sizes of vectors, tiles and the pieces of a split K.
local lp = require "lp"
local calls = require "calls"
local common = require "common"
local sizes = require "sizes"

local function k_innermost(tensor, shape)
  return tensor == "y" and common.layout("transposed", shape) or nil
end

-- What the other two lengths are. Each is likely to choose another kernel.
local settings = {
  { name = "ragged", call = calls.matmul, size = { m = 9, k = 11, n = 19 } },
  { name = "aligned", call = calls.matmul, size = { m = 16, k = 16, n = 16 }, layout = k_innermost },
  { name = "one-row", call = calls.matmul, size = { m = 1, k = 11, n = 9 } },
  { name = "one-column", call = calls.matmul, size = { m = 9, k = 11, n = 1 } },
  { name = "batched", call = calls.bmm, size = { b = 2, m = 5, k = 7, n = 6 } },
}

-- Two factors of equal width would both fit tf32, so in f32 and f64 one side takes nearly all the bits.
local function check_product(call, dtype, size, layout, wide_side)
  local options = { layout = layout }
  if dtype == "f32" or dtype == "f64" then
    options.values = common.exact_values(dtype)
    options[wide_side .. "_values"] = lp.witness.terms(dtype, 4 * size.k)
  end
  calls.check(call, dtype, size, options)
end

sizes.sweep("one-axis", {
  matrix = { setting = settings, dtype = common.join(common.signed_floats, common.integers), axis = { "m", "k", "n" } },
  where = function(p)
    if not common.has(common.tuned, p.dtype) then
      return p.setting.name == "ragged" and p.band.most <= 48
    end
    return p.setting.size[p.axis] > 1 and (p.axis == "k" or p.band.most <= 1024)
  end,
  most = 2048,
  most_large = 8192,
  run = function(p, length)
    local size = calls.resize(p.setting.size, p.axis, length)
    check_product(p.setting.call, p.dtype, size, p.setting.layout, length % 3 == 0 and "y" or "x")
  end,
})

sizes.sweep("gradients", {
  matrix = { setting = { settings[1], settings[5] }, dtype = { "f32", "f16", "bf16" }, axis = { "b", "m", "k", "n" } },
  where = function(p)
    return p.setting.size[p.axis] ~= nil and (p.band.most <= 48 or p.band.most > 128)
  end,
  most = 1024,
  run = function(p, length)
    calls.check(p.setting.call, p.dtype, calls.resize(p.setting.size, p.axis, length), { gradients = true })
  end,
})

sizes.sweep("dot", {
  matrix = { dtype = common.tuned },
  most = 16384,
  run = function(p, length)
    calls.check(calls.matmul, p.dtype, { k = length })
  end,
})

-- A library has a small kernel for each pair of leftover rows and columns.
lp.test "corners" {
  matrix = { dtype = common.tuned, m = common.count_up(16) },
  run = function(p)
    for n = 33, 48 do
      calls.check(calls.matmul, p.dtype, { m = 16 + p.m, k = 5, n = n })
    end
  end,
}

-- Several tiles each way, in all four transpositions. A size is M, K and N.
local function tile_test(name, products, list)
  lp.test(name) {
    matrix = { call = products, dtype = common.tuned, size = list, transposed = { "neither", "x", "y", "xy" } },
    run = function(p)
      local m, k, n = table.unpack(p.size)
      local function layout(tensor, shape)
        return p.transposed:find(tensor) and common.layout("transposed", shape) or nil
      end
      check_product(p.call, p.dtype, { b = 2, m = m, k = k, n = n }, layout, p.transposed:find "x" and "y" or "x")
    end,
  }
end

local small = { { 63, 65, 67 }, { 64, 64, 64 }, { 96, 80, 112 }, { 128, 128, 128 }, { 131, 67, 133 } }
local large = { { 256, 256, 256 }, { 259, 263, 257 }, { 33, 4099, 65 }, { 520, 72, 528 } }
tile_test("tiles", { calls.matmul, calls.bmm }, small)
tile_test("tiles-large", { calls.matmul }, large)

-- A gradient over a broadcast batch sums across the batches too.
lp.test "batch-patterns" {
  matrix = { dtype = common.tuned, pattern = sizes.patterns(1, 3) },
  run = function(p)
    local x_batch, y_batch = sizes.broadcast(p.pattern, { 3, 2, 4 })
    local values = common.dense_values(p.dtype, "factors", 24 * 9)
    local x = lp.input(p.dtype, common.join(x_batch, { 9, 5 }), values)
    local y = lp.input(p.dtype, common.join(y_batch, { 5, 8 }), values)
    common.check_with_gradients(lp.matmul(x, y), { x, y }, values)
  end,
}
