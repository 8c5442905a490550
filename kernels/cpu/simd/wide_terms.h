/* Integer arithmetic whose exact result may outgrow a lane. Reals estimate it closely enough to
 * settle what the wrapped result leaves open. */
#include "convert.h"
#include "terms.h"

INLINE reals estimate_of(words integer, bool is_signed) {
  return is_signed ? __builtin_convertvector((signed_words)integer, reals)
                   : __builtin_convertvector(integer, reals);
}

/* The reciprocal is a little low, so no estimate is too great, and the second is at most 1 short.
 */
INLINE words divide_magnitudes(words a, words b) {
  const reals reciprocal = (1 - (real)8 / (real)((word)1 << FRACTION_BITS)) / estimate_of(b, false);
  words quotient = {0};
  for (int round = 0; round < 2; round++) {
    const words part = __builtin_convertvector(estimate_of(a, false) * reciprocal, words);
    quotient += part;
    a -= part * b;
  }
  return quotient - (words)(a >= b);
}

/* Dividing by zero gives the dividend, as it does for narrower integers. */
INLINE words divide_integers(words a, words b, bool is_signed, bool saturate) {
  b -= (words)(b == 0);
  if (!is_signed)
    return divide_magnitudes(a, b);
  const signed_words negative = is_negative(a ^ b);
  const words quotient =
      divide_magnitudes(negate_where(is_negative(a), a), negate_where(is_negative(b), b));
  return negate_where(negative, quotient) +
         ((words)(is_negative(quotient) & ~negative) & -(word)saturate);
}

/* A result that wrapped lies a multiple of the lane's whole range from its estimate. */
INLINE words saturated_term(lp_term term, words a, words b, words c, bool is_signed) {
  const word flip = is_signed ? 0 : SIGN;
  const words wrapped = integer_term_vector(term, a, b, c);
  const reals estimate =
      (reals)real_term_vector(term, &(term_constants){0}, estimate_of(a, is_signed),
                              estimate_of(b, is_signed), estimate_of(c, is_signed));
  const reals excess = estimate - estimate_of(wrapped, is_signed);
  return if_exceeds((words)magnitude_of(excess), splat(power_of_two(LP_LANE_BITS - 1)),
                    (words)is_negative((words)excess) ^ (~SIGN ^ flip), wrapped);
}

static void wide_term(const lp_step *step, void *to, const void *const *arguments, int64_t count) {
  const lp_term term = step->term;
  const bool is_signed = step->format.kind == LP_SIGNED, saturate = step->saturate;
  const void *a = arguments[0], *b = arguments[step->argument_count > 1];
  const void *c = arguments[step->argument_count - 1];
  for (int64_t i = 0; term == LP_TERM_DIV && i < count; i += LANES)
    store(to, i, divide_integers(load(a, i), load(b, i), is_signed, saturate));
  for (int64_t i = 0; term != LP_TERM_DIV && i < count; i += LANES)
    store(to, i, saturated_term(term, load(a, i), load(b, i), load(c, i), is_signed));
  if (saturate && step->format.bits < LP_LANE_BITS)
    clamp(to, to, count, lp_format_least_integer(&step->format),
          (int64_t)lp_format_largest_integer(&step->format), is_signed);
}
