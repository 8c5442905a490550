/* Transcendental functions with a bound on the error. plain/curve.c is the definition. */
#include "fast.h"
#include "pair.h"

#include <string.h>

typedef struct curve_tile {
  const double *restrict x, *restrict g;
  lp_pairs y; /* values, or slopes */
  double sizes[LP_TILE];
} curve_tile;

/* The estimates' own error decides nothing this near a limit on a gradient's steps. */
static const double LIMIT_MARGIN = 1 - 0x1p-20;

LP_INLINE void bound_values(const lp_plan *plan, const curve_tile *of, int count, lp_sums *sums,
                            uint64_t *marks) {
  const lp_allowance allowance = lp_plan_allowance(plan);
  const double unit = allowance.unit, underflow = allowance.underflow;
  const double constant = plan->constants.curve->term == LP_UNIT_TERM;
  const double lowest = plan->constants.curve->term == LP_TERM_OF_X ? -INFINITY : NAN;
  const double most_scale = plan->constants.curve->term == LP_TERM_OF_X ? INFINITY : 0;
  for (int i = 0; i < count; i++) {
    sums->high[i] = of->y.high[i];
    double size = fabs(of->y.high[i]), x = fabs(of->x[i]);
    sums->error[i] = size < INFINITY ? size * LP_CURVE_ERROR : 0;
    sums->radius[i] = 2 * unit * (size + constant + (x < most_scale ? x : most_scale)) + underflow;
    marks[i] = of->x[i] == lowest ? LP_MARK_UNPROVEN : 0;
  }
}

LP_INLINE void bound_gradients(const lp_plan *plan, const curve_tile *of, int count, lp_sums *sums,
                               uint64_t *marks) {
  const lp_curve *curve = plan->constants.curve;
  const lp_format *steps = lp_plan_step_format(plan);
  const lp_allowance allowance = lp_plan_allowance(plan);
  const double unit = allowance.unit, underflow = allowance.underflow;
  const double least = 2 * lp_format_least_normal(steps);
  const double limit = lp_format_largest(steps) / 8 * LIMIT_MARGIN;
  const double constant = curve->term != LP_NO_TERM, lowest = curve->is_inverted ? 0 : -INFINITY;
  const double by_x = curve->term == LP_TERM_OF_X;
  for (int i = 0; i < count; i++) {
    double g = fabs(of->g[i]), x = by_x * fabs(of->x[i]), slope = fabs(of->y.high[i]);
    double value = of->g[i] * of->y.high[i], size = fabs(value), reach = x > 1 ? x : 1;
    double scale = constant + (x < LP_MOST_SLOPE_SCALE ? x : LP_MOST_SLOPE_SCALE);
    double cubed = x < LP_MOST_CUBED ? x : LP_MOST_CUBED;
    double per_g = least + allowance.cubic * cubed * cubed * cubed;
    bool is_moderate = ((g > 1 ? g : 1) * reach * reach * reach < limit) & (slope < limit) &
                       (size < limit) & ((g == 0) | (g >= least));
    bool is_nan = (of->x[i] != of->x[i]) | (g != g);
    bool is_defined = (of->x[i] > lowest) & (of->x[i] < INFINITY) & (g < INFINITY);
    sums->high[i] = value;
    sums->error[i] = size < INFINITY ? (g * of->sizes[i] + size) * LP_CURVE_ERROR : 0;
    sums->radius[i] = is_moderate ? unit * (2 * size + g * scale) + underflow + per_g * g : NAN;
    /* A slope that overflows f64 is finite all the same, and times zero is zero. */
    marks[i] = (is_nan | (is_defined & (value == value))) ? 0 : LP_MARK_UNPROVEN;
  }
}

/* Gives results in f64 their low halves and their finer errors. A function that is zero at
 * x = 0 has x's sign there. */
LP_INLINE void refine(const curve_tile *of, bool is_slope, int count, lp_sums *sums,
                      uint64_t *marks) {
  for (int i = 0; i < count; i++) {
    const double x = of->x[i], g = is_slope ? of->g[i] : 1;
    const lp_pair found = lp_pairs_get(true, &of->y, i);
    const lp_pair y = is_slope ? lp_pair_mul(true, found, lp_pair_of(g)) : found;
    const double size = fabs(y.high);
    const double error =
        (fabs(g) * of->sizes[i] + size) * LP_WIDE_CURVE_ERROR + fabs(g) * 0x1p-800 + 0x1p-900;
    const uint64_t is_zero = lp_ones_if((is_slope ? g : fabs(x) + size) == 0);
    const uint64_t is_nan = lp_ones_if(size != size) & lp_ones_if(!is_slope && x != 0);
    const uint64_t is_served = lp_ones_if(x == 0) | lp_ones_if(x != x) |
                               (lp_ones_if(fabs(x) > 0x1p-300) & lp_ones_if(fabs(x) < 0x1p300));
    sums->high[i] = is_zero ? (is_slope ? 0 : x) : y.high;
    sums->low[i] = is_zero | is_nan ? -0.0 : y.low;
    sums->error[i] = is_zero | is_nan ? 0 : error;
    /* A subnormal radius has no relative accuracy. */
    sums->radius[i] = is_zero ? NAN : sums->radius[i];
    marks[i] |= ~(is_served & (is_nan | lp_ones_if(size < 0x1p1000))) & LP_MARK_UNPROVEN;
  }
}

LP_CLONES void lp_fast_estimate_curve(const lp_plan *plan, int count, const double *x,
                                      const double *g, lp_sums *restrict sums,
                                      uint64_t *restrict marks) {
  const lp_curve *curve = plan->constants.curve;
  const lp_format *format = plan->result.format;
  const bool wide = format->bits == 64;
  curve_tile of;
  of.x = x;
  of.g = g;
  memset(of.sizes, 0, count * sizeof *of.sizes);
  curve->estimate(wide, count, x, &of.y, of.sizes);
  for (int i = 0; i < (curve->is_inverted && wide ? count : 0); i++)
    lp_pairs_put(true, &of.y, i, lp_pair_div(true, lp_pair_of(1), lp_pairs_get(true, &of.y, i)));
  for (int i = 0; i < (curve->is_inverted && !wide ? count : 0); i++)
    of.y.high[i] = 1 / of.y.high[i];
  for (int i = 0; i < count; i++) {
    sums->low[i] = -0.0;
    sums->below[i] = sums->above[i] = 0;
  }
  if (curve->is_slope)
    bound_gradients(plan, &of, count, sums, marks);
  else
    bound_values(plan, &of, count, sums, marks);
  if (wide && curve->is_slope)
    refine(&of, true, count, sums, marks);
  else if (wide)
    refine(&of, false, count, sums, marks);
  /* An estimate's underflow matters where zero or a sign is lacking. */
  for (int i = 0; i < (format->has_zero && format->has_sign ? 0 : count); i++)
    marks[i] = LP_MARK_UNPROVEN;
}

LP_CLONES void lp_fast_curve(const lp_plan *plan, lp_tile *tile, lp_sink sink) {
  const lp_sum_rule rule = lp_sum_rule_of_estimates(plan);
  const int count = tile->count;
  lp_sums sums;
  sums.rule = &rule;
  tile->sums = &sums;
  _Alignas(64) double factors[2][LP_TILE];
  for (int i = 0; i < plan->formula->factor_count; i++)
    lp_tile_read(&plan->factors[i].by_result, tile->first, count, factors[i]);
  lp_fast_estimate_curve(plan, count, factors[0], factors[1], &sums, tile->marks);
  lp_sums_round_estimates(&sums, count, tile->codes, tile->marks);
  const uint64_t negative_zero =
      plan->constants.curve->is_slope ? lp_format_negative_zero(plan->result.format) : 0;
  for (int i = 0; i < count; i++) {
    tile->marks[i] = tile->marks[i] ? LP_MARK_UNPROVEN : 0;
    tile->codes[i] = tile->codes[i] == negative_zero ? 0 : tile->codes[i];
  }
  sink.take(sink.context, tile);
}
