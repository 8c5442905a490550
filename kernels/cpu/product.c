/* Runs batches of matrix products, in blocks that are decoded as they are packed. Each output is
 * one chain of fused multiply-adds in the order of depth, so no choice of blocks changes a bit. */
#include "accumulator.h"
#include "scales.h"
#include "tiling.h"

enum { OUTPUT = LP_SCALED_OUT, X = LP_SCALED_X, Y = LP_SCALED_Y, ADDEND = LP_SCALED_ADDEND };

enum {
  STRIP_ROWS = 8 * LP_PANEL_ROWS, /* of x, packed at once */
  BLOCK_ROWS = 20 * STRIP_ROWS,
  BLOCK_ROW_BYTES = 2048, /* a packed block of y takes about half of a second-level cache */
  BLOCK_DEPTH = 256,
  LONG_BYTES = 4096,      /* of a thin block's long side */
  THIN_ROWS = 24,         /* at most, in a thin product */
  WIDE_ROW = 256,         /* columns at which a single row of x is worth packing for */
  GROUP_SIZE = 2048,      /* elements of small matrices that are packed together */
  TINY_PRODUCT = 16,      /* terms in a product that cannot fill the registers */
  TERMS_PER_ELEMENT = 16, /* multiplied in the time it takes to move one element */
};

typedef struct product {
  const lp_task *task;
  const lp_kernels *kernels;
  lp_port ports[LP_TASK_SLOTS];
  lp_scales x_scales, y_scales;
  lp_epilogue epilogue;
  const lp_loop *rows, *columns, *depth;
  lp_tiling batches, summed_batches;
  int64_t strip_rows, block_rows, block_columns, block_depth;
  int64_t row_blocks, column_blocks;
  int64_t lane_bytes;
  bool thin; /* y is used so few times that reading it takes most of the time */
} product;

typedef lp_interval interval;

/* One thread's place in the product, and its arrays. */
typedef struct block {
  lp_tile batches, summed_batch;
  interval rows, columns, depth;
  int64_t pitch; /* of the sums: the columns, padded to a whole group */
  char *staging, *x, *y, *sums, *spare;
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

/* A scaled_matmul's integers become reals. */
static void load_factors(const product *run, const block *at, int slot, const lp_box *box,
                         char *lanes) {
  const lp_format *format = &run->task->slots[slot].format;
  const bool converts = format->kind != LP_FLOAT && run->task->steps[0].format.kind == LP_FLOAT;
  lp_port_load(&run->ports[slot], box, converts ? at->spare : lanes, at->staging);
  if (converts)
    run->kernels->real_from_integer(lanes, at->spare, lp_box_reach(box), format,
                                    LP_TO_NEAREST_EVEN);
}

/* Packs `count` panels of equal width, each with its rows of depth adjacent. */
static void pack_panels(const product *run, const block *at, int64_t first_column, int64_t width,
                        int64_t count) {
  const int64_t pitch = lp_round_up(width, LP_GROUP), depth = at->depth.length;
  lp_box box;
  lp_box_start(&box, run->task->slots[Y].offset);
  add_interval(&box, run->columns, Y, (interval){at->columns.start + first_column, width}, 1);
  lp_box_add(&box, count, width * run->columns->strides[Y], depth * pitch);
  add_interval(&box, run->depth, Y, at->depth, pitch);
  add_batches(&box, run, at, Y, depth * at->pitch);
  if (run->thin)
    box.upcoming = lp_port_upcoming(&run->ports[Y], &box, depth * run->depth->strides[Y]);
  lp_scaled_lanes panel = {at->y + first_column * depth * run->lane_bytes,
                           true,
                           pitch,
                           {at->columns.start + first_column, width}};
  load_factors(run, at, Y, &box, panel.lanes);
  for (int64_t i = 0; run->y_scales.with_terms && i < count; i++) {
    lp_scales_apply_to_terms(&run->y_scales, &panel, at->depth);
    panel.lanes += depth * pitch * run->lane_bytes;
    panel.lines.start += width;
  }
}

static void pack_y(const product *run, const block *at) {
  const int64_t panel = run->kernels->panel_columns;
  const int64_t whole = at->columns.length / panel, rest = at->columns.length % panel;
  if (whole)
    pack_panels(run, at, 0, panel, whole);
  if (rest)
    pack_panels(run, at, whole * panel, rest, 1);
}

static void pack_x(const product *run, const block *at, interval strip) {
  lp_box box;
  lp_box_start(&box, run->task->slots[X].offset);
  add_interval(&box, run->depth, X, at->depth, 1);
  add_interval(&box, run->rows, X, strip, at->depth.length);
  add_batches(&box, run, at, X, strip.length * at->depth.length);
  if (run->strip_rows < STRIP_ROWS)
    box.upcoming = lp_port_upcoming(&run->ports[X], &box, strip.length * run->rows->strides[X]);
  load_factors(run, at, X, &box, at->x);
  lp_scales_apply_to_terms(&run->x_scales,
                           &(lp_scaled_lanes){at->x, false, at->depth.length, strip}, at->depth);
}

static void multiply_strip(const product *run, const block *at, int64_t rows, char *sums,
                           bool continues) {
  const int64_t depth = at->depth.length, panel = run->kernels->panel_columns;
  lp_panel_product part = {.sums_pitch = at->pitch,
                           .x_pitch = depth,
                           .rows = rows,
                           .depth = depth,
                           .continues = continues,
                           .integers = run->task->steps[0].format.kind != LP_FLOAT};
  for (int64_t batch = 0; batch < at->batches.size; batch++)
    for (int64_t column = 0; column < at->columns.length; column += panel) {
      part.columns = lp_min(panel, at->columns.length - column);
      part.y_pitch = lp_round_up(part.columns, LP_GROUP);
      part.x = at->x + batch * rows * depth * run->lane_bytes;
      part.y = at->y + (batch * at->pitch + column) * depth * run->lane_bytes;
      part.sums = sums + (batch * rows * at->pitch + column) * run->lane_bytes;
      run->kernels->multiply(&part);
    }
}

static void find_strip(lp_box *box, const product *run, const block *at, interval strip, int slot) {
  lp_box_start(box, run->task->slots[slot].offset);
  add_interval(box, run->columns, slot, at->columns, 1);
  add_interval(box, run->rows, slot, strip, at->pitch);
  add_batches(box, run, at, slot, strip.length * at->pitch);
}

static void finish_scaled_strip(const product *run, const block *at, interval strip, char *sums) {
  const bool adds = run->task->slots[ADDEND].buffer != LP_NO_TENSOR;
  lp_scales_apply_to_sums(&run->x_scales, &(lp_scaled_lanes){sums, false, at->pitch, strip},
                          at->pitch);
  lp_scales_apply_to_sums(&run->y_scales, &(lp_scaled_lanes){sums, true, at->pitch, at->columns},
                          strip.length);
  if (adds) {
    lp_box box;
    find_strip(&box, run, at, strip, ADDEND);
    lp_port_load(&run->ports[ADDEND], &box, at->spare, at->staging);
  }
  run->kernels->finish_product(&run->epilogue, sums, adds ? at->spare : NULL,
                               strip.length * at->pitch);
}

static void store_strip(const product *run, const block *at, interval strip, char *sums) {
  lp_box box;
  find_strip(&box, run, at, strip, OUTPUT);
  if (run->task->kind == LP_TASK_SCALED_PRODUCT)
    finish_scaled_strip(run, at, strip, sums);
  lp_accumulator_finish(run->kernels, run->task, sums, lp_box_reach(&box));
  lp_port_store(&run->ports[OUTPUT], &box, sums, at->staging);
}

static void add_depth_block(const product *run, const block *at, bool first, bool last) {
  if (at->depth.length)
    pack_y(run, at);
  for (int64_t row = 0; row < at->rows.length; row += run->strip_rows) {
    interval strip =
        interval_at(at->rows.start + row, run->strip_rows, at->rows.start + at->rows.length);
    char *sums = at->sums + (first && last ? 0 : row * at->pitch * run->lane_bytes);
    if (at->depth.length)
      pack_x(run, at, strip);
    multiply_strip(run, at, strip.length, sums, !first);
    if (last)
      store_strip(run, at, strip, sums);
  }
}

static void run_block(const product *run, block *at) {
  const int64_t summed_count = run->summed_batches.tile_count, depth = run->depth->length;
  for (int64_t summed = 0; summed < summed_count; summed++) {
    lp_tile_locate(&at->summed_batch, &run->summed_batches, summed);
    for (int64_t start = 0; start < lp_max(depth, 1); start += run->block_depth) {
      at->depth = interval_at(start, run->block_depth, depth);
      add_depth_block(run, at, summed == 0 && start == 0,
                      summed + 1 == summed_count && start + at->depth.length == depth);
    }
  }
}

static void run_blocks(const void *context, int64_t first, int64_t end, char *workspace) {
  const product *run = context;
  const int64_t unit = run->batches.tile_size * run->lane_bytes;
  const int64_t strip_rows = lp_min(run->block_rows, run->strip_rows);
  const int64_t x_bytes = strip_rows * run->block_depth * unit;
  const int64_t y_bytes = run->block_depth * run->block_columns * unit;
  const int64_t strip_bytes = strip_rows * run->block_columns * unit;
  block at;
  at.x = lp_workspace_take(&workspace, x_bytes);
  at.y = lp_workspace_take(&workspace, y_bytes);
  const int64_t most_bytes = lp_max(lp_max(x_bytes, y_bytes), strip_bytes);
  at.staging = lp_workspace_take(&workspace, most_bytes);
  at.spare = lp_workspace_take(&workspace, run->task->kind == LP_TASK_PRODUCT ? 0 : most_bytes);
  at.sums = workspace;
  for (int64_t job = first; job < end; job++) {
    int64_t column_block = job % run->column_blocks, rest = job / run->column_blocks;
    at.columns =
        interval_at(column_block * run->block_columns, run->block_columns, run->columns->length);
    at.rows =
        interval_at(rest % run->row_blocks * run->block_rows, run->block_rows, run->rows->length);
    at.pitch = lp_round_up(at.columns.length, LP_GROUP);
    lp_tile_locate(&at.batches, &run->batches, rest / run->row_blocks);
    run_block(run, &at);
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
  const int64_t panel = run->kernels->panel_columns;
  if (run->columns->length <= panel && run->depth->strides[X] == 1 &&
      run->depth->length > BLOCK_DEPTH)
    return (block_limits){LP_PANEL_ROWS, panel, LONG_BYTES / run->lane_bytes};
  if (run->thin && run->columns->length > panel) {
    bool transposed = run->depth->strides[Y] == 1;
    return (block_limits){STRIP_ROWS, transposed ? panel : BLOCK_ROW_BYTES / run->lane_bytes,
                          transposed ? LONG_BYTES / run->lane_bytes : LP_GROUP};
  }
  return (block_limits){STRIP_ROWS, BLOCK_ROW_BYTES / run->lane_bytes, BLOCK_DEPTH};
}

static void choose_blocks(product *run, int threads) {
  const int64_t rows = run->rows->length, depth = lp_max(run->depth->length, 1);
  const int64_t columns = lp_round_up(run->columns->length, LP_GROUP);
  const int64_t panel = run->kernels->panel_columns;
  int64_t row_blocks = lp_divide_up(rows, BLOCK_ROWS);
  block_limits limits = choose_limits(run);
  int64_t column_blocks = lp_divide_up(columns, limits.columns);
  run->strip_rows = limits.strip_rows;
  run->block_depth = block_length(depth, lp_divide_up(depth, limits.depth), LP_GROUP);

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
  run->block_columns = block_length(columns, column_blocks, panel);
  run->row_blocks = lp_divide_up(rows, run->block_rows);
  run->column_blocks = lp_divide_up(columns, run->block_columns);
}

void lp_product_run(const lp_engine *engine, const lp_task *task) {
  product run;
  run.task = task;
  run.rows = &task->outer.loops[task->outer.count - 2];
  run.columns = run.rows + 1;
  run.depth = &task->summed.loops[task->summed.count - 1];
  int64_t rows = run.rows->length, columns = run.columns->length;
  double terms = (double)lp_nest_size(&task->summed);
  const bool scaled = task->kind == LP_TASK_SCALED_PRODUCT;
  int accumulator_bits = scaled ? lp_scaled_product_bits(engine, task) : lp_accumulator_bits(task);

  /* Packing pays only where each packed element is used many times. */
  bool wide_row = columns >= WIDE_ROW && run.columns->strides[Y] == 1;
  bool small =
      (rows == 1 && !wide_row) || columns == 1 || (double)(rows * columns) * terms <= TINY_PRODUCT;
  bool has_scales = scaled && task->slots[LP_SCALED_X_SCALES].buffer != LP_NO_TENSOR;
  if ((small && !has_scales) || accumulator_bits > 64) {
    (scaled && accumulator_bits > 64 ? lp_scaled_product_run_wide : lp_reduce_run)(engine, task);
    return;
  }
  run.kernels = lp_engine_kernels(engine, accumulator_bits <= 32);
  run.lane_bytes = run.kernels->lane_bits / 8;
  run.thin = rows <= THIN_ROWS;
  lp_ports_open(run.ports, engine, run.kernels, task);
  lp_scales_open(&run.x_scales, engine, run.kernels, task, LP_SCALED_X_SCALES);
  lp_scales_open(&run.y_scales, engine, run.kernels, task, LP_SCALED_Y_SCALES);
  if (scaled)
    run.epilogue = lp_scaled_product_epilogue(engine, task);
  lp_tiling_start(&run.batches, task->outer.loops, task->outer.count - 2);
  lp_tiling_start(&run.summed_batches, task->summed.loops, task->summed.count - 1);
  lp_tiling_cut(&run.summed_batches, 1, 1);

  double uses = 1.0 / TERMS_PER_ELEMENT + 1.0 / (double)rows + 1.0 / (double)columns;
  int threads =
      lp_engine_threads_for(engine, (double)lp_nest_size(&task->outer) * (terms * uses + 1));
  choose_blocks(&run, threads);
  lp_engine_share(engine, threads, run_blocks, &run,
                  run.batches.tile_count * run.row_blocks * run.column_blocks);
}
