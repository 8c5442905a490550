/* The inner loops of reductions and products. No lane is ever added to another lane of the same
 * vector, so the order of a sum cannot depend on the vector's width. */
#include "vector.h"

enum {
  CHAINS = 4, /* independent sums that hide the latency of an addition */
  SHORT_PANEL_ROWS = 2,
};

INLINE words add_product(words sum, words a, words b, bool integers) {
  return integers ? sum + a * b : (words)multiply_add((reals)a, (reals)b, (reals)sum);
}

typedef struct terms {
  const void *a, *b;
  bool products, integers;
} terms;

INLINE words add_term(words sum, terms source, int64_t index) {
  words a = load(source.a, index);
  if (source.products)
    return add_product(sum, a, load(source.b, index), source.integers);
  return source.integers ? sum + a : (words)((reals)sum + (reals)a);
}

INLINE void accumulate_columns(void *sums, int64_t column, int vectors, int64_t width, terms source,
                               int64_t count) {
  words held[CHAINS];
#pragma GCC unroll 4
  for (int j = 0; j < vectors; j++)
    held[j] = load(sums, column + j * LANES);
  for (int64_t i = column; i < count; i += width) {
#pragma GCC unroll 4
    for (int j = 0; j < vectors; j++)
      held[j] = add_term(held[j], source, i + j * LANES);
  }
#pragma GCC unroll 4
  for (int j = 0; j < vectors; j++)
    store(sums, column + j * LANES, held[j]);
}

INLINE void accumulate_terms(void *sums, int64_t width, terms source, int64_t count) {
  int64_t whole = count < width ? 0 : count - count % width, column = 0;
  for (; whole && column + CHAINS * LANES <= width; column += CHAINS * LANES)
    accumulate_columns(sums, column, CHAINS, width, source, whole);
  for (; whole && column < width; column += LANES)
    accumulate_columns(sums, column, 1, width, source, whole);
  for (int64_t i = 0; i < count - whole; i += LANES) {
    words sum = load(sums, i);
    store(sums, i, up_to(count - whole - i, add_term(sum, source, whole + i), sum));
  }
}

static void accumulate(void *sums, int64_t width, const void *a, const void *b, int64_t count,
                       bool integers) {
  if (integers)
    accumulate_terms(sums, width, (terms){a, b, b != NULL, true}, count);
  else if (b)
    accumulate_terms(sums, width, (terms){a, b, true, false}, count);
  else
    accumulate_terms(sums, width, (terms){a, NULL, false, false}, count);
}

/* Rows past the last repeat it, so that x is never read beyond its end. */
INLINE void multiply_panel(const lp_panel_product *product, int64_t row, int rows, int64_t column,
                           int vectors, bool integers) {
  const int64_t sums_pitch = product->sums_pitch, y_pitch = product->y_pitch;
  word *sums = (word *)product->sums + row * sums_pitch + column;
  const word *y = (const word *)product->y + column;
  const stored_word *x[LP_PANEL_ROWS];
  words held[LP_PANEL_ROWS][PANEL_VECTORS];
#pragma GCC unroll 6
  for (int i = 0; i < rows; i++) {
    x[i] = (const stored_word *)product->x + lp_min(row + i, product->rows - 1) * product->x_pitch;
#pragma GCC unroll 4
    for (int j = 0; j < vectors; j++)
      held[i][j] = product->continues ? load(sums, i * sums_pitch + j * LANES) : splat(0);
  }
  for (int64_t k = 0, depth = product->depth; k < depth; k++) {
#pragma GCC unroll 6
    for (int i = 0; i < rows; i++)
#pragma GCC unroll 4
      for (int j = 0; j < vectors; j++)
        held[i][j] =
            add_product(held[i][j], splat(x[i][k]), load(y, k * y_pitch + j * LANES), integers);
  }
#pragma GCC unroll 6
  for (int i = 0; i < rows; i++)
#pragma GCC unroll 4
    for (int j = 0; j < vectors; j++)
      store(sums, i * sums_pitch + j * LANES, held[i][j]);
}

INLINE void multiply_rows(const lp_panel_product *product, int64_t row, int rows) {
  const int64_t vectors = lp_divide_up(product->columns, LANES);
  int64_t done = 0;
  for (; product->integers && done < vectors; done++)
    multiply_panel(product, row, rows, done * LANES, 1, true);
  for (; done + PANEL_VECTORS <= vectors; done += PANEL_VECTORS)
    multiply_panel(product, row, rows, done * LANES, PANEL_VECTORS, false);
  for (; PANEL_VECTORS > 2 && done + 2 <= vectors; done += 2)
    multiply_panel(product, row, rows, done * LANES, 2, false);
  if (done < vectors)
    multiply_panel(product, row, rows, done * LANES, 1, false);
}

static void multiply(const lp_panel_product *product) {
  int64_t row = 0;
  for (; row + SHORT_PANEL_ROWS < product->rows; row += LP_PANEL_ROWS)
    multiply_rows(product, row, LP_PANEL_ROWS);
  if (row < product->rows)
    multiply_rows(product, row, SHORT_PANEL_ROWS);
}

static void finish_product(const lp_epilogue *epilogue, void *sums, const void *addends,
                           int64_t count) {
  if (epilogue->integers) {
    const word alpha = (word)(int64_t)epilogue->alpha, beta = (word)(int64_t)epilogue->beta;
    for (int64_t i = 0; i < count; i += LANES)
      store(sums, i, load(sums, i) * alpha + (addends ? load(addends, i) * beta : splat(0)));
    return;
  }
  const reals alpha = constant((real)epilogue->alpha);
  const real beta = (real)epilogue->beta, out_scale = (real)epilogue->out_scale;
  for (int64_t i = 0; i < count; i += LANES) {
    reals addend = addends ? (reals)load(addends, i) * beta : constant(-0.0F);
    store(sums, i, (words)(multiply_add((reals)load(sums, i), alpha, addend) * out_scale));
  }
}
