/* Polynomials of just the accuracy that results of up to 24 bits need, and SLEEF's logarithm. */
#include "functions.h"

#include "pair.h"
#include "vector_math.h"

/* Several vectors at once hide the latency of a polynomial's steps. */
#define EACH _Pragma("omp simd simdlen(32)") for (int i = 0; i < count; i++)

static const double FARTHEST = 709.4;

/* The sum of coefficient k times x^k, for an even number of terms. */
LP_INLINE double evaluate(int terms, const double *coefficients, double x) {
  double even = coefficients[terms - 2], odd = coefficients[terms - 1];
#pragma GCC unroll 16
  for (int k = terms - 4; k >= 0; k -= 2) {
    even = fma(even, x * x, coefficients[k]);
    odd = fma(odd, x * x, coefficients[k + 1]);
  }
  return fma(odd, x, even);
}

/* Returns m, where exp(x) = power * (1 + m). Taking a multiple of log 2 from x leaves r, under
 * 0.347 and off by 2^-54. The series of exp(r) - 1 stops at r^12 / 12!, which errs by 2^-50.6 of
 * it, and its roundings by less. |x| is at most FARTHEST, where the power is 0 or 2^1023. */
LP_INLINE double split_exp(double x, double *power) {
  static const double series[] = {1,           1. / 2,       1. / 6,        1. / 24,
                                  1. / 120,    1. / 720,     1. / 5040,     1. / 40320,
                                  1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600};
  const double shifted = fma(x, M_LOG2E, LP_WHOLE), k = shifted - LP_WHOLE;
  const double r = fma(k, -LP_LOG_2.low, fma(k, -LP_LOG_2.high, x));
  *power = lp_power_of_shifted(shifted);
  return r * evaluate(12, series, r);
}

LP_CLONES void lp_tile_exp(int count, const double *x, double *y) {
  EACH {
    double power;
    const double m = split_exp(x[i], &power);
    y[i] = fabs(x[i]) > FARTHEST ? (x[i] > 0 ? INFINITY : 0) : fma(m, power, power);
  }
}

/* With t = exp(-2|x|) - 1 it is -t / (2 + t), which at most doubles t's error. */
LP_CLONES void lp_tile_tanh(int count, const double *x, double *y) {
  EACH {
    double power;
    const double m = split_exp(lp_clamp(-2 * fabs(x[i]), -FARTHEST, INFINITY), &power);
    const double t = fma(m, power, power - 1);
    y[i] = copysign(t / (2 + t), x[i]);
  }
}

/* With z = |x| and t = (z - 4) / (z + 4), this is Chebyshev's series of (z + 4) * erfcx(z) for z
 * up to 28, in powers of t. The terms left out total 2^-43.9 of its least value. */
LP_CLONES void lp_tile_erfcx(int count, const double *x, double *y) {
  static const double series[] = {
      0x1.18932bf08e0eep+0,   -0x1.f3fe31ecb5a98p-1,  0x1.8be202d2770c0p-1,   -0x1.14eacb1a7fc62p-1,
      0x1.52cac23443f5dp-2,   -0x1.645fd8c19d19bp-3,  0x1.38dbd3525ec2ap-4,   -0x1.b00bfb9ecf9a1p-6,
      0x1.908f175f22919p-8,   -0x1.26a8fce7ca9b0p-12, -0x1.dd20fa23209d1p-12, 0x1.73279ea2ea99ep-13,
      -0x1.e8e2bf16c7283p-19, -0x1.41bfe7a5b56bfp-16, 0x1.345f2f3ec9fbbp-18,  0x1.d40b2e5766eecp-20,
      -0x1.5ef34e890410ap-21, -0x1.be08a9ad95bd8p-23};
  EACH {
    const double over = 1 / (lp_clamp(fabs(x[i]), -INFINITY, 28) + 4);
    y[i] = over * evaluate(18, series, fma(over, -8, 1));
  }
}

LP_CLONES void lp_tile_log(int count, const double *x, double *y) {
#pragma omp simd
  for (int i = 0; i < count; i++)
    y[i] = log(x[i]);
}
