/* The parts of the bounds that a whole result, or a whole row, shares. */
#include "bounds.h"

#include "operators/operators.h"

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

/* ---- Softmax ---- */

static double softmax_drift(const lp_row_rule *rule, const lp_row_measures *row) {
  const double log_total = log(row->divisor);
  const double folding = fmin(4 * rule->step * fabs(row->center), 0.5) + 2 * rule->flushed;
  const double terms = rule->function + rule->slope * (log(row->live) - log_total);
  const double rescaling = rule->rescale * (row->live - row->tops);
  const double summing = row->live * (rule->addition + 2 * rule->least_exp) + rescaling / 2 +
                         rescaling * rescaling / 8;
  const double finish =
      2 * rule->function + 4 * rule->step + (rule->function + 4 * rule->step) * log_total;
  const double saving = rule->function + rule->step * (1 + 3 * log_total);
  return folding + terms + summing + finish + (rule->kind >= LP_SOFTMAX_GRADIENT ? saving : 0);
}

/* The sum of g*y, or of g. */
static lp_ball softmax_mean(const lp_row_rule *rule, const lp_row_measures *row,
                            const lp_row_bound *bound) {
  const double n = rule->length, total = row->divisor, t = rule->underflow;
  lp_ball sum = {row->upstream, n * rule->flushed};
  double quotients = 0, reach = row->upstream;
  if (rule->kind == LP_SOFTMAX_GRADIENT) {
    const double shares = 1 + bound->fixed + bound->slope * log(n) + n * bound->absent;
    sum = (lp_ball){row->moment, bound->fixed * row->moment + bound->slope * row->far_moment +
                                     bound->absent * row->upstream + rule->flushed * shares};
    quotients = t * total * total; /* differentiating e/S divides by S*S */
    reach = fmax(reach, total * total);
  }
  sum = lp_ball_round(lp_ball_round(sum, rule->summing), rule->steps[5] + quotients);
  sum.error += 2 * n * t * total;
  return 2 * reach < rule->largest ? sum : (lp_ball){0, INFINITY};
}

static lp_row_bound softmax_bound(const lp_row_rule *rule, const lp_row_measures *row) {
  lp_row_bound bound = {.drift = INFINITY};
  if (2 * row->live < rule->largest)
    bound.drift = softmax_drift(rule, row);
  bound.fixed = expm1(bound.drift);
  bound.slope = (1 + bound.fixed) * rule->chord;
  bound.absent = (1 + bound.fixed) * 6 * rule->least_exp;
  if (rule->kind >= LP_SOFTMAX_GRADIENT)
    bound.mean = softmax_mean(rule, row, &bound);
  return bound;
}

/* ---- Norms ---- */

/* The relative error of 1/d, where sigma may be off by `drift`. */
static double scale_error(const lp_row_rule *rule, const lp_row_measures *row, double drift) {
  const double n = rule->length, d = row->divisor, sigma = row->deviation / d, delta = drift / d;
  const double lost = (2 * (n + 1) * rule->sum_underflow + 4 * rule->underflow) / d / d;
  const double shortfall = fmin(delta, sigma) * (2 * sigma - fmin(delta, sigma)) + lost;
  const double excess = delta * (2 * sigma + delta) + lost;
  const double roundings = (n * rule->addition + 10 * rule->step) / 2 + rule->function + rule->step;

  const double spread = row->deviation + drift, size = fabs(row->center) + spread;
  const bool fits = 2 * n * (spread * spread + size) + 2 * rule->eps < rule->largest &&
                    2 * n * n * size * size < rule->strict_largest;
  if (!fits || !(shortfall < rule->most_shortfall))
    return INFINITY;
  return fmax(expm1(roundings - log1p(-shortfall) / 2), -expm1(-roundings - log1p(excess) / 2));
}

static void bound_norm_gradient(const lp_row_rule *rule, const lp_row_measures *row,
                                lp_row_bound *bound) {
  const double n = rule->length, r = lp_greater(1, lp_ball_reach(bound->scale));
  bound->h_error = (2 * rule->flushed + rule->underflow) * (1 + row->greatest_factor);
  const lp_ball mean = {row->upstream / n, bound->h_error};
  const lp_ball moment = {row->moment / n,
                          lp_ball_reach(mean) * bound->shift + bound->h_error * row->deviation};
  if (rule->is_centered)
    bound->mean = lp_ball_round(lp_ball_round(mean, rule->summing), rule->steps[9]);
  bound->moment = lp_ball_mul(lp_ball_mul(moment, bound->scale), bound->scale);
  bound->moment = lp_ball_round(lp_ball_round(bound->moment, rule->summing), rule->steps[16]);
  const double sums = row->moment + row->upstream * (1 + bound->offset + bound->shift);
  bound->reach = r * r * r * lp_greater(1 + row->greatest_factor, sums);
}

static lp_row_bound norm_bound(const lp_row_rule *rule, const lp_row_measures *row) {
  const double mean = fabs(row->center), r = 1 / row->divisor;
  double drift = rule->flushed;
  if (rule->is_centered)
    drift += rule->mean_drift * mean + rule->spread_drift * row->deviation +
             2 * rule->length * rule->sum_underflow + 2 * rule->underflow;
  lp_row_bound bound = {.scale = {r, r * scale_error(rule, row, drift)},
                        .shift = drift + rule->flushed + rule->steps[3] * (mean + drift),
                        .offset = 2 * mean,
                        .spread = row->deviation};
  if (rule->kind == LP_NORM_GRADIENT) {
    bound.shift *= 2;
    bound_norm_gradient(rule, row, &bound);
  }
  return bound;
}

lp_row_bound lp_row_bound_of(const lp_row_rule *rule, const lp_row_measures *row) {
  return lp_is_softmax(rule->kind) ? softmax_bound(rule, row) : norm_bound(rule, row);
}
