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
 * any of those. Wide ones need |x| to lie from 2^-160 to 2^15, or to be 0 in a slope. A wide result
 * that is not within 2^200 of 1 lacks a factor of 2^shift, and shifts too start as zeros. */
struct lp_pairs;
typedef void lp_curve_estimate(bool wide, int count, const double *x, struct lp_pairs *y,
                               double *sizes, double *shifts);

/* A function of x, or its derivative. */
typedef struct lp_curve {
  /* To nearly the precision of y. */
  void (*exact)(mpfr_ptr y, mpfr_srcptr x);
  lp_curve_estimate *estimate;
  lp_absolute_term term;
  bool is_slope;
  bool is_cubic; /* it multiplies the error of a tanh by about |x|^3 / 9 */
  /* Both give 1/slope, which keeps an exact quotient exact; x must be above 0. A wide estimate that
   * is not exact then has a size. */
  bool is_inverted;

  /* What they give is proportional to x^near where |x| < 2^-98, within that much, and to x^far
   * where |x| > 2^11, unless it is out of every range there. */
  float near, far;
  bool is_logarithm; /* instead */
  /* If not 0, a power of two that a slope starts from at 0, or a function's slope does. That can
   * make a tie, which it leaves outwards for a positive x and towards zero for a negative one. */
  float start;
  bool is_peak; /* towards zero for either */
} lp_curve;

/* The rounding of an exponential's argument, which is at most 340 where the result can matter,
 * accounts for 2^-42.3 of this, and erfcx for 2^-43.8. */
#define LP_CURVE_ERROR 0x1p-41
/* Erf may lose 2^-74, as 1 - erfc. The other functions and the few steps around them lose less. */
#define LP_WIDE_CURVE_ERROR 0x1p-71

#endif
