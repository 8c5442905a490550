/* A row's totals, each with a bound on its own error: in f64, or for f64 tensors in pairs. Operands
 * lie within f32's range, so nothing here overflows, and a product of two is exact. */
#ifndef LPRUN_INTERP_ROWS_ESTIMATES_H
#define LPRUN_INTERP_ROWS_ESTIMATES_H

#include "fast/functions.h"
#include "fast/wide_functions.h"
#include "rows.h"

/* One rounding in f64, with room for the rounding of the error terms themselves. */
#define LP_F64_STEP 0x1.1p-53
/* Far more than all that is lost to underflow, and far less than any narrow result's least step. */
#define LP_NEGLIGIBLE 0x1p-400

LP_INLINE double lp_step_at(bool wide) { return wide ? 2 * LP_PAIR_STEP : LP_F64_STEP; }
LP_INLINE double lp_function_error_at(bool wide) {
  return wide ? LP_WIDE_FUNCTION_ERROR : LP_FUNCTION_ERROR;
}

/* A ball around a pair. */
typedef struct lp_estimate {
  lp_pair value;
  double error;
} lp_estimate;

/* Values near each other are taken from a pivot, so that equal ones give exact zeros. */
typedef struct lp_row_estimate {
  double pivot;           /* m; the first x, or 0 in rms_norm */
  lp_pair upstream_pivot; /* g at the maximum; the first h, or 0 in rms_norm */
  lp_estimate center;     /* log S; the mean of x - pivot */
  lp_estimate scale;      /* 1/S, or 1/d; NaN if the row is left to the plain definition */
  lp_estimate mean;       /* the sum of (g - pivot)*y, or of g; the mean of h - pivot */
  lp_estimate moment;     /* the mean of h*c/d^2 */
  double underflow; /* LP_NEGLIGIBLE, or 0 if a result of 0 without error rounds to 0 in f64 */
  lp_row_bound bound;
} lp_row_estimate;

static inline bool lp_rows_are_wide(const lp_rows *rows) {
  return rows->plan->result.format->bits == 64;
}

/* The rows' rule has a margin. */
void lp_row_estimate_of(const lp_rows *rows, int64_t row, lp_row_estimate *estimate);

/* Of z = x - m, which has both halves at either width, to within lp_exp_error. */
void lp_row_exponentials(bool wide, int count, const lp_pairs *z, lp_pairs *e);
LP_INLINE double lp_exp_error(bool wide) {
  return lp_function_error_at(wide) + 4 * lp_step_at(wide);
}

LP_INLINE lp_estimate lp_estimate_of(double value) { return (lp_estimate){{value, 0}, 0}; }
LP_INLINE lp_ball lp_estimate_ball(lp_estimate a) { return (lp_ball){a.value.high, a.error}; }

/* After roundings whose relative error is at most `growth`. */
LP_INLINE lp_estimate lp_estimate_round(lp_pair value, double error, double growth) {
  return (lp_estimate){value, lp_ball_round((lp_ball){value.high, error}, growth).error};
}

LP_INLINE lp_estimate lp_estimate_sub(bool wide, lp_estimate a, lp_estimate b) {
  return lp_estimate_round(lp_pair_sub(wide, a.value, b.value), a.error + b.error,
                           lp_step_at(wide));
}

LP_INLINE lp_estimate lp_estimate_mul(bool wide, lp_estimate a, lp_estimate b) {
  return lp_estimate_round(lp_pair_mul(wide, a.value, b.value),
                           lp_ball_mul(lp_estimate_ball(a), lp_estimate_ball(b)).error,
                           lp_step_at(wide));
}

/* a - pivot - mean */
LP_INLINE lp_estimate lp_estimate_centered(bool wide, lp_pair a, lp_pair pivot, lp_estimate mean) {
  return lp_estimate_sub(wide, lp_estimate_sub(wide, (lp_estimate){a, 0}, (lp_estimate){pivot, 0}),
                         mean);
}

#endif
