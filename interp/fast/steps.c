/* Ranges of a value times or over its scales, where every step is far within the normal range.
 * plain/steps.c is the definition. */
#include "steps.h"

#include "plain/steps.h"
#include "sums.h"

static double find_limit(const lp_plan *plan) {
  const lp_format *steps = lp_steps_format(plan);
  const double least_normal = fmax(lp_format_least_normal(steps), lp_format_least_normal(lp_f32));
  const double growth =
      pow(1 + ldexp(1, -lp_format_precision(steps)), lp_plain_count_step_roundings(plan, true));
  return fmin(0.25 / least_normal, lp_format_largest(steps) / 4 / growth);
}

LP_CLONES void lp_fast_doubt_steps(const lp_plan *plan, int count, const double *restrict values,
                                   const double *restrict scales, uint64_t *restrict is_doubtful) {
  const lp_format *format = &plan->tensors[0]->format;
  const double factor = lp_plan_scalar(plan, plan->quantization.tensor_scale);
  const double limit = lp_is_moderate(factor, find_limit(plan)) ? find_limit(plan) : 0;
  const double flushed = lp_flush_limit(format, lp_plan_flushes(plan, format));
  const bool divides = plan->quantization.rule != LP_SCALE_UNDO;
  const double second = divides ? 1 / factor : factor, over = divides;
  for (int i = 0; i < count; i++) {
    const double x = values[i], first = over / scales[i] + (1 - over) * scales[i];
    const uint64_t has_steps =
        lp_ones_if(lp_is_moderate(x, divides ? INFINITY : limit)) &
        lp_ones_if(lp_is_moderate(x * first, limit)) &
        lp_ones_if(lp_is_moderate(x * second, factor == 1 ? INFINITY : limit)) &
        lp_ones_if(lp_is_moderate(x * first * second, limit)) & lp_ones_if(fabs(x) >= flushed);
    is_doubtful[i] |=
        ~(lp_ones_if(lp_is_moderate(first, limit)) &
          lp_ones_if(lp_is_moderate(first * second, limit)) & (has_steps | lp_ones_if(x == 0)));
  }
}

/* Scales that are all powers of two may allow no rounding but the last, which is to f32 or to the
 * steps' format. 2^-40 covers the roundings here. */
LP_CLONES void lp_fast_weigh_steps(const lp_plan *plan, int count, const double *restrict values,
                                   const double *restrict scales, uint64_t *restrict is_doubtful,
                                   lp_verdicts *restrict verdicts) {
  const double factor = lp_plan_scalar(plan, plan->quantization.tensor_scale);
  const uint64_t factor_fraction = lp_to_bits(factor) << 12;
  const double unit = ldexp(1, -lp_format_precision(lp_steps_format(plan)));
  const double growth = pow(1 + unit, lp_plain_count_step_roundings(plan, factor_fraction));
  const double inner_growth = growth * (1 - 0x1p-40);
  const double outer_growth = growth / (1 - fmax(unit, 0x1p-24)) * (1 + 0x1p-40);
  const double over = plan->quantization.rule != LP_SCALE_UNDO;
  lp_ranges ranges[2];
  _Alignas(64) uint64_t is_rounded[LP_TILE], is_exact[LP_TILE] = {0};
  lp_fast_doubt_steps(plan, count, values, scales, is_doubtful);
  for (int i = 0; i < count; i++) {
    const double scale = scales[i] * factor;
    const double exact = values[i] * (over / scale + (1 - over) * scale);
    for (lp_side side = LP_INNER; side <= LP_OUTER; side++) {
      const double by = side == LP_INNER ? inner_growth : outer_growth;
      ranges[side].low[i] = exact * (exact > 0 ? 1 / by : by);
      ranges[side].high[i] = exact * (exact > 0 ? by : 1 / by);
    }
    is_rounded[i] = lp_ones_if((lp_to_bits(scales[i]) << 12 | factor_fraction) != 0);
  }
  if (count <= 0)
    return;
  lp_ranges_accept(plan, count, &ranges[LP_INNER], is_rounded, is_exact, verdicts);
  lp_ranges_refute(plan, count, &ranges[LP_OUTER], is_doubtful, verdicts);
}
