-- Elements more than 2^32 bytes apart, in each kernel. A case needs about 9 GiB.
local lp = require "lp"

local FAR = (1 << 32) + 256

local function far_batches(rows, columns, pitch)
  return lp.input("e4m3fn", { 2, rows, columns }, lp.integers(-3, 4), { strides = { FAR, pitch, 1 } })
end

local function far_rows()
  return lp.input("e4m3fn", { 33, 48 }, lp.integers(-3, 4), { strides = { FAR // 32 + 8, 1 } })
end

local function times(x, columns)
  return lp.matmul(x, lp.input("e4m3fn", { 48, columns }, lp.integers(-3, 4)), { dtype = "f32" })
end

local kernels = {
  { name = "stream", run = function() return -far_rows() end },
  { name = "map", run = function() return far_batches(3, 5, 7):cast("e3m2") end },
  { name = "copy", run = function() return far_batches(20, 20, 21):cast("e4m3fn") end },
  { name = "reduce", run = function() return far_rows():sum { axes = { 0 } } end },
  { name = "tiles", run = function() return times(far_batches(5, 48, 49), 5) end },
  { name = "mma", run = function() return times(far_rows(), 40) end },
}

lp.test "far" {
  matrix = { kernel = kernels },
  tier = "full",
  run = function(p)
    lp.check(p.kernel.run())
  end,
}
