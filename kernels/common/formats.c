/* The common formats' descriptors, and the limits of any format. */
#include "formats.h"

#include <float.h>
#include <math.h>
#include <string.h>

// clang-format off
/*                            name     kind   bits, exponent, fraction, padding    sign, zero, bias */
const lp_format lp_f64    = {"f64",    LP_FLOAT, 64, 11, 52,  0, LP_SPECIALS_IEEE, 1, 1, 1023, 0};
const lp_format lp_f32    = {"f32",    LP_FLOAT, 32,  8, 23,  0, LP_SPECIALS_IEEE, 1, 1,  127, 0};
const lp_format lp_tf32   = {"tf32",   LP_FLOAT, 32,  8, 10, 13, LP_SPECIALS_IEEE, 1, 1,  127, 0};
const lp_format lp_bf16   = {"bf16",   LP_FLOAT, 16,  8,  7,  0, LP_SPECIALS_IEEE, 1, 1,  127, 0};
const lp_format lp_f16    = {"f16",    LP_FLOAT, 16,  5, 10,  0, LP_SPECIALS_IEEE, 1, 1,   15, 0};
const lp_format lp_e5m2   = {"e5m2",   LP_FLOAT,  8,  5,  2,  0, LP_SPECIALS_IEEE, 1, 1,   15, 0};
const lp_format lp_e4m3fn = {"e4m3fn", LP_FLOAT,  8,  4,  3,  0, LP_SPECIALS_FN,   1, 1,    7, 0};
const lp_format lp_e8m0   = {"e8m0",   LP_FLOAT,  8,  8,  0,  0, LP_SPECIALS_FN,   0, 0,  127, 0};
// clang-format on
const lp_format lp_i64 = {.name = "i64", .kind = LP_SIGNED, .bits = 64};
const lp_format lp_i32 = {.name = "i32", .kind = LP_SIGNED, .bits = 32};
const lp_format lp_i8 = {.name = "i8", .kind = LP_SIGNED, .bits = 8};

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

static int least_step(const lp_format *format) {
  return format->has_zero - format->bias - format->fraction_bits;
}

bool lp_format_holds(const lp_format *wide, const lp_format *narrow) {
  return narrow->kind == LP_FLOAT && narrow->fraction_bits <= wide->fraction_bits &&
         least_step(narrow) >= least_step(wide) &&
         lp_format_largest_real(narrow) <= lp_format_largest_real(wide);
}

bool lp_format_is_fp8(const lp_format *format) {
  return lp_formats_match(format, &lp_e4m3fn) || lp_formats_match(format, &lp_e5m2);
}
