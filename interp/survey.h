/* What reports draw: how far results lie from the canonical ones, and where the wrong ones are.
 * Everything here is a count, so the order in which threads deliver tiles changes nothing. */
#ifndef LPRUN_INTERP_SURVEY_H
#define LPRUN_INTERP_SURVEY_H

#include "format.h"

struct lp_tile;

/* The last bin is for a NaN or an infinity on one side, and the one before it has no limit. */
enum { LP_ERROR_BINS = 12, LP_LIMITED_BINS = LP_ERROR_BINS - 2 };
/* The greatest distance in each bin, in steps from one value of the format to the next. */
extern const uint64_t lp_error_bin_limits[LP_LIMITED_BINS];

typedef struct lp_histogram {
  int64_t counts[2][LP_ERROR_BINS]; /* of allowed elements, and of wrong ones */
} lp_histogram;

enum { LP_MAP_ROWS = 32, LP_MAP_COLUMNS = 64 };

/* One side of a map. Kernels' tiles are powers of two, so the cells are too. */
typedef struct lp_map_side {
  int64_t length, span; /* in elements: of the side, and of each cell but perhaps the last */
  int cells;
} lp_map_side;

/* A result as a matrix. Its columns are the last axis that is longer than 1. */
typedef struct lp_map {
  lp_map_side rows, columns;
  int64_t wrong[LP_MAP_ROWS][LP_MAP_COLUMNS];
} lp_map;

/* Starts as zeros. Undetermined elements are left out. */
typedef struct lp_survey {
  lp_histogram errors; /* of all results */
  lp_map map;          /* of the first result that has wrong elements */
  bool is_map_final;
} lp_survey;

void lp_survey_begin_result(lp_survey *survey, const lp_tensor *result);
/* The tile is settled: its codes are canonical, and its wrong elements bear `wrong_mark`. */
void lp_survey_add_tile(lp_survey *survey, const lp_format *format, const struct lp_tile *tile,
                        const uint64_t *results, uint64_t wrong_mark);

int64_t lp_map_cell_length(lp_map_side side, int cell);
/* Counts right results that equal their canonical values. */
void lp_survey_add_canonical(lp_survey *survey, int count);

#endif
