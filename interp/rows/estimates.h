/* A row's totals in f64, each with a bound on its own error. Operands are at most 32 bits wide, so
 * nothing here overflows, and a product of two is exact. */
#ifndef LPRUN_INTERP_ROWS_ESTIMATES_H
#define LPRUN_INTERP_ROWS_ESTIMATES_H

#include "fast/functions.h"
#include "rows.h"

/* One rounding in f64, with room for the rounding of the error terms themselves. */
#define LP_F64_STEP 0x1.1p-53
/* Far more than all that is lost to underflow, and far less than any result's least step. */
#define LP_NEGLIGIBLE 0x1p-400

/* Values near each other are taken from a pivot, so that equal ones give exact zeros. */
typedef struct lp_row_estimate {
  double pivot;          /* m; the first x, or 0 in rms_norm */
  double upstream_pivot; /* g at the maximum; the first h, or 0 in rms_norm */
  lp_ball center;        /* log S; the mean of x - pivot */
  lp_ball scale;         /* 1/S, or 1/d; NaN if the row is left to the plain definition */
  lp_ball mean;          /* the sum of (g - pivot)*y, or of g; the mean of h - pivot */
  lp_ball moment;        /* the mean of h*c/d^2 */
  lp_row_bound bound;
} lp_row_estimate;

/* The rows' rule has a margin. */
void lp_row_estimate_of(const lp_rows *rows, int64_t row, lp_row_estimate *estimate);

/* z = x - m as the exact sum high + low, and its exponential, to within LP_EXP_ERROR. */
#define LP_EXP_ERROR (LP_FUNCTION_ERROR + 4 * LP_F64_STEP)
void lp_row_exponentials(int count, const double *high, const double *low, double *e);

LP_INLINE lp_ball lp_estimate_sub(lp_ball a, lp_ball b) {
  return lp_ball_round(lp_ball_add(a, (lp_ball){-b.value, b.error}), LP_F64_STEP);
}

LP_INLINE lp_ball lp_estimate_mul(lp_ball a, lp_ball b) {
  return lp_ball_round(lp_ball_mul(a, b), LP_F64_STEP);
}

/* a - pivot - mean */
LP_INLINE lp_ball lp_estimate_centered(double a, double pivot, lp_ball mean) {
  return lp_estimate_sub(lp_estimate_sub((lp_ball){a, 0}, (lp_ball){pivot, 0}), mean);
}

#endif
