/* Chooses the sheets of a task, moves them, and shares them among threads. */
#include "sheets.h"

#include <stdlib.h>
#include <string.h>

enum {
  SMALL_SHEET = 2048,         /* lanes; a few such stay in the first-level cache */
  RESIDENT_BYTES = 256 << 10, /* of a sheet that keeps long rows whole */
  ACROSS_SHEET = 8192,        /* lanes, when long rows lie across */
  LEAST_WIDTH = 32,           /* rows across a sheet that are worth a walk through memory */
  GOOD_WIDTH = 128,           /* or the most, if the rows come from main memory */
  CACHED_LANES = 1 << 20,
  LEAST_NEIGHBOURS = 8, /* rows that must adjoin to be laid across */
  FEW_TILES = 8,        /* of rows, below which sweeps are cut into pieces */
  MOST_PIECES = 32,
  LEAST_PIECE = 16, /* sheets */
};

static bool lies_across(const lp_sheets *sheets, int64_t length) {
  if (sheets->rows.rank == 0 || length < LP_GROUP)
    return sheets->rows.rank > 0;
  const lp_loop *neighbours = sheets->rows.loops[0];
  return neighbours->length >= LEAST_NEIGHBOURS && neighbours->strides[1] &&
         llabs(neighbours->strides[1]) < llabs(sheets->places.loops[0]->strides[1]);
}

static void cut_tilings(lp_sheets *sheets, int64_t length, bool revisits) {
  const int64_t resident = revisits ? RESIDENT_BYTES * 8 / sheets->kernels->lane_bits : SMALL_SHEET;
  int64_t rows = lp_min(lp_max(SMALL_SHEET / length, 1), LP_SHEET_ROWS);
  const bool is_cached = lp_nest_size(&sheets->task->outer) * length <= CACHED_LANES;
  const int64_t good_width = is_cached ? GOOD_WIDTH : LP_SHEET_ROWS;
  int64_t places = length <= resident ? length : SMALL_SHEET;
  if (sheets->across && length * LEAST_WIDTH <= resident)
    rows = lp_max(rows, lp_min(resident / length, good_width));
  else if (sheets->across)
    rows = LP_SHEET_ROWS;
  lp_tiling_cut(&sheets->rows, rows, rows);
  if (sheets->across && length * LEAST_WIDTH > resident)
    places = ACROSS_SHEET / lp_round_up(sheets->rows.tile_size, LP_GROUP);
  lp_tiling_cut(&sheets->places, places, places);
}

void lp_sheets_cut(lp_sheets *sheets, const lp_engine *engine, const lp_task *task, bool revisits,
                   int64_t most_jobs) {
  const int64_t length = lp_max(lp_nest_size(&task->summed), 1);
  sheets->engine = engine;
  sheets->task = task;
  lp_tiling_start(&sheets->rows, task->outer.loops, task->outer.count);
  lp_tiling_start(&sheets->places, task->summed.loops, task->summed.count);
  sheets->across = lies_across(sheets, length);
  cut_tilings(sheets, length, revisits);

  const int64_t tiles = sheets->rows.tile_count;
  sheets->pieces =
      tiles < FEW_TILES ? lp_min(sheets->places.tile_count / LEAST_PIECE, MOST_PIECES) : 0;
  sheets->tiles_per_job =
      sheets->pieces > 1 ? tiles : lp_divide_up(tiles, lp_min(tiles, most_jobs));
  sheets->job_count = lp_divide_up(tiles, sheets->tiles_per_job);
  double work = (double)lp_nest_size(&task->outer) * (double)length * (revisits ? 6 : 2);
  sheets->threads = lp_engine_threads_for(engine, work);
  sheets->ports[0].streams =
      revisits && lp_port_should_stream(&sheets->ports[0], lp_nest_size(&task->outer) * length);
}

/* Returns the rest of the workspace. */
static char *set_up(lp_desk *desk, const lp_sheets *sheets, char *workspace) {
  const int64_t rows = sheets->rows.tile_size;
  const int64_t lanes =
      (sheets->across ? lp_round_up(rows, LP_GROUP) : rows) * sheets->places.tile_size;
  const int64_t bytes = lanes * sheets->kernels->lane_bits / 8;
  desk->sheets = sheets;
  desk->facts = lp_workspace_take(&workspace, sizeof *desk->facts);
  desk->totals = lp_workspace_take(&workspace, sizeof *desk->totals);
  desk->sheet_totals = lp_workspace_take(&workspace, sizeof *desk->totals);
  desk->staging = lp_workspace_take(&workspace, lp_max(bytes, rows * 8));
  desk->output = lp_workspace_take(&workspace, bytes);
  desk->spare[0] = lp_workspace_take(&workspace, bytes);
  desk->spare[1] = lp_workspace_take(&workspace, bytes);
  for (int slot = 1; slot < sheets->task->slot_count; slot++)
    lp_reader_start(&desk->readers[slot], &sheets->ports[slot],
                    lp_workspace_take(&workspace, bytes), desk->staging);
  return workspace;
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
      sheets->work(&desk);
      lp_tile_advance(&desk.rows, &sheets->rows);
    }
  }
  if (sheets->ports[0].streams)
    sheets->kernels->fence();
}

void lp_sheets_run(lp_sheets *sheets, void (*work)(lp_desk *desk)) {
  sheets->work = work;
  if (sheets->pieces > 1) /* the threads' own workspaces are for the pieces */
    run_jobs(sheets, 0, sheets->job_count, sheets->engine->workspaces);
  else
    lp_engine_share(sheets->engine, sheets->threads, run_jobs, sheets, sheets->job_count);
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
    lp_engine_share(sheets->engine, sheets->threads, run_pieces, &how, sheets->pieces);
    *desk->totals = how.piece_totals[0];
    for (int64_t piece = 1; merge && piece < sheets->pieces; piece++)
      merge(desk, desk->totals, &how.piece_totals[piece]);
  }
}

void lp_desk_merge_sums(const lp_desk *desk, lp_totals *totals, const lp_totals *later) {
  const int64_t width = lp_round_up(desk->rows.size, LP_GROUP);
  for (int k = 0; k < LP_PASS_TOTALS; k++)
    desk->sheets->kernels->accumulate(&totals->of[k], width, &later->of[k], NULL, width, false);
}

void lp_desk_merge_maxima(const lp_desk *desk, const lp_format *format, lp_totals *totals,
                          const lp_totals *later) {
  static const lp_step maximum = {.term = LP_TERM_MAXIMUM, .argument_count = 2};
  desk->sheets->kernels->selection(&maximum, format, totals->of,
                                   (const void *[]){later->of, totals->of}, desk->rows.size);
}

static void find_box(lp_box *box, const lp_desk *desk, int slot) {
  const lp_sheets *sheets = desk->sheets;
  lp_box_start(box, sheets->task->slots[slot].offset);
  if (sheets->across) {
    lp_box_repeat(box, &sheets->rows, &desk->rows, slot, 1);
    lp_box_repeat(box, &sheets->places, &desk->places, slot, lp_desk_pitch(desk));
  } else {
    lp_box_repeat(box, &sheets->places, &desk->places, slot, 1);
    lp_box_repeat(box, &sheets->rows, &desk->rows, slot, lp_desk_pitch(desk));
  }
}

/* A pass over ragged rows goes beyond the last, so it cannot work in the tensor itself. */
static bool is_ragged(const lp_desk *desk) {
  return (desk->sheets->across ? desk->rows.size : desk->places.size) % LP_GROUP != 0;
}

/* How far the next sheet lies from this one, unless a row or a loop ends here. */
static int64_t distance_to_next(const lp_desk *desk, int slot) {
  const lp_sheets *sheets = desk->sheets;
  const lp_tiling *tiling = sheets->places.tile_count > 1 ? &sheets->places : &sheets->rows;
  for (int i = 0; i < tiling->rank; i++)
    if (tiling->counts[i] > 1)
      return tiling->spans[i] * tiling->loops[i]->strides[slot];
  return 0;
}

/* A pass can fetch the next sheet if that is one run. Any other is fetched while decoding. */
const void *lp_desk_read(lp_desk *desk, int slot) {
  if (desk->loaded[slot])
    return desk->loaded[slot];
  lp_reader *reader = &desk->readers[slot];
  lp_box box;
  find_box(&box, desk, slot);
  const lp_upcoming next = lp_port_upcoming(reader->port, &box, distance_to_next(desk, slot));
  const bool by_pass = box.rank == 1 && desk->sheets->places.tile_count == 1;
  desk->upcoming[slot] = (lp_upcoming){0};
  if (box.extents[0].stride == 1)
    *(by_pass ? &desk->upcoming[slot] : &box.upcoming) = next;
  return desk->loaded[slot] =
             is_ragged(desk) ? lp_reader_copy(reader, &box) : lp_reader_read(reader, &box);
}

const void *lp_desk_read_vector(lp_desk *desk, int slot) {
  lp_box box;
  lp_box_start(&box, desk->sheets->task->slots[slot].offset);
  lp_box_repeat(&box, &desk->sheets->places, &desk->places, slot, 1);
  return lp_reader_read(&desk->readers[slot], &box);
}

/* Every field is named, as clearing the struct first would be a tenth of a sheet's time. */
lp_pass lp_desk_pass(lp_desk *desk, lp_pass_kind kind, lp_totals *totals) {
  lp_row_array *of = totals->of;
  return (lp_pass){.kind = kind,
                   .across = desk->sheets->across,
                   .is_unsigned = false,
                   .rows = desk->rows.size,
                   .length = desk->places.size,
                   .pitch = lp_desk_pitch(desk),
                   .to = desk->spare[0],
                   .x = lp_desk_read(desk, 1),
                   .g = NULL,
                   .weight = NULL,
                   .bias = NULL,
                   .facts = desk->facts,
                   .totals = {of, of + 1, of + 2},
                   .upcoming = {0, 0}};
}

void *lp_desk_output(const lp_desk *desk) {
  lp_box box;
  find_box(&box, desk, 0);
  return is_ragged(desk) ? desk->output
                         : lp_port_target(&desk->sheets->ports[0], &box, desk->output);
}

void lp_desk_write(const lp_desk *desk, const void *lanes) {
  lp_box box;
  find_box(&box, desk, 0);
  lp_port_store(&desk->sheets->ports[0], &box, lanes, desk->staging);
}

void lp_desk_write_rows(const lp_desk *desk, const lp_port *port, int slot, const void *lanes) {
  lp_box box;
  lp_box_start(&box, desk->sheets->task->slots[slot].offset);
  lp_box_repeat(&box, &desk->sheets->rows, &desk->rows, slot, 1);
  lp_port_store(port, &box, lanes, desk->staging);
}
