/* The limits of a format, worked out from its descriptor. */
#include "stages.h"

#include <float.h>
#include <math.h>
#include <string.h>

bool lp_formats_match(const lp_format *a, const lp_format *b) {
  if (a->kind != LP_FLOAT)
    return a->kind == b->kind && a->bits == b->bits;
  return memcmp(&a->kind, &b->kind, sizeof *a - offsetof(lp_format, kind)) == 0;
}

uint64_t lp_format_largest_code(const lp_format *format) {
  uint64_t all_ones = (UINT64_C(1) << (format->exponent_bits + format->fraction_bits)) - 1;
  if (format->specials == LP_SPECIALS_IEEE)
    return all_ones - (UINT64_C(1) << format->fraction_bits);
  return format->specials == LP_SPECIALS_FN ? all_ones - 1 : all_ones;
}

double lp_format_largest_real(const lp_format *format) {
  uint64_t code = lp_format_largest_code(format), unit = UINT64_C(1) << format->fraction_bits;
  int exponent = (int)(code >> format->fraction_bits) - format->bias;
  return ldexp((double)(unit | (code & (unit - 1))), exponent - format->fraction_bits);
}

double lp_format_nearest_real(const lp_format *format, double real) {
  if (isinf(real))
    return format->specials == LP_SPECIALS_IEEE
               ? real
               : lp_format_nearest_real(format, copysign(DBL_MAX, real));
  int least_exponent = format->has_zero - format->bias;
  int exponent = real == 0 ? least_exponent : ilogb(real);
  int step = (exponent > least_exponent ? exponent : least_exponent) - format->fraction_bits;
  double nearest = ldexp(nearbyint(ldexp(real, -step)), step);
  double largest = lp_format_largest_real(format);
  double least = format->has_sign ? -largest : format->has_zero ? 0 : ldexp(1, least_exponent);
  return fmin(fmax(nearest, least), largest);
}

int64_t lp_format_least_integer(const lp_format *format) {
  return format->kind == LP_SIGNED ? -(int64_t)lp_format_largest_integer(format) - 1 : 0;
}

uint64_t lp_format_largest_integer(const lp_format *format) {
  if (format->kind == LP_BOOL)
    return 1;
  return UINT64_MAX >> (64 - format->bits + (format->kind == LP_SIGNED));
}
