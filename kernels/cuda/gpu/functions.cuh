/* The activations and their slopes, on CUDA's precise functions. */
#ifndef LPRUN_CUDA_GPU_FUNCTIONS_CUH
#define LPRUN_CUDA_GPU_FUNCTIONS_CUH

#include "elements.cuh"

/* The sigmoid of x and of -x, neither by a subtraction nor by an exponential that can overflow. */
template <class Real> struct Logistic {
  Real of_x, of_minus_x;

  __device__ explicit Logistic(Real x) {
    Real small = exp(-fabs(x)), upper = 1 / (1 + small), lower = small * upper;
    of_x = x < 0 ? lower : upper;
    of_minus_x = x < 0 ? upper : lower;
  }
};

/* Beyond this, every term that decays is zero, and holding x back keeps 0 * infinity out of it. */
template <class Real> LP_INLINE Real tame(Real x) {
  return x < -1000 ? -1000 : x > 1000 ? 1000 : x;
}

/* The terms that are made of one sigmoid, which they share here to keep the code short. */
template <class Real> LP_INLINE Real evaluate_logistic(lp_term term, Real x) {
  constexpr auto linear = Real(1.5957691216057307118), cubic = Real(0.071354816272600248776);
  bool gelu = term >= LP_TERM_GELU_TANH, tanh_slope = term == LP_TERM_TANH_GRADIENT;
  Real near = tame(x), square = gelu ? near * near : 0;
  Real gain = gelu ? fma(cubic, square, linear) : tanh_slope ? 2 : 1;
  Logistic<Real> sigmoid(near * gain);
  Real bell = sigmoid.of_x * sigmoid.of_minus_x;
  if (term == LP_TERM_SIGMOID)
    return sigmoid.of_x;
  if (term == LP_TERM_SIGMOID_GRADIENT || tanh_slope)
    return bell * gain * gain;
  if (term == LP_TERM_SILU || term == LP_TERM_GELU_TANH)
    return (x < 0 ? near : x) * sigmoid.of_x;
  return fma(near * fma(2 * cubic, square, gain), bell, sigmoid.of_x);
}

/* Replaces each x by f(x) or, for a gradient's term, by f'(x). That of log is a division. */
template <int count, class Real> LP_INLINE void evaluate(lp_term term, Real *values) {
  constexpr auto root_half = Real(0.70710678118654752440), erf_peak = Real(1.1283791670955125739);
  constexpr auto normal_peak = Real(0.39894228040143267794), half = Real(0.5);
  auto each = [&](auto function) {
#pragma unroll
    for (int i = 0; i < count; i++)
      values[i] = function(values[i]);
  };
  switch (term) {
  case LP_TERM_EXP:
  case LP_TERM_EXP_GRADIENT: return each([](Real x) { return exp(x); });
  case LP_TERM_LOG: return each([](Real x) { return log(x); });
  case LP_TERM_TANH: return each([](Real x) { return tanh(x); });
  case LP_TERM_ERF_GRADIENT: return each([&](Real x) { return erf_peak * exp(-x * x); });
  case LP_TERM_SQRT:
  case LP_TERM_RSQRT:
  case LP_TERM_RSQRT_GRADIENT:
    return each([&](Real x) {
      Real root = sqrt(x);
      if (term == LP_TERM_SQRT)
        return root;
      root = 1 / root;
      return term == LP_TERM_RSQRT ? root : -half * root * root * root;
    });
  case LP_TERM_ERF:
  case LP_TERM_GELU:
  case LP_TERM_GELU_GRADIENT:
    return each([&](Real x) {
      Real near = tame(x), error = erf(term == LP_TERM_ERF ? x : x * root_half);
      Real below = fma(half, error, half);
      if (term != LP_TERM_GELU_GRADIENT)
        return term == LP_TERM_ERF ? error : (x < 0 ? near : x) * below;
      return fma(near * normal_peak, exp(-half * near * near), below);
    });
  default: return each([&](Real x) { return evaluate_logistic(term, x); });
  }
}

#endif
