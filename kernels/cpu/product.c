/* Runs batches of matrix products, in blocks that are decoded as they are packed. Each output is
 * exact, or one chain of fused multiply-adds in the order of depth, so no choice of blocks changes
 * a bit. */
#include "accumulator.h"
#include "lines.h"
#include "tiling.h"

enum { OUTPUT = LP_SCALED_OUT, X = LP_SCALED_X, Y = LP_SCALED_Y, ADDEND = LP_SCALED_ADDEND };

enum {
  STRIP_ROWS = 8 * LP_PANEL_ROWS, /* of x, packed at once */
  BLOCK_ROWS = 22 * STRIP_ROWS,
  BLOCK_ROW_BYTES = 2048, /* a packed block of y takes about half of a second-level cache */
  BLOCK_DEPTH = 256,      /* lanes */
  LONG_BYTES = 4096,      /* of a row, in a thin block of y that lies in rows */
  SHALLOW_DEPTH = 8,      /* lanes, in such a block */
  LINES_PER_JOB = 256,    /* of a matrix that meets a vector */
  THIN_ROWS = 24,         /* at most, in a thin product */
  FEW_COLUMNS = 12,       /* would leave much of a vector idle */
  WIDE_ROW = 256,         /* columns at which a single row of x is worth packing for */
  GROUP_SIZE = 2048,      /* elements of small matrices that are packed together */
  TINY_PRODUCT = 16,      /* terms in a product that cannot fill the registers */
  TERMS_PER_ELEMENT = 4,  /* multiplied in the time it takes to move one element */
};

/* With few columns it computes the transpose, so that x is the task's y. */
typedef struct product {
  const lp_task *task;
  const lp_kernels *kernels;
  lp_factoring factors;
  lp_port output, addend;
  lp_epilogue epilogue;
  const lp_loop *rows, *columns, *depth;
  lp_tiling batches, summed_batches;
  int64_t strip_rows, block_rows, block_columns, block_depth, panel;
  int64_t row_blocks, column_blocks;
  int64_t lane_bytes;
  bool by_lines;
  bool thin; /* y is used so few times that reading it takes most of the time */
} product;

typedef lp_interval interval;

/* One thread's place in the product, and its arrays. */
typedef struct block {
  lp_tile batches, summed_batch;
  interval rows, columns, depth;
  int64_t pitch;       /* of the sums: the columns, padded to a whole group */
  lp_factor_kind kind; /* the product's, until a factor does not suit that */
  lp_panels x, y;
  lp_factor_scratch scratch;
  char *sums, *excess;
} block;

static interval interval_at(int64_t start, int64_t most, int64_t end) {
  return (interval){start, lp_min(most, end - start)};
}

static void add_interval(lp_box *box, const lp_loop *loop, int slot, interval part, int64_t pitch) {
  box->position += part.start * loop->strides[slot];
  lp_box_add(box, part.length, loop->strides[slot], pitch);
}

static void add_batches(lp_box *box, const product *run, const block *at, int slot,
                        int64_t matrix_size) {
  lp_box_repeat(box, &run->batches, &at->batches, slot, matrix_size);
  lp_box_repeat(box, &run->summed_batches, &at->summed_batch, slot, 0);
}

static void find_factors(lp_factor_block *part, const product *run, const block *at,
                         const lp_operand *operand, interval lines) {
  const bool is_y = operand == &run->factors.y;
  part->lines = lines;
  part->depth = at->depth;
  part->panel = is_y ? run->panel : 0;
  part->upcoming = 0;
  if (is_y ? run->thin : run->strip_rows < STRIP_ROWS)
    part->upcoming =
        is_y ? at->depth.length * operand->depth_stride : lines.length * operand->line_stride;
  lp_box_start(&part->matrices, operand->offset);
  add_batches(&part->matrices, run, at, operand->slot, 1);
}

static bool pack(const product *run, block *at, const lp_operand *operand, interval lines) {
  lp_factor_block part;
  find_factors(&part, run, at, operand, lines);
  return lp_factors_pack(operand == &run->factors.y ? &at->y : &at->x, operand, &part, at->kind,
                         &at->scratch);
}

static void multiply(const product *run, const block *at, lp_panels x, int64_t rows, char *sums,
                     bool continues) {
  const int parts = lp_factors_per_lane(at->kind);
  (parts > 1 ? run->factors.x.dots->multiply : run->kernels->multiply)(
      &(lp_panel_product){at->kind, x, at->y, sums, at->pitch, at->batches.size, rows,
                          at->columns.length, lp_divide_up(at->depth.length, parts), continues});
}

/* Flipping x's signs adds the same to every row of the sums: what a row of zeros would get. */
static void add_excess(const product *run, const block *at, bool continues) {
  uint32_t zeros[BLOCK_DEPTH];
  for (int64_t i = 0; 4 * i < at->depth.length; i++)
    zeros[i] = run->factors.x.flip;
  multiply(run, at, (lp_panels){(char *)zeros, 0, 1, 0, 0}, 1, at->excess, continues);
}

static void find_strip(lp_box *box, const product *run, const block *at, interval strip, int slot) {
  lp_box_start(box, run->task->slots[slot].offset);
  add_interval(box, run->columns, slot, at->columns, 1);
  add_interval(box, run->rows, slot, strip, at->pitch);
  add_batches(box, run, at, slot, strip.length * at->pitch);
}

static void finish_scaled_strip(const product *run, const block *at, interval strip, char *sums) {
  const bool adds = run->task->slots[ADDEND].buffer != LP_NO_TENSOR;
  for (int slot = X; slot <= Y; slot++) {
    const bool across = slot == run->factors.y.slot;
    lp_scales_apply_to_sums(
        across ? &run->factors.y.scales : &run->factors.x.scales,
        &(lp_scaled_lanes){sums, across, at->pitch, across ? at->columns : strip},
        across ? strip.length : at->pitch);
  }
  if (adds) {
    lp_box box;
    find_strip(&box, run, at, strip, ADDEND);
    lp_port_load(&run->addend, &box, at->scratch.spare, at->scratch.staging);
  }
  run->kernels->finish_product(&run->epilogue, sums, adds ? at->scratch.spare : NULL,
                               strip.length * at->pitch);
}

static void store_strip(const product *run, const block *at, interval strip, char *sums) {
  const int64_t row_bytes = at->pitch * run->lane_bytes;
  for (int64_t i = 0; (run->factors.x.flip || run->factors.unit != 0) && i < at->batches.size; i++)
    run->factors.x.dots->settle(sums + i * strip.length * row_bytes,
                                run->factors.x.flip ? at->excess + i * row_bytes : NULL,
                                strip.length, at->pitch, run->factors.unit);
  lp_box box;
  find_strip(&box, run, at, strip, OUTPUT);
  if (run->task->kind == LP_TASK_SCALED_PRODUCT)
    finish_scaled_strip(run, at, strip, sums);
  lp_accumulator_finish(run->kernels, run->task, sums, lp_box_reach(&box));
  lp_port_store(&run->output, &box, sums, at->scratch.staging);
}

static void add_depth_block(const product *run, block *at, bool first, bool last) {
  bool suited = pack(run, at, &run->factors.y, at->columns);
  if (run->factors.x.flip)
    add_excess(run, at, !first);
  for (int64_t row = 0; row < at->rows.length; row += run->strip_rows) {
    interval strip =
        interval_at(at->rows.start + row, run->strip_rows, at->rows.start + at->rows.length);
    char *sums = at->sums + (first && last ? 0 : row * at->pitch * run->lane_bytes);
    if (!suited || !pack(run, at, &run->factors.x, strip)) {
      at->kind = LP_FACTORS_REAL;
      suited = pack(run, at, &run->factors.y, at->columns) && pack(run, at, &run->factors.x, strip);
    }
    multiply(run, at, at->x, strip.length, sums, !first);
    if (last)
      store_strip(run, at, strip, sums);
  }
}

static void run_block(const product *run, block *at) {
  const int64_t summed_count = run->summed_batches.tile_count, depth = run->depth->length;
  at->kind = run->factors.kind;
  for (int64_t summed = 0; summed < summed_count; summed++) {
    lp_tile_locate(&at->summed_batch, &run->summed_batches, summed);
    for (int64_t start = 0; start < depth; start += run->block_depth) {
      at->depth = interval_at(start, run->block_depth, depth);
      add_depth_block(run, at, summed == 0 && start == 0,
                      summed + 1 == summed_count && start + at->depth.length == depth);
    }
  }
}

static void run_lines(const product *run, block *at) {
  lp_factor_block x, y;
  at->depth = (interval){0, run->depth->length};
  lp_tile_locate(&at->summed_batch, &run->summed_batches, 0);
  find_factors(&x, run, at, &run->factors.x, at->rows);
  find_factors(&y, run, at, &run->factors.y, at->columns);
  char *workspace = at->sums;
  lp_workspace_take(&workspace, at->rows.length * at->pitch * run->lane_bytes);
  lp_lines_multiply(at->sums, at->pitch, &run->factors, &x, &y, workspace);
  store_strip(run, at, at->rows, at->sums);
}

static void take_arrays(block *at, const product *run, char *workspace) {
  const int64_t unit = run->batches.tile_size * run->lane_bytes;
  const int64_t lines = lp_round_up(lp_min(run->block_rows, run->strip_rows), LP_GROUP);
  const int parts =
      run->factors.kind == LP_FACTORS_BF16 ? 1 : lp_factors_per_lane(run->factors.kind);
  const int64_t depth = lp_divide_up(run->block_depth, parts);
  const int64_t staged =
      lp_max(lp_max(lines, run->panel) * run->block_depth, lines * run->block_columns);
  const int64_t scratch_bytes = lp_max(staged * unit, LP_STAGED_FACTORS * run->lane_bytes);
  at->x.lanes = lp_workspace_take(&workspace, lines * depth * unit);
  at->y.lanes = lp_workspace_take(&workspace, depth * run->block_columns * unit);
  at->scratch.lanes = lp_workspace_take(&workspace, scratch_bytes);
  at->scratch.spare = lp_workspace_take(&workspace, scratch_bytes);
  at->scratch.staging = lp_workspace_take(&workspace, scratch_bytes);
  at->excess = lp_workspace_take(&workspace, 2 * run->block_columns * unit);
  at->sums = workspace;
}

static void run_blocks(const void *context, int64_t first, int64_t end, char *workspace) {
  const product *run = context;
  block at;
  take_arrays(&at, run, workspace);
  for (int64_t job = first; job < end; job++) {
    int64_t column_block = job % run->column_blocks, rest = job / run->column_blocks;
    at.columns =
        interval_at(column_block * run->block_columns, run->block_columns, run->columns->length);
    at.rows =
        interval_at(rest % run->row_blocks * run->block_rows, run->block_rows, run->rows->length);
    at.pitch = lp_round_up(at.columns.length, LP_GROUP);
    lp_tile_locate(&at.batches, &run->batches, rest / run->row_blocks);
    (run->by_lines ? run_lines : run_block)(run, &at);
  }
}

/* Cuts a length into about `count` equal blocks, in steps of `grain`. */
static int64_t block_length(int64_t length, int64_t count, int64_t grain) {
  return count == 1 ? length : lp_round_up(lp_divide_up(length, count), grain);
}

typedef struct block_limits {
  int64_t strip_rows, columns, depth;
} block_limits;

/* Where one operand is far the larger, blocks are long in the direction that it lies in memory. */
static block_limits choose_limits(const product *run) {
  const int64_t panel = run->kernels->panel_columns, parts = lp_factors_per_lane(run->factors.kind);
  if (run->by_lines) /* which packs nothing here */
    return (block_limits){STRIP_ROWS, LINES_PER_JOB, LP_GROUP};
  if (run->thin && run->columns->length > panel)
    return run->factors.y.along
               ? (block_limits){STRIP_ROWS, panel, BLOCK_DEPTH / 2 * parts}
               : (block_limits){STRIP_ROWS, LONG_BYTES / run->lane_bytes, SHALLOW_DEPTH * parts};
  const bool streams_x = run->columns->length <= panel && run->factors.x.along &&
                         run->depth->length > BLOCK_DEPTH * parts;
  return (block_limits){streams_x ? LP_PANEL_ROWS : STRIP_ROWS, BLOCK_ROW_BYTES / run->lane_bytes,
                        BLOCK_DEPTH * parts};
}

static void choose_blocks(product *run, int threads) {
  const int64_t rows = run->rows->length, depth = run->depth->length;
  const int64_t columns = lp_round_up(run->columns->length, LP_GROUP);
  const int64_t panel = run->kernels->panel_columns;
  int64_t row_blocks = lp_divide_up(rows, BLOCK_ROWS);
  block_limits limits = choose_limits(run);
  int64_t column_blocks = lp_divide_up(columns, limits.columns);
  run->strip_rows = limits.strip_rows;
  run->block_depth =
      block_length(depth, lp_divide_up(depth, limits.depth), lp_min(limits.depth, LP_GROUP));

  /* A group is multiplied in one pass, as each matrix spills sums over the start of the next. */
  int64_t largest = lp_max(rows * columns, lp_max(rows, columns) * depth);
  bool grouped = largest < GROUP_SIZE && rows <= limits.strip_rows && depth <= limits.depth &&
                 columns <= panel && run->summed_batches.tile_count == 1;
  lp_tiling_cut(&run->batches, grouped ? GROUP_SIZE / largest : 1, GROUP_SIZE);

  /* Few jobs must divide evenly among the threads. */
  for (int64_t jobs = run->batches.tile_count * row_blocks * column_blocks;
       !grouped && jobs < 8 * threads && jobs % threads;
       jobs = run->batches.tile_count * row_blocks * column_blocks)
    ++*(rows / row_blocks > columns / column_blocks ? &row_blocks : &column_blocks);

  run->block_rows = block_length(rows, row_blocks, LP_PANEL_ROWS);
  const int64_t block_columns = block_length(columns, column_blocks, panel);
  run->panel = run->thin && !run->factors.y.along ? block_columns : lp_min(panel, block_columns);
  run->block_columns = lp_round_up(block_columns, run->panel);
  run->row_blocks = lp_divide_up(rows, run->block_rows);
  run->column_blocks = lp_divide_up(columns, run->block_columns);
}

/* Packing pays only where each packed element is used many times. */
static bool is_reduction(const product *run) {
  const lp_task *task = run->task;
  const lp_loop *rows = &task->outer.loops[task->outer.count - 2], *columns = rows + 1;
  if (run->by_lines || (task->kind == LP_TASK_SCALED_PRODUCT &&
                        task->slots[LP_SCALED_X_SCALES].buffer != LP_NO_TENSOR))
    return false;
  const bool wide_row = run->columns->length >= WIDE_ROW && run->factors.y.line_stride == 1;
  const bool exact_in_any_order =
      run->factors.kind >= LP_FACTORS_I16 && run->columns->length >= LP_GROUP;
  return ((rows->length == 1 || columns->length == 1) && !wide_row && !exact_in_any_order) ||
         (double)(rows->length * columns->length) * (double)lp_nest_size(&task->summed) <=
             TINY_PRODUCT;
}

static void open_operands(product *run, const lp_engine *engine) {
  const lp_task *task = run->task;
  const lp_loop *sides = &task->outer.loops[task->outer.count - 2];
  const bool transposes = sides[1].length <= FEW_COLUMNS && sides[0].length >= LP_GROUP;
  run->rows = &sides[transposes];
  run->columns = &sides[!transposes];
  run->depth = &task->summed.loops[task->summed.count - 1];
  run->thin = run->rows->length <= THIN_ROWS;
  lp_operand_open(&run->factors.x, engine, run->kernels, task, transposes ? Y : X);
  lp_operand_open(&run->factors.y, engine, run->kernels, task, transposes ? X : Y);
  run->factors.unit = 0;
  run->by_lines =
      lp_lines_serve(&run->factors, run->rows->length, run->columns->length, engine, task);
  if (!run->by_lines)
    lp_factors_choose(&run->factors, engine, task);
}

void lp_product_run(const lp_engine *engine, const lp_task *task) {
  const bool scaled = task->kind == LP_TASK_SCALED_PRODUCT;
  int accumulator_bits = scaled ? lp_scaled_product_bits(engine, task) : lp_accumulator_bits(task);
  if (accumulator_bits > 64) {
    (scaled ? lp_scaled_product_run_wide : lp_reduce_run)(engine, task);
    return;
  }
  product run;
  run.task = task;
  run.kernels = lp_engine_kernels(engine, accumulator_bits <= 32);
  run.lane_bytes = run.kernels->lane_bits / 8;
  open_operands(&run, engine);
  if (is_reduction(&run)) {
    lp_reduce_run(engine, task);
    return;
  }
  run.output = lp_port_of(engine, run.kernels, &task->slots[OUTPUT], task->steps);
  if (scaled)
    run.epilogue = lp_scaled_product_epilogue(engine, task);
  if (scaled && task->slots[ADDEND].buffer != LP_NO_TENSOR)
    run.addend = lp_port_of(engine, run.kernels, &task->slots[ADDEND], task->steps);
  lp_tiling_start(&run.batches, task->outer.loops, task->outer.count - 2);
  lp_tiling_start(&run.summed_batches, task->summed.loops, task->summed.count - 1);
  lp_tiling_cut(&run.summed_batches, 1, 1);

  double uses = 1.0 / TERMS_PER_ELEMENT / lp_factors_per_lane(run.factors.kind) +
                1.0 / (double)run.rows->length + 1.0 / (double)run.columns->length;
  int threads = lp_engine_threads_for(engine, (double)lp_nest_size(&task->outer) *
                                                  ((double)lp_nest_size(&task->summed) * uses + 1));
  choose_blocks(&run, threads);
  lp_engine_share(engine, threads, run_blocks, &run,
                  run.batches.tile_count * run.row_blocks * run.column_blocks);
}
