/* The activations and their derivatives, each written once for both widths.
 *
 * No formula here subtracts nearly equal values, save where a derivative crosses zero. */
#include "activations.h"

#include "functions.h"
#include "wide_functions.h"

static const lp_pair ONE = {1, 0}, ROOT_HALF = {0x1.6a09e667f3bcdp-1, -0x1.bdd3413b26456p-55};
static const lp_pair CUBIC = {0.044715, 0x1.441355475a31ap-59};
static const lp_pair TWICE_ROOT = {0x1.9884533d43651p+0, -0x1.cbc0d30ebfd15p-54}; /* 2*sqrt(2/pi) */
static const lp_pair TWO_OVER_ROOT_PI = {0x1.20dd750429b6dp+0, 0x1.1ae3a914fed80p-56};
static const lp_pair THIRD = {0x1.5555555555555p-2, 0x1.5555555555555p-56};

#define EACH for (int i = 0; i < count; i++)
#define X lp_pair_of(x[i])
#define AT(pairs) lp_pairs_get(wide, pairs, i)
#define SET(pairs, value) lp_pairs_put(wide, pairs, i, value)
#define ADD(a, b) lp_pair_add(wide, a, b)
#define MUL(a, b) lp_pair_mul(wide, a, b)
#define DIV(a, b) lp_pair_div(wide, a, b)

#define PARAMETERS                                                                                 \
  bool wide, int count, const double *restrict x, lp_pairs *restrict y,                            \
      __attribute__((unused)) double *restrict sizes,                                              \
      __attribute__((unused)) double *restrict shifts

#define ESTIMATE(name)                                                                             \
  LP_INLINE void find_##name(PARAMETERS);                                                          \
  LP_CLONES void lp_estimate_##name(PARAMETERS) {                                                  \
    if (wide)                                                                                      \
      find_##name(true, count, x, y, sizes, shifts);                                               \
    else                                                                                           \
      find_##name(false, count, x, y, sizes, shifts);                                              \
  }                                                                                                \
  LP_INLINE void find_##name(PARAMETERS)

LP_INLINE void exponentiate(bool wide, int count, lp_pairs *y, double *shifts) {
  if (wide)
    lp_wide_shifted_exp(count, y, shifts);
  else
    lp_tile_exp(count, y->high, y->high);
}

ESTIMATE(exp) {
  if (wide) {
    EACH SET(y, X);
    lp_wide_shifted_exp(count, y, shifts);
  } else {
    lp_tile_exp(count, x, y->high);
  }
}

ESTIMATE(tanh) {
  if (wide) {
    EACH SET(y, X);
    lp_wide_tanh(count, y);
  } else {
    lp_tile_tanh(count, x, y->high);
  }
}

ESTIMATE(log) {
  if (wide) {
    EACH SET(y, lp_pair_sum(x[i], -1));
    lp_wide_log1p(count, y);
  } else {
    lp_tile_log(count, x, y->high);
  }
}

ESTIMATE(log_slope) { EACH SET(y, X); }
ESTIMATE(rsqrt) { EACH SET(y, DIV(ONE, lp_pair_sqrt(wide, X))); }

ESTIMATE(rsqrt_slope) {
  EACH {
    const lp_pair root = lp_pair_sqrt(wide, X);
    SET(y, MUL(lp_pair_of(-2 * x[i]), root));
    if (wide)
      sizes[i] = fabs(root.low) + fabs(y->low[i]);
  }
}

/* exp(-scale * |x|), from which a sigmoid and its slope follow without overflow. */
LP_INLINE void decay(bool wide, int count, const double *x, double scale, lp_pairs *e,
                     double *shifts) {
  EACH SET(e, lp_pair_of(-scale * fabs(x[i])));
  exponentiate(wide, count, e, shifts);
}

LP_INLINE lp_pair sigmoid_of(bool wide, double x, lp_pair e) {
  return DIV(lp_pair_select(x < 0, e, ONE), ADD(ONE, e));
}

LP_INLINE lp_pair sigmoid_slope_of(bool wide, lp_pair e) {
  return DIV(e, MUL(ADD(ONE, e), ADD(ONE, e)));
}

ESTIMATE(sigmoid) {
  decay(wide, count, x, 1, y, shifts);
  EACH SET(y, sigmoid_of(wide, x[i], AT(y)));
}

ESTIMATE(sigmoid_slope) {
  decay(wide, count, x, 1, y, shifts);
  EACH SET(y, sigmoid_slope_of(wide, AT(y)));
}

ESTIMATE(tanh_slope) {
  decay(wide, count, x, 2, y, shifts);
  EACH SET(y, lp_pair_scale(sigmoid_slope_of(wide, AT(y)), 4));
}

ESTIMATE(silu) {
  decay(wide, count, x, 1, y, shifts);
  EACH SET(y, MUL(X, sigmoid_of(wide, x[i], AT(y))));
}

LP_INLINE void bell(bool wide, int count, const double *x, double scale, lp_pairs *y,
                    double *shifts) {
  EACH SET(y, MUL(lp_pair_of(-scale * x[i]), X));
  exponentiate(wide, count, y, shifts);
}

ESTIMATE(erf_slope) {
  bell(wide, count, x, 1, y, shifts);
  EACH SET(y, MUL(AT(y), TWO_OVER_ROOT_PI));
}

/* What a bell is multiplied by to give erfc(|x| * scale). */
LP_INLINE void tail_ratio(bool wide, int count, const double *x, lp_pair scale, lp_pairs *ratio) {
  EACH SET(ratio, MUL(X, scale));
  if (wide)
    lp_wide_erfcx(count, ratio);
  else if (count > 0)
    lp_tile_erfcx(count, ratio->high, ratio->high);
}

/* Up to 1/2 this series leaves out 2^-51. Up to 2^-7, what has no low half errs by 2^-82. */
LP_INLINE lp_pair erf_near_zero(bool wide, double x) {
  static const double series[] = {1. / 10,     -1. / 42,    1. / 216,      -1. / 1320,   1. / 9360,
                                  -1. / 75600, 1. / 685440, -1. / 6894720, 1. / 76204800};
  const lp_pair square = MUL(lp_pair_of(x), lp_pair_of(x));
  double rest = 0;
#pragma GCC unroll 9
  for (int k = 8; k >= 0; k--)
    rest = (rest + series[k]) * square.high;
  const lp_pair sum = ADD(ONE, MUL(square, ADD(lp_pair_scale(THIRD, -1), lp_pair_of(rest))));
  return MUL(MUL(lp_pair_of(x), TWO_OVER_ROOT_PI), sum);
}

ESTIMATE(erf) {
  lp_pairs ratio;
  bell(wide, count, x, 1, y, shifts);
  tail_ratio(wide, count, x, ONE, &ratio);
  EACH {
    const lp_pair size = lp_pair_sub(wide, ONE, MUL(AT(y), AT(&ratio)));
    SET(y, lp_pair_select(fabs(x[i]) < (wide ? 0x1p-7 : 0.5), erf_near_zero(wide, x[i]),
                          lp_pair_scale(size, copysign(1, x[i]))));
  }
}

/* The normal distribution function, given erfc(|x| / sqrt(2)). */
LP_INLINE lp_pair normal_of(bool wide, double x, lp_pair tails) {
  const lp_pair tail = lp_pair_scale(tails, 0.5);
  return lp_pair_select(x < 0, tail, lp_pair_sub(wide, ONE, tail));
}

ESTIMATE(gelu) {
  lp_pairs ratio;
  bell(wide, count, x, 0.5, y, shifts);
  tail_ratio(wide, count, x, ROOT_HALF, &ratio);
  EACH SET(y, MUL(X, normal_of(wide, x[i], MUL(AT(y), AT(&ratio)))));
}

ESTIMATE(gelu_slope) {
  lp_pairs ratio;
  bell(wide, count, x, 0.5, y, shifts);
  tail_ratio(wide, count, x, ROOT_HALF, &ratio);
  EACH {
    const lp_pair normal = normal_of(wide, x[i], MUL(AT(y), AT(&ratio)));
    const lp_pair term = MUL(MUL(X, AT(y)), lp_pair_scale(TWICE_ROOT, 0.25));
    sizes[i] = normal.high + fabs(term.high);
    SET(y, ADD(normal, term));
  }
}

/* Weight 1 gives the u of gelu's tanh form, and weight 3 gives x * du/dx. */
LP_INLINE lp_pair cubic_of(bool wide, double x, double weight) {
  const lp_pair at = lp_pair_of(x), factor = MUL(CUBIC, lp_pair_of(weight));
  return MUL(MUL(TWICE_ROOT, at), ADD(ONE, MUL(MUL(factor, at), at)));
}

LP_INLINE void decay_by_cubic(bool wide, int count, const double *x, lp_pairs *e, double *shifts) {
  EACH SET(e, cubic_of(wide, -fabs(x[i]), 1));
  exponentiate(wide, count, e, shifts);
}

ESTIMATE(tanh_gelu) {
  decay_by_cubic(wide, count, x, y, shifts);
  EACH SET(y, MUL(X, sigmoid_of(wide, x[i], AT(y))));
}

/* The derivative of x * sigmoid(u), given x * du/dx and e = exp(-|u|). */
LP_INLINE lp_pair gated_slope(bool wide, double x, lp_pair x_du, lp_pair e, double *size) {
  const lp_pair open = sigmoid_of(wide, x, e), term = MUL(x_du, sigmoid_slope_of(wide, e));
  *size = open.high + fabs(term.high);
  return ADD(open, term);
}

ESTIMATE(silu_slope) {
  decay(wide, count, x, 1, y, shifts);
  EACH SET(y, gated_slope(wide, x[i], X, AT(y), &sizes[i]));
}

ESTIMATE(tanh_gelu_slope) {
  decay_by_cubic(wide, count, x, y, shifts);
  EACH SET(y, gated_slope(wide, x[i], cubic_of(wide, x[i], 3), AT(y), &sizes[i]));
}
