/* Each estimate of an activation or of its slope is within the error that it claims. */
#include "fast/functions.h"
#include "fast/wide_curve.h"
#include "fast/wide_functions.h"
#include "fixture.h"

#include <stdlib.h>
#include <string.h>

/* Spread over all scales, and crowded where a method changes or is at its worst. */
static double random_argument(void) {
  static const double places[] = {M_LN2 / 2, M_LN2 / 4, 0x1p-7, 0.5, 1,   M_SQRT2, 18,   20,  26,
                                  38,        54,        208,    340, 709, 745,     1450, 8192};
  const double fraction = (double)(random_bits() >> 11) * 0x1p-53, sign = random_below(2) ? 1 : -1;
  switch (random_below(5)) {
  case 0: return sign * ldexp(1 + fraction, random_below(130) - 115);
  case 1: return sign * RANDOM_OF(places) * (1 + ldexp(fraction - 0.5, -random_below(52)));
  case 2: return sign * ldexp(1 + fraction, random_below(6));
  case 3: return sign * ldexp(1 + fraction, random_below(2098) - 1074);
  default: return sign * 6 * fraction;
  }
}

static void check_narrow(const char *name, const lp_curve *curve) {
  _Alignas(64) double x[LP_TILE], sizes[LP_TILE] = {0};
  for (int i = 0; i < LP_TILE; i++) {
    x[i] = random_argument();
    x[i] = copysign(lp_clamp(fabs(x[i]), 0x1p-250, 0x1p100), x[i]);
  }
  lp_pairs y;
  curve->estimate(false, LP_TILE, x, &y, sizes, NULL);
  for (int i = 0; i < LP_TILE; i++) {
    lp_exact argument, error;
    mpfr_set_d(lp_exact_init(&argument, 64), x[i], MPFR_RNDN);
    curve->exact(lp_exact_init(&error, 128), argument.value);
    const double exact = mpfr_get_d(error.value, MPFR_RNDN);
    if (isnan(exact) || exact > 0x1p1023) {
      assert_true(isnan(exact) ? isnan(y.high[i]) : y.high[i] > 0x1p1022);
      continue;
    }
    mpfr_sub_d(error.value, error.value, y.high[i], MPFR_RNDN);
    const double bound = fmax(sizes[i], fabs(exact)) * LP_CURVE_ERROR + 0x1p-530;
    if (!(fabs(mpfr_get_d(error.value, MPFR_RNDN)) <= bound))
      fail_msg("%s%s at %a is %a, which is off by %a", name, curve->is_slope ? "'s slope" : "",
               x[i], y.high[i], mpfr_get_d(error.value, MPFR_RNDN));
  }
}

static void check_wide(const char *name, const lp_curve *curve) {
  _Alignas(64) double x[LP_TILE], g[LP_TILE];
  for (int i = 0; i < LP_TILE; i++) {
    x[i] = curve->is_inverted ? fabs(random_argument()) : random_argument();
    g[i] = curve->is_slope ? random_argument() : 1;
  }
  lp_wide_curve found;
  lp_wide_curve_estimate(curve, LP_TILE, x, g, &found);
  for (int i = 0; i < LP_TILE; i++) {
    lp_exact argument, storage;
    mpfr_ptr error = lp_exact_init(&storage, 192);
    mpfr_set_d(lp_exact_init(&argument, 64), x[i], MPFR_RNDN);
    curve->exact(error, argument.value);
    if (curve->is_inverted)
      mpfr_d_div(error, g[i], error, MPFR_RNDN);
    else
      mpfr_mul_d(error, error, g[i], MPFR_RNDN);
    const double high = found.values.high[i];
    if (mpfr_nan_p(error)) {
      assert_true(isnan(high));
      continue;
    }
    const int exponent = (int)found.exponents[i];
    if (!mpfr_regular_p(error) || labs(mpfr_get_exp(error)) > 1150) {
      assert_true(ldexp(high, exponent) == mpfr_get_d(error, MPFR_RNDN));
      assert_true(curve->is_slope || !signbit(high) == !mpfr_signbit(error));
      continue;
    }
    mpfr_div_2si(error, error, exponent, MPFR_RNDN);
    mpfr_sub_d(error, error, high, MPFR_RNDN);
    mpfr_sub_d(error, error, found.values.low[i], MPFR_RNDN);
    if (!(fabs(mpfr_get_d(error, MPFR_RNDN)) <= found.errors[i]))
      fail_msg("%s%s at %a is %a, which is off by %a", name, curve->is_slope ? "'s slope" : "",
               x[i], high, mpfr_get_d(error, MPFR_RNDN));
  }
}

static void estimates_keep_their_bounds(void **state) {
  (void)state;
  int checked = 0;
  for (const lp_operator *const *op = lp_operators; *op; op++) {
    const lp_pointwise *value = (*op)->value.pointwise, *slope = (*op)->gradients[0].pointwise;
    for (int form = 0; value && value->curves && form <= !strcmp((*op)->name, "gelu"); form++)
      for (int turn = 0; turn < 8; turn++, checked++) {
        random_seed(checked);
        (turn < 4 ? check_narrow : check_wide)((*op)->name,
                                               &(turn % 2 ? slope : value)->curves[form]);
      }
  }
  assert_int_equal(checked, 9 * 8);
}

static void assert_near(mpfr_srcptr exact, double high, double low, double relative_error) {
  lp_exact storage;
  mpfr_ptr error = lp_exact_init(&storage, 128);
  mpfr_sub_d(error, exact, high, MPFR_RNDN);
  mpfr_sub_d(error, error, low, MPFR_RNDN);
  assert_true(fabs(mpfr_get_d(error, MPFR_RNDN)) <= fabs(high) * relative_error);
}

/* The points are even in Chebyshev's angle, with 15 or more to each wave of a series' error. */
static void series_keep_their_bounds_throughout(void **state) {
  (void)state;
  lp_exact storage[2];
  mpfr_ptr exact = lp_exact_init(&storage[0], 128), factor = lp_exact_init(&storage[1], 128);
  for (int wide = 0; wide < 2; wide++) {
    const double farthest = wide ? 50 : 28, top = (farthest - 4) / (farthest + 4);
    _Alignas(64) double z[LP_TILE], x[LP_TILE];
    lp_pairs ratios = {0}, powers = {0};
    for (int i = 0; i < LP_TILE; i++) {
      const double t = (top + 1) / 2 * (1 - cos(M_PI * i / (LP_TILE - 1))) - 1;
      ratios.high[i] = z[i] = fmin(4 * (1 + t) / (1 - t), farthest);
      powers.high[i] = x[i] = (2 * i - LP_TILE) * M_LN2 * 1.501;
    }
    if (wide) {
      lp_wide_erfcx(LP_TILE, &ratios);
      lp_wide_exp(LP_TILE, &powers);
    } else {
      lp_tile_erfcx(LP_TILE, z, ratios.high);
      lp_tile_exp(LP_TILE, x, powers.high);
    }
    for (int i = 0; i < LP_TILE; i++) {
      mpfr_set_d(factor, z[i], MPFR_RNDN);
      mpfr_erfc(exact, factor, MPFR_RNDN);
      mpfr_sqr(factor, factor, MPFR_RNDN);
      mpfr_exp(factor, factor, MPFR_RNDN);
      mpfr_mul(exact, exact, factor, MPFR_RNDN);
      assert_near(exact, ratios.high[i], ratios.low[i], wide ? 0x1p-81 : exp2(-43.8));
      mpfr_set_d(exact, x[i], MPFR_RNDN);
      mpfr_exp(exact, exact, MPFR_RNDN);
      assert_near(exact, powers.high[i], powers.low[i],
                  wide ? LP_WIDE_FUNCTION_ERROR : LP_FUNCTION_ERROR / 4);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(estimates_keep_their_bounds),
                                     cmocka_unit_test(series_keep_their_bounds_throughout)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
