/* What scales, alpha and an addend make of a product's totals, as docs/scaling.md has it. */
#include "terms.h"

#include <math.h>

/* Bounds on every partial product of some factors, in whichever order they meet. */
typedef struct reach {
  lp_exact gain; /* none is larger */
  int64_t grain; /* 2 to this power divides all */
} reach;

/* The values that one factor takes. */
typedef struct extent {
  double greatest;
  int64_t grain;
} extent;

static void take(extent *of, double value, bool counts_for_grain) {
  lp_exact exact;
  mpfr_set_d(lp_exact_init(&exact, 64), value, MPFR_RNDN);
  if (!mpfr_regular_p(exact.value))
    return;
  of->greatest = fmax(of->greatest, fabs(value));
  of->grain = lp_min(of->grain, counts_for_grain ? lp_exact_grain(exact.value) : 0);
}

static void multiply(reach *by, extent factor) {
  mpfr_mul_d(by->gain.value, by->gain.value, factor.greatest, MPFR_RNDU);
  by->grain += factor.grain;
}

static void start(reach *of, const double *factors, int count) {
  mpfr_set_ui(lp_exact_init(&of->gain, LP_WORKING_BITS), 1, MPFR_RNDU);
  of->grain = 0;
  for (int i = 0; i < count; i++) {
    extent factor = {1, 0};
    take(&factor, factors[i], true);
    multiply(of, factor);
  }
}

static bool may_be_flushed(const lp_plan *plan, const lp_format *format, double value) {
  return format->has_zero && value != 0 && fabs(value) < lp_format_least_normal(format) &&
         lp_plan_flushes(plan, format);
}

static void reach_along(const lp_plan *plan, int side, int64_t index, reach *terms,
                        lp_totals *totals) {
  const lp_factor *factor = &plan->factors[side];
  extent values = {1, 0}, scales = {1, 0};
  /* A scale for a whole line is there even if the line is empty. */
  bool has_scales = plan->scaling.has_scales && lp_blocks_count(&plan->scaling.blocks[side]);
  for (int64_t term = 0; term < lp_max(plan->term_count, has_scales); term++) {
    uint64_t code = 0;
    if (plan->term_count)
      lp_plan_load_terms(factor, index, term, 1, &code);
    double value = lp_format_to_double(&factor->tensor->format, code);
    double scale = lp_plan_scale(plan, side, index, term);
    take(&values, value, true);
    take(&scales, scale, value != 0);
    totals->is_ambiguous |=
        isinf(scale) || (isnan(scale) && !plan->term_count) ||
        (has_scales && may_be_flushed(plan, &plan->tensors[LP_SCALES + side]->format, scale));
  }
  multiply(terms, values);
  multiply(terms, scales);
}

static void find_reach(const lp_plan *plan, int64_t index, lp_multipliers by, double addend,
                       lp_totals *totals) {
  reach terms, added;
  start(&terms, (double[]){by.alpha, by.out_scale}, 2);
  start(&added, (double[]){addend, by.beta, by.out_scale}, plan->scaling.addend ? 3 : 0);
  for (int side = 0; side < 2; side++)
    reach_along(plan, side, index, &terms, totals);
  mpfr_max(totals->gain.value, terms.gain.value, added.gain.value, MPFR_RNDU);
  totals->may_underflow =
      lp_min(terms.grain, added.grain) < lp_arithmetic_least_grain(&plan->arithmetic);
  totals->is_ambiguous |=
      plan->scaling.addend && may_be_flushed(plan, &plan->scaling.addend->format, addend);
}

static void multiply_terms(lp_totals *totals, double alpha, double multiplier) {
  bool *infinite = totals->has_infinity;
  bool is_infinite = infinite[LP_POSITIVE] || infinite[LP_NEGATIVE];
  if (multiplier == 0) {
    totals->has_nan |= is_infinite;
    infinite[LP_POSITIVE] = infinite[LP_NEGATIVE] = false;
  }
  /* With alpha 0 a kernel may leave x and y unread. */
  if (alpha == 0) {
    totals->may_have_nan |= totals->has_nan;
    totals->has_nan = false;
  }
  lp_exact storage, held;
  mpfr_ptr factor = lp_exact_init(&storage, 64);
  mpfr_set_d(factor, multiplier, MPFR_RNDN);
  totals->grain += multiplier == 0 ? LP_NO_GRAIN : lp_exact_grain(factor);
  mpfr_mul(totals->exact.value, totals->exact.value, factor, MPFR_RNDN);

  bool turns = multiplier < 0;
  mpfr_ptr low = totals->low.value, high = totals->high.value;
  mpfr_ptr positive = totals->signs[LP_POSITIVE].value, negative = totals->signs[LP_NEGATIVE].value;
  mpfr_ptr old = lp_exact_init(&held, mpfr_get_prec(low));
  mpfr_set(old, turns ? low : high, MPFR_RNDN);
  mpfr_mul(low, turns ? high : low, factor, MPFR_RNDD);
  mpfr_mul(high, old, factor, MPFR_RNDU);
  mpfr_abs(factor, factor, MPFR_RNDN);
  mpfr_set(old, turns ? positive : negative, MPFR_RNDN);
  mpfr_mul(positive, turns ? negative : positive, factor, MPFR_RNDU);
  mpfr_mul(negative, old, factor, MPFR_RNDU);
  bool was_positive = infinite[LP_POSITIVE];
  infinite[LP_POSITIVE] = infinite[turns];
  infinite[LP_NEGATIVE] = turns ? was_positive : infinite[LP_NEGATIVE];
}

static void add_addend(lp_totals *totals, mpfr_srcptr addend) {
  bool negative = mpfr_signbit(addend);
  totals->has_nan |= mpfr_nan_p(addend);
  totals->has_infinity[negative] |= mpfr_inf_p(addend);
  if (!mpfr_regular_p(addend))
    return;
  mpfr_ptr exact = totals->exact.value, total = totals->signs[negative].value;
  lp_exact_make_odd(exact, mpfr_add(exact, exact, addend, MPFR_RNDZ));
  mpfr_add(totals->low.value, totals->low.value, addend, MPFR_RNDD);
  mpfr_add(totals->high.value, totals->high.value, addend, MPFR_RNDU);
  (negative ? mpfr_sub : mpfr_add)(total, total, addend, MPFR_RNDU);
  totals->grain = lp_min(totals->grain, lp_exact_grain(addend));
}

void lp_totals_scale(lp_totals *totals, const lp_plan *plan, int64_t index) {
  const lp_multipliers by = lp_plan_multipliers(plan);
  totals->is_undefined = !isfinite(by.alpha * by.out_scale);
  if (totals->is_undefined)
    return;
  lp_exact storage;
  mpfr_ptr addend = lp_exact_init(&storage, LP_WORKING_BITS);
  const lp_view *addends = &plan->scaling.addends;
  if (plan->scaling.addend)
    lp_exact_decode(addend, addends->format,
                    lp_view_code_at(addends, lp_view_position(addends, index)));
  if (!plan->is_integer)
    find_reach(plan, index, by, mpfr_get_d(addend, MPFR_RNDN), totals);
  multiply_terms(totals, by.alpha, by.alpha * by.out_scale);
  mpfr_mul_d(addend, addend, by.beta * by.out_scale, MPFR_RNDN);
  add_addend(totals, addend);
  /* An infinity may meet a partial product that has underflowed to zero. */
  totals->may_have_nan |= (totals->may_underflow || lp_plan_declares(plan, LP_NARROW_STEPS)) &&
                          (totals->has_infinity[LP_POSITIVE] || totals->has_infinity[LP_NEGATIVE]);
}
