/* The sum rule in f64, with room for its own rounding errors. plain/sum.c is the definition. */
#include "sums.h"

#include <string.h>

static const double LEAST_STEP = 0x1p-1074;

static double growth(int unit_exponent, int64_t roundings) {
  return expm1((double)roundings * log1p(ldexp(1, unit_exponent)));
}

static void describe_terms(lp_sum_rule *rule) {
  const lp_plan *plan = rule->plan;
  rule->is_shifted = lp_plan_narrows_products(plan);
  rule->keeps_specials = !plan->formula->denominator_power;
  for (int i = 0; i < plan->formula->factor_count; i++) {
    rule->is_shifted |= plan->factors[i].flushes || lp_plan_cuts_factor(plan, i);
    rule->reads_f64 |= plan->factors[i].by_result.format->bits > 32;
  }
  if (plan->divisor == 0)
    rule->least_regular_grain = NAN; /* which no grain reaches */
  else if (plan->divisor == 1 && plan->formula->factor_count == 1 && rule->reads_f64)
    rule->least_regular_grain = LEAST_STEP;
  if (!plan->formula->denominator_power)
    return;
  rule->is_shifted |= lp_plan_declares(plan, LP_NARROW_STEPS);
  rule->step_growth =
      growth(-lp_format_precision(lp_plan_step_format(plan)), lp_quotient_roundings(plan));
  rule->least_grain = INFINITY;
  if (plan->term_count == 1)
    rule->sum_growth = rule->underflow = 0;
}

lp_sum_rule lp_sum_rule_of(const lp_plan *plan) {
  const lp_arithmetic *arithmetic = &plan->arithmetic;
  const double count = (double)lp_plan_count_terms(plan);
  const double steps = count * (plan->scaling.is_scaled ? LP_SCALED_STEPS : 1);
  lp_sum_rule rule = {.plan = plan,
                      .sum_growth =
                          growth(lp_arithmetic_unit(arithmetic), lp_plan_count_roundings(plan)),
                      .underflow = ldexp(steps, lp_arithmetic_underflow(arithmetic)),
                      .least_grain = ldexp(1, lp_arithmetic_least_grain(arithmetic)),
                      .least_regular_grain = LP_LEAST_GRAIN,
                      .grain_limit = ldexp(1, arithmetic->precision),
                      .batch_limit = INFINITY,
                      .slack = 0x1p-26 + count * 0x1p-48,
                      .has_ranges = plan->result.format->has_sign};
  if (plan->is_integer)
    return rule;
  describe_terms(&rule);
  lp_arithmetic stored;
  int stores = lp_plan_count_stores(plan, &stored);
  if (stores) {
    rule.batch_growth = growth(-stored.precision, stores);
    rule.batch_underflow = ldexp(plan->scaling.is_scaled ? steps : (double)plan->folded_batches,
                                 lp_arithmetic_underflow(&stored));
    rule.batch_limit = stored.largest;
  }
  rule.gain_limit = fmin(arithmetic->largest, rule.batch_limit) /
                    (2 * fmax(count, 1) * (1 + rule.sum_growth) * (1 + rule.slack));
  if (plan->divisor > 1) {
    lp_arithmetic division = lp_plan_division(plan);
    rule.division_growth = growth(lp_arithmetic_unit(&division),
                                  lp_division_roundings(plan->divisor, division.precision));
    rule.division_underflow = ldexp(2, lp_arithmetic_underflow(&division));
    rule.has_ranges &= lp_is_reciprocal_normal(plan->divisor, &division);
  }
  return rule;
}

LP_INLINE void find_radii(lp_sums *sums, int count, bool is_scaled) {
  const lp_sum_rule rule = *sums->rule;
  const double largest = rule.has_ranges ? rule.plan->arithmetic.largest : -1;
  const double margin = 1 + rule.slack + rule.step_growth;
  for (int i = 0; i < count; i++) {
    double positive = sums->positive[i], negative = sums->negative[i], total = positive + negative;
    double larger = positive > negative ? positive : negative;
    double stored, radius = lp_sums_bound(&rule, sums, i, is_scaled, &stored);
    /* An addend joins one sign's total, and a block may have put all of S in the other. */
    bool is_safe = (((is_scaled ? total : larger) + radius) * margin < largest) &
                   (stored * margin < rule.batch_limit);
    if (is_scaled)
      is_safe &= sums->gain[i] < rule.gain_limit;
    sums->radius[i] = is_safe ? radius : NAN;
  }
}

LP_INLINE void divide(lp_sums *sums, int count) {
  const lp_sum_rule rule = *sums->rule;
  const double divisor = (double)rule.plan->divisor;
  for (int i = 0; i < count; i++) {
    double low;
    double high = lp_two_sum(sums->high[i], sums->low[i], &low);
    double quotient = high / divisor;
    double lost, remainder = lp_two_sum(fma(-quotient, divisor, high), low, &lost);
    double rest = remainder / divisor;
    bool is_exact = (lost == 0) & (fma(-rest, divisor, remainder) == 0);
    sums->high[i] = quotient;
    sums->low[i] = rest;
    sums->error[i] = sums->error[i] / divisor * 2 + (is_exact ? 0 : fabs(rest) * 0x1p-50);
    sums->below[i] /= divisor;
    sums->above[i] /= divisor;
    sums->radius[i] = lp_sums_divided_bound(&rule, sums, i, sums->radius[i] / divisor);
  }
}

/* Rounds high + low + distance, for a signed distance whose own rounding is allowed for. */
LP_INLINE void round_shifted(const lp_sums *sums, int count, const double *distance, double sign,
                             uint64_t *codes, uint64_t *marks) {
  const lp_plan *plan = sums->rule->plan;
  _Alignas(64) double low[LP_TILE];
  for (int i = 0; i < count; i++)
    low[i] = sums->low[i] + sign * distance[i];
  if (count > 0)
    lp_tile_round_pairs(plan->result.format, plan->constants.rounding, count, sums->high, low,
                        codes, marks);
}

LP_CLONES void lp_sums_round(lp_sums *sums, int count, uint64_t *restrict codes,
                             uint64_t *restrict marks) {
  const lp_sum_rule rule = *sums->rule;
  const uint64_t fits_double = lp_ones_if(rule.keeps_specials && !sums->has_huge);
  _Alignas(64) double undivided[LP_TILE];
  memcpy(undivided, sums->high, count * sizeof *undivided);
  if (!rule.is_shifted) {
    memset(sums->below, 0, count * sizeof *sums->below);
    memset(sums->above, 0, count * sizeof *sums->above);
  }
  if (rule.scaled) /* as a constant, so that the loop vectorises */
    find_radii(sums, count, true);
  else
    find_radii(sums, count, false);
  if (rule.plan->divisor > 1)
    divide(sums, count);

  for (int i = 0; i < count; i++) {
    const uint64_t is_special = fits_double & ~lp_ones_if(fabs(undivided[i]) < INFINITY);
    const uint64_t is_regular = lp_sums_regular_mask(&rule, sums, i);
    /* Adding zero turns -0 into the canonical +0. */
    double low, high = lp_two_sum(sums->high[i], sums->low[i], &low) + 0.0;
    double error = sums->error[i] + (sums->error[i] != 0 ? fabs(low) * 0x1p-50 : 0);
    sums->high[i] = is_special ? undivided[i] : high;
    sums->low[i] = is_regular ? low : 0;
    sums->error[i] = is_regular ? error : 0;
    sums->radius[i] = is_regular ? sums->radius[i] : NAN;
    marks[i] = ~(is_regular | is_special) & LP_MARK_UNPROVEN;
  }
  lp_sums_round_estimates(sums, count, codes, marks);
  /* A bound that has underflowed errs by a step or two, which no relative slack covers. */
  for (int i = 0; i < (rule.least_regular_grain == LEAST_STEP ? count : 0); i++)
    sums->error[i] +=
        ((sums->grain[i] < LP_LEAST_GRAIN) & (sums->radius[i] != 0)) ? 4 * LEAST_STEP : 0;
}

LP_CLONES void lp_sums_round_estimates(const lp_sums *sums, int count, uint64_t *restrict codes,
                                       uint64_t *restrict marks) {
  uint64_t has_error = 0;
  for (int i = 0; i < count; i++)
    has_error |= lp_to_bits(sums->error[i]);
  round_shifted(sums, count, sums->error, -1, codes, marks);
  _Alignas(64) uint64_t above[LP_TILE];
  if (has_error) {
    round_shifted(sums, count, sums->error, 1, above, marks);
    /* Ends of opposite signs can overflow to one NaN, with finite values between them. */
    const uint64_t nan = lp_format_nan(sums->rule->plan->result.format);
    for (int i = 0; i < count; i++) {
      bool may_straddle = (codes[i] == nan) & (fabs(sums->high[i]) < 2 * sums->error[i]);
      bool differs = (above[i] != codes[i]) & (sums->error[i] != 0);
      marks[i] = ((marks[i] != 0) | differs | may_straddle) ? LP_MARK_UNPROVEN : 0;
    }
  }
}

LP_CLONES void lp_sums_range_within(const lp_sums *sums, const double *radii, int count,
                                    bool is_outer, double *low, double *high) {
  const lp_sum_rule *rule = sums->rule;
  const lp_plan *plan = rule->plan;
  const double outward = is_outer ? 1 : -1, slack = rule->slack;
  const double underflow = is_outer ? rule->division_underflow : 0;
  const double flushed =
      is_outer && plan->flushes_result ? lp_format_least_normal(plan->result.format) : 0;
  for (int end = 0; end < 2; end++) {
    const double *shift = end ? sums->above : sums->below, sign = end ? 1 : -1;
    _Alignas(64) double distance[LP_TILE];
    for (int i = 0; i < count; i++) {
      double radius = radii[i] + shift[i] + underflow;
      double doubt =
          sums->error[i] + (radius != 0 ? slack * radius + fabs(sums->low[i]) * 0x1p-50 : 0);
      distance[i] = radius + outward * doubt;
    }
    _Alignas(64) uint64_t codes[LP_TILE], marks[LP_TILE] = {0};
    double *values = end ? high : low;
    round_shifted(sums, count, distance, sign, codes, marks);
    lp_tile_values(plan->result.format, count, codes, values);
    for (int i = 0; i < count; i++) {
      bool reaches_zero = (sign * values[i] < 0) & (fabs(values[i]) <= flushed);
      values[i] = marks[i] ? NAN : reaches_zero ? 0 : values[i];
    }
  }
}
