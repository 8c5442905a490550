/* Series, each step of which is a loop over the tile. */
#include "wide_functions.h"

#include "functions.h"

static const lp_pair ONE = {1, 0};

#define EACH for (int i = 0; i < count; i++)
#define AT(pairs) lp_pairs_get(true, pairs, i)
#define SET(pairs, value) lp_pairs_put(true, pairs, i, value)

LP_INLINE lp_pair add(lp_pair a, lp_pair b) { return lp_pair_add(true, a, b); }
LP_INLINE lp_pair mul(lp_pair a, lp_pair b) { return lp_pair_mul(true, a, b); }

/* The sum of coefficient k times x^k. Only the first `wide_terms` get low halves, which gather the
 * roundings of the high ones: step k then errs by 2^-100 of its terms' sizes, and others by 2^-51.
 */
LP_CLONES static void evaluate(int terms, int wide_terms, const lp_pair *coefficients, int count,
                               const lp_pairs *restrict x, lp_pairs *restrict sum) {
  EACH SET(sum, lp_pair_of(0));
  for (int k = terms - 1; k >= wide_terms; k--) {
    const double coefficient = coefficients[k].high;
    EACH sum->high[i] = fma(sum->high[i], x->high[i], coefficient);
  }
  for (int k = wide_terms - 1; k >= 0; k--) {
    const lp_pair coefficient = coefficients[k];
    EACH {
      const lp_pair a = AT(sum), b = AT(x), next = lp_pair_sum(a.high * b.high, coefficient.high);
      const double lost = fma(a.high, b.low, fma(a.high, b.high, -(a.high * b.high)));
      sum->high[i] = next.high;
      sum->low[i] = fma(a.low, b.high, lost) + (next.low + coefficient.low);
    }
  }
  EACH SET(sum, lp_pair_join(sum->high[i], sum->low[i]));
}

/* Leaves m in x, where exp(x) = 2^k * (1 + m). Taking k times log 2 from x errs by under
 * 2400 * 2^-103, and by nothing if k is 0. That leaves r, under 0.347. The series of exp(r) - 1
 * then stops at r^20 / 20!, which errs by 2^-95 of it, and its roundings by as much. */
LP_CLONES static void split_exp(int count, lp_pairs *restrict x, double *restrict k) {
  enum { TERMS = 20, WIDE_TERMS = 11, FARTHEST = 2400 };
  EACH {
    const lp_pair held = lp_pair_select(fabs(x->high[i]) > FARTHEST,
                                        lp_pair_of(copysign(FARTHEST, x->high[i])), AT(x));
    k[i] = held.high * M_LOG2E + LP_WHOLE - LP_WHOLE;
    SET(x, add(held, mul(lp_pair_of(-k[i]), LP_LOG_2)));
  }
  lp_pair coefficients[TERMS];
  double factorial = 1; /* stays exact */
  for (int term = 0; term < TERMS; term++)
    coefficients[term] = lp_pair_div(true, ONE, lp_pair_of(factorial *= term + 1));
  lp_pairs sum;
  evaluate(TERMS, WIDE_TERMS, coefficients, count, x, &sum);
  EACH SET(x, mul(AT(&sum), AT(x)));
}

/* The same with 2^k itself, or 0 where low halves would underflow. */
LP_INLINE void split_off_powers(int count, lp_pairs *restrict x, double *restrict powers) {
  split_exp(count, x, powers);
  EACH powers[i] = lp_power_of_shifted((powers[i] < -866   ? -1023
                                        : powers[i] > 1010 ? 1024
                                                           : powers[i]) +
                                       LP_WHOLE);
}

LP_CLONES void lp_wide_exp(int count, lp_pairs *x) {
  _Alignas(64) double powers[LP_TILE];
  split_off_powers(count, x, powers);
  EACH SET(x, lp_pair_scale(add(ONE, AT(x)), powers[i]));
}

LP_CLONES void lp_wide_shifted_exp(int count, lp_pairs *restrict x, double *restrict shifts) {
  split_exp(count, x, shifts);
  EACH {
    const double kept = lp_clamp(shifts[i], -300, 300);
    SET(x, lp_pair_scale(add(ONE, AT(x)), lp_power_of_shifted(kept + LP_WHOLE)));
    shifts[i] -= kept;
  }
}

/* With t = exp(-2|x|) - 1 it is -t / (2 + t). */
LP_CLONES void lp_wide_tanh(int count, lp_pairs *x) {
  _Alignas(64) double powers[LP_TILE], signs[LP_TILE];
  EACH {
    signs[i] = copysign(1, -x->high[i]);
    SET(x, lp_pair_scale(AT(x), 2 * signs[i]));
  }
  split_off_powers(count, x, powers);
  EACH {
    const lp_pair t = add(lp_pair_sum(powers[i], -1), lp_pair_scale(AT(x), powers[i]));
    SET(x, lp_pair_scale(lp_pair_div(true, t, add(lp_pair_of(2), t)), signs[i]));
  }
}

/* From a guess y, the logarithm is y + d - d^2/2 + ..., where 1 + d = (1 + x) * exp(-y). d is under
 * 2^-38, and each of its two terms is at most about |y|. */
LP_CLONES void lp_wide_log1p(int count, lp_pairs *restrict x) {
  _Alignas(64) double powers[LP_TILE], guesses[LP_TILE];
  lp_pairs m;
  if (count <= 0)
    return;
  EACH guesses[i] = add(ONE, AT(x)).high;
  lp_tile_log(count, guesses, guesses);
  EACH {
    guesses[i] = fabs(x->high[i]) < 0x1p-40 ? x->high[i] : guesses[i];
    SET(&m, lp_pair_of(-guesses[i]));
  }
  split_off_powers(count, &m, powers);
  EACH {
    const lp_pair excess = add(lp_pair_sum(powers[i], -1), lp_pair_scale(AT(x), powers[i]));
    const lp_pair d = add(excess, mul(add(ONE, excess), AT(&m)));
    SET(x, add(lp_pair_of(guesses[i]), add(d, lp_pair_of(-d.high * d.high / 2))));
  }
}

/* As lp_tile_erfcx, for sizes up to 50. The terms left out total 2^-82.3 of the least value, and
 * those without low halves are under 2^-35. */
LP_CLONES void lp_wide_erfcx(int count, lp_pairs *restrict x) {
  enum { TERMS = 34, WIDE_TERMS = 28, FARTHEST = 50 };
  static const lp_pair series[TERMS] = {{0x1.18932bf08e154p+0, 0x1.0981aa17abdbdp-54},
                                        {-0x1.f3fe31ecb49bfp-1, -0x1.11398b6b717b6p-56},
                                        {0x1.8be202d26c706p-1, -0x1.d76b1e781df7bp-55},
                                        {-0x1.14eacb1ad0349p-1, -0x1.a86ed07748ec6p-60},
                                        {0x1.52cac2371014ep-2, 0x1.fcf8265487d76p-56},
                                        {-0x1.645fd8a4bb899p-3, 0x1.013685b4972a3p-57},
                                        {0x1.38dbd2c8e34cap-4, -0x1.2810a0641201cp-59},
                                        {-0x1.b00c052c85293p-6, 0x1.517adfcd14abcp-60},
                                        {0x1.908f47222f872p-8, -0x1.4d73357974ffep-62},
                                        {-0x1.269b515429001p-12, -0x1.bde2b10cf4b0fp-66},
                                        {-0x1.dd284368d188cp-12, 0x1.ee0e3e3ee97a4p-66},
                                        {0x1.72cd9d3dbc694p-13, 0x1.ab8ecd1742524p-68},
                                        {-0x1.e7f010c6d9380p-19, 0x1.eb16953573221p-73},
                                        {-0x1.3c6d6fb1e72e5p-16, 0x1.75d64ec2b192cp-70},
                                        {0x1.3b19893ae986fp-18, 0x1.f8570e6a56e60p-72},
                                        {0x1.7e1103b32e91fp-20, -0x1.797a982f25a6bp-74},
                                        {-0x1.c78ee7a8df2b4p-21, -0x1.544b6c2baef9dp-75},
                                        {-0x1.3e0c370e87c07p-24, -0x1.7738dc442412fp-81},
                                        {0x1.12cde289fecd7p-23, 0x1.de115d828a8fcp-78},
                                        {-0x1.576608a367344p-31, -0x1.eaf27ae439437p-85},
                                        {-0x1.4b0dd0b94c66bp-26, -0x1.608630e4b81ccp-80},
                                        {0x1.fd2f9965ae8b1p-31, 0x1.45b2564eeb3eep-85},
                                        {0x1.a5b97980bb221p-29, -0x1.57a678a9839acp-83},
                                        {-0x1.52ad4d6a56a41p-33, 0x1.83336fd20c482p-87},
                                        {-0x1.1e54d1c110643p-31, -0x1.cf347e82441f8p-85},
                                        {0x1.d2aaf95dcdbe4p-38, -0x1.2d9f3599f463dp-92},
                                        {0x1.92e457517e8fep-34, 0x1.3e7c198cbf923p-88},
                                        {0x1.7aaa2a4ac64e1p-38, -0x1.33c176a09c5dcp-97},
                                        {-0x1.1156dc1e09d8ap-36, 0x1.2e616187758bap-90},
                                        {-0x1.5009b9a2b18aep-39, -0x1.81ade8c683c49p-100},
                                        {0x1.33b94311d97ddp-39, 0x1.92a46b5a65061p-93},
                                        {0x1.3d81326fd76e3p-41, 0x1.cd61d90181f6dp-97},
                                        {-0x1.977dcc24ec77ap-43, 0x1.c55ab05a22ac2p-98},
                                        {-0x1.2417c815fc3b9p-44, -0x1.f36a51eff16bdp-98}};
  lp_pairs t, sum;
  if (count <= 0)
    return;
  EACH {
    const lp_pair size = lp_pair_select(fabs(x->high[i]) > FARTHEST, lp_pair_of(FARTHEST),
                                        lp_pair_scale(AT(x), copysign(1, x->high[i])));
    SET(x, lp_pair_div(true, ONE, add(size, lp_pair_of(4))));
    SET(&t, add(ONE, lp_pair_scale(AT(x), -8)));
  }
  evaluate(TERMS, WIDE_TERMS, series, count, &t, &sum);
  EACH SET(x, mul(AT(x), AT(&sum)));
}
