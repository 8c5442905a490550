/* Multiplies panels plane by plane, and bounds the errors of the sums. */
#include "block.h"

#include "integer_sums.h"
#include "narrowing.h"

#include <stdlib.h>
#include <string.h>

enum { SIGNED_TERMS = 256 };

static int count_planes(const lp_sum_rule *rule) {
  if (rule->plan->is_integer)
    return lp_sums_need_estimates(rule->plan) ? LP_SIGNED_WEIGHTS + 1 : LP_VALUES + 1;
  if (rule->is_shifted)
    return LP_PLANES;
  return lp_plan_declares(rule->plan, LP_ANY_ROUNDING) ? LP_SIGNED_WEIGHTS + 1 : LP_WEIGHTS + 1;
}

static size_t padded(int lines) { return lines + (-lines & (LP_STRIP - 1)); }

size_t lp_block_bytes(const lp_sum_rule *rule, lp_block_size size) {
  const size_t height = padded(size.height), width = padded(size.width);
  const size_t planes = count_planes(rule);
  return ((planes + 2) * height * width + planes * (height + width) * size.depth) * sizeof(double);
}

void lp_block_open(lp_block *block, const lp_sum_rule *rule, lp_block_size size) {
  const size_t height = padded(size.height), width = padded(size.width);
  block->rule = rule;
  block->depth = size.depth;
  block->stride = (int)width;
  /* aligned_alloc would fragment the heap, and so keep touching fresh pages. */
  block->memory = malloc(lp_block_bytes(rule, size) + 64);
  double *next = (double *)((char *)block->memory + (-(uintptr_t)block->memory & 63));
  const int planes = count_planes(rule);
  /* Long sums go without signed weights until a block needs them. */
  block->has_signs = planes != LP_SIGNED_WEIGHTS + 1 || rule->plan->term_count < SIGNED_TERMS ||
                     rule->plan->is_integer || rule->plan->arithmetic.largest < 0x1p127;
  block->plane_count = planes - !block->has_signs;
  for (int plane = 0; plane < planes; plane++)
    for (int side = 0; side < 2; side++) {
      block->panels[side].planes[plane] = next;
      next += (side ? width : height) * size.depth;
    }
  for (int plane = 0; plane < LP_BLOCK_SUMS; plane++) {
    const bool is_own = plane < planes || plane >= LP_FINE_HIGH;
    block->sums[plane] = is_own ? next : block->sums[LP_VALUES];
    next += is_own ? height * width : 0;
  }
}

void lp_block_close(lp_block *block) { free(block->memory); }

/* ---- Adding up ---- */

/* Where a patch lies in its block, and which terms it sums. */
typedef struct place {
  int row, column, width, depth;
  bool is_first;
} place;

LP_INLINE lp_strips strips_at(const lp_block *block, int plane, place at) {
  return (lp_strips){block->panels[0].planes[plane] + at.row * at.depth,
                     block->panels[1].planes[plane] + at.column * at.depth, at.depth, at.width};
}

LP_INLINE double *sums_at(const lp_block *block, int plane, place at, int row) {
  return block->sums[plane] + (at.row + row) * block->stride + at.column;
}

LP_INLINE void add_patch(const lp_block *block, int plane, place at, const lp_patch *patch) {
  for (int row = 0; row < LP_STRIP; row++) {
    double *restrict sums = sums_at(block, plane, at, row);
#pragma omp simd
    for (int i = 0; i < at.width; i++)
      // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the multiplication filled it
      sums[i] = at.is_first ? patch->at[row][i] : sums[i] + patch->at[row][i];
  }
}

/* Fine sums make NaN of an infinity, so those that are not finite are found in f64. */
LP_INLINE void keep_specials(lp_strips of, const lp_patch *weights, lp_patch *values) {
  uint64_t has_special = 0;
  for (int row = 0; row < LP_STRIP; row++)
    for (int i = 0; i < of.width; i++)
      has_special |= lp_ones_if(!(weights->at[row][i] < INFINITY));
  if (!has_special)
    return;
  lp_patch coarse;
  lp_strips_multiply(of, &coarse);
  for (int row = 0; row < LP_STRIP; row++)
    for (int i = 0; i < of.width; i++)
      values->at[row][i] = weights->at[row][i] < INFINITY ? values->at[row][i] : coarse.at[row][i];
}

/* Also leaves the sums, rounded to f64, in `values`. */
LP_INLINE void add_finely(const lp_block *block, place at, const lp_patch *weights,
                          lp_patch *values) {
  lp_patch rests;
  lp_strips_multiply_finely(strips_at(block, LP_VALUES, at), weights, values, &rests);
  keep_specials(strips_at(block, LP_VALUES, at), weights, values);
  for (int row = 0; row < LP_STRIP; row++) {
    double *restrict high = sums_at(block, LP_FINE_HIGH, at, row);
    double *restrict low = sums_at(block, LP_FINE_LOW, at, row);
#pragma omp simd
    for (int i = 0; i < at.width; i++) {
      double error;
      // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the multiplication filled it
      high[i] = lp_two_sum(at.is_first ? 0 : high[i], values->at[row][i], &error);
      low[i] = (at.is_first ? 0 : low[i]) + (error + rests.at[row][i]);
      values->at[row][i] += rests.at[row][i];
    }
  }
}

LP_INLINE void multiply_values(const lp_block *block, place at, const lp_patch *weights,
                               lp_patch *values) {
  if (block->is_fine)
    add_finely(block, at, weights, values);
  else
    lp_strips_multiply(strips_at(block, LP_VALUES, at), values);
}

LP_INLINE void multiply_wrapping(const lp_block *block, place at) {
  lp_patch patch;
  lp_strips_multiply_wrapping(strips_at(block, LP_VALUES, at), &patch);
  for (int row = 0; row < LP_STRIP; row++) {
    double *restrict sums = sums_at(block, LP_VALUES, at, row);
#pragma omp simd
    for (int i = 0; i < at.width; i++)
      sums[i] =
          lp_from_bits(lp_to_bits(patch.at[row][i]) + (at.is_first ? 0 : lp_to_bits(sums[i])));
  }
  for (int plane = LP_WEIGHTS; plane < block->plane_count; plane++) {
    lp_strips_multiply(strips_at(block, plane, at), &patch);
    add_patch(block, plane, at, &patch);
  }
}

LP_INLINE void multiply_narrowing(const lp_block *block, place at, bool is_moved) {
  lp_strips strips[LP_PLANES];
  lp_patch patches[LP_PLANES];
  for (int plane = 0; plane < LP_PLANES; plane++)
    strips[plane] = strips_at(block, plane, at);
  lp_narrowing_multiply(block->rule->plan, strips, is_moved, patches);
  multiply_values(block, at, &patches[LP_WEIGHTS], &patches[LP_VALUES]);
  for (int plane = 0; plane < LP_PLANES; plane++)
    add_patch(block, plane, at, &patches[plane]);
}

LP_INLINE void multiply_patch(lp_block *block, place at) {
  if (block->panels[0].wraps) {
    multiply_wrapping(block, at);
    return;
  }
  unsigned distinct = 0;
  if (block->plane_count > LP_TWIN) {
    const unsigned char *columns = block->panels[1].distinct + at.column / LP_STRIP;
    distinct = block->panels[0].distinct[at.row / LP_STRIP] | columns[0] |
               columns[at.width / LP_STRIP - 1];
  }
  block->is_moved |= distinct >> LP_GREATEST;
  if (block->rule->is_shifted && lp_plan_narrows_products(block->rule->plan)) {
    multiply_narrowing(block, at, distinct >> LP_GREATEST);
    return;
  }

  lp_patch patches[LP_TWIN]; /* the latest signed plane, and the latest of magnitudes */
  if (block->plane_count > LP_WEIGHTS)
    lp_strips_multiply(strips_at(block, LP_WEIGHTS, at), &patches[LP_WEIGHTS]);
  multiply_values(block, at, &patches[LP_WEIGHTS], &patches[LP_VALUES]);
  for (int plane = 0; plane < block->plane_count; plane++) {
    if (distinct >> plane & 1)
      lp_strips_multiply(strips_at(block, plane, at), &patches[plane % LP_TWIN]);
    add_patch(block, plane, at, &patches[plane % LP_TWIN]);
  }
}

LP_CLONES static void multiply_panels(lp_block *block, int depth, bool is_first) {
  const int height = block->panels[0].width, width = block->panels[1].width;
  for (int row = 0; row < height; row += LP_STRIP)
    for (int column = 0; column < width; column += LP_PATCH_WIDTH)
      if (column + LP_STRIP < width) /* a constant width unrolls the loops */
        multiply_patch(block, (place){row, column, LP_PATCH_WIDTH, depth, is_first});
      else
        multiply_patch(block, (place){row, column, LP_STRIP, depth, is_first});
}

/* The totals of each sign serve rule 1, which fails anyway where S passes 2*q*2^p. They also serve
 * rule 5, for which S will do while it is far from overflow. */
LP_CLONES static bool needs_signs(const lp_block *block) {
  const lp_sum_rule *rule = block->rule;
  const lp_panel *rows = &block->panels[0], *columns = &block->panels[1];
  const double near_overflow = rule->plan->arithmetic.largest / (2 * (1 + rule->sum_growth));
  uint64_t is_needed = 0;
  for (int row = 0; row < rows->width; row++) {
    const double *weights = block->sums[LP_WEIGHTS] + row * block->stride;
    const double limit = rows->grains[row] * rule->grain_limit * 2 * (1 + rule->slack);
    for (int i = 0; i < columns->width; i++)
      is_needed |= (weights[i] != 0) & ((weights[i] <= limit * columns->grains[i]) |
                                        ((weights[i] > near_overflow) & (weights[i] < INFINITY)));
  }
  return is_needed;
}

void lp_block_add_up(lp_block *block, int64_t first, int height, int width, bool is_fine) {
  const lp_plan *plan = block->rule->plan;
  lp_panel_aim(&block->panels[0], plan, 0, first, height);
  lp_panel_aim(&block->panels[1], plan, 1, first, width);
  block->is_fine = is_fine;
  block->is_moved = false;
  for (int64_t term = 0; term < plan->term_count; term += block->depth) {
    const int depth = (int)lp_min(plan->term_count - term, block->depth);
    for (int side = 0; side < 2; side++)
      lp_panel_pack(&block->panels[side], block->rule, block->plane_count, term, depth);
    multiply_panels(block, depth, term == 0);
  }
  if (!block->has_signs && needs_signs(block)) {
    block->has_signs = true;
    block->plane_count++;
    lp_block_add_up(block, first, height, width, is_fine);
  }
}

/* ---- Reading ---- */

typedef struct row_sums {
  const double *planes[LP_BLOCK_SUMS], *column_grains;
  double grain;
  int width;
} row_sums;

/* Every partial sum is a multiple of q, so none rounds while S is under 2^53 q. Otherwise a term
 * passes through at most m roundings, in its patch and then from patch to patch, and a sum errs by
 * at most ((1 + 2^-53)^m - 1) S. */
LP_INLINE void read_sums(const row_sums *from, double roundings, const double *signed_weights,
                         lp_sums *restrict to, int at) {
  const double *weights = from->planes[LP_WEIGHTS], *values = from->planes[LP_VALUES];
  for (int i = 0; i < from->width; i++) {
    const double weight = weights[i], grain = from->grain * from->column_grains[i];
    to->grain[at + i] = grain;
    to->high[at + i] = values[i];
    to->low[at + i] = 0;
    to->error[at + i] = weight < grain * 0x1p53 ? 0 : weight * roundings * 0x1.1p-53;
    to->positive[at + i] = (weight + signed_weights[i]) / 2;
    to->negative[at + i] = (weight - signed_weights[i]) / 2;
  }
}

/* The residues and the errors of adding patches total under 6*m*S*2^-53, and pass through under 2m
 * roundings: within what lp_pair_error allows for 4m. Returns false if an offset of 4W may have
 * overflowed, or if an f64 accumulator may meet rule 1 where S has rounded. */
LP_INLINE bool read_fine_sums(const row_sums *from, double roundings, lp_sums *restrict to,
                              int at) {
  const double limit = to->rule->grain_limit * (1 + to->rule->slack);
  const double *weights = from->planes[LP_WEIGHTS];
  const double *high = from->planes[LP_FINE_HIGH], *low = from->planes[LP_FINE_LOW];
  const bool keeps_specials = to->rule->keeps_specials && !to->has_huge;
  uint64_t is_open = 0;
  for (int i = 0; i < from->width; i++) {
    const double weight = weights[i], grain = lp_safe_grain(to->grain[at + i], weight);
    to->grain[at + i] = grain;
    to->high[at + i] = high[i];
    to->low[at + i] = low[i];
    to->error[at + i] = lp_pair_error(4 * roundings, weight, grain);
    is_open |= !(weight < 0x1p1020) & !(keeps_specials & !(fabs(high[i]) < INFINITY));
    is_open |= (weight >= grain * 0x1p53) & (to->positive[at + i] < grain * limit) &
               (to->negative[at + i] < grain * limit);
  }
  return !is_open;
}

/* These are exact where rule 1 holds. Elsewhere each errs by under (3n + 4)*S*2^-53, which the
 * rule's slack covers while B is at least n*S*2^-24. */
LP_INLINE void read_shifts(const row_sums *from, lp_sums *restrict to, int at) {
  const double *const *sums = from->planes;
  for (int i = 0; i < from->width; i++) {
    double spread = (sums[LP_GREATEST][i] - sums[LP_LEAST][i]) / 2;
    double drift =
        (sums[LP_SIGNED_GREATEST][i] + sums[LP_SIGNED_LEAST][i]) / 2 - sums[LP_VALUES][i];
    to->below[at + i] = spread - drift;
    to->above[at + i] = spread + drift;
  }
}

LP_INLINE void read_reach(const lp_panel *rows, int row, const lp_panel *columns,
                          lp_sums *restrict to, int at) {
  for (int i = 0; i < columns->width; i++) {
    to->gain[at + i] = rows->gains[row] * columns->gains[i];
    to->floor[at + i] = rows->floors[row] * columns->floors[i];
  }
}

LP_CLONES bool lp_block_read(const lp_block *block, int first_row, int row_count,
                             lp_sums *restrict to, int at) {
  const lp_plan *plan = block->rule->plan;
  const int64_t patches = (plan->term_count - 1) / block->depth + 1;
  const double roundings = (double)(block->depth + patches);
  const int signs = block->has_signs ? LP_SIGNED_WEIGHTS : LP_WEIGHTS;
  row_sums from = {.column_grains = block->panels[1].grains, .width = block->panels[1].width};
  bool is_known = !block->is_moved || plan->arithmetic.precision <= 24;
  to->has_huge = (at && to->has_huge) || block->panels[0].has_huge || block->panels[1].has_huge;
  for (int row = first_row; row < first_row + row_count; row++, at += from.width) {
    for (int plane = 0; plane < LP_BLOCK_SUMS; plane++)
      from.planes[plane] = block->sums[plane] + row * block->stride;
    if (block->panels[0].wraps && block->plane_count == LP_VALUES + 1) {
      memcpy(to->high + at, from.planes[LP_VALUES], from.width * sizeof *to->high);
      continue;
    }
    from.grain = block->panels[0].grains[row];
    read_sums(&from, roundings, from.planes[signs], to, at);
    if (block->is_fine)
      is_known &= read_fine_sums(&from, roundings, to, at);
    if (block->rule->is_shifted)
      read_shifts(&from, to, at);
    if (block->rule->scaled && !plan->is_integer)
      read_reach(&block->panels[0], row, &block->panels[1], to, at);
  }
  return is_known;
}
