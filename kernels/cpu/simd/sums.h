/* The inner loops of reductions. No lane is ever added to another lane of the same
 * vector, so the order of a sum cannot depend on the vector's width. */
#include "vector.h"

enum { CHAINS = 4 }; /* independent sums that hide the latency of an addition */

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
