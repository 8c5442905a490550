/* Reads, decodes and rounds one element of any format. It compiles as C, C++ and device code. */
#ifndef LPRUN_COMMON_CODES_H
#define LPRUN_COMMON_CODES_H

#include "plan.h"

#include <math.h>
#include <string.h>

#ifdef __CUDACC__
#define LP_INLINE static __device__ __forceinline__
#define LP_LEADING_ZEROS(bits) __clzll((long long)(bits))
#else
#define LP_INLINE static inline
#define LP_LEADING_ZEROS(bits) __builtin_clzll(bits)
#endif

/* A format, and how values are rounded into it. */
typedef struct lp_coding {
  uint64_t largest; /* the largest integer, or the code of the largest finite float */
  int16_t bias;
  uint8_t kind, bits, magnitude_bits, fraction_bits, padding_bits, specials, has_sign, has_zero;
  uint8_t rounding, saturate;
} lp_coding;

/* ±significand * 2^exponent. */
typedef struct lp_number {
  uint64_t significand;
  int exponent;
  bool negative;
} lp_number;

LP_INLINE uint64_t lp_mask_bits(int count) { return UINT64_MAX >> (64 - count); }

/* Wide elements are aligned, as tensors count their offsets in elements. */
LP_INLINE uint64_t lp_load_code(const uint8_t *data, int bits, int64_t position) {
  if (bits == 16)
    return ((const uint16_t *)data)[position];
  if (bits == 32)
    return ((const uint32_t *)data)[position];
  if (bits == 8)
    return data[position];
  if (bits == 64)
    return ((const uint64_t *)data)[position];
  const uint8_t *byte = data + (position * bits >> 3);
  int shift = (int)(position * bits & 7);
  unsigned window = byte[0] | (shift + bits > 8 ? byte[1] << 8 : 0);
  return window >> shift & lp_mask_bits(bits);
}

/* For formats of 8 bits or more. Narrower ones share bytes, which each caller settles its way. */
LP_INLINE void lp_store_code(uint8_t *data, int bits, int64_t position, uint64_t code) {
  if (bits == 16)
    ((uint16_t *)data)[position] = (uint16_t)code;
  else if (bits == 32)
    ((uint32_t *)data)[position] = (uint32_t)code;
  else if (bits == 8)
    data[position] = (uint8_t)code;
  else
    ((uint64_t *)data)[position] = code;
}

LP_INLINE double lp_real_from_bits(uint64_t bits) {
  double real;
  memcpy(&real, &bits, sizeof real);
  return real;
}

/* Every float format but f64 itself lies within f64's normal range. */
LP_INLINE double lp_decode_real(const lp_coding *coding, uint64_t code) {
  if (coding->bits == 64)
    return lp_real_from_bits(code);
  uint32_t word = (uint32_t)code >> coding->padding_bits, one = 1U << coding->fraction_bits;
  uint32_t magnitude = word & (uint32_t)lp_mask_bits(coding->magnitude_bits);
  bool negative = word != magnitude;
  if (coding->specials == LP_SPECIALS_FNUZ && negative && magnitude == 0)
    return NAN;
  double real;
  if (magnitude > coding->largest) {
    bool infinite = coding->specials == LP_SPECIALS_IEEE && magnitude == coding->largest + 1;
    real = infinite ? INFINITY : NAN;
  } else {
    int field = (int)(magnitude >> coding->fraction_bits);
    bool subnormal = field == 0 && coding->has_zero;
    int exponent = field + subnormal - coding->bias - coding->fraction_bits;
    uint32_t significand = (magnitude & (one - 1)) | (subnormal ? 0 : one);
    real = significand * lp_real_from_bits((uint64_t)(exponent + 1023) << 52);
  }
  return negative ? -real : real;
}

LP_INLINE lp_number lp_decode_integer(const lp_coding *coding, uint64_t code) {
  bool negative = coding->kind == LP_SIGNED && code > coding->largest;
  lp_number number = {negative ? -code & lp_mask_bits(coding->bits) : code, 0, negative};
  return number;
}

/* Infinity comes out as 2^1024. */
LP_INLINE lp_number lp_split_real(double real) {
  uint64_t bits;
  memcpy(&bits, &real, sizeof bits);
  int field = (int)(bits >> 52 & 0x7ff);
  lp_number number = {(bits & lp_mask_bits(52)) | (uint64_t)(field != 0) << 52,
                      (field ? field : 1) - 1075, bits >> 63 != 0};
  return number;
}

/* Whether a directed mode moves inexact values of this sign away from zero. */
LP_INLINE bool lp_rounds_outward(int rounding, bool negative) {
  return rounding == (negative ? LP_DOWNWARD : LP_UPWARD);
}

/* The magnitude as a whole number of steps of 2^step, modulo 2^64. */
LP_INLINE uint64_t lp_round_to_steps(lp_number number, int step, int rounding) {
  const uint64_t half = UINT64_C(1) << 63;
  int shift = step - number.exponent;
  if (shift <= 0)
    return shift > -64 ? number.significand << -shift : 0;
  uint64_t kept = shift < 64 ? number.significand >> shift : 0;
  uint64_t rest = shift <= 64 ? number.significand << (64 - shift) : number.significand != 0;
  if (rounding == LP_TO_NEAREST_EVEN)
    return kept + ((rest | (kept & 1)) > half);
  if (rounding == LP_TO_NEAREST_AWAY)
    return kept + (rest >= half);
  if (rounding == LP_TO_ODD)
    return kept | (rest != 0);
  return kept + (rest != 0 && lp_rounds_outward(rounding, number.negative));
}

/* The magnitude that infinity takes. Just past the largest lies infinity, or else NaN. */
LP_INLINE uint64_t lp_find_overflow_code(const lp_coding *coding) {
  return coding->largest + (!coding->saturate && coding->specials != LP_SPECIALS_NONE);
}

/* Without padding. A format that has no NaN gives its largest value. */
LP_INLINE uint64_t lp_find_nan_code(const lp_coding *coding) {
  if (coding->specials == LP_SPECIALS_IEEE)
    return lp_mask_bits(coding->magnitude_bits);
  return coding->largest + (coding->specials != LP_SPECIALS_NONE);
}

LP_INLINE uint64_t lp_pack_float(const lp_coding *coding, bool negative, uint64_t magnitude) {
  bool sign = negative && coding->has_sign && (magnitude || coding->specials != LP_SPECIALS_FNUZ);
  return (magnitude | (uint64_t)sign << coding->magnitude_bits) << coding->padding_bits;
}

LP_INLINE uint64_t lp_round_to_float(const lp_coding *coding, lp_number number) {
  if (number.significand == 0)
    return lp_pack_float(coding, number.negative, 0);
  int least = coding->has_zero - coding->bias;
  int top = 63 - LP_LEADING_ZEROS(number.significand) + number.exponent;
  if (top < least && !coding->has_zero)
    return lp_pack_float(coding, number.negative, 0);

  /* The significand's leading one, and any carry out of it, add to the exponent field. */
  int exponent = top > least ? top : least;
  uint64_t magnitude =
      ((uint64_t)(exponent + coding->bias - 1) << coding->fraction_bits) +
      lp_round_to_steps(number, exponent - coding->fraction_bits, coding->rounding);
  if (magnitude > coding->largest) {
    bool overflows = coding->rounding == LP_TO_NEAREST_EVEN ||
                     coding->rounding == LP_TO_NEAREST_AWAY ||
                     lp_rounds_outward(coding->rounding, number.negative);
    magnitude = overflows ? lp_find_overflow_code(coding) : coding->largest;
  }
  return lp_pack_float(coding, number.negative, magnitude);
}

/* `huge` says that the magnitude has bits above the 64 given. */
LP_INLINE uint64_t lp_pack_integer(const lp_coding *coding, bool negative, uint64_t magnitude,
                                   bool huge, bool clamp) {
  uint64_t limit = !negative                   ? coding->largest
                   : coding->kind == LP_SIGNED ? coding->largest + 1
                                               : 0;
  if (clamp && (huge || magnitude > limit))
    magnitude = limit;
  return (negative ? -magnitude : magnitude) & lp_mask_bits(coding->bits);
}

LP_INLINE uint64_t lp_encode_integer(const lp_coding *coding, lp_number integer) {
  if (coding->kind == LP_FLOAT)
    return lp_round_to_float(coding, integer);
  if (coding->kind == LP_BOOL)
    return integer.significand != 0;
  return lp_pack_integer(coding, integer.negative, integer.significand, false, coding->saturate);
}

/* An integer out of range is clamped even without `saturate`, as the hardware does. */
LP_INLINE uint64_t lp_encode_real(const lp_coding *coding, double real) {
  if (coding->kind == LP_BOOL)
    return real != 0;
  lp_number number = lp_split_real(real);
  if (coding->kind != LP_FLOAT)
    return lp_pack_integer(coding, number.negative, lp_round_to_steps(number, 0, coding->rounding),
                           fabs(real) >= 0x1p64, true);
  if (isnan(real))
    return lp_pack_float(coding, false, lp_find_nan_code(coding));
  if (isinf(real))
    return lp_pack_float(coding, number.negative, lp_find_overflow_code(coding));
  return lp_round_to_float(coding, number);
}

#endif
