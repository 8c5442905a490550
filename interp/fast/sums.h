/* Sums known to within a proven error, and what the sum rule makes of them. */
#ifndef LPRUN_INTERP_FAST_SUMS_H
#define LPRUN_INTERP_FAST_SUMS_H

#include "plan.h"
#include "tile.h"

#include <math.h>

/* A grain below this sends its element to the plain definition. Above it, no rounding error of a
 * product or a sum underflows in f64. */
#define LP_LEAST_GRAIN 0x1p-900

/* While all finite factors are below this, no sum of them overflows f64. */
#define LP_HUGE 0x1p290

/* The sum rule's constants for one plan. */
typedef struct lp_sum_rule {
  const lp_plan *plan;
  const struct lp_scaled *scaled; /* NULL unless lp_scaled_attach set it */
  double step_growth;             /* of a quotient's own roundings */
  double sum_growth;              /* (1 + u)^n - 1 */
  double division_growth;         /* of dividing by the count */
  double underflow;               /* n*t */
  double least_grain;             /* of rule 1 */
  double least_regular_grain;     /* LP_LEAST_GRAIN, or less if nothing is multiplied */
  double grain_limit;             /* 2^p */
  double batch_growth, batch_underflow, batch_limit; /* of storing each batch's share */
  double division_underflow;
  double gain_limit;   /* below which no partial sum of a scaled product overflows */
  double slack;        /* relative error of every bound computed here, generously */
  bool is_shifted;     /* departures move the terms */
  bool has_ranges;     /* false if only the plain definition can tell whether a range exists */
  bool reads_f64;      /* otherwise no factor is huge */
  bool keeps_specials; /* without huge factors, a sum that is not finite in f64 is truly so */
} lp_sum_rule;

lp_sum_rule lp_sum_rule_of(const lp_plan *plan);

typedef struct lp_sums {
  _Alignas(64) double high[LP_TILE]; /* X is within `error` of high + low */
  double low[LP_TILE];
  double error[LP_TILE];
  double positive[LP_TILE], negative[LP_TILE]; /* totals of magnitudes, raised as by rule 3 */
  double grain[LP_TILE]; /* q: infinite for zeros, 0 if a value is irregular */
  /* If the rule is shifted, how far the terms' sum may move; NaN if it may be undetermined. */
  double below[LP_TILE], above[LP_TILE];
  /* Of a scaled product: no product of some of a term's factors is above the gain, and the floor
   * divides each. An infinite gain leaves the range to the plain definition. */
  double gain[LP_TILE], floor[LP_TILE];
  /* Set by lp_sums_round: B, and rule 4's share. NaN where only the plain definition knows. */
  double radius[LP_TILE];
  const lp_sum_rule *rule;
  bool has_huge; /* some finite factor, of any element */
} lp_sums;

/* Applies the plan's divisor, and rounds each sum where its error leaves no doubt. */
void lp_sums_round(lp_sums *sums, int count, uint64_t *codes, uint64_t *marks);

/* For values that are no sums, but are known and allowed to within some distance in the same way.
 * The caller sets the marks, `rule` to this, `high`, `low` (-0 if there is none), `error`, `radius`
 * (NaN to leave the range to the plain definition), and the further distances `below` and `above`.
 */
static inline lp_sum_rule lp_sum_rule_of_estimates(const lp_plan *plan) {
  return (lp_sum_rule){.plan = plan, .slack = 0x1p-26};
}
void lp_sums_round_estimates(const lp_sums *sums, int count, uint64_t *codes, uint64_t *marks);

/* After either, the ends of a range of result values. Every value in the inner range is
 * allowed. None outside the outer range is. An end may be NaN. */
void lp_sums_range_within(const lp_sums *sums, const double *radii, int count, bool is_outer,
                          double *low, double *high);
static inline void lp_sums_range(const lp_sums *sums, int count, bool is_outer, double *low,
                                 double *high) {
  lp_sums_range_within(sums, sums->radius, count, is_outer, low, high);
}

/* All ones if one sum's estimate and totals can be trusted. */
LP_INLINE uint64_t lp_sums_regular_mask(const lp_sum_rule *rule, const lp_sums *sums, int i) {
  return lp_ones_if(sums->grain[i] >= rule->least_regular_grain) &
         lp_ones_if(sums->positive[i] + sums->negative[i] < 0x1p1020);
}

/* B by rules 1 and 2, with the error of storing each batch's share, which is at most `stored`. */
LP_INLINE double lp_sums_bound(const lp_sum_rule *rule, const lp_sums *sums, int i, bool is_scaled,
                               double *stored) {
  const double term_growth = rule->step_growth + rule->sum_growth * (1 + rule->step_growth);
  const double positive = sums->positive[i], negative = sums->negative[i];
  const double total = positive + negative, larger = positive > negative ? positive : negative;
  const double gain = is_scaled ? sums->gain[i] : 1;
  bool is_exact =
      (sums->grain[i] >= rule->least_grain) & (larger < sums->grain[i] * rule->grain_limit);
  if (is_scaled)
    is_exact &= sums->floor[i] >= rule->least_grain;
  const double bound = is_exact ? 0 : term_growth * total + rule->underflow * gain;
  *stored = total + bound;
  return total == 0 ? 0 : bound + rule->batch_growth * *stored + rule->batch_underflow * gain;
}

/* Adds rule 4's share to a bound, once that and the sum have been divided. */
LP_INLINE double lp_sums_divided_bound(const lp_sum_rule *rule, const lp_sums *sums, int i,
                                       double bound) {
  const double down = sums->below[i] - sums->high[i], up = sums->above[i] + sums->high[i];
  return bound + rule->division_growth * ((down > up ? down : up) + bound);
}

LP_INLINE bool lp_has_huge(const double *values, int count) {
  uint64_t found = 0;
  for (int i = 0; i < count; i++)
    found |= lp_ones_if(fabs(values[i]) >= LP_HUGE) & lp_ones_if(fabs(values[i]) < INFINITY);
  return found;
}

/* Magnitudes: the least and the greatest that departures may make of a factor's values. */
void lp_bound_factor(const lp_plan *plan, int factor, int count, const double *values,
                     double *least, double *greatest);

/* What departures make of each of a tile of terms. */
typedef struct lp_shifts {
  _Alignas(64) double below[LP_TILE]; /* as in lp_sums */
  double above[LP_TILE];
  double weight[LP_TILE]; /* added to the total of its sign, and of that sign */
} lp_shifts;

void lp_shift_terms(const lp_plan *plan, int count, double (*factors)[LP_TILE], lp_shifts *shifts);

/* Doubles without a sign are ordered as their bits are, and integers compare in one step. */
LP_INLINE double lp_unsigned_min(double a, double b) {
  return lp_from_bits(lp_min((int64_t)lp_to_bits(a), (int64_t)lp_to_bits(b)));
}
LP_INLINE double lp_unsigned_max(double a, double b) {
  return lp_from_bits(lp_max((int64_t)lp_to_bits(a), (int64_t)lp_to_bits(b)));
}

/* The largest power of two that divides a finite value: infinity for zero. */
LP_INLINE double lp_grain_of_finite(double value) {
  const uint64_t bits = lp_to_bits(fabs(value));
  const uint64_t without_lowest_bit = bits & (bits - 1) & lp_ones_if(bits << 12);
  const uint64_t grain = lp_to_bits(fabs(value) - lp_from_bits(without_lowest_bit));
  return lp_from_bits(grain | (lp_to_bits(INFINITY) & lp_ones_if(bits == 0)));
}

/* The same, and 0 for a value that is not finite. */
LP_INLINE double lp_grain_of(double value) {
  return lp_from_bits(lp_to_bits(lp_grain_of_finite(value)) & lp_ones_if(fabs(value) < INFINITY));
}

/* A grain that is too small to work with may be raised where the total S of the magnitudes is
 * large. Nothing is then taken for exact, and error bounds in S dwarf all that underflow loses. */
LP_INLINE double lp_safe_grain(double grain, double total) {
  return ((grain < LP_LEAST_GRAIN) & (total > 0x1p-700)) ? LP_LEAST_GRAIN : grain;
}

/* Of a sum in two halves, whose low parts total under m*S*2^-52 and pass through m roundings. They
 * are multiples of the grain, so they add exactly while that is under 2^53 grains, and otherwise
 * err by under m*m*S*2^-104. */
LP_INLINE double lp_pair_error(double roundings, double total, double grain) {
  double reach = roundings * total;
  return reach < grain * 0x1p104 ? 0 : reach * roundings * 0x1p-100;
}

/* Whether a magnitude lies strictly between 1/limit and limit. */
LP_INLINE bool lp_is_moderate(double value, double limit) {
  return (fabs(value) < limit) & (fabs(value) * limit > 1);
}

/* What a factor counts for under rule 3; `least_normal` is 0 where that rule does not apply. */
LP_INLINE double lp_raised(double value, double least_normal) {
  return ((value != 0) & (fabs(value) < least_normal)) ? copysign(least_normal, value) : value;
}

static inline double lp_raising_threshold(const lp_plan *plan, int factor) {
  const lp_format *format = plan->factors[factor].by_result.format;
  bool raises = plan->arithmetic.departures & LP_ANY_ROUNDING && lp_format_is_float(format);
  return raises ? lp_format_least_normal(format) : 0;
}

#endif
