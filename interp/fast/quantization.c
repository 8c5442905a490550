/* Quantization's canonical values, a tile at a time. A result that differs from them goes to
 * steps.c, or to plain/quantization.c together with the maxima found here. */
#include "fast.h"
#include "plain/plain.h"
#include "steps.h"

#include <stdlib.h>
#include <string.h>

/* Elements that lie in one row, from `at` in their tile on. */
typedef struct row {
  int at, count;
  int64_t block;  /* of the first */
  int64_t length; /* of a block, along the row */
  int64_t rest;   /* of the first block */
} row;

/* Starts with `next` all zeros. */
LP_INLINE bool next_row(const lp_blocks *blocks, int64_t first, int count, row *next) {
  next->at += next->count;
  if (next->at == count)
    return false;
  int64_t width = blocks->shape[blocks->rank - 1], column = (first + next->at) % width;
  next->count = (int)lp_min(count - next->at, width - column);
  next->block = lp_blocks_number(blocks, first + next->at);
  next->length = blocks->lengths[blocks->rank - 1];
  next->rest = next->length - column % next->length;
  return true;
}

/* The part of a row, from `at` on, that lies in one block. */
LP_INLINE int run_length(const row *of, int at) {
  return (int)lp_min(at == of->at ? of->rest : of->length, of->at + of->count - at);
}

/* Gives each element its block's value. */
LP_CLONES static void spread(const lp_blocks *blocks, const double *restrict of_block,
                             int64_t first, int count, double *restrict values) {
  for (row in = {0}; next_row(blocks, first, count, &in);) {
    const double *value = of_block + in.block;
    if (in.length == 1)
      memcpy(values + in.at, value, in.count * sizeof *values);
    for (int at = in.at, length; in.length > 1 && at < in.at + in.count; at += length, value++) {
      length = run_length(&in, at);
      for (int i = 0; i < length; i++)
        values[at + i] = *value;
    }
  }
}

/* Magnitudes are ordered as their bits are, with NaN last. */
LP_CLONES static void raise_maxima(const lp_blocks *blocks, lp_double_bits *maxima, int64_t first,
                                   int count, const double *values) {
  for (row in = {0}; next_row(blocks, first, count, &in);) {
    lp_double_bits *maximum = maxima + in.block;
    for (int at = in.at, length; at < in.at + in.count; at += length, maximum++) {
      length = run_length(&in, at);
      int64_t own = 0;
      for (int i = 0; i < length; i++)
        own = lp_max(own, (int64_t)lp_to_bits(fabs(values[at + i])));
      uint64_t seen = __atomic_load_n(&maximum->bits, __ATOMIC_RELAXED);
      while (seen < (uint64_t)own &&
             !__atomic_compare_exchange_n(&maximum->bits, &seen, own, true, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED)) {
      }
    }
  }
}

static double *find_maxima(const lp_plan *plan) {
  const lp_blocks *blocks = &plan->quantization.blocks;
  const lp_view x = lp_view_of(plan->tensors[0], plan->data[0]);
  lp_double_bits *maxima = calloc(lp_blocks_count(blocks), sizeof *maxima);
#pragma omp parallel for if (x.count >= LP_PARALLEL_WORK)
  for (int64_t first = 0; first < x.count; first += LP_TILE) {
    _Alignas(64) double values[LP_TILE];
    int count = (int)lp_min(x.count - first, LP_TILE);
    lp_tile_read(&x, first, count, values);
    raise_maxima(blocks, maxima, first, count, values);
  }
  return &maxima->value;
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

static void find_scales(const lp_plan *plan, int64_t first, lp_tile *tile) {
  const lp_quantization *how = &plan->quantization;
  const lp_format *format = plan->call.result_formats[1];
  lp_tile_start(tile, first, (int)lp_min(lp_blocks_count(&how->blocks) - first, LP_TILE), NULL);
  const double largest = lp_scale_divisor(how);
  const double least = format->has_zero ? 0 : LP_LEAST_SCALE;
  _Alignas(64) double maxima[LP_TILE], divisors[LP_TILE];
  for (int i = 0; i < tile->count; i++) {
    double maximum = how->maxima[first + i];
    maxima[i] = maximum == 0 ? least : maximum;
    divisors[i] = maximum == INFINITY ? 0 : largest;
  }
  divide(format, lp_scale_rounding(how->rule), tile->count, maxima, divisors,
         lp_plan_scalar(plan, how->tensor_scale), tile->codes, tile->marks);
}

LP_CLONES static bool weigh_scales(const lp_plan *plan, const lp_tile *tile,
                                   const uint64_t *results, lp_verdicts *restrict verdicts) {
  const uint64_t padding = (1ULL << plan->result.format->padding_bits) - 1;
  const int count = tile->count;
  lp_ranges scales[2];
  _Alignas(64) uint64_t is_doubtful[LP_TILE] = {0};
  lp_fast_range_scales(plan, count, plan->quantization.maxima + tile->first, scales, is_doubtful);
  lp_verdicts_start(verdicts, plan, count, results);
  for (int i = 0; i < count; i++) {
    const uint64_t is_clear = ~is_doubtful[i] & lp_ones_if(!(results[i] & padding));
    verdicts->is_right[i] = is_clear & holds_scale(&scales[LP_INNER], i, verdicts->values[i]);
    verdicts->is_wrong[i] = is_clear & ~holds_scale(&scales[LP_OUTER], i, verdicts->values[i]);
  }
  return true;
}

LP_CLONES static void count_scales(const lp_plan *plan, const lp_tile *tile,
                                   uint64_t *restrict counts) {
  const int count = tile->count;
  lp_ranges scales[2];
  _Alignas(64) uint64_t is_doubtful[LP_TILE] = {0};
  lp_fast_range_scales(plan, count, plan->quantization.maxima + tile->first, scales, is_doubtful);
  for (int i = 0; i < count; i++)
    counts[i] = ~is_doubtful[i] & lp_ranges_count(scales, i);
}

void lp_fast_scales(const lp_plan *plan, lp_sink sink) {
  lp_plan informed = *plan;
  double *maxima = find_maxima(plan);
  informed.quantization.maxima = maxima;
#pragma omp parallel for schedule(dynamic, 4) if (plan->result.count >= LP_PARALLEL_WORK / 16)
  for (int64_t first = 0; first < plan->result.count; first += LP_TILE) {
    lp_tile tile;
    find_scales(&informed, first, &tile);
    tile.deferred = &informed;
    tile.weigh = weigh_scales;
    tile.count_values = count_scales;
    sink.take(sink.context, &tile);
  }
  free(maxima);
}

/* NaN stands for a scale that is undetermined. */
static double *canonical_scales(const lp_plan *plan) {
  int64_t count = lp_blocks_count(&plan->quantization.blocks);
  double *scales = malloc(count * sizeof *scales);
#pragma omp parallel for if (count >= LP_PARALLEL_WORK)
  for (int64_t first = 0; first < count; first += LP_TILE) {
    lp_tile tile;
    find_scales(plan, first, &tile);
    lp_tile_decode(plan->call.result_formats[1], tile.count, tile.codes, scales + first);
    for (int i = 0; i < tile.count; i++)
      scales[first + i] = tile.marks[i] ? NAN : scales[first + i];
  }
  return scales;
}

/* ---- Elements ---- */

typedef struct walk {
  lp_plan plan; /* first, so that a tile's `deferred` leads here */
  lp_view x;
  double tensor_scale;
  double *scales;   /* given or canonical */
  double *returned; /* the back end's, if it found others */
} walk;

/* Under a scale of zero that `quantize` found, the values are zero. */
LP_CLONES static void clear_unscaled(int count, double *restrict values, double *restrict scales) {
  for (int i = 0; i < count; i++) {
    values[i] = scales[i] == 0 ? 0 : values[i];
    scales[i] = scales[i] == 0 ? 1 : scales[i];
  }
}

static void divide_tile(const walk *at, const double *of_block, const double *x, lp_tile *tile) {
  const lp_plan *plan = &at->plan;
  _Alignas(64) double values[LP_TILE], scales[LP_TILE] = {0};
  memcpy(values, x, tile->count * sizeof *values);
  spread(&plan->quantization.blocks, of_block, tile->first, tile->count, scales);
  if (plan->quantization.rule == LP_SCALE_NEAREST)
    clear_unscaled(tile->count, values, scales);
  divide(plan->result.format, plan->constants.rounding, tile->count, values, scales,
         at->tensor_scale, tile->codes, tile->marks);
}

/* Where the elements may lie before their last rounding, by lp_side. Scales that `quantize` finds
 * are the back end's if they are allowed, or any that are allowed if they are hidden. */
LP_CLONES static void find_ranges(const walk *at, const lp_tile *tile, lp_ranges *restrict ranges,
                                  uint64_t *restrict is_doubtful) {
  const lp_plan *plan = &at->plan;
  const lp_quantization *how = &plan->quantization;
  const bool finds = how->scales == LP_UPSTREAM, is_hidden = finds && !plan->has_second_result;
  const int count = tile->count;
  _Alignas(64) double values[LP_TILE], scales[LP_TILE] = {0}, maxima[LP_TILE] = {0};
  lp_ranges ends[2], other;
  lp_tile_read(&at->x, tile->first, count, values);
  spread(&how->blocks, at->returned ? at->returned : at->scales, tile->first, count, scales);
  if (finds) {
    /* The values of scales do not show their padding. */
    const uint64_t is_padded = lp_ones_if(plan->call.result_formats[1]->padding_bits);
    spread(&how->blocks, how->maxima, tile->first, count, maxima);
    lp_fast_range_scales(plan, count, maxima, ends, is_doubtful);
    for (int i = 0; i < count; i++)
      is_doubtful[i] |=
          is_padded | lp_ones_if(maxima[i] == 0) | ~holds_scale(&ends[LP_INNER], i, scales[i]);
  }
  for (lp_side side = LP_INNER; side <= LP_OUTER; side++) {
    const double *low = is_hidden ? ends[side].low : scales;
    const double *high = is_hidden ? ends[side].high : scales;
    lp_fast_range_steps(plan, side, count, values, low, high, finds ? maxima : NULL, &ranges[side],
                        is_doubtful);
    if (!is_hidden)
      continue;
    lp_fast_range_steps(plan, side, count, values, high, low, maxima, &other, is_doubtful);
    lp_ranges_include(count, other.low, other.high, &ranges[side]);
  }
}

static bool weigh(const lp_plan *plan, const lp_tile *tile, const uint64_t *results,
                  lp_verdicts *verdicts) {
  lp_ranges ranges[2];
  _Alignas(64) uint64_t is_doubtful[LP_TILE] = {0}, all[LP_TILE];
  memset(all, UINT8_MAX, sizeof all);
  find_ranges((const walk *)plan, tile, ranges, is_doubtful);
  lp_verdicts_start(verdicts, plan, tile->count, results);
  lp_ranges_accept(plan, tile->count, &ranges[LP_INNER], all, all, verdicts);
  lp_ranges_refute(plan, tile->count, &ranges[LP_OUTER], is_doubtful, verdicts);
  return true;
}

/* An element that may stay unrounded has one value only if it needs no rounding. */
LP_CLONES static void count_values(const lp_plan *plan, const lp_tile *tile,
                                   uint64_t *restrict counts) {
  const lp_quantization *how = &plan->quantization;
  const int count = tile->count;
  lp_ranges ranges[2], rounded[2];
  _Alignas(64) uint64_t is_doubtful[LP_TILE] = {0};
  _Alignas(64) double values[LP_TILE];
  find_ranges((const walk *)plan, tile, ranges, is_doubtful);
  lp_tile_values(plan->result.format, count, tile->codes, values);
  for (lp_side side = LP_INNER; side <= LP_OUTER; side++) {
    lp_ranges_round(plan, side, count, &ranges[side], &rounded[side], is_doubtful);
    lp_ranges_include(count, values, values, &rounded[side]);
    if (lp_plan_may_skip_rounding(plan))
      lp_ranges_include(count, ranges[side].low, ranges[side].high, &rounded[side]);
  }
  for (int i = 0; i < count; i++)
    counts[i] = ~is_doubtful[i] & lp_ranges_count(rounded, i);
  if (!how->maxima)
    return;
  spread(&how->blocks, how->maxima, tile->first, count, values);
  for (int i = 0; i < count; i++)
    counts[i] |= values[i] == 0;
}

static void compute_tile(const walk *at, int64_t first, lp_sink sink) {
  const lp_plan *plan = &at->plan;
  _Alignas(64) double values[LP_TILE], scales[LP_TILE] = {0};
  lp_tile tile, other;
  lp_tile_start(&tile, first, (int)lp_min(plan->result.count - first, LP_TILE), NULL);
  tile.deferred = plan;
  tile.weigh = weigh;
  tile.count_values = count_values;
  lp_tile_read(&at->x, first, tile.count, values);
  if (plan->quantization.rule == LP_SCALE_UNDO) {
    spread(&plan->quantization.blocks, at->scales, first, tile.count, scales);
    multiply(plan, values, scales, at->tensor_scale, &tile);
  } else {
    divide_tile(at, at->scales, values, &tile);
  }
  /* The canonical code is known to be allowed only if the back end's scale gives it too. */
  if (at->returned) {
    lp_tile_start(&other, first, tile.count, NULL);
    divide_tile(at, at->returned, values, &other);
    for (int i = 0; i < tile.count; i++)
      tile.marks[i] |= !(tile.marks[i] | other.marks[i]) && other.codes[i] != tile.codes[i]
                           ? LP_MARK_DIFFERS
                           : 0;
  }
  sink.take(sink.context, &tile);
}

void lp_fast_quantized_values(const lp_plan *plan, lp_sink sink) {
  const lp_quantization *how = &plan->quantization;
  walk at = {*plan, lp_view_of(plan->tensors[0], plan->data[0]),
             .tensor_scale = lp_plan_scalar(plan, how->tensor_scale)};
  double *maxima = NULL;
  if (how->scales == LP_UPSTREAM) {
    at.plan.quantization.maxima = maxima = find_maxima(plan);
    at.scales = canonical_scales(&at.plan);
    at.returned = plan->has_second_result ? lp_plan_read_all(plan, how->scales) : NULL;
  } else {
    at.scales = lp_plan_read_all(plan, how->scales);
  }
  if (at.returned &&
      memcmp(at.returned, at.scales, lp_blocks_count(&how->blocks) * sizeof *at.scales) == 0) {
    free(at.returned);
    at.returned = NULL;
  }
#pragma omp parallel for schedule(dynamic, 64) if (plan->result.count >= LP_PARALLEL_WORK)
  for (int64_t first = 0; first < plan->result.count; first += LP_TILE)
    compute_tile(&at, first, sink);
  free(maxima);
  free(at.scales);
  free(at.returned);
}
