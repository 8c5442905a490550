-- The work that docs/performance.md compares with other libraries.
local lp = require "lp"
local common = require "common"
local rows = require "rows"
local schemes = require "schemes"

local lengths = { 1 << 10, 1 << 16, 1 << 20, 1 << 27 }

local function bench(name, spec, build)
  spec.tier = "full"
  function spec.run(p)
    lp.check(build(p))
  end
  lp.test(name)(spec)
end

local function normal(dtype, shape, layout)
  return lp.input(dtype, shape, common.values(dtype), common.layout(layout or "contiguous", shape))
end

-- Axis values from names of the form FIRST-SECOND.
local function pairs_of(names)
  local list = {}
  for name in names:gmatch "%S+" do
    list[#list + 1] = { name = name, name:match "(.+)-(.+)" }
  end
  return list
end

local casts = pairs_of "f64-e4m3fn f32-e4m3fn f16-e4m3fn bf16-e4m3fn e4m3fn-f32 f32-bf16"

bench("cast", { matrix = { work = casts, n = lengths } }, function(p)
  return normal(p.work[1], { p.n }):cast(p.work[2])
end)

bench("binary", { matrix = { work = pairs_of "add-f32 mul-bf16", n = lengths } }, function(p)
  return lp[p.work[1]](normal(p.work[2], { p.n }), normal(p.work[2], { p.n }))
end)

bench("activation", { matrix = { work = pairs_of "exp-f32 gelu-bf16 silu-bf16", n = lengths } }, function(p)
  return lp[p.work[1]](normal(p.work[2], { p.n }))
end)

-- While the data fits a cache, a library that does not fuse may be the fastest peer.
bench("square-to-e4m3fn", {
  matrix = { work = { "f32", "bf16" }, n = lengths, fused = { true, false } },
  defaults = { fused = true },
  where = function(p)
    return p.fused or p.n <= 1 << 20
  end,
  fuse = function(p)
    return p.fused
  end,
}, function(p)
  local x = normal(p.work, { p.n })
  return (x * x):cast("e4m3fn")
end)

-- Rows are as long as a model is wide.
local function matrix_of(count)
  local length = math.min(count, 4096)
  return { count // length, length }
end

local quantizations = pairs_of "quantize-row quantize-mx quantize-nvfp4 dequantize-mx"

bench("quantization", { matrix = { work = quantizations, n = lengths } }, function(p)
  local scheme = schemes[p.work[2]]
  return schemes.call(p.work[1], scheme, schemes.usual_format(scheme), matrix_of(p.n), { wide = "bf16" })
end)

local norms = pairs_of "softmax-f32 softmax-bf16 layer_norm-bf16 rms_norm-bf16"

bench("rows", { matrix = { work = norms, n = lengths } }, function(p)
  return rows.apply(p.work[1], rows.operands(p.work[1], normal(p.work[2], matrix_of(p.n))))
end)

-- y has K innermost, as weights do and as fp8 libraries require.
local function product(dtype, batches, m, k, n)
  local function shape(...)
    return batches and { batches, ... } or { ... }
  end
  local wider = lp.formats[dtype].bits <= 8 and (common.is_float(dtype) and "bf16" or "i32") or nil
  return lp.matmul(normal(dtype, shape(m, k)), normal(dtype, shape(k, n), "transposed"), { dtype = wider })
end

local narrow = { "f16", "bf16", "e4m3fn", "e2m1", "i8" }

bench("large-product", { matrix = { work = narrow, n = { 1024, 2048 } } }, function(p)
  return product(p.work, nil, p.n, p.n, p.n)
end)

bench("small-product", { matrix = { work = narrow, n = { 16, 64, 128 } } }, function(p)
  return product(p.work, nil, p.n, p.n, p.n)
end)

bench("batched-product", { matrix = { work = narrow, n = { 16, 64 } } }, function(p)
  return product(p.work, (1 << 20) // (p.n * p.n), p.n, p.n, p.n)
end)

bench("matrix-vector", { matrix = { work = narrow, n = { 1024, 4096 } } }, function(p)
  return product(p.work, nil, 1, p.n, p.n)
end)

-- Blocks whose magnitudes are scattered from 2^-60 to 2^60, so that every row and column has both ends.
local function spread(dtype, n, salt)
  local x, blocks = lp.input(dtype, { n, n }, 0), 16
  local step = n // blocks
  for block = 0, blocks * blocks - 1 do
    local row, column = block // blocks * step, block % blocks * step
    local exponent = (block * salt + block * block // 7) % 121 - 60
    x = x:with({ { row, row + step }, { column, column + step } }, lp.normal(0, 2.0 ^ exponent))
  end
  return x
end

bench("exact-product", { matrix = { work = { "e4m3fn", "f16", "bf16" }, n = { 512, 1024, 2048 } } }, function(p)
  return product(p.work, nil, p.n, p.n, p.n)
end)

bench("wide-product", { matrix = { work = { "f64", "spread" }, n = { 512, 1024 } } }, function(p)
  if p.work == "f64" then
    return product("f64", nil, p.n, p.n, p.n)
  end
  return lp.matmul(spread("bf16", p.n, 37), spread("bf16", p.n, 53), { dtype = "f32" })
end)

bench("judging", { matrix = { work = { "cast", "mul", "gelu" }, n = { 1 << 24 } } }, function(p)
  local x = normal(p.work == "cast" and "f32" or "bf16", { p.n })
  return p.work == "cast" and x:cast("bf16") or p.work == "mul" and x * normal("bf16", { p.n }) or x:gelu()
end)

bench("wide-judging", { matrix = { work = pairs_of "f32-exp f32-gelu f64-add", n = { 1 << 24 } } }, function(p)
  local dtype, op = table.unpack(p.work)
  local x = normal(dtype, { p.n })
  return op == "add" and x + normal(dtype, { p.n }) or lp[op](x)
end)
