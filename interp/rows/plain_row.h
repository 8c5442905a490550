/* A row as the plain definitions add it up. Sums are exact, and each formula ends in one division,
 * so that ties and zeros come out as they truly are. */
#ifndef LPRUN_INTERP_ROWS_PLAIN_ROW_H
#define LPRUN_INTERP_ROWS_PLAIN_ROW_H

#include "rows.h"

/* Each declares a number that is zero. */
#define NUMBER(name, bits)                                                                         \
  lp_exact name##_storage;                                                                         \
  mpfr_ptr name = lp_exact_init(&name##_storage, bits)
#define WIDE(name) NUMBER(name, LP_EXACT_MAX_BITS)

/* Rounds to odd, which keeps the direction of what is lost. */
#define TO_ODD(function, result, ...)                                                              \
  lp_exact_make_odd(result, function(result, __VA_ARGS__, MPFR_RNDZ))

/* With e = exp(x - m), and N = n*x - SUM: */
enum {
  SUM,      /* of e; of x, or 0 in rms_norm */
  UPSTREAM, /* the sum of g; of h, or 0 in rms_norm */
  MOMENT,   /* the sum of (g - pivot)*e; of h*N */
  SQUARE,   /* SUM squared; (n*d) squared */
  ROOT,     /* log(SUM); n*d */
  TOTALS
};

typedef struct lp_exact_row {
  mpfr_t totals[TOTALS];
  double pivot; /* g at the maximum */
  bool has_nan;
  lp_row_measures measures;
  lp_row_bound bound;
} lp_exact_row;

typedef struct lp_row_values {
  double x, weight, bias, upstream;
} lp_row_values;

lp_row_values lp_rows_values_at(const lp_rows *rows, int64_t row, int64_t place);

static inline double lp_magnitude(mpfr_srcptr value) { return fabs(mpfr_get_d(value, MPFR_RNDN)); }

static inline void lp_keep_total(lp_exact_row *row, int which, mpfr_srcptr value) {
  mpfr_set_prec(row->totals[which], lp_max(mpfr_min_prec(value), MPFR_PREC_MIN));
  mpfr_set(row->totals[which], value, MPFR_RNDZ);
}

void lp_plain_softmax_add_up(const lp_rows *rows, int64_t index, lp_exact_row *row);
void lp_plain_norm_add_up(const lp_rows *rows, int64_t index, lp_exact_row *row);

/* Each sets the exact value, or one row's term of a weight's gradient, and returns its bound. */
double lp_plain_softmax_element(const lp_rows *rows, const lp_exact_row *row, lp_row_values at,
                                mpfr_ptr value);
double lp_plain_norm_element(const lp_rows *rows, const lp_exact_row *row, lp_row_values at,
                             mpfr_ptr value);

#endif
