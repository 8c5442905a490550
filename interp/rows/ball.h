/* Values that are known to within an error, and how arithmetic carries that error along. */
#ifndef LPRUN_INTERP_ROWS_BALL_H
#define LPRUN_INTERP_ROWS_BALL_H

#include "vector.h"

#include <math.h>

typedef struct lp_ball {
  double value, error;
} lp_ball;

LP_INLINE double lp_ball_reach(lp_ball a) { return fabs(a.value) + a.error; }

LP_INLINE lp_ball lp_ball_add(lp_ball a, lp_ball b) {
  return (lp_ball){a.value + b.value, a.error + b.error};
}

LP_INLINE lp_ball lp_ball_mul(lp_ball a, lp_ball b) {
  return (lp_ball){a.value * b.value, a.error * lp_ball_reach(b) + fabs(a.value) * b.error};
}

/* After roundings whose relative error is at most `growth`. */
LP_INLINE lp_ball lp_ball_round(lp_ball a, double growth) {
  return (lp_ball){a.value, a.error + growth * lp_ball_reach(a)};
}

/* Unlike fmax and fmin, these vectorise. They give b if either is NaN. */
LP_INLINE double lp_greater(double a, double b) { return a > b ? a : b; }
LP_INLINE double lp_lesser(double a, double b) { return a < b ? a : b; }

#endif
