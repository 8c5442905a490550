/* The activations and their gradients.
 *
 * The gelus and silu are x * F(x) for a distribution F with F(-x) = 1 - F(x). So a slope at x is 1
 * less the slope at -x, and both come from the small tail F(-|x|). */
#include "functions.h"

INLINE reals held_magnitude(reals x, real limit) { return at_most(magnitude_of(x), limit); }
INLINE reals logistic_density(reals tail) { return multiply_add(-tail, tail, tail); }

/* e^(-factor * x^2), for a factor of 1/2 or 1. */
INLINE reals gaussian(reals x, real factor) {
  reals a = held_magnitude(x, factor < 1 ? GAUSS_REACH : GAUSS_REACH * (real)M_SQRT1_2);
  return value_of(power_of_product(a, a * -factor));
}

/* A gelu's F(-a) and its slope at -a, for a from 0 to GELU_REACH, beyond which both are zero. */
#if LP_LANE_BITS == 32
#include "pieces.h"

#define GELU_REACH PIECES_REACH

INLINE reals gelu_tail(reals a, bool approximates) {
  return approximates ? PIECEWISE(CUBIC_TAIL, a) : PIECEWISE(NORMAL_TAIL, a);
}

INLINE reals gelu_slope(reals a, bool approximates) {
  return approximates ? PIECEWISE(CUBIC_SLOPE, a) : PIECEWISE(NORMAL_SLOPE, a);
}
#else
#define GELU_REACH GAUSS_REACH

/* The tanh form's F(x) is the sigmoid of this, with a `factor` of 1. */
INLINE reals cubic_of(reals x, real factor) {
  const real linear = M_2_SQRTPI * M_SQRT2;
  return x * multiply_add(x * x, constant(factor * 0.044715 * linear), constant(linear));
}

/* Past TAIL_REACH, where it is far below an ulp of 1, only its order of magnitude is right. */
INLINE reals gelu_tail(reals a, bool approximates) {
  if (approximates)
    return sigmoid_tail(cubic_of(a, 1));
  reals slope = multiply_add(a, constant(-0.5), SERIES(TAIL_SERIES, at_most(a, TAIL_REACH)));
  return value_of(power_of_product(a, slope)) * 0.5;
}

INLINE reals gelu_slope(reals a, bool approximates) {
  reals tail = gelu_tail(a, approximates);
  return tail - (approximates ? cubic_of(a, 3) * logistic_density(tail)
                              : gaussian(a, 0.5) * (a * (M_2_SQRTPI * M_SQRT1_2 / 2)));
}
#endif

/* The slope at x, from that at -|x|. */
INLINE reals mirrored(reals x, reals slope) {
  return (reals)if_exceeds(splat(0), (words)x, (words)slope, (words)(1 - slope));
}

INLINE reals activation_of(lp_term term, reals x) {
  reals a = held_magnitude(x, GELU_REACH);
  switch (term) {
  case LP_TERM_EXP: return exp_of(x);
  case LP_TERM_LOG: return log_of(x);
  case LP_TERM_TANH: return tanh_of(x);
  case LP_TERM_SIGMOID: return sigmoid_of(x);
  case LP_TERM_ERF: return erf_of(x);
  case LP_TERM_RSQRT: return 1 / square_root(x);
  case LP_TERM_SILU: return at_least(x, -EXP_REACH) * sigmoid_of(x);
  default: /* the negative zero gives each zero result the sign of x */
    return multiply_add(-a, gelu_tail(a, term == LP_TERM_GELU_TANH), at_least(x, -0.0F));
  }
}

/* `term` is the activation's own. */
INLINE reals gradient_of(lp_term term, reals g, reals x) {
  reals a = held_magnitude(x, term == LP_TERM_SILU ? EXP_REACH : GELU_REACH), tail;
  switch (term) {
  case LP_TERM_EXP: return g * exp_of(x);
  case LP_TERM_LOG: return g / x;
  case LP_TERM_TANH: return g * (4 * logistic_density(sigmoid_tail(magnitude_of(x + x))));
  case LP_TERM_SIGMOID: return g * logistic_density(sigmoid_tail(magnitude_of(x)));
  case LP_TERM_ERF: return g * (gaussian(x, 1) * (real)M_2_SQRTPI);
  case LP_TERM_RSQRT: return g / (-2 * square_root(x)) / x;
  case LP_TERM_SILU:
    tail = sigmoid_tail(a);
    return g * mirrored(x, tail - a * logistic_density(tail));
  default: return g * mirrored(x, gelu_slope(a, term == LP_TERM_GELU_TANH));
  }
}
