/* Adds up a band's rows for the norms and their gradients. */
#include "totals.h"

#include <string.h>

LP_INLINE void find_centers(bool wide, const lp_band *band, lp_totals *restrict of) {
  _Alignas(64) double x[LP_TILE], pivot[LP_TILE];
  lp_estimates terms;
  EACH_PATCH(band) {
    lp_patch_read(&patch, LP_ROW_X, x);
    if (patch.place == 0)
      memcpy(of->pivot + patch.row, x, patch.width * sizeof *x);
    lp_patch_spread(&patch, of->pivot, pivot);
    EACH lp_estimates_put(wide, &terms, i, lp_estimate_sum(wide, x[i], -pivot[i]));
    lp_patch_add_estimates(&patch, &terms, &of->center);
  }
  const lp_estimate n = lp_estimate_of(band->rows->rule.length);
  EACH_ROW(band) {
    lp_estimates_put(true, &of->center, row,
                     lp_estimate_div(wide, lp_total_of(wide, &of->center, row), n));
  }
}

LP_INLINE void add_norm_upstream(bool wide, lp_patch patch, const lp_estimates *restrict c,
                                 double *restrict special, lp_totals *of) {
  _Alignas(64) double g[LP_TILE], weight[LP_TILE], size[LP_TILE], moment[LP_TILE], factor[LP_TILE];
  lp_estimates h, terms;
  const bool is_centered = patch.band->rows->rule.is_centered;
  lp_patch_read(&patch, LP_ROW_UPSTREAM, g);
  lp_patch_read(&patch, LP_ROW_WEIGHT, weight);
  EACH {
    lp_estimates_put(wide, &h, i, lp_estimate_product(wide, g[i], weight[i]));
    special[i] += lp_nan_of(g[i]) + lp_nan_of(weight[i]);
    size[i] = fabs(h.values.high[i]);
    moment[i] = size[i] * fabs(c->values.high[i]);
    factor[i] = lp_greater(fabs(g[i]), fabs(weight[i]));
  }
  if (is_centered) {
    /* Any number will do for a pivot, so it has no error. */
    if (patch.place == 0) {
      lp_pairs *pivots = &of->upstream_pivot.values;
      memcpy(pivots->high + patch.row, h.values.high, patch.width * sizeof(double));
      memcpy(pivots->low + patch.row, h.values.low, wide ? patch.width * sizeof(double) : 0);
    }
    lp_patch_spread_estimates(&patch, &of->upstream_pivot, &terms);
    EACH lp_estimates_put(
        wide, &h, i,
        lp_estimate_sub(wide, lp_estimates_get(wide, &h, i), lp_estimates_get(wide, &terms, i)));
  }
  EACH lp_estimates_put(
      wide, &terms, i,
      lp_estimate_mul(wide, lp_estimates_get(wide, &h, i), lp_estimates_get(wide, c, i)));
  if (is_centered)
    lp_patch_add_estimates(&patch, &h, &of->upstream);
  lp_patch_add_estimates(&patch, &terms, &of->moment);
  lp_patch_add(&patch, size, MEASURE(of, upstream));
  lp_patch_add(&patch, moment, MEASURE(of, moment));
  lp_patch_find_greatest(&patch, factor, MEASURE(of, greatest_factor), NULL, NULL);
}

LP_INLINE void add_up_norm(bool wide, const lp_band *band, lp_totals *of) {
  _Alignas(64) double x[LP_TILE], pivot[LP_TILE], special[LP_TILE];
  lp_estimates c;
  const lp_row_rule *rule = &band->rows->rule;
  /* Elsewhere an infinite x leaves some results 0, which the plain definition sorts out. */
  const double of_infinity = rule->is_centered || rule->kind == LP_NORM_GRADIENT ? INFINITY : 0;
  EACH_PATCH(band) {
    lp_patch_read(&patch, LP_ROW_X, x);
    lp_patch_spread(&patch, of->pivot, pivot);
    lp_patch_spread_estimates(&patch, &of->center, &c);
    EACH {
      special[i] = lp_nan_of(x[i]) + (fabs(x[i]) == INFINITY ? of_infinity : 0);
      lp_estimates_put(wide, &c, i,
                       lp_estimate_sub(wide, lp_estimate_sum(wide, x[i], -pivot[i]),
                                       lp_estimates_get(wide, &c, i)));
    }
    if (rule->kind == LP_NORM_GRADIENT)
      add_norm_upstream(wide, patch, &c, special, of);
    EACH {
      const lp_estimate centered = lp_estimates_get(wide, &c, i);
      lp_estimates_put(wide, &c, i, lp_estimate_mul(wide, centered, centered));
    }
    lp_patch_add_estimates(&patch, &c, &of->sum);
    lp_patch_add(&patch, special, of->special);
  }
}

/* Whether a row's measures give its bound as the exact ones would. The deviation must be accurate.
 * And what underflows on the way to a radius grows by at most 2^420 after that, if no size passes
 * the limit and (|mu| + d)/d^3 is under 2^400. Every f32 value is within those limits. */
LP_INLINE bool is_measured(lp_estimate variance, double mean, double d, double upstream) {
  return (variance.error <= variance.value.high * 0x1p-30) & (mean + d + upstream < LP_ROW_LIMIT) &
         ((mean + d) * 0x1p-400 < d * d * d);
}

LP_INLINE void finish_norm(bool wide, lp_band *restrict band, lp_totals *restrict of) {
  const lp_estimate n = lp_estimate_of(band->rows->rule.length);
  const lp_estimate eps = lp_estimate_of(band->rows->rule.eps);
  EACH_ROW(band) {
    const lp_estimate variance = lp_estimate_div(wide, lp_total_of(wide, &of->sum, row), n);
    const lp_estimate square = lp_estimate_add(wide, variance, eps);
    const lp_estimate d = lp_estimate_sqrt(wide, square);
    const lp_estimate moment = lp_estimate_div(wide, lp_total_of(wide, &of->moment, row), n);
    lp_band_put_row(band, row,
                    (lp_row_estimate){
                        .pivot = of->pivot[row],
                        .upstream_pivot = lp_estimates_get(wide, &of->upstream_pivot, row),
                        .center = lp_estimates_get(wide, &of->center, row),
                        .upstream = lp_estimate_div(wide, lp_total_of(wide, &of->upstream, row), n),
                        .moment = lp_estimate_div(wide, moment, square),
                        .divisor = d,
                        .special = of->special[row]});
    const double mean = fabs(of->pivot[row] + of->center.values.high[row]);
    const double upstream = MEASURE(of, upstream)[row] + MEASURE(of, greatest_factor)[row];
    MEASURE(of, center)[row] = mean;
    MEASURE(of, divisor)
    [row] = is_measured(variance, mean, d.value.high, upstream) ? d.value.high : NAN;
    MEASURE(of, deviation)[row] = sqrt(variance.value.high);
  }
}

LP_INLINE void add_up(bool wide, lp_band *band, lp_totals *of) {
  if (band->rows->rule.is_centered)
    find_centers(wide, band, of);
  add_up_norm(wide, band, of);
  finish_norm(wide, band, of);
}

LP_CLONES void lp_norm_add_up(lp_band *band, lp_totals *of) {
  if (band->wide)
    add_up(true, band, of);
  else
    add_up(false, band, of);
}
