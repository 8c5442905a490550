/* The innermost loops of a matrix product: one strip of rows times one or two of columns. */
#ifndef LPRUN_INTERP_FAST_STRIPS_H
#define LPRUN_INTERP_FAST_STRIPS_H

#include <stdint.h>

/* A strip holds this many rows or columns, term by term. */
enum { LP_STRIP = 8, LP_PATCH_WIDTH = 2 * LP_STRIP };

typedef struct lp_strips {
  const double *rows, *columns; /* aligned to 64 bytes */
  int depth;                    /* terms in each strip; the second of columns follows the first */
  int width;                    /* LP_STRIP or LP_PATCH_WIDTH */
} lp_strips;

typedef struct lp_patch {
  _Alignas(64) double at[LP_STRIP][LP_PATCH_WIDTH];
} lp_patch;

/* Adds up each element's products. None passes through more than `depth` roundings. */
void lp_strips_multiply(lp_strips of, lp_patch *sums);

/* The same in twice the precision, given totals W no less than those of the products' magnitudes,
 * but for roundings. `high` and the products' residues add up to the sum. Each residue is under
 * 6*W*2^-53, and passes through at most `depth` roundings on its way into `low`. */
void lp_strips_multiply_finely(lp_strips of, const lp_patch *weights, lp_patch *high,
                               lp_patch *low);

/* Takes each f64's bits for an integer, and adds up the products modulo 2^64. */
void lp_strips_multiply_wrapping(lp_strips of, lp_patch *sums);

/* One copy of strip_loops.c. `weights` and `low` are NULL unless it multiplies finely. */
typedef struct lp_strip_loops {
  void (*multiply)(lp_strips of, const lp_patch *weights, lp_patch *high, lp_patch *low);
  void (*multiply_wrapping)(lp_strips of, lp_patch *sums);
} lp_strip_loops;

#endif
