/* Has a band's rows added up, and bounds each from its measures. */
#include "totals.h"

#include <string.h>

LP_INLINE void bound_row(const lp_row_rule *rule, const lp_totals *of, int row, lp_band *band) {
  lp_row_measures measures;
  lp_fields_get(of->measures, LP_FIELDS_OF(lp_row_measures), row, &measures);
  const lp_row_bound bound = lp_row_bound_of(rule, &measures);
  lp_fields_put(band->bounds, LP_FIELDS_OF(lp_row_bound), row, &bound);
}

/* With these two constant, the loop has no branches. */
LP_INLINE void bound_rows_as(lp_row_kind kind, bool is_centered, const lp_totals *restrict of,
                             lp_band *restrict band) {
  lp_row_rule rule = band->rows->rule;
  rule.kind = kind;
  rule.is_centered = is_centered;
  const int count = band->count;
#pragma omp simd
  for (int row = 0; row < count; row++)
    bound_row(&rule, of, row, band);
}

LP_CLONES static void bound_rows(const lp_totals *of, lp_band *band) {
  const lp_row_kind kind = band->rows->rule.kind;
  const bool is_centered = band->rows->rule.is_centered;
  if (kind == LP_SOFTMAX_GRADIENT)
    bound_rows_as(LP_SOFTMAX_GRADIENT, false, of, band);
  else if (kind == LP_LOG_SOFTMAX_GRADIENT)
    bound_rows_as(LP_LOG_SOFTMAX_GRADIENT, false, of, band);
  else if (lp_is_softmax(kind))
    bound_rows_as(LP_SOFTMAX, false, of, band);
  else if (kind == LP_NORM_GRADIENT && is_centered)
    bound_rows_as(LP_NORM_GRADIENT, true, of, band);
  else if (kind == LP_NORM_GRADIENT)
    bound_rows_as(LP_NORM_GRADIENT, false, of, band);
  else if (is_centered)
    bound_rows_as(LP_NORM, true, of, band);
  else
    bound_rows_as(LP_NORM, false, of, band);
}

/* What a formula lacks stays 0. */
static void clear(lp_totals *of, int count) {
  const size_t size = count * sizeof(double);
  lp_estimates *optional[] = {&of->upstream_pivot, &of->center, &of->upstream, &of->moment};
  for (size_t i = 0; i < sizeof optional / sizeof optional[0]; i++) {
    memset(optional[i]->values.high, 0, size);
    memset(optional[i]->values.low, 0, size);
    memset(optional[i]->errors, 0, size);
  }
  memset(of->pivot, 0, size);
  for (int i = 0; i < LP_FIELDS_OF(lp_row_measures); i++)
    memset(of->measures[i], 0, size);
}

void lp_band_estimate(lp_band *band) {
  lp_totals of;
  clear(&of, band->count);
  (lp_is_softmax(band->rows->rule.kind) ? lp_softmax_add_up : lp_norm_add_up)(band, &of);
  bound_rows(&of, band);
}
