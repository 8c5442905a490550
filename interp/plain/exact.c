/* The bridge between MPFR and codes. MPFR computes; lp_format_round alone rounds to a format. */
#include "exact.h"

#include <math.h>

_Static_assert(GMP_NUMB_BITS == 64 && sizeof(long) == 8, "a limb and a long each hold a code");

mpfr_ptr lp_exact_init(lp_exact *exact, mpfr_prec_t bits) {
  (mpfr_custom_init_set)(exact->value, MPFR_ZERO_KIND, 0, bits, exact->limbs);
  return exact->value;
}

void lp_exact_decode(mpfr_ptr value, const lp_format *format, uint64_t code) {
  lp_number number = lp_format_decode(format, code);
  if (number.class == LP_NAN)
    mpfr_set_nan(value);
  else if (number.class == LP_INFINITE)
    mpfr_set_inf(value, 1);
  else
    mpfr_set_ui_2exp(value, number.significand, number.exponent, MPFR_RNDZ);
  if (number.negative)
    mpfr_neg(value, value, MPFR_RNDZ);
}

void lp_exact_make_odd(mpfr_ptr value, int ternary) {
  if (ternary == 0 || mpfr_min_prec(value) == mpfr_get_prec(value))
    return;
  if (mpfr_signbit(value))
    mpfr_nextbelow(value);
  else
    mpfr_nextabove(value);
}

bool lp_exact_round(const lp_format *format, mpfr_srcptr value, lp_rounding rounding,
                    uint64_t *code) {
  lp_number number = {.negative = mpfr_signbit(value)};
  if (mpfr_regular_p(value)) {
    lp_exact top;
    number.class = LP_FINITE;
    number.sticky = mpfr_set(lp_exact_init(&top, 64), value, MPFR_RNDZ) != 0;
    number.significand = top.limbs[0];
    number.exponent = mpfr_get_exp(value) - 64;
  } else {
    number.class = mpfr_nan_p(value) ? LP_NAN : mpfr_inf_p(value) ? LP_INFINITE : LP_ZERO;
  }
  return lp_format_round(format, number, rounding, code);
}

bool lp_exact_round_integer(const lp_format *format, mpfr_srcptr value, lp_rounding rounding,
                            uint64_t *code) {
  if (rounding.saturate || (format->kind != LP_SIGNED && format->kind != LP_UNSIGNED))
    return lp_exact_round(format, value, rounding, code);
  mpz_t whole;
  mpz_init(whole);
  mpfr_get_z(whole, value, MPFR_RNDZ);
  mpz_fdiv_r_2exp(whole, whole, format->bits);
  *code = mpz_get_ui(whole);
  mpz_clear(whole);
  return true;
}

bool lp_exact_narrow(mpfr_ptr value, const lp_format *format) {
  uint64_t code;
  bool determined = lp_exact_round(format, value, (lp_rounding){0}, &code);
  lp_exact_decode(value, format, code);
  return determined && mpfr_number_p(value);
}

bool lp_exact_is_subnormal(mpfr_srcptr value, const lp_format *format) {
  return lp_format_is_float(format) && format->has_zero && mpfr_regular_p(value) &&
         mpfr_get_exp(value) <= lp_format_normal_exponent(format);
}

bool lp_exact_is_safely_normal(mpfr_srcptr step, const lp_format *format) {
  int least, most;
  lp_format_safe_exponents(format, &least, &most);
  return mpfr_zero_p(step) || (mpfr_get_exp(step) > least && mpfr_get_exp(step) <= most);
}

void lp_exact_include(mpfr_ptr low, mpfr_ptr high, mpfr_srcptr value) {
  mpfr_min(low, low, value, MPFR_RNDD);
  mpfr_max(high, high, value, MPFR_RNDU);
}

void lp_exact_growth(mpfr_ptr growth, int unit_exponent, int64_t roundings) {
  mpfr_set_ui_2exp(growth, 1, unit_exponent, MPFR_RNDU);
  mpfr_add_ui(growth, growth, 1, MPFR_RNDU);
  mpfr_pow_ui(growth, growth, roundings, MPFR_RNDU);
  mpfr_sub_ui(growth, growth, 1, MPFR_RNDU);
}
