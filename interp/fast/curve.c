/* Transcendental functions with a bound on the error. plain/curve.c is the definition. */
#include "fast.h"
#include "wide_curve.h"

#include <string.h>

/* The estimates' own error decides nothing this near a limit on a gradient's steps. */
static const double LIMIT_MARGIN = 0x1p-20;

/* A function's radius is unit * (|value| + constant + min(|x|, most_scale)) + underflow. */
typedef struct radii {
  double unit, constant, most_scale, underflow;
} radii;

static radii radii_of(const lp_plan *plan) {
  const lp_allowance allowance = lp_plan_allowance(plan);
  const lp_absolute_term term = plan->constants.curve->term;
  return (radii){2 * allowance.unit, term == LP_UNIT_TERM, term == LP_TERM_OF_X ? INFINITY : 0,
                 allowance.underflow};
}

LP_INLINE void bound_values(const lp_plan *plan, int count, const double *restrict x,
                            lp_sums *restrict sums, uint64_t *restrict marks) {
  const radii of = radii_of(plan);
  const double lowest = plan->constants.curve->term == LP_TERM_OF_X ? -INFINITY : NAN;
  for (int i = 0; i < count; i++) {
    const double scale = fabs(x[i]) < of.most_scale ? fabs(x[i]) : of.most_scale;
    sums->radius[i] = of.unit * (fabs(sums->high[i]) + of.constant + scale) + of.underflow;
    marks[i] = x[i] == lowest ? LP_MARK_UNDETERMINED : 0;
  }
}

LP_INLINE void bound_gradients(const lp_plan *plan, int count, const double *restrict at,
                               const double *restrict upstream, const double *restrict slopes,
                               lp_sums *restrict sums, uint64_t *restrict marks) {
  const lp_curve *curve = plan->constants.curve;
  const lp_format *steps = lp_plan_step_format(plan);
  const lp_allowance allowance = lp_plan_allowance(plan);
  const double unit = allowance.unit, underflow = allowance.underflow;
  const double least = 2 * lp_format_least_normal(steps), limit = lp_format_largest(steps) / 8;
  const double constant = curve->term != LP_NO_TERM, lowest = curve->is_inverted ? 0 : -INFINITY;
  const double by_x = curve->term == LP_TERM_OF_X;
  for (int i = 0; i < count; i++) {
    const double g = fabs(upstream[i]), x = by_x * fabs(at[i]), size = fabs(sums->high[i]);
    const double scale = constant + (x < LP_MOST_SLOPE_SCALE ? x : LP_MOST_SLOPE_SCALE);
    const double cubed = x < LP_MOST_CUBED ? x : LP_MOST_CUBED, reach = x > 1 ? x : 1;
    const double per_g = least + allowance.cubic * cubed * cubed * cubed;
    const double greatest = lp_unsigned_max((g > 1 ? g : 1) * reach * reach * reach,
                                            lp_unsigned_max(fabs(slopes[i]), size));
    const uint64_t is_faint = lp_ones_if(g > 0) & lp_ones_if(g < least);
    const uint64_t is_moderate = lp_ones_if(greatest < limit * (1 - LIMIT_MARGIN)) & ~is_faint;
    const uint64_t is_unbounded = lp_ones_if(greatest > limit * (1 + LIMIT_MARGIN)) | is_faint;
    const uint64_t is_number = lp_ones_if(at[i] == at[i]) & lp_ones_if(g == g);
    const uint64_t is_defined =
        lp_ones_if(at[i] > lowest) & lp_ones_if(at[i] < INFINITY) & lp_ones_if(g < INFINITY);
    sums->radius[i] = is_moderate ? unit * (2 * size + g * scale) + underflow + per_g * g : NAN;
    /* A slope that overflows f64 is finite all the same, and times zero is zero. */
    marks[i] = (is_number & ~is_defined & LP_MARK_UNDETERMINED) |
               (is_defined & lp_ones_if(size != size) & LP_MARK_UNPROVEN) |
               (is_defined & is_unbounded & LP_MARK_UNBOUNDED);
  }
}

LP_INLINE void estimate_narrow(const lp_curve *curve, int count, const double *restrict x,
                               const double *restrict g, lp_pairs *restrict y,
                               lp_sums *restrict sums) {
  memset(sums->error, 0, count * sizeof *sums->error);
  curve->estimate(false, count, x, y, sums->error, NULL);
  for (int i = 0; i < (curve->is_inverted ? count : 0); i++)
    y->high[i] = 1 / y->high[i];
  memcpy(sums->high, y->high, count * sizeof *sums->high);
  for (int i = 0; i < (curve->is_slope ? count : 0); i++) {
    sums->high[i] *= g[i];
    sums->error[i] *= fabs(g[i]);
  }
  for (int i = 0; i < count; i++) {
    const double size = fabs(sums->high[i]);
    sums->error[i] = size < INFINITY ? (sums->error[i] + size) * LP_CURVE_ERROR : 0;
    sums->low[i] = -0.0;
  }
}

/* An estimate's underflow matters where zero or a sign is lacking. */
static bool is_served(const lp_format *format) { return format->has_zero && format->has_sign; }

/* It fills `wide` for results in f64. */
LP_CLONES static void estimate(const lp_plan *plan, int count, const double *x, const double *g,
                               lp_wide_curve *restrict wide, lp_sums *restrict sums,
                               uint64_t *restrict marks) {
  const lp_curve *curve = plan->constants.curve;
  const bool is_wide = plan->result.format->bits == 64;
  lp_pairs narrow;
  if (is_wide) {
    lp_wide_curve_estimate(curve, count, x, g, wide);
    lp_wide_curve_flatten(wide, count, sums);
  } else {
    estimate_narrow(curve, count, x, g, &narrow, sums);
  }
  for (int i = 0; i < count; i++)
    sums->below[i] = sums->above[i] = 0;
  if (curve->is_slope)
    bound_gradients(plan, count, x, g, is_wide ? wide->slopes : narrow.high, sums, marks);
  else
    bound_values(plan, count, x, sums, marks);
  for (int i = is_served(plan->result.format) ? count : 0; i < count; i++)
    marks[i] = LP_MARK_UNPROVEN;
}

void lp_fast_estimate_curve(const lp_plan *plan, int count, const double *x, const double *g,
                            lp_sums *sums, uint64_t *marks) {
  lp_wide_curve wide;
  estimate(plan, count, x, g, &wide, sums, marks);
}

/* Gives the wide estimates the elements that the narrow ones left in doubt. It uses up x and g. */
static void try_wide(const lp_plan *plan, double *x, double *g, lp_wide_curve *wide,
                     lp_tile *tile) {
  const lp_curve *curve = plan->constants.curve;
  int places[LP_TILE], count = 0;
  for (int i = 0; i < tile->count; i++) {
    places[count] = i;
    count += (tile->marks[i] & LP_MARK_UNPROVEN) != 0;
  }
  for (int i = 0; i < count; i++) {
    x[i] = x[places[i]];
    g[i] = curve->is_slope ? g[places[i]] : 0;
  }
  _Alignas(64) uint64_t codes[LP_TILE], marks[LP_TILE];
  lp_wide_curve_estimate(curve, count, x, g, wide);
  lp_wide_curve_round(wide, plan->result.format, count, codes, marks);
  for (int i = 0; i < count; i++) {
    tile->codes[places[i]] = codes[i];
    tile->marks[places[i]] = (tile->marks[places[i]] & LP_MARK_UNBOUNDED) | marks[i];
  }
}

LP_CLONES void lp_fast_curve(const lp_plan *plan, lp_tile *tile, lp_sink sink) {
  const lp_sum_rule rule = lp_sum_rule_of_estimates(plan);
  const lp_format *format = plan->result.format;
  const int count = tile->count;
  lp_sums sums;
  lp_wide_curve wide;
  sums.rule = &rule;
  tile->sums = &sums;
  _Alignas(64) double factors[2][LP_TILE];
  _Alignas(64) uint64_t doubts[LP_TILE] = {0};
  lp_tile_read(&plan->factors[0].by_result, tile->first, count, factors[0]);
  if (plan->constants.curve->is_slope)
    lp_tile_read(&plan->factors[1].by_result, tile->first, count, factors[1]);
  estimate(plan, count, factors[0], factors[1], &wide, &sums, tile->marks);
  if (format->bits == 64)
    lp_wide_curve_round(&wide, format, count, tile->codes, doubts);
  else
    lp_sums_round_estimates(&sums, count, tile->codes, doubts);
  for (int i = 0; i < count; i++) {
    const uint64_t has_value = lp_ones_if(!(tile->marks[i] & LP_MARK_UNDETERMINED));
    tile->marks[i] |= has_value & lp_ones_if(doubts[i] != 0) & LP_MARK_UNPROVEN;
    tile->codes[i] &= has_value;
  }
  if (format->bits < 64 && is_served(format) &&
      lp_tile_has_mark(tile->marks, count, LP_MARK_UNPROVEN))
    try_wide(plan, factors[0], factors[1], &wide, tile);
  const uint64_t negative_zero = lp_format_negative_zero(format);
  for (int i = 0; i < (plan->constants.curve->is_slope ? count : 0); i++)
    tile->codes[i] = tile->codes[i] == negative_zero ? 0 : tile->codes[i];
  sink.take(sink.context, tile);
}

/* A result that lies within the radius before any rounding is allowed. The canonical value is off
 * by 2^-24 of itself. The radius's term for underflow, and 2^-10 of the rest, cover the roundings
 * here. */
LP_CLONES bool lp_fast_accept_singles(const lp_plan *plan, int count, const float *restrict x,
                                      const float *restrict results, float *restrict canonical) {
  const radii of = radii_of(plan);
  const float unit = (float)((of.unit - 0x1p-24) * (1 - 0x1p-10));
  const float constant = (float)of.constant, most_scale = (float)of.most_scale;
  _Alignas(64) double arguments[LP_TILE];
  lp_pairs y;
  if (count <= 0)
    return true;
  for (int i = 0; i < count; i++)
    arguments[i] = x[i];
  plan->constants.curve->estimate(false, count, arguments, &y, NULL, NULL);
  uint32_t is_open = 0;
  for (int i = 0; i < count; i++) {
    const float value = canonical[i] = (float)(y.high[i] * (1 + LP_CURVE_ERROR));
    const float scale = constant + (fabsf(x[i]) < most_scale ? fabsf(x[i]) : most_scale);
    const bool is_near = fabsf(results[i] - value) < unit * fabsf(value) + unit * scale;
    is_open |=
        ((float)(y.high[i] * (1 - LP_CURVE_ERROR)) != value) | !((results[i] == value) | is_near);
  }
  return !is_open;
}
