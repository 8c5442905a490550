/* Series and a continued fraction, each step of which is a loop over the tile. */
#include "wide_functions.h"

#include "functions.h"

static const lp_pair ONE = {1, 0}, LOG_2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};

#define EACH for (int i = 0; i < count; i++)
#define AT(pairs) lp_pairs_get(true, pairs, i)
#define SET(pairs, value) lp_pairs_put(true, pairs, i, value)

LP_INLINE lp_pair add(lp_pair a, lp_pair b) { return lp_pair_add(true, a, b); }
LP_INLINE lp_pair mul(lp_pair a, lp_pair b) { return lp_pair_mul(true, a, b); }

/* The sum of coefficient k times x^k. */
LP_CLONES static void evaluate(int terms, const lp_pair *coefficients, int count,
                               const lp_pairs *restrict x, lp_pairs *restrict sum) {
  const lp_pair last = coefficients[terms - 1];
  EACH SET(sum, last);
  for (int k = terms - 2; k >= 0; k--) {
    const lp_pair coefficient = coefficients[k];
    EACH SET(sum, add(mul(AT(sum), AT(x)), coefficient));
  }
}

/* Leaves m in x, where exp(x) = power * (1 + m). Taking a multiple of log 2 from x errs by under
 * 700 * 2^-103, and by nothing if the power is 1. That leaves r, under 0.347. The series of exp(r)
 * - 1 then stops at r^20 / 20!, which errs by 2^-95 of it, and its roundings by less. */
LP_CLONES static void split_exp(int count, lp_pairs *restrict x, double *restrict powers) {
  enum { TERMS = 20 };
  EACH {
    const bool is_low = x->high[i]<-600, is_high = x->high[i]> 700;
    const lp_pair held = lp_pair_select(is_low | is_high, lp_pair_of(0), AT(x));
    const double shifted = held.high * M_LOG2E + 0x1.8p52; /* k is in its low bits */
    SET(x, add(held, mul(lp_pair_of(0x1.8p52 - shifted), LOG_2)));
    powers[i] = is_low ? 0 : is_high ? INFINITY : lp_from_bits((lp_to_bits(shifted) + 1023) << 52);
  }
  lp_pair coefficients[TERMS];
  double factorial = 1; /* stays exact */
  for (int k = 0; k < TERMS; k++)
    coefficients[k] = lp_pair_div(true, ONE, lp_pair_of(factorial *= k + 1));
  lp_pairs sum;
  evaluate(TERMS, coefficients, count, x, &sum);
  EACH SET(x, mul(AT(&sum), AT(x)));
}

LP_CLONES void lp_wide_exp(int count, lp_pairs *x) {
  _Alignas(64) double powers[LP_TILE];
  split_exp(count, x, powers);
  EACH SET(x, lp_pair_scale(add(ONE, AT(x)), powers[i]));
}

/* With t = exp(-2|x|) - 1 it is -t / (2 + t). */
LP_CLONES void lp_wide_tanh(int count, lp_pairs *x) {
  _Alignas(64) double powers[LP_TILE], signs[LP_TILE];
  EACH {
    signs[i] = copysign(1, -x->high[i]);
    SET(x, lp_pair_scale(AT(x), 2 * signs[i]));
  }
  split_exp(count, x, powers);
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
  split_exp(count, &m, powers);
  EACH {
    const lp_pair excess = add(lp_pair_sum(powers[i], -1), lp_pair_scale(AT(x), powers[i]));
    const lp_pair d = add(excess, mul(add(ONE, excess), AT(&m)));
    SET(x, add(lp_pair_of(guesses[i]), add(d, lp_pair_of(-d.high * d.high / 2))));
  }
}

/* Laplace's fraction 1/(x + (1/2)/(x + (2/2)/(x + ...))) is sqrt(pi) * exp(x^2) * erfc(x). Its
 * terms are positive, so it lies between any two convergents that follow each other. These two
 * agree to 2^-80 at x = 3, and better above. */
LP_CLONES static void divide_on(int count, const lp_pairs *restrict x,
                                lp_pairs *restrict fraction) {
  enum { TERMS = 60 };
  lp_pairs denominator;
  EACH {
    SET(fraction, ONE);
    SET(&denominator, AT(x));
  }
  for (int k = TERMS; k > 0; k--)
    EACH {
      const lp_pair next =
          add(mul(AT(&denominator), AT(x)), mul(AT(fraction), lp_pair_of(k / 2.0)));
      SET(fraction, AT(&denominator));
      SET(&denominator, next);
    }
  EACH SET(fraction, lp_pair_div(true, AT(fraction), AT(&denominator)));
}

/* Up to 3, erf(x) is 2x/sqrt(pi) * exp(-x^2) times the sum of (2x^2)^k / (2k + 1)!!. Those terms
 * are positive, and all after the 61st come to 2^-98 of the sum. So it errs by 2^-89 at most, and
 * erfc, which is above 2^-16 there, by 2^-73. */
LP_CLONES void lp_wide_erf(int count, lp_pairs *restrict x, bool is_complement) {
  enum { TERMS = 61, NEAR = 3, FARTHEST = 25 };
  lp_pairs size, bell, series, far;
  _Alignas(64) double signs[LP_TILE];
  int far_places[LP_TILE], far_count = 0;
  EACH {
    signs[i] = copysign(1, x->high[i]);
    SET(&size, lp_pair_select(fabs(x->high[i]) > FARTHEST, lp_pair_of(FARTHEST),
                              lp_pair_scale(AT(x), signs[i])));
    SET(&bell, lp_pair_scale(mul(AT(&size), AT(&size)), -1));
  }
  lp_pair coefficients[TERMS] = {ONE}; /* for powers of -x^2 */
  for (int k = 1; k < TERMS; k++)
    coefficients[k] = lp_pair_div(true, coefficients[k - 1], lp_pair_of(-(k + 0.5)));
  evaluate(TERMS, coefficients, count, &bell, &series);
  EACH SET(&series, mul(AT(&series), AT(&size)));

  EACH {
    lp_pairs_put(true, &far, far_count, AT(&size));
    far_places[far_count] = i;
    far_count += size.high[i] > NEAR;
  }
  if (far_count > 0)
    divide_on(far_count, &far, x);
  for (int i = 0; i < far_count; i++)
    lp_pairs_put(true, &series, far_places[i], lp_pair_scale(AT(x), -0.5));

  /* The product is erf of the size where that is near, and 1 less where it is far. */
  lp_wide_exp(count, &bell);
  const double whole = is_complement, direction = is_complement ? -1 : 1;
  EACH {
    const double sign = direction * signs[i], base = whole + (size.high[i] > NEAR ? sign : 0);
    const lp_pair part = mul(mul(AT(&series), AT(&bell)), LP_TWO_OVER_ROOT_PI);
    SET(x, add(lp_pair_of(base), lp_pair_scale(part, sign)));
  }
}
