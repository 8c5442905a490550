/* Chooses the shape of a task's sheets, and whether passes can work on them where they lie. */
#include "sheets.h"

#include <stdlib.h>

enum {
  SMALL_SHEET = 2048,         /* lanes; a few such stay in the first-level cache */
  SINGLE_USE_SHEET = 8192,    /* lanes, if rows are not revisited */
  ROOMY_BYTES = 16 << 10,     /* of whole rows, if they have that cache to themselves */
  RESIDENT_BYTES = 256 << 10, /* of a sheet that keeps long rows whole */
  CACHED_BYTES = 1 << 20,     /* of the lanes of a longer row that is still worth keeping */
  ACROSS_SHEET = 8192,        /* lanes, when long rows lie across */
  LEAST_WIDTH = 32,           /* rows across a sheet that are worth a walk through memory */
  GOOD_WIDTH = 128,           /* or the most, if the rows come from main memory */
  THIN_BYTES = 256,
  CACHED_LANES = 1 << 20,
  LEAST_NEIGHBOURS = 8, /* rows that must adjoin to be laid across */
  FEW_TILES = 8,        /* of rows, below which sweeps are cut into pieces */
  MOST_PIECES = 32,
  LEAST_PIECE = 16, /* sheets, or a quarter as many of those for a single use */
};

static bool lies_across(const lp_sheets *sheets, int64_t length) {
  if (sheets->rows.rank == 0 || length < LP_GROUP)
    return sheets->rows.rank > 0;
  const lp_loop *neighbours = sheets->rows.loops[0];
  return neighbours->length >= LEAST_NEIGHBOURS && neighbours->strides[1] &&
         llabs(neighbours->strides[1]) < llabs(sheets->places.loops[0]->strides[1]);
}

static void cut_tilings(lp_sheets *sheets, int64_t length, lp_sheet_use use) {
  const bool revisits = use != LP_SHEETS_READ_ONCE;
  const int64_t sheet = revisits ? SMALL_SHEET : SINGLE_USE_SHEET;
  const int64_t resident = revisits ? RESIDENT_BYTES * 8 / sheets->kernels->lane_bits : sheet;
  const int64_t room = use == LP_SHEETS_REVISITED && !sheets->across
                           ? ROOMY_BYTES / lp_max(sheets->ports[1].codec.bytes, 2)
                           : sheet;
  int64_t rows = lp_min(lp_max(room / length, 1), LP_SHEET_ROWS);
  const bool is_cached = lp_nest_size(&sheets->task->outer) * length <= CACHED_LANES;
  const int64_t good_width = is_cached ? GOOD_WIDTH : LP_SHEET_ROWS;
  int64_t places = length <= resident ? length : sheet;
  const bool keeps_whole = revisits && length * LEAST_WIDTH <= resident;
  if (sheets->across && keeps_whole)
    rows = lp_max(rows, lp_min(resident / length, good_width));
  else if (sheets->across)
    rows = LP_SHEET_ROWS;
  lp_tiling_cut(&sheets->rows, rows, rows);
  if (sheets->across && !keeps_whole)
    places = ACROSS_SHEET / lp_round_up(sheets->rows.tile_size, LP_GROUP);
  lp_tiling_cut(&sheets->places, places, places);
  sheets->bytes = lp_round_up(sheets->rows.tile_size, sheets->across ? LP_GROUP : 1) *
                  sheets->places.tile_size * sheets->kernels->lane_bits / 8;
}

static bool spans_one_loop(const lp_tiling *tiling) {
  return tiling->rank == 0 || tiling->tile_size == tiling->spans[0];
}

static int64_t first_stride(const lp_tiling *tiling, int slot) {
  return tiling->rank ? tiling->loops[0]->strides[slot] : 0;
}

static int64_t reach_of(const lp_tiling *tiling, int slot) {
  int64_t reach = 0;
  for (int i = 0; i < tiling->rank; i++)
    reach += lp_max(0, (tiling->loops[i]->length - 1) * tiling->loops[i]->strides[slot]);
  return reach;
}

/* How far the next tile lies from one, unless a loop ends there. */
static int64_t distance_to_next(const lp_tiling *tiling, int slot) {
  for (int i = 0; i < tiling->rank; i++)
    if (tiling->counts[i] > 1)
      return tiling->spans[i] * tiling->loops[i]->strides[slot];
  return 0;
}

static lp_site site_of(const lp_sheets *sheets, int slot) {
  const lp_tiling *inner = sheets->across ? &sheets->rows : &sheets->places;
  const lp_tiling *outer = sheets->across ? &sheets->places : &sheets->rows;
  return (lp_site){spans_one_loop(inner) && spans_one_loop(outer) && first_stride(inner, slot) == 1,
                   first_stride(outer, slot),
                   sheets->task->slots[slot].offset + reach_of(inner, slot) +
                       reach_of(outer, slot) + 1,
                   distance_to_next(sheets->stays_cached ? &sheets->rows : &sheets->places, slot)};
}

static lp_coding choose_coding(const lp_sheets *sheets) {
  const lp_codec *x = &sheets->ports[1].codec;
  const bool is_half = x->format->bits == 16 && !x->format->padding_bits &&
                       (x->decoding == LP_CODING_UPPER || x->decoding == LP_CODING_HALF);
  const bool writes_alike =
      sheets->task->kind != LP_TASK_ROWS || sheets->ports[0].codec.encoding == x->decoding;
  return sheets->kernels->passes_take_codes && sheets->sites[1].is_grid && is_half && writes_alike
             ? x->decoding
             : LP_CODING_NATIVE;
}

/* Thin lines that lie a large power of two apart push one another out of the cache. */
static bool is_better_copied(const lp_sheets *sheets) {
  const int64_t bytes = sheets->ports[1].codec.bytes, pitch = sheets->sites[1].pitch * bytes;
  return sheets->across && sheets->rows.tile_size * bytes < THIN_BYTES &&
         sheets->places.tile_size * (pitch & -pitch) > CACHED_BYTES;
}

static void find_sites(lp_sheets *sheets) {
  for (int slot = 0; slot < sheets->task->slot_count; slot++)
    sheets->sites[slot] = site_of(sheets, slot);
  sheets->sites[1].is_grid &= !is_better_copied(sheets);
  sheets->coding = choose_coding(sheets);
  sheets->sites[0].is_grid &= sheets->ports[0].codec.encoding == sheets->coding;
  for (int slot = 1; slot < sheets->task->slot_count; slot++)
    sheets->sites[slot].is_grid &= sheets->ports[1].codec.decoding == sheets->coding;
}

/* For one element, in the engine's units. */
static int work_of(const lp_sheets *sheets, lp_sheet_use use) {
  static const int of_passes[] = {
      [LP_SHEETS_READ_ONCE] = 1, [LP_SHEETS_REVISITED] = 3, [LP_SHEETS_CROWDED] = 6};
  return of_passes[use] + (sheets->ports[1].codec.decoding == LP_CODING_GENERAL ? 3 : 0);
}

void lp_sheets_open(lp_sheets *sheets, const lp_engine *engine, const lp_task *task,
                    bool fits_32_bits) {
  sheets->engine = engine;
  sheets->task = task;
  sheets->kernels = lp_engine_kernels(engine, fits_32_bits);
  lp_ports_open(sheets->ports, engine, sheets->kernels, task);
}

void lp_sheets_cut(lp_sheets *sheets, lp_sheet_use use, int64_t most_jobs) {
  const lp_task *task = sheets->task;
  const int64_t length = lp_max(lp_nest_size(&task->summed), 1);
  const bool revisits = use != LP_SHEETS_READ_ONCE;
  lp_tiling_start(&sheets->rows, task->outer.loops, task->outer.count);
  lp_tiling_start(&sheets->places, task->summed.loops, task->summed.count);
  sheets->across = lies_across(sheets, length);
  cut_tilings(sheets, length, use);

  const int64_t tiles = sheets->rows.tile_count;
  const int64_t count = sheets->places.tile_count;
  sheets->stays_cached =
      count == 1 || (revisits && !sheets->across && count * sheets->bytes <= CACHED_BYTES);
  find_sites(sheets);
  sheets->pieces =
      tiles < FEW_TILES ? lp_min(count * (revisits ? 1 : 4) / LEAST_PIECE, MOST_PIECES) : 0;
  sheets->tiles_per_job =
      sheets->pieces > 1 ? tiles : lp_divide_up(tiles, lp_min(tiles, most_jobs));
  sheets->job_count = lp_divide_up(tiles, sheets->tiles_per_job);
  sheets->work = (double)lp_nest_size(&task->outer) * (double)length * work_of(sheets, use);
  sheets->ports[0].streams =
      revisits && lp_port_should_stream(&sheets->ports[0], lp_nest_size(&task->outer) * length);
}
