/* The sum rule in f64, with room for its own rounding errors. plain/sum.c is the definition. */
#include "sums.h"

#include <string.h>

static double growth(int unit_exponent, int64_t roundings) {
  return expm1((double)roundings * log1p(ldexp(1, unit_exponent)));
}

static void describe_terms(lp_sum_rule *rule) {
  const lp_plan *plan = rule->plan;
  rule->is_shifted = lp_plan_narrows_products(plan);
  rule->fits_double = !plan->formula->denominator_power;
  for (int i = 0; i < plan->formula->factor_count; i++) {
    rule->is_shifted |= plan->factors[i].flushes || lp_plan_cuts_factor(plan, i);
    rule->fits_double &= plan->factors[i].by_result.format->bits <= 32;
  }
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
  const double term_growth = rule.step_growth + rule.sum_growth * (1 + rule.step_growth);
  const double largest = rule.has_ranges ? rule.plan->arithmetic.largest : -1;
  const double margin = 1 + rule.slack + rule.step_growth;
  for (int i = 0; i < count; i++) {
    double positive = sums->positive[i], negative = sums->negative[i], total = positive + negative;
    double larger = positive > negative ? positive : negative;
    bool is_exact =
        (sums->grain[i] >= rule.least_grain) & (larger < sums->grain[i] * rule.grain_limit);
    double gain = is_scaled ? sums->gain[i] : 1;
    if (is_scaled)
      is_exact &= sums->floor[i] >= rule.least_grain;
    double radius = is_exact ? 0 : term_growth * total + rule.underflow * gain;
    double stored = total + radius;
    radius = total == 0 ? 0 : radius + rule.batch_growth * stored + rule.batch_underflow * gain;
    /* An addend joins one sign's total, and a block may have put all of S in the other. */
    bool is_safe = (((is_scaled ? total : larger) + radius) * margin < largest) &
                   (stored * margin < rule.batch_limit);
    if (is_scaled)
      is_safe &= gain < rule.gain_limit;
    sums->radius[i] = is_safe ? radius : NAN;
  }
}

LP_INLINE void divide(lp_sums *sums, int count) {
  const double divisor = (double)sums->rule->plan->divisor;
  const double division_growth = sums->rule->division_growth;
  for (int i = 0; i < count; i++) {
    double low;
    double high = lp_two_sum(sums->high[i], sums->low[i], &low);
    double quotient = high / divisor;
    double lost, remainder = lp_two_sum(fma(-quotient, divisor, high), low, &lost);
    double rest = remainder / divisor;
    bool is_exact = (lost == 0) & (fma(-rest, divisor, remainder) == 0);
    double radius = sums->radius[i] / divisor;
    sums->high[i] = quotient;
    sums->low[i] = rest;
    sums->error[i] = sums->error[i] / divisor * 2 + (is_exact ? 0 : fabs(rest) * 0x1p-50);
    sums->below[i] /= divisor;
    sums->above[i] /= divisor;
    double down = sums->below[i] - quotient, up = sums->above[i] + quotient;
    sums->radius[i] = radius + division_growth * ((down > up ? down : up) + radius);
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
  const bool has_terms = rule.plan->divisor != 0, fits_double = rule.fits_double;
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
    bool is_special = fits_double & !(fabs(undivided[i]) < INFINITY);
    bool is_regular = has_terms & (sums->grain[i] >= LP_LEAST_GRAIN) &
                      (sums->positive[i] + sums->negative[i] < 0x1p1020);
    /* Adding zero turns -0 into the canonical +0. */
    double low, high = lp_two_sum(sums->high[i], sums->low[i], &low) + 0.0;
    double error = sums->error[i] + (sums->error[i] != 0 ? fabs(low) * 0x1p-50 : 0);
    sums->high[i] = is_special ? undivided[i] : high;
    sums->low[i] = is_regular ? low : 0;
    sums->error[i] = is_regular ? error : 0;
    sums->radius[i] = is_regular ? sums->radius[i] : NAN;
    marks[i] = (is_regular | is_special) ? 0 : LP_MARK_UNPROVEN;
  }
  lp_sums_round_estimates(sums, count, codes, marks);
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

LP_CLONES void lp_sums_range(const lp_sums *sums, int count, bool is_outer, double *low,
                             double *high) {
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
      double radius = sums->radius[i] + shift[i] + underflow;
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
