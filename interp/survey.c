/* Counts a judged tile's errors by size, and its wrong elements by place. */
#include "survey.h"

#include "fast/fast.h"

#include <string.h>

const uint64_t lp_error_bin_limits[LP_LIMITED_BINS] = {0, 1, 2, 4, 8, 16, 64, 256, 4096, 65536};

static lp_map_side divide(int64_t length, int most_cells) {
  int64_t span = 1;
  while (span * most_cells < length)
    span *= 2;
  return (lp_map_side){length, span, (int)((length + span - 1) / span)};
}

int64_t lp_map_cell_length(lp_map_side side, int cell) {
  return lp_min(side.span, side.length - cell * side.span);
}

void lp_survey_begin_result(lp_survey *survey, const lp_tensor *result) {
  if (survey->is_map_final)
    return;
  int64_t columns = 1;
  for (int axis = 0; axis < result->rank; axis++)
    columns = result->shape[axis] > 1 ? result->shape[axis] : columns;
  survey->map.columns = divide(columns, LP_MAP_COLUMNS);
  survey->map.rows = divide(lp_tensor_count(result) / columns, LP_MAP_ROWS);
}

/* Both zeros are one value here, though they have two ordinals. */
static int64_t place_of(const lp_format *format, uint64_t code) {
  int64_t ordinal = lp_format_ordinal(format, code);
  return ordinal + (ordinal < 0 && lp_format_negative_zero(format));
}

static int bin_of(const lp_format *format, uint64_t canonical, uint64_t result) {
  lp_class classes[] = {lp_format_decode(format, canonical).class,
                        lp_format_decode(format, result).class};
  if (classes[0] >= LP_INFINITE || classes[1] >= LP_INFINITE)
    return classes[0] == LP_NAN && classes[1] == LP_NAN ? 0 : LP_ERROR_BINS - 1;
  int64_t from = place_of(format, canonical), to = place_of(format, result);
  uint64_t distance = (uint64_t)lp_max(from, to) - (uint64_t)lp_min(from, to);
  int bin = 0;
  while (bin < LP_LIMITED_BINS && distance > lp_error_bin_limits[bin])
    bin++;
  return bin;
}

static void add_to_map(lp_map *map, int64_t index) {
  int64_t row = index / map->columns.length, column = index % map->columns.length;
  __atomic_fetch_add(&map->wrong[row / map->rows.span][column / map->columns.span], 1,
                     __ATOMIC_RELAXED);
}

void lp_survey_add_canonical(lp_survey *survey, int count) {
  __atomic_fetch_add(&survey->errors.counts[false][0], count, __ATOMIC_RELAXED);
}

void lp_survey_add_tile(lp_survey *survey, const lp_format *format, const lp_tile *tile,
                        const uint64_t *results, uint64_t wrong_mark) {
  if (!lp_tile_has_mark(tile->marks, tile->count, LP_MARK_UNDETERMINED | wrong_mark) &&
      memcmp(results, tile->codes, tile->count * sizeof *results) == 0) {
    lp_survey_add_canonical(survey, tile->count);
    return;
  }
  lp_histogram own = {0};
  for (int i = 0; i < tile->count; i++) {
    if (tile->marks[i] & LP_MARK_UNDETERMINED)
      continue;
    bool is_wrong = tile->marks[i] & wrong_mark;
    own.counts[is_wrong]
              [results[i] == tile->codes[i] ? 0 : bin_of(format, tile->codes[i], results[i])]++;
    if (is_wrong && !survey->is_map_final)
      add_to_map(&survey->map, tile->first + i);
  }
  for (int is_wrong = 0; is_wrong < 2; is_wrong++)
    for (int bin = 0; bin < LP_ERROR_BINS; bin++)
      if (own.counts[is_wrong][bin])
        __atomic_fetch_add(&survey->errors.counts[is_wrong][bin], own.counts[is_wrong][bin],
                           __ATOMIC_RELAXED);
}
