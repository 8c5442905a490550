/* The elementwise arithmetic of each term. */
#include "vector.h"

typedef struct term_constants {
  reals min, max, count;
} term_constants;

INLINE words real_term_vector(lp_term term, const term_constants *constants, reals a, reals b,
                              reals c) {
  switch (term) {
  case LP_TERM_NEG: return (words)a ^ SIGN;
  case LP_TERM_ADD: return (words)(a + b);
  case LP_TERM_SUB: return (words)(a - b);
  case LP_TERM_MUL: return (words)(a * b);
  case LP_TERM_DIV: return (words)(a / b);
  case LP_TERM_CLIP:
    return choose(a < constants->min, (words)constants->min,
                  choose(a > constants->max, (words)constants->max, (words)a));
  case LP_TERM_CLIP_GRADIENT:
    return (words)a & (words)(b >= constants->min) & (words)(b <= constants->max);
  case LP_TERM_DIV_GRADIENT: return (words)(-a * b / (c * c));
  case LP_TERM_SHARE: return (words)(a / constants->count);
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

INLINE words integer_term_vector(lp_term term, words a, words b) {
  switch (term) {
  case LP_TERM_NEG: return -a;
  case LP_TERM_ADD: return a + b;
  case LP_TERM_SUB: return a - b;
  case LP_TERM_MUL: return a * b;
  default: return divide_small_integers(a, b);
  }
}

INLINE void term_loop(lp_term term, bool integers, const lp_step *step, void *to,
                      const void *const *arguments, int64_t count) {
  const void *a = arguments[0], *b = arguments[step->argument_count > 1];
  const void *c = arguments[step->argument_count - 1];
  const reals zero = {0};
  const term_constants constants = {(real)step->min.real - zero, (real)step->max.real - zero,
                                    (real)step->count - zero};
  for (int64_t i = 0; i < count; i += LANES)
    store(to, i,
          integers ? integer_term_vector(term, load(a, i), load(b, i))
                   : real_term_vector(term, &constants, (reals)load(a, i), (reals)load(b, i),
                                      (reals)load(c, i)));
}

/* The cheapest terms get loops of their own. The others can afford a branch in each round. */
INLINE void any_term(bool integers, const lp_step *step, void *to, const void *const *arguments,
                     int64_t count) {
  switch (step->term) {
  case LP_TERM_ADD: term_loop(LP_TERM_ADD, integers, step, to, arguments, count); break;
  case LP_TERM_SUB: term_loop(LP_TERM_SUB, integers, step, to, arguments, count); break;
  case LP_TERM_MUL: term_loop(LP_TERM_MUL, integers, step, to, arguments, count); break;
  default: term_loop(step->term, integers, step, to, arguments, count);
  }
}

static void real_term(const lp_step *step, void *to, const void *const *arguments, int64_t count) {
  any_term(false, step, to, arguments, count);
}

static void integer_term(const lp_step *step, void *to, const void *const *arguments,
                         int64_t count) {
  any_term(true, step, to, arguments, count);
}
