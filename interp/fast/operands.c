/* Reads operands as f64 values. */
#include "fast.h"

#include <stdlib.h>

void lp_tile_read(const lp_view *view, int64_t first, int count, double *values) {
  _Alignas(64) uint64_t codes[LP_TILE];
  lp_view_load(view, first, count, codes);
  lp_tile_values(view->format, count, codes, values);
}

double *lp_plan_read_all(const lp_plan *plan, int tensor) {
  const lp_view view = lp_view_of(plan->tensors[tensor], plan->data[tensor]);
  double *values = malloc((view.count + 1) * sizeof *values);
#pragma omp parallel for if (view.count >= LP_PARALLEL_WORK)
  for (int64_t first = 0; first < view.count; first += LP_TILE)
    lp_tile_read(&view, first, (int)lp_min(view.count - first, LP_TILE), values + first);
  return values;
}
