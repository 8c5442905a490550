/* Transcendental functions in f64, with a bound on the error. plain/curve.c is the definition. */
#include "fast.h"

#include <string.h>

typedef struct curve_tile {
  _Alignas(64) double x[LP_TILE];
  double g[LP_TILE], slopes[LP_TILE], sizes[LP_TILE];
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
    double size = fabs(sums->high[i]), x = fabs(of->x[i]);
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
    double g = fabs(of->g[i]), x = by_x * fabs(of->x[i]), slope = fabs(of->slopes[i]);
    double value = of->g[i] * of->slopes[i], size = fabs(value), reach = x > 1 ? x : 1;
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

LP_CLONES void lp_fast_curve(const lp_plan *plan, lp_tile *tile, lp_sink sink) {
  const lp_sum_rule rule = lp_sum_rule_of_estimates(plan);
  lp_sums storage, *sums = &storage;
  sums->rule = &rule;
  tile->sums = sums;
  const lp_curve *curve = plan->constants.curve;
  const lp_format *format = plan->result.format;
  const int count = tile->count;
  curve_tile of;
  lp_view_load(&plan->factors[0].by_result, tile->first, count, tile->codes);
  lp_tile_decode(format, count, tile->codes, of.x);
  memset(of.sizes, 0, count * sizeof *of.sizes);
  curve->estimate(count, of.x, curve->is_slope ? of.slopes : sums->high, of.sizes);
  if (curve->is_slope) {
    lp_view_load(&plan->factors[1].by_result, tile->first, count, tile->codes);
    lp_tile_decode(plan->factors[1].by_result.format, count, tile->codes, of.g);
    for (int i = 0; i < (curve->is_inverted ? count : 0); i++)
      of.slopes[i] = 1 / of.slopes[i];
    bound_gradients(plan, &of, count, sums, tile->marks);
  } else {
    bound_values(plan, &of, count, sums, tile->marks);
  }
  /* An estimate cannot round an f64, and its underflow matters where zero or a sign is lacking. */
  const uint64_t unproven =
      format->bits == 64 || !format->has_zero || !format->has_sign ? LP_MARK_UNPROVEN : 0;
  for (int i = 0; i < count; i++) {
    sums->low[i] = -0.0;
    sums->below[i] = sums->above[i] = 0;
  }
  lp_sums_round_estimates(sums, count, tile->codes, tile->marks);
  const uint64_t negative_zero = curve->is_slope ? lp_format_negative_zero(format) : 0;
  for (int i = 0; i < count; i++) {
    tile->marks[i] = tile->marks[i] ? LP_MARK_UNPROVEN : unproven;
    tile->codes[i] = tile->codes[i] == negative_zero ? 0 : tile->codes[i];
  }
  sink.take(sink.context, tile);
}
