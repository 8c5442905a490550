/* Quantization's canonical values, a tile at a time. A result that differs from them is weighed
 * with steps.c's ranges, or goes to plain/quantization.c together with the maxima found here. */
#include "fast.h"
#include "plain/plain.h"
#include "slabs.h"
#include "steps.h"

#include <stdlib.h>
#include <string.h>

/* A scale's work, in elements. */
enum { SCALE_COST = 4 };

typedef struct walk {
  lp_plan plan; /* first, so that a tile's `deferred` leads here */
  lp_sink sink;
  lp_view x;
  double tensor_scale;
  lp_slab slab;
  double *maxima;
  double *scales;   /* given or canonical */
  double *returned; /* the back end's, if it found others */
} walk;

/* Leaves room for three values of each of a slab's blocks, and calls `take` for each slab. */
static void walk_slabs(const lp_plan *plan, lp_sink sink, void (*take)(walk *at)) {
  const lp_quantization *how = &plan->quantization;
  walk at = {*plan, sink, lp_view_of(plan->tensors[0], plan->data[0]),
             lp_plan_scalar(plan, how->tensor_scale), .slab = {.blocks = &how->blocks}};
  while (lp_slab_next(&at.slab)) {
    at.maxima = at.maxima ? at.maxima : malloc(3 * at.slab.block_count * sizeof *at.maxima);
    at.scales = at.maxima + at.slab.block_count;
    at.returned = NULL;
    if (how->scales == LP_UPSTREAM) {
      lp_slab_find_maxima(&at.slab, &at.x, at.maxima);
      at.plan.quantization.maxima = at.maxima;
      at.plan.quantization.first_block = at.slab.first_block;
    }
    take(&at);
  }
  free(at.maxima);
}

/* Rounds values over scale * factor, which is exact in f64. A divisor that is not positive and
 * finite leaves its element undetermined. */
LP_CLONES static void divide(const lp_format *format, lp_rounding rounding, int count,
                             const double *restrict values, const double *restrict scales,
                             double factor, uint64_t *restrict codes, uint64_t *restrict marks) {
  _Alignas(64) double high[LP_TILE], low[LP_TILE];
  for (int i = 0; i < count; i++) {
    double divisor = scales[i] * factor;
    high[i] = values[i] / divisor;
    /* The remainder's sign is all that the rounding needs. */
    double rest = fma(-high[i], divisor, values[i]);
    low[i] = fabs(rest) > 0 ? copysign(high[i] * 0x1p-60, rest) : -0.0;
    marks[i] = ((scales[i] > 0) & (factor > 0) & (divisor < INFINITY)) ? 0 : LP_MARK_UNDETERMINED;
  }
  if (count > 0)
    lp_tile_round_pairs(format, rounding, count, high, low, codes, marks);
  for (int i = 0; i < count; i++)
    codes[i] = marks[i] ? 0 : codes[i];
}

LP_CLONES static void multiply(const lp_plan *plan, const double *restrict values,
                               const double *restrict scales, double factor, lp_tile *tile) {
  _Alignas(64) double high[LP_TILE], low[LP_TILE];
  const int count = tile->count;
  for (int i = 0; i < count; i++) {
    double scaled = values[i] * scales[i];
    high[i] = scaled * factor;
    double rest = fma(scaled, factor, -high[i]);
    low[i] = fabs(rest) > 0 ? rest : -0.0;
    tile->marks[i] = 0;
  }
  if (count > 0)
    lp_tile_round_pairs(plan->result.format, plan->constants.rounding, count, high, low,
                        tile->codes, tile->marks);
}

/* ---- Scales ---- */

/* No range of scales holds -0. */
LP_INLINE uint64_t holds_scale(const lp_ranges *range, int i, double scale) {
  return lp_ones_if(scale >= range->low[i]) & lp_ones_if(scale <= range->high[i]) &
         lp_ones_if((int64_t)lp_to_bits(scale) >= 0);
}

/* An amax or a given scale below this may be flushed, which leaves its block undetermined. */
static double flush_limit_of(const lp_plan *plan, int tensor) {
  const lp_format *format = &plan->tensors[tensor]->format;
  return lp_flush_limit(format, lp_plan_flushes(plan, format));
}

LP_INLINE uint64_t is_flushed(double value, double limit) {
  return lp_ones_if(value != 0) & lp_ones_if(fabs(value) < limit);
}

static const double *maxima_of(const lp_plan *plan, const lp_tile *scales) {
  return plan->quantization.maxima + (scales->first - plan->quantization.first_block);
}

static void find_scales(const walk *at, int64_t from, int count, lp_tile *tile) {
  const lp_plan *plan = &at->plan;
  const lp_quantization *how = &plan->quantization;
  const lp_format *format = plan->call.result_formats[1];
  lp_tile_start(tile, at->slab.first_block + from, count, NULL);
  const double largest = lp_scale_divisor(how);
  const double least = format->has_zero ? 0 : LP_LEAST_SCALE;
  _Alignas(64) double maxima[LP_TILE], divisors[LP_TILE];
  for (int i = 0; i < tile->count; i++) {
    double maximum = at->maxima[from + i];
    maxima[i] = maximum == 0 ? least : maximum;
    divisors[i] = maximum == INFINITY ? 0 : largest;
  }
  divide(format, lp_scale_rounding(how->rule), tile->count, maxima, divisors, at->tensor_scale,
         tile->codes, tile->marks);
}

LP_CLONES static bool weigh_scales(const lp_plan *plan, const lp_tile *tile,
                                   const uint64_t *results, lp_verdicts *restrict verdicts) {
  const uint64_t padding = (1ULL << plan->result.format->padding_bits) - 1;
  const int count = tile->count;
  lp_ranges scales[2];
  _Alignas(64) uint64_t is_doubtful[LP_TILE] = {0};
  const double *maxima = maxima_of(plan, tile), limit = flush_limit_of(plan, 0);
  lp_fast_range_scales(plan, count, maxima, scales, is_doubtful);
  lp_verdicts_start(verdicts, plan, count, results);
  for (int i = 0; i < count; i++) {
    const uint64_t is_clear = ~is_doubtful[i] & lp_ones_if(!(results[i] & padding));
    verdicts->is_right[i] = is_clear & holds_scale(&scales[LP_INNER], i, verdicts->values[i]);
    verdicts->is_undetermined[i] = is_flushed(maxima[i], limit);
    verdicts->is_wrong[i] = is_clear & ~holds_scale(&scales[LP_OUTER], i, verdicts->values[i]);
  }
  return true;
}

LP_CLONES static void count_scales(const lp_plan *plan, const lp_tile *tile,
                                   uint64_t *restrict counts) {
  const int count = tile->count;
  lp_ranges scales[2];
  _Alignas(64) uint64_t is_doubtful[LP_TILE] = {0};
  lp_fast_range_scales(plan, count, maxima_of(plan, tile), scales, is_doubtful);
  for (int i = 0; i < count; i++)
    counts[i] = ~is_doubtful[i] & lp_ranges_count(scales, i);
}

static void take_scales(const void *context, int64_t from, int count) {
  const walk *at = context;
  lp_tile tile;
  find_scales(at, from, count, &tile);
  tile.deferred = &at->plan;
  tile.weigh = weigh_scales;
  tile.count_values = count_scales;
  at->sink.take(at->sink.context, &tile);
}

static void take_slab_of_scales(walk *at) {
  lp_share(at->slab.block_count, LP_TILE, SCALE_COST, take_scales, at);
}

void lp_fast_scales(const lp_plan *plan, lp_sink sink) {
  walk_slabs(plan, sink, take_slab_of_scales);
}

/* NaN stands for a scale that is undetermined. */
static void keep_scales(const void *context, int64_t from, int count) {
  const walk *at = context;
  double *scales = at->scales + from;
  lp_tile tile;
  find_scales(at, from, count, &tile);
  lp_tile_decode(at->plan.call.result_formats[1], count, tile.codes, scales);
  for (int i = 0; i < count; i++)
    scales[i] = tile.marks[i] ? NAN : scales[i];
}

/* ---- Elements ---- */

/* Under a scale of zero that `quantize` found, the values are zero. */
LP_CLONES static void clear_unscaled(int count, double *restrict values, double *restrict scales) {
  for (int i = 0; i < count; i++) {
    values[i] = scales[i] == 0 ? 0 : values[i];
    scales[i] = scales[i] == 0 ? 1 : scales[i];
  }
}

static void divide_tile(const walk *at, const double *of_block, const double *x, lp_tile *tile) {
  const lp_plan *plan = &at->plan;
  _Alignas(64) double values[LP_TILE], scales[LP_TILE];
  memcpy(values, x, tile->count * sizeof *values);
  lp_slab_spread(&at->slab, of_block, tile->first, tile->count, scales);
  if (plan->quantization.rule == LP_SCALE_NEAREST)
    clear_unscaled(tile->count, values, scales);
  divide(plan->result.format, plan->constants.rounding, tile->count, values, scales,
         at->tensor_scale, tile->codes, tile->marks);
}

typedef struct elements {
  lp_ranges ranges[2];           /* before the last rounding, by lp_side */
  uint64_t is_doubtful[LP_TILE]; /* those do not hold */
  uint64_t is_blank[LP_TILE];    /* its whole block is zero */
  uint64_t is_free[LP_TILE];     /* a scale of zero is allowed, and with it every finite value */
  uint64_t is_undetermined[LP_TILE];
} elements;

/* Scales that `quantize` finds are the back end's if they are allowed, or any that are allowed if
 * they are hidden. */
LP_CLONES static void find_ranges(const walk *at, const lp_tile *tile, elements *restrict found) {
  const lp_plan *plan = &at->plan;
  const bool finds = plan->quantization.maxima, is_hidden = finds && !plan->has_second_result;
  const int count = tile->count;
  _Alignas(64) double values[LP_TILE], scales[LP_TILE], maxima[LP_TILE];
  lp_ranges ends[2], other;
  lp_tile_read(&at->x, tile->first, count, values);
  lp_slab_spread(&at->slab, at->returned ? at->returned : at->scales, tile->first, count, scales);
  for (int i = 0; i < count; i++)
    found->is_doubtful[i] = found->is_blank[i] = found->is_free[i] = 0;
  if (finds) {
    /* The values of scales do not show their padding. */
    const uint64_t is_padded = lp_ones_if(plan->call.result_formats[1]->padding_bits);
    const double *least = is_hidden ? ends[LP_INNER].low : scales;
    lp_slab_spread(&at->slab, at->maxima, tile->first, count, maxima);
    lp_fast_range_scales(plan, count, maxima, ends, found->is_doubtful);
    for (int i = 0; i < count; i++) {
      found->is_blank[i] = lp_ones_if(maxima[i] == 0);
      found->is_doubtful[i] |=
          is_padded | found->is_blank[i] | ~holds_scale(&ends[LP_INNER], i, scales[i]);
      found->is_free[i] = ~found->is_doubtful[i] & lp_ones_if(least[i] == 0);
    }
  }
  const double limit = flush_limit_of(plan, finds ? 0 : plan->quantization.scales);
  for (int i = 0; i < count; i++)
    found->is_undetermined[i] = is_flushed((finds ? maxima : scales)[i], limit);
  for (lp_side side = LP_INNER; side <= LP_OUTER; side++) {
    const double *low = is_hidden ? ends[side].low : scales;
    const double *high = is_hidden ? ends[side].high : scales;
    lp_fast_range_steps(plan, side, count, values, low, high, finds ? maxima : NULL,
                        &found->ranges[side], found->is_doubtful);
    if (!is_hidden)
      continue;
    lp_fast_range_steps(plan, side, count, values, high, low, maxima, &other, found->is_doubtful);
    lp_ranges_include(count, other.low, other.high, &found->ranges[side]);
  }
}

/* With hidden scales, the other end of their range may leave a free element undetermined. */
LP_CLONES static bool weigh(const lp_plan *plan, const lp_tile *tile, const uint64_t *results,
                            lp_verdicts *restrict verdicts) {
  const uint64_t padding = (1ULL << plan->result.format->padding_bits) - 1;
  const uint64_t allows_zeros = lp_ones_if(plan->quantization.rule == LP_SCALE_NEAREST);
  const uint64_t has_one_scale = lp_ones_if(plan->has_second_result);
  const int count = tile->count;
  elements found;
  _Alignas(64) uint64_t all[LP_TILE];
  memset(all, UINT8_MAX, sizeof all);
  find_ranges((const walk *)plan, tile, &found);
  lp_verdicts_start(verdicts, plan, count, results);
  lp_ranges_accept(plan, count, &found.ranges[LP_INNER], all, all, verdicts);
  lp_ranges_refute(plan, count, &found.ranges[LP_OUTER], found.is_doubtful, verdicts);
  for (int i = 0; i < count; i++) {
    const double size = fabs(verdicts->values[i]);
    const uint64_t is_canonical = lp_ones_if(results[i] == tile->codes[i]);
    verdicts->is_undetermined[i] = found.is_undetermined[i] & ~is_canonical;
    verdicts->is_right[i] |= found.is_undetermined[i] & is_canonical;
    verdicts->is_right[i] |= lp_ones_if(!(results[i] & padding)) &
                             ((found.is_blank[i] & allows_zeros & lp_ones_if(size == 0)) |
                              (found.is_free[i] & has_one_scale & lp_ones_if(size < INFINITY)));
  }
  return true;
}

/* An element that may stay unrounded has one value only if it needs no rounding. */
LP_CLONES static void count_values(const lp_plan *plan, const lp_tile *tile,
                                   uint64_t *restrict counts) {
  const int count = tile->count;
  elements found;
  lp_ranges rounded[2];
  _Alignas(64) double values[LP_TILE];
  find_ranges((const walk *)plan, tile, &found);
  lp_tile_values(plan->result.format, count, tile->codes, values);
  for (lp_side side = LP_INNER; side <= LP_OUTER; side++) {
    const lp_ranges *range = &found.ranges[side];
    lp_ranges_round(plan, side, count, range, &rounded[side], found.is_doubtful);
    lp_ranges_include(count, values, values, &rounded[side]);
    if (lp_plan_may_skip_rounding(plan))
      lp_ranges_include(count, range->low, range->high, &rounded[side]);
  }
  for (int i = 0; i < count; i++)
    counts[i] = (~found.is_doubtful[i] & lp_ranges_count(rounded, i)) | (found.is_blank[i] & 1) |
                ((found.is_free[i] | found.is_undetermined[i]) & 2);
}

static void take_elements(const void *context, int64_t from, int count) {
  const walk *at = context;
  const int64_t first = at->slab.first + from;
  const lp_plan *plan = &at->plan;
  _Alignas(64) double values[LP_TILE], scales[LP_TILE];
  lp_tile tile, other;
  lp_tile_start(&tile, first, count, NULL);
  tile.deferred = plan;
  tile.weigh = weigh;
  tile.count_values = count_values;
  lp_tile_read(&at->x, first, count, values);
  if (plan->quantization.rule == LP_SCALE_UNDO) {
    lp_slab_spread(&at->slab, at->scales, first, count, scales);
    multiply(plan, values, scales, at->tensor_scale, &tile);
  } else {
    divide_tile(at, at->scales, values, &tile);
  }
  /* The canonical code is known to be allowed only if the back end's scale gives it too. */
  if (at->returned) {
    lp_tile_start(&other, first, count, NULL);
    divide_tile(at, at->returned, values, &other);
    for (int i = 0; i < count; i++)
      tile.marks[i] |= !(tile.marks[i] | other.marks[i]) && other.codes[i] != tile.codes[i]
                           ? LP_MARK_DIFFERS
                           : 0;
  }
  at->sink.take(at->sink.context, &tile);
}

static void take_slab_of_elements(walk *at) {
  const lp_plan *plan = &at->plan;
  const int place = plan->quantization.scales;
  const lp_view scales = lp_view_of(plan->tensors[place], plan->data[place]);
  const int64_t count = at->slab.block_count;
  if (place == LP_UPSTREAM)
    lp_share(count, LP_TILE, SCALE_COST, keep_scales, at);
  else
    lp_slab_read_scales(&at->slab, &scales, at->scales);
  if (plan->has_second_result) {
    double *returned = at->scales + count;
    lp_slab_read_scales(&at->slab, &scales, returned);
    at->returned = memcmp(returned, at->scales, count * sizeof *returned) ? returned : NULL;
  }
  lp_share(at->slab.count, LP_TILE, 1, take_elements, at);
}

void lp_fast_quantized_values(const lp_plan *plan, lp_sink sink) {
  walk_slabs(plan, sink, take_slab_of_elements);
}
