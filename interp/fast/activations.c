/* The activations and their derivatives, each written once for both widths.
 *
 * No formula here subtracts nearly equal values, save where a derivative crosses zero. */
#include "activations.h"

#include "functions.h"
#include "wide_functions.h"

static const lp_pair ONE = {1, 0}, ROOT_HALF = {0x1.6a09e667f3bcdp-1, -0x1.bdd3413b26456p-55};
static const lp_pair CUBIC = {0.044715, 0x1.441355475a31ap-59};
static const lp_pair TWICE_ROOT = {0x1.9884533d43651p+0, -0x1.cbc0d30ebfd15p-54}; /* 2*sqrt(2/pi) */

#define EACH for (int i = 0; i < count; i++)
#define X lp_pair_of(x[i])
#define AT(pairs) lp_pairs_get(wide, pairs, i)
#define SET(pairs, value) lp_pairs_put(wide, pairs, i, value)
#define ADD(a, b) lp_pair_add(wide, a, b)
#define MUL(a, b) lp_pair_mul(wide, a, b)
#define DIV(a, b) lp_pair_div(wide, a, b)

#define PARAMETERS                                                                                 \
  bool wide, int count, const double *restrict x, lp_pairs *restrict y,                            \
      __attribute__((unused)) double *restrict sizes

#define ESTIMATE(name)                                                                             \
  LP_INLINE void find_##name(PARAMETERS);                                                          \
  LP_CLONES void lp_estimate_##name(PARAMETERS) {                                                  \
    if (wide)                                                                                      \
      find_##name(true, count, x, y, sizes);                                                       \
    else                                                                                           \
      find_##name(false, count, x, y, sizes);                                                      \
  }                                                                                                \
  LP_INLINE void find_##name(PARAMETERS)

/* The narrow functions read x where it is. */
#define APPLY(name, ...)                                                                           \
  if (wide) {                                                                                      \
    EACH SET(y, X);                                                                                \
    lp_wide_##name(__VA_ARGS__);                                                                   \
  } else {                                                                                         \
    lp_tile_##name(count, x, y->high);                                                             \
  }

LP_INLINE void exponentiate(bool wide, int count, lp_pairs *y) {
  if (wide)
    lp_wide_exp(count, y);
  else
    lp_tile_exp(count, y->high, y->high);
}

ESTIMATE(exp){APPLY(exp, count, y)} ESTIMATE(tanh){APPLY(tanh, count, y)} ESTIMATE(erf){
    APPLY(erf, count, y, false)}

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
ESTIMATE(rsqrt_slope) { EACH SET(y, MUL(lp_pair_of(-2 * x[i]), lp_pair_sqrt(wide, X))); }

/* exp(-scale * |x|), from which a sigmoid and its slope follow without overflow. */
LP_INLINE void decay(bool wide, int count, const double *x, double scale, lp_pairs *e) {
  EACH SET(e, lp_pair_of(-scale * fabs(x[i])));
  exponentiate(wide, count, e);
}

LP_INLINE lp_pair sigmoid_of(bool wide, double x, lp_pair e) {
  return DIV(lp_pair_select(x < 0, e, ONE), ADD(ONE, e));
}

LP_INLINE lp_pair sigmoid_slope_of(bool wide, lp_pair e) {
  return DIV(e, MUL(ADD(ONE, e), ADD(ONE, e)));
}

ESTIMATE(sigmoid) {
  decay(wide, count, x, 1, y);
  EACH SET(y, sigmoid_of(wide, x[i], AT(y)));
}

ESTIMATE(sigmoid_slope) {
  decay(wide, count, x, 1, y);
  EACH SET(y, sigmoid_slope_of(wide, AT(y)));
}

ESTIMATE(tanh_slope) {
  decay(wide, count, x, 2, y);
  EACH SET(y, lp_pair_scale(sigmoid_slope_of(wide, AT(y)), 4));
}

ESTIMATE(silu) {
  decay(wide, count, x, 1, y);
  EACH SET(y, MUL(X, sigmoid_of(wide, x[i], AT(y))));
}

LP_INLINE void bell(bool wide, int count, const double *x, double scale, lp_pairs *y) {
  EACH SET(y, MUL(lp_pair_of(-scale * x[i]), X));
  exponentiate(wide, count, y);
}

ESTIMATE(erf_slope) {
  bell(wide, count, x, 1, y);
  EACH SET(y, MUL(AT(y), LP_TWO_OVER_ROOT_PI));
}

LP_INLINE void twice_normal(bool wide, int count, const double *x, lp_pairs *y) {
  EACH SET(y, MUL(lp_pair_of(-x[i]), ROOT_HALF));
  if (wide)
    lp_wide_erf(count, y, true);
  else
    lp_tile_erfc(count, y->high, y->high);
}

ESTIMATE(gelu) {
  twice_normal(wide, count, x, y);
  EACH SET(y, MUL(AT(y), lp_pair_of(x[i] / 2)));
}

ESTIMATE(gelu_slope) {
  lp_pairs density;
  twice_normal(wide, count, x, y);
  bell(wide, count, x, 0.5, &density);
  EACH {
    const lp_pair term = MUL(MUL(X, AT(&density)), lp_pair_scale(TWICE_ROOT, 0.25));
    sizes[i] = y->high[i] / 2 + fabs(term.high);
    SET(y, ADD(lp_pair_scale(AT(y), 0.5), term));
  }
}

/* Weight 1 gives the u of gelu's tanh form, and weight 3 gives x * du/dx. */
LP_INLINE lp_pair cubic_of(bool wide, double x, double weight) {
  const lp_pair at = lp_pair_of(x), factor = MUL(CUBIC, lp_pair_of(weight));
  return MUL(MUL(TWICE_ROOT, at), ADD(ONE, MUL(MUL(factor, at), at)));
}

LP_INLINE void decay_by_cubic(bool wide, int count, const double *x, lp_pairs *e) {
  EACH SET(e, cubic_of(wide, -fabs(x[i]), 1));
  exponentiate(wide, count, e);
}

ESTIMATE(tanh_gelu) {
  decay_by_cubic(wide, count, x, y);
  EACH SET(y, MUL(X, sigmoid_of(wide, x[i], AT(y))));
}

/* The derivative of x * sigmoid(u), given x * du/dx and e = exp(-|u|). */
LP_INLINE lp_pair gated_slope(bool wide, double x, lp_pair x_du, lp_pair e, double *size) {
  const lp_pair open = sigmoid_of(wide, x, e), term = MUL(x_du, sigmoid_slope_of(wide, e));
  *size = open.high + fabs(term.high);
  return ADD(open, term);
}

ESTIMATE(silu_slope) {
  decay(wide, count, x, 1, y);
  EACH SET(y, gated_slope(wide, x[i], X, AT(y), &sizes[i]));
}

ESTIMATE(tanh_gelu_slope) {
  decay_by_cubic(wide, count, x, y);
  EACH SET(y, gated_slope(wide, x[i], cubic_of(wide, x[i], 3), AT(y), &sizes[i]));
}
