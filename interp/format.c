/* The table of formats, and what their codes mean. */
#include "format.h"

#include <math.h>
#include <string.h>

#define FLOAT(name, exponent, fraction, bias, specials)                                            \
  { name, LP_FLOAT, 1 + (exponent) + (fraction), exponent, fraction, 0, specials, 1, 1, bias, 0 }
#define INTEGER(name, kind, bits)                                                                  \
  { name, kind, bits, 0, 0, 0, LP_SPECIALS_NONE, (kind) == LP_SIGNED, 1, 0, 0 }

const lp_format lp_formats[] = {
    FLOAT("f64", 11, 52, 1023, LP_SPECIALS_IEEE),
    FLOAT("f32", 8, 23, 127, LP_SPECIALS_IEEE),
    {"tf32", LP_FLOAT, 32, 8, 10, 13, LP_SPECIALS_IEEE, 1, 1, 127, 0},
    INTEGER("u8", LP_UNSIGNED, 8),
    FLOAT("bf16", 8, 7, 127, LP_SPECIALS_IEEE),
    FLOAT("f16", 5, 10, 15, LP_SPECIALS_IEEE),
    FLOAT("e5m2", 5, 2, 15, LP_SPECIALS_IEEE),
    FLOAT("e4m3", 4, 3, 7, LP_SPECIALS_IEEE),
    FLOAT("e3m4", 3, 4, 3, LP_SPECIALS_IEEE),
    FLOAT("e4m3fn", 4, 3, 7, LP_SPECIALS_FN),
    FLOAT("e5m2fnuz", 5, 2, 16, LP_SPECIALS_FNUZ),
    FLOAT("e4m3fnuz", 4, 3, 8, LP_SPECIALS_FNUZ),
    FLOAT("e4m3b11fnuz", 4, 3, 11, LP_SPECIALS_FNUZ),
    FLOAT("e3m2", 3, 2, 3, LP_SPECIALS_NONE),
    FLOAT("e2m3", 2, 3, 1, LP_SPECIALS_NONE),
    FLOAT("e2m1", 2, 1, 1, LP_SPECIALS_NONE),
    {"e8m0", LP_FLOAT, 8, 8, 0, 0, LP_SPECIALS_FN, 0, 0, 127, 0},
    INTEGER("i64", LP_SIGNED, 64),
    INTEGER("i32", LP_SIGNED, 32),
    INTEGER("i16", LP_SIGNED, 16),
    INTEGER("i8", LP_SIGNED, 8),
    INTEGER("i4", LP_SIGNED, 4),
    INTEGER("u64", LP_UNSIGNED, 64),
    INTEGER("u32", LP_UNSIGNED, 32),
    INTEGER("u16", LP_UNSIGNED, 16),
    INTEGER("u4", LP_UNSIGNED, 4),
    INTEGER("bool", LP_BOOL, 8),
    {.name = ""},
};

const lp_format *const lp_f64 = &lp_formats[0];
const lp_format *const lp_f32 = &lp_formats[1];
const lp_format *const lp_tf32 = &lp_formats[2];
const lp_format *const lp_u8 = &lp_formats[3];

const lp_format *lp_format_find(const char *name) {
  for (const lp_format *format = lp_formats; format->name[0]; format++)
    if (strcmp(format->name, name) == 0)
      return format;
  return NULL;
}

void lp_format_safe_exponents(const lp_format *format, int *least, int *most) {
  *least = lp_format_normal_exponent(format) + 1;
  /* A large bias ends a format well short of its least normal value's reciprocal. */
  *most = ilogb(fmin(ldexp(1, -*least), lp_format_largest(format) / 2));
}

bool lp_format_equal(const lp_format *a, const lp_format *b) {
  return memcmp(&a->kind, &b->kind, sizeof *a - offsetof(lp_format, kind)) == 0;
}

const char *const lp_specials_names[] = {"none", "ieee", "fn", "fnuz", NULL};

int lp_format_storage_bits(int used) {
  return used <= 4 ? 4 : used <= 6 ? 6 : used <= 8 ? 8 : used <= 16 ? 16 : 32;
}

const char *lp_format_find_fault(const lp_format *format) {
  if (format->bits != lp_format_storage_bits(format->bits))
    return "an element is stored in 4, 6, 8, 16 or 32 bits";
  if (format->exponent_bits + format->fraction_bits < 2)
    return "it needs two bits besides the sign";
  if (format->specials == LP_SPECIALS_IEEE && (format->exponent_bits < 2 || !format->fraction_bits))
    return "IEEE's special values need two exponent bits and a fraction bit";
  if (format->specials == LP_SPECIALS_FNUZ && !format->has_sign)
    return "without a sign it has no code of -0 to give to NaN";
  if (!format->has_zero && format->has_sign)
    return "a format without zero has no sign either";
  /* The strict profile's steps and sums are in f32. */
  if (lp_format_largest(format) > lp_format_largest(lp_f32) ||
      lp_format_least_step(format) < lp_format_least_step(lp_f32))
    return "some of its values lie outside f32's range";
  return NULL;
}

static uint64_t magnitude_mask(const lp_format *format) {
  return lp_format_mask(format) >> format->has_sign;
}

static uint64_t top_exponent(const lp_format *format) {
  return ((1ULL << format->exponent_bits) - 1) << format->fraction_bits;
}

uint64_t lp_format_greatest(const lp_format *format) {
  if (format->kind == LP_BOOL)
    return 1;
  if (format->specials == LP_SPECIALS_IEEE)
    return (top_exponent(format) - 1) << format->padding_bits;
  uint64_t all_ones = magnitude_mask(format) >> format->padding_bits;
  return (all_ones - (format->specials == LP_SPECIALS_FN)) << format->padding_bits;
}

uint64_t lp_format_least(const lp_format *format) {
  bool mirrored = lp_format_is_float(format) && format->has_sign;
  return lp_format_sign_bit(format) | (mirrored ? lp_format_greatest(format) : 0);
}

uint64_t lp_format_nan(const lp_format *format) {
  if (format->specials == LP_SPECIALS_FNUZ)
    return lp_format_sign_bit(format);
  if (format->specials == LP_SPECIALS_IEEE)
    return (top_exponent(format) | (1ULL << format->fraction_bits) >> 1) << format->padding_bits;
  return magnitude_mask(format) >> format->padding_bits << format->padding_bits;
}

uint64_t lp_format_overflow(const lp_format *format, bool saturate) {
  if (saturate || !lp_format_has_nan(format))
    return lp_format_greatest(format);
  if (lp_format_has_infinity(format))
    return top_exponent(format) << format->padding_bits;
  return lp_format_nan(format);
}

double lp_format_largest(const lp_format *format) {
  return lp_format_to_double(format, lp_format_greatest(format));
}

double lp_format_least_normal(const lp_format *format) {
  return ldexp(1, lp_format_normal_exponent(format));
}

double lp_format_least_step(const lp_format *format) {
  return ldexp(1, lp_format_normal_exponent(format) - format->fraction_bits);
}

int64_t lp_format_ordinal(const lp_format *format, uint64_t code) {
  uint64_t sign = lp_format_sign_bit(format);
  if (!lp_format_is_float(format))
    return (int64_t)((code ^ sign) - (1ULL << (format->bits - 1)));
  int64_t magnitude = (int64_t)((code & ~sign) >> format->padding_bits);
  if (!(code & sign))
    return magnitude;
  return format->specials == LP_SPECIALS_FNUZ ? -magnitude : -magnitude - 1;
}

uint64_t lp_format_from_ordinal(const lp_format *format, int64_t ordinal) {
  uint64_t sign = lp_format_sign_bit(format);
  if (!lp_format_is_float(format))
    return ((uint64_t)ordinal + (1ULL << (format->bits - 1))) ^ sign;
  if (ordinal >= 0)
    return (uint64_t)ordinal << format->padding_bits;
  uint64_t magnitude = -(uint64_t)ordinal - (format->specials != LP_SPECIALS_FNUZ);
  return sign | magnitude << format->padding_bits;
}

static lp_number decode_integer(const lp_format *format, uint64_t code) {
  bool negative = code & lp_format_sign_bit(format);
  uint64_t magnitude = negative ? -code & lp_format_mask(format) : code;
  if (format->kind == LP_BOOL)
    magnitude = code != 0;
  return (lp_number){
      .class = magnitude ? LP_FINITE : LP_ZERO, .negative = negative, .significand = magnitude};
}

lp_number lp_format_decode(const lp_format *format, uint64_t code) {
  if (!lp_format_is_float(format))
    return decode_integer(format, code);

  lp_number number = {.negative = code & lp_format_sign_bit(format)};
  uint64_t magnitude = (code & magnitude_mask(format)) >> format->padding_bits;
  uint64_t hidden_bit = 1ULL << format->fraction_bits;
  uint64_t fraction = magnitude & (hidden_bit - 1);
  int64_t field = (int64_t)(magnitude >> format->fraction_bits);

  if (magnitude > lp_format_greatest(format) >> format->padding_bits) {
    number.class = lp_format_has_infinity(format) && !fraction ? LP_INFINITE : LP_NAN;
  } else if (magnitude == 0 && format->has_zero) {
    number.class = number.negative && format->specials == LP_SPECIALS_FNUZ ? LP_NAN : LP_ZERO;
  } else {
    bool subnormal = field == 0 && format->has_zero;
    number.class = LP_FINITE;
    number.significand = subnormal ? fraction : hidden_bit | fraction;
    number.exponent = field + subnormal - format->bias - format->fraction_bits;
  }
  return number;
}

double lp_format_to_double(const lp_format *format, uint64_t code) {
  lp_number number = lp_format_decode(format, code);
  if (number.class == LP_NAN)
    return NAN;
  double magnitude = number.class == LP_INFINITE
                         ? INFINITY
                         : ldexp((double)number.significand, (int)number.exponent);
  return number.negative ? -magnitude : magnitude;
}
