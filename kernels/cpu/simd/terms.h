/* The elementwise arithmetic of each term. */
#ifndef LPRUN_CPU_TERMS_H
#define LPRUN_CPU_TERMS_H

#include "vector.h"

typedef struct term_constants {
  real min, max, count;
} term_constants;

INLINE term_constants term_constants_of(lp_bound min, lp_bound max, int64_t count) {
  return (term_constants){(real)min.real, (real)max.real, (real)count};
}

#ifndef LP_DIRECTS_ROUNDING
/* a * b + c rounded to odd, for factors whose product the lanes hold. Taking the sum from the
 * larger term is exact, and adding the smaller then gives the error. */
INLINE words multiply_add_to_odd(reals a, reals b, reals c) {
  reals sum = multiply_add(a, b, c);
  reals error = if_above(magnitude_of(c), magnitude_of(a * b), multiply_add(a, b, c - sum),
                         multiply_add(a, b, -sum) + c);
  words odd = ((words)sum + (words)is_negative((words)sum ^ (words)error)) | 1;
  return choose(magnitude_of(error) > 0, odd, (words)sum);
}
#endif

INLINE words real_term_vector(lp_term term, const term_constants *constants, reals a, reals b,
                              reals c) {
  switch (term) {
  case LP_TERM_NEG: return (words)a ^ SIGN;
  case LP_TERM_ADD: return (words)(a + b);
  case LP_TERM_SUB: return (words)(a - b);
  case LP_TERM_MUL: return (words)(a * b);
  case LP_TERM_DIV: return (words)(a / b);
  case LP_TERM_CLIP:
    return (words)larger(constant(constants->min), smaller(constant(constants->max), a));
  case LP_TERM_CLIP_GRADIENT:
    return (words)a & (words)(b >= constants->min) & (words)(b <= constants->max);
  case LP_TERM_DIV_GRADIENT: return (words)(-a * b / (c * c));
  case LP_TERM_SHARE: return (words)(a / constants->count);
  case LP_TERM_FMA: return (words)multiply_add(a, b, c);
  case LP_TERM_SQRT: return (words)square_root(a);
  default: return (words)a;
  }
}

/* Below 2^FRACTION_BITS, a rounded quotient never reaches the next integer. */
INLINE words divide_small_integers(words a, words b) {
  signed_words divisor = (signed_words)b - (b == 0);
  reals quotient =
      __builtin_convertvector((signed_words)a, reals) / __builtin_convertvector(divisor, reals);
  reals in_range = (reals)(lesser((words)quotient & ~SIGN, splat(power_of_two(FRACTION_BITS))) |
                           ((words)quotient & SIGN)); /* lanes past the count hold anything */
  return (words) __builtin_convertvector(in_range, signed_words);
}

INLINE words integer_term_vector(lp_term term, words a, words b, words c) {
  switch (term) {
  case LP_TERM_NEG: return -a;
  case LP_TERM_ADD: return a + b;
  case LP_TERM_SUB: return a - b;
  case LP_TERM_MUL: return a * b;
  case LP_TERM_FMA: return a * b + c;
  default: return divide_small_integers(a, b);
  }
}

static inline void real_term(const lp_step *step, void *to, const void *const *arguments,
                             int64_t count) {
  const lp_term term = step->term;
  const void *a = arguments[0], *b = arguments[step->argument_count > 1];
  const void *c = arguments[step->argument_count - 1];
  const term_constants constants = term_constants_of(step->min, step->max, step->count);
  for (int64_t i = 0; i < count; i += LANES)
    store(to, i,
          real_term_vector(term, &constants, (reals)load(a, i), (reals)load(b, i),
                           (reals)load(c, i)));
}

#endif
