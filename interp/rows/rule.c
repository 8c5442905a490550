/* Reads a plan's arithmetic as the units of the bounds. */
#include "rule.h"

#include "operators/operators.h"

#include <math.h>

/* One rounding changes a value's logarithm by at most this. */
static double unit_of(int exponent) { return -log1p(-ldexp(1, exponent)); }

static lp_row_kind kind_of(const lp_plan *plan) {
  if (plan->call.op == &lp_softmax)
    return plan->is_gradient ? LP_SOFTMAX_GRADIENT : LP_SOFTMAX;
  if (plan->call.op == &lp_log_softmax)
    return plan->is_gradient ? LP_LOG_SOFTMAX_GRADIENT : LP_LOG_SOFTMAX;
  return !plan->is_gradient ? LP_NORM : plan->role == LP_X ? LP_NORM_GRADIENT : LP_WEIGHT_GRADIENT;
}

static double eps_of(const lp_plan *plan) {
  const lp_attribute *eps = lp_signature_attribute(&plan->call, "eps");
  const double given = eps ? eps->value.real : 1e-5;
  return plan->strict_format == lp_f64 ? given : (float)given;
}

static void read_arithmetic(lp_row_rule *rule, const lp_plan *plan) {
  const lp_format *format = plan->result.format;
  const lp_arithmetic *sums = &plan->arithmetic, strict = lp_arithmetic_of(plan->strict_format);
  const bool is_narrow =
      lp_plan_declares(plan, LP_NARROW_STEPS) && !lp_format_equal(format, plan->strict_format);
  lp_arithmetic steps = is_narrow ? lp_arithmetic_of(format) : strict;
  steps.departures = sums->departures & LP_FLUSH_SUBNORMALS;

  rule->step = unit_of(-steps.precision);
  rule->addition = unit_of((int)lp_min(lp_arithmetic_unit(sums), -1));
  const double ulp = unit_of(1 - strict.precision), narrowing = is_narrow ? rule->step : 0;
  rule->function = sums->allowance * ulp + narrowing;
  rule->rescale = sums->allowance * ulp + 2 * rule->addition;
  rule->sum_underflow = ldexp(1, lp_arithmetic_underflow(sums));
  rule->underflow = fmax(ldexp(1, lp_arithmetic_underflow(&steps)), rule->sum_underflow);
  rule->least_exp = fmax(ldexp(sums->allowance, strict.least_normal), rule->underflow);
  rule->flushed = plan->flushes_result ? lp_format_least_normal(format) : 0;
  rule->strict_largest = strict.largest;
  const bool has_bounds = !is_narrow || (steps.precision >= 8 && lp_format_has_infinity(format));
  rule->largest = has_bounds ? fmin(steps.largest, sums->largest) : 0;
}

lp_row_rule lp_row_rule_of(const lp_plan *plan, int64_t rows, int64_t length) {
  lp_row_rule rule = {.kind = kind_of(plan),
                      .is_centered = plan->call.op == &lp_layer_norm,
                      .rows = (double)rows,
                      .length = (double)length,
                      .log_length = log((double)length),
                      .eps = eps_of(plan),
                      .most_shortfall = 1};
  read_arithmetic(&rule, plan);
  for (int k = 1; k <= LP_MOST_STEPS; k++)
    rule.steps[k] = expm1(k * rule.step);
  rule.summing = expm1((rule.kind == LP_WEIGHT_GRADIENT ? rule.rows : rule.length) * rule.addition);

  rule.slope = (plan->is_gradient ? 7 : 4) * rule.step;
  const double farthest = -log(rule.least_exp) / (1 - rule.slope);
  rule.chord = expm1(rule.slope * farthest) / farthest;
  rule.mean_drift = expm1(2 * (rule.length + 1) * rule.addition + 3 * rule.step);
  rule.spread_drift = expm1(3 * (rule.length + 1) * rule.addition);
  return rule;
}

lp_row_rule lp_row_rule_with_margin(lp_row_rule rule) {
  rule.largest *= 0.99;
  rule.strict_largest *= 0.99;
  rule.most_shortfall *= 0.99;
  return rule;
}
