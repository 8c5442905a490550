/* Brackets a formula's exact values by running its own loop with f64 rounding down, and then up. */
#include "corners.h"

#include "fast.h"
#include "plain/plain.h"

#include <fenv.h>
#include <string.h>

LP_CLONES void lp_include_wider_roundings(const lp_plan *plan, int count,
                                          const uint64_t *restrict applies,
                                          lp_ranges *restrict range) {
  for (int i = 0; i < (plan->strict_format == lp_f32 ? count : 0); i++) {
    const double low = (float)range->low[i], high = (float)range->high[i];
    const uint64_t is_on = applies ? applies[i] : UINT64_MAX;
    range->low[i] = is_on & lp_ones_if(low < range->low[i]) ? low : range->low[i];
    range->high[i] = is_on & lp_ones_if(high > range->high[i]) ? high : range->high[i];
  }
}

/* The loop is behind a pointer, so the compiler cannot move its arithmetic out of the mode. */
static void compute(const lp_plan *plan, int mode, int count, const lp_corner *corner,
                    double *values, uint64_t *marks) {
  _Alignas(64) double factors[LP_MAX_FACTORS][LP_TILE];
  for (int i = 0; i < plan->formula->factor_count; i++)
    memcpy(factors[i], corner->factors[i], count * sizeof(double));
  /* Open factors may have all of f64's bits. Bounds are codes, and keep their format. */
  lp_constants constants = plan->constants;
  if (!constants.has_min && !constants.has_max)
    constants.format = lp_f64;
  fesetround(mode);
  plan->formula->pointwise->floats(factors, marks, count, &constants);
  fesetround(FE_TONEAREST);
  memcpy(values, factors[0], count * sizeof *values);
}

/* x * (1/y) is off by the reciprocal's rounding. An f64 is too coarse to hold the ends that this
 * gives in f64, so there the inner range reaches only to that product itself. */
LP_INLINE void widen_by_reciprocal(const lp_plan *plan, lp_side side, int count, lp_corner *corner,
                                   uint64_t *restrict is_doubtful) {
  const bool is_wide = plan->strict_format == lp_f64;
  const double limit = 0.25 / lp_format_least_normal(plan->strict_format);
  const double unit = is_wide ? (side == LP_OUTER ? 0x1p-51 : 0)
                              : 0x1p-24 + (side == LP_OUTER ? 0x1p-50 : -0x1p-50);
  const double *x = corner->factors[0], *y = corner->factors[1];
  double *low = corner->exact.low, *high = corner->exact.high;
  for (int i = 0; i < count; i++) {
    const double size = fabs(low[i]) + fabs(high[i]);
    is_doubtful[i] |= (lp_ones_if(y[i] != 0) & lp_ones_if(!lp_is_moderate(y[i], limit))) |
                      (lp_ones_if(size > 0) & lp_ones_if(size < 0x1p-1000));
    low[i] *= low[i] > 0 ? 1 - unit : 1 + unit;
    high[i] *= high[i] > 0 ? 1 + unit : 1 - unit;
  }
  for (int i = 0; i < (is_wide && side == LP_INNER ? count : 0); i++) {
    const double product = x[i] * (1 / y[i]);
    low[i] = product < low[i] ? product : low[i];
    high[i] = product > high[i] ? product : high[i];
  }
  lp_include_wider_roundings(plan, count, NULL, &corner->exact);
}

/* The slack covers the roundings here, save the last of an f64's ends. That one is the result's
 * own on the inner side, and is allowed for on the outer. */
LP_CLONES static void bound_curve(const lp_plan *plan, lp_side side, int count,
                                  lp_corner *restrict corner, double *restrict allowances,
                                  uint64_t *restrict is_doubtful) {
  const double slack = lp_sum_rule_of_estimates(plan).slack;
  const double inner = side == LP_INNER, outer = side == LP_OUTER;
  const uint64_t is_value = lp_ones_if(!plan->is_gradient);
  lp_sums sums;
  _Alignas(64) uint64_t marks[LP_TILE];
  lp_fast_estimate_curve(plan, count, corner->factors[0], corner->factors[1], &sums, marks);
  for (int i = 0; i < count; i++) {
    const double radius = sums.radius[i], doubt = sums.error[i] + slack * radius;
    const double distance =
        inner * (radius - doubt) + outer * (doubt + fabs(sums.high[i]) * 0x1p-51);
    /* A function has no allowance at its pole, or outside its domain. */
    const uint64_t is_pole =
        lp_ones_if(corner->factors[0][i] == 0) & lp_ones_if(fabs(sums.high[i]) == INFINITY);
    const uint64_t is_bare = is_value & (is_pole | lp_ones_if(sums.high[i] != sums.high[i]));
    const uint64_t is_known = lp_ones_if(marks[i] == 0) & (lp_ones_if(radius < INFINITY) | is_bare);
    const double reach = is_known ? (is_bare ? 0 : distance) : NAN;
    corner->exact.low[i] = sums.high[i] + (sums.low[i] - reach);
    corner->exact.high[i] = sums.high[i] + (sums.low[i] + reach);
    allowances[i] = ~is_bare & lp_ones_if(outer * radius > allowances[i]) ? radius : allowances[i];
    is_doubtful[i] |= ~is_known;
  }
}

LP_CLONES void lp_corner_evaluate(const lp_plan *plan, lp_side side, int count,
                                  lp_corner *restrict corner, double *restrict allowances,
                                  uint64_t *restrict is_doubtful) {
  if (plan->constants.curve) {
    bound_curve(plan, side, count, corner, allowances, is_doubtful);
    return;
  }
  const bool is_reciprocal =
      plan->formula->pointwise->divides && lp_plan_declares(plan, LP_RECIPROCAL_DIVISION);
  double *low = corner->exact.low, *high = corner->exact.high;
  _Alignas(64) uint64_t marks[LP_TILE] = {0};
  if (plan->result.format->bits == 64 &&
      (side == LP_INNER || !(is_reciprocal || lp_plan_may_skip_rounding(plan)))) {
    compute(plan, FE_TONEAREST, count, corner, low, marks);
    memcpy(high, low, count * sizeof *high);
  } else {
    double *down = side == LP_OUTER ? low : high, *up = side == LP_OUTER ? high : low;
    compute(plan, FE_DOWNWARD, count, corner, down, marks);
    compute(plan, FE_UPWARD, count, corner, up, marks);
    for (int i = 0; i < count; i++) /* x - x is -0 only when rounding down */
      down[i] = down[i] == up[i] ? up[i] : down[i];
  }
  /* A kink allows zero, its canonical value and one between them. */
  const uint64_t is_inner = lp_ones_if(side == LP_INNER);
  for (int i = 0; i < count; i++) {
    const uint64_t is_kink = lp_ones_if(marks[i] == LP_MARK_KINK);
    low[i] = is_kink & (is_inner | lp_ones_if(low[i] > 0)) ? 0 : low[i];
    high[i] = is_kink & (is_inner | lp_ones_if(high[i] < 0)) ? 0 : high[i];
    is_doubtful[i] |= lp_ones_if(marks[i] != 0) & ~is_kink;
  }
  if (is_reciprocal)
    widen_by_reciprocal(plan, side, count, corner, is_doubtful);
}
