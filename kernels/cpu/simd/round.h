/* Rounds lanes to the values of a format, and leaves them lanes. */
#ifndef LPRUN_CPU_ROUND_H
#define LPRUN_CPU_ROUND_H

#include "decode.h"
#include "encode.h"

/* The format must have no padding. */
INLINE words round_vector(const encoder *into, const decoder *out_of, words value,
                          lp_coding encoding, lp_coding decoding) {
  const int bytes = encoding == LP_CODING_HALF ? 2 : LANE_BYTES;
  char codes[LP_VECTOR_BYTES];
  encode_vector(into, codes, value, encoding, bytes);
  return decode_vector(out_of, codes, decoding, bytes);
}

INLINE void round_lanes(encoder into, decoder out_of, void *to, const void *from, int64_t count,
                        lp_coding encoding, lp_coding decoding) {
  into.padding_bits = out_of.padding_bits = 0;
  for (int64_t i = 0; i < count; i += LANES)
    store(to, i, round_vector(&into, &out_of, load(from, i), encoding, decoding));
}

static inline void round_trip(const lp_codec *codec, void *to, const void *from, int64_t count) {
  if (codec->format->kind != LP_FLOAT) {
    round_lanes(integer_encoder(codec), integer_decoder(codec), to, from, count, LP_CODING_INTEGER,
                LP_CODING_INTEGER);
    return;
  }
  const encoder into = float_encoder(codec);
  const decoder out_of = float_decoder(codec);
  if (codec->encoding == LP_CODING_HALF)
    round_lanes(into, out_of, to, from, count, LP_CODING_HALF, LP_CODING_HALF);
  else if (LP_LANE_BITS == 64 && codec->encoding == LP_CODING_SINGLE)
    round_lanes(into, out_of, to, from, count, LP_CODING_SINGLE, LP_CODING_SINGLE);
  else if (codec->encoding == LP_CODING_UPPER)
    round_lanes(into, out_of, to, from, count, LP_CODING_UPPER, LP_CODING_UPPER);
  else if (codec->encoding == LP_CODING_NARROW)
    round_lanes(into, out_of, to, from, count, LP_CODING_NARROW, LP_CODING_GENERAL);
  else
    round_lanes(into, out_of, to, from, count, LP_CODING_GENERAL,
                codec->decoding == LP_CODING_HALF || codec->decoding == LP_CODING_SINGLE
                    ? LP_CODING_GENERAL
                    : codec->decoding);
}

typedef struct dither_rule {
  word least_normal, least; /* values, as the bits of reals */
  int fraction_shift, random_shift;
} dither_rule;

INLINE dither_rule dither_rule_of(const lp_format *format, int64_t random_bits) {
  const word least_normal = power_of_two(1 - format->bias);
  const reals least =
      (reals)splat(least_normal) * (reals)splat(power_of_two(-format->fraction_bits));
  return (dither_rule){least_normal, ((words)least)[0], FRACTION_BITS - format->fraction_bits,
                       LP_LANE_BITS - (int)random_bits};
}

/* Moves each real to a neighbour in a format, whose range is taken to have no top. The dropped bits
 * and the random ones are both put at the top of a lane, to see if their sum carries. */
INLINE words dither(const dither_rule *rule, words value, words random) {
  const word unit = (word)1 << FRACTION_BITS;
  words magnitude = value & ~SIGN;
  words binade = lesser(greater(magnitude & INFINITE, splat(unit)), splat(rule->least_normal));
  words shift = ((rule->least_normal - binade) >> FRACTION_BITS) + (word)rule->fraction_shift;
  words within = lesser(shift, splat(LP_LANE_BITS));
  words beyond = lesser(shift - within, splat(LP_LANE_BITS - 1));
  words dropped = (magnitude - binade + unit) << (LP_LANE_BITS - within) >> beyond;
  words carries = (words)(dropped > ~(random << rule->random_shift));
  words place = splat(1) << lesser(shift, splat(FRACTION_BITS));
  words rounded = if_exceeds(shift, splat(FRACTION_BITS), rule->least & carries,
                             (magnitude & -place) + (place & carries));
  return if_exceeds(magnitude, splat(INFINITE), value, rounded | (value & SIGN));
}

/* With the lanes' exponent, the same bits are dropped from every value. */
INLINE words dither_upper(const dither_rule *rule, words value, words random) {
  const word kept = ~(word)0 << rule->fraction_shift;
  words below = random << rule->random_shift >> (LP_LANE_BITS - rule->fraction_shift);
  return (replace_nan(value, splat(~SIGN & kept)) + below) & kept;
}

#endif
