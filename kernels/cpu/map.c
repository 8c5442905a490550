/* Runs a chain of elementwise steps, a tile at a time. Each step's result is rounded into its own
 * format within the tile, so a fused chain gives the bits of an unfused one. */
#include "port.h"
#include "tiling.h"
#include "wide.h"

#include <stdlib.h>

enum {
  TILE_SIZE = 2048,
  SQUARE_SIDE = 64, /* of a tile that transposes: a cache line of the narrowest codes */
  STREAMING_BYTES = 32 << 20,
  VALUES = LP_TASK_SLOTS + LP_TASK_STEPS,
};

typedef struct map {
  const lp_task *task;
  const lp_kernels *kernels;
  lp_tiling tiling;
  lp_port ports[LP_TASK_SLOTS];
  lp_codec codecs[LP_TASK_STEPS];
} map;

/* The lane width at which vectors give an integer step's result. It may exceed 64. */
static int integer_lane_bits(const lp_step *step) {
  int bits = step->format.bits;
  if (step->term == LP_TERM_DIV)
    return 2 * bits;
  if (!step->saturate || step->term == LP_TERM_COPY)
    return bits;
  return step->term == LP_TERM_MUL ? 2 * bits + (step->format.kind == LP_UNSIGNED) : bits + 2;
}

/* A step must give the same bits in either lanes. One that rounds twice always takes the wider. */
static bool step_fits_32_bits(const lp_step *step) {
  if (step->format.kind != LP_FLOAT)
    return integer_lane_bits(step) <= 32;
  switch (step->term) {
  case LP_TERM_DIV_GRADIENT:
  case LP_TERM_SHARE: return false;
  case LP_TERM_ADD:
  case LP_TERM_SUB:
  case LP_TERM_MUL:
  case LP_TERM_DIV: return lp_lanes_round_once(32, &step->format);
  default: return lp_lanes_hold(32, &step->format);
  }
}

static bool fits_32_bits(const lp_task *task) {
  bool fits = true;
  for (int i = 1; i < task->slot_count; i++)
    fits &= lp_lanes_hold(32, &task->slots[i].format);
  for (int i = 0; i < task->step_count; i++)
    fits &= step_fits_32_bits(&task->steps[i]);
  return fits;
}

/* Returns `from` itself where rounding into the step's format is all that is left to do. */
static const void *cast(const lp_kernels *kernels, const lp_step *step, const lp_format *source,
                        void *to, const void *from, int64_t count) {
  const lp_format *target = &step->format;
  bool from_reals = source->kind == LP_FLOAT, to_reals = target->kind == LP_FLOAT;
  if (target->kind == LP_BOOL) {
    kernels->truth(to, from, count, from_reals);
  } else if (from_reals && !to_reals) {
    kernels->integer_from_real(to, from, count, target, step->rounding);
  } else if (to_reals && !from_reals) {
    bool rounds_last = lp_lanes_match(kernels->lane_bits, target);
    kernels->real_from_integer(to, from, count, source, rounds_last ? step->rounding : LP_TO_ODD);
  } else if (!to_reals && step->saturate) {
    uint64_t from_max = lp_format_largest_integer(source), max = lp_format_largest_integer(target);
    kernels->clamp(to, from, count,
                   lp_max(lp_format_least_integer(source), lp_format_least_integer(target)),
                   (int64_t)(from_max < max ? from_max : max), source->kind == LP_SIGNED);
  } else {
    return from;
  }
  return to;
}

static void integer_step(const lp_kernels *kernels, const lp_step *step, void *to,
                         const void *const *arguments, int64_t count) {
  const lp_format *format = &step->format;
  if (step->term == LP_TERM_CLIP) {
    kernels->clamp(to, arguments[0], count, step->min.integer, step->max.integer,
                   format->kind == LP_SIGNED);
  } else if (integer_lane_bits(step) > kernels->lane_bits) {
    lp_wide_step(step, to, arguments, count);
  } else {
    kernels->integer_term(step, to, arguments, count);
    if (step->saturate)
      kernels->clamp(to, to, count, lp_format_least_integer(format),
                     (int64_t)lp_format_largest_integer(format), true);
  }
}

static int64_t array_bytes(const map *run) {
  return run->tiling.tile_size * run->kernels->lane_bits / 8;
}

/* Gives a step's result before it is rounded into its format. */
static const void *compute(const map *run, const lp_step *step, void *to, const void *const *values,
                           int64_t count) {
  const void *arguments[LP_STEP_ARGUMENTS] = {0};
  for (int i = 0; i < step->argument_count; i++)
    arguments[i] = values[step->arguments[i]];
  if (step->term == LP_TERM_COPY) {
    int value = step->arguments[0];
    const lp_format *source = value < LP_TASK_SLOTS ? &run->task->slots[value].format
                                                    : run->codecs[value - LP_TASK_SLOTS].format;
    return cast(run->kernels, step, source, to, arguments[0], count);
  }
  if (step->format.kind == LP_FLOAT)
    run->kernels->real_term(step, to, arguments, count);
  else
    integer_step(run->kernels, step, to, arguments, count);
  return to;
}

/* Leaves each earlier step's result in `values`, and returns the last one's. */
static const void *compute_steps(const map *run, const void **values, int64_t count, char *arrays) {
  for (int i = 0;; i++) {
    void *array = lp_workspace_take(&arrays, array_bytes(run));
    const void *result = compute(run, &run->task->steps[i], array, values, count);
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
      values[slot] = lp_reader_read(&readers[slot], &box);
      repeats &= readers[slot].repeats;
      if (!readers[slot].repeats && box.rank == 1 && box.extents[0].stride == 1)
        upcoming = lp_port_upcoming(&run->ports[slot], &box, tile.size);
    }
    if (!repeats)
      result = compute_steps(run, values, tile.size, workspace);
    find_box(&box, run, &tile, 0);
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
  map run;
  run.task = task;
  run.kernels = lp_engine_kernels(engine, fits_32_bits(task));
  cut_tiles(&run.tiling, task);
  lp_ports_open(run.ports, engine, run.kernels, task);
  for (int i = 0; i + 1 < task->step_count; i++) {
    const lp_step *step = &task->steps[i];
    run.codecs[i] =
        lp_codec_make(&step->format, run.kernels->lane_bits, step->rounding, step->saturate);
  }
  int64_t size = lp_nest_size(&task->outer);
  run.ports[0].streams = size * run.ports[0].codec.bytes >= STREAMING_BYTES;
  int threads = lp_engine_threads_for(engine, (double)size * (task->slot_count + task->step_count));
  lp_engine_share(engine, threads, run_tiles, &run, run.tiling.tile_count);
}
