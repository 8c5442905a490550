/* A curve's values to about 70 bits, for any f64 operands, with their exponents kept apart. */
#ifndef LPRUN_INTERP_FAST_WIDE_CURVE_H
#define LPRUN_INTERP_FAST_WIDE_CURVE_H

#include "pair.h"
#include "sums.h"

/* Each value lies within errors * 2^exponents of values * 2^exponents, or both are far outside
 * f64's range. Where the plain definition has no value, nothing here means anything. */
typedef struct lp_wide_curve {
  lp_pairs values;
  double errors[LP_TILE], exponents[LP_TILE];
  double slopes[LP_TILE]; /* of a gradient, roughly */
  /* Which way a value lies from its high half, as -1, 0 or 1, if it is too near that for the low
   * half to tell; otherwise NaN. */
  double sides[LP_TILE];
} lp_wide_curve;

/* Only a slope reads g. */
void lp_wide_curve_estimate(const lp_curve *curve, int count, const double *x, const double *g,
                            lp_wide_curve *found);

/* Sets `high`, `low` and `error`. That also covers what underflow takes from a radius. */
void lp_wide_curve_flatten(const lp_wide_curve *found, int count, lp_sums *sums);

/* Rounds to nearest, into a format that has a sign and a zero, and sets the marks. */
void lp_wide_curve_round(const lp_wide_curve *found, const lp_format *format, int count,
                         uint64_t *codes, uint64_t *marks);

#endif
