/* The plain definitions of softmax, the norms and their gradients. Sums are exact, and each formula
 * ends in one division, so that ties and zeros come out as they truly are. */
#include "rows.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

enum { EXP_BITS = 128, ROOT_BITS = 1024 };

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

typedef struct operands {
  double x, weight, bias, upstream;
} operands;

static operands operands_at(const lp_rows *rows, int64_t row, int64_t place) {
  double values[LP_ROW_TENSORS];
  for (int tensor = 0; tensor < LP_ROW_TENSORS; tensor++) {
    const struct lp_row_tensor *laid = &rows->tensors[tensor];
    values[tensor] = tensor == LP_ROW_WEIGHT;
    if (!laid->starts.format)
      continue;
    int64_t position = lp_view_position(&laid->starts, row) + place * laid->stride;
    values[tensor] =
        lp_format_to_double(laid->starts.format, lp_view_code_at(&laid->starts, position));
  }
  return (operands){values[0], values[1], values[2], values[3]};
}

static double magnitude(mpfr_srcptr value) { return fabs(mpfr_get_d(value, MPFR_RNDN)); }

static void keep(lp_exact_row *row, int which, mpfr_srcptr value) {
  mpfr_set_prec(row->totals[which], lp_max(mpfr_min_prec(value), MPFR_PREC_MIN));
  mpfr_set(row->totals[which], value, MPFR_RNDZ);
}

static void set_difference(mpfr_ptr difference, double a, double b) {
  mpfr_set_d(difference, a, MPFR_RNDZ);
  mpfr_sub_d(difference, difference, b, MPFR_RNDZ);
}

/* ---- Softmax ---- */

/* Past MPFR's range this stays above zero, with room for what is multiplied by it. */
static void set_exponential(mpfr_ptr e, double x, double top) {
  enum { LEAST_ARGUMENT = -100000 };
  WIDE(z);
  set_difference(z, x, top);
  if (mpfr_number_p(z) && mpfr_cmp_si(z, LEAST_ARGUMENT) < 0)
    mpfr_set_si(z, LEAST_ARGUMENT, MPFR_RNDZ);
  /* e - 1 keeps what a tiny z adds. */
  NUMBER(rounded, EXP_BITS);
  const bool is_tiny = top - x < 0x1p-10;
  (is_tiny ? mpfr_expm1 : mpfr_exp)(rounded, z, MPFR_RNDN);
  mpfr_add_ui(e, rounded, is_tiny, MPFR_RNDZ);
}

static void add_up_softmax(const lp_rows *rows, int64_t index, lp_exact_row *row) {
  lp_row_measures *measures = &row->measures;
  measures->center = -INFINITY;
  for (int64_t i = 0; i < rows->length; i++) {
    const operands at = operands_at(rows, index, i);
    row->pivot = at.x > measures->center ? at.upstream : row->pivot;
    measures->center = fmax(measures->center, at.x);
    row->has_nan |= isnan(at.x) || isnan(at.upstream);
  }
  WIDE(sum);
  WIDE(upstream);
  WIDE(moment);
  WIDE(e);
  WIDE(term);
  for (int64_t i = 0; i < rows->length; i++) {
    const operands at = operands_at(rows, index, i);
    set_exponential(e, at.x, measures->center);
    TO_ODD(mpfr_add, sum, sum, e);
    measures->live += at.x > -INFINITY;
    measures->tops += at.x == measures->center;
    if (!rows->plan->is_gradient)
      continue;
    mpfr_add_d(upstream, upstream, at.upstream, MPFR_RNDZ);
    set_difference(term, at.upstream, row->pivot);
    mpfr_mul(term, term, e, MPFR_RNDZ);
    TO_ODD(mpfr_add, moment, moment, term);
    const double weighted = fabs(at.upstream) * magnitude(e);
    measures->upstream += fabs(at.upstream);
    measures->moment += weighted;
    measures->far_moment += weighted > 0 ? weighted * (measures->center - at.x) : 0;
  }
  measures->divisor = magnitude(sum);
  measures->moment /= measures->divisor;
  measures->far_moment /= measures->divisor;
  keep(row, SUM, sum);
  keep(row, UPSTREAM, upstream);
  keep(row, MOMENT, moment);
  TO_ODD(mpfr_sqr, term, row->totals[SUM]);
  keep(row, SQUARE, term);
  NUMBER(logarithm, EXP_BITS);
  mpfr_sub_ui(term, sum, 1, MPFR_RNDZ);
  mpfr_log1p(logarithm, term, MPFR_RNDN);
  keep(row, ROOT, logarithm);
}

/* Sets the exact value, and returns the bound. */
static double softmax_element(const lp_rows *rows, const lp_exact_row *row, operands at,
                              mpfr_ptr value) {
  const lp_row_kind kind = rows->rule.kind;
  const double top = row->measures.center;
  WIDE(e);
  WIDE(term);
  if (kind != LP_LOG_SOFTMAX)
    set_exponential(e, at.x, top);
  const double share = magnitude(e) / row->measures.divisor;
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
    TO_ODD(mpfr_mul_d, term, row->totals[SUM], at.upstream);
    TO_ODD(mpfr_sub, term, term, e);
    TO_ODD(mpfr_div, value, term, row->totals[SUM]);
  }
  /* In f64 a distance may overflow, and is then no mask. */
  const double distance = at.x == -INFINITY ? INFINITY : fmin(top - at.x, DBL_MAX);
  return lp_softmax_radius(&rows->rule, kind, &row->bound,
                           (lp_row_element){distance, share, .upstream = fabs(at.upstream)});
}

/* ---- Norms ---- */

/* Sets N, and returns |c|. */
static double set_centered(mpfr_ptr centered, const lp_rows *rows, const lp_exact_row *row,
                           double x) {
  mpfr_set_d(centered, x, MPFR_RNDZ);
  mpfr_mul_ui(centered, centered, rows->length, MPFR_RNDZ);
  mpfr_sub(centered, centered, row->totals[SUM], MPFR_RNDZ);
  return magnitude(centered) / (double)rows->length;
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
    const double x = operands_at(rows, index, i).x;
    row->has_nan |= isnan(x);
    mpfr_add_d(sum, sum, rows->rule.is_centered ? x : 0, MPFR_RNDZ);
    set_product(narrow, x, x);
    mpfr_add(square, square, narrow, MPFR_RNDZ);
  }
  keep(row, SUM, sum);
  row->measures.center = magnitude(sum) / (double)n;

  mpfr_mul_ui(square, square, n, MPFR_RNDZ);
  mpfr_sqr(term, row->totals[SUM], MPFR_RNDZ);
  mpfr_sub(square, square, term, MPFR_RNDZ);
  mpfr_sqrt(narrow, square, MPFR_RNDN);
  row->measures.deviation = magnitude(narrow) / (double)n;

  set_product(narrow, rows->rule.eps, (double)n);
  mpfr_mul_ui(narrow, narrow, n, MPFR_RNDZ);
  mpfr_add(square, square, narrow, MPFR_RNDZ);
  keep(row, SQUARE, square);
  NUMBER(root, ROOT_BITS);
  TO_ODD(mpfr_sqrt, root, row->totals[SQUARE]);
  keep(row, ROOT, root);
  row->measures.divisor = magnitude(root) / (double)n;
}

static void add_up_norm_gradient(const lp_rows *rows, int64_t index, lp_exact_row *row) {
  lp_row_measures *measures = &row->measures;
  WIDE(upstream);
  WIDE(moment);
  WIDE(term);
  NUMBER(h, 128);
  for (int64_t i = 0; i < rows->length; i++) {
    const operands at = operands_at(rows, index, i);
    row->has_nan |= isnan(at.upstream) || isnan(at.weight);
    set_product(h, at.upstream, at.weight);
    if (rows->rule.is_centered)
      mpfr_add(upstream, upstream, h, MPFR_RNDZ);
    measures->upstream += magnitude(h);
    measures->moment += magnitude(h) * set_centered(term, rows, row, at.x);
    measures->greatest_factor =
        fmax(measures->greatest_factor, fmax(fabs(at.upstream), fabs(at.weight)));
    mpfr_mul(term, term, h, MPFR_RNDZ);
    mpfr_add(moment, moment, term, MPFR_RNDZ);
  }
  keep(row, UPSTREAM, upstream);
  keep(row, MOMENT, moment);
}

/* Sets the exact value, or one row's term of a weight's gradient, and returns its bound. */
static double norm_element(const lp_rows *rows, const lp_exact_row *row, operands at,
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
      &rows->rule, kind, &row->bound,
      (lp_row_element){distance, 0, fabs(at.weight), fabs(at.bias), fabs(at.upstream)});
}

/* ---- Rows, remembered ---- */

static lp_exact_row *add_up(const lp_rows *rows, int64_t index) {
  lp_exact_row *row = calloc(1, sizeof *row);
  for (int i = 0; i < TOTALS; i++)
    mpfr_init2(row->totals[i], MPFR_PREC_MIN);
  (lp_is_softmax(rows->rule.kind) ? add_up_softmax : add_up_norm)(rows, index, row);
  if (rows->rule.kind == LP_NORM_GRADIENT)
    add_up_norm_gradient(rows, index, row);
  row->bound = lp_row_bound_of(&rows->rule, &row->measures);
  return row;
}

static void discard(lp_exact_row *row) {
  for (int i = 0; row && i < TOTALS; i++)
    mpfr_clear(row->totals[i]);
  free(row);
}

void lp_rows_forget(const lp_rows *rows, int64_t first, int64_t count) {
  for (int64_t index = first; index < first + count; index++)
    if (rows->remembered[index]) {
      discard(rows->remembered[index]);
      rows->remembered[index] = NULL;
    }
}

typedef struct outcome {
  double radius;
  bool reads_nan;
  bool is_masked;
} outcome;

static outcome evaluate(const lp_rows *rows, int64_t index, int64_t place, mpfr_ptr value) {
  lp_exact_row **slot = rows->remembered ? &rows->remembered[index] : NULL;
  lp_exact_row *known = slot ? __atomic_load_n(slot, __ATOMIC_ACQUIRE) : NULL;
  lp_exact_row *row = known ? known : add_up(rows, index);

  const operands at = operands_at(rows, index, place);
  const bool is_softmax = lp_is_softmax(rows->rule.kind);
  const outcome found = {
      .radius = (is_softmax ? softmax_element : norm_element)(rows, row, at, value),
      .reads_nan = row->has_nan || isnan(at.weight) || isnan(at.bias) || isnan(at.upstream),
      .is_masked = is_softmax && at.x == -INFINITY};

  if (!known && !(slot && __atomic_compare_exchange_n(slot, &known, row, false, __ATOMIC_ACQ_REL,
                                                      __ATOMIC_ACQUIRE)))
    discard(row);
  return found;
}

static outcome find_exact(const lp_rows *rows, int64_t index, mpfr_ptr value) {
  if (rows->rule.kind != LP_WEIGHT_GRADIENT)
    return evaluate(rows, lp_rows_row_of(rows, index), index / rows->spacing % rows->length, value);
  WIDE(sum);
  outcome total = {0};
  for (int64_t row = 0; row < rows->count; row++) {
    const outcome term = evaluate(rows, row, index, value);
    TO_ODD(mpfr_add, sum, sum, value);
    total.radius += term.radius;
    total.reads_nan |= term.reads_nan;
  }
  TO_ODD(mpfr_set, value, sum);
  return total;
}

/* ---- Verdicts ---- */

static void allow_within(const lp_plan *plan, mpfr_srcptr value, double radius,
                         lp_allowed *allowed) {
  NUMBER(low, LP_WORKING_BITS);
  NUMBER(high, LP_WORKING_BITS);
  mpfr_sub_d(low, value, radius, MPFR_RNDD);
  mpfr_add_d(high, value, radius, MPFR_RNDU);
  lp_plain_allow(plan, low, high, allowed);
  lp_allowed_ignore_zero_sign(allowed);
}

void lp_plain_row_element(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                          lp_derivation *derivation) {
  lp_rows own;
  if (!plan->memo)
    lp_rows_start(&own, plan);
  const lp_rows *rows = plan->memo ? plan->memo : &own;
  NUMBER(value, LP_WORKING_BITS);
  const outcome found = find_exact(rows, index, value);
  if (mpfr_zero_p(value))
    mpfr_set_zero(value, 1);
  lp_derivation_set_exact(derivation, value);

  uint64_t code = 0;
  const bool determined = lp_plain_round(plan, value, &code);
  const bool is_zero = lp_format_decode(plan->result.format, code).class == LP_ZERO;
  lp_allowed_start(allowed, plan->result.format);
  lp_allowed_set_canonical(allowed, determined, is_zero ? 0 : code);
  allowed->is_rounded = found.radius > 0;
  if (found.reads_nan && !found.is_masked)
    return;
  if (!determined || mpfr_nan_p(value) || !(found.radius < INFINITY)) {
    allowed->is_undetermined = true;
    return;
  }
  allow_within(plan, value, found.radius, allowed);
  if (derivation && found.radius > 0)
    snprintf(derivation->rule, sizeof derivation->rule,
             "rows of %" PRId64 ", which a stable evaluation gets to within %.3g", rows->length,
             found.radius);
}
