/* Arithmetic at the width that a result needs: f64, or if `wide` the sum of two. With a constant
 * `wide`, narrow code loses every trace of the low halves.
 *
 * Wide results are within LP_PAIR_STEP of the exact ones, relatively, short of underflow (Joldes,
 * Muller and Popescu, 2017: 3, 5 and 15 times 2^-106 for a sum, a product and a quotient). A wide
 * result that is not finite may be NaN. */
#ifndef LPRUN_INTERP_FAST_PAIR_H
#define LPRUN_INTERP_FAST_PAIR_H

#include "tile.h"

#include <math.h>

#define LP_PAIR_STEP 0x1p-101

typedef struct lp_pair {
  double high, low;
} lp_pair;

typedef struct lp_pairs {
  _Alignas(64) double high[LP_TILE];
  double low[LP_TILE];
} lp_pairs;

static const lp_pair LP_LOG_2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};

/* Adding this rounds a value to a whole number, and leaves that in the sum's low bits. */
#define LP_WHOLE 0x1.8p52

/* 2^k, given k + LP_WHOLE. It is 0 for -1023, and infinite for 1024. */
LP_INLINE double lp_power_of_shifted(double shifted) {
  return lp_from_bits((lp_to_bits(shifted) + 1023) << 52);
}

/* NaN stays. */
LP_INLINE double lp_clamp(double value, double low, double high) {
  const double raised = low > value ? low : value;
  return high < raised ? high : raised;
}

LP_INLINE lp_pair lp_pair_of(double value) { return (lp_pair){value, 0}; }

LP_INLINE lp_pair lp_pairs_get(bool wide, const lp_pairs *from, int i) {
  return (lp_pair){from->high[i], wide ? from->low[i] : 0};
}

LP_INLINE void lp_pairs_put(bool wide, lp_pairs *to, int i, lp_pair value) {
  to->high[i] = value.high;
  if (wide)
    to->low[i] = value.low;
}

LP_INLINE lp_pair lp_pair_select(bool condition, lp_pair a, lp_pair b) {
  return (lp_pair){condition ? a.high : b.high, condition ? a.low : b.low};
}

/* By a power of two, or its negative. */
LP_INLINE lp_pair lp_pair_scale(lp_pair a, double power) {
  return (lp_pair){a.high * power, a.low * power};
}

/* Exactly a + b. */
LP_INLINE lp_pair lp_pair_sum(double a, double b) {
  lp_pair sum;
  sum.high = lp_two_sum(a, b, &sum.low);
  return sum;
}

/* The same where b is the smaller. */
LP_INLINE lp_pair lp_pair_join(double a, double b) { return (lp_pair){a + b, b - (a + b - a)}; }

LP_INLINE lp_pair lp_pair_add(bool wide, lp_pair a, lp_pair b) {
  if (!wide)
    return lp_pair_of(a.high + b.high);
  const lp_pair highs = lp_pair_sum(a.high, b.high), lows = lp_pair_sum(a.low, b.low);
  const lp_pair most = lp_pair_join(highs.high, highs.low + lows.high);
  return lp_pair_join(most.high, most.low + lows.low);
}

LP_INLINE lp_pair lp_pair_sub(bool wide, lp_pair a, lp_pair b) {
  return lp_pair_add(wide, a, lp_pair_scale(b, -1));
}

LP_INLINE lp_pair lp_pair_mul(bool wide, lp_pair a, lp_pair b) {
  const double high = a.high * b.high;
  if (!wide)
    return lp_pair_of(high);
  const double cross = fma(a.low, b.high, fma(a.high, b.low, a.low * b.low));
  return lp_pair_join(high, fma(a.high, b.high, -high) + cross);
}

LP_INLINE lp_pair lp_pair_div(bool wide, lp_pair a, lp_pair b) {
  const double high = a.high / b.high;
  if (!wide)
    return lp_pair_of(high);
  const lp_pair back = lp_pair_mul(true, b, lp_pair_of(high));
  return lp_pair_join(high, (a.high - back.high + (a.low - back.low)) / b.high);
}

LP_INLINE lp_pair lp_pair_sqrt(bool wide, lp_pair a) {
  const double high = sqrt(a.high);
  if (!wide)
    return lp_pair_of(high);
  return lp_pair_join(high, (fma(-high, high, a.high) + a.low) / (2 * high));
}

#endif
