/* Weighs results against ranges of exact values whose ends are known only roughly. */
#ifndef LPRUN_INTERP_FAST_RANGES_H
#define LPRUN_INTERP_FAST_RANGES_H

#include "plan.h"
#include "tile.h"

/* An inner range lies within the true one, or its ends have crossed. An outer one holds it. */
typedef enum lp_side { LP_INNER, LP_OUTER } lp_side;

typedef struct lp_ranges {
  _Alignas(64) double low[LP_TILE];
  double high[LP_TILE];
} lp_ranges;

/* Widens ranges to take in others. An end that is NaN adds nothing. */
LP_INLINE void lp_ranges_include(int count, const double *low, const double *high,
                                 lp_ranges *restrict whole) {
  for (int i = 0; i < count; i++) {
    whole->low[i] = low[i] < whole->low[i] ? low[i] : whole->low[i];
    whole->high[i] = high[i] > whole->high[i] ? high[i] : whole->high[i];
  }
}

/* How many values lie in a range that is given by lp_side: 1, 2 for more, or 0 if that is unproven.
 */
LP_INLINE uint64_t lp_ranges_count(const lp_ranges *sides, int i) {
  return (lp_ones_if(sides[LP_INNER].low[i] < sides[LP_INNER].high[i]) & 2) |
         (lp_ones_if(sides[LP_OUTER].low[i] == sides[LP_OUTER].high[i]) & 1);
}

/* A tile's results, and what is proven of each, as masks. */
typedef struct lp_verdicts {
  const uint64_t *codes;
  _Alignas(64) double values[LP_TILE];
  uint64_t is_right[LP_TILE], is_wrong[LP_TILE];
  uint64_t is_undetermined[LP_TILE]; /* as by LP_MARK_UNBOUNDED; the judge clears these */
} lp_verdicts;

/* The result's format has up to 32 bits, or is f64. */
void lp_verdicts_start(lp_verdicts *verdicts, const lp_plan *plan, int count,
                       const uint64_t *codes);

/* The least normal value of a format that has subnormals, if `flushes`, and otherwise 0. */
double lp_flush_limit(const lp_format *format, bool flushes);

/* Rounds ends as lp_plain_allow does; an outer range takes in zero if the result may be flushed.
 * Sets `is_doubtful` where an end is undetermined. */
void lp_ranges_round(const lp_plan *plan, lp_side side, int count, const lp_ranges *exact,
                     lp_ranges *rounded, uint64_t *is_doubtful);

/* Finds results right in an inner range, where `applies`. With `is_exact` its ends have the true
 * ones' signs, even at zero. */
void lp_ranges_accept(const lp_plan *plan, int count, const lp_ranges *inner,
                      const uint64_t *applies, const uint64_t *is_exact, lp_verdicts *verdicts);

/* Finds results wrong outside an outer range, and withdraws all verdicts where `is_doubtful`: the
 * element may be undetermined. */
void lp_ranges_refute(const lp_plan *plan, int count, const lp_ranges *outer, uint64_t *is_doubtful,
                      lp_verdicts *verdicts);

#endif
