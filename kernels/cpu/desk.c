/* Shares tiles of rows among threads, and sweeps over their sheets. */
#include "desk.h"

#include <string.h>

static void set_up(lp_desk *desk, const lp_sheets *sheets, char *workspace) {
  const int64_t bytes = sheets->bytes;
  desk->sheets = sheets;
  desk->sheet = 0;
  desk->facts = lp_workspace_take(&workspace, sizeof *desk->facts);
  desk->totals = lp_workspace_take(&workspace, sizeof *desk->totals);
  desk->sheet_totals = lp_workspace_take(&workspace, sizeof *desk->totals);
  desk->staging = lp_workspace_take(&workspace, lp_max(bytes, sheets->rows.tile_size * 8));
  desk->output = lp_workspace_take(&workspace, bytes);
  memset(desk->vectors, 0, sizeof desk->vectors);
  for (int slot = 1; slot < sheets->task->slot_count; slot++)
    lp_reader_start(&desk->readers[slot], &sheets->ports[slot],
                    lp_workspace_take(&workspace, bytes), desk->staging);
  desk->lanes = workspace;
}

static void forget_sheet(lp_desk *desk) { memset(desk->loaded, 0, sizeof desk->loaded); }

static void run_jobs(const void *context, int64_t first, int64_t end, char *workspace) {
  const lp_sheets *sheets = context;
  lp_desk desk;
  set_up(&desk, sheets, workspace);
  lp_tile_locate(&desk.rows, &sheets->rows, first * sheets->tiles_per_job);
  lp_tile_locate(&desk.places, &sheets->places, 0);
  for (desk.job = first; desk.job < end; desk.job++) {
    int64_t left = sheets->rows.tile_count - desk.job * sheets->tiles_per_job;
    for (left = lp_min(left, sheets->tiles_per_job); left > 0; left--) {
      forget_sheet(&desk);
      sheets->do_rows(&desk);
      lp_tile_advance(&desk.rows, &sheets->rows);
    }
  }
  if (sheets->ports[0].streams)
    sheets->kernels->fence();
}

void lp_sheets_run(lp_sheets *sheets, void (*do_rows)(lp_desk *desk)) {
  sheets->do_rows = do_rows;
  if (sheets->pieces > 1) /* the threads' own workspaces are for the pieces */
    run_jobs(sheets, 0, sheets->job_count, sheets->engine->workspaces);
  else
    lp_engine_share(sheets->engine, sheets->work, run_jobs, sheets, sheets->job_count);
}

typedef struct sweep {
  const lp_desk *desk;
  lp_visit *visit;
  lp_merge *merge;
  lp_totals *piece_totals;
} sweep;

static void visit_sheets(lp_desk *desk, const sweep *how, lp_totals *totals, int64_t first,
                         int64_t end) {
  const lp_tiling *places = &desk->sheets->places;
  lp_tile_locate(&desk->places, places, first);
  for (int64_t number = first; number < end; number++, lp_tile_advance(&desk->places, places)) {
    forget_sheet(desk);
    memset(desk->vectors, 0, sizeof desk->vectors);
    desk->sheet = number;
    how->visit(desk, number == first ? totals : desk->sheet_totals);
    if (how->merge && number > first)
      how->merge(desk, totals, desk->sheet_totals);
  }
}

static void run_pieces(const void *context, int64_t first, int64_t end, char *workspace) {
  const sweep *how = context;
  const lp_sheets *sheets = how->desk->sheets;
  const int64_t count = sheets->places.tile_count;
  lp_desk desk;
  set_up(&desk, sheets, workspace);
  desk.job = how->desk->job;
  desk.rows = how->desk->rows;
  desk.facts = how->desk->facts;
  if (sheets->stays_cached) /* another thread may have the same piece in the next sweep */
    desk.lanes = how->desk->lanes;
  for (int64_t piece = first; piece < end; piece++)
    visit_sheets(&desk, how, &how->piece_totals[piece], count * piece / sheets->pieces,
                 count * (piece + 1) / sheets->pieces);
  if (sheets->ports[0].streams)
    sheets->kernels->fence();
}

void lp_desk_sweep(lp_desk *desk, lp_visit *visit, lp_merge *merge) {
  const lp_sheets *sheets = desk->sheets;
  sweep how = {desk, visit, merge,
               (lp_totals *)(sheets->engine->workspaces + LP_WORKSPACE_BYTES / 2)};
  if (sheets->places.tile_count == 1) {
    visit(desk, desk->totals);
  } else if (sheets->pieces <= 1) {
    visit_sheets(desk, &how, desk->totals, 0, sheets->places.tile_count);
  } else {
    lp_engine_share(sheets->engine, sheets->work, run_pieces, &how, sheets->pieces);
    *desk->totals = how.piece_totals[0];
    for (int64_t piece = 1; merge && piece < sheets->pieces; piece++)
      merge(desk, desk->totals, &how.piece_totals[piece]);
  }
}

void lp_desk_merge_sums(const lp_desk *desk, int count, lp_totals *totals, const lp_totals *later) {
  const int64_t width = lp_round_up(desk->rows.size, LP_GROUP);
  for (int k = 0; k < count; k++)
    desk->sheets->kernels->accumulate(&totals->of[k], width, &later->of[k], NULL, width,
                                      desk->sheets->task->steps[0].format.kind != LP_FLOAT);
}

void lp_desk_merge_maxima(const lp_desk *desk, const lp_format *format, lp_totals *totals,
                          const lp_totals *later) {
  static const lp_step maximum = {.term = LP_TERM_MAXIMUM, .argument_count = 2};
  desk->sheets->kernels->selection(&maximum, format, totals->of,
                                   (const void *[]){later->of, totals->of}, desk->rows.size);
}
