-- Every pattern of broadcasting up to rank 8, with gradients whose sums have one allowed value.
local lp = require "lp"
local common = require "common"
local sizes = require "sizes"

local function check(op, dtype, x_shape, y_shape, count, align)
  local values = common.dense_values(dtype, "factors", count)
  local x = lp.input(dtype, x_shape, values)
  local y = lp.input(dtype, y_shape, op == "div" and common.divisors(dtype) or values)
  local upstream = (op == "add" or op == "sub") and common.dense_values(dtype, "terms", count) or values
  common.check_with_gradients(lp[op](x, y, { align = align }), { x, y }, upstream)
end

local function check_pattern(op, dtype, pattern)
  local shape, count = sizes.of_rank(#pattern)
  local x_shape, y_shape = sizes.broadcast(pattern, shape)
  check(op, dtype, x_shape, y_shape, count)
end

lp.test "low-ranks" {
  matrix = { op = common.binary, dtype = common.join(common.widths, { "e5m2" }), pattern = sizes.patterns(1, 4) },
  where = function(p)
    return #p.pattern < 4 or common.has(common.training, p.dtype)
  end,
  run = function(p)
    check_pattern(p.op, p.dtype, p.pattern)
  end,
}

-- There are 9,720 of these, so operators and formats take turns. A case has all the ways to end `start`.
lp.test "high-ranks" {
  matrix = { start = sizes.patterns(2, 5) },
  run = function(p)
    local turn = tonumber(p.start, 36) % 17
    for i, ending in ipairs(sizes.patterns(3, 3)) do
      check_pattern(common.binary[(turn + i) % 4 + 1], common.training[(turn + i) // 4 % 4 + 1], p.start .. ending)
    end
  end,
}

-- No two neighbouring axes can merge, so a kernel needs all its loops.
lp.test "unmergeable" {
  matrix = { op = common.binary, dtype = common.widths, cycle = { "bx", "yb", "xy", "bxy" }, rank = { 5, 6, 7, 8 } },
  run = function(p)
    check_pattern(p.op, p.dtype, p.cycle:rep(4):sub(1, p.rank))
  end,
}

-- Each axis in turn is longer than bf16 can count, or than a block has threads.
lp.test "one-long-axis" {
  matrix = { op = common.binary, dtype = { "f32", "f16", "bf16" }, pattern = sizes.patterns(1, 3) },
  where = function(p)
    return p.pattern:find "[xy]" ~= nil
  end,
  run = function(p)
    for long = 1, #p.pattern do
      local shape = { 2, 3, 2 }
      shape[long] = 1031
      local x_shape, y_shape = sizes.broadcast(p.pattern, shape)
      check(p.op, p.dtype, x_shape, y_shape, 6 * 1031)
    end
  end,
}

-- Equal lengths fit wherever they are put, so only the values show where that was.
lp.test "every-alignment" {
  matrix = { op = common.binary, dtype = common.tuned, rank = { 2, 3, 4, 5 }, lower = { "x", "y" } },
  run = function(p)
    local threes = { 3, 3, 3, 3, 3 }
    local whole = { table.unpack(threes, 1, p.rank) }
    for rank = 1, p.rank - 1 do
      local part = { table.unpack(threes, 1, rank) }
      for align = -1, p.rank - rank do
        check(p.op, p.dtype, p.lower == "x" and part or whole, p.lower == "y" and part or whole, 81, align)
      end
    end
  end,
}
