/* Multiplies lines of codes by a vector, decoding them in registers. A line's terms are dealt in
 * turn to LP_LINE_SUMS partial sums, which are added pairwise, at any vector width. */
#include "../dots.h"
#include "decode.h"
#include "panels.h"
#include "square.h"

enum {
  LINE_VECTORS = LP_LINE_SUMS / LANES,
  LINES_AT_ONCE = LANES == 16 ? 2 : 1, /* which share the loads of the vector */
  AHEAD_BYTES = 2048,
};

/* A loop's constants. Codes of a byte or less are always scaled, if only by 1. */
typedef struct line_form {
  lp_factor_kind kind;
  lp_coding coding;
  int bits; /* for each lane */
} line_form;

/* Leaves the higher nibbles above each, where a look-up ignores them. */
INLINE words widen_nibbles(const char *from) {
  uint32_t first = 0, second = 0;
  memcpy(&first, from, LANES < 8 ? LANES / 2 : 4);
  if (LANES > 8)
    memcpy(&second, from + 4, 4);
  return (LANES > 8 ? up_to(8, splat(first), splat(second)) : splat(first)) >>
         lane_places() % 8 * 4;
}

INLINE words read_factors(const lp_line_product *product, const decoder *format, const char *from,
                          line_form form) {
  if (form.kind == LP_FACTORS_I8)
    return load(from, 0) ^ product->flip;
  if (form.bits == 4)
    return (words)look_up(product->table, widen_nibbles(from));
  const words value = decode_vector(format, from, form.coding, form.bits / 8);
  return form.coding == LP_CODING_INTEGER
             ? (words) __builtin_convertvector((signed_words)value, reals)
             : value;
}

/* Adds the later half of the sums to the earlier, until one vector is left. */
INLINE words fold_vectors(words *sums, int count, lp_factor_kind kind) {
#pragma GCC unroll 4
  for (int round = 1; round <= __builtin_ctz(count); round++)
#pragma GCC unroll 8
    for (int i = 0, half = count >> round; i < half; i++)
      sums[i] = kind == LP_FACTORS_REAL ? (words)((reals)sums[i] + (reals)sums[i + half])
                                        : sums[i] + sums[i + half];
  return sums[0];
}

typedef words line_sums[LINES_AT_ONCE][LINE_VECTORS];

/* Adds the terms from `k` up to `end`, in whole rounds of the partial sums. */
INLINE void add_terms(line_sums sums, const lp_line_product *product, const decoder *format,
                      const char *const *codes, const real *const *scales, int64_t k, int64_t end,
                      line_form form) {
  const int shift = __builtin_ctzll(product->scaled.run);
  for (int64_t byte = 0; k < end; k += LP_LINE_SUMS, byte += LP_LINE_SUMS * form.bits / 8) {
#pragma GCC unroll 16
    for (int j = 0; j < LINE_VECTORS; j++) {
      const int64_t run =
          lp_min(k + j * LANES / LP_GROUP * LP_GROUP, product->scaled.length - 1) >> shift;
#pragma GCC unroll 2
      for (int i = 0; i < LINES_AT_ONCE; i++) {
        const char *from = codes[i] + byte + j * LANES * form.bits / 8;
        words factors = read_factors(product, format, from, form);
        if (form.bits <= 8)
          factors = (words)((reals)factors * scales[i][run * product->scaled.run_pitch]);
        sums[i][j] =
            add_factors(sums[i][j], factors, load(product->vector, k + j * LANES), form.kind);
      }
    }
  }
}

/* Leaves a vector of partial sums for each of up to LANES lines. A ragged end is read from a copy.
 */
INLINE void sum_lines(words *partial, const lp_line_product *product, const decoder *format,
                      int64_t first, line_form form) {
  const int64_t round_bytes = LP_LINE_SUMS * form.bits / 8;
  const int64_t rounds = product->length_bytes / round_bytes;
  const int64_t rest = product->length_bytes % round_bytes;
  char ends[LINES_AT_ONCE][LP_LINE_SUMS * LANE_BYTES + LP_VECTOR_BYTES];
  for (int64_t line = first; line < lp_min(first + LANES, product->scaled.lines);
       line += LINES_AT_ONCE) {
    const char *codes[LINES_AT_ONCE];
    const real *scales[LINES_AT_ONCE];
    line_sums sums;
#pragma GCC unroll 2
    for (int i = 0; i < LINES_AT_ONCE; i++) {
      const int64_t own = lp_min(line + i, product->scaled.lines - 1);
      codes[i] = product->codes + own * product->line_bytes;
      scales[i] = (const real *)product->scaled.scales + own * product->scaled.line_pitch;
#pragma GCC unroll 16
      for (int j = 0; j < LINE_VECTORS; j++)
        sums[i][j] = splat(0);
      for (int64_t done = 0; rest && done < round_bytes; done += LP_VECTOR_BYTES)
        store(ends[i] + done, 0,
              done < rest ? load_up_to(codes[i] + rounds * round_bytes + done, rest - done)
                          : splat(0));
    }
    for (int64_t k = 0, end = rounds * LP_LINE_SUMS, left = rest ? 2 : 1; left > 0; left--) {
      add_terms(sums, product, format, codes, scales, k, end, form);
      k = end;
      end += LP_LINE_SUMS;
#pragma GCC unroll 2
      for (int i = 0; i < LINES_AT_ONCE; i++)
        codes[i] = ends[i];
    }
#pragma GCC unroll 2
    for (int i = 0; i < LINES_AT_ONCE; i++)
      partial[line - first + i] = fold_vectors(sums[i], LINE_VECTORS, form.kind);
  }
}

static void sum_any_lines(words *partial, const lp_line_product *given, int64_t first) {
  const lp_line_product product = *given;
  const lp_codec *codec = product.codec;
  const bool is_float = codec->format->kind == LP_FLOAT;
  decoder format = is_float ? float_decoder(codec) : integer_decoder(codec);
  format.padding_bits = 0;
#define SUM(decoder, ...) sum_lines(partial, &product, decoder, first, (line_form){__VA_ARGS__})
  if (product.kind == LP_FACTORS_I8)
    SUM(&format, LP_FACTORS_I8, LP_CODING_NATIVE, 32);
  else if (codec->format->bits == 4)
    SUM(&format, LP_FACTORS_REAL, LP_CODING_GENERAL, 4);
  else if (!is_float)
    SUM(&format, LP_FACTORS_REAL, LP_CODING_INTEGER, 8);
  else if (codec->bytes == 1)
    SUM(&format, LP_FACTORS_REAL, LP_CODING_GENERAL, 8);
  else if (codec->decoding == LP_CODING_HALF)
    SUM(&format, LP_FACTORS_REAL, LP_CODING_HALF, 16);
  else if (codec->decoding == LP_CODING_UPPER)
    SUM(&(decoder){.fraction_shift = 16}, LP_FACTORS_REAL, LP_CODING_UPPER, 16);
  else
    SUM(&format, LP_FACTORS_REAL, LP_CODING_NATIVE, 32);
#undef SUM
}

/* What a line of zeros would sum to. */
static word excess_of(const lp_line_product *product) {
  words excess = {0};
  for (int64_t k = 0; product->flip && k * LANE_BYTES < product->length_bytes; k += LANES)
    excess = add_i8_dots(excess, splat(product->flip), load(product->vector, k));
  word total = 0;
  for (int i = 0; i < LANES; i++)
    total += excess[i];
  return total;
}

static void multiply_lines(const lp_line_product *product) {
  const word excess = excess_of(product);
  for (int64_t first = 0; first < product->scaled.lines; first += LANES) {
    words partial[LANES], square[LANES];
    sum_any_lines(partial, product, first);
    load_transposed(square, (const char *)partial, LP_VECTOR_BYTES, product->scaled.lines - first,
                    LP_VECTOR_BYTES);
    store(product->sums, first,
          product->kind == LP_FACTORS_REAL ? fold_vectors(square, LANES, LP_FACTORS_REAL)
                                           : fold_vectors(square, LANES, LP_FACTORS_I8) - excess);
  }
}
