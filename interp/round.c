/* The one rounding routine. */
#include "format.h"

#include <string.h>

const char *const lp_round_mode_names[] = {
    "nearest-even", "nearest-away", "toward-zero", "up", "down", "odd", NULL,
};

typedef unsigned __int128 uint128;

static bool is_directed_outward(lp_round_mode mode, bool negative) {
  return mode == (negative ? LP_DOWN : LP_UP);
}

/* The magnitude, rounded to a count of 2^step; 2^64 stands for any larger count. */
static uint128 count_steps(lp_number value, int64_t step, lp_round_mode mode) {
  int64_t dropped = step - value.exponent;
  if (dropped <= 0)
    return dropped < -63 ? (uint128)1 << 64 : (uint128)value.significand << -dropped;
  if (dropped > 65)
    dropped = 65; /* under half a step either way */

  uint128 kept = (uint128)value.significand >> dropped;
  uint128 rest = (value.significand - (kept << dropped)) << 1 | value.sticky;
  uint128 half = (uint128)1 << dropped;
  switch (mode) {
  case LP_NEAREST_EVEN: return kept + (rest > half || (rest == half && (kept & 1)));
  case LP_NEAREST_AWAY: return kept + (rest >= half);
  case LP_TO_ODD: return kept | (rest != 0);
  default: return kept + (rest != 0 && is_directed_outward(mode, value.negative));
  }
}

/* The code of a finite, non-zero magnitude, as if the exponent field had no top. */
static uint128 round_magnitude(const lp_format *format, lp_number value, lp_round_mode mode) {
  int64_t leading = value.exponent + 63 - __builtin_clzll(value.significand);
  int64_t normal = lp_format_normal_exponent(format);
  if (leading < normal && !format->has_zero)
    return 0;
  int64_t binade = leading < normal ? normal : leading;
  /* The hidden bit, and any carry out of it, count into the exponent field. */
  uint128 steps = count_steps(value, binade - format->fraction_bits, mode);
  uint128 code = ((uint128)(binade - normal) << format->fraction_bits) + steps;
  return format->has_zero ? code : code - (1ULL << format->fraction_bits);
}

static bool round_to_float(const lp_format *format, lp_number value, lp_rounding rounding,
                           uint64_t *code) {
  if (value.class == LP_NAN) {
    *code = lp_format_has_nan(format) ? lp_format_nan(format) : 0;
    return lp_format_has_nan(format);
  }
  if (value.class == LP_ZERO ? !format->has_zero : value.negative && !format->has_sign)
    return false;

  bool overflows = value.class == LP_INFINITE;
  bool saturate = rounding.saturate;
  if (value.class == LP_FINITE) {
    uint128 magnitude = round_magnitude(format, value, rounding.mode);
    overflows = magnitude > lp_format_greatest(format) >> format->padding_bits;
    *code = (uint64_t)magnitude << format->padding_bits;
    bool nearest = rounding.mode == LP_NEAREST_EVEN || rounding.mode == LP_NEAREST_AWAY;
    saturate |= !nearest && !is_directed_outward(rounding.mode, value.negative);
  }
  if (overflows)
    *code = lp_format_overflow(format, saturate);

  bool is_nan = lp_format_has_nan(format) && *code == lp_format_nan(format);
  bool is_unsigned_zero = *code == 0 && format->specials == LP_SPECIALS_FNUZ;
  if (value.negative && !is_nan && !is_unsigned_zero)
    *code |= lp_format_sign_bit(format);
  return true;
}

static bool round_to_integer(const lp_format *format, lp_number value, lp_rounding rounding,
                             uint64_t *code) {
  if (value.class == LP_NAN || value.class == LP_ZERO)
    return value.class == LP_ZERO;
  uint64_t limit = value.negative ? lp_format_least(format) : lp_format_greatest(format);
  uint128 magnitude =
      value.class == LP_INFINITE ? (uint128)1 << 64 : count_steps(value, 0, rounding.mode);
  if (magnitude > limit) {
    *code = rounding.saturate ? limit : 0;
    return rounding.saturate;
  }
  *code = (uint64_t)(value.negative ? -magnitude : magnitude) & lp_format_mask(format);
  return true;
}

bool lp_format_round(const lp_format *format, lp_number value, lp_rounding rounding,
                     uint64_t *code) {
  *code = 0;
  switch (format->kind) {
  case LP_FLOAT: return round_to_float(format, value, rounding, code);
  case LP_BOOL: *code = value.class != LP_ZERO; return true;
  default: return round_to_integer(format, value, rounding, code);
  }
}

bool lp_format_round_double(const lp_format *format, double value, lp_rounding rounding,
                            uint64_t *code) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return lp_format_round(format, lp_format_decode(lp_f64, bits), rounding, code);
}

bool lp_format_round_integer(const lp_format *format, int64_t value, lp_rounding rounding,
                             uint64_t *code) {
  lp_number number = {.class = value ? LP_FINITE : LP_ZERO,
                      .negative = value < 0,
                      .significand = value < 0 ? -(uint64_t)value : (uint64_t)value};
  return lp_format_round(format, number, rounding, code);
}
