/* Chooses how the codes of a format become lanes, and how lanes are rounded into codes. */
#ifndef LPRUN_CPU_CODEC_H
#define LPRUN_CPU_CODEC_H

#include "common/plan.h"

typedef enum lp_coding {
  LP_CODING_NATIVE,  /* the code is the lane */
  LP_CODING_INTEGER, /* extend or truncate */
  LP_CODING_UPPER,   /* the lane's high bits, as bf16 and tf32 are of f32 */
  LP_CODING_HALF,    /* IEEE binary16, which processors convert */
  LP_CODING_SINGLE,  /* f32 in 64-bit lanes, which they convert too */
  LP_CODING_NARROW,  /* a range so far inside the lane's that an addition can do the rounding */
  LP_CODING_POWER,   /* e8m0, which is the exponent field of f32 */
  LP_CODING_GENERAL,
} lp_coding;

typedef struct lp_codec {
  const lp_format *format;
  int bytes; /* of an unpacked code */
  lp_coding decoding, encoding;
  lp_rounding_mode rounding;
  bool saturate;
  uint64_t largest_code;
} lp_codec;

lp_codec lp_codec_make(const lp_format *format, int lane_bits, lp_rounding_mode rounding,
                       bool saturate);

/* Whether lanes hold every value of the format, and can be rounded to odd on the way into it. */
bool lp_lanes_hold(int lane_bits, const lp_format *format);

/* Whether lanes hold every value of the format, so that it can at least be decoded. */
bool lp_lanes_read(int lane_bits, const lp_format *format);

/* Whether + - * / in lanes, rounded again into a float format, equal one rounding to nearest. */
bool lp_lanes_round_once(int lane_bits, const lp_format *format);

/* Whether the format is f32 or f64, as the lanes are. */
bool lp_lanes_match(int lane_bits, const lp_format *format);

#endif
