/* The terms that round nothing: comparisons, choices and magnitudes. */
#ifndef LPRUN_CPU_SELECT_H
#define LPRUN_CPU_SELECT_H

#include "vector.h"

/* How lanes are ordered. Flipping their sign bits orders unsigned integers as signed ones. */
typedef struct ordering {
  bool of_reals;
  word flip;
} ordering;

INLINE word flip_of(const lp_format *format) { return format->kind == LP_SIGNED ? 0 : SIGN; }

INLINE words maximum_of(ordering order, words a, words b) {
  if (order.of_reals)
    return (words)unless_nan((reals)a, larger((reals)a, (reals)b));
  return greater(a ^ order.flip, b ^ order.flip) ^ order.flip;
}

INLINE words minimum_of(ordering order, words a, words b) {
  if (order.of_reals)
    return (words)unless_nan((reals)a, smaller((reals)a, (reals)b));
  return lesser(a ^ order.flip, b ^ order.flip) ^ order.flip;
}

INLINE signed_words equals(ordering order, words a, words b) {
  return order.of_reals ? (reals)a == (reals)b : a == b;
}

INLINE words selection_of(lp_term term, ordering order, words a, words b, words c) {
  signed_words left = (signed_words)(a ^ order.flip), right = (signed_words)(b ^ order.flip);
  switch (term) {
  case LP_TERM_ABS:
    return order.of_reals ? a & ~SIGN : negate_where(is_negative(a & ~order.flip), a);
  case LP_TERM_MINIMUM: return minimum_of(order, a, b);
  case LP_TERM_MAXIMUM: return maximum_of(order, a, b);
  case LP_TERM_EQ: return (words)equals(order, a, b) & 1;
  case LP_TERM_NE: return ~(words)equals(order, a, b) & 1;
  case LP_TERM_LT: return (words)(order.of_reals ? (reals)a < (reals)b : left < right) & 1;
  case LP_TERM_LE: return (words)(order.of_reals ? (reals)a <= (reals)b : left <= right) & 1;
  case LP_TERM_GT: return (words)(order.of_reals ? (reals)a > (reals)b : left > right) & 1;
  case LP_TERM_GE: return (words)(order.of_reals ? (reals)a >= (reals)b : left >= right) & 1;
  default: return if_exceeds(a, splat(0), b, c);
  }
}

static inline void selection(const lp_step *step, const lp_format *source, void *to,
                             const void *const *arguments, int64_t count) {
  const lp_term term = step->term;
  const ordering order = {source->kind == LP_FLOAT, flip_of(source)};
  const void *a = arguments[0], *b = arguments[step->argument_count > 1];
  const void *c = arguments[step->argument_count - 1];
  for (int64_t i = 0; i < count; i += LANES)
    store(to, i, selection_of(term, order, load(a, i), load(b, i), load(c, i)));
}

#endif
