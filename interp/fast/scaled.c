/* Brings scales, alpha and an addend into the fast sums. plain/scaled.c is the definition. */
#include "scaled.h"

#include "fast.h"

#include <stdlib.h>

LP_INLINE double least(double a, double b) { return a < b ? a : b; }

/* What a factor adds to a gain and to a floor. */
LP_INLINE double gain_of(double value) {
  return ((fabs(value) > 1) & (fabs(value) < INFINITY)) ? fabs(value) : 1;
}

LP_INLINE double floor_of(double value) { return least(lp_grain_of(value), 1); }

LP_INLINE bool may_be_flushed(double value, double threshold) {
  return (value != 0) & (fabs(value) < threshold);
}

static double flushing_threshold(const lp_plan *plan, const lp_tensor *tensor) {
  return tensor && lp_plan_flushes(plan, &tensor->format) ? lp_format_least_normal(&tensor->format)
                                                          : 0;
}

LP_CLONES void lp_scaled_load(const lp_sum_rule *rule, int side, int64_t line, int64_t term,
                              bool along_terms, int count, double *restrict scales) {
  const lp_blocks *blocks = &rule->plan->scaling.blocks[side];
  const int axis = along_terms ? !side : side;
  const int64_t length = blocks->lengths[axis], step = axis ? 1 : blocks->counts[1];
  const double *scale = rule->scaled->scales[side] + lp_scale_number(blocks, side, line, term);
  int64_t rest = length - (along_terms ? term : line) % length;
  for (int i = 0; i < (length == 1 ? count : 0); i++)
    scales[i] = scale[i * step];
  for (int at = 0; length > 1 && at < count; at += (int)rest, rest = length, scale += step) {
    rest = lp_min(rest, count - at);
    for (int i = 0; i < rest; i++)
      scales[at + i] = *scale;
  }
}

/* Doubles that are not negative are ordered as their bits are, and integer reductions vectorise. */
LP_CLONES static void measure_line(const lp_sum_rule *rule, int side, int64_t line, double *gain,
                                   double *floor) {
  const lp_plan *plan = rule->plan;
  const bool has_scales = plan->scaling.has_scales;
  const double threshold =
      has_scales ? flushing_threshold(plan, plan->tensors[LP_SCALES + side]) : 0;
  lp_view view = plan->factors[side].by_term;
  view.offset =
      lp_view_position(&plan->factors[side].by_result, side ? line : line * plan->columns);
  const int64_t one = (int64_t)lp_to_bits(1);
  int64_t value_gain = one, value_floor = one, scale_gain = one, scale_floor = one;
  for (int64_t term = 0; term < plan->term_count; term += LP_TILE) {
    _Alignas(64) double values[LP_TILE], scales[LP_TILE] = {0};
    const int count = (int)lp_min(plan->term_count - term, LP_TILE);
    lp_tile_read(&view, term, count, values);
    for (int i = 0; i < count; i++) {
      value_gain = lp_max(value_gain, (int64_t)lp_to_bits(gain_of(values[i])));
      value_floor = lp_min(value_floor, (int64_t)lp_to_bits(floor_of(values[i])));
    }
    if (!has_scales)
      continue;
    lp_scaled_load(rule, side, line, term, true, count, scales);
    for (int i = 0; i < count; i++) {
      double own = may_be_flushed(scales[i], threshold) ? INFINITY : gain_of(scales[i]);
      scale_gain = lp_max(scale_gain, (int64_t)lp_to_bits(own));
      scale_floor =
          lp_min(scale_floor, (int64_t)lp_to_bits(values[i] != 0 ? floor_of(scales[i]) : 1));
    }
  }
  *gain = lp_from_bits(value_gain) * lp_from_bits(scale_gain);
  *floor = lp_from_bits(value_floor) * lp_from_bits(scale_floor);
}

void lp_scaled_open(lp_scaled *scaled, lp_sum_rule *rule) {
  const lp_plan *plan = rule->plan;
  *scaled = (lp_scaled){0};
  if (!plan->scaling.is_scaled)
    return;
  rule->scaled = scaled;
  scaled->by = lp_plan_multipliers(plan);
  rule->fits_double &= scaled->by.alpha != 0 && isfinite(scaled->by.alpha * scaled->by.out_scale) &&
                       (!plan->scaling.addend || plan->scaling.addend->format.bits <= 32);
  for (int side = 0; side < 2 && !plan->is_integer; side++) {
    int64_t lines = side ? plan->columns : plan->rows;
    if (plan->scaling.has_scales)
      scaled->scales[side] = lp_plan_read_all(plan, LP_SCALES + side);
    scaled->gains[side] = malloc(2 * lines * sizeof(double));
    scaled->floors[side] = scaled->gains[side] + lines;
#pragma omp parallel for if (lines * plan->term_count >= LP_PARALLEL_WORK)
    for (int64_t line = 0; line < lines; line++)
      measure_line(rule, side, line, &scaled->gains[side][line], &scaled->floors[side][line]);
  }
}

void lp_scaled_close(lp_scaled *scaled) {
  for (int side = 0; side < 2; side++) {
    free(scaled->scales[side]);
    free(scaled->gains[side]);
  }
}

LP_INLINE void find_reach(lp_sums *restrict sums, int64_t first, int count,
                          const double *restrict addends) {
  const lp_plan *plan = sums->rule->plan;
  const lp_scaled *scaled = sums->rule->scaled;
  const lp_multipliers by = scaled->by;
  /* The lines do not tell of the scales of an empty sum. */
  const bool is_unknown = plan->scaling.has_scales && plan->term_count == 0;
  const double gain = is_unknown ? INFINITY : gain_of(by.alpha) * gain_of(by.out_scale);
  const double floor = floor_of(by.alpha) * floor_of(by.out_scale);
  for (int at = 0, length; at < count; at += length) {
    int64_t row = (first + at) / plan->columns, column = (first + at) % plan->columns;
    const double row_gain = gain * scaled->gains[0][row],
                 row_floor = floor * scaled->floors[0][row];
    const double *gains = scaled->gains[1] + column, *floors = scaled->floors[1] + column;
    length = (int)lp_min(count - at, plan->columns - column);
    for (int i = 0; i < length; i++) {
      sums->gain[at + i] = row_gain * gains[i];
      sums->floor[at + i] = row_floor * floors[i];
    }
  }
  const double threshold = flushing_threshold(plan, plan->scaling.addend);
  const double added_gain = gain_of(by.beta) * gain_of(by.out_scale);
  const double added_floor = floor_of(by.beta) * floor_of(by.out_scale);
  for (int i = 0; i < (plan->scaling.addend ? count : 0); i++) {
    double own =
        may_be_flushed(addends[i], threshold) ? INFINITY : gain_of(addends[i]) * added_gain;
    sums->gain[i] = own > sums->gain[i] ? own : sums->gain[i];
    sums->floor[i] = least(sums->floor[i], floor_of(addends[i]) * added_floor);
  }
}

LP_CLONES void lp_scaled_finish(lp_sums *sums, int64_t first, int count) {
  const lp_sum_rule *rule = sums->rule;
  const lp_product_scaling *scaling = &rule->plan->scaling;
  _Alignas(64) double addends[LP_TILE] = {0};
  if (scaling->addend)
    lp_tile_read(&scaling->addends, first, count, addends);
  find_reach(sums, first, count, addends);

  const lp_multipliers by = rule->scaled->by;
  const double factor = by.alpha * by.out_scale, size = fabs(factor),
               weight = by.beta * by.out_scale;
  const double factor_grain = lp_grain_of(factor), weight_grain = lp_grain_of(weight);
  /* 1 and 0 pick without a select on a condition that never changes. */
  const double keeps = factor < 0 ? 0 : size, turns = size - keeps;
  for (int i = 0; i < count; i++) {
    double product = sums->high[i] * factor, addend = addends[i] * weight, rest;
    double parts[] = {fma(sums->high[i], factor, -product), sums->low[i] * factor,
                      fma(addends[i], weight, -addend)};
    sums->high[i] = lp_two_sum(product, addend, &rest);
    sums->low[i] = rest + parts[0] + parts[1] + parts[2];

    double positive = sums->positive[i], negative = sums->negative[i];
    sums->positive[i] = positive * keeps + negative * turns + (addend > 0 ? addend : 0);
    sums->negative[i] = negative * keeps + positive * turns - (addend < 0 ? addend : 0);
    bool is_regular = (sums->grain[i] >= LP_LEAST_GRAIN) & (positive + negative < 0x1p1020) &
                      (sums->error[i] < INFINITY) & (fabs(product + addend) < INFINITY);
    double grain = least(sums->grain[i] * factor_grain, lp_grain_of(addends[i]) * weight_grain);
    sums->grain[i] = is_regular ? grain : 0;
    /* The small parts are multiples of the grain, so they add exactly while they are few of it. */
    double small = fabs(rest) + fabs(parts[0]) + fabs(parts[1]) + fabs(parts[2]);
    sums->error[i] =
        sums->error[i] * size * (1 + 0x1p-50) + (small < grain * 0x1p52 ? 0 : small * 0x1p-50);
  }
  for (int i = 0; i < (rule->is_shifted ? count : 0); i++) {
    double below = sums->below[i], above = sums->above[i];
    sums->below[i] = below * keeps + above * turns;
    sums->above[i] = above * keeps + below * turns;
  }
}

static int bits_of(double whole) { return whole == 0 ? 0 : ilogb(whole) + 1; }

int lp_scaled_finish_integers(const lp_sum_rule *rule, int64_t first, int count, int bits,
                              uint64_t *totals) {
  const lp_product_scaling *scaling = &rule->plan->scaling;
  _Alignas(64) uint64_t addends[LP_TILE] = {0};
  if (scaling->addend) {
    lp_view_load(&scaling->addends, first, count, addends);
    lp_tile_extend(scaling->addends.format, count, addends);
  }
  const uint64_t alpha = (int64_t)scaling->alpha, beta = (int64_t)scaling->beta;
  for (int i = 0; i < count; i++)
    totals[i] = totals[i] * alpha + addends[i] * beta;
  return 1 + (int)lp_max(bits + bits_of(scaling->alpha),
                         rule->plan->result.format->bits + bits_of(scaling->beta));
}
