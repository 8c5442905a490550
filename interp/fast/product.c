/* Large matrix products through f64 GEMM: for the sums, and for their magnitudes. */
#include "fast.h"
#include "scaled.h"

#include <cblas.h>
#include <stdlib.h>

enum { BLOCK = 256, LEAST_BLOCK_AREA = 256, LEAST_TERMS = 4 };

/* Each plane is one GEMM, of what the factors are or may become. A signed plane and the plane of
 * its magnitudes together give the totals of each sign. */
enum { VALUES, WEIGHTS, SIGNED_WEIGHTS, LEAST, SIGNED_LEAST, GREATEST, SIGNED_GREATEST, PLANES };

/* Rows of the first factor or columns of the second, for some of the terms. Stored term by term. */
typedef struct panel {
  int64_t first_line;
  int width;
  lp_view view;
  double *planes[PLANES];
  double grains[BLOCK];
} panel;

typedef struct block {
  int plane_count;
  panel panels[2];
  double *sums[PLANES];
} block;

static int count_planes(const lp_sum_rule *rule) {
  if (rule->is_shifted)
    return PLANES;
  return lp_plan_declares(rule->plan, LP_ANY_ROUNDING) ? SIGNED_WEIGHTS + 1 : WEIGHTS + 1;
}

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

/* Multiplies one term of each line by its scale, which is exact. */
LP_INLINE void scale_term(panel *of, bool is_shifted, int at, const double *restrict scales) {
  static const int planes[] = {VALUES, WEIGHTS, LEAST, GREATEST};
  for (int plane = 0; plane < (is_shifted ? 4 : 2); plane++) {
    double *restrict values = of->planes[planes[plane]] + at;
    for (int i = 0; i < of->width; i++)
      values[i] *= plane == 0 ? scales[i] : fabs(scales[i]);
  }
}

LP_CLONES static void pack(const lp_sum_rule *rule, block *work, int factor, int64_t first_term,
                           int depth) {
  const lp_plan *plan = rule->plan;
  panel *to = &work->panels[factor];
  const int width = to->width, count = depth * width;
  const bool is_shifted = work->plane_count == PLANES;
  double *values = to->planes[VALUES];
  for (int at = 0; at < count; at += LP_TILE) {
    int length = (int)lp_min(count - at, LP_TILE);
    lp_tile_read(&to->view, first_term * width + at, length, values + at);
    if (is_shifted)
      lp_bound_factor(plan, factor, length, values + at, to->planes[LEAST] + at,
                      to->planes[GREATEST] + at);
  }
  const double least_normal = lp_raising_threshold(plan, factor);
  const double *greatest = is_shifted ? to->planes[GREATEST] : values;
  double *weights = to->planes[WEIGHTS], *restrict grains = to->grains;
  _Alignas(64) double scales[BLOCK];
  for (int64_t term = first_term, at = 0; at < count; term++, at += width) {
    for (int i = 0; i < width; i++)
      weights[at + i] = fabs(lp_raised(greatest[at + i], least_normal));
    if (plan->scaling.has_scales) {
      if (at == 0 || term % plan->scaling.blocks[factor].lengths[!factor] == 0)
        lp_scaled_load(rule, factor, to->first_line, term, false, width, scales);
      scale_term(to, is_shifted, (int)at, scales);
    }
    for (int i = 0; i < width; i++) {
      double grain = lp_grain_of(values[at + i]);
      grains[i] = grain < grains[i] ? grain : grains[i];
    }
  }
  for (int plane = SIGNED_WEIGHTS; plane < work->plane_count; plane += 2) {
    const double *magnitudes = to->planes[plane - 1];
    double *signed_values = to->planes[plane];
    for (int i = 0; i < count; i++)
      signed_values[i] = copysign(magnitudes[i], values[i]);
  }
}

static void multiply(const block *of, int plane, int depth, bool is_first) {
  const panel *rows = &of->panels[0], *columns = &of->panels[1];
  cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, rows->width, columns->width, depth, 1,
              rows->planes[plane], rows->width, columns->planes[plane], columns->width,
              is_first ? 0 : 1, of->sums[plane], columns->width);
}

/* Nothing rounds while S is under 2^51 grains, and otherwise products and sums err by under
 * n*S*2^-52 in any order. The totals of each sign are exact wherever rule 1 could hold. */
LP_CLONES static void read_row(const lp_plan *plan, const block *from, int row,
                               lp_sums *restrict to) {
  const int width = from->panels[1].width;
  const bool is_shifted = from->plane_count == PLANES;
  const double *sums[PLANES];
  for (int plane = 0; plane < PLANES; plane++)
    sums[plane] = from->sums[plane < from->plane_count ? plane : VALUES] + row * width;
  const double row_grain = from->panels[0].grains[row];
  /* A shift takes in five sums, four of them halved. */
  const double relative_error = (double)plan->term_count * (is_shifted ? 0x1p-49 : 0x1p-52);
  for (int i = 0; i < width; i++) {
    double weight = sums[WEIGHTS][i];
    to->grain[i] = row_grain * from->panels[1].grains[i];
    to->high[i] = sums[VALUES][i];
    to->low[i] = 0;
    to->error[i] = weight < to->grain[i] * 0x1p51 ? 0 : weight * relative_error;
    to->positive[i] = (weight + sums[SIGNED_WEIGHTS][i]) / 2;
    to->negative[i] = (weight - sums[SIGNED_WEIGHTS][i]) / 2;
  }
  for (int i = 0; i < (is_shifted ? width : 0); i++) {
    double spread = (sums[GREATEST][i] - sums[LEAST][i]) / 2;
    double drift = (sums[SIGNED_GREATEST][i] + sums[SIGNED_LEAST][i]) / 2 - sums[VALUES][i];
    to->below[i] = spread - drift;
    to->above[i] = spread + drift;
  }
}

static void compute_block(const lp_sum_rule *rule, block *work, int64_t first, int height,
                          int width, lp_sink sink) {
  const lp_plan *plan = rule->plan;
  aim(&work->panels[0], &plan->factors[0], first, height, plan->columns);
  aim(&work->panels[1], &plan->factors[1], first, width, 1);
  work->panels[0].first_line = first / plan->columns;
  work->panels[1].first_line = first % plan->columns;
  for (int64_t term = 0; term < plan->term_count; term += BLOCK) {
    int depth = (int)lp_min(plan->term_count - term, BLOCK);
    pack(rule, work, 0, term, depth);
    pack(rule, work, 1, term, depth);
    for (int plane = 0; plane < work->plane_count; plane++)
      multiply(work, plane, depth, term == 0);
  }

  lp_sums sums;
  lp_tile tile;
  sums.rule = rule;
  for (int row = 0; row < height; row++) {
    lp_tile_start(&tile, first + row * plan->columns, width, &sums);
    read_row(plan, work, row, &sums);
    if (rule->scaled)
      lp_scaled_finish(&sums, tile.first, width);
    lp_sums_round(&sums, width, tile.codes, tile.marks);
    for (int i = 0; i < width; i++)
      if (tile.marks[i] & LP_MARK_UNPROVEN)
        tile.marks[i] = lp_fast_sum_one(rule, tile.first + i, &tile.codes[i]);
    sink.take(sink.context, &tile);
  }
}

static bool is_suitable(const lp_plan *plan) {
  if (plan->is_integer || plan->columns < 8 || plan->rows * plan->columns < LEAST_BLOCK_AREA ||
      plan->term_count < LEAST_TERMS || lp_plan_narrows_products(plan))
    return false;
  /* f32's 24 bits and exponents, twice over, fit f64. An f64 result needs finer sums. */
  return plan->factors[0].tensor->format.bits <= 32 && plan->factors[1].tensor->format.bits <= 32 &&
         plan->result.format->bits <= 32;
}

bool lp_fast_product(const lp_plan *plan, lp_sink sink) {
  if (!is_suitable(plan))
    return false;
  lp_sum_rule rule = lp_sum_rule_of(plan);
  lp_scaled scaled;
  lp_scaled_open(&scaled, &rule);
  int64_t rows = plan->rows, columns = plan->columns;
  int64_t batches = plan->result.count / (rows * columns);
  int64_t side = lp_min(lp_max(lp_max(rows, columns), plan->term_count), BLOCK);
  size_t area = side * side;

#pragma omp parallel if (plan->result.count >= LP_PARALLEL_WORK * 16 / plan->term_count)
  {
    block work = {.plane_count = count_planes(&rule)};
    double *memory = malloc(3 * area * work.plane_count * sizeof *memory);
    for (int plane = 0; plane < work.plane_count; plane++) {
      work.sums[plane] = memory + 3 * area * plane;
      work.panels[0].planes[plane] = work.sums[plane] + area;
      work.panels[1].planes[plane] = work.sums[plane] + 2 * area;
    }
#pragma omp for collapse(3) schedule(dynamic)
    for (int64_t batch = 0; batch < batches; batch++)
      for (int64_t row = 0; row < rows; row += BLOCK)
        for (int64_t column = 0; column < columns; column += BLOCK)
          compute_block(&rule, &work, (batch * rows + row) * columns + column,
                        (int)lp_min(rows - row, BLOCK), (int)lp_min(columns - column, BLOCK), sink);
    free(memory);
  }
  lp_scaled_close(&scaled);
  return true;
}
