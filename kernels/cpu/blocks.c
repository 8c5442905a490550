/* Computes the blocks of a product. Each output is exact, or one chain of fused multiply-adds in
 * the order of depth, or else a whole line's sum, so no choice of blocks changes a bit. */
#include "blocks.h"

#include "accumulator.h"

enum { OUTPUT = LP_SCALED_OUT, X = LP_SCALED_X, Y = LP_SCALED_Y, ADDEND = LP_SCALED_ADDEND };

enum {
  CACHED_BYTES = 16 << 20, /* a matrix beyond this is worth fetching ahead of a vector */
  ROWS_AHEAD = 8,
};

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

static void add_batches(lp_box *box, const lp_product *run, const block *at, int slot,
                        int64_t matrix_size) {
  lp_box_repeat(box, &run->batches, &at->batches, slot, matrix_size);
  lp_box_repeat(box, &run->summed_batches, &at->summed_batch, slot, 0);
}

static void find_factors(lp_factor_block *part, const lp_product *run, const block *at,
                         const lp_operand *operand, interval lines) {
  const bool is_y = operand == &run->factors.y;
  part->lines = lines;
  part->depth = at->depth;
  part->panel = is_y ? run->panel : 0;
  part->upcoming = 0;
  if (is_y ? run->thin : run->streams_x)
    part->upcoming =
        is_y ? at->depth.length * operand->depth_stride : lines.length * operand->line_stride;
  lp_box_start(&part->matrices, operand->offset);
  add_batches(&part->matrices, run, at, operand->slot, 1);
}

static bool pack(const lp_product *run, block *at, const lp_operand *operand, interval lines) {
  lp_factor_block part;
  find_factors(&part, run, at, operand, lines);
  return lp_factors_pack(operand == &run->factors.y ? &at->y : &at->x, operand, &part, at->kind,
                         &at->scratch);
}

static void multiply(const lp_product *run, const block *at, lp_panels x, int64_t rows, char *sums,
                     bool continues) {
  const int parts = lp_factors_per_lane(at->kind);
  (parts > 1 ? run->factors.x.dots->multiply : run->kernels->multiply)(
      &(lp_panel_product){at->kind, x, at->y, sums, at->pitch, at->batches.size, rows,
                          at->columns.length, lp_divide_up(at->depth.length, parts), continues});
}

/* Flipping x's signs adds the same to every row of the sums: what a row of zeros would get. */
static void add_excess(const lp_product *run, const block *at, bool continues) {
  uint32_t zeros[LP_BLOCK_DEPTH];
  for (int64_t i = 0; 4 * i < at->depth.length; i++)
    zeros[i] = run->factors.x.flip;
  multiply(run, at, (lp_panels){(char *)zeros, 0, 1, 0, 0}, 1, at->excess, continues);
}

static void find_strip(lp_box *box, const lp_product *run, const block *at, interval strip,
                       int slot) {
  lp_box_start(box, run->task->slots[slot].offset);
  add_interval(box, run->columns, slot, at->columns, 1);
  add_interval(box, run->rows, slot, strip, at->pitch);
  add_batches(box, run, at, slot, strip.length * at->pitch);
}

static void finish_scaled_strip(const lp_product *run, const block *at, interval strip,
                                char *sums) {
  const bool adds = lp_task_has(run->task, ADDEND);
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

static void store_strip(const lp_product *run, const block *at, interval strip, char *sums) {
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

static void add_depth_block(const lp_product *run, block *at, bool first, bool last) {
  bool suited = pack(run, at, &run->factors.y, at->columns);
  if (run->factors.x.flip)
    add_excess(run, at, !first);
  for (int64_t row = 0; row < at->rows.length; row += run->strip_rows) {
    interval strip =
        interval_at(at->rows.start + row, run->strip_rows, at->rows.start + at->rows.length);
    char *sums = at->sums + (first && last ? 0 : row * at->pitch * run->lane_bytes);
    /* From here on the sums too may be subnormal, so the block never goes back to bf16. */
    if (!suited || !pack(run, at, &run->factors.x, strip)) {
      at->kind = LP_FACTORS_REAL;
      suited = pack(run, at, &run->factors.y, at->columns) && pack(run, at, &run->factors.x, strip);
    }
    multiply(run, at, at->x, strip.length, sums, !first);
    if (last)
      store_strip(run, at, strip, sums);
  }
}

static void run_block(const lp_product *run, block *at) {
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

static void run_lines(const lp_product *run, block *at) {
  lp_factor_block x, y;
  at->depth = (interval){0, run->depth->length};
  lp_tile_locate(&at->summed_batch, &run->summed_batches, 0);
  find_factors(&x, run, at, &run->factors.x, at->rows);
  find_factors(&y, run, at, &run->factors.y, at->columns);
  const int64_t bits = run->factors.y.port.codec.format->bits;
  const bool is_cached =
      (double)lp_nest_size(&run->task->outer) * (double)(at->depth.length * bits) <
      8.0 * CACHED_BYTES;
  y.upcoming = is_cached ? 0 : ROWS_AHEAD * lp_operand_row_stride(&run->factors.y);
  char *workspace = at->sums;
  lp_workspace_take(&workspace, at->rows.length * at->pitch * run->lane_bytes);
  lp_lines_multiply(at->sums, at->pitch, &run->factors, &x, &y, workspace);
  store_strip(run, at, at->rows, at->sums);
}

/* The limits of a block keep these within a workspace. Those of bf16 have room for reals. */
static void take_arrays(block *at, const lp_product *run, char *workspace) {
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
  at->scratch = lp_factor_scratch_take(&workspace, scratch_bytes);
  at->excess = lp_workspace_take(&workspace, 2 * run->block_columns * unit);
  at->sums = workspace;
}

void lp_blocks_run(const void *context, int64_t first, int64_t end, char *workspace) {
  const lp_product *run = context;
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
