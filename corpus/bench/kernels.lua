-- What `lprun bench` times when it is given no path.
local lp = require "lp"
local common = require "common"

local lengths = { 1 << 16, 1 << 26 }

local function vector(dtype, length)
  return lp.input(dtype, { length }, lp.uniform(0, 1))
end

local function bench(name, matrix, build, fuse)
  lp.test(name) {
    matrix = matrix,
    tier = "full",
    fuse = fuse,
    run = function(p)
      lp.check(build(p))
    end,
  }
end

bench("to-e4m3fn", { from = common.training, n = lengths }, function(p)
  return vector(p.from, p.n):cast("e4m3fn")
end)

bench("from-e4m3fn", { to = { "f32", "bf16" }, n = lengths }, function(p)
  return vector("e4m3fn", p.n):cast(p.to)
end)

bench("to-bf16", { n = lengths }, function(p)
  return vector("f32", p.n):cast("bf16")
end)

bench("mul", { dtype = { "f32", "bf16" }, n = lengths }, function(p)
  return vector(p.dtype, p.n) * vector(p.dtype, p.n)
end)

bench("fused-square", { dtype = { "f32", "bf16" }, n = lengths }, function(p)
  local x = vector(p.dtype, p.n)
  return (x * x):cast("e4m3fn")
end, true)

bench("activation", { op = { "exp", "tanh", "gelu", "silu" }, dtype = { "f32", "bf16" }, n = lengths }, function(p)
  return lp[p.op](lp.input(p.dtype, { p.n }, lp.normal(0, 1)))
end)

bench("maxima", { op = { "max", "argmax" }, axis = { 0, 1 } }, function(p)
  return lp[p.op](lp.input("bf16", { 4096, 4096 }), { axes = { p.axis } })
end)

bench("sum", { axis = { 0, 1 } }, function(p)
  return lp.input("bf16", { 4096, 4096 }):sum { axes = { p.axis } }
end)

-- B, M, K and N. y has K innermost, as weights do and as fp8 libraries require.
local sizes = { { 1, 64, 64, 64 }, { 1, 1024, 1024, 1024 }, { 4096, 16, 16, 16 }, { 1, 1, 4096, 4096 } }

bench("product", { dtype = { "f32", "f16", "bf16", "e4m3fn" }, size = sizes }, function(p)
  local b, m, k, n = table.unpack(p.size)
  local y = lp.input(p.dtype, { b, k, n }, lp.normal(0, 1), common.layout("transposed", { b, k, n }))
  return lp.bmm(lp.input(p.dtype, { b, m, k }, lp.normal(0, 1)), y, { dtype = p.dtype == "e4m3fn" and "bf16" or nil })
end)
