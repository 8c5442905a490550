/* Runs a chain of elementwise steps, a tile at a time. Each step's result is rounded into its own
 * format within the tile, so a fused chain gives the bits of an unfused one. */
#include "port.h"
#include "step.h"
#include "tiling.h"

#include <stdlib.h>

enum {
  TILE_SIZE = 2048,
  SQUARE_SIDE = 64, /* of a tile that transposes: a cache line of the narrowest codes */
  VALUES = LP_TASK_SLOTS + LP_TASK_STEPS,
};

typedef struct map {
  const lp_task *task;
  const lp_isa *isa;
  const lp_kernels *kernels;
  lp_tiling tiling;
  lp_port ports[LP_TASK_SLOTS];
  lp_codec codecs[LP_TASK_STEPS];
} map;

static bool fits_32_bits(const lp_task *task) {
  bool fits = true;
  for (int i = 1; i < task->slot_count; i++)
    fits &= lp_lanes_read(32, &task->slots[i].format);
  for (int i = 0; i < task->step_count; i++)
    fits &= lp_step_fits_32_bits(&task->steps[i]);
  return fits;
}

static int64_t array_bytes(const map *run) {
  return run->tiling.tile_size * run->kernels->lane_bits / 8;
}

/* Leaves each earlier step's result in `values`, and returns the last one's. */
static const void *compute_steps(const map *run, const void **values, const lp_box *output,
                                 int64_t count, char *arrays) {
  for (int i = 0;; i++) {
    const lp_step *step = &run->task->steps[i];
    void *array = lp_workspace_take(&arrays, array_bytes(run));
    if (i + 1 == run->task->step_count)
      array = lp_port_target(&run->ports[0], output, array);
    lp_step_call call = {run->isa,       run->kernels,
                         step,           lp_task_format_of(run->task, step->arguments[0]),
                         .count = count, .to = array,
                         .spare = arrays};
    for (int j = 0; j < step->argument_count; j++)
      call.arguments[j] = values[step->arguments[j]];
    const void *result = lp_step_compute(&call);
    if (i + 1 == run->task->step_count)
      return result;
    if (run->codecs[i].encoding != LP_CODING_NATIVE) {
      run->kernels->round(&run->codecs[i], array, result, count);
      result = array;
    }
    values[LP_TASK_SLOTS + i] = result;
  }
}

static void find_box(lp_box *box, const map *run, const lp_tile *tile, int slot) {
  lp_box_start(box, run->task->slots[slot].offset);
  lp_box_repeat(box, &run->tiling, tile, slot, 1);
}

static void run_tiles(const void *context, int64_t first, int64_t end, char *workspace) {
  const map *run = context;
  const lp_task *task = run->task;
  char *staging = lp_workspace_take(&workspace, array_bytes(run));
  lp_reader readers[LP_TASK_SLOTS];
  for (int slot = 1; slot < task->slot_count; slot++)
    lp_reader_start(&readers[slot], &run->ports[slot],
                    lp_workspace_take(&workspace, array_bytes(run)), staging);

  const void *values[VALUES] = {0}, *result = NULL;
  lp_tile tile;
  lp_box box;
  lp_tile_locate(&tile, &run->tiling, first);
  for (int64_t number = first; number < end; number++, lp_tile_advance(&tile, &run->tiling)) {
    lp_upcoming upcoming = {0};
    bool repeats = true;
    for (int slot = 1; slot < task->slot_count; slot++) {
      find_box(&box, run, &tile, slot);
      box.upcoming = upcoming; /* each input is fetched while the next tensor is coded */
      values[slot] = lp_reader_read(&readers[slot], &box);
      repeats &= readers[slot].repeats;
      if (!readers[slot].repeats && box.rank == 1 && box.extents[0].stride == 1)
        upcoming = lp_port_upcoming(&run->ports[slot], &box, tile.size);
    }
    find_box(&box, run, &tile, 0);
    if (!repeats)
      result = compute_steps(run, values, &box, tile.size, workspace);
    box.upcoming = upcoming;
    lp_port_store(&run->ports[0], &box, result, staging);
  }
  if (run->ports[0].streams)
    run->kernels->fence();
}

/* The outer loop along which a transposed input is contiguous, or 0 if there is none. */
static int find_transposed_loop(const lp_tiling *tiling, int slot_count) {
  for (int slot = 1; slot < slot_count; slot++)
    for (int i = 1; i < tiling->rank; i++)
      if (llabs(tiling->loops[i]->strides[slot]) == 1 && llabs(tiling->loops[0]->strides[slot]) > 1)
        return i;
  return 0;
}

static void cut_tiles(lp_tiling *tiling, const lp_task *task) {
  lp_tiling_start(tiling, task->outer.loops, task->outer.count);
  int transposed = find_transposed_loop(tiling, task->slot_count);
  if (!transposed) {
    lp_tiling_cut(tiling, TILE_SIZE, TILE_SIZE);
    return;
  }
  const lp_loop *rows = tiling->loops[transposed];
  tiling->loops[transposed] = tiling->loops[1];
  tiling->loops[1] = rows;
  const int64_t area = SQUARE_SIDE * SQUARE_SIDE;
  lp_tiling_cut(tiling, area, area / lp_min(rows->length, SQUARE_SIDE));
}

void lp_map_run(const lp_engine *engine, const lp_task *task) {
  if (lp_table_serves(engine, task)) {
    lp_table_run(engine, task);
    return;
  }
  map run;
  run.task = task;
  run.isa = &engine->isa;
  run.kernels = lp_engine_kernels(engine, fits_32_bits(task));
  cut_tiles(&run.tiling, task);
  lp_ports_open(run.ports, engine, run.kernels, task);
  for (int i = 0; i + 1 < task->step_count; i++) {
    const lp_step *step = &task->steps[i];
    run.codecs[i] =
        lp_codec_make(&step->format, run.kernels->lane_bits, step->rounding, step->saturate);
  }
  int64_t size = lp_nest_size(&task->outer);
  run.ports[0].streams = lp_port_should_stream(&run.ports[0], size);
  int threads = lp_engine_threads_for(engine, (double)size * (task->slot_count + task->step_count));
  lp_engine_share(engine, threads, run_tiles, &run, run.tiling.tile_count);
}
