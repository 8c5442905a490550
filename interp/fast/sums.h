/* Sums known to within a proven error, and what the sum rule makes of them. */
#ifndef LPRUN_INTERP_FAST_SUMS_H
#define LPRUN_INTERP_FAST_SUMS_H

#include "plan.h"
#include "tile.h"

#include <math.h>

/* A grain below this sends its element to the plain definition. Above it, no rounding error of a
 * product or a sum underflows in f64. */
#define LP_LEAST_GRAIN 0x1p-900

/* The sum rule's constants for one plan. */
typedef struct lp_sum_rule {
  const lp_plan *plan;
  double step_growth;     /* of a quotient's own roundings */
  double sum_growth;      /* (1 + u)^n - 1 */
  double division_growth; /* of dividing by the count */
  double least_step;      /* t */
  double grain_limit;     /* 2^p */
  double slack;           /* relative error of every bound computed here, generously */
} lp_sum_rule;

lp_sum_rule lp_sum_rule_of(const lp_plan *plan);

typedef struct lp_sums {
  _Alignas(64) double high[LP_TILE]; /* X is within `error` of high + low */
  double low[LP_TILE];
  double error[LP_TILE];
  double positive[LP_TILE], negative[LP_TILE]; /* totals of magnitudes, raised as by rule 3 */
  double grain[LP_TILE];  /* q: infinite for zeros, 0 if a value is irregular */
  double radius[LP_TILE]; /* set by lp_sums_round: B, and rule 4's share */
  const lp_sum_rule *rule;
} lp_sums;

/* Applies the plan's divisor, and rounds each sum where its error leaves no doubt. */
void lp_sums_round(lp_sums *sums, int count, uint64_t *codes, uint64_t *marks);

/* After lp_sums_round, the ends of a range of result values. Every value in the inner range is
 * allowed. Unless the plan is widened, none outside the outer range is. An end may be NaN. */
void lp_sums_range(const lp_sums *sums, int count, bool is_outer, double *low, double *high);

/* The largest power of two that divides a value: infinity for zero, 0 if it is not finite. */
LP_INLINE double lp_grain_of(double value) {
  double magnitude = fabs(value);
  uint64_t bits = lp_to_bits(magnitude);
  double without_lowest_bit = bits << 12 ? lp_from_bits(bits & (bits - 1)) : 0;
  double grain = magnitude < INFINITY ? magnitude - without_lowest_bit : 0;
  return magnitude == 0 ? INFINITY : grain;
}

/* What a factor counts for under rule 3; `least_normal` is 0 where that rule does not apply. */
LP_INLINE double lp_raised(double value, double least_normal) {
  return (value != 0) & (fabs(value) < least_normal) ? copysign(least_normal, value) : value;
}

static inline double lp_raising_threshold(const lp_plan *plan, int factor) {
  bool raises = plan->arithmetic.departures & LP_ANY_ROUNDING;
  return raises ? lp_format_least_normal(plan->factors[factor].by_result.format) : 0;
}

#endif
