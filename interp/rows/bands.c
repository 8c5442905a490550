/* Cuts rows into bands, and a band's elements into tiles.
 *
 * A slab is `spacing` rows that interleave, and its elements are consecutive. A band is some whole
 * slabs, or else a part of one. */
#include "band.h"

/* A band's operands stay in the cache between its passes. */
enum { BAND_ELEMENTS = 1 << 13 };

static int64_t count_parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }

static bool splits_slabs(const lp_rows *rows) { return rows->spacing > LP_BAND_ROWS; }

static int64_t rows_of_whole_slabs(const lp_rows *rows) {
  const int64_t most = lp_min(BAND_ELEMENTS / rows->length, LP_BAND_ROWS);
  return lp_max(most / rows->spacing, 1) * rows->spacing;
}

int64_t lp_bands_count(const lp_rows *rows) {
  if (rows->count == 0)
    return 0;
  return splits_slabs(rows) ? rows->count / rows->spacing * count_parts(rows->spacing, LP_BAND_ROWS)
                            : count_parts(rows->count, rows_of_whole_slabs(rows));
}

void lp_band_start(lp_band *band, const lp_rows *rows, int64_t number) {
  band->rows = rows;
  band->wide = lp_rows_are_wide(rows);
  if (splits_slabs(rows)) {
    const int64_t parts = count_parts(rows->spacing, LP_BAND_ROWS), part = number % parts;
    const int64_t size = rows->spacing / parts, larger = rows->spacing % parts;
    band->first = number / parts * rows->spacing + part * size + lp_min(part, larger);
    band->count = (int)size + (part < larger);
  } else {
    const int64_t size = rows_of_whole_slabs(rows);
    band->first = number * size;
    band->count = (int)lp_min(rows->count - band->first, size);
  }
}

int64_t lp_band_count_tiles(const lp_band *band) {
  const lp_rows *rows = band->rows;
  return splits_slabs(rows) ? rows->length : count_parts(band->count * rows->length, LP_TILE);
}

int lp_band_find_tile(const lp_band *band, int64_t number, int64_t *first) {
  const lp_rows *rows = band->rows;
  *first =
      lp_rows_first_of(rows, band->first) + number * (splits_slabs(rows) ? rows->spacing : LP_TILE);
  return splits_slabs(rows) ? band->count
                            : (int)lp_min(band->count * rows->length - number * LP_TILE, LP_TILE);
}
