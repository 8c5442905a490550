/* Weighs the results of sums that may overflow, by rule 5. plain/sum.c is the definition. */
#include "fast.h"

/* What may become of each sum, as masks. An infinity is by its sign: positive, then negative. */
typedef struct prospects {
  _Alignas(64) double radius[LP_TILE]; /* NaN unless the element is surely not undetermined */
  uint64_t is_allowed[2][LP_TILE], may_be_allowed[2][LP_TILE];
} prospects;

/* Also finds the elements that are surely undetermined. */
LP_INLINE void find_prospects(const lp_sums *restrict sums, int count, bool is_scaled,
                              prospects *restrict to, uint64_t *restrict is_undetermined) {
  const lp_sum_rule rule = *sums->rule;
  const lp_plan *plan = rule.plan;
  const double largest = plan->arithmetic.largest, divisor = (double)plan->divisor;
  const double total_error = ((double)plan->term_count + 16) * 0x1p-50;
  const uint64_t chops = lp_ones_if(lp_plan_declares(plan, LP_ANY_ROUNDING));
  const uint64_t lacks_nan = lp_ones_if(!lp_format_has_nan(plan->result.format));
  /* Into a format without zero, a product that underflows in f64 only seems undetermined. */
  const uint64_t narrows =
      lp_ones_if(lp_plan_narrows_products(plan) && lp_plan_narrow_format(plan)->has_zero);
  for (int i = 0; i < count; i++) {
    const double total = sums->positive[i] + sums->negative[i];
    double stored, bound = lp_sums_bound(&rule, sums, i, is_scaled, &stored);
    const double doubt = total * total_error, margin = rule.slack * (total + bound);
    uint64_t surely[2], maybe[2];
    for (int sign = 0; sign < 2; sign++) {
      const double own = sign ? sums->negative[i] : sums->positive[i];
      surely[sign] = to->is_allowed[sign][i] =
          lp_ones_if(own > doubt) & lp_ones_if(own + bound - margin > largest);
      maybe[sign] = to->may_be_allowed[sign][i] = ~lp_ones_if(own + bound + margin < largest);
    }
    const uint64_t is_regular = lp_sums_regular_mask(&rule, sums, i);
    const uint64_t has_no_shift = lp_ones_if(sums->below[i] != sums->below[i]);
    uint64_t is_open = lp_ones_if(stored * (1 - rule.slack) > rule.batch_limit) &
                       lp_ones_if(total > 0) & lp_ones_if(stored < INFINITY);
    if (is_scaled)
      is_open |= lp_ones_if(sums->gain[i] > rule.gain_limit * (1 + 4 * rule.slack)) &
                 lp_ones_if(sums->gain[i] < INFINITY);
    else
      is_open |= (chops & (surely[0] | surely[1])) | (narrows & has_no_shift);
    is_undetermined[i] = is_regular & is_open;

    const uint64_t may_be_open =
        ~lp_ones_if(stored * (1 + rule.slack) < rule.batch_limit) | ~lp_ones_if(bound < INFINITY) |
        has_no_shift | (chops & (maybe[0] | maybe[1])) | (lacks_nan & maybe[0] & maybe[1]);
    bound = lp_sums_divided_bound(&rule, sums, i, bound / divisor);
    to->radius[i] = (is_regular & ~may_be_open & lp_ones_if(!is_scaled)) ? bound : NAN;
  }
}

LP_CLONES bool lp_fast_weigh_overflows(const lp_plan *plan, const lp_tile *tile,
                                       const uint64_t *results, lp_verdicts *restrict verdicts) {
  const lp_sums *sums = tile->sums;
  const lp_format *format = plan->result.format;
  const int count = tile->count;
  if (plan->formula->denominator_power || !sums->rule->has_ranges)
    return false;
  prospects of;
  lp_verdicts_start(verdicts, plan, count, results);
  if (sums->rule->scaled) {
    find_prospects(sums, count, true, &of, verdicts->is_undetermined);
    return true;
  }
  find_prospects(sums, count, false, &of, verdicts->is_undetermined);

  lp_ranges inner, outer;
  lp_sums_range_within(sums, of.radius, count, false, inner.low, inner.high);
  lp_sums_range_within(sums, of.radius, count, true, outer.low, outer.high);
  uint64_t infinities[2];
  for (int sign = 0; sign < 2; sign++)
    lp_format_round_double(format, sign ? -INFINITY : INFINITY, plan->constants.rounding,
                           &infinities[sign]);
  const uint64_t padding = (1ULL << format->padding_bits) - 1;
  /* Only a NaN term makes NaN canonical in a format that has infinities. */
  const uint64_t nan = lp_format_nan(format), is_ieee = lp_ones_if(lp_format_has_infinity(format));
  for (int i = 0; i < count; i++) {
    const double value = verdicts->values[i];
    const uint64_t is_up = lp_ones_if(results[i] == infinities[0]);
    const uint64_t is_down = lp_ones_if(results[i] == infinities[1]);
    const uint64_t is_nan = lp_ones_if(value != value);
    const uint64_t is_right =
        (lp_ones_if(value >= inner.low[i]) & lp_ones_if(value <= inner.high[i])) |
        (is_up & of.is_allowed[0][i]) | (is_down & of.is_allowed[1][i]) |
        (is_nan & of.is_allowed[0][i] & of.is_allowed[1][i]);
    const uint64_t may_be_right =
        ~lp_ones_if(outer.low[i] <= outer.high[i]) |
        (lp_ones_if(value >= outer.low[i]) & lp_ones_if(value <= outer.high[i])) |
        (is_up & of.may_be_allowed[0][i]) | (is_down & of.may_be_allowed[1][i]) |
        (is_nan & of.may_be_allowed[0][i] & of.may_be_allowed[1][i]);
    const uint64_t is_known = lp_ones_if(of.radius[i] == of.radius[i]);
    verdicts->is_right[i] = is_known & is_right & lp_ones_if(!(results[i] & padding));
    verdicts->is_wrong[i] =
        (is_known & ~may_be_right) | (is_ieee & lp_ones_if(tile->codes[i] == nan));
  }
  return true;
}
