/* Multiplies strips in registers. The build compiles this once for each instruction set, and gives
 * each copy its name. */
#include "strips.h"

#include "vector.h"

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

/* As many rows and vectors as fill half the registers. */
#if defined(__AVX512F__)
enum { LANES = 8, ROWS = 8, VECTORS = 2 };
#elif defined(__AVX2__)
enum { LANES = 4, ROWS = 4, VECTORS = 2 };
#else
enum { LANES = 2, ROWS = 2, VECTORS = 4 };
#endif

#ifdef __clang__
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

typedef double vector __attribute__((vector_size(LANES * sizeof(double))));
typedef uint64_t integers __attribute__((vector_size(sizeof(vector))));

LP_INLINE vector fused(double x, vector y, vector z) {
#if defined(__AVX512F__)
  return _mm512_fmadd_pd(_mm512_set1_pd(x), y, z);
#elif defined(__AVX2__)
  return _mm256_fmadd_pd(_mm256_set1_pd(x), y, z);
#else
  return (vector){fma(x, y[0], z[0]), fma(x, y[1], z[1])};
#endif
}

LP_INLINE vector multiply_add(double x, vector y, vector z) {
#if defined(__FMA__) || defined(__aarch64__)
  return fused(x, y, z);
#else
  return x * y + z;
#endif
}

/* The part of a patch that stays in registers. Its size is a constant. */
typedef struct part {
  int row, column, rows, vectors;
} part;

LP_INLINE vector *place_in(const lp_patch *patch, part at, int number) {
  return (vector *)&patch
      ->at[at.row + number / at.vectors][at.column + number % at.vectors * LANES];
}

LP_INLINE int column_at(lp_strips of, int column) {
  return column / LP_STRIP * of.depth * LP_STRIP + column % LP_STRIP;
}

/* A fine sum starts at 4W, so it stays between 2.9W and 5.1W. Any two of its values are then within
 * a factor of 2, and their difference is exact (Sterbenz). So a second fma finds what the first one
 * rounded away, with half the operations of Dot2. */
LP_INLINE void multiply_part(lp_strips of, part at, bool is_fine, const lp_patch *weights,
                             lp_patch *high, lp_patch *low) {
  const int count = at.rows * at.vectors;
  vector sums[ROWS * VECTORS], rests[ROWS * VECTORS];
  UNROLLED
  for (int i = 0; i < count; i++) {
    rests[i] = (vector){0};
    sums[i] = is_fine ? 4 * *place_in(weights, at, i) : (vector){0};
  }
  const double *xs = of.rows + at.row, *ys = of.columns + column_at(of, at.column);
  for (int term = 0; term < of.depth; term++, xs += LP_STRIP, ys += LP_STRIP) {
    UNROLLED
    for (int i = 0; i < count; i++) {
      const double x = xs[i / at.vectors];
      const vector y = *(const vector *)(ys + column_at(of, i % at.vectors * LANES));
      const vector before = sums[i];
      sums[i] = is_fine ? fused(x, y, before) : multiply_add(x, y, before);
      if (is_fine)
        rests[i] += fused(x, y, before - sums[i]);
    }
  }
  UNROLLED
  for (int i = 0; i < count; i++) {
    *place_in(high, at, i) = is_fine ? sums[i] - 4 * *place_in(weights, at, i) : sums[i];
    if (is_fine)
      *place_in(low, at, i) = rests[i];
  }
}

LP_INLINE void multiply_parts(lp_strips of, int vectors, const lp_patch *weights, lp_patch *high,
                              lp_patch *low) {
  for (int column = 0; column < of.width; column += vectors * LANES)
    if (weights)
      for (int row = 0; row < LP_STRIP; row += ROWS / 2)
        multiply_part(of, (part){row, column, ROWS / 2, vectors}, true, weights, high, low);
    else
      for (int row = 0; row < LP_STRIP; row += ROWS)
        multiply_part(of, (part){row, column, ROWS, vectors}, false, NULL, high, NULL);
}

static void multiply(lp_strips of, const lp_patch *weights, lp_patch *high, lp_patch *low) {
  if (of.width < VECTORS * LANES)
    multiply_parts(of, 1, weights, high, low);
  else
    multiply_parts(of, VECTORS, weights, high, low);
}

/* The multiplier is the limit here, so one vector of columns at a time is enough. */
static void multiply_wrapping(lp_strips of, lp_patch *sums) {
  for (int column = 0; column < of.width; column += LANES) {
    integers totals[LP_STRIP] = {0};
    const double *xs = of.rows, *ys = of.columns + column_at(of, column);
    for (int term = 0; term < of.depth; term++, xs += LP_STRIP, ys += LP_STRIP) {
      UNROLLED
      for (int row = 0; row < LP_STRIP; row++)
        totals[row] += lp_to_bits(xs[row]) * (integers) * (const vector *)ys;
    }
    for (int row = 0; row < LP_STRIP; row++)
      *(vector *)&sums->at[row][column] = (vector)totals[row];
  }
}

const lp_strip_loops LP_STRIP_LOOPS = {multiply, multiply_wrapping};
