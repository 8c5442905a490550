/* Number formats as data, and the one routine that rounds into them. */
#ifndef LPRUN_INTERP_FORMAT_H
#define LPRUN_INTERP_FORMAT_H

#include <lprun/program.h>
#include <stdbool.h>

typedef enum lp_round_mode {
  LP_NEAREST_EVEN,
  LP_NEAREST_AWAY,
  LP_TOWARD_ZERO,
  LP_UP,
  LP_DOWN,
  LP_TO_ODD,
} lp_round_mode;

/* By lp_round_mode; ends with NULL. */
extern const char *const lp_round_mode_names[];

typedef struct lp_rounding {
  lp_round_mode mode;
  bool saturate;
} lp_rounding;

typedef enum lp_class { LP_ZERO, LP_FINITE, LP_INFINITE, LP_NAN } lp_class;

/* significand * 2^exponent. If sticky, a little more, and the significand's top bit is set. */
typedef struct lp_number {
  lp_class class;
  bool negative;
  bool sticky;
  int64_t exponent;
  uint64_t significand;
} lp_number;

/* Ends with an empty name. Every finite value of each float format is an f64. */
extern const lp_format lp_formats[];
extern const lp_format *const lp_f64, *const lp_f32, *const lp_tf32, *const lp_u8;

const lp_format *lp_format_find(const char *name);
/* By lp_specials; ends with NULL. */
extern const char *const lp_specials_names[];
/* The narrowest storage that holds this many bits, up to 32. */
int lp_format_storage_bits(int used);
/* Why the reference cannot work with a user's float format, or NULL. */
const char *lp_format_find_fault(const lp_format *format);

bool lp_format_equal(const lp_format *a, const lp_format *b);

static inline bool lp_format_is_float(const lp_format *format) { return format->kind == LP_FLOAT; }
static inline bool lp_format_has_nan(const lp_format *format) {
  return format->specials != LP_SPECIALS_NONE;
}
static inline bool lp_format_has_infinity(const lp_format *format) {
  return format->specials == LP_SPECIALS_IEEE;
}
static inline int lp_format_precision(const lp_format *format) { return format->fraction_bits + 1; }
static inline uint64_t lp_format_mask(const lp_format *format) {
  return UINT64_MAX >> (64 - format->bits);
}
static inline uint64_t lp_format_sign_bit(const lp_format *format) {
  return (uint64_t)format->has_sign << (format->bits - 1);
}
/* The code of -0, or 0 if the format has none. */
static inline uint64_t lp_format_negative_zero(const lp_format *format) {
  bool has_one =
      lp_format_is_float(format) && format->has_zero && format->specials != LP_SPECIALS_FNUZ;
  return has_one ? lp_format_sign_bit(format) : 0;
}
/* The exponent of the least normal value. */
static inline int lp_format_normal_exponent(const lp_format *format) {
  return format->has_zero - format->bias;
}

/* Codes. A format's greatest and least values are finite. */
uint64_t lp_format_greatest(const lp_format *format);
uint64_t lp_format_least(const lp_format *format);
uint64_t lp_format_nan(const lp_format *format); /* the one that stands for every NaN */
/* What a positive overflow or infinity becomes. */
uint64_t lp_format_overflow(const lp_format *format, bool saturate);
/* A code whose bits under this mask are above the last number's is NaN. */
static inline uint64_t lp_format_magnitude_mask(const lp_format *format) {
  return lp_format_mask(format) >> format->has_sign & UINT64_MAX << format->padding_bits;
}
static inline uint64_t lp_format_last_number(const lp_format *format) {
  return lp_format_overflow(format, !lp_format_has_infinity(format));
}

/* Values of a float format. */
double lp_format_largest(const lp_format *format);
/* From 2^least up to 2^most, a value and its reciprocal are normal with a factor 2 to spare. */
void lp_format_safe_exponents(const lp_format *format, int *least, int *most);
double lp_format_least_normal(const lp_format *format);
double lp_format_least_step(const lp_format *format);

/* Numbers a format's values in increasing order, without gaps but that -0 precedes +0. */
int64_t lp_format_ordinal(const lp_format *format, uint64_t code);
uint64_t lp_format_from_ordinal(const lp_format *format, int64_t ordinal);

lp_number lp_format_decode(const lp_format *format, uint64_t code);
/* Exact for float formats; a wide integer is rounded. */
double lp_format_to_double(const lp_format *format, uint64_t code);

/* Rounds once. Returns false, with code 0, where the result is undetermined. */
bool lp_format_round(const lp_format *format, lp_number value, lp_rounding rounding,
                     uint64_t *code);
bool lp_format_round_double(const lp_format *format, double value, lp_rounding rounding,
                            uint64_t *code);
bool lp_format_round_integer(const lp_format *format, int64_t value, lp_rounding rounding,
                             uint64_t *code);

#endif
