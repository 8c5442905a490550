/* Runs a long map of one narrow input by table: the map itself gives the result for every code. */
#include "engine.h"
#include "step.h"

#include <string.h>

enum {
  TILE_SIZE = 2048,
  LEAST_USES = 16, /* of each entry, on average, that repay making the table */
  PREFETCH_BYTES = 2048,
};

typedef struct table_run {
  const char *table, *from;
  char *to;
  int64_t size;
  int bytes;
} table_run;

static inline void look_up(char *to, const char *from, const char *table, size_t bytes) {
  uint16_t code = 0;
  memcpy(&code, from, bytes);
  memcpy(to, table + code * bytes, bytes);
}

static inline void look_up_range(table_run run, int64_t at, int64_t end, size_t bytes) {
  for (; at + LP_LINE_BYTES <= end; at += LP_LINE_BYTES) {
    __builtin_prefetch(run.from + at + PREFETCH_BYTES);
    __builtin_prefetch(run.to + at + PREFETCH_BYTES, 1);
#pragma GCC unroll 64
    for (size_t i = 0; i < LP_LINE_BYTES; i += bytes)
      look_up(run.to + at + i, run.from + at + i, run.table, bytes);
  }
  for (; at < end; at += (int64_t)bytes)
    look_up(run.to + at, run.from + at, run.table, bytes);
}

static void run_tiles(const void *context, int64_t first, int64_t end, char *workspace) {
  (void)workspace;
  const table_run *run = context;
  const int64_t start = first * TILE_SIZE, stop = lp_min(end * TILE_SIZE, run->size);
  if (run->bytes == 1)
    look_up_range(*run, start, stop, 1);
  else
    look_up_range(*run, 2 * start, 2 * stop, 2);
}

/* The widest vectors compute most activations of 16-bit codes faster than they can be looked up. */
static bool is_costly(const lp_engine *engine, const lp_step *step) {
  return lp_term_is_activation(step->term) &&
         (step->format.bits == 8 || engine->isa.lanes_32->lanes < LP_GROUP ||
          step->term == LP_TERM_ERF || step->term == LP_TERM_TANH);
}

bool lp_table_serves(const lp_engine *engine, const lp_task *task) {
  const lp_loop *loop = task->outer.loops;
  const int bits = task->slots[0].format.bits;
  bool costly = false;
  for (int i = 0; i < task->step_count; i++)
    costly |= is_costly(engine, &task->steps[i]);
  return costly && task->slot_count == 2 && (bits == 8 || bits == 16) &&
         task->slots[1].format.bits == bits && task->outer.count == 1 && loop->strides[0] == 1 &&
         loop->strides[1] == 1 && loop->length >= (int64_t)LEAST_USES << bits;
}

void lp_table_run(const lp_engine *engine, const lp_task *task) {
  const lp_slot *output = &task->slots[0], *input = &task->slots[1];
  const int bytes = input->format.bits / 8;
  const int64_t entries = (int64_t)1 << input->format.bits, size = task->outer.loops->length;
  char *table = engine->workspaces;
  for (int64_t code = 0; code < entries; code++)
    if (bytes == 1)
      table[code] = (char)code;
    else
      memcpy(table + 2 * code, &(uint16_t){(uint16_t)code}, 2);

  lp_engine on_table = *engine;
  lp_task every_code = *task;
  on_table.buffers = &table;
  every_code.outer.loops->length = entries;
  for (int slot = 0; slot < 2; slot++)
    every_code.slots[slot] = (lp_slot){task->slots[slot].format, 0, 0};
  lp_map_run(&on_table, &every_code);

  const table_run run = {table, engine->buffers[input->buffer] + input->offset * bytes,
                         engine->buffers[output->buffer] + output->offset * bytes, size, bytes};
  lp_engine_share(engine, 3.0 * (double)size, run_tiles, &run, lp_divide_up(size, TILE_SIZE));
}
