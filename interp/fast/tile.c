/* Decodes and rounds tiles. Every select here is a vector blend. */
#include "tile.h"

#include <math.h>
#include <string.h>

static const uint64_t SIGN = 1ULL << 63;
static const uint64_t HIDDEN_BIT = 1ULL << 52;
static const int64_t INFINITY_BITS = 0x7ffLL << 52;
static const uint64_t NAN_BITS = 0xfffULL << 51;

LP_INLINE uint64_t select_bits(uint64_t mask, uint64_t if_set, uint64_t if_clear) {
  return (mask & if_set) | (~mask & if_clear);
}

LP_CLONES void lp_tile_decode(const lp_format *format, int count, const uint64_t *restrict codes,
                              double *restrict values) {
  if (format->bits == 64) {
    memcpy(values, codes, count * sizeof *values);
    return;
  }
  const uint64_t padding = format->padding_bits, widen = 52 - format->fraction_bits;
  const uint64_t to_sign = 64 - format->bits, sign = format->has_sign ? SIGN : 0;
  const uint64_t magnitude_mask = lp_format_mask(format) >> format->has_sign;
  const uint64_t rebias = (uint64_t)(1023 - format->bias) << 52;
  const uint64_t least_normal = rebias + HIDDEN_BIT;
  const int64_t first_normal = (int64_t)format->has_zero << format->fraction_bits;
  const int64_t greatest = (int64_t)(lp_format_greatest(format) >> padding);
  const int64_t last = (int64_t)(lp_format_last_number(format) >> padding);
  const uint64_t lone_nan =
      format->specials == LP_SPECIALS_FNUZ ? lp_format_nan(format) >> padding : SIGN;

  for (int i = 0; i < count; i++) {
    int64_t magnitude = (int64_t)((codes[i] & magnitude_mask) >> padding);
    uint64_t bits = ((uint64_t)magnitude << widen) + rebias;
    /* A subnormal is the normal number with its fraction, less the hidden bit. */
    uint64_t subnormal = lp_to_bits(lp_from_bits(bits + HIDDEN_BIT) - lp_from_bits(least_normal));
    bits = magnitude < first_normal ? subnormal : bits;
    bits = magnitude > greatest ? (uint64_t)INFINITY_BITS : bits;
    bits = ((magnitude > last) | (codes[i] >> padding == lone_nan)) ? NAN_BITS : bits;
    values[i] = lp_from_bits(bits | (codes[i] << to_sign & sign));
  }
}

LP_CLONES void lp_tile_values(const lp_format *format, int count, const uint64_t *restrict codes,
                              double *restrict values) {
  if (lp_format_is_float(format)) {
    lp_tile_decode(format, count, codes, values);
    return;
  }
  /* With its sign bit flipped, a code is the value plus that bit's. */
  const uint64_t sign = lp_format_sign_bit(format);
  const double offset = 0x1p52 + (double)sign;
  for (int i = 0; i < count; i++)
    values[i] = lp_from_bits(lp_to_bits(0x1p52) | (codes[i] ^ sign)) - offset;
}

/* A mode as masks. They come from a table, because GCC turns masks that it can see through back
 * into conditions, and does not vectorise a select on a condition that never changes. */
typedef struct mode_masks {
  uint64_t even, away, up, down, odd;
} mode_masks;

static const mode_masks masks_of[] = {
    [LP_NEAREST_EVEN] = {.even = UINT64_MAX},
    [LP_NEAREST_AWAY] = {.away = UINT64_MAX},
    [LP_UP] = {.up = UINT64_MAX},
    [LP_DOWN] = {.down = UINT64_MAX},
    [LP_TO_ODD] = {.odd = UINT64_MAX},
};

LP_INLINE uint64_t is_outward(mode_masks mode, uint64_t negative) {
  return select_bits(negative, mode.down, mode.up);
}

/* Drops 1 to 63 low bits of a significand under 2^63. */
LP_INLINE uint64_t shift_rounding(uint64_t significand, uint64_t shift, mode_masks mode,
                                  uint64_t negative) {
  uint64_t kept = significand >> shift;
  uint64_t rest = significand - (kept << shift);
  /* With the dropped bits at the top of a word, half a step is its top bit. */
  uint64_t fraction = rest << (64 - shift);
  uint64_t inexact = rest != 0;
  return kept + ((mode.even & ((fraction | (kept & 1)) > SIGN)) | (mode.away & fraction >> 63) |
                 (mode.odd & inexact & ~kept) | (is_outward(mode, negative) & inexact));
}

LP_INLINE uint64_t significand_of(int64_t magnitude) {
  return (magnitude & (HIDDEN_BIT - 1)) | (magnitude >= (int64_t)HIDDEN_BIT ? HIDDEN_BIT : 0);
}

/* Each gives the code of an f64 magnitude as if the exponent field had no top. `normal` is f64's
 * exponent field for the format's least normal value. */
LP_INLINE int64_t round_by_shifting(int64_t magnitude, int64_t normal, uint64_t fraction_bits,
                                    mode_masks mode, uint64_t negative) {
  int64_t above_normal = (int64_t)((uint64_t)magnitude >> 52) - normal;
  uint64_t shift = lp_min(52 - (int64_t)fraction_bits + lp_max(-above_normal, 0), 63);
  return (int64_t)(shift_rounding(significand_of(magnitude), shift, mode, negative) +
                   ((uint64_t)lp_max(above_normal, 0) << fraction_bits));
}

/* To nearest even: adding a power of two whose last place is the format's step does the rounding.
 * Magnitudes stop at 2^512, far beyond the format, so that this power is finite. */
LP_INLINE int64_t round_by_adding(int64_t magnitude, int64_t normal, uint64_t fraction_bits) {
  int64_t bounded = lp_min(magnitude, lp_to_bits(0x1p512));
  uint64_t binade = lp_max(bounded & INFINITY_BITS, normal << 52);
  uint64_t power = binade + ((52 - fraction_bits) << 52);
  uint64_t steps = lp_to_bits(lp_from_bits(bounded) + lp_from_bits(power)) - power;
  return (int64_t)(steps + ((binade - (normal << 52)) >> (52 - fraction_bits)));
}

LP_INLINE void round_to_floats(const lp_format *format, lp_rounding rounding, bool is_nearest_even,
                               int count, const double *restrict values, uint64_t *restrict codes) {
  const uint64_t padding = format->padding_bits, fraction_bits = format->fraction_bits;
  const int64_t normal = 1023 + lp_format_normal_exponent(format);
  const int64_t missing_subnormals = format->has_zero ? 0 : 1LL << fraction_bits;
  const int64_t greatest = (int64_t)(lp_format_greatest(format) >> padding);
  const uint64_t overflow = lp_format_overflow(format, rounding.saturate),
                 nan = lp_format_nan(format);
  const uint64_t sign = lp_format_sign_bit(format);
  const uint64_t unsigned_nan = lp_format_has_nan(format) ? nan : SIGN;
  const uint64_t unsigned_zero = format->specials == LP_SPECIALS_FNUZ ? 0 : SIGN;
  const mode_masks mode = masks_of[is_nearest_even ? LP_NEAREST_EVEN : rounding.mode];

  for (int i = 0; i < count; i++) {
    uint64_t bits = lp_to_bits(values[i]);
    uint64_t negative = lp_ones_if((int64_t)bits < 0);
    int64_t magnitude = (int64_t)(bits & ~SIGN);
    int64_t rounded = is_nearest_even
                          ? round_by_adding(magnitude, normal, fraction_bits)
                          : round_by_shifting(magnitude, normal, fraction_bits, mode, negative);
    rounded = lp_max(rounded - missing_subnormals, 0);

    uint64_t may_overflow =
        mode.even | mode.away | is_outward(mode, negative) | lp_ones_if(magnitude == INFINITY_BITS);
    uint64_t code = (uint64_t)lp_min(rounded, greatest) << padding;
    code = (lp_ones_if(rounded > greatest) & may_overflow) ? overflow : code;
    code = magnitude > INFINITY_BITS ? nan : code;
    bool has_no_sign = (code == unsigned_nan) | (code == unsigned_zero);
    codes[i] = code | (has_no_sign ? 0 : sign & negative);
  }
}

LP_INLINE void mark_missing_values(const lp_format *format, int count,
                                   const double *restrict values, uint64_t *restrict codes,
                                   uint64_t *restrict marks) {
  const uint64_t no_nan = lp_ones_if(!lp_format_has_nan(format));
  const uint64_t no_zero = lp_ones_if(!format->has_zero), no_sign = lp_ones_if(!format->has_sign);
  if (!(no_nan | no_zero | no_sign))
    return;
  for (int i = 0; i < count; i++) {
    uint64_t missing = (no_nan & lp_ones_if(values[i] != values[i])) |
                       (no_zero & lp_ones_if(values[i] == 0)) |
                       (no_sign & lp_ones_if(values[i] < 0));
    codes[i] &= ~missing;
    marks[i] |= missing & LP_MARK_UNDETERMINED;
  }
}

LP_INLINE void round_to_doubles(bool saturate, int count, const double *restrict values,
                                uint64_t *restrict codes) {
  const int64_t limit = INFINITY_BITS - saturate;
  for (int i = 0; i < count; i++) {
    uint64_t bits = lp_to_bits(values[i]);
    int64_t magnitude = (int64_t)(bits & ~SIGN);
    codes[i] = magnitude > INFINITY_BITS ? NAN_BITS : lp_min(magnitude, limit) | (bits & SIGN);
  }
}

LP_INLINE void round_to_integers(const lp_format *format, lp_rounding rounding, int count,
                                 const double *restrict values, uint64_t *restrict codes,
                                 uint64_t *restrict marks) {
  const uint64_t greatest = lp_format_greatest(format), least = lp_format_least(format);
  const uint64_t mask = lp_format_mask(format), unclamped = (uint64_t)rounding.saturate - 1;
  const mode_masks mode = masks_of[rounding.mode];
  for (int i = 0; i < count; i++) {
    uint64_t bits = lp_to_bits(values[i]);
    uint64_t negative = lp_ones_if((int64_t)bits < 0);
    int64_t magnitude = (int64_t)(bits & ~SIGN);
    int64_t shift = 1075 - (int64_t)((uint64_t)magnitude >> 52);
    uint64_t significand = significand_of(magnitude);
    uint64_t small = shift_rounding(significand, lp_min(lp_max(shift, 1), 63), mode, negative);
    uint64_t large = significand << (uint64_t)lp_min(lp_max(-shift, 0), 63);
    uint64_t whole = select_bits(lp_ones_if(shift > 0), small, large);

    uint64_t limit = select_bits(negative, least, greatest);
    uint64_t outside = lp_ones_if(shift < -11) | lp_ones_if(whole > limit);
    uint64_t missing = (outside & unclamped) | lp_ones_if(magnitude > INFINITY_BITS);
    codes[i] = select_bits(outside, limit, ((whole ^ negative) - negative) & mask) & ~missing;
    marks[i] |= missing & LP_MARK_UNDETERMINED;
  }
}

LP_CLONES void lp_tile_round(const lp_format *format, lp_rounding rounding, int count,
                             const double *restrict values, uint64_t *restrict codes,
                             uint64_t *restrict marks) {
  if (format->kind == LP_BOOL) {
    for (int i = 0; i < count; i++)
      codes[i] = values[i] != 0;
  } else if (!lp_format_is_float(format)) {
    round_to_integers(format, rounding, count, values, codes, marks);
  } else if (format->bits == 64) {
    round_to_doubles(rounding.saturate, count, values, codes);
  } else {
    if (rounding.mode == LP_NEAREST_EVEN) /* as a constant, it drops the other modes' work */
      round_to_floats(format, rounding, true, count, values, codes);
    else
      round_to_floats(format, rounding, false, count, values, codes);
    mark_missing_values(format, count, values, codes, marks);
  }
}

LP_CLONES void lp_tile_round_pairs(const lp_format *format, lp_rounding rounding, int count,
                                   const double *high, const double *low, uint64_t *codes,
                                   uint64_t *restrict marks) {
  const uint64_t is_narrower = format->bits < 64;
  const uint64_t unproven = is_narrower || rounding.mode == LP_NEAREST_EVEN ? 0 : LP_MARK_UNPROVEN;
  double values[LP_TILE];
  for (int i = 0; i < count; i++) {
    double rest;
    lp_two_sum(high[i], low[i], &rest);
    values[i] = lp_add_to_odd(high[i], low[i], is_narrower);
    marks[i] |= fabs(rest) > 0 ? unproven : 0;
  }
  lp_tile_round(format, rounding, count, values, codes, marks);
}

LP_CLONES bool lp_tile_has_mark(const uint64_t *marks, int count, uint64_t bits) {
  uint64_t all = 0;
  for (int i = 0; i < count; i++)
    all |= marks[i];
  return all & bits;
}

LP_CLONES void lp_tile_extend(const lp_format *format, int count, uint64_t *codes) {
  const uint64_t sign = lp_format_sign_bit(format);
  const bool is_bool = format->kind == LP_BOOL;
  for (int i = 0; i < count; i++)
    codes[i] = is_bool ? codes[i] != 0 : (codes[i] ^ sign) - sign;
}

LP_CLONES void lp_tile_round_integers(const lp_format *format, lp_rounding rounding, bool is_signed,
                                      int count, const uint64_t *restrict values,
                                      uint64_t *restrict codes, uint64_t *marks) {
  const uint64_t sign = is_signed ? SIGN : 0, mask = lp_format_mask(format);
  if (lp_format_is_float(format) || format->kind == LP_BOOL) {
    double high[LP_TILE], low[LP_TILE];
    for (int i = 0; i < count; i++) {
      high[i] = lp_integer_high(values[i], is_signed);
      low[i] = lp_integer_low(values[i]);
    }
    lp_tile_round_pairs(format, rounding, count, high, low, codes, marks);
    return;
  }
  const uint64_t greatest = lp_format_greatest(format), least = lp_format_least(format);
  const uint64_t clamps = lp_ones_if(rounding.saturate);
  for (int i = 0; i < count; i++) {
    uint64_t negative = lp_ones_if((int64_t)(values[i] & sign) < 0);
    uint64_t limit = negative ? least : greatest;
    uint64_t outside = lp_ones_if((values[i] ^ negative) - negative > limit);
    codes[i] = (outside & clamps) ? limit : values[i] & mask;
  }
}

LP_CLONES void lp_tile_unify_nans(const lp_format *format, int count, uint64_t *codes) {
  if (!lp_format_has_nan(format))
    return;
  const uint64_t mask = lp_format_magnitude_mask(format), nan = lp_format_nan(format);
  const int64_t last = (int64_t)lp_format_last_number(format);
  for (int i = 0; i < count; i++)
    codes[i] = (int64_t)(codes[i] & mask) > last ? nan : codes[i];
}
