/* Decodes and rounds tiles through f32. Every select here is a vector blend. */
#include "words.h"

#include "vector.h"

#include <math.h>

static const uint32_t SIGN = 1U << 31, HIDDEN_BIT = 1U << 23;
static const uint32_t INFINITY_BITS = 0xffU << 23, NAN_BITS = 0x1ffU << 22;

typedef union float_bits {
  float value;
  uint32_t bits;
} float_bits;

LP_INLINE uint32_t to_bits(float value) { return (float_bits){.value = value}.bits; }
LP_INLINE float from_bits(uint32_t bits) { return (float_bits){.bits = bits}.value; }
LP_INLINE uint32_t least(uint32_t a, uint32_t b) { return a < b ? a : b; }
LP_INLINE uint32_t greater(uint32_t a, uint32_t b) { return a > b ? a : b; }

static bool is_cut_f32(const lp_format *format) {
  return format->exponent_bits == 8 && format->bias == 127 && lp_format_has_infinity(format);
}

bool lp_words_hold(const lp_format *format) {
  if (!lp_format_is_float(format) || !format->has_sign || format->bits > 32)
    return false;
  return is_cut_f32(format) ||
         (format->fraction_bits > 0 && format->fraction_bits <= 20 && !format->padding_bits &&
          lp_format_largest(format) < 0x1p60 && lp_format_least_step(format) > 0x1p-60);
}

bool lp_words_can_round(const lp_format *format, lp_rounding rounding) {
  if (lp_format_is_float(format))
    return lp_words_hold(format) && rounding.mode == LP_NEAREST_EVEN;
  return format->kind != LP_BOOL && format->bits <= 16 && rounding.mode == LP_TOWARD_ZERO;
}

LP_CLONES void lp_words_decode(const lp_format *format, int count, const uint32_t *restrict codes,
                               float *restrict values) {
  const uint32_t to_sign = 32 - format->bits, widen = 23 - format->fraction_bits;
  if (is_cut_f32(format)) {
    for (int i = 0; i < count; i++)
      values[i] = from_bits(codes[i] << to_sign & UINT32_MAX << widen);
    return;
  }
  const uint32_t magnitude_mask = lp_format_mask(format) >> 1;
  const uint32_t rebias = (uint32_t)(127 - format->bias) << 23;
  const uint32_t first_normal = 1U << format->fraction_bits, greatest = lp_format_greatest(format);
  const uint32_t last = lp_format_last_number(format);
  const uint32_t lone_nan = format->specials == LP_SPECIALS_FNUZ ? lp_format_nan(format) : SIGN;
  for (int i = 0; i < count; i++) {
    uint32_t magnitude = codes[i] & magnitude_mask, bits = (magnitude << widen) + rebias;
    uint32_t subnormal = to_bits(from_bits(bits + HIDDEN_BIT) - from_bits(rebias + HIDDEN_BIT));
    bits = magnitude < first_normal ? subnormal : bits;
    bits = magnitude > greatest ? INFINITY_BITS : bits;
    bits = ((magnitude > last) | (codes[i] == lone_nan)) ? NAN_BITS : bits;
    values[i] = from_bits(bits | (codes[i] << to_sign & SIGN));
  }
}

LP_INLINE bool round_to_floats(const lp_format *format, bool saturate, bool is_cut, int count,
                               const float *restrict values, uint32_t *restrict codes) {
  const uint32_t dropped = 23 - format->fraction_bits, padding = format->padding_bits;
  const uint32_t is_odd = dropped > 0, under_half = ((1U << dropped) - is_odd) / 2;
  const uint32_t normal = (uint32_t)(127 + lp_format_normal_exponent(format)) << 23;
  const uint32_t greatest = lp_format_greatest(format), nan = lp_format_nan(format);
  const uint32_t overflow = lp_format_overflow(format, saturate), to_sign = 32 - format->bits;
  const uint32_t sign = lp_format_sign_bit(format);
  const uint32_t unsigned_nan = lp_format_has_nan(format) ? nan : SIGN;
  const uint32_t unsigned_zero = format->specials == LP_SPECIALS_FNUZ ? 0 : SIGN;
  uint32_t top = 0;
  for (int i = 0; i < count; i++) {
    uint32_t bits = to_bits(values[i]), magnitude = bits & ~SIGN, code;
    if (is_cut) {
      code = (magnitude + under_half + (magnitude >> dropped & is_odd)) >> dropped << padding;
    } else { /* as round_by_adding in tile.c */
      uint32_t bounded = least(magnitude, to_bits(0x1p64F));
      uint32_t binade = greater(bounded & INFINITY_BITS, normal), power = binade + (dropped << 23);
      code =
          to_bits(from_bits(bounded) + from_bits(power)) - power + ((binade - normal) >> dropped);
    }
    code = code > greatest ? overflow : code;
    code = magnitude > INFINITY_BITS ? nan : code;
    bool has_no_sign = (code == unsigned_nan) | (code == unsigned_zero);
    codes[i] = code | (has_no_sign ? 0 : bits >> to_sign & sign);
    top = greater(top, magnitude);
  }
  return top <= INFINITY_BITS || lp_format_has_nan(format);
}

LP_INLINE bool round_to_integers(const lp_format *format, bool saturate, int count,
                                 const float *restrict values, uint32_t *restrict codes) {
  const float low = -(float)lp_format_least(format), high = (float)lp_format_greatest(format);
  const float lowest = saturate ? -INFINITY : nextafterf(low - 1, 0);
  const float highest = saturate ? INFINITY : nextafterf(high + 1, 0);
  const uint32_t mask = lp_format_mask(format);
  uint32_t is_determined = 1;
  for (int i = 0; i < count; i++) {
    float raised = values[i] > low ? values[i] : low;
    codes[i] = (uint32_t)(int32_t)(raised < high ? raised : high) & mask;
    is_determined &= (values[i] >= lowest) & (values[i] <= highest);
  }
  return is_determined;
}

LP_CLONES bool lp_words_round(const lp_format *format, bool saturate, int count,
                              const float *restrict values, uint32_t *restrict codes) {
  if (!lp_format_is_float(format))
    return round_to_integers(format, saturate, count, values, codes);
  return is_cut_f32(format) ? round_to_floats(format, saturate, true, count, values, codes)
                            : round_to_floats(format, saturate, false, count, values, codes);
}

LP_CLONES void lp_words_unify_nans(const lp_format *format, int count, uint32_t *codes) {
  const uint32_t mask = lp_format_magnitude_mask(format), nan = lp_format_nan(format);
  const uint32_t last = lp_format_last_number(format);
  for (int i = 0; i < (lp_format_has_nan(format) ? count : 0); i++)
    codes[i] = (codes[i] & mask) > last ? nan : codes[i];
}
