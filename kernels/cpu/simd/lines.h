/* Multiplies lines of codes by a vector, decoding them in registers. */
#include "../dots.h"
#include "decode.h"
#include "joins.h"
#include "panels.h"
#include "square.h"

enum {
  LINE_VECTORS = LP_LINE_SUMS / LANES,
  LINES_AT_ONCE = LANES == 16 ? 4 : 1, /* as the registers allow */
  BAND_LINES = 64,                     /* which are cut into that many streams */
  LONE_PREFETCH_BYTES = 2048, /* for one stream; a processor follows several better alone */
  STEPS_AT_ONCE = 8,          /* of depth, across the lines: their rows fit one set of a cache */
};

/* A loop's constants. Codes of a byte or less are always scaled, if only by 1. */
typedef struct line_form {
  lp_factor_kind kind;
  lp_coding coding;
  int bits; /* for each lane */
  bool splits_bytes;
} line_form;

INLINE joint sum_of(line_form form) {
  return form.kind == LP_FACTORS_REAL ? REAL_SUM : INTEGER_SUM;
}

/* The upper byte of each half, extended over it. */
INLINE words upper_bytes(words a, bool is_unsigned) {
  return is_unsigned ? (words)((halves)a >> 8) : (words)((signed_halves)a >> 8);
}

INLINE words lower_bytes(words a, bool is_unsigned) {
  return is_unsigned ? a & 0x00ff00ff : upper_bytes(a << 8, false);
}

INLINE words add_line_factors(words sum, words x, words y, line_form form) {
  if (!form.splits_bytes)
    return add_factors(sum, x, y, form.kind);
  sum = add_i16_dots(sum, lower_bytes(x, UNSIGNED_DOTS), lower_bytes(y, false));
  return add_i16_dots(sum, upper_bytes(x, UNSIGNED_DOTS), upper_bytes(y, false));
}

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
INLINE reals fold_vectors(words *sums, joint how) {
#pragma GCC unroll 4
  for (int round = 1; round <= __builtin_ctz(LINE_VECTORS); round++)
#pragma GCC unroll 8
    for (int i = 0, half = LINE_VECTORS >> round; i < half; i++)
      sums[i] = (words)join(how, (reals)sums[i], (reals)sums[i + half]);
  return (reals)sums[0];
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
#pragma GCC unroll 4
      for (int i = 0; i < LINES_AT_ONCE; i++) {
        const char *from = codes[i] + byte + j * LANES * form.bits / 8;
        if (LINES_AT_ONCE == 1 && j * LANES * form.bits / 8 % LP_LINE_BYTES == 0)
          fetch_soon(from, LONE_PREFETCH_BYTES);
        words factors = read_factors(product, format, from, form);
        if (form.bits <= 8)
          factors = (words)((reals)factors * scales[i][run * product->scaled.run_pitch]);
        sums[i][j] =
            add_line_factors(sums[i][j], factors, load(product->vector, k + j * LANES), form);
      }
    }
  }
}

/* Leaves a vector of partial sums for each line of a band. Lines that are summed together lie far
 * apart, so that each begins where the last of its stream ended. A ragged end is copied first. */
INLINE void sum_lines(reals *partial, const lp_line_product *product, const decoder *format,
                      int64_t first, line_form form) {
  const int64_t round_bytes = LP_LINE_SUMS * form.bits / 8;
  const int64_t rounds = product->length_bytes / round_bytes;
  const int64_t rest = product->length_bytes % round_bytes;
  char ends[LINES_AT_ONCE][LP_LINE_SUMS * LANE_BYTES];
  const int64_t apart =
      lp_divide_up(lp_min(BAND_LINES, product->scaled.lines - first), LINES_AT_ONCE);
  for (int64_t line = first; line < first + apart; line++) {
    const char *codes[LINES_AT_ONCE];
    const real *scales[LINES_AT_ONCE];
    line_sums sums;
#pragma GCC unroll 4
    for (int i = 0; i < LINES_AT_ONCE; i++) {
      const int64_t own = lp_min(line + i * apart, product->scaled.lines - 1);
      codes[i] = product->codes + own * product->row_bytes;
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
#pragma GCC unroll 4
      for (int i = 0; i < LINES_AT_ONCE; i++)
        codes[i] = ends[i];
    }
#pragma GCC unroll 4
    for (int i = 0; i < LINES_AT_ONCE; i++)
      partial[line - first + i * apart] = fold_vectors(sums[i], sum_of(form));
  }
}

/* What a line of zeros would sum to. */
INLINE word excess_of(const lp_line_product *product, line_form form) {
  words excess = {0};
  for (int64_t k = 0; product->flip && k * LANE_BYTES < product->length_bytes; k += LANES)
    excess = add_line_factors(excess, splat(product->flip), load(product->vector, k), form);
  word total = 0;
  for (int i = 0; i < LANES; i++)
    total += excess[i];
  return total;
}

INLINE void multiply_along(const lp_line_product *product, const decoder *format, line_form form) {
  const word excess = form.kind == LP_FACTORS_I8 ? excess_of(product, form) : 0;
  reals partial[BAND_LINES] = {{0}};
  for (int64_t line = 0; line < product->scaled.lines; line += LANES) {
    if (line % BAND_LINES == 0)
      sum_lines(partial, product, format, line, form);
    const reals sums = join_each(sum_of(form), partial + line % BAND_LINES);
    store(product->sums, line, (words)sums - excess);
  }
}

INLINE void multiply_across(const lp_line_product *product, const decoder *format, line_form form) {
  const real *vector = product->vector;
  for (int64_t k = 0; k < product->scaled.length; k += STEPS_AT_ONCE) {
    const int64_t steps = lp_min(STEPS_AT_ONCE, product->scaled.length - k);
    const char *first = product->codes + k * product->row_bytes;
    for (int64_t line = 0; line < product->scaled.lines;
         line += LANES, first += LANES * form.bits / 8) {
      const reals factor = form.bits <= 8 ? (reals)load(product->scaled.scales, line) : constant(1);
      reals sum = (reals)load(product->sums, line);
      const char *from = first;
#pragma GCC unroll 4
      for (int64_t i = 0; i < steps; i++, from += product->row_bytes) {
        if (product->upcoming)
          fetch_ahead(from, product->upcoming);
        const reals value = (reals)read_factors(product, format, from, form);
        sum = multiply_add(form.bits <= 8 ? value * factor : value, constant(vector[k + i]), sum);
      }
      store(product->sums, line, (words)sum);
    }
  }
}

INLINE void multiply_reals(const lp_line_product *product, decoder format, lp_coding coding,
                           int bits) {
  format.padding_bits = 0;
  const line_form form = {LP_FACTORS_REAL, coding, bits, false};
  if (product->along)
    multiply_along(product, &format, form);
  else
    multiply_across(product, &format, form);
}

static void multiply_lines(const lp_line_product *given) {
  const lp_line_product product = *given;
  const lp_codec *codec = product.codec;
  if (product.kind == LP_FACTORS_I8 && product.splits_bytes)
    multiply_along(&product, NULL, (line_form){LP_FACTORS_I8, LP_CODING_NATIVE, 32, true});
  else if (product.kind == LP_FACTORS_I8)
    multiply_along(&product, NULL, (line_form){LP_FACTORS_I8, LP_CODING_NATIVE, 32, false});
  else if (codec->format->bits == 4)
    multiply_reals(&product, (decoder){0}, LP_CODING_GENERAL, 4);
  else if (codec->decoding == LP_CODING_INTEGER)
    multiply_reals(&product, integer_decoder(codec), LP_CODING_INTEGER, 8);
  else if (codec->bytes == 1)
    multiply_reals(&product, float_decoder(codec), LP_CODING_GENERAL, 8);
  else if (codec->decoding == LP_CODING_HALF)
    multiply_reals(&product, float_decoder(codec), LP_CODING_HALF, 16);
  else if (codec->decoding == LP_CODING_UPPER)
    multiply_reals(&product, (decoder){.fraction_shift = 16}, LP_CODING_UPPER, 16);
  else
    multiply_reals(&product, (decoder){0}, LP_CODING_NATIVE, 32);
}
