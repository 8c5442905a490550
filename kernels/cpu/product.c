/* Chooses how a batch of matrix products is computed, and cuts it into blocks. */
#include "accumulator.h"
#include "blocks.h"
#include "wide.h"

enum { OUTPUT = LP_SCALED_OUT, X = LP_SCALED_X, Y = LP_SCALED_Y, ADDEND = LP_SCALED_ADDEND };

enum {
  STRIP_ROWS = 8 * LP_PANEL_ROWS, /* of x, packed at once */
  BLOCK_ROWS = 22 * STRIP_ROWS,
  BLOCK_ROW_BYTES = 2048, /* a packed block of y takes about half of a second-level cache */
  LONG_BYTES = 4096,      /* of a row, in a thin block of y that lies in rows */
  SHALLOW_DEPTH = 8,      /* lanes, in such a block */
  LINES_PER_JOB = 256,    /* of a matrix that meets a vector */
  THIN_ROWS = 24,         /* at most, in a thin product */
  FEW_COLUMNS = 12,       /* would leave much of a vector idle */
  GROUP_SIZE = 2048,      /* elements of small matrices that are packed together */
  TINY_PRODUCT = 16,      /* terms in a product that cannot fill the registers */
};

/* In the engine's units: a term of whole lanes, and an element that is packed or stored. */
static const double TERM_WORK = 1.0 / 3, MOVE_WORK = 2;

/* Cuts a length into about `count` equal blocks, in steps of `grain`. */
static int64_t block_length(int64_t length, int64_t count, int64_t grain) {
  return count == 1 ? length : lp_round_up(lp_divide_up(length, count), grain);
}

typedef struct block_limits {
  int64_t strip_rows, columns, depth;
} block_limits;

/* Where one operand is far the larger, blocks are long in the direction that it lies in memory. */
static block_limits choose_limits(const lp_product *run) {
  const int64_t panel = run->kernels->panel_columns, parts = lp_factors_per_lane(run->factors.kind);
  if (run->by_lines) /* which packs nothing here */
    return (block_limits){STRIP_ROWS,
                          run->factors.y.along ? LINES_PER_JOB : 2 * LONG_BYTES / run->lane_bytes,
                          LP_GROUP};
  if (run->thin && run->columns->length > panel)
    return run->factors.y.along
               ? (block_limits){STRIP_ROWS, panel, LP_BLOCK_DEPTH / 2 * parts}
               : (block_limits){STRIP_ROWS, LONG_BYTES / run->lane_bytes, SHALLOW_DEPTH * parts};
  return (block_limits){run->streams_x ? LP_PANEL_ROWS : STRIP_ROWS,
                        BLOCK_ROW_BYTES / run->lane_bytes, LP_BLOCK_DEPTH * parts};
}

static void choose_blocks(lp_product *run, int threads) {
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
static bool is_reduction(const lp_product *run) {
  const lp_task *task = run->task;
  const lp_loop *rows = &task->outer.loops[task->outer.count - 2], *columns = rows + 1;
  if (run->by_lines ||
      (task->kind == LP_TASK_SCALED_PRODUCT && lp_task_has(task, LP_SCALED_X_SCALES)))
    return false;
  const bool wide_row = run->columns->length >= LP_WIDE_ROW && run->factors.y.line_stride == 1;
  const bool exact_in_any_order =
      run->factors.kind >= LP_FACTORS_I16 && run->columns->length >= LP_GROUP;
  return ((rows->length == 1 || columns->length == 1) && !wide_row && !exact_in_any_order) ||
         (double)(rows->length * columns->length) * (double)lp_nest_size(&task->summed) <=
             TINY_PRODUCT;
}

static void open_operands(lp_product *run, const lp_engine *engine) {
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
    lp_factors_choose(&run->factors, engine->isa.extensions, task);
  run->streams_x = run->columns->length <= run->kernels->panel_columns && run->factors.x.along &&
                   run->depth->length > LP_BLOCK_DEPTH * lp_factors_per_lane(run->factors.kind);
}

void lp_product_run(const lp_engine *engine, const lp_task *task) {
  const bool scaled = task->kind == LP_TASK_SCALED_PRODUCT;
  int accumulator_bits = lp_accumulator_bits(engine, task);
  if (accumulator_bits > 64) {
    (scaled ? lp_wide_gemm_run : lp_reduce_run)(engine, task);
    return;
  }
  lp_product run;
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
    run.epilogue = lp_accumulator_epilogue(engine, task);
  if (scaled && lp_task_has(task, ADDEND))
    run.addend = lp_port_of(engine, run.kernels, &task->slots[ADDEND], task->steps);
  lp_tiling_start(&run.batches, task->outer.loops, task->outer.count - 2);
  lp_tiling_start(&run.summed_batches, task->summed.loops, task->summed.count - 1);
  lp_tiling_cut(&run.summed_batches, 1, 1);

  const double moves = 1 / (double)run.rows->length + 1 / (double)run.columns->length;
  const double term = TERM_WORK / lp_factors_per_lane(run.factors.kind) + MOVE_WORK * moves;
  const double output = (double)lp_nest_size(&task->summed) * term + MOVE_WORK;
  const double work = (double)lp_nest_size(&task->outer) * output;
  choose_blocks(&run, lp_engine_threads_for(engine, work));
  lp_engine_share(engine, work, lp_blocks_run, &run,
                  run.batches.tile_count * run.row_blocks * run.column_blocks);
}
