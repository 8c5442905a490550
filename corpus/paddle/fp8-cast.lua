-- After PaddlePaddle's tests of casts to and from e4m3fn, at their own size.
local lp = require "lp"

local LARGE = { 32768, 4096 }

local function source(dtype, shape)
  if dtype == "bf16" then
    return lp.input(dtype, shape, lp.normal(0, 1)):clip { min = -50, max = 50 }
  end
  -- Most squares of these integers overflow e4m3fn.
  return lp.input(dtype, shape, lp.formats[dtype].kind == "float" and lp.uniform(0, 1) or lp.integers(-50, 50))
end

local function is_fused(p)
  return p.fuse
end

local function square_test(name, tier, shape)
  lp.test(name) {
    matrix = {
      dtype = { "f32", "f16", "f64", "bf16", "i32", "i64" },
      fuse = { false, true },
      saturate = { false, true },
    },
    where = function(p)
      return not p.saturate or lp.formats[p.dtype].kind ~= "float"
    end,
    tier = tier,
    fuse = is_fused,
    run = function(p)
      local x = source(p.dtype, shape)
      lp.check((x * x):cast("e4m3fn", { saturate = p.saturate }))
    end,
  }
end

local function widen_test(name, tier, shape, values)
  lp.test(name) {
    matrix = { dtype = { "f32", "f64", "f16", "bf16", "i8", "i16", "i32", "i64" }, fuse = { false, true } },
    tier = tier,
    fuse = is_fused,
    run = function(p)
      local y = lp.input("e4m3fn", shape, values):cast(p.dtype)
      lp.check(y + y)
    end,
  }
end

square_test("square-large", "standard", LARGE)
square_test("square", "quick", { 33, 129 })
widen_test("widen-large", "standard", LARGE, lp.uniform(0, 1))
-- Values below 1 all become the integer 0, so the large test says little about integers.
widen_test("widen-every-code", "quick", { 17, 256 }, lp.every {})
