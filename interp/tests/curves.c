/* Each estimate of an activation or of its slope is within the error that it claims. */
#include "fast/pair.h"
#include "fixture.h"

#include <string.h>

/* Spread over several scales, and crowded where a method changes or is at its worst. */
static double random_argument(void) {
  static const double places[] = {M_LN2 / 2, M_LN2 / 4, 1, M_SQRT2, 3, 3 * M_SQRT2, 24, 34, 599};
  const double fraction = (double)(random_bits() >> 11) * 0x1p-53, sign = random_below(2) ? 1 : -1;
  switch (random_below(4)) {
  case 0: return sign * ldexp(1 + fraction, random_below(308) - 299);
  case 1: return sign * RANDOM_OF(places) * (1 + ldexp(fraction - 0.5, -random_below(52)));
  case 2: return sign * ldexp(1 + fraction, random_below(random_below(8) ? 6 : 299));
  default: return sign * 6 * fraction;
  }
}

static void check(const char *name, const lp_curve *curve, bool wide) {
  _Alignas(64) double x[LP_TILE], sizes[LP_TILE] = {0};
  for (int i = 0; i < LP_TILE; i++)
    x[i] = wide ? random_argument() : fmin(fmax(random_argument(), -0x1p100), 0x1p100);
  lp_pairs y;
  curve->estimate(wide, LP_TILE, x, &y, sizes);
  for (int i = 0; i < LP_TILE; i++) {
    lp_exact argument, error;
    mpfr_set_d(lp_exact_init(&argument, 64), x[i], MPFR_RNDN);
    curve->exact(lp_exact_init(&error, 192), argument.value);
    const double exact = mpfr_get_d(error.value, MPFR_RNDN);
    if (isnan(exact) || exact > 0x1p1009) {
      assert_true(isnan(exact) ? isnan(y.high[i]) : y.high[i] > 0x1p1000);
      continue;
    }
    mpfr_sub_d(error.value, error.value, y.high[i], MPFR_RNDN);
    mpfr_sub_d(error.value, error.value, wide ? y.low[i] : 0, MPFR_RNDN);
    const double size = fmax(sizes[i], fabs(exact));
    const double bound =
        wide ? size * LP_WIDE_CURVE_ERROR + 0x1p-800 : size * LP_CURVE_ERROR + 0x1p-290;
    if (!(fabs(mpfr_get_d(error.value, MPFR_RNDN)) <= bound))
      fail_msg("%s%s at %a is %a, which is off by %a", name, curve->is_slope ? "'s slope" : "",
               x[i], y.high[i], mpfr_get_d(error.value, MPFR_RNDN));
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
        check((*op)->name, &(turn % 2 ? slope : value)->curves[form], turn > 1);
      }
  }
  assert_int_equal(checked, 9 * 8);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(estimates_keep_their_bounds)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
