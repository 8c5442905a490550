/* Turns codes into lanes, with the format as run-time data. */
#ifndef LPRUN_CPU_DECODE_H
#define LPRUN_CPU_DECODE_H

#include "vector.h"

/* Scalars, so that the compiler can tell that no store changes them. */
typedef struct decoder {
  int padding_bits, sign_shift, fraction_shift;
  word sign, magnitude_mask, rebias, least_normal;
  /* A code is not finite if ((code ^ special_flip) & special_mask) > special_limit. */
  word special_flip, special_mask, special_limit, special_bits;
} decoder;

INLINE decoder float_decoder(const lp_codec *codec) {
  const lp_format *format = codec->format;
  int magnitude_bits = format->exponent_bits + format->fraction_bits;
  word magnitude_mask = ((word)1 << magnitude_bits) - 1;
  bool fnuz = format->specials == LP_SPECIALS_FNUZ;
  return (decoder){
      .padding_bits = format->padding_bits,
      .sign_shift = LP_LANE_BITS - 1 - magnitude_bits,
      .fraction_shift = FRACTION_BITS - format->fraction_bits,
      .sign = format->has_sign ? SIGN : 0,
      .magnitude_mask = magnitude_mask,
      .rebias = power_of_two(-format->bias),
      .least_normal = format->has_zero ? power_of_two(1 - format->bias) : 0,
      .special_flip = fnuz ? magnitude_mask : 0,
      .special_mask = fnuz ? 2 * magnitude_mask + 1 : magnitude_mask,
      .special_limit = fnuz ? 2 * magnitude_mask : (word)codec->largest_code,
      .special_bits = format->specials == LP_SPECIALS_IEEE ? INFINITE : ~SIGN,
  };
}

INLINE decoder integer_decoder(const lp_codec *codec) {
  return (decoder){.sign = (word)(codec->format->kind == LP_SIGNED) << (codec->format->bits - 1)};
}

INLINE words decode_general(const decoder *format, words code) {
  words as_normal = ((code & format->magnitude_mask) << format->fraction_shift) + format->rebias;
  /* This is the smaller of the two exactly where the exponent field is zero. */
  reals as_subnormal = (reals)as_normal + ((reals)as_normal - (reals)splat(format->least_normal));
  words value = lesser(as_normal, (words)as_subnormal);
  value = if_exceeds((code ^ format->special_flip) & format->special_mask,
                     splat(format->special_limit), as_normal | format->special_bits, value);
  return value | (code << format->sign_shift & format->sign);
}

INLINE words load_codes(const char *from, int bytes) {
  if (bytes == 1)
    return widen(from, 1);
  if (bytes == 2)
    return widen(from, 2);
  return bytes == 4 && LANE_BYTES > 4 ? widen(from, 4) : load(from, 0);
}

INLINE words decode_code(const decoder *format, words code, lp_coding coding) {
  if (coding == LP_CODING_NATIVE)
    return code;
  if (coding == LP_CODING_INTEGER)
    return (code ^ format->sign) - format->sign;
  if (coding == LP_CODING_POWER) /* the first code is subnormal, and the last is NaN */
    return if_exceeds(code, splat(2 * BIAS), splat(~SIGN),
                      greater(code << FRACTION_BITS, splat((word)1 << (FRACTION_BITS - 1))));
  if (coding == LP_CODING_UPPER)
    return code << (format->fraction_shift - format->padding_bits) & ~(word)0
                                                                         << format->fraction_shift;
  return decode_general(format, code >> format->padding_bits);
}

INLINE words decode_vector(const decoder *format, const char *from, lp_coding coding, int bytes) {
#ifdef LP_CONVERTS_HALF
  if (coding == LP_CODING_HALF)
    return (words)widen_half(from);
#endif
#if LP_LANE_BITS == 32
  if (coding == LP_CODING_UPPER && bytes == 2 && format->fraction_shift == 16)
    return widen_top(from);
#else
  if (coding == LP_CODING_SINGLE)
    return (words)widen_single(from);
#endif
  return decode_code(format, load_codes(from, bytes), coding);
}

INLINE void decode_plane(decoder format, lp_plane plane, lp_coding coding, int bytes) {
  for (int64_t row = 0; row < plane.rows; row++) {
    const char *from = plane.from + row * plane.from_pitch;
    char *to = plane.to + row * plane.to_pitch;
    for (int64_t i = 0; i < plane.columns; i += LANES) {
      prefetch(&plane, row, i);
      store(to, i, decode_vector(&format, from + i * bytes, coding, bytes));
    }
  }
}

static inline void decode(const lp_codec *codec, const lp_plane *plane) {
  if (codec->decoding == LP_CODING_NATIVE) {
    decode_plane((decoder){0}, *plane, LP_CODING_NATIVE, LANE_BYTES);
  } else if (codec->decoding == LP_CODING_INTEGER) {
    decode_plane(integer_decoder(codec), *plane, LP_CODING_INTEGER, codec->bytes);
  } else if (codec->decoding == LP_CODING_HALF) {
    decode_plane(float_decoder(codec), *plane, LP_CODING_HALF, 2);
  } else if (LP_LANE_BITS == 64 && codec->decoding == LP_CODING_SINGLE) {
    decode_plane((decoder){0}, *plane, LP_CODING_SINGLE, 4);
  } else if (codec->decoding == LP_CODING_UPPER && is_top_half(codec->format)) {
    decode_plane((decoder){.fraction_shift = 16}, *plane, LP_CODING_UPPER, 2);
  } else if (codec->decoding == LP_CODING_UPPER) {
    decode_plane(float_decoder(codec), *plane, LP_CODING_UPPER, codec->bytes);
  } else if (codec->decoding == LP_CODING_POWER) {
    decode_plane((decoder){0}, *plane, LP_CODING_POWER, 1);
  } else if (codec->bytes == 1 && !codec->format->padding_bits) {
    decoder unpadded = float_decoder(codec);
    unpadded.padding_bits = 0;
    decode_plane(unpadded, *plane, LP_CODING_GENERAL, 1);
  } else {
    decode_plane(float_decoder(codec), *plane, LP_CODING_GENERAL, codec->bytes);
  }
}

#endif
