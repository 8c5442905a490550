/* Right kernels that sum in other ways than the cpu back end does. */
#include "mechanisms.h"
#include "rows.h"

enum { LANES = 32, PIECES = 4 };

static double sum_reversed(const lp_terms *terms) {
  return lp_terms_sum(terms, terms->count - 1, -1, -1);
}

static double sum_halves(const lp_terms *terms, int64_t first, int64_t end) {
  if (end - first < 2)
    return lp_terms_sum(terms, first, end, 1);
  int64_t middle = first + (end - first) / 2;
  return lp_terms_round(terms, sum_halves(terms, first, middle) + sum_halves(terms, middle, end));
}

static double sum_pairwise(const lp_terms *terms) { return sum_halves(terms, 0, terms->count); }

static double sum_in_lanes(const lp_terms *terms) {
  double sum = 0;
  for (int lane = 0; lane < LANES && lane < terms->count; lane++)
    sum = lp_terms_round(terms, sum + lp_terms_sum(terms, lane, terms->count, LANES));
  return sum;
}

static double sum_in_pieces(const lp_terms *terms) {
  double sum = 0;
  for (int64_t piece = 0, count = terms->count; piece < PIECES; piece++) {
    double part = lp_terms_sum(terms, count * piece / PIECES, count * (piece + 1) / PIECES, 1);
    sum = lp_terms_round(terms, sum + part);
  }
  return sum;
}

static double sum_unfused(const lp_terms *terms) {
  double sum = 0;
  for (int64_t i = 0; i < terms->count; i++)
    sum = lp_terms_round(terms, sum + lp_terms_round(terms, terms->a[i] * terms->b[i]));
  return sum;
}

static double sum_in_f64(const lp_terms *terms) {
  lp_terms wide = *terms;
  wide.is_wide = true;
  return lp_terms_sum(&wide, 0, wide.count, 1);
}

static bool sums_floats(const lp_task *task) {
  return task->kind != LP_TASK_MAP && task->slots[LP_X].format.kind == LP_FLOAT;
}

static bool fits_f32(const lp_task *task) { return task->slots[LP_X].format.bits <= 32; }

const lp_variant lp_orders[] = {
    {"sequential", .when = sums_floats},
    {"reversed", .when = sums_floats, .sum = sum_reversed},
    {"pairwise", .when = sums_floats, .sum = sum_pairwise},
    {"lanes", .when = sums_floats, .sum = sum_in_lanes},
    {"split-k", .when = sums_floats, .sum = sum_in_pieces},
    {"unfused", .when = sums_floats, .sum = sum_unfused},
    {"f64", .when = sums_floats, .sum = sum_in_f64, LP_RECIPE(.is_wide = true)},
    {"reciprocal-mean", "mean mean'", .when = fits_f32, .divide = lp_divide_by_reciprocal},
    {0},
};
