/* The plain definitions of softmax, log_softmax and their gradients. */
#include "plain_row.h"

#include <float.h>

enum { EXP_BITS = 128 };
/* A logit this far below the maximum adds less than any format can show, but it can break a tie. */
enum { FAR = 1500, FAR_SPREAD = 100 };

static void set_difference(mpfr_ptr difference, double a, double b) {
  mpfr_set_d(difference, a, MPFR_RNDZ);
  mpfr_sub_d(difference, difference, b, MPFR_RNDZ);
}

/* Past MPFR's range this stays above zero, with room for what is multiplied by it. */
static void set_exponential(mpfr_ptr e, double x, double top) {
  enum { LEAST_ARGUMENT = -100000 };
  WIDE(z);
  set_difference(z, x, top);
  if (mpfr_number_p(z) && mpfr_cmp_si(z, LEAST_ARGUMENT) < 0)
    mpfr_set_si(z, LEAST_ARGUMENT, MPFR_RNDZ);
  /* MPFR is many times quicker on a tiny argument if that has no bits to spare. */
  NUMBER(argument, lp_max(mpfr_min_prec(z), MPFR_PREC_MIN));
  mpfr_set(argument, z, MPFR_RNDZ);
  /* e - 1 keeps what a tiny z adds. */
  NUMBER(rounded, EXP_BITS);
  const bool is_tiny = top - x < 0x1p-10;
  (is_tiny ? mpfr_expm1 : mpfr_exp)(rounded, argument, MPFR_RNDN);
  mpfr_add_ui(e, rounded, is_tiny, MPFR_RNDZ);
}

static bool is_far(double x, double top) { return x > -INFINITY && top - x > FAR; }

static double find_nearest_far(const lp_rows *rows, int64_t index, double top) {
  double nearest = -INFINITY;
  for (int64_t i = 0; i < rows->length; i++) {
    const double x = lp_rows_values_at(rows, index, i).x;
    nearest = is_far(x, top) ? fmax(nearest, x) : nearest;
  }
  return nearest;
}

/* Far logits move up together, to where the sums have bits for them. */
static void set_term(mpfr_ptr e, double x, double top, double nearest_far) {
  if (is_far(x, top))
    set_exponential(e, fmax(x - nearest_far, -FAR_SPREAD), FAR);
  else
    set_exponential(e, x, top);
}

void lp_plain_softmax_add_up(const lp_rows *rows, int64_t index, lp_exact_row *row) {
  lp_row_measures *measures = &row->measures;
  measures->center = -INFINITY;
  for (int64_t i = 0; i < rows->length; i++) {
    const lp_row_values at = lp_rows_values_at(rows, index, i);
    row->pivot = at.x > measures->center ? at.upstream : row->pivot;
    measures->center = fmax(measures->center, at.x);
    row->has_nan |= isnan(at.x) || isnan(at.upstream);
  }
  const double nearest_far = find_nearest_far(rows, index, measures->center);
  WIDE(sum);
  WIDE(upstream);
  WIDE(moment);
  WIDE(e);
  WIDE(term);
  for (int64_t i = 0; i < rows->length; i++) {
    const lp_row_values at = lp_rows_values_at(rows, index, i);
    set_term(e, at.x, measures->center, nearest_far);
    TO_ODD(mpfr_add, sum, sum, e);
    measures->live += at.x > -INFINITY;
    measures->tops += at.x == measures->center;
    if (!rows->plan->is_gradient)
      continue;
    mpfr_add_d(upstream, upstream, at.upstream, MPFR_RNDZ);
    set_difference(term, at.upstream, row->pivot);
    mpfr_mul(term, term, e, MPFR_RNDZ);
    TO_ODD(mpfr_add, moment, moment, term);
    const double weighted = fabs(at.upstream) * lp_magnitude(e);
    measures->upstream += fabs(at.upstream);
    measures->moment += weighted;
    measures->far_moment += weighted > 0 ? weighted * (measures->center - at.x) : 0;
  }
  measures->divisor = lp_magnitude(sum);
  measures->moment /= measures->divisor;
  measures->far_moment /= measures->divisor;
  lp_keep_total(row, SUM, sum);
  lp_keep_total(row, UPSTREAM, upstream);
  lp_keep_total(row, MOMENT, moment);
  TO_ODD(mpfr_sqr, term, row->totals[SUM]);
  lp_keep_total(row, SQUARE, term);
  NUMBER(logarithm, EXP_BITS);
  mpfr_sub_ui(term, sum, 1, MPFR_RNDZ);
  mpfr_log1p(logarithm, term, MPFR_RNDN);
  lp_keep_total(row, ROOT, logarithm);
}

double lp_plain_softmax_element(const lp_rows *rows, const lp_exact_row *row, lp_row_values at,
                                mpfr_ptr value) {
  const lp_row_kind kind = rows->rule.kind;
  const double top = row->measures.center;
  WIDE(e);
  WIDE(term);
  if (kind != LP_LOG_SOFTMAX)
    set_exponential(e, at.x, top);
  const double share = lp_magnitude(e) / row->measures.divisor;
  if (kind == LP_SOFTMAX) {
    TO_ODD(mpfr_div, value, e, row->totals[SUM]);
  } else if (kind == LP_LOG_SOFTMAX) {
    set_difference(term, at.x, top);
    TO_ODD(mpfr_sub, value, term, row->totals[ROOT]);
  } else if (kind == LP_SOFTMAX_GRADIENT) { /* ((g - pivot)*SUM - MOMENT)*e / SQUARE */
    set_difference(term, at.upstream, row->pivot);
    TO_ODD(mpfr_fms, term, term, row->totals[SUM], row->totals[MOMENT]);
    TO_ODD(mpfr_mul, term, term, e);
    TO_ODD(mpfr_div, value, term, row->totals[SQUARE]);
  } else { /* g - e*UPSTREAM/SUM */
    TO_ODD(mpfr_mul, e, e, row->totals[UPSTREAM]);
    TO_ODD(mpfr_div, term, e, row->totals[SUM]);
    TO_ODD(mpfr_d_sub, value, at.upstream, term);
  }
  /* In f64 a distance may overflow, and is then no mask. */
  const double distance = at.x == -INFINITY ? INFINITY : fmin(top - at.x, DBL_MAX);
  return lp_softmax_radius(&rows->rule, &row->bound,
                           (lp_row_element){distance, share, .upstream = fabs(at.upstream)});
}
