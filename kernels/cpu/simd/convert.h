/* Casts between reals, integers and truth values, all in lanes. */
#ifndef LPRUN_CPU_CONVERT_H
#define LPRUN_CPU_CONVERT_H

#include "vector.h"

/* Exact for integers below 2^FRACTION_BITS. */
INLINE reals real_from_small(words value) {
  words anchor = splat(power_of_two(FRACTION_BITS));
  return (reals)(value | anchor) - (reals)anchor;
}

/* Each half converts exactly. Their sum rounds to nearest, and its error settles other modes. */
INLINE words real_from_magnitude(const rounding_rule *rule, words magnitude,
                                 signed_words negative) {
  enum { HALF = LP_LANE_BITS / 2 };
  reals high = real_from_small(magnitude >> HALF) * (real)((word)1 << HALF);
  reals low = real_from_small(magnitude & (((word)1 << HALF) - 1));
  reals nearest = high + low, error = low - (nearest - high);
  words inexact = (words)(error != 0) & 1;
  words truncated = (words)nearest + (words)(error < 0);
  words directed = (truncated + (inexact & grows(rule, negative))) | (inexact & rule->to_odd);
  signed_words tie_below = error + error == (reals)((words)nearest + 1) - nearest;
  words rounded = (words)nearest - ((words)tie_below & rule->ties_away);
  return (rounded & rule->to_nearest) | (directed & ~rule->to_nearest);
}

/* Most integers are small enough to need no rounding. Returns whether all of these were. */
static inline bool convert_if_small(void *to, const void *from, int64_t count, bool is_signed) {
  const word offset = (word)is_signed << (FRACTION_BITS - 1);
  words seen = {0};
  for (int64_t i = 0; i < count; i += LANES) {
    words shifted = load(from, i) + offset;
    seen |= shifted;
    store(to, i, (words)(real_from_small(shifted) - (real)offset));
  }
  word any = 0;
  for (int i = 0; i < LANES; i++)
    any |= seen[i];
  return any >> FRACTION_BITS == 0;
}

static inline void real_from_integer(void *to, const void *from, int64_t count,
                                     const lp_format *source, lp_rounding_mode rounding) {
  if (convert_if_small(to, from, count, source->kind == LP_SIGNED))
    return;
  const rounding_rule rule = rule_of(rounding, false);
  const word sign = source->kind == LP_SIGNED ? SIGN : 0;
  for (int64_t i = 0; i < count; i += LANES) {
    words value = load(from, i);
    signed_words negative = is_negative(value & sign);
    store(to, i,
          real_from_magnitude(&rule, negate_where(negative, value), negative) | (value & sign));
  }
}

INLINE words without_nan(words value) { return replace_nan(value, splat(0)); }

/* Of an integer format whose values are those of signed lanes. */
typedef struct integer_limits {
  real min, max; /* the latter rounded down */
  word largest;
} integer_limits;

INLINE integer_limits limits_of(const lp_format *format) {
  const word largest = (word)lp_format_largest_integer(format);
  return (integer_limits){(real)lp_format_least_integer(format),
                          (real)(largest & ~(largest >> (FRACTION_BITS + 1))), largest};
}

INLINE reals held_within(const integer_limits *limits, words value) {
  return larger(smaller((reals)value, constant(limits->max)), constant(limits->min));
}

INLINE words truncate_lanes(const integer_limits *limits, words value) {
  value = without_nan(value);
  return if_exceeds(value, (words)constant(limits->max), splat(limits->largest),
                    (words) __builtin_convertvector(held_within(limits, value), signed_words));
}

/* Both limits must be exact when added to the anchor. */
INLINE words round_lanes_to_even(const integer_limits *limits, words value) {
  return (words)(held_within(limits, without_nan(value)) + INTEGER_ANCHOR) -
         (words)constant(INTEGER_ANCHOR);
}

static inline void integer_from_real(void *to, const void *from, int64_t count,
                                     const lp_format *target, lp_rounding_mode rounding) {
  if (rounding == LP_TO_NEAREST_EVEN && target->bits < FRACTION_BITS - 1) {
    const integer_limits limits = limits_of(target);
    for (int64_t i = 0; i < count; i += LANES)
      store(to, i, round_lanes_to_even(&limits, load(from, i)));
    return;
  }
  const int64_t min = lp_format_least_integer(target);
  const uint64_t max = lp_format_largest_integer(target);
  const rounding_rule rule = rule_of(rounding, false);
  const words whole = splat(BIAS + FRACTION_BITS); /* the exponent field whose last place is 1 */
  for (int64_t i = 0; i < count; i += LANES) {
    words value = without_nan(load(from, i)), magnitude = value & ~SIGN;
    signed_words negative = is_negative(value);
    words exponent = greater(magnitude >> FRACTION_BITS, splat(1));
    words significand = magnitude - ((exponent - 1) << FRACTION_BITS);
    words split = lesser(exponent, whole);
    words down = lesser(whole - split, splat(FRACTION_BITS + 2));
    words up = (exponent - split) & (LP_LANE_BITS - 1);
    words integer = shift_rounding(&rule, significand, down, negative) << up;
    words limit = choose(negative, splat(-(word)min), splat((word)max));
    signed_words beyond = (integer > limit) | exceeds(exponent, splat(BIAS + LP_LANE_BITS - 1));
    store(to, i, negate_where(negative, choose(beyond, limit, integer)));
  }
}

/* `flip` is the sign bit for unsigned integers, and else 0. */
INLINE words clamp_lanes(words value, word min, word max, word flip) {
  return lesser(greater(value ^ flip, splat(min ^ flip)), splat(max ^ flip)) ^ flip;
}

static inline void clamp(void *to, const void *from, int64_t count, int64_t min, int64_t max,
                         bool is_signed) {
  for (int64_t i = 0; i < count; i += LANES)
    store(to, i, clamp_lanes(load(from, i), (word)min, (word)max, is_signed ? 0 : SIGN));
}

#endif
