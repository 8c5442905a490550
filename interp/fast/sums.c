/* The sum rule in f64, with room for its own rounding errors. plain/sum.c is the definition. */
#include "sums.h"

static double growth(int unit_exponent, int64_t roundings) {
  return expm1((double)roundings * log1p(ldexp(1, unit_exponent)));
}

lp_sum_rule lp_sum_rule_of(const lp_plan *plan) {
  const lp_arithmetic *arithmetic = &plan->arithmetic;
  int unit = lp_arithmetic_unit(arithmetic);
  lp_sum_rule rule = {.plan = plan,
                      .sum_growth = growth(unit, plan->term_count),
                      .least_step = ldexp(1, arithmetic->least_step),
                      .grain_limit = ldexp(1, arithmetic->precision),
                      .slack = 0x1p-30 + (double)plan->term_count * 0x1p-48};
  if (plan->formula->denominator_power)
    rule.step_growth =
        growth(-lp_format_precision(plan->strict_format), lp_quotient_roundings(plan));
  if (plan->divisor > 1)
    rule.division_growth =
        growth(unit, lp_division_roundings(plan->divisor, arithmetic->precision));
  return rule;
}

LP_INLINE void find_radii(lp_sums *sums, int count, uint64_t *restrict marks) {
  const lp_sum_rule rule = *sums->rule;
  const lp_plan *plan = rule.plan;
  const bool is_lone_quotient = plan->formula->denominator_power && plan->term_count == 1;
  const double sum_growth = is_lone_quotient ? 0 : rule.sum_growth * (1 + rule.step_growth);
  const double underflow = is_lone_quotient ? 0 : (double)plan->term_count * rule.least_step;
  const double least_grain = plan->formula->denominator_power ? INFINITY : rule.least_step;
  const bool can_divide =
      plan->divisor && lp_is_reciprocal_normal(plan->divisor, &plan->arithmetic);
  const double safe_total = can_divide ? plan->arithmetic.largest * 0.25 : -1;

  for (int i = 0; i < count; i++) {
    double total = sums->positive[i] + sums->negative[i];
    double limit = sums->grain[i] * rule.grain_limit;
    bool is_exact = (total == 0) | ((sums->grain[i] >= least_grain) & (sums->positive[i] < limit) &
                                    (sums->negative[i] < limit));
    double radius = is_exact ? 0 : (rule.step_growth + sum_growth) * total + underflow;
    bool is_regular = (sums->grain[i] >= LP_LEAST_GRAIN) & (total + radius < safe_total);
    sums->radius[i] = radius;
    marks[i] = is_regular ? 0 : LP_MARK_UNPROVEN;
  }
}

LP_INLINE void divide(lp_sums *sums, int count) {
  const int64_t whole = sums->rule->plan->divisor;
  const double divisor = (double)whole, division_growth = sums->rule->division_growth;
  const double relative_error = whole & (whole - 1) ? 0x1p-50 : 0;
  for (int i = 0; i < count; i++) {
    double low;
    double high = lp_two_sum(sums->high[i], sums->low[i], &low);
    double quotient = high / divisor;
    double rest = (fma(-quotient, divisor, high) + low) / divisor;
    double radius = sums->radius[i] / divisor;
    sums->high[i] = quotient;
    sums->low[i] = rest;
    sums->error[i] = sums->error[i] / divisor * 2 + fabs(rest) * relative_error;
    sums->radius[i] = radius + division_growth * (fabs(quotient) + radius);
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
  find_radii(sums, count, marks);
  if (sums->rule->plan->divisor > 1)
    divide(sums, count);

  uint64_t has_error = 0;
  for (int i = 0; i < count; i++) {
    /* Adding zero turns -0 into the canonical +0. */
    double low;
    sums->high[i] = lp_two_sum(sums->high[i], sums->low[i], &low) + 0.0;
    sums->low[i] = low;
    sums->error[i] += sums->error[i] != 0 ? fabs(sums->low[i]) * 0x1p-50 : 0;
    has_error |= lp_to_bits(sums->error[i]);
  }
  round_shifted(sums, count, sums->error, -1, codes, marks);
  _Alignas(64) uint64_t above[LP_TILE];
  if (has_error) {
    round_shifted(sums, count, sums->error, 1, above, marks);
    for (int i = 0; i < count; i++)
      marks[i] = (marks[i] != 0) | (above[i] != codes[i]) ? LP_MARK_UNPROVEN : 0;
  }
}

LP_CLONES void lp_sums_range(const lp_sums *sums, int count, bool is_outer, double *low,
                             double *high) {
  const lp_sum_rule *rule = sums->rule;
  const lp_plan *plan = rule->plan;
  const double outward = is_outer ? 1 : -1, slack = rule->slack;
  const double underflow = is_outer && plan->divisor > 1 ? 2 * rule->least_step : 0;
  _Alignas(64) double distance[LP_TILE];
  for (int i = 0; i < count; i++) {
    double radius = sums->radius[i] + underflow;
    double doubt =
        sums->error[i] + (radius != 0 ? slack * radius + fabs(sums->low[i]) * 0x1p-50 : 0);
    distance[i] = radius + outward * doubt;
  }
  for (int end = 0; end < 2; end++) {
    _Alignas(64) uint64_t codes[LP_TILE], marks[LP_TILE] = {0};
    double *values = end ? high : low;
    round_shifted(sums, count, distance, end ? 1 : -1, codes, marks);
    lp_tile_decode(plan->result.format, count, codes, values);
    for (int i = 0; i < count; i++)
      values[i] = marks[i] ? NAN : values[i];
  }
}
