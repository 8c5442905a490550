/* Runs sums of terms. A tile of terms is a table with a column for each output. Its rows are dealt
 * in turn to a few rows of partial sums, which are added pairwise at the end. Every size that sets
 * that order comes from the task alone, never from the vector width or the thread count. */
#include "accumulator.h"
#include "tiling.h"
#include "wide.h"

#include <stdlib.h>
#include <string.h>

enum {
  TILE_SIZE = 2048,
  PARTIAL_SUMS = 64, /* at least; enough to keep the widest vectors busy */
  LONG_RUN = 512,    /* contiguous terms that are worth summing one output at a time */
  SQUARE_SIDE = 64,  /* terms in a tile that transposes shorter runs */
  LEAST_JOBS = 32,   /* sums are cut into pieces until there are about this many */
  LEAST_PIECE = 16,  /* tiles */
  KEPT_TILES = 8,    /* of an input that every output shares, such as the vector of a product */
};

/* Fewer lie in a cache. Fetching ahead would gain nothing there, and past their end it is slow. */
enum { FAR_TERMS = 1 << 20 };

typedef struct reduction {
  const lp_task *task;
  const lp_kernels *kernels;
  lp_port ports[LP_TASK_SLOTS];
  int slot_count; /* of the output and the terms */
  lp_epilogue epilogue;
  lp_tiling outputs, terms;
  int64_t pieces, tiles_per_piece;
  char *piece_sums; /* for each tile of outputs, a row for each piece */
  int lane_bytes;
  int kept_tiles[1 + LP_STEP_ARGUMENTS];
  bool integers, wide, fetches_ahead;
} reduction;

/* One thread's arrays. */
typedef struct workbench {
  lp_reader readers[1 + LP_STEP_ARGUMENTS][KEPT_TILES];
  char *staging, *terms, *sums;
} workbench;

static void set_up(workbench *bench, const reduction *run, char *workspace) {
  const int64_t bytes = run->outputs.tile_size * run->terms.tile_size * run->lane_bytes;
  bench->staging = lp_workspace_take(&workspace, bytes);
  bench->terms = lp_workspace_take(&workspace, bytes);
  for (int slot = 1; slot < run->slot_count; slot++)
    for (int i = 0; i < run->kept_tiles[slot]; i++)
      lp_reader_start(&bench->readers[slot][i], &run->ports[slot],
                      lp_workspace_take(&workspace, bytes), bench->staging);
  bench->sums = workspace;
}

/* Gives the terms as one array, or products as two. */
static void read_terms(const void **factors, const reduction *run, workbench *bench,
                       const lp_tile *outputs, const lp_tile *terms, int64_t number) {
  const lp_step *step = &run->task->steps[0];
  for (int slot = 1; slot < run->slot_count; slot++) {
    lp_box box;
    lp_box_start(&box, run->task->slots[slot].offset);
    lp_box_repeat(&box, &run->outputs, outputs, slot, 1);
    lp_box_repeat(&box, &run->terms, terms, slot, outputs->size);
    if (box.rank == 1 && run->fetches_ahead)
      box.upcoming = lp_port_upcoming(&run->ports[slot], &box, 2 * box.extents[0].length);
    factors[slot - 1] = lp_reader_read(&bench->readers[slot][number % run->kept_tiles[slot]], &box);
  }
  if (step->term != LP_TERM_COPY && step->term != LP_TERM_MUL) {
    run->kernels->real_term(step, bench->terms, factors, outputs->size * terms->size);
    factors[0] = bench->terms;
    factors[1] = NULL;
  }
}

/* Adds the rows pairwise, into the first. */
static void fold(const reduction *run, char *sums, int64_t rows, int64_t columns) {
  for (int64_t half = rows / 2; half > 0; rows -= half, half = rows / 2)
    run->kernels->accumulate(sums, lp_round_up(half * columns + 1, LP_GROUP),
                             sums + (rows - half) * columns * run->lane_bytes, NULL, half * columns,
                             run->integers);
}

/* The rows of partial sums: they fill whole groups, or match a tile's rows one to one. */
static int64_t partial_rows(const reduction *run, int64_t columns) {
  int64_t rows = 1;
  while (rows * columns < PARTIAL_SUMS || rows * columns % LP_GROUP)
    rows *= 2;
  return lp_min(rows, run->terms.tile_size);
}

/* Leaves the sums of one piece at the start of bench->sums. */
static void sum_piece(const reduction *run, workbench *bench, const lp_tile *outputs,
                      int64_t piece) {
  const int64_t rows = partial_rows(run, outputs->size);
  const int64_t width = lp_round_up(rows * outputs->size, LP_GROUP);
  const int64_t first = piece * run->tiles_per_piece;
  const int64_t end = lp_min(first + run->tiles_per_piece, run->terms.tile_count);
  lp_wide_total total = {0};
  memset(bench->sums, 0, width * run->lane_bytes);
  lp_tile terms;
  lp_tile_locate(&terms, &run->terms, first);
  for (int64_t number = first; number < end; number++, lp_tile_advance(&terms, &run->terms)) {
    const void *factors[LP_STEP_ARGUMENTS] = {0};
    read_terms(factors, run, bench, outputs, &terms, number);
    if (run->wide)
      lp_wide_accumulate(&total, factors[0], factors[1], terms.size,
                         run->task->slots[1].format.kind == LP_SIGNED);
    else
      run->kernels->accumulate(bench->sums, width, factors[0], factors[1],
                               outputs->size * terms.size, run->integers);
  }
  if (run->wide)
    memcpy(bench->sums,
           &(uint64_t){lp_wide_finish(&total, 1, 0, NULL, &run->task->steps[0].format)}, 8);
  else
    fold(run, bench->sums, rows, outputs->size);
}

static void find_outputs(lp_box *box, const reduction *run, const lp_tile *outputs, int slot) {
  lp_box_start(box, run->task->slots[slot].offset);
  lp_box_repeat(box, &run->outputs, outputs, slot, 1);
}

static void finish_gemm(const reduction *run, const lp_tile *outputs, char *sums, char *staging) {
  const bool adds = lp_task_has(run->task, LP_SCALED_ADDEND);
  uint64_t addends[TILE_SIZE];
  lp_box box;
  find_outputs(&box, run, outputs, LP_SCALED_ADDEND);
  if (adds)
    lp_port_load(&run->ports[LP_SCALED_ADDEND], &box, addends, staging);
  run->kernels->finish_product(&run->epilogue, sums, adds ? addends : NULL, outputs->size);
}

static void store_sums(const reduction *run, const lp_tile *outputs, char *sums, char *staging) {
  if (run->task->kind == LP_TASK_SCALED_PRODUCT)
    finish_gemm(run, outputs, sums, staging);
  if (!run->wide)
    lp_accumulator_finish(run->kernels, run->task, sums, outputs->size);
  lp_box box;
  find_outputs(&box, run, outputs, 0);
  lp_port_store(&run->ports[0], &box, sums, staging);
}

static char *piece_sums_of(const reduction *run, int64_t output_tile) {
  return run->piece_sums +
         output_tile * (run->pieces * run->outputs.tile_size + LP_GROUP) * run->lane_bytes;
}

static void run_pieces(const void *context, int64_t first, int64_t end, char *workspace) {
  const reduction *run = context;
  workbench bench;
  set_up(&bench, run, workspace);
  for (int64_t job = first; job < end; job++) {
    int64_t number = job / run->pieces, piece = job % run->pieces;
    lp_tile outputs;
    lp_tile_locate(&outputs, &run->outputs, number);
    sum_piece(run, &bench, &outputs, piece);
    int64_t row_bytes = outputs.size * run->lane_bytes;
    if (run->pieces == 1)
      store_sums(run, &outputs, bench.sums, bench.staging);
    else
      memcpy(piece_sums_of(run, number) + piece * row_bytes, bench.sums, row_bytes);
  }
}

static void join_pieces(const void *context, int64_t first, int64_t end, char *workspace) {
  const reduction *run = context;
  for (int64_t number = first; number < end; number++) {
    lp_tile outputs;
    lp_tile_locate(&outputs, &run->outputs, number);
    fold(run, piece_sums_of(run, number), run->pieces, outputs.size);
    store_sums(run, &outputs, piece_sums_of(run, number), workspace);
  }
}

static double distinct_elements(const lp_tiling *tiling, int slot) {
  double count = 1;
  for (int i = 0; i < tiling->rank; i++)
    count *= tiling->loops[i]->strides[slot] ? (double)tiling->loops[i]->length : 1;
  return count;
}

/* The outputs in a tile, chosen so that the largest input is read along its cache lines. */
static int64_t choose_columns(const reduction *run) {
  if (run->wide || run->outputs.rank == 0)
    return 1;
  if (run->terms.rank == 0)
    return TILE_SIZE;
  int largest = 1;
  double most = 0;
  for (int slot = 1; slot < run->slot_count; slot++) {
    double count = distinct_elements(&run->outputs, slot) * distinct_elements(&run->terms, slot);
    largest = count > most ? slot : largest;
    most = count > most ? count : most;
  }
  const lp_loop *across = run->outputs.loops[0], *down = run->terms.loops[0];
  int64_t output_stride = llabs(across->strides[largest]);
  if (output_stride && output_stride <= llabs(down->strides[largest]))
    return across->length < LONG_RUN ? across->length : TILE_SIZE;
  return down->length >= LONG_RUN ? 1 : TILE_SIZE / lp_min(lp_max(down->length, 1), SQUARE_SIDE);
}

void lp_reduce_run(const lp_engine *engine, const lp_task *task) {
  if (lp_row_sums_serve(engine, task)) {
    lp_row_sums_run(engine, task);
    return;
  }
  reduction run;
  const bool is_gemm = task->kind == LP_TASK_SCALED_PRODUCT;
  int accumulator_bits = lp_accumulator_bits(engine, task);
  if (is_gemm)
    run.epilogue = lp_accumulator_epilogue(engine, task);
  run.slot_count = is_gemm ? LP_SCALED_Y + 1 : task->slot_count;
  run.task = task;
  run.kernels = lp_engine_kernels(engine, accumulator_bits <= 32);
  run.lane_bytes = run.kernels->lane_bits / 8;
  run.integers = task->steps[0].format.kind != LP_FLOAT;
  run.wide = accumulator_bits > 64;
  run.piece_sums = engine->workspaces;
  lp_ports_open(run.ports, engine, run.kernels, task);

  lp_tiling_start(&run.outputs, task->outer.loops, task->outer.count);
  lp_tiling_start(&run.terms, task->summed.loops, task->summed.count);
  int64_t term_count = lp_nest_size(&task->summed), columns = choose_columns(&run);
  if (columns > 1) /* short sums leave room for more outputs */
    columns = lp_max(columns, TILE_SIZE / lp_max(term_count, 1));
  lp_tiling_cut(&run.outputs, columns, columns);
  lp_tiling_cut(&run.terms, TILE_SIZE / run.outputs.tile_size, TILE_SIZE);

  for (int slot = 1; slot < run.slot_count; slot++) {
    bool shared = run.outputs.rank > 0 && run.outputs.loops[0]->strides[slot] == 0;
    run.kept_tiles[slot] = shared && run.terms.tile_count > 1 ? KEPT_TILES : 1;
  }

  int64_t most_pieces = run.wide ? 1 : lp_divide_up(LEAST_JOBS, run.outputs.tile_count);
  run.tiles_per_piece = lp_max(LEAST_PIECE, lp_divide_up(run.terms.tile_count, most_pieces));
  run.pieces = lp_max(1, lp_divide_up(run.terms.tile_count, run.tiles_per_piece));
  run.fetches_ahead = (double)lp_nest_size(&task->outer) * (double)term_count >= FAR_TERMS;

  double work = (double)lp_nest_size(&task->outer) * (double)(term_count + 1) * run.slot_count;
  lp_engine_share(engine, work, run_pieces, &run, run.outputs.tile_count * run.pieces);
  if (run.pieces > 1)
    lp_engine_share(engine, 0, join_pieces, &run, run.outputs.tile_count);
}
