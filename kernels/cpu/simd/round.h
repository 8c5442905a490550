/* Rounds lanes into a format and back without leaving the registers, for a fused chain. */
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
