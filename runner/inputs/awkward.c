/* Edge values, rounding ties, binades and lone sticky bits. */
#include "awkward.h"

#include "vector.h"

#include <math.h>

enum { CODES_PER_TIE = 6, MAX_TIE_BITS = 60 };
enum { CODES_PER_BINADE = 4, PATTERNS_PER_BIT = 3, LANDMARKS = 6, ANCHORS_PER_LANDMARK = 7 };

static const lp_rounding inward = {LP_TOWARD_ZERO, .saturate = true};

#define LENGTH(array) (sizeof(array) / sizeof *(array))

static void add_edge(uint64_t *codes, int *count, uint64_t code) {
  for (int i = 0; i < *count; i++)
    if (codes[i] == code)
      return;
  codes[(*count)++] = code;
}

/* Awkward exponents crossed with awkward significands. */
static void add_float_edges(const lp_format *format, uint64_t *codes, int *count) {
  const int64_t top = (1 << format->exponent_bits) - 1, one = format->bias;
  const int64_t whole = one + format->fraction_bits; /* from here on, values are integers */
  const int64_t fields[] = {0,       1,     2,         one / 2,         one - 1, one,
                            one + 1, whole, whole + 1, (one + top) / 2, top - 1, top};
  const uint64_t all = (1ULL << format->fraction_bits) - 1;
  const uint64_t fractions[] = {0, 1 & all, (all + 1) / 2, all & ~1ULL, all};
  for (size_t i = 0; i < LENGTH(fields); i++)
    for (size_t j = 0; j < LENGTH(fractions); j++) {
      uint64_t field = (uint64_t)lp_min(lp_max(fields[i], 0), top);
      uint64_t code = (field << format->fraction_bits | fractions[j]) << format->padding_bits;
      add_edge(codes, count, code);
      add_edge(codes, count, code | lp_format_sign_bit(format));
    }
}

static void add_integer_edges(const lp_format *format, uint64_t *codes, int *count) {
  const uint64_t greatest = lp_format_greatest(format), root = 1ULL << format->bits / 2;
  const uint64_t centres[] = {0, 3, 7, root / 2, root, greatest / 3, greatest / 2, greatest};
  const uint64_t mask = format->kind == LP_BOOL ? 1 : lp_format_mask(format);
  for (size_t i = 0; i < LENGTH(centres); i++)
    for (uint64_t step = 0; step < 3; step++) {
      add_edge(codes, count, (centres[i] + step - 1) & mask);
      add_edge(codes, count, -(centres[i] + step - 1) & mask);
    }
}

int lp_edges_list(const lp_format *format, uint64_t codes[LP_MAX_EDGES]) {
  int count = 0;
  (lp_format_is_float(format) ? add_float_edges : add_integer_edges)(format, codes, &count);
  return count;
}

uint64_t lp_midpoint_count(const lp_format *target) {
  uint64_t last = lp_format_greatest(target) >> target->padding_bits;
  return (last >> MAX_TIE_BITS ? 1ULL << MAX_TIE_BITS : last + 1) * CODES_PER_TIE;
}

/* A finite code as a count of the format's steps there, zero included. */
static lp_number count_steps(const lp_format *format, uint64_t code) {
  lp_number number = lp_format_decode(format, code);
  if (number.class == LP_ZERO && lp_format_is_float(format))
    number.exponent = lp_format_normal_exponent(format) - format->fraction_bits;
  number.class = LP_FINITE;
  return number;
}

uint64_t lp_midpoint_code(const lp_format *source, const lp_format *target, uint64_t index) {
  lp_number tie = count_steps(target, index / CODES_PER_TIE << target->padding_bits);
  tie.negative = index & 1 && source->has_sign;
  tie.significand = tie.significand * 2 + 1;
  tie.exponent--;

  uint64_t code;
  lp_format_round(source, tie, inward, &code);
  int step = (int)(index % CODES_PER_TIE / 2) - 1;
  if (code == (step < 0 ? lp_format_least(source) : lp_format_greatest(source)))
    return code;
  return lp_format_from_ordinal(source, lp_format_ordinal(source, code) + step);
}

/* Takes the next digit, in a base of its own, from the low end of an index. */
static uint64_t take_digit(uint64_t *index, uint64_t base) {
  uint64_t digit = *index % base;
  *index /= base;
  return digit;
}

/* `magnitude` is a code without sign or padding. */
static uint64_t with_sign(const lp_format *format, uint64_t magnitude, bool negative) {
  if (lp_format_is_float(format))
    return magnitude << format->padding_bits | (negative ? lp_format_sign_bit(format) : 0);
  return (negative ? -magnitude : magnitude) &
         (format->kind == LP_BOOL ? 1 : lp_format_mask(format));
}

static uint64_t count_binades(const lp_format *format) {
  return lp_format_is_float(format) ? 1ULL << format->exponent_bits : format->bits;
}

uint64_t lp_binade_count(const lp_format *format) {
  return 2 * (count_binades(format) * CODES_PER_BINADE +
              2ULL * PATTERNS_PER_BIT * format->fraction_bits);
}

uint64_t lp_binade_code(const lp_format *format, uint64_t index) {
  bool negative = take_digit(&index, 2), is_float = lp_format_is_float(format);
  uint64_t binades = count_binades(format), fraction, binade;
  if (index < binades * CODES_PER_BINADE) {
    binade = index / CODES_PER_BINADE;
    uint64_t all = (1ULL << (is_float ? format->fraction_bits : binade)) - 1;
    fraction = (uint64_t[CODES_PER_BINADE]){0, 1 & all, all / 3, all}[index % CODES_PER_BINADE];
  } else {
    index -= binades * CODES_PER_BINADE;
    binade = take_digit(&index, 2) * (binades - 1);
    uint64_t pattern = take_digit(&index, PATTERNS_PER_BIT), bit = 1ULL << index;
    uint64_t from_bit_up = (1ULL << format->fraction_bits) - bit;
    fraction = (uint64_t[PATTERNS_PER_BIT]){bit, 2 * bit - 1, from_bit_up}[pattern];
  }
  return with_sign(format, (is_float ? binade << format->fraction_bits : 1ULL << binade) | fraction,
                   negative);
}

/* The last stands for no bit. */
static int count_sticky_places(const lp_format *source) {
  return (lp_format_is_float(source) ? source->fraction_bits : source->bits - 1) + 1;
}

uint64_t lp_sticky_count(const lp_format *source) {
  return 4ULL * LANDMARKS * ANCHORS_PER_LANDMARK * count_sticky_places(source);
}

/* A value of `target` or a tie, near a landmark, as the magnitude of a code of `source`. */
static uint64_t find_anchor(const lp_format *source, const lp_format *target, uint64_t index) {
  /* In quarter steps, since the step halves below a power of two. */
  static const int64_t distances[ANCHORS_PER_LANDMARK] = {-4, -2, -1, 0, 2, 4, 6};
  double top = fmin(lp_format_to_double(source, lp_format_greatest(source)),
                    lp_format_to_double(target, lp_format_greatest(target)));
  bool is_float = lp_format_is_float(target);
  const double landmarks[LANDMARKS] = {
      0x1p-1074, is_float ? lp_format_least_normal(target) : 2, 1, sqrt(top), top / 3, top};
  int64_t distance = distances[take_digit(&index, ANCHORS_PER_LANDMARK)];
  uint64_t code;
  lp_format_round_double(target, landmarks[index], inward, &code);
  lp_number anchor = count_steps(target, code);
  for (; anchor.significand >> MAX_TIE_BITS; anchor.exponent++)
    anchor.significand /= 2;
  anchor.significand = (uint64_t)lp_max((int64_t)anchor.significand * 4 + distance, 1);
  anchor.exponent -= 2;
  lp_format_round(source, anchor, inward, &code);
  return code >> source->padding_bits;
}

uint64_t lp_sticky_code(const lp_format *source, const lp_format *target, uint64_t index) {
  bool negative = take_digit(&index, 2), takes_away = take_digit(&index, 2);
  uint64_t places = count_sticky_places(source), place = take_digit(&index, places);
  uint64_t bit = place + 1 < places ? 1ULL << place : 0;
  uint64_t anchor = find_anchor(source, target, index);
  uint64_t room =
      takes_away ? anchor : (lp_format_greatest(source) >> source->padding_bits) - anchor;
  return with_sign(source,
                   bit > room   ? anchor
                   : takes_away ? anchor - bit
                                : anchor + bit,
                   negative);
}
