/* Sums of integers. They are added up modulo 2^64, and estimated too if they may saturate. */
#ifndef LPRUN_INTERP_FAST_INTEGER_SUMS_H
#define LPRUN_INTERP_FAST_INTEGER_SUMS_H

#include "fast.h"

/* No total of a plan's terms has more bits than this, besides its sign. */
static inline int lp_integer_sum_bits(const lp_plan *plan) {
  return plan->constants.format->bits * plan->formula->factor_count + 64 -
         __builtin_clzll(plan->term_count | 1);
}

/* Whether f64 may not hold a total. */
static inline bool lp_sums_wrap(const lp_plan *plan) {
  return plan->is_integer && lp_integer_sum_bits(plan) > 53;
}

/* Whether a result depends on more than its total modulo 2^64. */
static inline bool lp_sums_need_estimates(const lp_plan *plan) {
  return plan->is_integer && plan->constants.rounding.saturate && lp_integer_sum_bits(plan) >= 64;
}

/* Completes a tile from its totals. Where they need estimates, `sums` has the totals of each sign,
 * from terms that passed through at most n + 8 roundings. */
void lp_round_integer_sums(const lp_sums *sums, uint64_t *totals, lp_tile *tile);

#endif
