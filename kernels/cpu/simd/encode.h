/* Rounds lanes into codes, with the format and the rounding mode as run-time data. */
#ifndef LPRUN_CPU_ENCODE_H
#define LPRUN_CPU_ENCODE_H

#include "vector.h"

/* In every format the code after the largest is what overflow gives: infinity or NaN. */
typedef struct encoder {
  int padding_bits, sign_shift, fraction_shift;
  word sign, zero_sign; /* the code's sign bit, or 0 where it has none */
  word least_normal, overflow_value, least_magnitude, first_code;
  word largest, overflow, nan;
  rounding_rule rule;
} encoder;

INLINE encoder float_encoder(const lp_codec *codec) {
  const lp_format *format = codec->format;
  int magnitude_bits = format->exponent_bits + format->fraction_bits;
  int fraction_shift = FRACTION_BITS - format->fraction_bits;
  word sign = (word)1 << magnitude_bits, overflow = (word)codec->largest_code + !codec->saturate;
  word least_normal = power_of_two(format->has_zero - format->bias);
  bool fnuz = format->specials == LP_SPECIALS_FNUZ;
  return (encoder){
      .padding_bits = format->padding_bits,
      .sign_shift = LP_LANE_BITS - 1 - magnitude_bits,
      .fraction_shift = fraction_shift,
      .sign = format->has_sign ? sign : 0,
      .zero_sign = format->has_sign && !fnuz ? sign : 0,
      .least_normal = least_normal,
      .overflow_value = (overflow << fraction_shift) + power_of_two(-format->bias),
      .least_magnitude = format->has_zero ? 0 : least_normal,
      .first_code = format->has_zero ? 0 : (word)1 << format->fraction_bits,
      .largest = (word)codec->largest_code,
      .overflow = overflow,
      .nan = fnuz ? sign : sign - 1,
      .rule = rule_of(codec->rounding, format->fraction_bits == 0),
  };
}

static const encoder BF16_ENCODER = {.fraction_shift = 16, .nan = 0x7fff};

INLINE encoder integer_encoder(const lp_codec *codec) {
  return (encoder){.largest = ~(word)0 >> (LP_LANE_BITS - codec->format->bits)};
}

/* A NaN loses its sign, which differs between processors. */
INLINE words keep_nan(const encoder *format, words code, words value) {
  return if_exceeds(value & ~SIGN, splat(INFINITE), splat(format->nan), code);
}

INLINE words add_sign_and_nan(const encoder *format, words magnitude_code, words value) {
  words sign = if_exceeds(magnitude_code, splat(0), splat(format->sign), splat(format->zero_sign));
  return keep_nan(format, magnitude_code | (value >> format->sign_shift & sign), value);
}

INLINE words tame_nan(const encoder *format, words value) {
  return replace_nan(value, splat(format->nan << format->fraction_shift));
}

/* Leaves the code in the lane's high bits, and anything below them, where a NaN must have zeros.
 * Adding half a place would take only an even code's tie the wrong way. */
INLINE words round_upper(const encoder *format, words value) {
  const int shift = format->fraction_shift;
  const word half = (word)1 << (shift - 1);
#ifdef LP_HAS_MASKS
  return add_where_any(value, splat(2 * half | (half - 1)), splat(half));
#else
  return value + (half - 1) + (value >> shift & 1);
#endif
}

/* The anchor is a real whose last place is the format's, and whose fraction holds the code's
 * exponent. Adding the magnitude rounds it, and leaves the whole code in that fraction. */
INLINE words encode_narrow(const encoder *format, words value) {
  const int shift = format->fraction_shift;
  const word anchor_offset = ((word)shift << FRACTION_BITS) - (format->least_normal >> shift);
  words magnitude = lesser(value & ~SIGN, splat(format->overflow_value));
  words binade = greater(magnitude & INFINITE, splat(format->least_normal));
  words anchor = binade + anchor_offset + (binade >> shift);
  return add_sign_and_nan(format, (words)((reals)magnitude + (reals)anchor) & ~INFINITE, value);
}

INLINE words encode_general(const encoder *format, words value) {
  const word unit = (word)1 << FRACTION_BITS;
  signed_words negative = is_negative(value);
  words magnitude = greater(value & ~SIGN, splat(format->least_magnitude));
  words binade = lesser(greater(magnitude & INFINITE, splat(unit)), splat(format->least_normal));
  words shift = ((format->least_normal - binade) >> FRACTION_BITS) + (word)format->fraction_shift;
  words code = shift_rounding(&format->rule, magnitude - binade + unit,
                              lesser(shift, splat(FRACTION_BITS + 2)), negative);
  signed_words may_overflow =
      (signed_words)(grows(&format->rule, negative) | format->rule.to_nearest) |
      (magnitude == INFINITE);
  words ceiling = choose(may_overflow, splat(format->overflow), splat(format->largest));
  return add_sign_and_nan(format, lesser(code - format->first_code, ceiling), value);
}

INLINE void store_codes(char *to, words code, int bytes) {
  if (bytes == 1)
    narrow(to, code, 1);
  else if (bytes == 2)
    narrow(to, code, 2);
  else if (bytes == 4 && LANE_BYTES > 4)
    narrow(to, code, 4);
  else
    store(to, 0, code);
}

/* Without padding. */
INLINE words encode_lane(const encoder *format, words value, lp_coding coding) {
  return coding == LP_CODING_INTEGER ? value & format->largest
         : coding == LP_CODING_UPPER
             ? round_upper(format, tame_nan(format, value)) >> format->fraction_shift
         : coding == LP_CODING_GENERAL ? encode_general(format, value)
                                       : encode_narrow(format, value);
}

INLINE void encode_vector(const encoder *format, char *to, words value, lp_coding coding,
                          int bytes) {
#ifdef LP_CONVERTS_HALF
  if (coding == LP_CODING_HALF) {
    narrow_half(to, (reals)value);
    return;
  }
#endif
#if LP_LANE_BITS == 32
  if (coding == LP_CODING_UPPER && bytes == 2 && format->fraction_shift == 16) {
    narrow_top(to, round_upper(format, tame_nan(format, value)));
    return;
  }
#else
  if (coding == LP_CODING_SINGLE) {
    narrow_single(to, (reals)value);
    return;
  }
#endif
  store_codes(to, encode_lane(format, value, coding) << format->padding_bits, bytes);
}

#ifdef LP_JOINS_HALVES
/* Two vectors in LP_CODING_NARROW share the later steps, in 16-bit lanes. Those steps' constants
 * fill both halves of a word. All are data, which a strip loads faster than it could make them. */
typedef struct byte_encoder {
  word binade_mask, least_normal, factor;
  word magnitude_mask, infinite, overflow, sign, zero_sign, nan;
  uint64_t exponent_shift;
} byte_encoder;

INLINE byte_encoder byte_encoder_of(const lp_codec *codec) {
  const encoder format = float_encoder(codec);
  const int shift = format.fraction_shift;
  const word least_anchor = format.least_normal + ((word)shift << FRACTION_BITS), both = 0x10001;
  return (byte_encoder){.binade_mask = SIGN | INFINITE,
                        .least_normal = format.least_normal,
                        .factor = power_of_two(shift) + (uint16_t) - (least_anchor >> shift),
                        .magnitude_mask = INT16_MAX * both,
                        .infinite = (INFINITE >> 16) * both,
                        .overflow = format.overflow * both,
                        .sign = format.sign * both,
                        .zero_sign = format.zero_sign * both,
                        .nan = format.nan * both,
                        .exponent_shift = shift - 16};
}

/* Adds an anchor, as encode_narrow does. The high half of this sum has its sign and exponent, and
 * the low half the rounded significand less the least anchor's share of the code. */
INLINE words anchored(const byte_encoder *format, words value) {
  const reals binade = at_least_in_magnitude((reals)(value & format->binade_mask),
                                             (reals)splat(format->least_normal));
  return (words)multiply_add(binade, (reals)splat(format->factor), (reals)value);
}

INLINE void encode_bytes(const byte_encoder *format, char *to, words first, words second) {
  first = anchored(format, first);
  second = anchored(format, second);
  const words top = join_tops(first, second), magnitude = top & format->magnitude_mask;
  const halves sum = ((halves)magnitude >> format->exponent_shift) + join_bottoms(first, second);
  const words code = lesser_halves((words)sum, splat(format->overflow));
  const words sign =
      if_halves_exceed(code, splat(0), splat(format->sign), splat(format->zero_sign));
  narrow_halves(to, if_halves_exceed(magnitude, splat(format->infinite), splat(format->nan),
                                     code | (sign & (words)((signed_halves)top >> 15))));
}
#else
typedef encoder byte_encoder;

INLINE byte_encoder byte_encoder_of(const lp_codec *codec) { return float_encoder(codec); }

INLINE void encode_bytes(const byte_encoder *format, char *to, words first, words second) {
  narrow(to, encode_narrow(format, first), 1);
  narrow(to + LANES, encode_narrow(format, second), 1);
}
#endif

/* For a last, lone vector. */
INLINE void encode_bytes_of_one(const byte_encoder *format, char *to, words value) {
  char codes[2 * LANES];
  encode_bytes(format, codes, value, value);
  memcpy(to, codes, LANES);
}

INLINE void encode_byte_plane(byte_encoder format, lp_plane plane) {
  for (int64_t row = 0; row < plane.rows; row++) {
    const char *from = plane.from + row * plane.from_pitch;
    char *to = plane.to + row * plane.to_pitch;
    int64_t i = 0;
    for (; i + LANES < plane.columns; i += 2 * LANES) {
      prefetch(&plane, row, i);
      prefetch(&plane, row, i + LANES);
      encode_bytes(&format, to + i, load(from, i), load(from, i + LANES));
    }
    if (i < plane.columns)
      encode_bytes_of_one(&format, to + i, load(from, i));
  }
}

INLINE void encode_plane(encoder format, lp_plane plane, lp_coding coding, int bytes) {
  for (int64_t row = 0; row < plane.rows; row++) {
    const char *from = plane.from + row * plane.from_pitch;
    char *to = plane.to + row * plane.to_pitch;
    for (int64_t i = 0; i < plane.columns; i += LANES) {
      prefetch(&plane, row, i);
      encode_vector(&format, to + i * bytes, load(from, i), coding, bytes);
    }
  }
}

static inline void encode(const lp_codec *codec, const lp_plane *plane) {
  if (codec->encoding == LP_CODING_NATIVE || codec->encoding == LP_CODING_INTEGER) {
    encode_plane(integer_encoder(codec), *plane, LP_CODING_INTEGER, codec->bytes);
  } else if (codec->encoding == LP_CODING_HALF) {
    encode_plane(float_encoder(codec), *plane, LP_CODING_HALF, 2);
  } else if (LP_LANE_BITS == 64 && codec->encoding == LP_CODING_SINGLE) {
    encode_plane((encoder){0}, *plane, LP_CODING_SINGLE, 4);
  } else if (codec->encoding == LP_CODING_UPPER && is_top_half(codec->format)) {
    encode_plane(BF16_ENCODER, *plane, LP_CODING_UPPER, 2);
  } else if (codec->encoding == LP_CODING_UPPER) {
    encode_plane(float_encoder(codec), *plane, LP_CODING_UPPER, codec->bytes);
  } else if (codec->encoding == LP_CODING_GENERAL) {
    encode_plane(float_encoder(codec), *plane, LP_CODING_GENERAL, codec->bytes);
  } else if (codec->bytes == 1 && !codec->format->padding_bits) {
    encode_byte_plane(byte_encoder_of(codec), *plane);
  } else {
    encode_plane(float_encoder(codec), *plane, LP_CODING_NARROW, codec->bytes);
  }
}

#endif
