/* Multiplies packed panels, with a tile of sums in registers. No lane is added to another lane of
 * its vector, so the order of a sum cannot depend on the vector's width. */
#ifndef LPRUN_CPU_PANELS_H
#define LPRUN_CPU_PANELS_H

#include "vector.h"

enum { TALL_ROWS = 8 }; /* of a narrow tile, whose few columns cannot hide an addition's latency */

/* Hides the address from GCC, which would keep one for each unrolled row, mostly on the stack. */
INLINE void *next_row(const void *row, int64_t bytes) {
  char *next = (char *)row + bytes;
  __asm__("" : "+r"(next));
  return next;
}

INLINE words add_factors(words sum, words x, words y, lp_factor_kind kind) {
  switch (kind) {
#if LP_LANE_BITS == 32
#ifdef LP_DOTS_BF16
  case LP_FACTORS_BF16: return add_bf16_dots(sum, x, y);
#endif
  case LP_FACTORS_I16: return add_i16_dots(sum, x, y);
  case LP_FACTORS_I8: return add_i8_dots(sum, x, y);
#endif
  case LP_FACTORS_INTEGER: return sum + x * y;
  default: return (words)multiply_add((reals)x, (reals)y, (reals)sum);
  }
}

/* Where the tiles of some columns of one matrix begin. */
typedef struct tile_column {
  word *sums;
  const stored_word *x;
  const word *y;
} tile_column;

/* A row past the last repeats it, so that x is never read beyond its end. */
INLINE void multiply_tile(const lp_panel_product *product, tile_column at, int64_t row, int rows,
                          int vectors, lp_factor_kind kind) {
  const int64_t sums_bytes = product->sums_pitch * LANE_BYTES;
  const int64_t x_pitch = product->x.depth_pitch, y_pitch = product->y.depth_pitch;
  word *const first_sums = at.sums + row * product->sums_pitch, *sums = first_sums;
  const stored_word *x[TALL_ROWS] = {at.x + row * product->x.line_pitch};
  words held[TALL_ROWS][PANEL_VECTORS];
#pragma GCC unroll 8
  for (int i = 1; i < rows; i++)
    x[i] = next_row(x[i - 1], i == rows - 1 && row + i == product->rows
                                  ? 0
                                  : product->x.line_pitch * LANE_BYTES);
#pragma GCC unroll 8
  for (int i = 0; i < rows; i++, sums = next_row(sums, sums_bytes))
#pragma GCC unroll 4
    for (int j = 0; j < vectors; j++)
      held[i][j] = product->continues ? load(sums, j * LANES) : splat(0);
  for (int64_t k = 0, end = product->depth * x_pitch; k < end; k += x_pitch, at.y += y_pitch) {
#pragma GCC unroll 8
    for (int i = 0; i < rows; i++)
#pragma GCC unroll 4
      for (int j = 0; j < vectors; j++)
        held[i][j] = add_factors(held[i][j], splat(x[i][k]), load(at.y, j * LANES), kind);
  }
  sums = first_sums;
#pragma GCC unroll 8
  for (int i = 0; i < rows; i++, sums = next_row(sums, sums_bytes))
#pragma GCC unroll 4
    for (int j = 0; j < vectors; j++)
      store(sums, j * LANES, held[i][j]);
}

INLINE void multiply_columns(const lp_panel_product *product, const word *y, int64_t column,
                             int vectors, lp_factor_kind kind) {
  const int64_t rows = product->rows;
  tile_column at = {(word *)product->sums + column, (const stored_word *)product->x.lanes, y};
  for (int64_t matrix = 0; matrix < product->count; matrix++) {
    int64_t row = 0;
    for (; vectors == 1 && row + TALL_ROWS - 1 <= rows; row += TALL_ROWS)
      multiply_tile(product, at, row, TALL_ROWS, vectors, kind);
    for (; row + LP_PANEL_ROWS - 1 <= rows; row += LP_PANEL_ROWS)
      multiply_tile(product, at, row, LP_PANEL_ROWS, vectors, kind);
    for (; row < rows; row += 2)
      multiply_tile(product, at, row, 2, vectors, kind);
    at.sums += rows * product->sums_pitch;
    at.x += product->x.matrix_pitch;
    at.y += product->y.matrix_pitch;
  }
}

/* `widest` is the most vectors in a tile's row. */
INLINE void multiply_panels(const lp_panel_product *given, lp_factor_kind kind, int widest) {
  const lp_panel_product product = *given;
  const int64_t panel = product.y.depth_pitch;
  const word *y = (const word *)product.y.lanes;
  for (int64_t first = 0; first < product.columns; first += panel, y += product.y.panel_pitch) {
    const int64_t vectors = lp_divide_up(lp_min(panel, product.columns - first), LANES);
    int64_t done = 0;
    for (; widest > 2 && done + widest <= vectors; done += widest)
      multiply_columns(&product, y + done * LANES, first + done * LANES, widest, kind);
    for (; widest > 1 && done + 2 <= vectors; done += 2)
      multiply_columns(&product, y + done * LANES, first + done * LANES, 2, kind);
    for (; done < vectors; done++)
      multiply_columns(&product, y + done * LANES, first + done * LANES, 1, kind);
  }
}

#endif
