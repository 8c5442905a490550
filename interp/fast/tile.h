/* Conversions of a tile of elements at once: branch-free, with the format as data. */
#ifndef LPRUN_INTERP_FAST_TILE_H
#define LPRUN_INTERP_FAST_TILE_H

#include "format.h"
#include "vector.h"

/* What a fast path knows of an element besides its code. Marks are as wide as codes, so that
 * loops over both keep to one vector width. */
enum {
  LP_MARK_UNDETERMINED = 1,
  LP_MARK_UNPROVEN = 2, /* the plain definition must decide */
  LP_MARK_KINK = 4,     /* a pointwise formula allows other values besides the canonical one */
  /* The result is not yet known to be allowed. The judge adds it where that is not canonical. */
  LP_MARK_DIFFERS = 8,
  /* It is undetermined unless it is canonical. A pointwise formula leaves departures out of that.
   */
  LP_MARK_UNBOUNDED = 128,
};

/* Codes of a float format to their values. */
void lp_tile_decode(const lp_format *format, int count, const uint64_t *codes, double *values);

/* The same for any format whose values are all f64 values, as integers of up to 32 bits are. */
void lp_tile_values(const lp_format *format, int count, const uint64_t *codes, double *values);

/* Does what lp_format_round does, and adds LP_MARK_UNDETERMINED where that returns false. */
void lp_tile_round(const lp_format *format, lp_rounding rounding, int count, const double *values,
                   uint64_t *codes, uint64_t *marks);

/* The same for the exact sums high + low. Into f64 it proves only nearest-even. */
void lp_tile_round_pairs(const lp_format *format, lp_rounding rounding, int count,
                         const double *high, const double *low, uint64_t *codes, uint64_t *marks);

/* Whether any of these bits is set in any mark. */
bool lp_tile_has_mark(const uint64_t *marks, int count, uint64_t bits);

/* Extends codes of an integer format to 64 bits, in place. */
void lp_tile_extend(const lp_format *format, int count, uint64_t *codes);

/* Casts extended integers to any format. */
void lp_tile_round_integers(const lp_format *format, lp_rounding rounding, bool is_signed,
                            int count, const uint64_t *values, uint64_t *codes, uint64_t *marks);

/* Replaces each NaN with lp_format_nan's. */
void lp_tile_unify_nans(const lp_format *format, int count, uint64_t *codes);

/* Knuth's error-free addition: returns a + b rounded, and leaves the rest in `error`. */
LP_INLINE double lp_two_sum(double a, double b, double *error) {
  double sum = a + b;
  double b_part = sum - a;
  *error = (a - (sum - b_part)) + (b - b_part);
  return sum;
}

/* a + b, rounded to odd if `is_odd` is all ones. A second rounding, to a narrower format, is then
 * the only one. */
LP_INLINE double lp_add_to_odd(double a, double b, uint64_t is_odd) {
  double rest;
  uint64_t bits = lp_to_bits(lp_two_sum(a, b, &rest));
  uint64_t inexact = (__builtin_fabs(rest) > 0) & is_odd;
  uint64_t overshot = (bits ^ lp_to_bits(rest)) >> 63;
  return lp_from_bits((bits - (overshot & inexact)) | inexact);
}

/* An extended integer in two exact parts. Each half goes into the fraction of a power of two, which
 * is then subtracted. */
LP_INLINE double lp_integer_high(uint64_t value, bool is_signed) {
  const uint64_t sign = (uint64_t)is_signed << 63;
  return lp_from_bits(lp_to_bits(0x1p84) | (value ^ sign) >> 32) -
         lp_from_bits(lp_to_bits(0x1p84) | sign >> 32);
}
LP_INLINE double lp_integer_low(uint64_t value) {
  return lp_from_bits(lp_to_bits(0x1p52) | (value & UINT32_MAX)) - 0x1p52;
}
/* Rounded once. */
LP_INLINE double lp_integer_value(uint64_t value, bool is_signed) {
  return lp_integer_high(value, is_signed) + lp_integer_low(value);
}

/* With this bit flipped, extended integers of the format compare as signed ones. */
static inline uint64_t lp_order_flip(const lp_format *format) {
  return (uint64_t)!format->has_sign << 63;
}

#endif
