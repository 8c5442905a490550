/* A band's totals by row, while they are added up. */
#ifndef LPRUN_INTERP_ROWS_TOTALS_H
#define LPRUN_INTERP_ROWS_TOTALS_H

#include "patch.h"
#include "vector_math.h"

typedef struct lp_totals {
  lp_estimates upstream_pivot, center, upstream, moment;
  lp_estimates sum; /* of e^z where z is not 0; of c^2 */
  lp_band_field pivot, special;
  lp_band_field measures[LP_FIELDS_OF(lp_row_measures)];
} lp_totals;

#define MEASURE(of, name) LP_FIELD((of)->measures, lp_row_measures, name)
#define EACH_PATCH(band) for (lp_patch patch = {.band = (band)}; lp_patch_next(&patch);)
#define EACH for (int i = 0, count_ = patch.count; i < count_; i++)
#define EACH_ROW(band) for (int row = 0, count_ = (band)->count; row < count_; row++)

/* A total, at the band's width. */
LP_INLINE lp_estimate lp_total_of(bool wide, const lp_estimates *sums, int row) {
  const lp_estimate sum = lp_estimates_get(true, sums, row);
  return wide ? sum : lp_estimate_rounded(sum.value.high, sum.error);
}

LP_INLINE void lp_band_put_row(lp_band *band, int row, lp_row_estimate estimate) {
  lp_fields_put(band->estimates, LP_FIELDS_OF(lp_row_estimate), row, &estimate);
}

LP_INLINE double lp_nan_of(double value) { return value != value ? NAN : 0; }

/* From totals that are 0, each fills in the measures, and the band's estimates. */
void lp_softmax_add_up(lp_band *band, lp_totals *of);
void lp_norm_add_up(lp_band *band, lp_totals *of);

#endif
