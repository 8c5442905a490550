/* Decodes a factor into strips, and derives the other planes from its values. */
#include "panel.h"

#include "integer_sums.h"

#include <stdlib.h>
#include <string.h>

void lp_panel_aim(lp_panel *panel, const lp_plan *plan, int side, int64_t first, int width) {
  const lp_view *view = &plan->factors[side].by_result;
  panel->side = side;
  panel->width = width;
  panel->wraps = lp_sums_wrap(plan);
  panel->has_huge = false;
  panel->first_line = side ? first % plan->columns : first / plan->columns;
  panel->offset = lp_view_position(view, first);
  panel->stride =
      width > 1 ? lp_view_position(view, first + (side ? 1 : plan->columns)) - panel->offset : 0;
  for (int i = 0; i < width + (-width & (LP_STRIP - 1)); i++)
    panel->grains[i] = INFINITY;
}

/* ---- Values, read in the order in which they are stored ---- */

static void read_tile(const lp_panel *panel, const lp_view *view, int64_t first, int count,
                      double *values) {
  if (!panel->wraps) {
    lp_tile_read(view, first, count, values);
    return;
  }
  _Alignas(64) uint64_t codes[LP_TILE];
  lp_view_load(view, first, count, codes);
  lp_tile_extend(view->format, count, codes);
  memcpy(values, codes, count * sizeof *values);
}

LP_CLONES static void read_across_lines(lp_panel *to, const lp_view *terms, int64_t first_term,
                                        int depth) {
  const int width = to->width, batch = LP_TILE / width, rest = width % LP_STRIP;
  lp_view view = *terms;
  view.offset = to->offset;
  lp_view_append(&view, width, to->stride);
  _Alignas(64) double values[LP_TILE + LP_STRIP];
  for (int term = 0; term < depth; term += batch) {
    const int count = (int)lp_min(depth - term, batch);
    read_tile(to, &view, (first_term + term) * width, count * width, values);
    memset(values + count * width, 0, LP_STRIP * sizeof *values);
    double *restrict strip = to->planes[LP_VALUES] + term * LP_STRIP;
    for (int line = 0; line < width; line += LP_STRIP, strip += depth * LP_STRIP) {
      const int64_t lines = line + LP_STRIP > width ? rest : LP_STRIP;
      for (int at = 0; at < count; at++)
#pragma omp simd
        for (int64_t i = 0; i < LP_STRIP; i++) {
          double value = values[at * width + line + i];
          strip[at * LP_STRIP + i] = i < lines ? value : 0;
        }
    }
  }
}

LP_CLONES static void read_along_lines(lp_panel *to, const lp_view *terms, int64_t first_term,
                                       int depth, int line) {
  const int lines = (int)lp_min(to->width - line, LP_STRIP);
  lp_view view = lp_view_at(terms->format, terms->data, to->offset + line * to->stride);
  lp_view_append(&view, lines, to->stride);
  for (int axis = 0; axis < terms->rank; axis++)
    lp_view_append(&view, terms->shape[axis], terms->strides[axis]);
  _Alignas(64) double values[LP_STRIP * LP_TILE];
  const int batch = depth == terms->count ? LP_TILE / depth : 1;
  for (int at = 0; at < lines; at += batch)
    read_tile(to, &view, at * terms->count + first_term, (int)lp_min(lines - at, batch) * depth,
              values + at * depth);
  memset(values + lines * depth, 0, (LP_STRIP - lines) * depth * sizeof *values);
  double *restrict strip = to->planes[LP_VALUES] + line * depth;
  for (int64_t term = 0; term < depth; term++)
    for (int64_t i = 0; i < LP_STRIP; i++)
      strip[term * LP_STRIP + i] = values[i * depth + term];
}

/* ---- The other planes, a strip at a time ---- */

/* Measures a strip's reach, and multiplies it by its scales, which is exact. */
LP_CLONES static void scale_strip(lp_panel *of, const lp_sum_rule *rule, int plane_count,
                                  int64_t first_term, int depth, int line) {
  const int count = rule->plan->scaling.has_scales ? LP_STRIP * depth : 0;
  _Alignas(64) double scales[LP_STRIP * LP_TILE];
  if (count)
    lp_scaled_load_strip(rule, of->side, of->first_line + line,
                         (int)lp_min(of->width - line, LP_STRIP), first_term, depth, scales);
  double *values = of->planes[LP_VALUES] + line * depth;
  lp_reach *reach = &of->reaches[line / LP_STRIP];
  if (first_term == 0)
    lp_reach_start(reach);
  lp_reach_take(reach, rule->plan, of->side, depth, values, scales);
  for (int i = 0; i < LP_STRIP; i++) {
    of->gains[line + i] = reach->gains[0][i] * reach->gains[1][i];
    of->floors[line + i] = reach->floors[0][i] * reach->floors[1][i];
  }
  for (int i = 0; i < count; i++)
    values[i] *= scales[i];
  for (int plane = LP_WEIGHTS; plane < plane_count; plane += 2) {
    double *magnitudes = of->planes[plane] + line * depth;
    for (int i = 0; i < count; i++)
      magnitudes[i] *= fabs(scales[i]);
  }
}

LP_INLINE bool differ(const double *a, const double *b, int count) {
  uint64_t bits = 0;
  for (int i = 0; i < count; i++)
    bits |= lp_to_bits(a[i]) ^ lp_to_bits(b[i]);
  return bits;
}

/* A value that is not finite shows in S, for every element that its line meets. */
LP_INLINE void find_grains(const double *restrict values, int depth, double *restrict grains) {
  for (int term = 0; term < depth; term++)
#pragma omp simd
    for (int i = 0; i < LP_STRIP; i++)
      grains[i] = lp_unsigned_min(grains[i], lp_grain_of_finite(values[term * LP_STRIP + i]));
}

LP_CLONES static void derive_planes(lp_panel *of, const lp_sum_rule *rule, int plane_count,
                                    int64_t first_term, int depth, int line) {
  const lp_plan *plan = rule->plan;
  const int first = line * depth, count = LP_STRIP * depth;
  const double *values = of->planes[LP_VALUES] + first, *greatest = values;
  if (plane_count == LP_PLANES) {
    lp_bound_factor(plan, of->side, count, values, of->planes[LP_LEAST] + first,
                    of->planes[LP_GREATEST] + first);
    greatest = of->planes[LP_GREATEST] + first;
  }
  const double least_normal = lp_raising_threshold(plan, of->side);
  double *weights = of->planes[LP_WEIGHTS] + first;
  for (int i = 0; i < count; i++)
    weights[i] = fabs(lp_raised(greatest[i], least_normal));
  if (rule->scaled)
    scale_strip(of, rule, plane_count, first_term, depth, line);
  find_grains(values, depth, of->grains + line);
  of->has_huge |= rule->reads_f64 && lp_has_huge(values, count);

  unsigned distinct = 0;
  for (int plane = LP_TWIN; plane < plane_count; plane++) {
    double *own = of->planes[plane] + first;
    const double *magnitudes = of->planes[plane - 1] + first;
    for (int i = 0; i < (plane % 2 ? 0 : count); i++)
      own[i] = copysign(magnitudes[i], values[i]);
    distinct |= differ(own, of->planes[plane - LP_TWIN] + first, count) << plane;
  }
  of->distinct[line / LP_STRIP] = distinct;
}

/* The weights of integers that wrap are their estimates. */
LP_CLONES static void estimate_strip(lp_panel *of, bool is_signed, int depth, int line) {
  const double *restrict values = of->planes[LP_VALUES] + line * depth;
  double *restrict weights = of->planes[LP_WEIGHTS] + line * depth;
  double *restrict signed_weights = of->planes[LP_SIGNED_WEIGHTS] + line * depth;
  for (int i = 0; i < LP_STRIP * depth; i++) {
    signed_weights[i] = lp_integer_value(lp_to_bits(values[i]), is_signed);
    weights[i] = fabs(signed_weights[i]);
  }
}

void lp_panel_pack(lp_panel *panel, const lp_sum_rule *rule, int plane_count, int64_t first_term,
                   int depth) {
  const lp_view *terms = &rule->plan->factors[panel->side].by_term;
  const bool is_along_lines =
      panel->width == 1 ||
      (depth >= LP_STRIP && llabs(terms->strides[terms->rank - 1]) < llabs(panel->stride));
  if (!is_along_lines)
    read_across_lines(panel, terms, first_term, depth);
  for (int line = 0; line < panel->width; line += LP_STRIP) {
    if (is_along_lines)
      read_along_lines(panel, terms, first_term, depth, line);
    if (plane_count > LP_WEIGHTS && panel->wraps)
      estimate_strip(panel, terms->format->has_sign, depth, line);
    else if (plane_count > LP_WEIGHTS)
      derive_planes(panel, rule, plane_count, first_term, depth, line);
  }
}
