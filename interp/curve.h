/* Transcendental functions, which may be off by an allowance before they are rounded. */
#ifndef LPRUN_INTERP_CURVE_H
#define LPRUN_INTERP_CURVE_H

#include "plain/exact.h"

/* What the allowance's absolute term is scaled by. */
typedef enum lp_absolute_term { LP_NO_TERM, LP_UNIT_TERM, LP_TERM_OF_X } lp_absolute_term;

enum {
  LP_SLOPE_ALLOWANCES = 4,  /* a gradient gets this many times its function's ulps */
  LP_NARROW_ULPS = 2,       /* what narrow steps add, in their own format */
  LP_MOST_SLOPE_SCALE = 16, /* |x| scales a gradient's absolute term up to here */
  LP_MOST_CUBED = 8         /* and |x|^3 / 16 up to here, past which gelu's tanh is 1 even in f64 */
};

/* Each result is within an error below, times its size. Sizes start as zeros, which stand for |y|.
 * Narrow estimates are for formats narrower than f64, and may lose results that are too small for
 * any of those. Wide ones need x to be 0 or within 2^300 of 1, and may lose 2^-800. */
struct lp_pairs;
typedef void lp_curve_estimate(bool wide, int count, const double *x, struct lp_pairs *y,
                               double *sizes);

/* A function of x, or its derivative. */
typedef struct lp_curve {
  /* To nearly the precision of y. */
  void (*exact)(mpfr_ptr y, mpfr_srcptr x);
  lp_curve_estimate *estimate;
  lp_absolute_term term;
  bool is_slope;
  bool is_cubic;    /* it multiplies the error of a tanh by about |x|^3 / 9 */
  bool is_inverted; /* both give 1/slope, which keeps an exact quotient exact; x must be above 0 */
} lp_curve;

/* The rounding of an exponential's argument, which is at most 200 where the result can matter,
 * accounts for nearly all of this. */
#define LP_CURVE_ERROR 0x1p-41
/* Twice what erfc may lose. The other functions and the few steps around them lose far less. */
#define LP_WIDE_CURVE_ERROR 0x1p-71

#endif
