/* Arithmetic that bounds its own error: in f64, or if `wide` in pairs of f64.
 *
 * A narrow step errs by u = 2^-53 of its result. Narrow operands lie within f32's range, so nothing
 * overflows, and LP_NEGLIGIBLE, added once at the end, covers all underflow.
 *
 * A wide step finds what the high halves' step loses exactly, and rounds only what it makes of the
 * low halves. So its error is a few u of those. An exact step has no error at all, and a tie that
 * something tiny breaks stays broken. Underflow is counted at each step, and overflow gives NaN. */
#ifndef LPRUN_INTERP_ROWS_ESTIMATE_H
#define LPRUN_INTERP_ROWS_ESTIMATE_H

#include "ball.h"
#include "fast/pair.h"

/* u, with room for the rounding of the error terms themselves. */
#define LP_F64_STEP 0x1.1p-53
/* Far more than narrow steps lose to underflow, and far less than a narrow result's least step. */
#define LP_NEGLIGIBLE 0x1p-400

typedef struct lp_estimate {
  lp_pair value;
  double error;
} lp_estimate;

typedef struct lp_estimates {
  lp_pairs values;
  double errors[LP_TILE];
} lp_estimates;

LP_INLINE lp_estimate lp_estimate_of(double value) { return (lp_estimate){{value, 0}, 0}; }
LP_INLINE lp_ball lp_estimate_ball(lp_estimate a) { return (lp_ball){a.value.high, a.error}; }
LP_INLINE double lp_estimate_reach(lp_estimate a) { return lp_ball_reach(lp_estimate_ball(a)); }

LP_INLINE lp_estimate lp_estimates_get(bool wide, const lp_estimates *from, int i) {
  return (lp_estimate){lp_pairs_get(wide, &from->values, i), from->errors[i]};
}

LP_INLINE void lp_estimates_put(bool wide, lp_estimates *to, int i, lp_estimate a) {
  lp_pairs_put(wide, &to->values, i, a.value);
  to->errors[i] = a.error;
}

LP_INLINE lp_estimate lp_estimate_select(bool condition, lp_estimate a, lp_estimate b) {
  return (lp_estimate){lp_pair_select(condition, a.value, b.value), condition ? a.error : b.error};
}

/* ---- Steps ---- */

LP_INLINE lp_estimate lp_estimate_rounded(double value, double error) {
  return (lp_estimate){{value, 0}, error + LP_F64_STEP * fabs(value)};
}

/* Zero if it is one double, without error. */
LP_INLINE double lp_estimate_fringe(lp_estimate a) { return fabs(a.value.low) + a.error; }

/* All that a wide product or quotient may lose to underflow, in its value or its error. That is
 * nothing if a factor is 0, or if there is no fringe and `size` leaves room for a low half. */
LP_INLINE double lp_underflow(double least_factor, double fringe, double size) {
  const uint64_t is_clean =
      lp_ones_if(least_factor == 0) | (lp_ones_if(fringe == 0) & lp_ones_if(size > 0x1p-900));
  return lp_from_bits(~is_clean & lp_to_bits(0x1p-1000));
}

LP_INLINE lp_estimate lp_estimate_sum(bool wide, double a, double b) {
  return wide ? (lp_estimate){lp_pair_sum(a, b), 0} : lp_estimate_rounded(a + b, 0);
}

/* Narrow operands have at most 24 bits each. */
LP_INLINE lp_estimate lp_estimate_product(bool wide, double a, double b) {
  if (!wide)
    return lp_estimate_of(a * b);
  return (lp_estimate){{a * b, fma(a, b, -(a * b))},
                       lp_underflow(lp_lesser(fabs(a), fabs(b)), 0, fabs(a * b))};
}

/* The wide sum rounds twice, and an addition loses no more than either of its terms. */
LP_INLINE lp_estimate lp_estimate_add(bool wide, lp_estimate a, lp_estimate b) {
  if (!wide)
    return lp_estimate_rounded(a.value.high + b.value.high, a.error + b.error);
  const lp_pair highs = lp_pair_sum(a.value.high, b.value.high);
  const double lows = a.value.low + b.value.low, low = highs.low + lows;
  const double lost = LP_F64_STEP * fabs(lows) + lp_lesser(LP_F64_STEP * fabs(low), 2 * fabs(lows));
  return (lp_estimate){lp_pair_sum(highs.high, low), a.error + b.error + lost};
}

LP_INLINE lp_estimate lp_estimate_sub(bool wide, lp_estimate a, lp_estimate b) {
  return lp_estimate_add(wide, a, (lp_estimate){lp_pair_scale(b.value, -1), b.error});
}

/* The wide product rounds twice unless both low halves are 0, and leaves out their product. */
LP_INLINE lp_estimate lp_estimate_mul(bool wide, lp_estimate a, lp_estimate b) {
  const lp_pair p = a.value, q = b.value;
  const double high = p.high * q.high;
  const double inherited = lp_ball_mul(lp_estimate_ball(a), lp_estimate_ball(b)).error;
  if (!wide)
    return lp_estimate_rounded(high, inherited);
  const double most = fma(p.low, q.high, fma(p.high, q.high, -high));
  const double low = fma(p.high, q.low, most);
  const double fringe = lp_estimate_fringe(a) + lp_estimate_fringe(b);
  const double lost =
      (fringe == 0 ? 0 : LP_F64_STEP) * (fabs(most) + fabs(low)) + 2 * fabs(p.low * q.low) +
      lp_underflow(lp_lesser(lp_estimate_reach(a), lp_estimate_reach(b)), fringe, fabs(high));
  return (lp_estimate){lp_pair_join(high, low), inherited + lost};
}

/* Errors below are of first order in this share of a positive value. Beyond it they are NaN. */
LP_INLINE double lp_first_order(lp_estimate a) {
  return a.error < a.value.high * 0x1p-30 ? 1.01 : NAN;
}

/* b is positive. The narrow quotient rounds twice. In the wide one the first remainder is exact,
 * the next two round, and the low half is off by two roundings and by b's low half. */
LP_INLINE lp_estimate lp_estimate_div(bool wide, lp_estimate a, lp_estimate b) {
  const lp_pair p = a.value, q = b.value;
  const double inverse = 1 / q.high, gain = inverse * lp_first_order(b);
  const double high = wide ? p.high / q.high : p.high * inverse;
  const double inherited = a.error + fabs(high) * b.error;
  if (!wide)
    return lp_estimate_rounded(high, inherited * gain + LP_F64_STEP * fabs(high));
  const double most = fma(-high, q.high, p.high) + p.low, rest = fma(-high, q.low, most);
  const double fringe = lp_estimate_fringe(a) + lp_estimate_fringe(b) + fabs(most);
  const double underflow =
      lp_underflow(lp_estimate_reach(a), fringe, lp_lesser(fabs(high), fabs(p.high)));
  const double lost = LP_F64_STEP * (fabs(most) + 4 * fabs(rest)) + underflow;
  return (lp_estimate){lp_pair_join(high, rest * inverse), (inherited + lost) * gain + underflow};
}

/* a is positive. The wide root's low half is off by two roundings, and by its own square over twice
 * the root, which is under a third. */
LP_INLINE lp_estimate lp_estimate_sqrt(bool wide, lp_estimate a) {
  const double high = sqrt(a.value.high), gain = lp_first_order(a) / (2 * high);
  if (!wide)
    return lp_estimate_rounded(high, a.error * gain);
  const double rest = fma(-high, high, a.value.high) + a.value.low;
  const double underflow = lp_underflow(1, lp_estimate_fringe(a) + fabs(rest), a.value.high);
  return (lp_estimate){lp_pair_join(high, rest / (2 * high)),
                       (a.error + 3 * LP_F64_STEP * fabs(rest) + underflow) * gain + underflow};
}

/* ---- Lifted values ---- */

/* Wide exponentials, and what is made of them, are this many times their size. They then keep both
 * halves even where the result is a subnormal f64. */
LP_INLINE double lp_lift(bool wide) { return wide ? 0x1p400 : 1; }

LP_INLINE lp_estimate lp_estimate_unlift(bool wide, lp_estimate a) {
  if (!wide)
    return a;
  const double lift = lp_lift(true);
  const lp_pair value = lp_pair_scale(a.value, 1 / lift);
  const double lost = fabs(value.high * lift - a.value.high) + fabs(value.low * lift - a.value.low);
  return (lp_estimate){value, a.error / lift + (a.error + lost == 0 ? 0 : 0x1p-1070)};
}

/* The same for a result. Under 2^-1000 the halves have no room to show how it rounds into f64. So
 * that is done here, and if both ends agree the result is that f64, without error. It is then
 * within 2^-1052 of the truth, and in any narrower format both are 0. */
LP_INLINE lp_estimate lp_estimate_unlift_result(bool wide, lp_estimate a) {
  if (!wide)
    return a;
  const double lift = lp_lift(true), least_normal = 0x1p-1022 * lift, size = fabs(a.value.high);
  /* With the least normal value added, a sum rounds in the subnormals' steps. */
  const double offset = size <= least_normal ? copysign(least_normal, a.value.high) : 0;
  const lp_pair raised = lp_pair_sum(a.value.high, offset);
  const double low = raised.low + a.value.low, error = a.error + 2 * LP_F64_STEP * fabs(low);
  const double least = raised.high + (low - error), most = raised.high + (low + error);
  return lp_estimate_select((size < 0x1p-1000 * lift) & (least == most),
                            lp_estimate_of((least - offset) / lift), lp_estimate_unlift(true, a));
}

#endif
