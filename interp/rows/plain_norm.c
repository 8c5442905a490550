/* The plain definitions of the norms and their gradients. */
#include "plain_row.h"

enum { ROOT_BITS = 1024 };

/* Sets N, and returns |c|. */
static double set_centered(mpfr_ptr centered, const lp_rows *rows, const lp_exact_row *row,
                           double x) {
  mpfr_set_d(centered, x, MPFR_RNDZ);
  mpfr_mul_ui(centered, centered, rows->length, MPFR_RNDZ);
  mpfr_sub(centered, centered, row->totals[SUM], MPFR_RNDZ);
  return lp_magnitude(centered) / (double)rows->length;
}

static void set_product(mpfr_ptr product, double a, double b) {
  mpfr_set_d(product, a, MPFR_RNDZ);
  mpfr_mul_d(product, product, b, MPFR_RNDZ);
}

static void add_up_norm(const lp_rows *rows, int64_t index, lp_exact_row *row) {
  const int64_t n = rows->length;
  WIDE(sum);
  WIDE(square);
  WIDE(term);
  NUMBER(narrow, LP_WORKING_BITS);
  for (int64_t i = 0; i < n; i++) {
    const double x = lp_rows_values_at(rows, index, i).x;
    row->has_nan |= isnan(x);
    mpfr_add_d(sum, sum, rows->rule.is_centered ? x : 0, MPFR_RNDZ);
    set_product(narrow, x, x);
    mpfr_add(square, square, narrow, MPFR_RNDZ);
  }
  lp_keep_total(row, SUM, sum);
  row->measures.center = lp_magnitude(sum) / (double)n;

  mpfr_mul_ui(square, square, n, MPFR_RNDZ);
  mpfr_sqr(term, row->totals[SUM], MPFR_RNDZ);
  mpfr_sub(square, square, term, MPFR_RNDZ);
  mpfr_sqrt(narrow, square, MPFR_RNDN);
  row->measures.deviation = lp_magnitude(narrow) / (double)n;

  set_product(narrow, rows->rule.eps, (double)n);
  mpfr_mul_ui(narrow, narrow, n, MPFR_RNDZ);
  mpfr_add(square, square, narrow, MPFR_RNDZ);
  lp_keep_total(row, SQUARE, square);
  NUMBER(root, ROOT_BITS);
  TO_ODD(mpfr_sqrt, root, row->totals[SQUARE]);
  lp_keep_total(row, ROOT, root);
  row->measures.divisor = lp_magnitude(root) / (double)n;
}

static void add_up_norm_gradient(const lp_rows *rows, int64_t index, lp_exact_row *row) {
  lp_row_measures *measures = &row->measures;
  WIDE(upstream);
  WIDE(moment);
  WIDE(term);
  NUMBER(h, 128);
  for (int64_t i = 0; i < rows->length; i++) {
    const lp_row_values at = lp_rows_values_at(rows, index, i);
    row->has_nan |= isnan(at.upstream) || isnan(at.weight);
    set_product(h, at.upstream, at.weight);
    if (rows->rule.is_centered)
      mpfr_add(upstream, upstream, h, MPFR_RNDZ);
    measures->upstream += lp_magnitude(h);
    measures->moment += lp_magnitude(h) * set_centered(term, rows, row, at.x);
    measures->greatest_factor =
        fmax(measures->greatest_factor, fmax(fabs(at.upstream), fabs(at.weight)));
    mpfr_mul(term, term, h, MPFR_RNDZ);
    mpfr_add(moment, moment, term, MPFR_RNDZ);
  }
  lp_keep_total(row, UPSTREAM, upstream);
  lp_keep_total(row, MOMENT, moment);
}

void lp_plain_norm_add_up(const lp_rows *rows, int64_t index, lp_exact_row *row) {
  add_up_norm(rows, index, row);
  if (rows->rule.kind == LP_NORM_GRADIENT)
    add_up_norm_gradient(rows, index, row);
}

double lp_plain_norm_element(const lp_rows *rows, const lp_exact_row *row, lp_row_values at,
                             mpfr_ptr value) {
  const lp_row_kind kind = rows->rule.kind;
  WIDE(centered);
  WIDE(term);
  const double distance = set_centered(centered, rows, row, at.x);
  if (kind == LP_NORM_GRADIENT) { /* ((n*h - UPSTREAM)*SQUARE - N*MOMENT) / (SQUARE*ROOT) */
    set_product(term, at.upstream, at.weight);
    mpfr_mul_ui(term, term, rows->length, MPFR_RNDZ);
    mpfr_sub(term, term, row->totals[UPSTREAM], MPFR_RNDZ);
    mpfr_mul(term, term, row->totals[SQUARE], MPFR_RNDZ);
    mpfr_mul(centered, centered, row->totals[MOMENT], MPFR_RNDZ);
    TO_ODD(mpfr_sub, term, term, centered);
    NUMBER(cube, ROOT_BITS);
    TO_ODD(mpfr_mul, cube, row->totals[SQUARE], row->totals[ROOT]);
    TO_ODD(mpfr_div, value, term, cube);
  } else { /* N*weight/ROOT + bias, or N*g/ROOT */
    mpfr_mul_d(term, centered, kind == LP_NORM ? at.weight : at.upstream, MPFR_RNDZ);
    TO_ODD(mpfr_div, value, term, row->totals[ROOT]);
    TO_ODD(mpfr_add_d, value, value, at.bias);
  }
  return lp_norm_radius(
      &rows->rule, &row->bound,
      (lp_row_element){distance, 0, fabs(at.weight), fabs(at.bias), fabs(at.upstream)});
}
