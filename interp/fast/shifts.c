/* How far departures may move the terms of a sum, a tile at a time. plain/terms.c is the
 * definition. */
#include "ranges.h"
#include "sums.h"

LP_INLINE double larger(double a, double b) { return a > b ? a : b; }

/* tf32 is f32 without its last 13 bits, subnormals and overflow included. */
LP_INLINE double cut_to_tf32(double magnitude, bool rounds_up) {
  const uint32_t dropped = (1U << 13) - 1;
  union {
    float value;
    uint32_t bits;
  } single = {(float)magnitude};
  single.bits = (single.bits + (rounds_up ? dropped : 0)) & ~dropped;
  return magnitude == magnitude ? single.value : magnitude;
}

static double factor_threshold(const lp_plan *plan, int factor) {
  return lp_flush_limit(plan->factors[factor].by_result.format, plan->factors[factor].flushes);
}

LP_CLONES void lp_bound_factor(const lp_plan *plan, int factor, int count,
                               const double *restrict values, double *restrict least,
                               double *restrict greatest) {
  const double threshold = factor_threshold(plan, factor);
  for (int i = 0; i < count; i++) {
    greatest[i] = fabs(values[i]);
    least[i] = greatest[i] < threshold ? 0 : greatest[i];
  }
  const int cut_count = lp_plan_cuts_factor(plan, factor) ? count : 0;
  for (int i = 0; i < cut_count; i++) {
    least[i] = cut_to_tf32(least[i], false);
    greatest[i] = cut_to_tf32(greatest[i], true);
  }
}

/* ---- Products ---- */

/* One end of the range of each product's magnitude. */
typedef struct ends {
  _Alignas(64) double factors[2][LP_TILE];
  double high[LP_TILE], low[LP_TILE]; /* their exact product */
  double narrowed[LP_TILE];           /* NaN where narrowing is undetermined */
} ends;

LP_INLINE void multiply(const lp_plan *plan, int count, ends *of, bool narrows, bool is_least) {
  const lp_format *format = lp_plan_narrow_format(plan);
  const double threshold =
      lp_flush_limit(format, narrows && is_least && lp_plan_declares(plan, LP_FLUSH_SUBNORMALS));
  for (int i = 0; i < count; i++) {
    double high = of->factors[0][i] * of->factors[1][i];
    double low = fma(of->factors[0][i], of->factors[1][i], -high);
    bool is_flushed = (high - threshold) + low < 0;
    of->high[i] = is_flushed ? 0 : high;
    of->low[i] = is_flushed ? 0 : low;
  }
  if (!narrows)
    return;
  _Alignas(64) uint64_t codes[LP_TILE], marks[LP_TILE] = {0};
  lp_tile_round_pairs(format, (lp_rounding){0}, count, of->high, of->low, codes, marks);
  lp_tile_decode(format, count, codes, of->narrowed);
  for (int i = 0; i < count; i++)
    of->narrowed[i] = ((marks[i] == 0) & (of->narrowed[i] < INFINITY)) ? of->narrowed[i] : NAN;
}

LP_INLINE void shift_products(const lp_plan *plan, int count, double (*restrict factors)[LP_TILE],
                              lp_shifts *restrict to, bool narrows) {
  const bool has_y = plan->formula->factor_count == 2;
  const double sign = plan->formula->is_negated ? -1 : 1;
  const double x_normal = lp_raising_threshold(plan, 0);
  const double y_normal = has_y ? lp_raising_threshold(plan, 1) : 0;
  ends least, greatest;
  for (int i = 0; i < (has_y ? 0 : count); i++)
    factors[1][i] = least.factors[1][i] = greatest.factors[1][i] = 1;
  for (int i = 0; i < (has_y ? 2 : 1); i++)
    lp_bound_factor(plan, i, count, factors[i], least.factors[i], greatest.factors[i]);
  multiply(plan, count, &least, narrows, true);
  multiply(plan, count, &greatest, narrows, false);

  for (int i = 0; i < count; i++) {
    double x = fabs(factors[0][i]), y = fabs(factors[1][i]);
    double high = x * y, low = fma(x, y, -high);
    double inward = (high - least.high[i]) + (low - least.low[i]);
    double outward = (greatest.high[i] - high) + (greatest.low[i] - low);
    double weight =
        lp_raised(greatest.factors[0][i], x_normal) * lp_raised(greatest.factors[1][i], y_normal);
    if (narrows) {
      double unless_undetermined = 0 * (least.narrowed[i] + greatest.narrowed[i]);
      inward = larger((high - least.narrowed[i]) + low, inward) + unless_undetermined;
      outward = larger((greatest.narrowed[i] - high) - low, outward) + unless_undetermined;
      weight = larger(greatest.narrowed[i], weight);
    }
    double direction = copysign(1, sign * factors[0][i] * factors[1][i]);
    to->below[i] = direction < 0 ? outward : inward;
    to->above[i] = direction < 0 ? inward : outward;
    to->weight[i] = direction * (weight - lp_raised(x, x_normal) * lp_raised(y, y_normal));
  }
}

LP_CLONES void lp_shift_terms(const lp_plan *plan, int count, double (*factors)[LP_TILE],
                              lp_shifts *shifts) {
  if (lp_plan_narrows_products(plan)) /* as a constant, so that the loop vectorises */
    shift_products(plan, count, factors, shifts, true);
  else
    shift_products(plan, count, factors, shifts, false);
}
