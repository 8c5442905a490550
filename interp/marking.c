/* Holds a whole tile of results against what a fast path proved of it. */
#include "marking.h"

#include "tally.h"

#include <string.h>

LP_CLONES static void mark_differences(const lp_walk *at, lp_tile *tile,
                                       const uint64_t *restrict results) {
  const uint64_t zeros = at->signless_zeros;
  const int count = tile->count;
  for (int i = 0; i < count; i++)
    tile->marks[i] |= lp_is_same_code(results[i], tile->codes[i], zeros) ? 0 : LP_MARK_DIFFERS;
  for (int other = 0; tile->others && other < LP_MAX_OUTCOMES - 1; other++) {
    const uint64_t *restrict codes = tile->others[other];
    for (int i = 0; i < count; i++) {
      bool is_allowed =
          ((tile->marks[i] & LP_MARK_KINK) != 0) & lp_is_same_code(results[i], codes[i], zeros);
      tile->marks[i] &= is_allowed ? ~(uint64_t)LP_MARK_DIFFERS : UINT64_MAX;
    }
  }
}

/* A value within the inner range before that is rounded lies within it afterwards. Twice the slack
 * covers the subtractions here. This settles most results that are as wide as their arithmetic. */
LP_INLINE void accept_unrounded(lp_tile *restrict tile, const double *restrict values,
                                const uint64_t *restrict results, uint64_t padding) {
  const lp_sums *restrict sums = tile->sums;
  const double slack = 2 * sums->rule->slack;
  const int count = tile->count;
  for (int i = 0; i < count; i++) {
    const double below = sums->radius[i] + sums->below[i], above = sums->radius[i] + sums->above[i];
    const double doubt =
        sums->error[i] + slack * (fabs(below) + fabs(above)) + fabs(sums->low[i]) * 0x1p-49;
    const double distance = values[i] - sums->high[i] - sums->low[i];
    tile->marks[i] &=
        ~(lp_ones_if(distance > doubt - below) & lp_ones_if(distance < above - doubt) &
          lp_ones_if(!(results[i] & padding)) & LP_MARK_DIFFERS);
  }
}

LP_CLONES static void check_ranges(const lp_walk *at, lp_tile *tile, const uint64_t *results) {
  const lp_format *format = at->judge.plan->result.format;
  const uint64_t padding = (1ULL << format->padding_bits) - 1;
  const int count = tile->count;
  _Alignas(64) double values[LP_TILE], low[LP_TILE], high[LP_TILE];
  lp_tile_values(format, count, results, values);
  accept_unrounded(tile, values, results, padding);
  if (!lp_is_marked(tile, LP_MARK_DIFFERS))
    return;
  lp_sums_range(tile->sums, count, false, low, high);
  for (int i = 0; i < count; i++) {
    bool is_inside = (values[i] >= low[i]) & (values[i] <= high[i]) & !(results[i] & padding);
    tile->marks[i] &= is_inside ? ~(uint64_t)LP_MARK_DIFFERS : UINT64_MAX;
  }
  if (at->is_widened || !lp_is_marked(tile, LP_MARK_DIFFERS))
    return;
  lp_sums_range(tile->sums, count, true, low, high);
  for (int i = 0; i < count; i++) {
    bool is_outside = (low[i] <= high[i]) & !((values[i] >= low[i]) & (values[i] <= high[i]));
    tile->marks[i] |= (is_outside & (tile->marks[i] == LP_MARK_DIFFERS)) ? LP_MARK_WRONG : 0;
  }
}

/* Asks a tile's own rule about the differences that are still open. */
LP_CLONES static void weigh_by_rule(const lp_walk *at, lp_tile *restrict tile,
                                    const uint64_t *results) {
  const uint64_t decided =
      LP_MARK_DIFFERS | LP_MARK_WRONG | LP_MARK_UNDETERMINED | LP_MARK_UNPROVEN;
  const int count = tile->count;
  uint64_t is_any_open = 0;
  for (int i = 0; i < count; i++)
    is_any_open |= lp_ones_if((tile->marks[i] & decided) == LP_MARK_DIFFERS);
  lp_verdicts verdicts;
  if (!is_any_open)
    return;
  memset(verdicts.is_undetermined, 0, count * sizeof *verdicts.is_undetermined);
  if (!tile->weigh(tile->deferred ? tile->deferred : at->judge.plan, tile, results, &verdicts))
    return;
  for (int i = 0; i < count; i++) {
    const uint64_t is_open = lp_ones_if((tile->marks[i] & decided) == LP_MARK_DIFFERS);
    tile->marks[i] ^= is_open & ((verdicts.is_right[i] & LP_MARK_DIFFERS) |
                                 (verdicts.is_wrong[i] & LP_MARK_WRONG));
    tile->marks[i] |= is_open & verdicts.is_undetermined[i] & LP_MARK_UNBOUNDED;
  }
}

void lp_mark_results(const lp_walk *at, lp_tile *tile, const uint64_t *results) {
  mark_differences(at, tile, results);
  if (tile->sums && lp_is_marked(tile, LP_MARK_DIFFERS))
    check_ranges(at, tile, results);
  if (tile->weigh)
    weigh_by_rule(at, tile, results);
}

/* An intermediate's consumers need to know which of its sums have one allowed value. */
static void mark_several(lp_tile *tile) {
  _Alignas(64) double low[2][LP_TILE], high[2][LP_TILE];
  for (int outer = 0; outer < 2; outer++)
    lp_sums_range(tile->sums, tile->count, outer, low[outer], high[outer]);
  for (int i = 0; i < tile->count; i++)
    if (low[0][i] < high[0][i])
      tile->marks[i] |= LP_MARK_SEVERAL;
    else if (low[1][i] != high[1][i])
      tile->marks[i] |= LP_MARK_UNPROVEN;
}

LP_CLONES void lp_mark_counted(lp_tile *tile) {
  const int count = tile->count;
  _Alignas(64) uint64_t counts[LP_TILE];
  tile->count_values(tile->deferred, tile, counts);
  for (int i = 0; i < count; i++) {
    const uint64_t found = counts[i] == 0 ? LP_MARK_UNPROVEN : counts[i] > 1 ? LP_MARK_SEVERAL : 0;
    tile->marks[i] |= tile->marks[i] & LP_MARK_UNDETERMINED ? 0 : found;
  }
}

/* Where a sum may reach its consumers unrounded, it has one value only if that needs no rounding.
 */
static void mark_unrounded(const lp_walk *at, lp_tile *tile) {
  const lp_sums *sums = tile->sums;
  _Alignas(64) double values[LP_TILE];
  lp_tile_values(at->judge.plan->result.format, tile->count, tile->codes, values);
  for (int i = 0; i < tile->count; i++) {
    double width = sums->radius[i] + sums->below[i] + sums->above[i];
    bool is_known = width == 0 && sums->error[i] == 0;
    if (width > 0 || (is_known && (values[i] != sums->high[i] || sums->low[i] != 0)))
      tile->marks[i] |= LP_MARK_SEVERAL;
    else if (!is_known || at->judge.plan->divisor > 1)
      tile->marks[i] |= LP_MARK_UNPROVEN;
  }
}

void lp_mark_hidden_sums(const lp_walk *at, lp_tile *tile) {
  mark_several(tile);
  if (lp_plan_may_skip_rounding(at->judge.plan))
    mark_unrounded(at, tile);
}
