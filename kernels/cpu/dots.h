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

/* sums = the lines times the vector, which is padded with zeros to a multiple of LP_LINE_SUMS. */
typedef struct lp_line_product {
  lp_factor_kind kind; /* reals, or LP_FACTORS_I8 with the lines as its x */
  const lp_codec *codec;
  const float *table; /* the value of each code, if they are nibbles */
  uint32_t flip;
  const char *codes;
  int64_t line_bytes, length_bytes;
  lp_scaled_runs scaled; /* from the start, in runs of a power of two; its lanes are not used */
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
