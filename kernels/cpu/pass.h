/* A pass goes once over a sheet: equally long parts of several rows, as lanes.
 *
 * Either each row lies along the lanes, or the rows lie side by side, across them. In both, what is
 * known of the rows, and what a pass adds up for them, are arrays with one lane for each row. */
#ifndef LPRUN_CPU_PASS_H
#define LPRUN_CPU_PASS_H

#include "common/plan.h"

enum { LP_SHEET_ROWS = 512, LP_PASS_TOTALS = 3 };

/* The spare line keeps neighbouring arrays off the same cache sets. */
typedef struct lp_row_array {
  _Alignas(64) char lanes[LP_SHEET_ROWS * 8 + 64];
} lp_row_array;

typedef struct lp_row_facts {
  lp_row_array centre, factor, offset, slope;
} lp_row_facts;

/* With d = x - centre, and h = g * weight. */
typedef enum lp_pass_kind {
  /* These give totals. */
  LP_PASS_SUM,          /* of x */
  LP_PASS_DOT,          /* the sum of x * g */
  LP_PASS_SQUARES,      /* the sum of d^2 */
  LP_PASS_MOMENTS,      /* the sums of d^2, of h and of h * d */
  LP_PASS_EXPONENTIALS, /* writes e^d, for d <= 0, and sums that */
  LP_PASS_PEAK,         /* the maximum of all but NaN */
  LP_PASS_REAL_MAXIMUM, /* NaN if there is one */
  LP_PASS_INTEGER_MAXIMUM,
  LP_PASS_AMAX,       /* the greatest magnitude */
  LP_PASS_REAL_PLACE, /* the first place at which x is the centre, or NaN */
  LP_PASS_INTEGER_PLACE,

  /* These only write. */
  LP_PASS_RESCALE,              /* x * factor, in place */
  LP_PASS_MULTIPLY,             /* x * factor */
  LP_PASS_DIVIDE,               /* x / factor */
  LP_PASS_SHIFT,                /* d - offset */
  LP_PASS_NORM,                 /* d * factor * weight + bias */
  LP_PASS_SOFTMAX_GRADIENT,     /* x * factor * (g - offset) */
  LP_PASS_LOG_SOFTMAX_GRADIENT, /* g - x * offset */
  LP_PASS_NORM_GRADIENT,        /* (h - offset - d * factor * slope) * factor */
  LP_PASS_WEIGHT_TERMS,         /* d * factor * g */
} lp_pass_kind;

/* Memory that is needed next, and is fetched while a kernel computes. It need not be valid. */
typedef struct lp_upcoming {
  uintptr_t address; /* 0 for none */
  int64_t step;      /* bytes for each column of a plane; rows have the pitch of `from` */
} lp_upcoming;

/* Along the lanes, a row's last group may spill into the next row, which is written later. */
typedef struct lp_pass {
  lp_pass_kind kind;
  bool across, is_unsigned;
  int64_t rows, length;
  int64_t pitch; /* lanes from one row to the next or, across, from one place to the next */
  void *to;
  const void *x, *g;         /* laid out as `to` is */
  const void *weight, *bias; /* a lane for each place */
  const lp_row_facts *facts;
  void *totals[LP_PASS_TOTALS];
  lp_upcoming upcoming; /* one step for each lane of the sheet */
} lp_pass;

/* What the totals t0, t1 and t2 of whole rows tell. */
typedef enum lp_conclusion_kind {
  LP_CONCLUDE_MEAN,        /* centre = t0 / length */
  LP_CONCLUDE_SHARES,      /* factor = 1 / t0, and offset = t1 / t0 */
  LP_CONCLUDE_LOGARITHM,   /* offset = log t0 */
  LP_CONCLUDE_DEVIATION,   /* factor = 1 / sqrt(t0 / length + eps), offset = t1 / length, and
                              slope = t2 * factor / length */
  LP_CONCLUDE_POWER_FLOOR, /* factor = the scale for an amax of t0, and offset = its e8m0 code */
  LP_CONCLUDE_POWER_CEIL,
  LP_CONCLUDE_QUOTIENT, /* offset = t0 / largest / tensor_scale */
  LP_CONCLUDE_DIVISOR,  /* factor = offset * tensor_scale, or infinity for an offset of 0 */
} lp_conclusion_kind;

typedef struct lp_conclusion {
  lp_conclusion_kind kind;
  double length, eps, largest, tensor_scale;
} lp_conclusion;

#endif
