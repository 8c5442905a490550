/* The activations and their gradients.
 *
 * The gelus and silu are x * F(x) for a distribution F with F(-x) = 1 - F(x). So a slope at x is 1
 * less the slope at -x, and both come from the small tail F(-|x|). */
#include "functions.h"

/* The tanh form of gelu is x * sigmoid(x * (LINEAR + CUBIC * x^2)). */
static const real LINEAR = (real)(M_2_SQRTPI * M_SQRT2);
static const real CUBIC = (real)(M_2_SQRTPI * M_SQRT2 * 0.044715);

INLINE reals cubic_of(reals a, real cubic) {
  return a * multiply_add(a * a, constant(cubic), constant(LINEAR));
}

INLINE reals held_magnitude(reals x, real limit) { return at_most(magnitude_of(x), limit); }

/* x * F(x), from a = |x| and F(-a). */
INLINE reals gated(reals x, reals a, reals tail) {
  return with_sign_of(multiply_add(-a, tail, at_least(x, 0)), x);
}

/* Its slope, from F(-a) and a * F'(a). */
INLINE reals gated_slope(reals x, reals tail, reals weighted_density) {
  reals slope = tail - weighted_density;
  return (reals)if_exceeds(splat(0), (words)x, (words)slope, (words)(1 - slope));
}

INLINE reals logistic_density(reals tail) { return multiply_add(-tail, tail, tail); }

/* e^(-factor * x^2), for a factor of 1/2 or 1. */
INLINE reals gaussian(reals x, real factor) {
  reals a = held_magnitude(x, factor < 1 ? GAUSS_REACH : GAUSS_REACH * (real)M_SQRT1_2);
  return value_of(power_of_product(a, a * -factor));
}

INLINE reals activation_of(lp_term term, reals x) {
  reals a = held_magnitude(x, GAUSS_REACH);
  switch (term) {
  case LP_TERM_EXP: return exp_of(x);
  case LP_TERM_LOG: return log_of(x);
  case LP_TERM_TANH: return tanh_of(x);
  case LP_TERM_SIGMOID: return sigmoid_of(x);
  case LP_TERM_ERF: return erf_of(x);
  case LP_TERM_RSQRT: return 1 / square_root(x);
  case LP_TERM_SILU: return at_least(x, -EXP_REACH) * sigmoid_of(x);
  case LP_TERM_GELU: return gated(x, a, normal_tail(a));
  default: return gated(x, a, sigmoid_tail(cubic_of(a, CUBIC)));
  }
}

/* `term` is the activation's own. */
INLINE reals gradient_of(lp_term term, reals g, reals x) {
  reals a = held_magnitude(x, term == LP_TERM_SILU ? EXP_REACH : GAUSS_REACH), tail;
  switch (term) {
  case LP_TERM_EXP: return g * exp_of(x);
  case LP_TERM_LOG: return g / x;
  case LP_TERM_TANH: return g * (4 * logistic_density(sigmoid_tail(magnitude_of(x + x))));
  case LP_TERM_SIGMOID: return g * logistic_density(sigmoid_tail(magnitude_of(x)));
  case LP_TERM_ERF: return g * (gaussian(x, 1) * (real)M_2_SQRTPI);
  case LP_TERM_RSQRT: return g / (-2 * square_root(x)) / x;
  case LP_TERM_SILU:
    tail = sigmoid_tail(a);
    return g * gated_slope(x, tail, a * logistic_density(tail));
  case LP_TERM_GELU:
    return g * gated_slope(x, normal_tail(a),
                           gaussian(x, 0.5F) * (a * (real)(M_2_SQRTPI * M_SQRT1_2 / 2)));
  default:
    tail = sigmoid_tail(cubic_of(a, CUBIC));
    return g * gated_slope(x, tail, cubic_of(a, 3 * CUBIC) * logistic_density(tail));
  }
}

INLINE void activation_loop(lp_term term, bool gradient, void *to, const void *const *arguments,
                            int64_t count) {
  const void *a = arguments[0], *b = arguments[gradient];
  for (int64_t i = 0; gradient && i < count; i += LANES)
    store(to, i, (words)gradient_of(term, (reals)load(a, i), (reals)load(b, i)));
  for (int64_t i = 0; !gradient && i < count; i += LANES)
    store(to, i, (words)activation_of(term, (reals)load(a, i)));
}

static void activation(const lp_step *step, void *to, const void *const *arguments, int64_t count) {
  const bool gradient = step->argument_count > 1;
  switch (step->term - gradient) {
  case LP_TERM_EXP: activation_loop(LP_TERM_EXP, gradient, to, arguments, count); break;
  case LP_TERM_LOG: activation_loop(LP_TERM_LOG, gradient, to, arguments, count); break;
  case LP_TERM_TANH: activation_loop(LP_TERM_TANH, gradient, to, arguments, count); break;
  case LP_TERM_SIGMOID: activation_loop(LP_TERM_SIGMOID, gradient, to, arguments, count); break;
  case LP_TERM_ERF: activation_loop(LP_TERM_ERF, gradient, to, arguments, count); break;
  case LP_TERM_RSQRT: activation_loop(LP_TERM_RSQRT, gradient, to, arguments, count); break;
  case LP_TERM_SILU: activation_loop(LP_TERM_SILU, gradient, to, arguments, count); break;
  case LP_TERM_GELU: activation_loop(LP_TERM_GELU, gradient, to, arguments, count); break;
  default: activation_loop(LP_TERM_GELU_TANH, gradient, to, arguments, count);
  }
}
