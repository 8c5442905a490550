/* Multiplies strips, with as many sums at once as each instruction set has registers for. */
#include "strips.h"

#include "vector.h"

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#define UNROLLED _Pragma("GCC unroll 16")

/* The part of a patch that stays in registers: rows of vectors. */
typedef struct part {
  int height, vectors, lanes;
  bool has_fma;
} part;

LP_INLINE int column_at(lp_strips of, int column) {
  return column / LP_STRIP * of.depth * LP_STRIP + column % LP_STRIP;
}

/* With `weights`, a sum starts at 4W, so it stays between 2.9W and 5.1W. Any two of its values are
 * then within a factor of 2, and their difference is exact (Sterbenz). So a second fma finds what
 * the first one rounded away, with half the operations of Dot2. */
LP_INLINE void multiply_part(lp_strips of, part size, int row, int column, bool is_fine,
                             const lp_patch *restrict weights, lp_patch *restrict high,
                             lp_patch *restrict low) {
  double sums[LP_STRIP][LP_PATCH_WIDTH], rests[LP_STRIP][LP_PATCH_WIDTH];
  const int width = size.vectors * size.lanes;
  UNROLLED for (int r = 0; r < size.height; r++) for (int c = 0; c < width; c++) {
    sums[r][c] = is_fine ? 4 * weights->at[row + r][column + c] : 0;
    rests[r][c] = 0;
  }
  const double *x = of.rows + row, *y = of.columns + column_at(of, column);
  for (int term = 0; term < of.depth; term++, x += LP_STRIP, y += LP_STRIP)
    UNROLLED for (int r = 0; r < size.height; r++)
        UNROLLED for (int first = 0; first < width; first += size.lanes) {
      const double *vector = y + column_at(of, first);
#pragma omp simd
      for (int lane = 0; lane < size.lanes; lane++) {
        const double before = sums[r][first + lane];
        const double after = size.has_fma || is_fine ? fma(x[r], vector[lane], before)
                                                     : x[r] * vector[lane] + before;
        if (is_fine)
          rests[r][first + lane] += fma(x[r], vector[lane], before - after);
        sums[r][first + lane] = after;
      }
    }
  UNROLLED for (int r = 0; r < size.height; r++) for (int c = 0; c < width; c++) {
    high->at[row + r][column + c] =
        is_fine ? sums[r][c] - 4 * weights->at[row + r][column + c] : sums[r][c];
    if (is_fine)
      low->at[row + r][column + c] = rests[r][c];
  }
}

LP_INLINE void multiply_parts(lp_strips of, part size, const lp_patch *weights, lp_patch *high,
                              lp_patch *low) {
  const int width = size.vectors * size.lanes;
  part half = size;
  half.height /= 2;
  for (int column = 0; column < of.width; column += width)
    if (weights)
      for (int row = 0; row < LP_STRIP; row += half.height)
        multiply_part(of, half, row, column, true, weights, high, low);
    else
      for (int row = 0; row < LP_STRIP; row += size.height)
        multiply_part(of, size, row, column, false, NULL, high, NULL);
}

#ifdef __x86_64__
__attribute__((target("avx512f,fma"))) static void
multiply_avx512(lp_strips of, const lp_patch *weights, lp_patch *high, lp_patch *low) {
  if (of.width == LP_PATCH_WIDTH)
    multiply_parts(of, (part){8, 2, 8, true}, weights, high, low);
  else
    multiply_parts(of, (part){8, 1, 8, true}, weights, high, low);
}

__attribute__((target("avx2,fma"))) static void multiply_avx2(lp_strips of, const lp_patch *weights,
                                                              lp_patch *high, lp_patch *low) {
  multiply_parts(of, (part){4, 2, 4, true}, weights, high, low);
}
#endif

static void multiply(lp_strips of, const lp_patch *weights, lp_patch *high, lp_patch *low) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f"))
    multiply_avx512(of, weights, high, low);
  else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    multiply_avx2(of, weights, high, low);
  else
    multiply_parts(of, (part){2, 4, 2, false}, weights, high, low);
#else
  multiply_parts(of, (part){4, 4, 2, true}, weights, high, low);
#endif
}

void lp_strips_multiply(lp_strips of, lp_patch *sums) { multiply(of, NULL, sums, NULL); }

void lp_strips_multiply_finely(lp_strips of, const lp_patch *weights, lp_patch *high,
                               lp_patch *low) {
  multiply(of, weights, high, low);
}
