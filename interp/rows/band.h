/* The fast path's unit of work: a band of consecutive rows, which it estimates side by side. */
#ifndef LPRUN_INTERP_ROWS_BAND_H
#define LPRUN_INTERP_ROWS_BAND_H

#include "estimate.h"
#include "rows.h"

#include <stddef.h>

enum { LP_BAND_ROWS = 256 };

/* Past this size of an operand, only the plain definition knows a norm's radius. */
#define LP_ROW_LIMIT 0x1p340

static inline bool lp_rows_are_wide(const lp_rows *rows) {
  return rows->plan->strict_format == lp_f64;
}

/* What a row's elements share. Values that may lie near each other are taken from a pivot, so that
 * equal ones give exact zeros. */
typedef struct lp_row_estimate {
  double pivot;               /* m; the first x, or 0 in rms_norm */
  lp_estimate upstream_pivot; /* g at the maximum; the first h, or 0 in rms_norm */
  lp_estimate center;         /* log S, or for its gradient S - 1, lifted; the mean of x - pivot */
  lp_estimate upstream;       /* the sum of g, or lifted of (g - pivot)*e; the mean of h - pivot */
  lp_estimate moment;         /* S, lifted; the mean of h*c/d^2 */
  lp_estimate divisor;        /* S, or S^2 in softmax's gradient; d */
  double special;             /* as in lp_row_results, for all of them */
} lp_row_estimate;

/* Structs of doubles, by field and row. The padding keeps fields in different cache sets. */
typedef double lp_band_field[LP_BAND_ROWS + 8];
#define LP_FIELDS_OF(type) (int)(sizeof(type) / sizeof(double))
#define LP_FIELD(fields, type, name) (fields)[offsetof(type, name) / sizeof(double)]

typedef struct lp_band {
  const lp_rows *rows; /* whose rule has a margin */
  int64_t first;
  int count;
  bool wide;
  _Alignas(64) lp_band_field estimates[LP_FIELDS_OF(lp_row_estimate)];
  lp_band_field bounds[LP_FIELDS_OF(lp_row_bound)];
} lp_band;

LP_INLINE void lp_fields_get(const lp_band_field *fields, int count, int row, void *record) {
#pragma GCC unroll 32
  for (int k = 0; k < count; k++) {
    const double *field = fields[k]; /* GCC gathers only through a pointer */
    ((double *)record)[k] = field[row];
  }
}

LP_INLINE void lp_fields_put(lp_band_field *fields, int count, int row, const void *record) {
#pragma GCC unroll 32
  for (int k = 0; k < count; k++)
    fields[k][row] = ((const double *)record)[k];
}

/* ---- bands.c ---- */

/* How many bands the rows make, and the rows of one. It starts wide only if f64 values need it. */
int64_t lp_bands_count(const lp_rows *rows);
void lp_band_start(lp_band *band, const lp_rows *rows, int64_t number);

/* A band's elements, as tiles that are consecutive in x's logical order. The second sets the first
 * element of one, and returns how many it has. */
int64_t lp_band_count_tiles(const lp_band *band);
int lp_band_find_tile(const lp_band *band, int64_t number, int64_t *first);

/* ---- totals.c ---- */

/* Fills in the estimates and bounds. */
void lp_band_estimate(lp_band *band);

/* ---- exponentials.c ---- */

/* e^z, lifted, from both halves of z. */
void lp_row_exponentials(bool wide, int count, const lp_pairs *z, lp_estimates *e);

/* ---- elements.c ---- */

/* Elements of a band. If `run` is 0, `rows` has the row of each. Otherwise the first `first_run`
 * lie in rows[0], and each further `run` in the row after. */
typedef struct lp_row_operands {
  int count, first_run, run;
  int rows[LP_TILE];
  _Alignas(64) double of[LP_ROW_TENSORS][LP_TILE];
} lp_row_operands;

typedef struct lp_row_results {
  lp_estimates estimates; /* with both halves at either width */
  double radius[LP_TILE];
  /* 0, or why the result is no number: NaN if it must be NaN; infinity if it is NaN and any result
   * passes; minus infinity if it must be that. A sum of results has the sum of these. */
  double special[LP_TILE];
} lp_row_results;

/* For a weight's gradient, these are the rows' terms. */
void lp_band_evaluate(const lp_band *band, const lp_row_operands *in, lp_row_results *results);

/* ---- columns.c ---- */

/* A weight's gradient, as tiles. The caller frees them. */
lp_row_results *lp_rows_add_columns(const lp_rows *rows, bool wide);

#endif
