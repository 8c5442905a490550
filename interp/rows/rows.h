/* Softmax, the norms and their gradients: the tensors of one result, seen as rows along `axis`. */
#ifndef LPRUN_INTERP_ROWS_H
#define LPRUN_INTERP_ROWS_H

#include "bounds.h"
#include "fast/fast.h"
#include "plain/plain.h"

enum { LP_ROW_X, LP_ROW_WEIGHT, LP_ROW_BIAS, LP_ROW_UPSTREAM, LP_ROW_TENSORS };

typedef struct lp_rows {
  const lp_plan *plan;
  lp_row_rule rule;
  int64_t count, length;
  int64_t spacing; /* between a row's elements, in x's logical order */
  struct lp_row_tensor {
    lp_view whole;  /* in x's shape; without a format if the result does not depend on it */
    lp_view starts; /* of the rows */
    int64_t stride; /* along a row */
  } tensors[LP_ROW_TENSORS];
  struct lp_exact_row **remembered; /* by row, for the plain definitions; may be NULL */
} lp_rows;

extern const lp_composite lp_row_composite;

void lp_rows_start(lp_rows *rows, const lp_plan *plan);

static inline int64_t lp_rows_row_of(const lp_rows *rows, int64_t index) {
  return index / (rows->length * rows->spacing) * rows->spacing + index % rows->spacing;
}

static inline int64_t lp_rows_first_of(const lp_rows *rows, int64_t row) {
  return row / rows->spacing * rows->spacing * rows->length + row % rows->spacing;
}

/* Up to LP_TILE values of a tensor. A weight that is left out is 1, and any other tensor 0. */
void lp_rows_load(const lp_rows *rows, int tensor, int64_t first, int count, double *values);
/* The same for `width` rows: their values at one place, then at the next. */
void lp_rows_load_across(const lp_rows *rows, int tensor, int64_t row, int width, int64_t place,
                         int places, double *values);

/* ---- The plain definitions ---- */

void lp_plain_row_element(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                          lp_derivation *derivation);

/* Frees what the plain definitions remember of these rows. */
void lp_rows_forget(const lp_rows *rows, int64_t first, int64_t count);

/* ---- The fast path ---- */

void lp_fast_rows(const lp_plan *plan, lp_sink sink);

#endif
