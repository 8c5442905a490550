/* The vector kernels that pack a product's factors into 32-bit lanes, and multiply those that share
 * a lane: one table for each instruction set. */
#ifndef LPRUN_CPU_DOTS_H
#define LPRUN_CPU_DOTS_H

#include "kernels.h"

/* Matrices of factors that lie in rows, and the panels that they become. Nothing is read past a
 * row's end, and a last lane is filled with zeros. */
typedef struct lp_arrangement {
  lp_factor_kind kind;
  const char *from;
  int64_t row_bytes, matrix_bytes; /* from one to the next */
  int64_t upcoming;                /* bytes from each factor to one worth fetching now, or 0 */
  bool along;                      /* a row is a line; otherwise it is one step of depth */
  bool stays_along;                /* the panels hold such rows too */
  uint32_t flip;                   /* bits to invert in each lane */
  int64_t count, lines, depth;
  lp_panels to;
} lp_arrangement;

enum { LP_LINE_SUMS = 64 };

/* Lines of codes, times a vector of factors.
 *
 * Along the rows, a line's terms are dealt in turn to LP_LINE_SUMS partial sums, which are added
 * pairwise. The vector is padded with zeros to a multiple of that, and the scales' runs are a power
 * of two. Across the rows, the lines are whole groups and have a scale each, and each of `sums`
 * continues one chain. */
typedef struct lp_line_product {
  lp_factor_kind kind; /* reals or, along the rows, LP_FACTORS_I8 with the lines as its x */
  const lp_codec *codec;
  const float *table; /* the value of each code, if they are nibbles */
  uint32_t flip;
  bool splits_bytes; /* into 16-bit factors, for want of LP_BYTE_DOTS */
  bool along;
  const char *codes;
  int64_t row_bytes, length_bytes; /* from one row to the next, and of a line along one */
  int64_t upcoming;                /* as in lp_arrangement, across the rows */
  lp_scaled_runs scaled;           /* without lanes; only codes of a byte or less are scaled */
  const void *vector;
  void *sums;
} lp_line_product;

typedef struct lp_dots {
  bool takes_unsigned_x; /* in LP_FACTORS_I8 */

  /* Turns lanes into factors, in place. The lanes are integers if `multiplier` is 0, and otherwise
   * reals that it makes whole. A real too small for bf16 stays above zero. */
  void (*shorten)(lp_factor_kind kind, void *lanes, int64_t count, float multiplier);

  /* Returns false if a factor is too small for LP_FACTORS_BF16. */
  bool (*arrange)(const lp_arrangement *arrangement);

  void (*multiply)(const lp_panel_product *product);
  void (*multiply_lines)(const lp_line_product *product);

  /* Takes `excess`, if any, from each row of integer sums. Unless `unit` is 0, they then become
   * that many units, as reals. */
  void (*settle)(void *sums, const void *excess, int64_t rows, int64_t pitch, float unit);
} lp_dots;

#endif
