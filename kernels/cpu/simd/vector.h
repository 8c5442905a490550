/* Vector types for one instruction set and lane width, and the helpers that every set shares.
 *
 * LP_PRIMITIVES names the header that supplies the rest:
 *
 *   PANEL_VECTORS                vectors in a row of a product's sums, as the registers allow
 *   widen, narrow                move codes narrower than a lane: zero-extend and truncate
 *   lesser, greater              signed minimum and maximum
 *   multiply_add, square_root    rounded once
 *   look_up                      one of 16 reals, by the low bits of an index; for 32-bit lanes
 *   stream_store, stream_fence   an aligned store that bypasses the caches, and its barrier
 *   add_i16_dots, add_i8_dots    add the products of a 32-bit lane's parts; the latter needs
 *                                LP_BYTE_DOTS, and reads x as unsigned if UNSIGNED_DOTS is true
 *   add_bf16_dots                two multiply-adds, high halves first, if it defines LP_DOTS_BF16
 *   load_bytes                   1 to a vector's, then zeros, if it defines LP_LOADS_BYTES
 *   widen_half, narrow_half      f16 conversions, if it defines LP_CONVERTS_HALF
 *   choose                       as defined below, if it defines LP_BLENDS
 *   if_exceeds, replace_nan      as defined below, if it defines LP_HAS_MASKS; and then also
 *   add_where_any                value + addend in the lanes that have any of some bits
 *   widen_top, narrow_top        as defined below, if it defines LP_PERMUTES_HALVES
 *   join_tops, join_bottoms      the high or the low halves of two vectors' lanes, in one, if it
 *                                defines LP_JOINS_HALVES; and then also
 *   at_least_in_magnitude        the first real's sign, and the greater magnitude
 *   lesser_halves, if_halves_exceed and narrow_halves, for 16-bit lanes; the last takes 0 to 255
 *   widen_single, narrow_single  as defined below, if it defines LP_CONVERTS_SINGLE
 *   multiply_add_to_odd          as in terms.h, if it defines LP_DIRECTS_ROUNDING
 *   smaller, larger              as defined below, if it defines LP_ORDERS_REALS
 *   scale                        as defined below, if it defines LP_SCALES */
#ifndef LPRUN_CPU_VECTOR_H
#define LPRUN_CPU_VECTOR_H

#include "../kernels.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

#if LP_LANE_BITS == 32
typedef float real;
typedef uint32_t word;
typedef int32_t signed_word;
enum { FRACTION_BITS = 23, BIAS = 127 };
#else
typedef double real;
typedef uint64_t word;
typedef int64_t signed_word;
enum { FRACTION_BITS = 52, BIAS = 1023 };
#endif

typedef real reals __attribute__((vector_size(LP_VECTOR_BYTES)));
typedef word words __attribute__((vector_size(LP_VECTOR_BYTES)));
typedef signed_word signed_words __attribute__((vector_size(LP_VECTOR_BYTES)));
typedef uint16_t halves __attribute__((vector_size(LP_VECTOR_BYTES)));
typedef int16_t signed_halves __attribute__((vector_size(LP_VECTOR_BYTES)));
typedef word stored_words __attribute__((vector_size(LP_VECTOR_BYTES), aligned(1), may_alias));
typedef word stored_word __attribute__((may_alias));

enum { LANE_BYTES = LP_LANE_BITS / 8, LANES = LP_VECTOR_BYTES / LANE_BYTES };

static const word SIGN = (word)1 << (LP_LANE_BITS - 1);
static const word INFINITE = (word)(2 * BIAS + 1) << FRACTION_BITS;

#include LP_PRIMITIVES

INLINE words splat(word value) { return value + (words){0}; }

INLINE words load(const void *lanes, int64_t index) {
  return *(const stored_words *)((const char *)lanes + index * LANE_BYTES);
}

INLINE void store(void *lanes, int64_t index, words value) {
  *(stored_words *)((char *)lanes + index * LANE_BYTES) = value;
}

/* Into the second-level cache, and the first. That memory need not be valid. */
// NOLINTBEGIN(performance-no-int-to-ptr)
INLINE void fetch_later(uintptr_t from, int64_t bytes) {
  __builtin_prefetch((const void *)(from + bytes), 0, 2);
}
INLINE void fetch_soon(const char *from, int64_t bytes) {
  __builtin_prefetch((const void *)((uintptr_t)from + bytes), 0, 3);
}
// NOLINTEND(performance-no-int-to-ptr)

INLINE void fetch_ahead(const char *from, int64_t bytes) { fetch_later((uintptr_t)from, bytes); }

/* A store that bypasses the caches stalls until its page is looked up. Fetching one line of each
 * page does that early. */
INLINE void find_pages_ahead(const char *to, int64_t bytes) {
  enum { PAGE_BYTES = 4096 };
  for (int64_t i = (int64_t)(-(uintptr_t)to % PAGE_BYTES); i < bytes; i += PAGE_BYTES)
    fetch_ahead(to + i, 2 * PAGE_BYTES);
}

INLINE void prefetch(const lp_plane *plane, int64_t row, int64_t column) {
  if (plane->upcoming.address)
    fetch_later(plane->upcoming.address, row * plane->from_pitch + column * plane->upcoming.step);
}

#ifndef LP_BLENDS
/* `mask` comes from a comparison. */
INLINE words choose(signed_words mask, words if_set, words if_clear) {
  return ((words)mask & if_set) | (~(words)mask & if_clear);
}
#endif

INLINE signed_words exceeds(words a, words b) { return (signed_words)a > (signed_words)b; }
INLINE signed_words is_negative(words a) { return (signed_words)a < 0; }
INLINE words negate_where(signed_words mask, words a) { return (a ^ (words)mask) - (words)mask; }

#ifndef LP_HAS_MASKS
INLINE words if_exceeds(words a, words b, words then, words otherwise) {
  return choose(exceeds(a, b), then, otherwise);
}

INLINE words replace_nan(words value, words replacement) {
  return choose((reals)value != (reals)value, replacement, value); // NOLINT(misc-redundant-*)
}
#endif

#if LP_LANE_BITS == 32 && !defined(LP_PERMUTES_HALVES)
/* Between 16-bit codes and the high halves of lanes. */
INLINE words widen_top(const void *from) { return widen(from, 2) << 16; }
INLINE void narrow_top(void *to, words value) { narrow(to, value >> 16, 2); }
#elif LP_LANE_BITS == 64 && !defined(LP_CONVERTS_SINGLE)
typedef float singles __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
INLINE reals widen_single(const void *from) {
  return __builtin_convertvector(*(const singles *)from, reals);
}
INLINE void narrow_single(void *to, reals value) {
  *(singles *)to = __builtin_convertvector(value, singles);
}
#endif

/* The bits of the real 2^exponent. */
INLINE word power_of_two(int exponent) { return (word)(exponent + BIAS) << FRACTION_BITS; }

INLINE reals constant(real value) { return value - (reals){0}; }
INLINE reals magnitude_of(reals a) { return (reals)((words)a & ~SIGN); }
INLINE reals with_sign_of(reals magnitude, reals a) {
  return (reals)(((words)magnitude & ~SIGN) | ((words)a & SIGN));
}

/* Chooses by the order of two reals' bits, which is their own if neither is negative. */
INLINE reals if_above(reals a, reals b, reals then, reals otherwise) {
  return (reals)if_exceeds((words)a, (words)b, (words)then, (words)otherwise);
}

#ifndef LP_ORDERS_REALS
/* Both give b if the two are equal, or either is NaN. */
INLINE reals smaller(reals a, reals b) { return (reals)choose(a < b, (words)a, (words)b); }
INLINE reals larger(reals a, reals b) { return (reals)choose(a > b, (words)a, (words)b); }
#endif

/* `ordinary`, or `a` where that is NaN. */
INLINE reals unless_nan(reals a, reals ordinary) {
  return if_above(magnitude_of(a), (reals)splat(INFINITE), a, ordinary);
}

/* Added to a small real, it rounds that to an integer, which it then holds in its low bits. */
static const real INTEGER_ANCHOR = (real)((word)3 << (FRACTION_BITS - 1));

#ifndef LP_SCALES
/* a * 2^exponent, rounded once, for a near 1 and a whole exponent under twice the bias. */
INLINE reals scale(reals a, reals exponent) {
  words both = (words)(exponent + (INTEGER_ANCHOR + 2 * BIAS)), half = both >> 1;
  return a * (reals)(half << FRACTION_BITS) * (reals)((both - half) << FRACTION_BITS);
}
#endif

/* The bits that a positive real would have if the exponent field could be negative. */
INLINE words normalized(reals a) {
  words raised = (words)(a * (real)((word)1 << FRACTION_BITS));
  return if_exceeds(splat(power_of_two(1 - BIAS)), (words)a,
                    raised - ((word)FRACTION_BITS << FRACTION_BITS), (words)a);
}

/* Lists f(i, ...) for each lane i, as a shuffle takes its constants. */
#define LANES_2(f, i, ...) f(i, __VA_ARGS__), f((i) + 1, __VA_ARGS__)
#define LANES_4(f, i, ...) LANES_2(f, i, __VA_ARGS__), LANES_2(f, (i) + 2, __VA_ARGS__)
#define LANES_8(f, i, ...) LANES_4(f, i, __VA_ARGS__), LANES_4(f, (i) + 4, __VA_ARGS__)
#if LP_VECTOR_BYTES * 8 / LP_LANE_BITS == 16
#define ALL_LANES(f, ...) LANES_8(f, 0, __VA_ARGS__), LANES_8(f, 8, __VA_ARGS__)
#elif LP_VECTOR_BYTES * 8 / LP_LANE_BITS == 8
#define ALL_LANES(f, ...) LANES_8(f, 0, __VA_ARGS__)
#elif LP_VECTOR_BYTES * 8 / LP_LANE_BITS == 4
#define ALL_LANES(f, ...) LANES_4(f, 0, __VA_ARGS__)
#else
#define ALL_LANES(f, ...) LANES_2(f, 0, __VA_ARGS__)
#endif

/* Each lane's number. */
INLINE words lane_places(void) {
  static const word places[LP_GROUP] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(places, 0);
}

/* `first` in the first `count` lanes, and `rest` in the others. */
INLINE words up_to(int64_t count, words first, words rest) {
  return if_exceeds(splat((word)count), lane_places(), first, rest);
}

/* Of a format with the lanes' exponent: whether it is bf16, which is worth loops of its own. */
INLINE bool is_top_half(const lp_format *format) {
  return LP_LANE_BITS == 32 && format->bits == 16 && !format->padding_bits;
}

/* A rounding mode as data, so that one loop serves all six. */
typedef struct rounding_rule {
  word to_nearest, ties_away, to_odd; /* all ones or zero */
  word positive_grows, negative_grows;
  word no_fraction; /* 1 if every significand but zero's is odd, whatever a code's last bit says */
} rounding_rule;

INLINE rounding_rule rule_of(lp_rounding_mode mode, bool no_fraction) {
  return (rounding_rule){-(word)(mode == LP_TO_NEAREST_EVEN || mode == LP_TO_NEAREST_AWAY),
                         -(word)(mode == LP_TO_NEAREST_AWAY),
                         -(word)(mode == LP_TO_ODD),
                         -(word)(mode == LP_UPWARD),
                         -(word)(mode == LP_DOWNWARD),
                         no_fraction};
}

/* All ones where a directed mode takes an inexact value away from zero. */
INLINE words grows(const rounding_rule *rule, signed_words negative) {
  return choose(negative, splat(rule->negative_grows), splat(rule->positive_grows));
}

/* magnitude / 2^shift, rounded. */
INLINE words shift_rounding(const rounding_rule *rule, words magnitude, words shift,
                            signed_words negative) {
  words dropped = (splat(1) << shift) - 1, kept = magnitude >> shift;
  words last = kept | lesser(kept, splat(rule->no_fraction));
  words half = (dropped >> 1) + ((last | rule->ties_away) & 1);
  words even = (last & 1) - 1;
  words increment = (half & rule->to_nearest) | (even & rule->to_odd) | grows(rule, negative);
  return (magnitude + (increment & dropped)) >> shift;
}

#endif
