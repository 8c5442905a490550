/* A tile's worth of a band, laid out so that sums along rows vectorise however short those are. */
#ifndef LPRUN_INTERP_ROWS_PATCH_H
#define LPRUN_INTERP_ROWS_PATCH_H

#include "band.h"

/* `places` places of `width` rows. Element i is at place + i/width of the band's row + i%width. */
typedef struct lp_patch {
  const lp_band *band;
  int64_t place;
  int row, width, places, count;
} lp_patch;

/* From a patch that has only its band, goes through all of that, each row from its start. */
bool lp_patch_next(lp_patch *patch);

void lp_patch_read(const lp_patch *patch, int tensor, double *values);

/* Gives each element the value of its row. */
void lp_patch_spread(const lp_patch *patch, const double *by_row, double *values);
void lp_patch_spread_estimates(const lp_patch *patch, const lp_estimates *by_row,
                               lp_estimates *values);

/* These fold the elements, which they overwrite, into what each row has from earlier places. A
 * total has both halves at either width. `companions` may be NULL, and goes with the greatest. */
void lp_patch_add(const lp_patch *patch, double *terms, double *by_row);
void lp_patch_add_estimates(const lp_patch *patch, lp_estimates *terms, lp_estimates *by_row);
void lp_patch_find_greatest(const lp_patch *patch, double *values, double *by_row,
                            double *companions, double *companion_by_row);

/* Adds `count` terms, from `first` on, into the first `width` of them. */
void lp_fold_estimates(bool wide, lp_estimates *terms, int first, int count, int width);

#endif
