/* Runs a chain of elementwise steps. Its recipe reads and writes dense codes: the tensors' own
 * where they lie so, and otherwise copies, a tile at a time. */
#include "recipe.h"
#include "step.h"
#include "tiling.h"

#include <stdlib.h>
#include <string.h>

enum {
  TILE_SIZE = 4096,
  SQUARE_SIDE = 64, /* of a tile that transposes: a cache line of the narrowest codes */
  LONG_ROW = 1024,  /* which is worth a tile of its own, if that saves a copy */
  ARRAY_BYTES = TILE_SIZE * 8 + LP_STRIP_BYTES,
  FAR_BYTES = 64 << 20, /* of a map whose inputs are unlikely to lie in a cache */
};

_Static_assert((int)TILE_SIZE <= LP_SPREAD_REACH, "a tile can be spread");

typedef struct map {
  const lp_task *task;
  lp_tiling tiling;
  bool is_flat; /* neighbouring tiles can run as one */
  lp_supply supplies[LP_TASK_SLOTS];
  lp_port ports[LP_TASK_SLOTS];
  lp_recipe recipe;
} map;

/* One thread's state. */
typedef struct desk {
  const map *run;
  char *arrays[LP_TASK_SLOTS], *staging;
  lp_box copied[LP_TASK_SLOTS]; /* what each input's array holds */
  lp_place places[LP_RECIPE_PLACES];
} desk;

static bool fits_32_bits(const lp_task *task) {
  bool fits = true;
  for (int i = 1; i < task->slot_count; i++)
    fits &= lp_lanes_read(32, &task->slots[i].format);
  for (int i = 0; i < task->step_count; i++)
    fits &= lp_step_fits_32_bits(&task->steps[i]);
  return fits || lp_recipe_keeps_codes(task);
}

static void open_desk(desk *at, const map *run, char *workspace) {
  at->run = run;
  at->arrays[0] = NULL; /* the analyzer cannot see that every map has an output */
  for (int place = LP_TASK_SLOTS; place < run->recipe.place_count; place++)
    at->places[place].address = (uintptr_t)lp_workspace_take(&workspace, LP_STRIP_BYTES);
  at->staging = lp_workspace_take(&workspace, ARRAY_BYTES);
  for (int slot = 0; slot < run->task->slot_count; slot++) {
    at->arrays[slot] = lp_workspace_take(&workspace, ARRAY_BYTES);
    at->places[slot] = (lp_place){(uintptr_t)at->arrays[slot], 0};
    lp_box *box = &at->copied[slot];
    lp_box_start(box, run->task->slots[slot].offset);
    if (run->supplies[slot] == LP_SUPPLY_CONSTANT) {
      lp_box_add(box, run->recipe.strip, 0, 1);
      lp_port_load(&run->ports[slot], box, at->arrays[slot], at->staging);
    }
    box->position = -1;
  }
}

/* Of a spread slot, the box has one element for each row of the tile. */
static void find_box(lp_box *box, const map *run, const lp_tile *tile, int slot) {
  lp_box_start(box, run->task->slots[slot].offset);
  lp_box_repeat_from(box, &run->tiling, tile, slot, 1, run->supplies[slot] != LP_SUPPLY_CODES);
}

static bool is_dense(const lp_port *port, const lp_box *box) {
  return box->rank <= 1 && box->extents[0].stride == 1 && port->codec.format->bits >= 8;
}

static uintptr_t address_of(const lp_port *port, const lp_box *box) {
  return (uintptr_t)(port->data + box->position * port->codec.bytes);
}

static void supply_input(desk *at, const lp_tile *tile, int slot) {
  const lp_port *port = &at->run->ports[slot];
  const bool spreads = at->run->supplies[slot] != LP_SUPPLY_CODES;
  lp_box box;
  find_box(&box, at->run, tile, slot);
  if (!spreads && is_dense(port, &box)) {
    at->places[slot].address = address_of(port, &box);
    return;
  }
  at->places[slot].address = (uintptr_t)at->arrays[slot];
  if (spreads)
    at->places[slot].rate = lp_divide_up(1 << LP_SPREAD_SHIFT, lp_max(tile->lengths[0], 1));
  if (lp_box_keep(&at->copied[slot], &box))
    return;
  if (spreads)
    lp_port_load(port, &box, at->arrays[slot], at->staging);
  else
    lp_port_load_codes(port, &box, at->arrays[slot]);
}

static void run_strips(const desk *at, int64_t first, int64_t end) {
  const lp_recipe *recipe = &at->run->recipe;
  recipe->kernels->strips->run(recipe->instructions, at->places, first, end, recipe->strip);
}

/* A last, partial strip would run past the tensors, so it works on copies. */
static void run_rest(desk *at, int64_t first, int64_t end) {
  const map *run = at->run;
  char *output = NULL;
  for (int slot = 0; slot < run->task->slot_count; slot++) {
    const int64_t bytes = run->ports[slot].codec.bytes;
    lp_place *place = &at->places[slot];
    if (place->address == (uintptr_t)at->arrays[slot])
      continue;
    char *codes = (char *)place->address + first * bytes; // NOLINT(performance-no-int-to-ptr)
    if (slot == 0)
      output = codes;
    else
      memcpy(at->arrays[slot], codes, (end - first) * bytes);
    at->copied[slot].position = -1;
    place->address = (uintptr_t)at->arrays[slot] - first * bytes;
  }
  run_strips(at, first, end);
  if (output)
    memcpy(output, at->arrays[0], (end - first) * run->ports[0].codec.bytes);
}

static void run_tile(desk *at, const lp_tile *tile) {
  const map *run = at->run;
  const lp_port *output = &run->ports[0];
  for (int slot = 1; slot < run->task->slot_count; slot++)
    if (run->supplies[slot] != LP_SUPPLY_CONSTANT)
      supply_input(at, tile, slot);
  lp_box box;
  find_box(&box, run, tile, 0);
  const bool in_place = is_dense(output, &box) && !output->streams;
  at->places[0].address = in_place ? address_of(output, &box) : (uintptr_t)at->arrays[0];
  const int64_t whole = tile->size & -run->recipe.strip;
  run_strips(at, 0, whole);
  if (whole < tile->size)
    run_rest(at, whole, tile->size);
  if (!in_place)
    lp_port_store_codes(output, &box, at->arrays[0]);
}

static void run_tiles(const void *context, int64_t first, int64_t end, char *workspace) {
  const map *run = context;
  desk at;
  open_desk(&at, run, workspace);
  lp_tile tile = {0};
  lp_tile_locate(&tile, &run->tiling, first);
  if (run->is_flat) {
    tile.size = tile.lengths[0] =
        lp_min(end * run->tiling.spans[0], run->tiling.loops[0]->length) - tile.starts[0];
    end = first + 1;
  }
  for (int64_t number = first; number < end; number++, lp_tile_advance(&tile, &run->tiling))
    run_tile(&at, &tile);
  if (run->ports[0].streams || run->recipe.streams)
    run->ports->kernels->fence();
}

/* The outer loop along which a transposed input is contiguous, or 0 if there is none. */
static int find_transposed_loop(const lp_tiling *tiling, int slot_count) {
  for (int slot = 1; slot < slot_count; slot++)
    for (int i = 1; i < tiling->rank; i++)
      if (llabs(tiling->loops[i]->strides[slot]) == 1 && llabs(tiling->loops[0]->strides[slot]) > 1)
        return i;
  return 0;
}

/* Whether some tensor has long contiguous rows that do not adjoin. */
static bool has_gaps(const lp_tiling *tiling, int slot_count) {
  for (int slot = 0; slot < slot_count && tiling->rank > 1; slot++) {
    const int64_t length = tiling->loops[0]->length, pitch = tiling->loops[1]->strides[slot];
    if (length >= LONG_ROW && tiling->loops[0]->strides[slot] == 1 && pitch && pitch != length)
      return true;
  }
  return false;
}

static void cut_tiles(lp_tiling *tiling, const lp_task *task) {
  lp_tiling_start(tiling, task->outer.loops, task->outer.count);
  int transposed = find_transposed_loop(tiling, task->slot_count);
  if (!transposed) {
    const bool by_rows = has_gaps(tiling, task->slot_count);
    lp_tiling_cut(tiling, by_rows ? lp_min(tiling->loops[0]->length, TILE_SIZE) : TILE_SIZE,
                  TILE_SIZE);
    return;
  }
  const lp_loop *rows = tiling->loops[transposed];
  tiling->loops[transposed] = tiling->loops[1];
  tiling->loops[1] = rows;
  lp_tiling_cut(tiling, TILE_SIZE, TILE_SIZE / lp_min(rows->length, SQUARE_SIDE));
}

static lp_supply choose_supply(const map *run, const lp_kernels *kernels, int slot) {
  const lp_tiling *tiling = &run->tiling;
  bool constant = true;
  for (int i = 0; i < tiling->rank; i++)
    constant &= tiling->loops[i]->strides[slot] == 0;
  if (slot == 0 || !tiling->rank || tiling->loops[0]->strides[slot] ||
      lp_recipe_keeps_codes(run->task))
    return LP_SUPPLY_CODES;
  if (constant)
    return LP_SUPPLY_CONSTANT;
  const int64_t length = tiling->loops[0]->length, span = tiling->spans[0];
  if (span == tiling->tile_size || (length % kernels->lanes == 0 && span % kernels->lanes == 0))
    return LP_SUPPLY_SPREAD;
  return kernels->lane_bits == 32 && span == length ? LP_SUPPLY_SPREAD_ANY : LP_SUPPLY_CODES;
}

static bool is_flat(const map *run) {
  bool flat = run->tiling.rank == 1 && !run->ports[0].streams;
  for (int slot = 0; flat && slot < run->task->slot_count; slot++)
    flat = run->supplies[slot] == LP_SUPPLY_CONSTANT ||
           (run->tiling.loops[0]->strides[slot] == 1 && run->task->slots[slot].format.bits >= 8);
  return flat;
}

/* Whether each tile's output is one run that begins a cache line, and most are whole strips. */
static bool writes_whole_lines(const map *run) {
  const lp_tiling *tiling = &run->tiling;
  const lp_port *output = &run->ports[0];
  lp_tile first;
  lp_box box;
  lp_tile_locate(&first, tiling, 0);
  find_box(&box, run, &first, 0);
  uintptr_t starts = address_of(output, &box);
  for (int i = 0; i < tiling->rank; i++)
    if (tiling->counts[i] > 1)
      starts |= tiling->spans[i] * tiling->loops[i]->strides[0] * output->codec.bytes;
  return is_dense(output, &box) && starts % LP_LINE_BYTES == 0 && first.size % LP_STRIP_BYTES == 0;
}

/* For one element, in the engine's units. */
static double work_of(const map *run) {
  double work = run->is_flat ? 0 : 1;
  for (int slot = 0; slot < run->task->slot_count; slot++)
    work += run->supplies[slot] == LP_SUPPLY_CODES ? run->ports[slot].codec.bytes / 4.0 : 0;
  return work + lp_recipe_work(&run->recipe) * run->ports->kernels->lane_bits / 32;
}

void lp_map_run(const lp_engine *engine, const lp_task *task) {
  if (lp_table_serves(engine, task)) {
    lp_table_run(engine, task);
    return;
  }
  const lp_kernels *kernels = lp_engine_kernels(engine, fits_32_bits(task));
  const int64_t size = lp_nest_size(&task->outer);
  map run;
  run.task = task;
  cut_tiles(&run.tiling, task);
  lp_ports_open(run.ports, engine, kernels, task);
  int64_t bytes = 0;
  for (int slot = 0; slot < task->slot_count; slot++) {
    run.supplies[slot] = choose_supply(&run, kernels, slot);
    bytes += run.supplies[slot] == LP_SUPPLY_CODES ? size * run.ports[slot].codec.bytes : 0;
  }
  const bool streams = lp_port_should_stream(&run.ports[0], size);
  lp_recipe_make(&run.recipe, &engine->isa, task, run.ports, run.supplies,
                 (lp_traffic){bytes >= FAR_BYTES, streams && writes_whole_lines(&run)});
  run.ports[0].streams = streams && !run.recipe.streams;
  run.is_flat = is_flat(&run);
  lp_engine_share(engine, (double)size * work_of(&run), run_tiles, &run, run.tiling.tile_count);
}
