/* Scalar softmax and norm kernels, in stages that a variant may replace. */
#ifndef LPRUN_FAULTY_ROWS_H
#define LPRUN_FAULTY_ROWS_H

#include "scalar.h"

typedef struct lp_row {
  const lp_variant *variant;
  const lp_format *format;
  bool is_wide; /* steps round to f64, and otherwise to f32 */
  bool is_softmax, is_logarithmic, is_centered, is_gradient;
  int64_t length;
  double eps;
  double *x, *weight, *bias, *upstream; /* an absent weight is all ones, and the others zeros */

  double center; /* the maximum, or the mean */
  double sum;    /* of the exponentials, or of the squared deviations */
  double *y;     /* a softmax's result, or a norm's before weight and bias */
  double scale;  /* the reciprocal of what a norm divides by */
  double *result;
} lp_row;

/* The stages, in order. One that is NULL is that of the two-pass kernel. */
typedef struct lp_row_recipe {
  void (*measure)(lp_row *row);       /* sets center and sum */
  void (*normalize)(lp_row *row);     /* sets y, and scale */
  void (*finish)(lp_row *row);        /* sets the result of the call */
  void (*differentiate)(lp_row *row); /* or else that of the gradient of x */
  /* or else adds a row's term to a weight's gradient */
  double (*accumulate)(const lp_row *row, int64_t rows_left, double sum, double term);
  bool is_wide; /* in every format */
} lp_row_recipe;

#define LP_RECIPE(...)                                                                             \
  .recipe = &(const lp_row_recipe) { __VA_ARGS__ }

lp_status lp_launch_run_rows(lp_launch *launch);

static inline double lp_row_round(const lp_row *row, double value) {
  return row->is_wide ? value : (float)value;
}

double lp_row_exp(const lp_row *row, double value);

/* ---- The two-pass kernel ---- */

/* The maximum or the mean of the first `count` elements, and their sum about the row's center. */
double lp_row_center(const lp_row *row, int64_t count);
double lp_row_sum(const lp_row *row, int64_t count);

void lp_row_measure(lp_row *row);
void lp_row_normalize(lp_row *row);
void lp_row_scale_by(lp_row *row, double scale); /* the end of a norm's `normalize` */
void lp_row_finish(lp_row *row);
void lp_row_differentiate(lp_row *row);

/* ---- Streaming kernels ---- */

/* The statistics of a part of a row. */
typedef struct lp_row_part {
  double count, center, sum;
} lp_row_part;

/* Online softmax's rescaling, or Chan's formula. */
lp_row_part lp_row_merge(const lp_row *row, lp_row_part a, lp_row_part b);

/* Measures up to the variant's `amount` of elements from `first` on, in two passes. */
lp_row_part lp_row_measure_part(const lp_row *row, int64_t first);

#endif
