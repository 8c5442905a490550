/* Brings scales, alpha and an addend into the fast sums. plain/scaled.c is the definition. */
#include "scaled.h"

#include "fast.h"

#include <string.h>

/* What a factor adds to a gain and to a floor. Neither is used if a factor is not finite. */
LP_INLINE double gain_of(double value) { return lp_unsigned_max(fabs(value), 1); }

LP_INLINE double floor_of(double value) { return lp_unsigned_min(lp_grain_of_finite(value), 1); }

/* Infinite if the value may be flushed, and otherwise 0. */
LP_INLINE double flushed_gain(double value, double threshold) {
  const uint64_t bits = lp_to_bits(fabs(value));
  return lp_from_bits(lp_to_bits(INFINITY) & lp_ones_if(bits != 0) &
                      lp_ones_if(fabs(value) < threshold));
}

static double flushing_threshold(const lp_plan *plan, const lp_tensor *tensor) {
  return tensor ? lp_flush_limit(&tensor->format, lp_plan_flushes(plan, &tensor->format)) : 0;
}

void lp_scaled_attach(lp_scaled *scaled, lp_sum_rule *rule) {
  const lp_plan *plan = rule->plan;
  if (!plan->scaling.is_scaled)
    return;
  rule->scaled = scaled;
  scaled->by = lp_plan_multipliers(plan);
  const lp_multipliers by = scaled->by;
  rule->keeps_specials &= by.alpha != 0 && fabs(by.alpha * by.out_scale) < LP_HUGE &&
                          fabs(by.beta * by.out_scale) < LP_HUGE;
  for (int side = 0; side < 2 && plan->scaling.has_scales && plan->term_count; side++) {
    const lp_view all = lp_view_of(plan->tensors[LP_SCALES + side], plan->data[LP_SCALES + side]);
    scaled->scales[side] = lp_view_at(all.format, all.data, all.offset);
    scaled->steps[side][side] =
        lp_view_position(&all, plan->scaling.blocks[side].counts[1]) - all.offset;
    scaled->steps[side][!side] = lp_view_position(&all, 1) - all.offset;
  }
}

/* ---- Scales ---- */

/* Gives each term `width` scales, of which those past `lines` repeat the last. */
LP_INLINE void load_scales(const lp_sum_rule *rule, int side, int64_t line, int lines, int width,
                           int64_t term, int count, double *restrict scales) {
  const int64_t *lengths = rule->plan->scaling.blocks[side].lengths;
  const int64_t *steps = rule->scaled->steps[side], across = lengths[side], along = lengths[!side];
  int64_t places[LP_STRIP], last = 0;
  for (int64_t i = 0, within = line % across; i < width; i++, within++) {
    if (within == across && i < lines) {
      within = 0;
      last++;
    }
    places[i] = last;
  }
  lp_view view = rule->scaled->scales[side];
  view.offset += line / across * steps[0] + term / along * steps[1];
  lp_view_append(&view, (term % along + count - 1) / along + 1, steps[1]);
  lp_view_append(&view, last + 1, steps[0]);
  _Alignas(64) double blocks[LP_STRIP * LP_TILE];
  for (int64_t at = 0; at < view.count; at += LP_TILE)
    lp_tile_read(&view, at, (int)lp_min(view.count - at, LP_TILE), blocks + at);

  const double *block = blocks;
  for (int64_t at = 0, end = along - term % along; at < count; end += along, block += last + 1) {
    double own[LP_STRIP];
    for (int i = 0; i < width; i++)
      own[i] = block[places[i]];
    for (; at < lp_min(end, count); at++)
      memcpy(scales + at * width, own, width * sizeof *own);
  }
}

LP_CLONES void lp_scaled_load(const lp_sum_rule *rule, int side, int64_t line, int64_t term,
                              int count, double *scales) {
  load_scales(rule, side, line, 1, 1, term, count, scales);
}

LP_CLONES void lp_scaled_load_strip(const lp_sum_rule *rule, int side, int64_t line, int lines,
                                    int64_t term, int count, double *scales) {
  load_scales(rule, side, line, lines, LP_STRIP, term, count, scales);
}

/* ---- Gains and floors ---- */

void lp_reach_start(lp_reach *reach) {
  for (int i = 0; i < LP_STRIP; i++)
    reach->gains[0][i] = reach->gains[1][i] = reach->floors[0][i] = reach->floors[1][i] = 1;
}

LP_CLONES void lp_reach_take(lp_reach *restrict reach, const lp_plan *plan, int side, int depth,
                             const double *restrict values, const double *restrict scales) {
  for (int at = 0; at < depth * LP_STRIP; at += LP_STRIP)
#pragma omp simd
    for (int i = 0; i < LP_STRIP; i++) {
      reach->gains[0][i] = lp_unsigned_max(reach->gains[0][i], gain_of(values[at + i]));
      reach->floors[0][i] =
          lp_unsigned_min(reach->floors[0][i], lp_grain_of_finite(values[at + i]));
    }
  if (!plan->scaling.has_scales)
    return;
  const double threshold = flushing_threshold(plan, plan->tensors[LP_SCALES + side]);
  for (int at = 0; at < depth * LP_STRIP; at += LP_STRIP)
#pragma omp simd
    for (int i = 0; i < LP_STRIP; i++) {
      const double scale = scales[at + i],
                   gain = lp_unsigned_max(gain_of(scale), flushed_gain(scale, threshold));
      const uint64_t is_used = lp_ones_if(values[at + i] != 0);
      const double grain = lp_grain_of_finite(lp_from_bits(lp_to_bits(scale) & is_used));
      reach->gains[1][i] = lp_unsigned_max(reach->gains[1][i], gain);
      reach->floors[1][i] = lp_unsigned_min(reach->floors[1][i], grain);
    }
}

/* Deals one line's terms out as if they were a strip's, and gathers all in the first place. */
static void measure_line(const lp_sum_rule *rule, int side, int64_t index, lp_reach *reach) {
  const lp_plan *plan = rule->plan;
  lp_reach_start(reach);
  for (int64_t term = 0; term < plan->term_count; term += LP_TILE) {
    _Alignas(64) double values[LP_TILE + LP_STRIP], scales[LP_TILE + LP_STRIP];
    const int count = (int)lp_min(plan->term_count - term, LP_TILE);
    lp_fast_read_terms(rule, side, index, term, count, values, scales);
    for (int i = count; i < count + LP_STRIP; i++)
      values[i] = scales[i] = 0;
    lp_reach_take(reach, plan, side, (count - 1) / LP_STRIP + 1, values, scales);
  }
  for (int kind = 0; kind < 2; kind++)
    for (int i = 1; i < LP_STRIP; i++) {
      reach->gains[kind][0] = lp_unsigned_max(reach->gains[kind][0], reach->gains[kind][i]);
      reach->floors[kind][0] = lp_unsigned_min(reach->floors[kind][0], reach->floors[kind][i]);
    }
}

void lp_scaled_measure(lp_sums *sums, int64_t first, int count) {
  lp_reach x, y;
  for (int i = 0; i < count; i++) {
    if (i == 0 || (first + i) % sums->rule->plan->columns == 0)
      measure_line(sums->rule, 0, first + i, &x);
    measure_line(sums->rule, 1, first + i, &y);
    sums->gain[i] = x.gains[0][0] * x.gains[1][0] * y.gains[0][0] * y.gains[1][0];
    sums->floor[i] = x.floors[0][0] * x.floors[1][0] * y.floors[0][0] * y.floors[1][0];
  }
}

/* ---- Multipliers and the addend ---- */

LP_INLINE void extend_reach(lp_sums *restrict sums, int count, const double *restrict addends) {
  const lp_plan *plan = sums->rule->plan;
  const lp_multipliers by = sums->rule->scaled->by;
  /* The lines do not tell of the scales of an empty sum. */
  const bool is_unknown = plan->scaling.has_scales && plan->term_count == 0;
  const double gain = is_unknown ? INFINITY : gain_of(by.alpha) * gain_of(by.out_scale);
  const double floor = floor_of(by.alpha) * floor_of(by.out_scale);
  for (int i = 0; i < count; i++) {
    sums->gain[i] *= gain;
    sums->floor[i] *= floor;
  }
  const double threshold = flushing_threshold(plan, plan->scaling.addend);
  const double added_gain = gain_of(by.beta) * gain_of(by.out_scale);
  const double added_floor = floor_of(by.beta) * floor_of(by.out_scale);
  for (int i = 0; i < (plan->scaling.addend ? count : 0); i++) {
    double own =
        lp_unsigned_max(gain_of(addends[i]) * added_gain, flushed_gain(addends[i], threshold));
    sums->gain[i] = lp_unsigned_max(own, sums->gain[i]);
    sums->floor[i] = lp_unsigned_min(sums->floor[i], floor_of(addends[i]) * added_floor);
  }
}

LP_CLONES void lp_scaled_finish(lp_sums *sums, int64_t first, int count) {
  const lp_sum_rule *rule = sums->rule;
  const lp_product_scaling *scaling = &rule->plan->scaling;
  _Alignas(64) double addends[LP_TILE];
  if (scaling->addend)
    lp_tile_read(&scaling->addends, first, count, addends);
  else
    memset(addends, 0, count * sizeof *addends);
  extend_reach(sums, count, addends);
  sums->has_huge |= lp_has_huge(addends, count);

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
    const double own = sums->grain[i] * factor_grain,
                 added = lp_grain_of(addends[i]) * weight_grain;
    const double grain = own < added ? own : added;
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
