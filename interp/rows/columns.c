/* Adds up a weight's gradient: for each place, the terms of all rows. */
#include "patch.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

/* Each thread has totals of its own. Those need enough rows to pay for them, and fit in 160 MiB. */
enum { FEWEST_ROWS = 4, MOST_TOTALS = 1 << 22 };

typedef struct job {
  const lp_rows *rows;
  bool wide;
  lp_row_results *columns;
} job;

static lp_row_results *new_columns(const lp_rows *rows) {
  const size_t size = (rows->length + LP_TILE - 1) / LP_TILE * sizeof(lp_row_results);
  return memset(aligned_alloc(_Alignof(lp_row_results), size), 0, size);
}

LP_INLINE void add_term(lp_row_results *restrict sums, int i, const lp_row_results *restrict terms,
                        int j) {
  lp_estimates_put(true, &sums->estimates, i,
                   lp_estimate_add(true, lp_estimates_get(true, &sums->estimates, i),
                                   lp_estimates_get(true, &terms->estimates, j)));
  sums->radius[i] += terms->radius[j];
  sums->special[i] += terms->special[j];
}

LP_CLONES static void add_terms(lp_row_results *restrict sums, const lp_row_results *restrict terms,
                                int count) {
  for (int i = 0; i < count; i++)
    add_term(sums, i, terms, i);
}

/* Of a patch that is several rows wide. */
LP_CLONES static void add_places(const lp_patch *patch, lp_row_results *restrict terms,
                                 lp_row_results *restrict columns) {
  const int width = patch->width;
  for (int64_t place = patch->place, first = 0; first < patch->count; place++, first += width) {
    lp_fold_estimates(patch->band->wide, &terms->estimates, (int)first, width, 1);
    double radius = 0, special = 0;
#pragma omp simd reduction(+ : radius, special)
    for (int64_t i = first; i < first + width; i++) {
      radius += terms->radius[i];
      special += terms->special[i];
    }
    terms->radius[first] = radius;
    terms->special[first] = special;
    add_term(&columns[place / LP_TILE], (int)(place % LP_TILE), terms, (int)first);
  }
}

static void add_patch(const lp_patch *patch, lp_row_results *columns) {
  lp_row_operands in;
  lp_row_results terms;
  in.count = patch->count;
  in.run = in.first_run = patch->width == 1 ? patch->count : 0;
  in.rows[0] = patch->row;
  for (int first = 0; !in.run && first < patch->count; first += patch->width)
    for (int i = 0; i < patch->width; i++)
      in.rows[first + i] = patch->row + i;
  lp_patch_read(patch, LP_ROW_X, in.of[LP_ROW_X]);
  lp_patch_read(patch, LP_ROW_UPSTREAM, in.of[LP_ROW_UPSTREAM]);
  lp_band_evaluate(patch->band, &in, &terms);
  if (patch->width == 1)
    add_terms(&columns[patch->place / LP_TILE], &terms, patch->count);
  else
    add_places(patch, &terms, columns);
}

static void add_bands(const void *context, int64_t first, int count) {
  const job *of = context;
  const bool is_alone = count == lp_bands_count(of->rows);
  lp_row_results *columns = is_alone ? of->columns : new_columns(of->rows);
  lp_band band;
  for (int64_t number = first; number < first + count; number++) {
    lp_band_start(&band, of->rows, number);
    band.wide = of->wide;
    lp_band_estimate(&band);
    for (lp_patch patch = {.band = &band}; lp_patch_next(&patch);)
      add_patch(&patch, columns);
  }
  if (is_alone)
    return;
#pragma omp critical(columns)
  for (int64_t place = 0; place < of->rows->length; place += LP_TILE)
    add_terms(&of->columns[place / LP_TILE], &columns[place / LP_TILE],
              (int)lp_min(of->rows->length - place, LP_TILE));
  free(columns);
}

lp_row_results *lp_rows_add_columns(const lp_rows *rows, bool wide) {
  const job of = {rows, wide, new_columns(rows)};
  const int64_t bands = lp_bands_count(rows);
  const int64_t most = lp_min(rows->count / FEWEST_ROWS, MOST_TOTALS / rows->length);
  const bool is_large = rows->count * rows->length >= LP_PARALLEL_WORK / 2;
  const int64_t shares = is_large ? lp_max(lp_min(most, omp_get_max_threads()), 1) : 1;
  lp_share(bands, (int)lp_min((bands + shares - 1) / shares, INT32_MAX), LP_PARALLEL_WORK,
           add_bands, &of);
  return of.columns;
}
