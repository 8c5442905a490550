/* The last step of a rule with ranges, a tile at a time. plain/result.c is the definition. */
#include "ranges.h"

#include <math.h>
#include <string.h>

void lp_verdicts_start(lp_verdicts *verdicts, const lp_plan *plan, int count,
                       const uint64_t *codes) {
  verdicts->codes = codes;
  lp_tile_values(plan->result.format, count, codes, verdicts->values);
  memset(verdicts->is_right, 0, count * sizeof *verdicts->is_right);
  memset(verdicts->is_wrong, 0, count * sizeof *verdicts->is_wrong);
}

double lp_flush_limit(const lp_format *format, bool flushes) {
  return flushes && lp_format_is_float(format) && format->has_zero ? lp_format_least_normal(format)
                                                                   : 0;
}

LP_CLONES void lp_ranges_round(const lp_plan *plan, lp_side side, int count,
                               const lp_ranges *restrict exact, lp_ranges *restrict rounded,
                               uint64_t *restrict is_doubtful) {
  const lp_format *format = plan->result.format;
  const double limit = lp_flush_limit(format, side == LP_OUTER && plan->flushes_result);
  _Alignas(64) uint64_t codes[LP_TILE];
  lp_tile_round(format, plan->constants.rounding, count, exact->low, codes, is_doubtful);
  lp_tile_values(format, count, codes, rounded->low);
  lp_tile_round(format, plan->constants.rounding, count, exact->high, codes, is_doubtful);
  lp_tile_values(format, count, codes, rounded->high);
  for (int i = 0; i < count; i++) {
    is_doubtful[i] = lp_ones_if(is_doubtful[i] != 0);
    rounded->low[i] = ((exact->low[i] > 0) & (exact->low[i] <= limit)) ? 0 : rounded->low[i];
    rounded->high[i] = ((exact->high[i] < 0) & (exact->high[i] >= -limit)) ? 0 : rounded->high[i];
  }
}

/* Orders values as their ordinals are, with -0 before +0. */
LP_INLINE int64_t key_of(double value) {
  const uint64_t bits = lp_to_bits(value);
  return (int64_t)(bits ^ lp_ones_if((int64_t)bits < 0) >> 1);
}

LP_CLONES void lp_ranges_accept(const lp_plan *plan, int count, const lp_ranges *restrict inner,
                                const uint64_t *restrict applies, const uint64_t *restrict is_exact,
                                lp_verdicts *restrict verdicts) {
  const lp_format *format = plan->result.format;
  const double limit = lp_flush_limit(format, plan->flushes_result);
  const uint64_t padding = (1ULL << format->padding_bits) - 1, *restrict codes = verdicts->codes;
  const uint64_t sign = plan->has_signless_zero ? 0 : lp_format_negative_zero(format);
  _Alignas(64) uint64_t is_doubtful[LP_TILE] = {0};
  lp_ranges ends;
  lp_ranges_round(plan, LP_INNER, count, inner, &ends, is_doubtful);
  for (int i = 0; i < count; i++) {
    const double value = verdicts->values[i], low = ends.low[i], high = ends.high[i];
    const uint64_t is_inside = lp_ones_if(value >= low) & lp_ones_if(value <= high);
    const uint64_t has_its_sign = lp_ones_if((lp_to_bits(value) << 1 | !sign) != 0) |
                                  (lp_ones_if(low < 0) & lp_ones_if(high > 0)) |
                                  (is_exact[i] & lp_ones_if(key_of(value) >= key_of(low)) &
                                   lp_ones_if(key_of(value) <= key_of(high)));
    const uint64_t may_flush =
        (lp_ones_if(inner->low[i] != 0) & lp_ones_if(fabs(inner->low[i]) < limit)) |
        (lp_ones_if(inner->high[i] != 0) & lp_ones_if(fabs(inner->high[i]) < limit));
    verdicts->is_right[i] |=
        applies[i] & ~is_doubtful[i] & lp_ones_if(!(codes[i] & padding)) &
        ((is_inside & has_its_sign) | (is_exact[i] & may_flush & lp_ones_if(value == 0)));
  }
}

LP_CLONES void lp_ranges_refute(const lp_plan *plan, int count, const lp_ranges *restrict outer,
                                uint64_t *restrict is_doubtful, lp_verdicts *restrict verdicts) {
  lp_ranges ends;
  lp_ranges_round(plan, LP_OUTER, count, outer, &ends, is_doubtful);
  for (int i = 0; i < count; i++) {
    const double value = verdicts->values[i], low = ends.low[i], high = ends.high[i];
    const uint64_t is_inside = lp_ones_if(value >= low) & lp_ones_if(value <= high);
    verdicts->is_right[i] &= ~is_doubtful[i];
    verdicts->is_wrong[i] = ~(is_doubtful[i] | is_inside | verdicts->is_right[i]) &
                            lp_ones_if(low == low) & lp_ones_if(high == high);
  }
}
