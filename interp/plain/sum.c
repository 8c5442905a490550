/* The sum rule, as docs/verdicts.md numbers it. */
#include "plain.h"
#include "terms.h"

#include <inttypes.h>
#include <math.h>

/* Rule 1. A lone quotient is not summed, and its own steps are already in its bounds. */
static bool never_rounds(const lp_plan *plan, const lp_totals *totals) {
  const lp_arithmetic *arithmetic = &plan->arithmetic;
  mpfr_srcptr positive = totals->signs[LP_POSITIVE].value;
  mpfr_srcptr negative = totals->signs[LP_NEGATIVE].value;
  if (mpfr_zero_p(positive) && mpfr_zero_p(negative))
    return true;
  if (plan->formula->denominator_power)
    return plan->term_count == 1;
  int least = lp_arithmetic_least_grain(arithmetic);
  int64_t limit = totals->grain + arithmetic->precision;
  return totals->grain >= least && !totals->may_underflow &&
         mpfr_cmp_ui_2exp(positive, 1, limit) < 0 && mpfr_cmp_ui_2exp(negative, 1, limit) < 0;
}

/* Adds growth * magnitude + count * 2^least_step * gain to a bound. `gain` may be NULL. */
static void add_error(mpfr_ptr bound, mpfr_srcptr magnitude, int unit, int64_t roundings,
                      int64_t count, int least_step, mpfr_srcptr gain) {
  lp_exact scratch;
  mpfr_ptr part = lp_exact_init(&scratch, LP_WORKING_BITS);
  lp_exact_growth(part, unit, roundings);
  mpfr_mul(part, part, magnitude, MPFR_RNDU);
  mpfr_add(bound, bound, part, MPFR_RNDU);
  mpfr_set_ui_2exp(part, count, least_step, MPFR_RNDU);
  if (gain)
    mpfr_mul(part, part, gain, MPFR_RNDU);
  mpfr_add(bound, bound, part, MPFR_RNDU);
}

/* Whether a partial sum of a scaled product may overflow, under some of its factors. */
static bool may_overflow(const lp_plan *plan, const lp_totals *totals, double largest) {
  lp_exact storage;
  mpfr_ptr reach = lp_exact_init(&storage, LP_WORKING_BITS);
  lp_exact_growth(reach, lp_arithmetic_unit(&plan->arithmetic), lp_plan_count_roundings(plan));
  mpfr_add_ui(reach, reach, 1, MPFR_RNDU);
  mpfr_mul(reach, reach, totals->gain.value, MPFR_RNDU);
  mpfr_mul_ui(reach, reach, 2 * lp_max(lp_plan_count_terms(plan), 1), MPFR_RNDU);
  return mpfr_cmp_d(reach, largest) > 0;
}

/* Rule 2's B, or 0 under rule 1. */
static void bound_error(const lp_plan *plan, lp_totals *totals, mpfr_ptr bound) {
  const lp_arithmetic *arithmetic = &plan->arithmetic;
  lp_exact storage;
  mpfr_ptr magnitude = lp_exact_init(&storage, LP_WORKING_BITS);
  mpfr_add(magnitude, totals->signs[LP_POSITIVE].value, totals->signs[LP_NEGATIVE].value,
           MPFR_RNDU);
  const bool is_scaled = plan->scaling.is_scaled;
  const int64_t steps = lp_plan_count_terms(plan) * (is_scaled ? LP_SCALED_STEPS : 1);
  if (!never_rounds(plan, totals))
    add_error(bound, magnitude, lp_arithmetic_unit(arithmetic), lp_plan_count_roundings(plan),
              steps, lp_arithmetic_underflow(arithmetic), totals->gain.value);

  lp_arithmetic stored = *arithmetic;
  int stores = lp_plan_count_stores(plan, &stored);
  if (stores && !mpfr_zero_p(magnitude)) {
    mpfr_add(magnitude, magnitude, bound, MPFR_RNDU);
    totals->is_undetermined |= mpfr_cmp_d(magnitude, stored.largest) > 0;
    add_error(bound, magnitude, -stored.precision, stores, is_scaled ? steps : plan->folded_batches,
              lp_arithmetic_underflow(&stored), totals->gain.value);
  }
  totals->is_undetermined |=
      is_scaled && may_overflow(plan, totals, fmin(arithmetic->largest, stored.largest));
}

static bool is_multiple_of(mpfr_srcptr value, int exponent) {
  return mpfr_zero_p(value) || lp_exact_grain(value) >= exponent;
}

/* Rule 4. Returns false if the count's reciprocal is not a normal number. */
static bool divide(const lp_plan *plan, mpfr_ptr low, mpfr_ptr high) {
  lp_arithmetic arithmetic = lp_plan_division(plan);
  mpfr_div_ui(low, low, plan->divisor, MPFR_RNDD);
  mpfr_div_ui(high, high, plan->divisor, MPFR_RNDU);

  bool is_low_larger = mpfr_cmpabs(low, high) > 0;
  mpfr_srcptr larger = is_low_larger ? low : high, smaller = is_low_larger ? high : low;
  int roundings = lp_division_roundings(plan->divisor, arithmetic.precision);
  int least_step = lp_arithmetic_underflow(&arithmetic);
  bool stays_normal =
      mpfr_sgn(low) * mpfr_sgn(high) > 0 && mpfr_get_exp(smaller) > arithmetic.least_normal + 1;
  bool is_exact = mpfr_equal_p(low, high) && is_multiple_of(low, least_step) &&
                  (roundings == 0 || mpfr_zero_p(low));

  lp_exact magnitude, error;
  mpfr_abs(lp_exact_init(&magnitude, LP_WORKING_BITS), larger, MPFR_RNDU);
  add_error(lp_exact_init(&error, LP_WORKING_BITS), magnitude.value,
            lp_arithmetic_unit(&arithmetic), roundings, !stays_normal && !is_exact, least_step,
            NULL);
  mpfr_sub(low, low, error.value, MPFR_RNDD);
  mpfr_add(high, high, error.value, MPFR_RNDU);
  return lp_is_reciprocal_normal(plan->divisor, &arithmetic);
}

static void allow_special(const lp_plan *plan, lp_allowed *allowed, int sign_or_nan) {
  lp_exact special;
  mpfr_set_nan(lp_exact_init(&special, 64));
  if (sign_or_nan)
    mpfr_set_inf(special.value, sign_or_nan);
  lp_plain_allow(plan, special.value, special.value, allowed);
}

/* Rule 5. */
static void allow_overflow(const lp_plan *plan, const lp_totals *totals, mpfr_srcptr bound,
                           lp_allowed *allowed) {
  bool is_infinite = totals->has_infinity[LP_POSITIVE] || totals->has_infinity[LP_NEGATIVE];
  bool arises[2];
  for (int sign = 0; sign < 2; sign++) {
    lp_exact reach;
    mpfr_add(lp_exact_init(&reach, LP_WORKING_BITS), totals->signs[sign].value, bound, MPFR_RNDU);
    bool overflows = !mpfr_zero_p(totals->signs[sign].value) &&
                     mpfr_cmp_d(reach.value, plan->arithmetic.largest) > 0;
    arises[sign] = overflows || totals->has_infinity[sign];
    if (overflows && !is_infinite) {
      allow_special(plan, allowed, sign == LP_NEGATIVE ? -1 : 1);
      /* A unit that chops can stop at the largest value, and go on from there. */
      allowed->is_undetermined |= (plan->arithmetic.departures & LP_ANY_ROUNDING) != 0;
    }
  }
  if ((arises[LP_POSITIVE] && arises[LP_NEGATIVE]) || totals->may_have_nan)
    allow_special(plan, allowed, 0);
}

static void find_exact(const lp_plan *plan, lp_totals *totals) {
  mpfr_ptr exact = totals->exact.value;
  const bool *infinite = totals->has_infinity;
  if (totals->has_nan || (infinite[LP_POSITIVE] && infinite[LP_NEGATIVE]) || plan->divisor == 0)
    mpfr_set_nan(exact);
  else if (infinite[LP_POSITIVE] || infinite[LP_NEGATIVE])
    mpfr_set_inf(exact, infinite[LP_NEGATIVE] ? -1 : 1);
  else
    lp_exact_make_odd(exact, mpfr_div_ui(exact, exact, plan->divisor, MPFR_RNDZ));
}

static bool is_canonical_value(const lp_allowed *allowed, mpfr_srcptr value) {
  lp_exact canonical;
  lp_exact_decode(lp_exact_init(&canonical, 64), allowed->format, allowed->canonical);
  return mpfr_nan_p(value) || mpfr_equal_p(canonical.value, value);
}

static void explain(const lp_plan *plan, mpfr_srcptr bound, lp_derivation *derivation) {
  if (!derivation)
    return;
  const int64_t count = lp_plan_count_terms(plan);
  const char *plural = count == 1 ? "" : "s";
  if (mpfr_zero_p(bound))
    snprintf(derivation->rule, sizeof derivation->rule,
             "%" PRId64 " term%s, and no order of summation rounds at %d bits", count, plural,
             plan->arithmetic.precision);
  else
    snprintf(derivation->rule, sizeof derivation->rule,
             "%" PRId64 " term%s, which a %d-bit accumulator sums to within %.3g", count, plural,
             plan->arithmetic.precision, mpfr_get_d(bound, MPFR_RNDU));
}

void lp_plain_sum(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                  lp_derivation *derivation) {
  lp_totals totals;
  lp_totals_add_up(&totals, plan, index);
  find_exact(plan, &totals);
  lp_derivation_set_exact(derivation, totals.exact.value);

  uint64_t code = 0;
  bool determined = !totals.is_undefined && lp_plain_round(plan, totals.exact.value, &code);
  lp_allowed_start(allowed, plan->result.format);
  lp_allowed_set_canonical(allowed, determined, code);
  allowed->is_rounded = !plan->is_integer && !is_canonical_value(allowed, totals.exact.value);
  allowed->is_undetermined |= totals.is_ambiguous;
  if (!determined || plan->is_integer || mpfr_nan_p(totals.exact.value))
    return;

  lp_exact storage;
  mpfr_ptr bound = lp_exact_init(&storage, LP_WORKING_BITS);
  bound_error(plan, &totals, bound);
  allow_overflow(plan, &totals, bound, allowed);
  allowed->is_undetermined |= totals.is_undetermined;
  if (mpfr_inf_p(totals.exact.value))
    return;

  mpfr_ptr low = totals.low.value, high = totals.high.value;
  mpfr_sub(low, low, bound, MPFR_RNDD);
  mpfr_add(high, high, bound, MPFR_RNDU);
  if (!mpfr_number_p(bound) || (plan->divisor > 1 && !divide(plan, low, high)))
    allowed->is_undetermined = true;
  else
    lp_plain_allow(plan, low, high, allowed);
  allowed->is_rounded |= !mpfr_equal_p(low, high);
  lp_allowed_ignore_zero_sign(allowed);
  explain(plan, bound, derivation);
}
