/* Compares a format's precision and range with those of the lanes. */
#include "codec.h"

static int lane_fraction_bits(int lane_bits) { return lane_bits == 32 ? 23 : 52; }
static int lane_bias(int lane_bits) { return lane_bits == 32 ? 127 : 1023; }

static bool is_ieee(const lp_format *format, int exponent_bits) {
  return format->kind == LP_FLOAT && format->specials == LP_SPECIALS_IEEE && format->has_sign &&
         format->has_zero && format->exponent_bits == exponent_bits &&
         format->bias == (1 << (exponent_bits - 1)) - 1;
}

static bool has_lane_exponent(int lane_bits, const lp_format *format) {
  return is_ieee(format, lane_bits - 1 - lane_fraction_bits(lane_bits));
}

/* Whether every product and quotient of two values is a normal number in a lane. */
static bool has_narrow_range(int lane_bits, const lp_format *format) {
  int reach = lane_bias(lane_bits) / 2 - 1;
  return format->exponent_bits < 11 && (1 << format->exponent_bits) - format->bias < reach &&
         format->bias + format->fraction_bits < reach;
}

bool lp_lanes_match(int lane_bits, const lp_format *format) {
  return has_lane_exponent(lane_bits, format) &&
         format->fraction_bits == lane_fraction_bits(lane_bits);
}

bool lp_lanes_hold(int lane_bits, const lp_format *format) {
  int bits = format->bits;
  if (bits > lane_bits || (bits > 8 && bits & (bits - 1)))
    return false;
  if (format->kind != LP_FLOAT || lp_lanes_match(lane_bits, format))
    return true;
  return format->fraction_bits + 2 <= lane_fraction_bits(lane_bits) &&
         (has_lane_exponent(lane_bits, format) || has_narrow_range(lane_bits, format));
}

static bool is_lane_exponent(int lane_bits, const lp_format *format) {
  return lane_bits == 32 && lp_formats_match(format, &lp_e8m0);
}

bool lp_lanes_read(int lane_bits, const lp_format *format) {
  return lp_lanes_hold(lane_bits, format) || is_lane_exponent(lane_bits, format);
}

/* 2p + 2 bits make a second rounding harmless (Figueroa, 1995). Where lanes underflow as the format
 * does, they must also hold a whole product below the format's last place, which takes 3p. */
bool lp_lanes_round_once(int lane_bits, const lp_format *format) {
  int precision = format->fraction_bits + 1;
  int needed = has_narrow_range(lane_bits, format) ? 2 * precision + 2 : 3 * precision;
  return lp_lanes_match(lane_bits, format) ||
         (lp_lanes_hold(lane_bits, format) && needed <= lane_fraction_bits(lane_bits) + 1);
}

static lp_coding choose_decoding(int lane_bits, const lp_format *format) {
  if (format->kind != LP_FLOAT)
    return format->bits == lane_bits ? LP_CODING_NATIVE : LP_CODING_INTEGER;
  if (has_lane_exponent(lane_bits, format))
    return lp_lanes_match(lane_bits, format) ? LP_CODING_NATIVE : LP_CODING_UPPER;
  if (is_ieee(format, 5) && format->fraction_bits == 10 && format->bits == 16)
    return LP_CODING_HALF;
  if (lp_lanes_match(32, format))
    return LP_CODING_SINGLE;
  return is_lane_exponent(lane_bits, format) ? LP_CODING_POWER : LP_CODING_GENERAL;
}

static lp_coding choose_encoding(int lane_bits, const lp_codec *codec) {
  const lp_format *format = codec->format;
  /* The quick ways take a code's last bit for that of its significand. */
  bool nearest = codec->rounding == LP_TO_NEAREST_EVEN && format->fraction_bits > 0;
  if (format->kind != LP_FLOAT ||
      (!codec->saturate && (nearest || codec->decoding == LP_CODING_NATIVE) &&
       codec->decoding != LP_CODING_GENERAL))
    return codec->decoding;
  bool fits_fraction = format->bits < lane_fraction_bits(lane_bits);
  return nearest && format->has_zero && fits_fraction && has_narrow_range(lane_bits, format)
             ? LP_CODING_NARROW
             : LP_CODING_GENERAL;
}

lp_codec lp_codec_make(const lp_format *format, int lane_bits, lp_rounding_mode rounding,
                       bool saturate) {
  lp_codec codec = {.format = format,
                    .bytes = (format->bits + 7) / 8,
                    .decoding = choose_decoding(lane_bits, format),
                    .rounding = rounding,
                    .saturate = saturate || format->specials == LP_SPECIALS_NONE};
  if (format->kind == LP_FLOAT)
    codec.largest_code = lp_format_largest_code(format);
  codec.encoding = choose_encoding(lane_bits, &codec);
  return codec;
}
