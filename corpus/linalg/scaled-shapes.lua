-- scaled_matmul: sizes, ragged blocks, layouts and refusals.
local lp = require "lp"
local common = require "common"
local scaled = require "scaled"
local schemes = require "schemes"
local sizes = require "sizes"

local function with_bias(size, attributes)
  return schemes.with({ bias = lp.input("f32", { size[3] }, lp.integers(1, 50)) }, attributes)
end

lp.test "sizes" {
  matrix = {
    scaling = scaled.usual,
    size = {
      { 1, 1, 1 },
      { 3, 5, 4 },
      { 1, 1024, 256 },
      { 1, 1031, 37 },
      { 37, 1031, 1 },
      { 4, 128, 128 },
      { 16, 32, 16 },
      { 16, 8192, 16 },
      { 144, 128, 272 },
      { 129, 129, 129 },
      { 256, 256, 384 },
      { 0, 128, 128 },
      { 16, 0, 128 },
      { 16, 128, 0 },
    },
  },
  run = function(p)
    lp.check(scaled.product(p.scaling, scaled.operands(p.scaling, p.size), with_bias(p.size)))
  end,
}

lp.test "large" {
  matrix = { scaling = scaled.usual, values = { "exact", "random" } },
  run = function(p)
    local size = p.values == "exact" and { 389, 1040, 401 } or { 384, 1024, 512 }
    local operands = scaled.operands(p.scaling, size, { is_random = p.values == "random" })
    lp.check(scaled.product(p.scaling, operands, { dtype = "bf16" }))
  end,
}

-- One size goes through its band, and the others stay aligned.
sizes.sweep("sweep", {
  most = 512,
  matrix = { scaling = { scaled.lines, scaled.mx, scaled.tiles }, along = { "m", "k", "n" } },
  run = function(p, length)
    local size = { p.along == "m" and length or 16, p.along == "k" and length or 64, p.along == "n" and length or 16 }
    lp.check(scaled.product(p.scaling, scaled.operands(p.scaling, size), with_bias(size)))
  end,
})

lp.test "large-lines" {
  matrix = { scaling = { scaled.lines, scaled.mx }, size = { { 66000, 32, 16 }, { 16, 32, 66000 }, { 2, 66016, 16 } } },
  run = function(p)
    local operands = scaled.filled(p.scaling, p.size, { x = lp.integers(-1, 2) })
    lp.check(scaled.product(p.scaling, operands, with_bias(p.size)))
  end,
}

-- Past the last block lie NaN, or the next line.
lp.test "ragged-blocks" {
  matrix = { scaling = scaled.blocked, rest = { 1, 8, 15, -1, -16 }, layout = { "contiguous", "padded" } },
  run = function(p)
    local size = { 16, 2 * p.scaling.x.block + p.rest, 32 }
    local y = p.layout == "padded" and "transposed-padded" or "transposed"
    local layouts = { x = p.layout, y = y, x_scales = p.layout, y_scales = p.layout }
    lp.check(scaled.product(p.scaling, scaled.operands(p.scaling, size, { layouts = layouts })))
  end,
}

-- Square scales would fit if they were read transposed.
lp.test "square-scales" {
  matrix = { scaling = scaled.all },
  where = function(p)
    return p.scaling.name ~= "tensor"
  end,
  run = function(p)
    local block = p.scaling.x.block
    local size = type(block) == "number" and block < 128 and { 16, 16 * block, 16 } or { 256, 256, 256 }
    lp.check(scaled.product(p.scaling, scaled.operands(p.scaling, size)))
  end,
}

lp.test "layouts" {
  matrix = {
    scaling = { scaled.lines, scaled.mx, scaled.nvfp4 },
    tensor = { "x", "y", "x_scales", "y_scales", "bias", "out" },
    layout = { "contiguous", "offset", "pitched", "padded", "stepped", "reversed", "column-major", "expanded" },
  },
  where = function(p)
    if p.tensor == "bias" then
      return p.scaling == scaled.lines and common.has({ "offset", "stepped", "reversed", "expanded" }, p.layout)
    end
    return common.can_lay_out(p) and p.layout ~= (p.tensor == "y" and "column-major" or "contiguous")
  end,
  run = function(p)
    local size = { 32, 96, 48 }
    local operands = scaled.operands(p.scaling, size, { layouts = { [p.tensor] = p.layout } })
    local bias = lp.input("bf16", { 48 }, lp.integers(1, 50), common.layout_of(p, "bias", { 48 }))
    local out = lp.empty("bf16", { 32, 48 }, common.layout_of(p, "out", { 32, 48 }))
    lp.check(scaled.product(p.scaling, operands, { dtype = "bf16", bias = bias, out = out }))
  end,
}

-- A library that caches a plan must not cache its scales, its alpha or its bias.
lp.test "changing-scales" {
  matrix = { scaling = scaled.usual },
  run = function(p)
    local size = { 16, 128, 128 }
    local first = scaled.operands(p.scaling, size)
    for call = 1, 3 do
      local operands = schemes.with(scaled.operands(p.scaling, size), { x = first.x, y = first.y })
      lp.check(scaled.product(p.scaling, operands, call == 2 and with_bias(size, { alpha = 3 }) or nil))
    end
  end,
}

local valid = { x = { 16, 64 }, y = { 64, 32 }, x_scales = { 16, 2 }, y_scales = { 2, 32 }, x_block = 32, y_block = 32 }

-- Changes to that call.
local misfits = {
  { name = "inner-size", y = { 32, 32 }, y_scales = { 1, 32 } },
  { name = "batches", x = { 2, 16, 64 } },
  { name = "too-few-x-scales", x_scales = { 16, 1 } },
  { name = "too-many-y-scales", y_scales = { 3, 32 } },
  { name = "transposed-y-scales", y_scales = { 32, 2 } },
  { name = "none-for-the-ragged-block", x = { 16, 65 }, y = { 65, 32 } },
  { name = "short-row-scales", x_scales = { 15 }, x_block = false },
  { name = "column-scales-along-k", y_scales = { 64 }, y_block = false },
  { name = "blocks-without-a-length", x_block = false },
  { name = "bias-for-rows", bias = { 16 } },
  { name = "bias-matrix", bias = { 16, 32 } },
  { name = "several-alphas", alpha = { 2 } },
  { name = "several-out-scales", out_scale = { 32 } },
  { name = "short-out", out = { 16, 16 } },
  { name = "block-0", kind = "attribute", x_block = 0 },
  { name = "negative-block", kind = "attribute", y_block = { 32, -1 } },
  { name = "three-lengths", kind = "attribute", x_block = { 1, 1, 32 } },
}

lp.test "refusals" {
  matrix = { misfit = misfits, scale_dtype = { "f32", "e8m0" } },
  tier = function(p)
    return p.misfit.name == "too-few-x-scales" and "quick" or "standard"
  end,
  run = function(p)
    local call = schemes.with(valid, p.misfit)
    local attributes = { x_block = call.x_block or nil, y_block = call.y_block or nil }
    for _, name in ipairs { "bias", "alpha", "out_scale" } do
      attributes[name] = call[name] and lp.input("f32", call[name], 1)
    end
    attributes.out = call.out and lp.empty("f32", call.out)
    local x, y = lp.input("e4m3fn", call.x), lp.input("e4m3fn", call.y)
    local x_scales, y_scales = lp.input(p.scale_dtype, call.x_scales, 1), lp.input(p.scale_dtype, call.y_scales, 1)
    lp.rejects(call.kind or "shape", function()
      return lp.scaled_matmul(x, y, x_scales, y_scales, attributes)
    end)
  end,
}
