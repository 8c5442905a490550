/* Cuts a task into sheets, for work that goes over each row several times. A row is a point of
 * `outer`, and its places are the points of `summed`. Slot 1 decides how sheets lie.
 *
 * Passes work on the tensors themselves where they can. Otherwise rows that fit a sheet are copied
 * once, and longer ones again in each sweep. The cut, and so the order of every sum, comes from the
 * task alone. */
#ifndef LPRUN_CPU_SHEETS_H
#define LPRUN_CPU_SHEETS_H

#include "port.h"
#include "tiling.h"

enum { LP_SHEET_SLOTS = 4 };

typedef struct lp_desk lp_desk;

/* Where the sheets of a slot lie, if a pass can work on them there. */
typedef struct lp_site {
  bool is_grid;
  int64_t pitch;
  int64_t end;      /* the position after the tensor's last */
  int64_t distance; /* from a sheet to the one that is fetched meanwhile */
} lp_site;

typedef struct lp_sheets {
  const lp_engine *engine;
  const lp_task *task;
  const lp_kernels *kernels;
  lp_port ports[LP_SHEET_SLOTS];
  lp_tiling rows, places;
  lp_site sites[LP_SHEET_SLOTS];
  lp_coding coding; /* of the passes */
  bool across;
  bool stays_cached;                /* a tile of rows, from one sweep to the next */
  int64_t bytes;                    /* of a whole sheet of lanes */
  double work;                      /* as the engine counts it */
  int64_t job_count, tiles_per_job; /* of rows; a job's are done in order, by one thread */
  int64_t pieces;                   /* of each sweep, which threads share if rows are few */
  void (*do_rows)(lp_desk *desk);   /* does all that one tile of rows needs */
} lp_sheets;

typedef enum lp_sheet_use {
  LP_SHEETS_READ_ONCE,
  LP_SHEETS_REVISITED, /* so that rows are worth keeping whole */
  LP_SHEETS_CROWDED,   /* the same, and with other arrays as large that must share the cache */
} lp_sheet_use;

/* Chooses the kernels and opens the ports, which the caller may replace before the cut. */
void lp_sheets_open(lp_sheets *sheets, const lp_engine *engine, const lp_task *task,
                    bool fits_32_bits);
void lp_sheets_cut(lp_sheets *sheets, lp_sheet_use use, int64_t most_jobs);

static inline lp_coding lp_sheets_vector_coding(const lp_sheets *sheets) {
  return sheets->across ? LP_CODING_NATIVE : sheets->coding;
}

#endif
