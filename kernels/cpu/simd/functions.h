/* The elementary functions of one vector. They are made of correctly rounded operations alone, so
 * every instruction set gives the same bits. A NaN argument always gives NaN. */
#ifndef LPRUN_CPU_FUNCTIONS_H
#define LPRUN_CPU_FUNCTIONS_H

#include "series.h"

#include <math.h>

/* Past this, e^x overflows and e^-x rounds to zero. */
static const real EXP_REACH = (BIAS + FRACTION_BITS + 2) * (real)M_LN2;

/* Past this, 1 + e^-x rounds to 1. */
static const real UNITY_REACH = (FRACTION_BITS + 4) * (real)M_LN2;

INLINE reals polynomial(reals x, const real *coefficients, int count) {
  reals sum = constant(coefficients[count - 1]);
#pragma GCC unroll 32
  for (int i = count - 2; i >= 0; i--)
    sum = multiply_add(sum, x, constant(coefficients[i]));
  return sum;
}

#define SERIES(coefficients, x) polynomial(x, coefficients, sizeof(coefficients) / sizeof(real))

INLINE reals at_most(reals x, real limit) { return smaller(constant(limit), x); }
INLINE reals at_least(reals x, real limit) { return larger(constant(limit), x); }

/* The value 2^exponent * (1 + excess). */
typedef struct power {
  reals exponent, excess;
} power;

INLINE reals nearest_exponent(reals x) {
  return multiply_add(x, constant((real)M_LOG2E), constant(INTEGER_ANCHOR)) - INTEGER_ANCHOR;
}

/* `rest` is the argument less exponent * LN2_HIGH, a product that is exact. */
INLINE power power_from(reals exponent, reals rest) {
  reals r = multiply_add(exponent, constant(-LN2_LOW), rest);
  return (power){exponent, multiply_add(r * r, SERIES(EXP_SERIES, r), r)};
}

/* The first half of e^x, which a loop may do a turn ahead of the second. */
typedef struct split_power {
  reals exponent, rest;
} split_power;

INLINE split_power split_for_power(reals x) {
  reals exponent = nearest_exponent(x);
  return (split_power){exponent, multiply_add(exponent, constant(-LN2_HIGH), x)};
}

INLINE power power_of_e(reals x) {
  split_power split = split_for_power(x);
  return power_from(split.exponent, split.rest);
}

/* e^(a * b), whose argument is not rounded. */
INLINE power power_of_product(reals a, reals b) {
  reals exponent = nearest_exponent(a * b);
  return power_from(exponent, multiply_add(a, b, exponent * -LN2_HIGH));
}

INLINE reals value_of(power p) { return scale(p.excess + 1, p.exponent); }
INLINE reals two_to(reals exponent) { return scale(constant(1), exponent); }

INLINE reals exp_of_negative(reals x) { return value_of(power_of_e(at_least(x, -EXP_REACH))); }
INLINE reals exp_of(reals x) { return exp_of_negative(at_most(x, EXP_REACH)); }

/* With x = 2^k * (1 + f) and s = f / (2 + f), log(1 + f) is 2 atanh(s), and 2s is f - s * f. */
INLINE reals log_of(reals x) {
  words bits = normalized(x);
  words k = (words)((signed_words)(bits - (words)constant((real)M_SQRT1_2)) >> FRACTION_BITS);
  reals f = (reals)(bits - (k << FRACTION_BITS)) - 1, s = f / (f + 2), square = s * s;
  reals near_one = multiply_add(s, multiply_add(square, SERIES(LOG_SERIES, square), -f), f);
  reals exponent = (reals)(k + (words)constant(INTEGER_ANCHOR)) - INTEGER_ANCHOR;
  words value = (words)multiply_add(exponent, constant((real)M_LN2), near_one);
  words odd = if_exceeds((words)x & ~SIGN, splat(0), (words)x | (words)is_negative((words)x),
                         splat(SIGN | INFINITE));
  return (reals)if_exceeds((words)x + (SIGN - 1), splat(SIGN + INFINITE - 2), odd, value);
}

/* With e^-x = (1 + excess) / t, this is t / (t + 1 + excess), whose sum is rounded just once. */
INLINE reals sigmoid_of(reals x) {
  power p = power_of_e(-at_most(at_least(x, -EXP_REACH), UNITY_REACH));
  reals t = two_to(-p.exponent), sum = t + 1;
  return t / (sum + (p.excess + (t + (1 - sum))));
}

/* sigmoid(-a) for a >= 0, a little less exactly. */
INLINE reals sigmoid_tail(reals a) {
  reals e = exp_of_negative(-a);
  return e / (e + 1);
}

INLINE reals tanh_of(reals x) {
  reals a = magnitude_of(x), square = a * a;
  reals small = multiply_add(a * square, SERIES(TANH_SERIES, square), a);
  power p = power_of_e(at_most(a + a, UNITY_REACH));
  reals t = two_to(p.exponent), large = 1 - 2 / multiply_add(t, p.excess, t + 1);
  return with_sign_of(if_above(a, constant(TANH_REACH), large, small), x);
}

/* 1 - e^-(a + a * series). Near zero that is -excess, which keeps its relative accuracy. */
INLINE reals erf_of(reals x) {
  reals a = -at_most(magnitude_of(x), ERF_REACH), series = SERIES(ERF_SERIES, -a);
  reals exponent = nearest_exponent(multiply_add(a, series, a));
  reals rest = multiply_add(a, series, multiply_add(exponent, constant(-LN2_HIGH), a));
  power p = power_from(exponent, rest);
  reals t = two_to(exponent);
  return with_sign_of(multiply_add(t, p.excess, t - 1), x);
}

/* Past this, e^(-a^2 / 2) rounds to zero. */
static const real GAUSS_REACH = LP_LANE_BITS == 32 ? 15 : 39;

#endif
