/* Chooses the sheets of a task, moves them, and shares them among threads. */
#include "sheets.h"

#include <stdlib.h>
#include <string.h>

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
}

static int64_t sheet_bytes(const lp_sheets *sheets) {
  const int64_t rows = sheets->rows.tile_size;
  return (sheets->across ? lp_round_up(rows, LP_GROUP) : rows) * sheets->places.tile_size *
         sheets->kernels->lane_bits / 8;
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

void lp_sheets_cut(lp_sheets *sheets, const lp_engine *engine, const lp_task *task,
                   lp_sheet_use use, int64_t most_jobs) {
  const int64_t length = lp_max(lp_nest_size(&task->summed), 1);
  static const int work_per_element[] = {
      [LP_SHEETS_READ_ONCE] = 1, [LP_SHEETS_REVISITED] = 3, [LP_SHEETS_CROWDED] = 6};
  const bool revisits = use != LP_SHEETS_READ_ONCE;
  sheets->engine = engine;
  sheets->task = task;
  lp_tiling_start(&sheets->rows, task->outer.loops, task->outer.count);
  lp_tiling_start(&sheets->places, task->summed.loops, task->summed.count);
  sheets->across = lies_across(sheets, length);
  cut_tilings(sheets, length, use);

  const int64_t tiles = sheets->rows.tile_count;
  const int64_t count = sheets->places.tile_count;
  sheets->stays_cached =
      count == 1 || (revisits && !sheets->across && count * sheet_bytes(sheets) <= CACHED_BYTES);
  find_sites(sheets);
  sheets->pieces =
      tiles < FEW_TILES ? lp_min(count * (revisits ? 1 : 4) / LEAST_PIECE, MOST_PIECES) : 0;
  sheets->tiles_per_job =
      sheets->pieces > 1 ? tiles : lp_divide_up(tiles, lp_min(tiles, most_jobs));
  sheets->job_count = lp_divide_up(tiles, sheets->tiles_per_job);
  double work = (double)lp_nest_size(&task->outer) * (double)length * work_per_element[use];
  sheets->threads = lp_engine_threads_for(engine, work);
  sheets->ports[0].streams =
      revisits && lp_port_should_stream(&sheets->ports[0], lp_nest_size(&task->outer) * length);
}

static void set_up(lp_desk *desk, const lp_sheets *sheets, char *workspace) {
  const int64_t bytes = sheet_bytes(sheets);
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
    lp_engine_share(sheets->engine, sheets->threads, run_pieces, &how, sheets->pieces);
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

static int64_t position_of(const lp_desk *desk, int slot) {
  const lp_sheets *sheets = desk->sheets;
  int64_t position = sheets->task->slots[slot].offset;
  for (int i = 0; i < sheets->rows.rank; i++)
    position += desk->rows.starts[i] * sheets->rows.loops[i]->strides[slot];
  for (int i = 0; i < sheets->places.rank; i++)
    position += desk->places.starts[i] * sheets->places.loops[i]->strides[slot];
  return position;
}

static lp_grid grid_at(const lp_desk *desk, int slot, int64_t position) {
  const lp_port *port = &desk->sheets->ports[slot];
  return (lp_grid){port->data + position * port->codec.bytes, desk->sheets->sites[slot].pitch};
}

static int64_t width_of(const lp_desk *desk) {
  return desk->sheets->across ? desk->rows.size : desk->places.size;
}

/* A pass reads whole groups, which must not run off the end of the tensor. */
static bool reads_in_place(const lp_desk *desk, const lp_site *site, int64_t position) {
  const int64_t height = desk->sheets->across ? desk->places.size : desk->rows.size;
  const int64_t last_line = position + lp_max(0, (height - 1) * site->pitch);
  return site->is_grid && last_line + lp_round_up(width_of(desk), LP_GROUP) <= site->end;
}

/* A pass can fetch the next sheet if that is one run. Any other is fetched while decoding. */
static lp_grid copy_sheet(lp_desk *desk, int slot) {
  const lp_sheets *sheets = desk->sheets;
  lp_reader *reader = &desk->readers[slot];
  lp_box box;
  find_box(&box, desk, slot);
  const lp_upcoming next = lp_port_upcoming(reader->port, &box, sheets->sites[slot].distance);
  const bool by_pass = box.rank == 1 && sheets->stays_cached;
  desk->upcoming[slot] = by_pass && box.extents[0].stride == 1 ? next.address : 0;
  if (!by_pass && box.extents[0].stride == 1)
    box.upcoming = next;
  if (sheets->coding == LP_CODING_NATIVE)
    lp_reader_copy(reader, &box);
  else
    lp_box_gather(&box, reader->port->data, reader->lanes, reader->port->codec.bytes);
  return (lp_grid){reader->lanes, lp_desk_pitch(desk)};
}

lp_grid lp_desk_read(lp_desk *desk, int slot) {
  if (desk->loaded[slot].start)
    return desk->loaded[slot];
  const lp_site *site = &desk->sheets->sites[slot];
  const int64_t position = position_of(desk, slot);
  if (!reads_in_place(desk, site, position))
    return desk->loaded[slot] = copy_sheet(desk, slot);
  const lp_grid grid = grid_at(desk, slot, position);
  desk->upcoming[slot] =
      (uintptr_t)grid.start + site->distance * desk->sheets->ports[slot].codec.bytes;
  return desk->loaded[slot] = grid;
}

const void *lp_desk_read_vector(lp_desk *desk, int slot) {
  if (desk->vectors[slot])
    return desk->vectors[slot];
  lp_box box;
  lp_box_start(&box, desk->sheets->task->slots[slot].offset);
  lp_box_repeat(&box, &desk->sheets->places, &desk->places, slot, 1);
  lp_reader *reader = &desk->readers[slot];
  if (lp_sheets_vector_coding(desk->sheets) == LP_CODING_NATIVE)
    return desk->vectors[slot] = lp_reader_read(reader, &box);
  if (box.extents[0].stride == 1 && desk->places.size % LP_GROUP == 0)
    return desk->vectors[slot] = grid_at(desk, slot, box.position).start;
  lp_box_gather(&box, reader->port->data, reader->lanes, reader->port->codec.bytes);
  return desk->vectors[slot] = reader->lanes;
}

static bool writes_in_place(const lp_desk *desk) {
  return desk->sheets->sites[0].is_grid && !desk->sheets->ports[0].streams &&
         width_of(desk) >= LP_GROUP;
}

/* With nothing to fetch, a pass fetches what it reads, which costs less than a test. */
uintptr_t lp_desk_upcoming(const lp_desk *desk, int slot) {
  if (slot == 0 && desk->sheets->stays_cached && writes_in_place(desk))
    return (uintptr_t)grid_at(desk, 0, position_of(desk, 0)).start;
  return slot && desk->upcoming[slot] ? desk->upcoming[slot] : (uintptr_t)desk->loaded[1].start;
}

/* Every field is named, as clearing the struct first would be a tenth of a sheet's time. */
lp_pass lp_desk_pass(lp_desk *desk, lp_pass_kind kind, lp_totals *totals) {
  const lp_sheets *sheets = desk->sheets;
  const lp_grid x = lp_desk_read(desk, 1);
  const int64_t kept = sheets->stays_cached && desk->sheet ? desk->sheet * sheet_bytes(sheets) : 0;
  lp_row_array *of = totals->of;
  return (lp_pass){
      .kind = kind,
      .coding = sheets->coding,
      .across = sheets->across,
      .is_unsigned = false,
      .rows = desk->rows.size,
      .length = desk->places.size,
      .x = x,
      .g = x,
      .to = x,
      .lanes = {desk->lanes + kept, lp_desk_pitch(desk)},
      .weight = NULL,
      .bias = NULL,
      .facts = desk->facts,
      .totals = {of, of + 1, of + 2},
      .upcoming = {sheets->stays_cached ? (uintptr_t)x.start : lp_desk_upcoming(desk, 1),
                   (uintptr_t)x.start},
      .upcoming_step = sheets->ports[1].codec.bytes};
}

void lp_desk_write(lp_desk *desk, lp_pass *pass) {
  const lp_sheets *sheets = desk->sheets;
  const bool in_place = writes_in_place(desk);
  pass->to = in_place ? grid_at(desk, 0, position_of(desk, 0))
                      : (lp_grid){desk->output, lp_desk_pitch(desk)};
  sheets->kernels->pass(pass);
  if (in_place)
    return;
  lp_box box;
  find_box(&box, desk, 0);
  if (sheets->coding == LP_CODING_NATIVE)
    lp_port_store(&sheets->ports[0], &box, desk->output, desk->staging);
  else
    lp_port_store_codes(&sheets->ports[0], &box, desk->output);
}

void lp_desk_write_lanes(const lp_desk *desk, const void *lanes) {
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
