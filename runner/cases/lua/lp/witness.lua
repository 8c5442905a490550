-- Witnesses: operands whose sums no order rounds, so that one result is allowed, and which still
-- need every bit of the accumulator. They hold normal values only, so no profile loosens them.

local lp, native = ...

local witness = {}
lp.witness = witness

local function accumulator_bits(dtype)
  return dtype == "f64" and 53 or 24
end

-- The region that has `index` along one axis.
local function slice(shape, axis, index)
  local region = {}
  axis = axis < 0 and axis + #shape or axis
  for i = 1, axis do
    region[i] = {}
  end
  region[axis + 1] = index
  return region
end

-- The axis that a product sums over, in its right operand.
local function inner_axis(y_shape)
  return #y_shape == 1 and 0 or -2
end

local function check_length(length, least)
  if length < least then
    error(("this witness needs at least %d terms, not %d"):format(least, length), 0)
  end
end

-- Powers of two that are up to `wanted` binades apart, as near 1 as the format allows.
local function spread(format, wanted)
  local binades = math.min(wanted, format.max_exponent - format.min_exponent)
  local low = math.max(format.min_exponent, math.min(0, format.max_exponent - binades))
  return 2.0 ^ low, 2.0 ^ (low + binades), binades
end

local function with_pair(x, axis, options, first, second)
  local shape, places = x.shape, options.places or { 0, -1 }
  check_length(shape[(axis < 0 and axis + #shape or axis) + 1], 3)
  return x:with(slice(shape, axis, places[1]), first):with(slice(shape, axis, places[2]), second)
end

local known_options = { places = true, side = true, x_layout = true, y_layout = true }

local function check_options(options)
  for key in pairs(options or {}) do
    if not known_options[key] then
      native.unknown("witness option", key, known_options)
    end
  end
  return options or {}
end

local function small_terms(unit)
  return lp.integers(-1, 2, unit)
end

-- Small terms along `axis`, and at two places a cancelling pair that fills the accumulator.
function witness.cancelling_sum(dtype, shape, axis, options)
  options = check_options(options)
  local unit, large = spread(lp.formats[dtype], accumulator_bits(dtype) - 1)
  return with_pair(lp.input(dtype, shape, small_terms(unit), options.x_layout), axis, options, large, -large)
end

-- The same for a matrix product. Like the builders below, it returns x and y.
function witness.cancelling_product(dtype, x_shape, y_shape, options)
  options = check_options(options)
  local format, binades = lp.formats[dtype], accumulator_bits(dtype) - 1
  local x_unit, x_large, x_binades = spread(format, binades // 2)
  local y_unit, y_large = spread(format, binades - x_binades)
  local x = lp.input(dtype, x_shape, small_terms(x_unit), options.x_layout)
  local y = lp.input(dtype, y_shape, small_terms(y_unit), options.y_layout)
  return with_pair(x, -1, options, x_large, -x_large), with_pair(y, inner_axis(y_shape), options, y_large, y_large)
end

local function zeros(dtype, x_shape, y_shape, options)
  return lp.input(dtype, x_shape, 0, options.x_layout), lp.input(dtype, y_shape, 0, options.y_layout)
end

-- Each element of the product is one full-width operand times one.
function witness.full_width_operand(dtype, x_shape, y_shape, options)
  options = check_options(options)
  local bits, place = lp.formats[dtype].precision, options.places and options.places[1] or -1
  local wide = lp.integers(1 << (bits - 1), 1 << bits, 2.0 ^ (1 - bits))
  local x, y = zeros(dtype, x_shape, y_shape, options)
  return x:with(slice(x_shape, -1, place), options.side == "y" and 1 or wide),
    y:with(slice(y_shape, inner_axis(y_shape), place), options.side == "y" and wide or 1)
end

-- Each element of the product is a full-width product minus its own rounding to the operands'
-- format, so a kernel that rounds its products returns zero. In f32 and f64 the accumulator rounds
-- a product too, so there the factors have half the width.
function witness.full_width_product(dtype, x_shape, y_shape, options)
  options = check_options(options)
  local bits = math.min(lp.formats[dtype].precision, accumulator_bits(dtype) // 2)
  local step = 2.0 ^ (1 - bits)
  local factor, rounded = 2 - step, 2 - 2 * step -- factor^2 = 2 * rounded + step^2
  local x, y = zeros(dtype, x_shape, y_shape, options)
  return with_pair(x, -1, options, factor, -rounded), with_pair(y, inner_axis(y_shape), options, factor, 2)
end

-- The bits that each of `count` terms may have, if the accumulator is to hold all of them together.
local function bits_per_term(dtype, count)
  local bits = accumulator_bits(dtype)
  while count > 1 do
    bits, count = bits - 1, (count + 1) // 2
  end
  return bits
end

-- Random multiples of one power of two, of both signs and at most `bits` bits.
local function multiples(dtype, bits)
  local format = lp.formats[dtype]
  bits = math.max(1, math.min(bits, format.max_exponent - format.min_exponent + 1))
  return lp.integers(1 - (1 << bits), 1 << bits, math.max(format.min_normal, 2.0 ^ (1 - bits)))
end

-- A generator of terms that are as wide as a sum of `count` of them allows. Nearly every partial sum
-- is then wide too, so a stray rounding shows wherever it happens.
function witness.terms(dtype, count)
  return multiples(dtype, bits_per_term(dtype, count))
end

-- The same for both factors of each term.
function witness.factors(dtype, count)
  return multiples(dtype, bits_per_term(dtype, count) // 2)
end

-- Not a witness, but its complement: 1, then 63 terms just under the accumulator's last place. A unit
-- that chops loses them all, which is more than `nearest` allows. Returns x and y, of inner size 64.
function witness.chopping_product(dtype, rows, columns)
  local bits = accumulator_bits(dtype)
  local half = bits // 2
  return lp.input(dtype, { rows, 64 }, 1.875 * 2.0 ^ -half):with({ {}, 0 }, 1),
    lp.input(dtype, { 64, columns }, 2.0 ^ (half - bits)):with({ 0 }, 1)
end
