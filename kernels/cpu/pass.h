/* A pass goes once over a sheet: equally long parts of several rows.
 *
 * Either each row lies along the lanes, or the rows lie side by side, across them. In both, what is
 * known of the rows, and what a pass adds up for them, are arrays with one lane for each row. */
#ifndef LPRUN_CPU_PASS_H
#define LPRUN_CPU_PASS_H

#include "codec.h"

enum { LP_SHEET_ROWS = 512, LP_PASS_TOTALS = 3, LP_PASS_FETCHES = 2 };

/* The spare line keeps neighbouring arrays off the same cache sets. */
typedef struct lp_row_array {
  _Alignas(64) char lanes[LP_SHEET_ROWS * 8 + 64];
} lp_row_array;

typedef struct lp_row_facts {
  lp_row_array centre, factor, offset, slope;
} lp_row_facts;

/* With d = x - centre, h = g * weight, and e for the sheet `lanes`. */
typedef enum lp_pass_kind {
  /* These give totals. They may read on to the end of a group. */
  LP_PASS_SUM, /* of x */
  LP_PASS_INTEGER_SUM,
  LP_PASS_SQUARES,              /* the sum of d^2 */
  LP_PASS_MOMENTS,              /* the sums of d^2, of h and of h * d */
  LP_PASS_EXPONENTIALS,         /* sets e = exp(d), for d <= 0, and sums that */
  LP_PASS_WEIGHED_EXPONENTIALS, /* the same, and the sums of g * e and of g */
  LP_PASS_VECTOR_GRADIENTS, /* adds d * factor * g, and g, to the totals; facts go with places */
  LP_PASS_PEAK,             /* the maximum of all but NaN */
  LP_PASS_REAL_MAXIMUM,     /* NaN if there is one */
  LP_PASS_INTEGER_MAXIMUM,
  LP_PASS_AMAX,       /* the greatest magnitude */
  LP_PASS_REAL_PLACE, /* the first place at which x is the centre, or NaN */
  LP_PASS_INTEGER_PLACE,

  /* These set e. */
  LP_PASS_RESCALE,  /* e * factor */
  LP_PASS_MULTIPLY, /* x * factor */
  LP_PASS_DIVIDE,   /* x / factor */

  /* These write `to`, and go past its edge only if that is less than a group away. */
  LP_PASS_SHARES,               /* e * factor */
  LP_PASS_SHIFT,                /* d - offset */
  LP_PASS_NORM,                 /* d * factor * weight + bias */
  LP_PASS_RMS_NORM,             /* x * factor * weight */
  LP_PASS_SOFTMAX_GRADIENT,     /* e * factor * (g - offset) */
  LP_PASS_LOG_SOFTMAX_GRADIENT, /* g - e * offset */
  LP_PASS_NORM_GRADIENT,        /* (h - offset - d * factor * slope) * factor */
} lp_pass_kind;

/* Memory that is needed next, and is fetched while a kernel computes. It need not be valid. */
typedef struct lp_upcoming {
  uintptr_t address; /* 0 for none */
  int64_t step;      /* bytes for each column of a plane; rows have the pitch of `from` */
} lp_upcoming;

typedef struct lp_grid {
  void *start;
  int64_t pitch; /* elements from one row to the next or, across, from one place to the next */
} lp_grid;

typedef struct lp_pass {
  lp_pass_kind kind;
  lp_coding coding; /* of x, g and `to`: lanes, or where the kernels say so, bf16 or f16 */
  bool across, is_unsigned;
  int64_t rows, length;
  lp_grid x, g, to;
  lp_grid lanes; /* along, a row's last group may spill into the next, which is written later */
  const void *weight, *bias; /* one for each place: lanes across, and along coded as x is */
  const lp_row_facts *facts;
  void *totals[LP_PASS_TOTALS];        /* NULL for one that is not wanted */
  uintptr_t upcoming[LP_PASS_FETCHES]; /* laid out as x is; only long passes fetch the second */
  int64_t upcoming_step;               /* bytes for each element */
} lp_pass;

/* What the totals t0, t1 and t2 of whole rows tell. */
typedef enum lp_conclusion_kind {
  LP_CONCLUDE_MEAN,        /* centre = t0 / length */
  LP_CONCLUDE_SHARES,      /* factor = 1 / t0, and offset = t1 / t0 */
  LP_CONCLUDE_LOGARITHM,   /* offset = log t0 */
  LP_CONCLUDE_DEVIATION,   /* factor = 1 / sqrt(t0 / length + eps), offset = t1 / length, and
                              slope = t2 * factor / length */
  LP_CONCLUDE_POWER_FLOOR, /* offset = the e8m0 scale for an amax of t0, factor = 1 / that */
  LP_CONCLUDE_POWER_CEIL,
  LP_CONCLUDE_QUOTIENT, /* offset = t0 / largest / tensor_scale */
  LP_CONCLUDE_DIVISOR,  /* factor = offset * tensor_scale, or infinity for an offset of 0 */
} lp_conclusion_kind;

typedef struct lp_conclusion {
  lp_conclusion_kind kind;
  double length, eps, largest, tensor_scale;
} lp_conclusion;

#endif
