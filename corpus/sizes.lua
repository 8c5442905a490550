-- Sizes for sweeps, in bands that each make one case, and every way to broadcast.
local lp = require "lp"

local sizes = {}

local DENSE, DENSE_BAND = 128, 16

-- Eighths of a power of two, and what to add: round sizes, their neighbours, and each remainder by 8.
local eighths = { 8, 9, 10, 11, 12, 12, 13, 14, 15, 16, 16 }
local addends = { 1, 2, 0, 3, 0, 4, 5, 0, 6, -1, 0 }

local function band_above(below)
  local band = {}
  if below < DENSE then
    for i = 1, DENSE_BAND do
      band[i] = below + i
    end
  else
    for i = 1, #eighths do
      band[i] = below // 8 * eighths[i] + addends[i]
    end
  end
  band.most = band[#band]
  band.name = band[1] .. "-" .. band.most
  return band
end

-- The bands of sizes above `below`, up to `most`. They hold every size up to 128.
function sizes.bands(below, most)
  local bands = {}
  while below < most do
    table.insert(bands, band_above(below))
    below = bands[#bands].most
  end
  return bands
end

-- Declares a test that calls `spec.run(p, size)` for each size up to `spec.most`, and another, with
-- "large" in its name, that goes on to `spec.most_large`. Only the first band can be quick.
-- `spec.test` declares the first in place of lp.test.
function sizes.sweep(name, spec)
  local function declare(test_name, below, most)
    local matrix = { band = sizes.bands(below, most) }
    for axis, values in pairs(spec.matrix) do
      matrix[axis] = values
    end
    local test = below == 0 and spec.test or lp.test
    test(test_name) {
      matrix = matrix,
      where = spec.where,
      tier = function(p)
        return p.band[1] == 1 and (p.dtype or p.from) == "bf16" and "quick" or "standard"
      end,
      run = function(p)
        for _, size in ipairs(p.band) do
          spec.run(p, size)
        end
      end,
    }
  end
  declare(name, 0, spec.most)
  if spec.most_large then
    declare(name .. "-large", spec.most, spec.most_large)
  end
end

local shapes = { { 37 }, { 21, 37 }, { 9, 10, 17 }, { 5, 6, 7, 9 }, { 3, 4, 2, 5, 3 } }

-- A shape whose neighbouring lengths differ, and its count of elements.
function sizes.of_rank(rank)
  local shape, count = {}, 1
  for axis = 1, rank do
    shape[axis] = shapes[rank] and shapes[rank][axis] or axis % 4 == 2 and 3 or 2
    count = count * shape[axis]
  end
  return shape, count
end

-- Every way for two operands to broadcast, over ranks from `least` to `most`. A pattern has a letter
-- for each axis, which says who has its full length: x, y, or b for both.
function sizes.patterns(least, most)
  local patterns = {}
  local function extend(pattern)
    if #pattern >= least then
      table.insert(patterns, pattern)
    end
    for letter in (#pattern < most and "bxy" or ""):gmatch "." do
      extend(pattern .. letter)
    end
  end
  extend ""
  return patterns
end

-- The shapes of x and y that broadcast to `shape` by a pattern.
function sizes.broadcast(pattern, shape)
  local x, y = {}, {}
  for axis = 1, #pattern do
    local letter = pattern:sub(axis, axis)
    x[axis], y[axis] = letter == "y" and 1 or shape[axis], letter == "x" and 1 or shape[axis]
  end
  return x, y
end

return sizes
