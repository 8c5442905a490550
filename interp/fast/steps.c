/* Ranges of scales, and of a value times or over its scales, where every step is far within the
 * normal range. plain/quantization.c and plain/steps.c are the definition. */
#include "steps.h"

#include "plain/steps.h"
#include "sums.h"

#define EACH for (int i = 0; i < count; i++)

static double find_limit(const lp_plan *plan) {
  const lp_format *steps = lp_steps_format(plan);
  const double least_normal = fmax(lp_format_least_normal(steps), lp_format_least_normal(lp_f32));
  const double growth =
      pow(1 + ldexp(1, -lp_format_precision(steps)), lp_plain_count_step_roundings(plan, true));
  return fmin(1 / least_normal, lp_format_largest(steps)) / 4 / growth;
}

LP_CLONES static void doubt_steps(const lp_plan *plan, int count, const double *restrict values,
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

/* `rounded` may be `values`. A quotient of f32 values rounds through f64 as it would directly. */
LP_CLONES static void narrow(const lp_format *format, lp_rounding rounding, int count,
                             const double *values, double *rounded,
                             uint64_t *restrict is_doubtful) {
  if (lp_format_equal(format, lp_f32) && !rounding.saturate) {
#pragma omp simd
    EACH rounded[i] = (float)values[i];
    return;
  }
  _Alignas(64) uint64_t codes[LP_TILE];
  lp_tile_round(format, rounding, count, values, codes, is_doubtful);
  lp_tile_values(format, count, codes, rounded);
  EACH is_doubtful[i] = lp_ones_if(is_doubtful[i] != 0);
}

/* As lp_steps_include does for each end. */
LP_CLONES static void include_roundings(const lp_plan *plan, int count, lp_ranges *restrict range,
                                        uint64_t *restrict is_doubtful) {
  const lp_format *formats[] = {lp_f32, lp_steps_format(plan)};
  const int format_count = lp_format_equal(formats[0], formats[1]) ? 1 : 2;
  lp_ranges rounded[2];
  for (int i = 0; i < format_count; i++) {
    narrow(formats[i], (lp_rounding){0}, count, range->low, rounded[i].low, is_doubtful);
    narrow(formats[i], (lp_rounding){0}, count, range->high, rounded[i].high, is_doubtful);
  }
  for (int i = 0; i < format_count; i++)
    lp_ranges_include(count, rounded[i].low, rounded[i].high, range);
}

/* What this many roundings may multiply a value by. 2^-44 covers the roundings here. */
static double find_growth(const lp_plan *plan, lp_side side, int roundings) {
  const double unit = ldexp(1, -lp_format_precision(lp_steps_format(plan)));
  return roundings ? pow(1 + unit, roundings) * (side == LP_INNER ? 1 - 0x1p-44 : 1 + 0x1p-44) : 1;
}

/* Whether a normal value is no power of two. */
LP_INLINE bool has_fraction(double value) { return lp_to_bits(value) << 12; }

/* Where the rule allows no roundings, the products here are exact. */
LP_CLONES void lp_fast_range_steps(const lp_plan *plan, lp_side side, int count,
                                   const double *restrict values, const double *scales,
                                   const double *others, const double *restrict maxima,
                                   lp_ranges *restrict range, uint64_t *restrict is_doubtful) {
  const lp_quantization *how = &plan->quantization;
  const lp_format *format = &plan->tensors[how->scales]->format;
  const double flushed = lp_flush_limit(format, lp_plan_flushes(plan, format));
  const double factor = lp_plan_scalar(plan, how->tensor_scale), largest = how->largest;
  const double growth =
      find_growth(plan, side, lp_plain_count_step_roundings(plan, has_fraction(factor)));
  const double shrinkage = 1 / growth, over = how->rule != LP_SCALE_UNDO;
  const bool is_wide = lp_format_precision(format) >= lp_format_precision(lp_steps_format(plan));
  _Alignas(64) uint64_t is_rounded[LP_TILE];
  EACH is_rounded[i] =
      (lp_to_bits(scales[i]) | lp_to_bits(factor)) << 12 | lp_ones_if(scales[i] != others[i]);
  for (int i = 0; i < (maxima && is_wide ? count : 0); i++)
    is_rounded[i] |= lp_ones_if(scales[i] * factor * largest != maxima[i]);
  EACH {
    const double scale = scales[i] * factor;
    const double exact = values[i] * (over / scale + (1 - over) * scale);
    const double outer = is_rounded[i] ? exact * growth : exact;
    const double inner = is_rounded[i] ? exact * shrinkage : exact;
    range->low[i] = exact > 0 ? inner : outer;
    range->high[i] = exact > 0 ? outer : inner;
    is_doubtful[i] |= lp_ones_if(fabs(scales[i]) < flushed);
  }
  if (side == LP_OUTER)
    doubt_steps(plan, count, values, scales, is_doubtful);
  include_roundings(plan, count, range, is_doubtful);
}

/* As its namesake in plain/quantization.c. */
LP_CLONES static void include_orders(const lp_plan *plan, const lp_format *format, int count,
                                     const double *restrict maxima, lp_ranges *restrict range,
                                     uint64_t *restrict is_doubtful) {
  const lp_rounding nearest = {0};
  const double largest = plan->quantization.largest;
  double constants[] = {1 / largest, largest};
  uint64_t unused[2] = {0};
  narrow(format, nearest, 2, constants, constants, unused);
  _Alignas(64) double steps[LP_TILE];
  EACH steps[i] = maxima[i] * constants[0];
  narrow(format, nearest, count, steps, steps, is_doubtful);
  lp_ranges_include(count, steps, steps, range);
  for (int rounds_largest = 0; rounds_largest <= (constants[1] != largest); rounds_largest++) {
    const double dividend = rounds_largest ? constants[1] : largest;
    EACH steps[i] = dividend / maxima[i];
    narrow(format, nearest, count, steps, steps, is_doubtful);
    EACH steps[i] = 1 / steps[i];
    narrow(format, nearest, count, steps, steps, is_doubtful);
    lp_ranges_include(count, steps, steps, range);
  }
  for (int i = 0; i < (lp_format_has_infinity(format) ? 0 : count); i++)
    is_doubtful[i] |= lp_ones_if(maxima[i] == 0);
}

/* One side's range before the scale's own rounding. */
LP_INLINE void range_scales(const lp_plan *plan, lp_side side, int count,
                            const double *restrict maxima, lp_ranges *restrict range,
                            uint64_t *restrict is_doubtful) {
  const lp_quantization *how = &plan->quantization;
  const lp_format *steps = lp_steps_format(plan);
  const bool is_nearest = how->rule == LP_SCALE_NEAREST;
  const double factor = lp_plan_scalar(plan, how->tensor_scale);
  const double divisor = lp_scale_divisor(how) * factor;
  const double growth = find_growth(
      plan, side, is_nearest ? lp_plain_count_scale_roundings(plan, has_fraction(factor)) : 0);
  EACH {
    range->low[i] = maxima[i] / (divisor * growth);
    range->high[i] = maxima[i] / (divisor / growth);
  }
  if (how->rule == LP_SCALE_CEIL)
    include_orders(plan, lp_f32, count, maxima, range, is_doubtful);
  if (how->rule == LP_SCALE_CEIL && !lp_format_equal(steps, lp_f32))
    include_orders(plan, steps, count, maxima, range, is_doubtful);
  if (how->rule != LP_SCALE_FLOOR)
    include_roundings(plan, count, range, is_doubtful);
  const double clamped =
      fmax(lp_format_least_normal(plan->call.result_formats[1]), lp_format_least_normal(steps));
  for (int i = 0; i < (is_nearest ? count : 0); i++)
    range->high[i] = maxima[i] == 0 ? INFINITY : lp_unsigned_max(range->high[i], clamped);
}

LP_CLONES void lp_fast_range_scales(const lp_plan *plan, int count, const double *restrict maxima,
                                    lp_ranges *restrict scales, uint64_t *restrict is_doubtful) {
  const lp_quantization *how = &plan->quantization;
  const lp_format *format = plan->call.result_formats[1];
  const double flushed = lp_flush_limit(format, lp_plan_flushes(plan, format));
  const double least = format->has_zero ? 0 : LP_LEAST_SCALE;
  const lp_rounding rounding = lp_scale_rounding(how->rule);
  EACH scales->low[i] = how->largest;
  doubt_steps(plan, count, maxima, scales->low, is_doubtful);
  /* Only scales rounded to nearest have ends that are not known exactly. */
  for (lp_side side = LP_INNER; side <= (how->rule == LP_SCALE_NEAREST); side++) {
    lp_ranges *range = &scales[side];
    range_scales(plan, side, count, maxima, range, is_doubtful);
    EACH {
      is_doubtful[i] |= lp_ones_if(range->low[i] > 0) & lp_ones_if(range->low[i] < flushed);
      range->low[i] = lp_unsigned_max(range->low[i], least);
      range->high[i] = lp_unsigned_max(range->high[i], least);
    }
    narrow(format, rounding, count, range->low, range->low, is_doubtful);
    narrow(format, rounding, count, range->high, range->high, is_doubtful);
  }
  if (how->rule != LP_SCALE_NEAREST)
    scales[LP_OUTER] = scales[LP_INNER];
}
