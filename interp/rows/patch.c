/* Reads patches, and folds them in halves. A term passes through at most 9 narrow additions. */
#include "patch.h"

#include <stdlib.h>
#include <string.h>

enum { LONG_ROW = 128, LEAST_WIDTH = 32, FEW_ROWS = 12 };

/* Rows go one at a time if they are long and lie in order, or are too few to fill a vector. */
static int64_t widest(const lp_band *band) {
  const int64_t length = band->rows->length;
  const bool is_in_order = llabs(band->rows->tensors[LP_ROW_X].stride) <= 1;
  if ((length >= LONG_ROW && is_in_order) || band->count < lp_min(length, FEW_ROWS))
    return 1;
  return lp_max(LP_TILE / length, LEAST_WIDTH);
}

bool lp_patch_next(lp_patch *patch) {
  const int64_t length = patch->band->rows->length;
  patch->place += patch->places;
  if (patch->place == length || patch->width == 0) {
    patch->place = 0;
    patch->row += patch->width;
    patch->width = (int)lp_min(patch->band->count - patch->row, widest(patch->band));
  }
  if (patch->width == 0)
    return false;
  patch->places = (int)lp_min(length - patch->place, LP_TILE / patch->width);
  patch->count = patch->places * patch->width;
  return true;
}

void lp_patch_read(const lp_patch *patch, int tensor, double *values) {
  lp_rows_load_across(patch->band->rows, tensor, patch->band->first + patch->row, patch->width,
                      patch->place, patch->places, values);
}

LP_CLONES void lp_patch_spread(const lp_patch *patch, const double *restrict by_row,
                               double *restrict values) {
  const int width = patch->width, count = patch->count;
  by_row += patch->row;
  if (width == 1)
    for (int i = 0; i < count; i++)
      values[i] = by_row[0];
  else
    for (int first = 0; first < count; first += width)
#pragma omp simd
      for (int i = 0; i < width; i++)
        values[first + i] = by_row[i];
}

void lp_patch_spread_estimates(const lp_patch *patch, const lp_estimates *by_row,
                               lp_estimates *values) {
  lp_patch_spread(patch, by_row->values.high, values->values.high);
  if (patch->band->wide)
    lp_patch_spread(patch, by_row->values.low, values->values.low);
  lp_patch_spread(patch, by_row->errors, values->errors);
}

/* At each turn, elements from `kept` to `left` go into the first ones. */
#define EACH_HALVING(count, width)                                                                 \
  for (int places_ = (count) / (width), left, kept;                                                \
       left = places_ * (width), kept = (places_ = (places_ + 1) / 2) * (width), kept < left;)

LP_CLONES void lp_patch_add(const lp_patch *patch, double *terms, double *by_row) {
  const int width = patch->width, count = patch->count;
  if (width == 1) {
    double sum = patch->place ? by_row[patch->row] : 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < count; i++)
      sum += terms[i];
    by_row[patch->row] = sum;
    return;
  }
  EACH_HALVING(count, width) {
#pragma omp simd
    for (int i = 0; i < left - kept; i++)
      terms[i] += terms[kept + i];
  }
  for (int i = 0; i < width; i++)
    by_row[patch->row + i] = terms[i] + (patch->place ? by_row[patch->row + i] : 0);
}

/* Structs that a `simd` loop names itself would stop it vectorising. */
LP_INLINE void add_term(bool wide, lp_estimates *to, int i, bool has_low, const lp_estimates *from,
                        int j) {
  lp_estimates_put(
      wide, to, i,
      lp_estimate_add(wide, lp_estimates_get(wide, to, i), lp_estimates_get(has_low, from, j)));
}

LP_INLINE void fold(bool wide, lp_estimates *terms, int first, int count, int width) {
  EACH_HALVING(count, width) {
#pragma omp simd
    for (int i = first; i < first + left - kept; i++)
      add_term(wide, terms, i, wide, terms, kept + i);
  }
}

LP_CLONES void lp_fold_estimates(bool wide, lp_estimates *terms, int first, int count, int width) {
  if (wide)
    fold(true, terms, first, count, width);
  else
    fold(false, terms, first, count, width);
}

LP_CLONES void lp_patch_add_estimates(const lp_patch *patch, lp_estimates *restrict terms,
                                      lp_estimates *restrict by_row) {
  const int row = patch->row, width = patch->width;
  lp_fold_estimates(patch->band->wide, terms, 0, patch->count, width);
  for (int i = 0; !patch->band->wide && i < width; i++)
    terms->values.low[i] = 0;
  if (patch->place == 0)
    for (int i = 0; i < width; i++)
      lp_estimates_put(true, by_row, row + i, lp_estimates_get(true, terms, i));
  else
    for (int i = 0; i < width; i++)
      add_term(true, by_row, row + i, true, terms, i);
}

/* Leaves the greater of two values in the first, and its companion beside it. */
LP_INLINE void keep_greater(int count, double *values, const double *others, double *companions,
                            const double *other_companions) {
  if (companions) {
#pragma omp simd
    for (int i = 0; i < count; i++) {
      const double own = companions[i], other = other_companions[i];
      companions[i] = others[i] > values[i] ? other : own;
    }
  }
#pragma omp simd
  for (int i = 0; i < count; i++)
    values[i] = lp_greater(others[i], values[i]);
}

LP_CLONES void lp_patch_find_greatest(const lp_patch *patch, double *values, double *by_row,
                                      double *companions, double *companion_by_row) {
  const int row = patch->row, width = patch->width;
  EACH_HALVING(patch->count, width) {
    keep_greater(left - kept, values, values + kept, companions,
                 companions ? companions + kept : NULL);
  }
  if (patch->place > 0) {
    keep_greater(width, by_row + row, values, companions ? companion_by_row + row : NULL,
                 companions);
    return;
  }
  memcpy(by_row + row, values, width * sizeof *values);
  if (companions)
    memcpy(companion_by_row + row, companions, width * sizeof *values);
}
