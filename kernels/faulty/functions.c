/* A second right implementation of each activation, which shares nothing with cpu's polynomials. */
#include "functions.h"

#include <math.h>

static float normal(float x) { return 0.5F * (1 + erff(x * (float)M_SQRT1_2)); }

static float tanh_gelu_slope(float x) {
  float t = tanhf(lp_gelu_cubic(x));
  return 0.5F * (1 + t) + 0.5F * x * (1 - t * t) * 0.7978845608F * (1 + 0.134145F * x * x);
}

static float evaluate(lp_term term, float a, float x) {
  switch (term) {
  case LP_TERM_EXP: return expf(a);
  case LP_TERM_LOG: return logf(a);
  case LP_TERM_TANH: return tanhf(a);
  case LP_TERM_SIGMOID: return lp_logistic(a);
  case LP_TERM_ERF: return erff(a);
  case LP_TERM_RSQRT: return 1 / sqrtf(a);
  case LP_TERM_SILU: return a * lp_logistic(a);
  case LP_TERM_GELU: return a * normal(a);
  case LP_TERM_GELU_TANH: return 0.5F * a * (1 + tanhf(lp_gelu_cubic(a)));
  case LP_TERM_EXP_GRADIENT: return a * expf(x);
  case LP_TERM_LOG_GRADIENT: return a / x;
  case LP_TERM_TANH_GRADIENT: return a * (1 - tanhf(x) * tanhf(x));
  case LP_TERM_SIGMOID_GRADIENT: return a * lp_logistic(x) * (1 - lp_logistic(x));
  case LP_TERM_ERF_GRADIENT: return a * (float)M_2_SQRTPI * expf(-x * x);
  case LP_TERM_RSQRT_GRADIENT: return -0.5F * a * powf(1 / sqrtf(x), 3);
  case LP_TERM_SILU_GRADIENT: return a * lp_logistic(x) * (1 + x * (1 - lp_logistic(x)));
  case LP_TERM_GELU_GRADIENT: return a * (normal(x) + x * 0.39894228F * expf(-0.5F * x * x));
  case LP_TERM_GELU_TANH_GRADIENT: return a * tanh_gelu_slope(x);
  default: return NAN;
  }
}

double lp_formula_by_libm(const lp_element *element, double a, double b, double c) {
  (void)c;
  return evaluate(element->task->steps[0].term, (float)a, (float)b);
}

const lp_variant lp_function_orders[] = {
    {"libm",
     "exp log tanh sigmoid erf rsqrt silu gelu exp' log' tanh' sigmoid' erf' rsqrt' silu' gelu'",
     "f32 tf32 bf16 f16 e5m2 e4m3fn", .formula = lp_formula_by_libm},
    {0},
};
