/* Moves operands into the range of the wide estimates, and rounds what those give. Exponents are
 * whole numbers in f64, which every instruction set can vectorise. */
#include "wide_curve.h"

#include <string.h>

#define EACH for (int i = 0; i < count; i++)

/* An x outside these exponents is moved to within 1 of them, or a subnormal one to 2^-152 at least.
 * Values then lie within 2^400 of 1, so that FARTHEST takes any out of f64's range. */
enum { NEAR = -100, FAR = 12, FARTHEST = 1600 };

/* Of a subnormal or zero it is -1023. */
LP_INLINE double exponent_of(double value) {
  return lp_from_bits(lp_to_bits(0x1p52) | lp_to_bits(fabs(value)) >> 52) - (0x1p52 + 1023);
}

/* value * 2^exponent. Only the second product can round, unless the result is 0 anyway. */
LP_INLINE double scale(double value, double exponent) {
  const double shifted = exponent / 2 + LP_WHOLE;
  return value * lp_power_of_shifted(shifted) *
         lp_power_of_shifted(exponent - (shifted - LP_WHOLE) + LP_WHOLE);
}

LP_INLINE bool is_regular(double value) { return (value != 0) & (fabs(value) < INFINITY); }

/* Leaves the function or the slope itself, and in `errors` its size. */
LP_INLINE void estimate(const lp_curve *curve, int count, const double *restrict x,
                        double *restrict held, lp_wide_curve *restrict found) {
  const double near = curve->near, far = curve->far;
  _Alignas(64) double moves[LP_TILE];
  EACH {
    const double exponent = exponent_of(x[i]);
    /* Even, for the sake of square roots. */
    moves[i] = exponent - lp_clamp(exponent, NEAR, FAR) + 2 * LP_WHOLE - 2 * LP_WHOLE;
    held[i] = scale(x[i], -moves[i]);
    found->errors[i] = found->exponents[i] = 0;
  }
  curve->estimate(true, count, held, &found->values, found->errors, found->exponents);
  EACH {
    const double shift = lp_is_moderate(found->values.high[i], 0x1p200) ? 0 : found->exponents[i];
    found->exponents[i] = shift + moves[i] * (moves[i] < 0 ? near : far);
  }
  for (int i = 0; i < (curve->is_logarithm ? count : 0); i++)
    lp_pairs_put(true, &found->values, i,
                 lp_pair_add(true, lp_pairs_get(true, &found->values, i),
                             lp_pair_mul(true, lp_pair_of(moves[i]), LP_LOG_2)));
}

/* At zero and at infinity each function's narrow estimate is exact. */
LP_INLINE void finish_values(const lp_curve *curve, int count, const double *restrict x,
                             lp_wide_curve *restrict found) {
  uint64_t has_ends = 0;
  EACH {
    found->errors[i] = fabs(found->values.high[i]) * LP_WIDE_CURVE_ERROR;
    found->exponents[i] = lp_clamp(found->exponents[i], -FARTHEST, FARTHEST);
    has_ends |= lp_ones_if(!is_regular(x[i]));
  }
  if (!has_ends)
    return;
  lp_pairs ends;
  curve->estimate(false, count, x, &ends, NULL, NULL);
  EACH {
    const uint64_t is_kept = lp_ones_if(is_regular(x[i]));
    found->values.high[i] = is_kept ? found->values.high[i] : ends.high[i];
    found->values.low[i] = lp_from_bits(lp_to_bits(found->values.low[i]) & is_kept);
    found->errors[i] = lp_from_bits(lp_to_bits(found->errors[i]) & is_kept);
    found->exponents[i] = lp_from_bits(lp_to_bits(found->exponents[i]) & is_kept);
  }
}

/* A quotient of f64 values has no low half only if it is exact. */
LP_INLINE void finish_gradients(bool is_inverted, int count, const double *restrict g,
                                double *restrict held, lp_wide_curve *restrict found) {
  EACH {
    const lp_pair y = lp_pairs_get(true, &found->values, i);
    const double move = exponent_of(g[i]), size = found->errors[i];
    const double exponent = is_inverted ? -found->exponents[i] : found->exponents[i];
    const lp_pair factor = lp_pair_of(scale(g[i], -move));
    const lp_pair value = is_inverted ? lp_pair_div(true, factor, y) : lp_pair_mul(true, factor, y);
    const double reach = fabs(value.high) + (is_inverted ? 0 : fabs(factor.high) * size);
    held[i] = factor.high;
    lp_pairs_put(true, &found->values, i, value);
    found->errors[i] = is_inverted && size + fabs(value.low) == 0 ? 0 : reach * LP_WIDE_CURVE_ERROR;
    found->slopes[i] =
        scale(is_inverted ? 1 / y.high : y.high, lp_clamp(exponent, -FARTHEST, FARTHEST));
    found->exponents[i] = lp_clamp(exponent + move, -FARTHEST, FARTHEST);
    /* The plain definition decides zero times a slope that may be too large even for MPFR. */
    found->errors[i] = ((g[i] == 0) & (exponent > FARTHEST)) ? 1 : found->errors[i];
  }
}

/* `held` is what the curve's start multiplies. That product is an f64, so no other tie is near. */
LP_INLINE void find_sides(const lp_curve *curve, int count, const double *restrict x,
                          const double *restrict held, lp_wide_curve *restrict found) {
  const double start = curve->start != 0 ? curve->start : NAN, peak = curve->is_peak;
  EACH {
    const double first = start * held[i];
    const double way = copysign(1, first) * (copysign(1 - peak, x[i]) - peak);
    const bool is_near = (found->values.high[i] == first) & (fabs(x[i]) < 1) &
                         (fabs(found->values.low[i]) <= 2 * found->errors[i]);
    found->sides[i] = is_near ? (x[i] != 0 ? way : 0) : NAN;
  }
}

LP_CLONES void lp_wide_curve_estimate(const lp_curve *curve, int count, const double *restrict x,
                                      const double *restrict g, lp_wide_curve *restrict found) {
  _Alignas(64) double held[LP_TILE];
  if (count <= 0)
    return;
  estimate(curve, count, x, held, found);
  if (curve->is_inverted)
    finish_gradients(true, count, g, held, found);
  else if (curve->is_slope)
    finish_gradients(false, count, g, held, found);
  else
    finish_values(curve, count, x, found);
  find_sides(curve, count, x, held, found);
}

/* Of the least step, underflow takes up to 3/4 from a value, 1/2 from its error, and 1/2 from each
 * of a radius's two products. */
LP_CLONES void lp_wide_curve_flatten(const lp_wide_curve *restrict found, int count,
                                     lp_sums *restrict sums) {
  EACH {
    sums->high[i] = scale(found->values.high[i], found->exponents[i]);
    sums->low[i] = scale(found->values.low[i], found->exponents[i]);
    sums->error[i] = scale(found->errors[i], found->exponents[i]) + 0x3p-1074;
  }
}

/* Beside the least normal value, a subnormal one has f64's own last place. Rounding the two lesser
 * parts to odd leaves one rounding of all three (Boldo and Melquiond, 2008). */
LP_INLINE double round_to_f64(lp_pair value, double exponent) {
  const double normal = lp_power_of_shifted(lp_clamp(-1022 - exponent, -1023, 1023) + LP_WHOLE);
  const double offset = fabs(value.high) < normal ? copysign(normal, value.high) : 0;
  const lp_pair sum = lp_pair_sum(offset, value.high);
  const double rounded = sum.high + lp_add_to_odd(sum.low, value.low, UINT64_MAX) - offset;
  return copysign(scale(rounded, exponent), value.high);
}

/* The lower end of each value's range if `way` is -1, and the upper if it is 1. */
LP_INLINE void find_ends(const lp_wide_curve *restrict found, bool is_f64, double way, int count,
                         double *restrict ends) {
  EACH {
    const double high = found->values.high[i], error = found->errors[i], side = found->sides[i];
    const lp_pair end =
        lp_pair_sum(high, side == side ? side * error : found->values.low[i] + way * error);
    const double value =
        is_f64 ? round_to_f64(end, found->exponents[i])
               : scale(lp_add_to_odd(end.high, end.low, UINT64_MAX), found->exponents[i]);
    ends[i] = (!is_regular(high) & (error == 0)) ? high : value;
  }
}

LP_CLONES void lp_wide_curve_round(const lp_wide_curve *restrict found, const lp_format *format,
                                   int count, uint64_t *restrict codes, uint64_t *restrict marks) {
  _Alignas(64) double ends[LP_TILE];
  _Alignas(64) uint64_t upper[LP_TILE];
  if (count <= 0)
    return;
  memset(marks, 0, count * sizeof *marks);
  for (int way = -1; way <= 1; way += 2) {
    if (format->bits == 64)
      find_ends(found, true, way, count, ends);
    else
      find_ends(found, false, way, count, ends);
    lp_tile_round(format, (lp_rounding){0}, count, ends, way < 0 ? codes : upper, marks);
  }
  /* Ends of opposite signs can overflow to one NaN. */
  EACH marks[i] = ((codes[i] != upper[i]) | (fabs(found->values.high[i]) < found->errors[i]))
                      ? LP_MARK_UNPROVEN
                      : marks[i];
}
