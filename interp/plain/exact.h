/* Exact numbers: MPFR values that live on the stack, and their way to and from codes. */
#ifndef LPRUN_INTERP_PLAIN_EXACT_H
#define LPRUN_INTERP_PLAIN_EXACT_H

#include "format.h"

#include <stdio.h> /* before mpfr.h, which then declares its printing and intmax_t functions */

#include <mpfr.h>

enum {
  /* Holds any product of two codes. Other results are rounded to odd or outward at this width. */
  LP_WORKING_BITS = 256,
  /* Holds any sum of products of f64 values. */
  LP_EXACT_MAX_BITS = 4352,
};

/* Not to be copied: `value` points into `limbs`. */
typedef struct lp_exact {
  mpfr_t value;
  mp_limb_t limbs[LP_EXACT_MAX_BITS / GMP_NUMB_BITS];
} lp_exact;

/* Sets it to +0 and returns its value. It needs no clearing. */
mpfr_ptr lp_exact_init(lp_exact *exact, mpfr_prec_t bits);

void lp_exact_decode(mpfr_ptr value, const lp_format *format, uint64_t code);

/* Turns a result that MPFR rounded toward zero, with this ternary value, into one rounded to odd:
 * a later rounding to fewer bits is then the same as one of the exact result. */
void lp_exact_make_odd(mpfr_ptr value, int ternary);

/* lp_format_round for an exact value. */
bool lp_exact_round(const lp_format *format, mpfr_srcptr value, lp_rounding rounding,
                    uint64_t *code);

/* The same for a result of integer arithmetic, which wraps around unless it saturates. */
bool lp_exact_round_integer(const lp_format *format, mpfr_srcptr value, lp_rounding rounding,
                            uint64_t *code);

/* Replaces a value with the nearest in a float format. Returns false if that is not finite. */
bool lp_exact_narrow(mpfr_ptr value, const lp_format *format);

/* The exponent of the largest power of two that divides a finite value other than zero. */
static inline int64_t lp_exact_grain(mpfr_srcptr value) {
  return mpfr_get_exp(value) - mpfr_min_prec(value);
}

bool lp_exact_is_subnormal(mpfr_srcptr value, const lp_format *format);

/* Whether a finite step is zero, or normal with a factor 2 to spare for earlier roundings. */
bool lp_exact_is_safely_normal(mpfr_srcptr step, const lp_format *format);

/* Widens [low, high] to hold a value. NaN in `low` and `high` stands for the empty range. */
void lp_exact_include(mpfr_ptr low, mpfr_ptr high, mpfr_srcptr value);

/* (1 + 2^unit_exponent)^roundings - 1, rounded up: the relative error of that many roundings. */
void lp_exact_growth(mpfr_ptr growth, int unit_exponent, int64_t roundings);

#endif
