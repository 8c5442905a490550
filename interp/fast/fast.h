/* The fast paths. Each walks a result in tiles, on all threads, and hands every tile to a sink.
 * What a fast path cannot prove, it marks for the plain definition. */
#ifndef LPRUN_INTERP_FAST_H
#define LPRUN_INTERP_FAST_H

#include "ranges.h"
#include "share.h"
#include "sums.h"

/* Consecutive result elements. */
typedef struct lp_tile {
  int64_t first;
  int count;
  const lp_sums *sums;         /* NULL unless each element has a range, as a float sum has */
  uint64_t (*others)[LP_TILE]; /* the further codes allowed at kinks; NULL if it has none */
  /* If not NULL, other codes may be allowed too, and the plain definition decides with this plan: a
   * copy that holds what the fast path has already found. */
  const lp_plan *deferred;
  /* May be NULL. Proves what it can of results that are not canonical, or returns false. */
  bool (*weigh)(const lp_plan *plan, const struct lp_tile *tile, const uint64_t *results,
                lp_verdicts *verdicts);
  /* May be NULL. As lp_ranges_count, for the elements of a deferred tile. */
  void (*count_values)(const lp_plan *plan, const struct lp_tile *tile, uint64_t *counts);
  _Alignas(64) uint64_t codes[LP_TILE]; /* canonical, where not marked unproven */
  uint64_t marks[LP_TILE];
} lp_tile;

/* Leaves the arrays as they are: clearing them would cost a pass. */
static inline void lp_tile_start(lp_tile *tile, int64_t first, int count, const lp_sums *sums) {
  tile->first = first;
  tile->count = count;
  tile->sums = sums;
  tile->others = NULL;
  tile->deferred = NULL;
  tile->weigh = NULL;
  tile->count_values = NULL;
}

typedef struct lp_sink {
  void (*take)(void *context, lp_tile *tile); /* called from several threads at once */
  void *context;
  /* May be NULL. lp_fast_walk skips the tiles for which it returns true. */
  bool (*clears)(void *context, int64_t first, int count);
} lp_sink;

/* The values of `count` elements, from logical index `first` on. */
void lp_tile_read(const lp_view *view, int64_t first, int count, double *values);

void lp_fast_scales(const lp_plan *plan, lp_sink sink);
void lp_fast_quantized_values(const lp_plan *plan, lp_sink sink);

/* Fills a tile whose marks are clear, and hands it to the sink. */
typedef void lp_tile_step(const lp_plan *plan, lp_tile *tile, lp_sink sink);
lp_tile_step lp_fast_curve;

/* A curve's values and allowances, ready for lp_sums_range but for the rule. It sets the
 * marks. Only a gradient reads g. */
void lp_fast_estimate_curve(const lp_plan *plan, int count, const double *x, const double *g,
                            lp_sums *sums, uint64_t *marks);

/* For a function into f32. Returns whether it proves every result right and every canonical value,
 * none of which is then NaN. */
bool lp_fast_accept_singles(const lp_plan *plan, int count, const float *x, const float *results,
                            float *canonical);

/* Takes a step for each tile of the result. */
void lp_fast_walk(const lp_plan *plan, lp_tile_step *step, lp_sink sink);

void lp_fast_pointwise(const lp_plan *plan, lp_sink sink);
/* The `weigh` of a pointwise plan that is widened. */
bool lp_fast_weigh_departures(const lp_plan *plan, const lp_tile *tile, const uint64_t *results,
                              lp_verdicts *verdicts);
/* What lp_plain_is_settled asks of a tile of canonical codes: 1 where an element has one value, 2
 * where it has more, and 0 where that is unproven. */
void lp_fast_count_values(const lp_plan *plan, const lp_tile *tile, uint64_t *counts);

void lp_fast_sum(const lp_plan *plan, lp_sink sink);

/* A factor's values for `count` terms of one result element, and their scales if it has any. */
void lp_fast_read_terms(const lp_sum_rule *rule, int factor, int64_t index, int64_t first_term,
                        int count, double *values, double *scales);

/* One tile of what lp_fast_sum does. */
void lp_fast_sum_tile(const lp_sum_rule *rule, int64_t first, int count, lp_sink sink);

/* Finds the canonical codes that are still unproven in a tile of float sums, but for quotients. */
void lp_fast_settle_sums(lp_sums *sums, lp_tile *tile);
/* The `weigh` of such a tile. */
bool lp_fast_weigh_overflows(const lp_plan *plan, const lp_tile *tile, const uint64_t *results,
                             lp_verdicts *verdicts);

/* Hands a tile of rounded sums to the sink. */
static inline void lp_fast_deliver_sums(lp_sums *sums, lp_tile *tile, lp_sink sink) {
  if (!sums->rule->plan->is_integer) {
    lp_fast_settle_sums(sums, tile);
    tile->weigh = lp_fast_weigh_overflows;
  }
  sink.take(sink.context, tile);
}

/* Returns false unless the plan is a matrix product that gains from being cut into blocks. */
bool lp_fast_product(const lp_plan *plan, lp_sink sink);

#endif
