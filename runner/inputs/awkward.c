/* Edge values and rounding ties. */
#include "awkward.h"

#include "vector.h"

enum { CODES_PER_TIE = 6, MAX_TIE_BITS = 60 };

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

uint64_t lp_midpoint_code(const lp_format *source, const lp_format *target, uint64_t index) {
  lp_number tie = lp_format_decode(target, index / CODES_PER_TIE << target->padding_bits);
  if (tie.class == LP_ZERO && lp_format_is_float(target))
    tie.exponent = lp_format_normal_exponent(target) - target->fraction_bits;
  tie.class = LP_FINITE;
  tie.negative = index & 1 && source->has_sign;
  tie.significand = tie.significand * 2 + 1;
  tie.exponent--;

  uint64_t code;
  lp_format_round(source, tie, (lp_rounding){LP_TOWARD_ZERO, .saturate = true}, &code);
  int step = (int)(index % CODES_PER_TIE / 2) - 1;
  if (code == (step < 0 ? lp_format_least(source) : lp_format_greatest(source)))
    return code;
  return lp_format_from_ordinal(source, lp_format_ordinal(source, code) + step);
}
