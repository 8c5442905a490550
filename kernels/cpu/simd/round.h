/* Rounds lanes to the values of a format, and leaves them lanes. */
#include "decode.h"
#include "encode.h"

INLINE void round_lanes(encoder into, decoder out_of, void *to, const void *from, int64_t count,
                        lp_coding encoding, lp_coding decoding) {
  const int bytes = encoding == LP_CODING_HALF ? 2 : LANE_BYTES;
  into.padding_bits = out_of.padding_bits = 0;
  for (int64_t i = 0; i < count; i += LANES) {
    char codes[LP_VECTOR_BYTES];
    encode_vector(&into, codes, load(from, i), encoding, bytes);
    store(to, i, decode_vector(&out_of, codes, decoding, bytes));
  }
}

static void round_trip(const lp_codec *codec, void *to, const void *from, int64_t count) {
  if (codec->format->kind != LP_FLOAT) {
    round_lanes(integer_encoder(codec), integer_decoder(codec), to, from, count, LP_CODING_INTEGER,
                LP_CODING_INTEGER);
    return;
  }
  const encoder into = float_encoder(codec);
  const decoder out_of = float_decoder(codec);
  if (codec->encoding == LP_CODING_HALF)
    round_lanes(into, out_of, to, from, count, LP_CODING_HALF, LP_CODING_HALF);
  else if (codec->encoding == LP_CODING_UPPER)
    round_lanes(into, out_of, to, from, count, LP_CODING_UPPER, LP_CODING_UPPER);
  else if (codec->encoding == LP_CODING_NARROW)
    round_lanes(into, out_of, to, from, count, LP_CODING_NARROW, LP_CODING_GENERAL);
  else
    round_lanes(into, out_of, to, from, count, LP_CODING_GENERAL,
                codec->decoding == LP_CODING_HALF ? LP_CODING_GENERAL : codec->decoding);
}

/* Moves each real to a neighbour in the step's format, whose range is taken to have no top. The
 * dropped bits and the random ones are both put at the top of a lane, to see if their sum carries.
 */
static void round_stochastically(const lp_step *step, void *to, const void *const *arguments,
                                 int64_t count) {
  const word unit = (word)1 << FRACTION_BITS, least_normal = power_of_two(1 - step->format.bias);
  const word fraction_shift = FRACTION_BITS - step->format.fraction_bits;
  const words least =
      (words)((reals)splat(least_normal) * (reals)splat(power_of_two(-step->format.fraction_bits)));
  const int random_shift = LP_LANE_BITS - (int)step->count;
  const void *values = arguments[0], *random = arguments[1];
  for (int64_t i = 0; i < count; i += LANES) {
    words value = load(values, i), magnitude = value & ~SIGN;
    words binade = lesser(greater(magnitude & INFINITE, splat(unit)), splat(least_normal));
    words shift = ((least_normal - binade) >> FRACTION_BITS) + fraction_shift;
    words within = lesser(shift, splat(LP_LANE_BITS));
    words beyond = lesser(shift - within, splat(LP_LANE_BITS - 1));
    words dropped = (magnitude - binade + unit) << (LP_LANE_BITS - within) >> beyond;
    words carries = (words)(dropped > ~(load(random, i) << random_shift));
    words place = splat(1) << lesser(shift, splat(FRACTION_BITS));
    words rounded = if_exceeds(shift, splat(FRACTION_BITS), least & carries,
                               (magnitude & -place) + (place & carries));
    store(to, i, if_exceeds(magnitude, splat(INFINITE), value, rounded | (value & SIGN)));
  }
}
