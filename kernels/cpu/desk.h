/* A desk is where one thread works on a tile of rows, a sheet at a time. */
#ifndef LPRUN_CPU_DESK_H
#define LPRUN_CPU_DESK_H

#include "sheets.h"

typedef struct lp_totals {
  lp_row_array of[LP_PASS_TOTALS];
  int64_t places[LP_SHEET_ROWS];
} lp_totals;

/* One thread's sheet, and its arrays. */
struct lp_desk {
  const lp_sheets *sheets;
  int64_t job;
  lp_tile rows, places;
  int64_t sheet; /* its number among those of the rows */
  lp_row_facts *facts;
  lp_totals *totals; /* of the last sweep */
  char *lanes;       /* for a pass's own sheet; one for each sheet of rows that stay cached */
  char *output;      /* a sheet of results that cannot go straight into the tensor */

  lp_totals *sheet_totals;
  lp_reader readers[LP_SHEET_SLOTS];
  lp_grid loaded[LP_SHEET_SLOTS];
  const void *vectors[LP_SHEET_SLOTS];
  uintptr_t upcoming[LP_SHEET_SLOTS];
  char *staging;
};

void lp_sheets_run(lp_sheets *sheets, void (*do_rows)(lp_desk *desk));

/* Deals with the desk's present sheet, and gives its totals if it has any. */
typedef void lp_visit(lp_desk *desk, lp_totals *totals);
typedef void lp_merge(const lp_desk *desk, lp_totals *totals, const lp_totals *later);

/* Visits each sheet of the desk's rows. `merge` is NULL if there are no totals. */
void lp_desk_sweep(lp_desk *desk, lp_visit *visit, lp_merge *merge);

/* The present sheet of an input, or its part of a vector that all rows share. */
lp_grid lp_desk_read(lp_desk *desk, int slot);
const void *lp_desk_read_vector(lp_desk *desk, int slot);

/* A pass over the present sheet of slot 1. */
lp_pass lp_desk_pass(lp_desk *desk, lp_pass_kind kind, lp_totals *totals);

/* What a pass may fetch: the next sheet of an input that was read, or for slot 0 the output's. */
uintptr_t lp_desk_upcoming(const lp_desk *desk, int slot);

/* Runs a pass into the output. */
void lp_desk_write(lp_desk *desk, lp_pass *pass);

/* Stores a sheet of lanes, and meanwhile fetches the next of slot 1. */
void lp_desk_write_lanes(const lp_desk *desk, const void *lanes);

/* Stores one lane for each row. */
void lp_desk_write_rows(const lp_desk *desk, const lp_port *port, int slot, const void *lanes);

/* Adds the first `count` totals. */
void lp_desk_merge_sums(const lp_desk *desk, int count, lp_totals *totals, const lp_totals *later);

/* Keeps the greater of each row's first totals, which are values of `format`. */
void lp_desk_merge_maxima(const lp_desk *desk, const lp_format *format, lp_totals *totals,
                          const lp_totals *later);

/* Of an array with a lane for each row, in whole groups. */
static inline size_t lp_desk_row_bytes(const lp_desk *desk) {
  return lp_round_up(desk->rows.size, LP_GROUP) * desk->sheets->kernels->lane_bits / 8;
}

static inline int64_t lp_desk_pitch(const lp_desk *desk) {
  return desk->sheets->across ? lp_round_up(desk->rows.size, LP_GROUP) : desk->places.size;
}

/* The lanes of the present sheet, with its padding. */
static inline int64_t lp_desk_lanes(const lp_desk *desk) {
  return lp_desk_pitch(desk) * (desk->sheets->across ? desk->places.size : desk->rows.size);
}

#endif
