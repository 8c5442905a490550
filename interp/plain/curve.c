/* The rule for transcendental functions: their exact values, and their allowances. */
#include "plain.h"

#include <math.h>

/* Far more than the hardest roundings need. A tiny x moves a value off a tie by as little as x^2,
 * which takes further bits. */
enum { CURVE_BITS = 192, MOST_TINY_BITS = 1100, BOUND_BITS = 128 };

int lp_plain_curve(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants) {
  const lp_curve *curve = constants->curve;
  mpfr_srcptr x = factors[0], g = curve->is_slope ? factors[1] : NULL;
  if (mpfr_nan_p(x) || (g && mpfr_nan_p(g))) {
    mpfr_set_nan(values[0]);
    return 1;
  }
  /* Formulas that are right everywhere else meet 0 * infinity here. */
  if (g ? mpfr_inf_p(x) || mpfr_inf_p(g) || (curve->is_inverted && mpfr_sgn(x) <= 0)
        : curve->term == LP_TERM_OF_X && mpfr_inf_p(x) && mpfr_signbit(x))
    return 0;

  int64_t tiny_bits = mpfr_regular_p(x) ? lp_min(lp_max(-mpfr_get_exp(x), 0), MOST_TINY_BITS) : 0;
  lp_exact storage;
  mpfr_ptr y = lp_exact_init(&storage, CURVE_BITS + 2 * tiny_bits);
  curve->exact(y, x);
  if (g)
    (curve->is_inverted ? mpfr_div : mpfr_mul)(y, g, y, MPFR_RNDN);
  lp_exact_make_odd(values[0], mpfr_set(values[0], y, MPFR_RNDZ));
  return 1;
}

/* Whether every order of a gradient's steps stays well within the format's normal range. */
static bool has_moderate_steps(const lp_curve *curve, mpfr_srcptr x, mpfr_srcptr g,
                               mpfr_srcptr value, const lp_format *steps) {
  lp_exact storage;
  mpfr_ptr slope = lp_exact_init(&storage, BOUND_BITS);
  curve->exact(slope, x);
  if (curve->is_inverted)
    mpfr_ui_div(slope, 1, slope, MPFR_RNDN);
  double upstream = fabs(mpfr_get_d(g, MPFR_RNDN));
  double reach = curve->term == LP_TERM_OF_X ? fmax(fabs(mpfr_get_d(x, MPFR_RNDN)), 1) : 1;
  double greatest =
      fmax(fmax(upstream, 1) * reach * reach * reach,
           fmax(fabs(mpfr_get_d(slope, MPFR_RNDN)), fabs(mpfr_get_d(value, MPFR_RNDN))));
  return greatest < lp_format_largest(steps) / 8 &&
         (upstream == 0 || upstream >= 2 * lp_format_least_normal(steps));
}

bool lp_plain_allowance(const lp_plan *plan, mpfr_srcptr *factors, mpfr_srcptr value,
                        mpfr_ptr radius) {
  const lp_curve *curve = plan->constants.curve;
  const lp_format *steps = lp_plan_step_format(plan);
  mpfr_srcptr x = factors[0], g = curve->is_slope ? factors[1] : NULL;
  mpfr_set_zero(radius, 1);
  if (g && !mpfr_nan_p(x) && !mpfr_nan_p(g) && !has_moderate_steps(curve, x, g, value, steps))
    return false;
  if (!mpfr_number_p(value))
    return true;

  lp_exact storage;
  mpfr_ptr scale = lp_exact_init(&storage, BOUND_BITS);
  mpfr_set_ui(scale, curve->term != LP_NO_TERM, MPFR_RNDU);
  if (curve->term == LP_TERM_OF_X)
    mpfr_abs(scale, x, MPFR_RNDU);
  if (curve->term == LP_TERM_OF_X && g) {
    if (mpfr_cmp_ui(scale, LP_MOST_SLOPE_SCALE) > 0)
      mpfr_set_ui(scale, LP_MOST_SLOPE_SCALE, MPFR_RNDU);
    mpfr_add_ui(scale, scale, 1, MPFR_RNDU);
  }
  if (g)
    mpfr_mul(scale, scale, g, MPFR_RNDA);
  mpfr_abs(scale, scale, MPFR_RNDU);
  mpfr_mul_2ui(scale, scale, !g, MPFR_RNDU);

  /* ulps * (2^-p * (2|value| + scale) + t) */
  mpfr_abs(radius, value, MPFR_RNDU);
  mpfr_mul_2ui(radius, radius, 1, MPFR_RNDU);
  mpfr_add(radius, radius, scale, MPFR_RNDU);
  const lp_allowance allowance = lp_plan_allowance(plan);
  mpfr_mul_d(radius, radius, allowance.unit, MPFR_RNDU);
  mpfr_add_d(radius, radius, allowance.underflow, MPFR_RNDU);
  if (g && curve->is_cubic) {
    mpfr_set_d(scale, fmin(fabs(mpfr_get_d(x, MPFR_RNDA)), LP_MOST_CUBED), MPFR_RNDU);
    mpfr_pow_ui(scale, scale, 3, MPFR_RNDU);
    mpfr_mul(scale, scale, g, MPFR_RNDA);
    mpfr_abs(scale, scale, MPFR_RNDU);
    mpfr_mul_d(scale, scale, allowance.cubic, MPFR_RNDU);
    mpfr_add(radius, radius, scale, MPFR_RNDU);
  }
  if (g) { /* the slope itself may underflow */
    mpfr_abs(scale, g, MPFR_RNDU);
    mpfr_mul_d(scale, scale, 2 * lp_format_least_normal(steps), MPFR_RNDU);
    mpfr_add(radius, radius, scale, MPFR_RNDU);
  }
  return true;
}
