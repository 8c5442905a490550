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
  default: return if_exceeds(a, splat(0), b, c);
  }
}

typedef struct selection_arrays {
  void *to;
  const void *a, *b, *c;
  int64_t count;
} selection_arrays;

INLINE void selection_loop(lp_term term, ordering order, selection_arrays at) {
  for (int64_t i = 0; i < at.count; i += LANES)
    store(at.to, i, selection_of(term, order, load(at.a, i), load(at.b, i), load(at.c, i)));
}

INLINE void any_selection(lp_term term, ordering order, selection_arrays at) {
  const selection_arrays swapped = {at.to, at.b, at.a, at.c, at.count};
  switch (term) {
  case LP_TERM_ABS: selection_loop(LP_TERM_ABS, order, at); break;
  case LP_TERM_MINIMUM: selection_loop(LP_TERM_MINIMUM, order, at); break;
  case LP_TERM_MAXIMUM: selection_loop(LP_TERM_MAXIMUM, order, at); break;
  case LP_TERM_EQ: selection_loop(LP_TERM_EQ, order, at); break;
  case LP_TERM_NE: selection_loop(LP_TERM_NE, order, at); break;
  case LP_TERM_LT:
  case LP_TERM_GT: selection_loop(LP_TERM_LT, order, term == LP_TERM_LT ? at : swapped); break;
  case LP_TERM_LE:
  case LP_TERM_GE: selection_loop(LP_TERM_LE, order, term == LP_TERM_LE ? at : swapped); break;
  default: selection_loop(LP_TERM_WHERE, order, at);
  }
}

static void selection(const lp_step *step, const lp_format *source, void *to,
                      const void *const *arguments, int64_t count) {
  const selection_arrays at = {to, arguments[0], arguments[step->argument_count > 1],
                               arguments[step->argument_count - 1], count};
  if (source->kind == LP_FLOAT)
    any_selection(step->term, (ordering){true, 0}, at);
  else
    any_selection(step->term, (ordering){false, flip_of(source)}, at);
}

#endif
