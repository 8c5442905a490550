/* Quantization's canonical values, a tile at a time. A result that differs from them goes to
 * steps.c, or to plain/quantization.c together with the maxima found here. */
#include "fast.h"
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

static void find_scales(const lp_plan *plan, int64_t first, lp_tile *tile) {
  const lp_quantization *how = &plan->quantization;
  const lp_format *format = plan->call.result_formats[1];
  lp_tile_start(tile, first, (int)lp_min(lp_blocks_count(&how->blocks) - first, LP_TILE), NULL);
  const double largest = how->rule == LP_SCALE_FLOOR ? ldexp(1, ilogb(how->largest)) : how->largest;
  const double least = format->has_zero ? 0 : 0x1p-900;
  _Alignas(64) double maxima[LP_TILE], divisors[LP_TILE];
  for (int i = 0; i < tile->count; i++) {
    double maximum = how->maxima[first + i];
    maxima[i] = maximum == 0 ? least : maximum;
    divisors[i] = maximum == INFINITY ? 0 : largest;
  }
  divide(format, lp_scale_rounding(how->rule), tile->count, maxima, divisors,
         lp_plan_scalar(plan, how->tensor_scale), tile->codes, tile->marks);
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

/* Sets `is_doubtful` unless the back end returned the canonical scale, and that is surely allowed.
 */
static void doubt_found_scales(const walk *at, const lp_tile *tile, const double *scales,
                               uint64_t *is_doubtful) {
  const lp_quantization *how = &at->plan.quantization;
  _Alignas(64) double maxima[LP_TILE] = {0}, others[LP_TILE] = {0};
  spread(&how->blocks, at->returned ? at->returned : at->scales, tile->first, tile->count, others);
  spread(&how->blocks, how->maxima, tile->first, tile->count, maxima);
  for (int i = 0; i < tile->count; i++) {
    is_doubtful[i] |= others[i] == scales[i] && maxima[i] > 0 ? 0 : UINT64_MAX;
    others[i] = how->largest;
  }
  lp_fast_doubt_steps(&at->plan, tile->count, maxima, others, is_doubtful);
}

static bool weigh(const lp_plan *plan, const lp_tile *tile, const uint64_t *results,
                  lp_verdicts *verdicts) {
  const walk *at = (const walk *)plan;
  const bool finds_scales = plan->quantization.scales == LP_UPSTREAM;
  if (plan->result.format->bits > 32 || (finds_scales && !plan->has_second_result))
    return false;
  const lp_format *format = &plan->tensors[plan->quantization.scales]->format;
  const double flushed = lp_flush_limit(format, lp_plan_flushes(plan, format));
  _Alignas(64) double values[LP_TILE], scales[LP_TILE] = {0};
  _Alignas(64) uint64_t is_doubtful[LP_TILE] = {0};
  lp_tile_read(&at->x, tile->first, tile->count, values);
  spread(&plan->quantization.blocks, at->scales, tile->first, tile->count, scales);
  for (int i = 0; i < tile->count; i++)
    is_doubtful[i] = lp_ones_if(fabs(scales[i]) < flushed);
  if (finds_scales)
    doubt_found_scales(at, tile, scales, is_doubtful);
  lp_verdicts_start(verdicts, plan, tile->count, results);
  lp_fast_weigh_steps(plan, tile->count, values, scales, is_doubtful, verdicts);
  return true;
}

static void compute_tile(const walk *at, int64_t first, lp_sink sink) {
  const lp_plan *plan = &at->plan;
  _Alignas(64) double values[LP_TILE], scales[LP_TILE] = {0};
  lp_tile tile, other;
  lp_tile_start(&tile, first, (int)lp_min(plan->result.count - first, LP_TILE), NULL);
  tile.deferred = plan;
  tile.weigh = weigh;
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
                           ? LP_MARK_UNPROVEN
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
