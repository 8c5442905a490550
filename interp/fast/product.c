/* Large matrix products through f64 GEMM: one for the sums, and one for their magnitudes. */
#include "fast.h"

#include <cblas.h>
#include <stdlib.h>

enum { BLOCK = 256, LEAST_BLOCK_AREA = 256, LEAST_TERMS = 4 };

/* Rows of the first factor or columns of the second, for some of the terms. Stored term by term. */
typedef struct panel {
  int width;
  lp_view view;
  double *values, *raised, *magnitudes;
  double grains[BLOCK];
} panel;

typedef struct block {
  panel rows, columns;
  double *sums, *raised_sums, *magnitudes;
} block;

static bool raises(const lp_plan *plan) { return plan->arithmetic.departures & LP_ANY_ROUNDING; }

/* `step` is how far apart two of the panel's lines are among the result's elements. */
static void aim(panel *at, const lp_factor *factor, int64_t first, int width, int64_t step) {
  at->width = width;
  at->view = factor->by_term;
  at->view.offset = lp_view_position(&factor->by_result, first);
  if (width > 1)
    lp_view_append(&at->view, width,
                   lp_view_position(&factor->by_result, first + step) - at->view.offset);
  for (int i = 0; i < width; i++)
    at->grains[i] = INFINITY;
}

LP_CLONES static void pack(panel *to, int64_t first_term, int depth, double least_normal) {
  const int width = to->width, count = depth * width;
  for (int at = 0; at < count; at += LP_TILE) {
    _Alignas(64) uint64_t codes[LP_TILE];
    int length = (int)lp_min(count - at, LP_TILE);
    lp_view_load(&to->view, first_term * width + at, length, codes);
    lp_tile_decode(to->view.format, length, codes, to->values + at);
  }
  const double *restrict values = to->values;
  double *restrict magnitudes = to->magnitudes, *restrict grains = to->grains;
  for (int at = 0; at < count; at += width)
    for (int i = 0; i < width; i++) {
      double grain = lp_grain_of(values[at + i]);
      grains[i] = grain < grains[i] ? grain : grains[i];
      magnitudes[at + i] = fabs(lp_raised(values[at + i], least_normal));
    }
  for (int i = 0; least_normal && i < count; i++)
    to->raised[i] = copysign(magnitudes[i], values[i]);
}

static void multiply(const block *of, const double *rows, const double *columns, int depth,
                     bool is_first, double *sums) {
  int height = of->rows.width, width = of->columns.width;
  cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, height, width, depth, 1, rows, height,
              columns, width, is_first ? 0 : 1, sums, width);
}

/* Products are exact, so only sums round: not at all while S is under 2^53 grains, and otherwise
 * by under n*S*2^-52 in any order. The totals of each sign are exact wherever rule 1 could hold. */
LP_CLONES static void read_row(const lp_plan *plan, const block *from, int row,
                               lp_sums *restrict to) {
  const int width = from->columns.width;
  const double *sums = from->sums + row * width, *magnitudes = from->magnitudes + row * width;
  const double *raised = raises(plan) ? from->raised_sums + row * width : sums;
  const double row_grain = from->rows.grains[row];
  const double relative_error = (double)plan->term_count * 0x1p-52;
  for (int i = 0; i < width; i++) {
    to->grain[i] = row_grain * from->columns.grains[i];
    to->high[i] = sums[i];
    to->low[i] = 0;
    to->error[i] = magnitudes[i] < to->grain[i] * 0x1p52 ? 0 : magnitudes[i] * relative_error;
    to->positive[i] = (magnitudes[i] + raised[i]) / 2;
    to->negative[i] = (magnitudes[i] - raised[i]) / 2;
  }
}

static void compute_block(const lp_sum_rule *rule, block *work, int64_t first, int height,
                          int width, lp_sink sink) {
  const lp_plan *plan = rule->plan;
  panel *rows = &work->rows, *columns = &work->columns;
  aim(rows, &plan->factors[0], first, height, plan->columns);
  aim(columns, &plan->factors[1], first, width, 1);
  for (int64_t term = 0; term < plan->term_count; term += BLOCK) {
    int depth = (int)lp_min(plan->term_count - term, BLOCK);
    pack(rows, term, depth, lp_raising_threshold(plan, 0));
    pack(columns, term, depth, lp_raising_threshold(plan, 1));
    multiply(work, rows->values, columns->values, depth, term == 0, work->sums);
    multiply(work, rows->magnitudes, columns->magnitudes, depth, term == 0, work->magnitudes);
    if (raises(plan))
      multiply(work, rows->raised, columns->raised, depth, term == 0, work->raised_sums);
  }

  lp_sums sums;
  lp_tile tile;
  sums.rule = rule;
  tile.sums = &sums;
  tile.count = width;
  for (int row = 0; row < height; row++) {
    tile.first = first + row * plan->columns;
    read_row(plan, work, row, &sums);
    lp_sums_round(&sums, width, tile.codes, tile.marks);
    sink.take(sink.context, &tile);
  }
}

static bool is_suitable(const lp_plan *plan) {
  if (plan->is_integer || plan->columns < 8 || plan->rows * plan->columns < LEAST_BLOCK_AREA ||
      plan->term_count < LEAST_TERMS)
    return false;
  /* f32's 24 bits and exponents, twice over, fit f64. An f64 result would need more than its sums.
   */
  return plan->factors[0].tensor->format.bits <= 32 && plan->factors[1].tensor->format.bits <= 32 &&
         plan->result.format->bits <= 32;
}

bool lp_fast_product(const lp_plan *plan, lp_sink sink) {
  if (!is_suitable(plan))
    return false;
  lp_sum_rule rule = lp_sum_rule_of(plan);
  int64_t rows = plan->rows, columns = plan->columns;
  int64_t batches = plan->result.count / (rows * columns);
  int64_t side = lp_min(lp_max(lp_max(rows, columns), plan->term_count), BLOCK);
  size_t area = side * side;

#pragma omp parallel if (plan->result.count >= LP_PARALLEL_WORK * 16 / plan->term_count)
  {
    double *memory = malloc(9 * area * sizeof *memory);
    block work;
    double **parts[] = {&work.rows.values,    &work.rows.raised,    &work.rows.magnitudes,
                        &work.columns.values, &work.columns.raised, &work.columns.magnitudes,
                        &work.sums,           &work.raised_sums,    &work.magnitudes};
    for (size_t i = 0; i < 9; i++)
      *parts[i] = memory + i * area;
#pragma omp for collapse(3) schedule(dynamic)
    for (int64_t batch = 0; batch < batches; batch++)
      for (int64_t row = 0; row < rows; row += BLOCK)
        for (int64_t column = 0; column < columns; column += BLOCK)
          compute_block(&rule, &work, (batch * rows + row) * columns + column,
                        (int)lp_min(rows - row, BLOCK), (int)lp_min(columns - column, BLOCK), sink);
    free(memory);
  }
  return true;
}
