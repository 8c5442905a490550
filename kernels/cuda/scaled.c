/* Plans gemm and scaled_matmul: on tensor cores with the epilogue fused, or else as a plain product
 * between passes of their own. */
#include "schedule.h"

enum { OUT = LP_SCALED_OUT, X = LP_SCALED_X, Y = LP_SCALED_Y };
enum { LEAST_MMA_SIDE = 9, LEAST_MMA_DEPTH = 16 };

/* Tensor cores treat subnormals more coarsely, so a normal value must stay normal. */
static bool holds(const lp_format *wide, const lp_format *narrow) {
  if (narrow->kind != LP_FLOAT)
    return narrow->bits <= wide->fraction_bits + 1;
  return lp_format_holds(wide, narrow) && narrow->bias - narrow->has_zero < wide->bias;
}

static bool fits_steps(const lp_format *format, int64_t granule) {
  return granule % (8 * LP_MMA_STEP_BYTES / format->bits) == 0;
}

/* The format in which tensor cores should take both operands, or NULL. The profile lets every
 * scaled_matmul use them, but a gemm only in the formats that matmul does. */
static const lp_format *find_mma_format(const lp_task *task, int64_t granule) {
  const lp_format *x = &task->slots[X].format, *y = &task->slots[Y].format;
  int64_t rows = task->outer.loops[0].length, columns = task->outer.loops[1].length;
  if (task->slots[OUT].format.bits == 64 || lp_most(rows, columns) < LEAST_MMA_SIDE ||
      task->summed.loops[0].length < LEAST_MMA_DEPTH || (!granule && lp_least(rows, columns) == 1))
    return NULL;
  bool has_fp8_kernel = granule ? lp_formats_match(x, &lp_e4m3fn) : lp_format_is_fp8(x);
  if (has_fp8_kernel && lp_formats_match(x, y) && fits_steps(x, granule))
    return x;
  bool may_widen = task->slots[LP_SCALED_X_SCALES].buffer != LP_NO_TENSOR;
  const lp_format *halves[] = {&lp_f16, &lp_bf16};
  for (int i = 0; i < 2 && fits_steps(halves[i], granule); i++)
    if (may_widen ? holds(halves[i], x) && holds(halves[i], y) : lp_formats_match(halves[i], x))
      return halves[i];
  return NULL;
}

/* Writes one side's scales as f32, with a row for each granule, perhaps times its operand. */
static lp_slot spread(lp_schedule *schedule, const lp_task *task, int side, int64_t granule,
                      bool with_operand, lp_scale_rows *result) {
  const lp_loop *lines = &task->outer.loops[side], *depth = task->summed.loops;
  lp_spread job = {.lines = lines->length,
                   .pitch = lp_divide_up(lines->length, LP_SCALED_SIDE) * LP_SCALED_SIDE,
                   .rows = lp_divide_up(depth->length, granule),
                   .granule = granule,
                   .block = task->scaling.blocks[side],
                   .scales =
                       lp_describe_matrix(schedule, task, LP_SCALED_X_SCALES + side, lines, depth)};
  if (with_operand) {
    job.operand = lp_describe_matrix(schedule, task, X + side, lines, depth);
    job.pitch = job.lines;
  }
  lp_slot slot = lp_add_scratch(schedule, &lp_f32, job.rows * job.pitch);
  job.values = (float *)schedule->memory.buffers[slot.buffer].data;
  lp_add_launch(schedule, lp_find_spread_kernel(),
                lp_divide_up(job.rows * job.pitch, LP_BLOCK_THREADS), &job, sizeof job);
  *result = (lp_scale_rows){job.values, job.pitch};
  return slot;
}

/* The product alone. cp.async wants aligned addresses even of the lines that it leaves out. */
static lp_task strip(const lp_task *task) {
  lp_task product = *task;
  product.kind = LP_TASK_PRODUCT;
  product.slot_count = Y + 1;
  for (int slot = X; slot < LP_TASK_SLOTS; slot++) {
    for (lp_loop *lines = product.outer.loops; lines < product.outer.loops + 2; lines++)
      if (slot > Y || lines->length == 1)
        lines->strides[slot] = 0;
    if (slot > Y)
      product.summed.loops[0].strides[slot] = 0;
  }
  return product;
}

static const lp_format *choose_sums_format(const lp_task *product) {
  static const lp_format exact = {.name = "exact", .kind = LP_SIGNED, .bits = LP_EXACT_BITS};
  const lp_format *out = &product->slots[OUT].format;
  if (out->kind != LP_FLOAT)
    return lp_sum_may_wrap(product) ? &lp_i64 : &exact;
  return out->bits == 64 || product->slots[X].format.bits == 64 ? &lp_f64 : &lp_f32;
}

static void schedule_apart(lp_schedule *schedule, lp_task *product, const lp_epilogue *epilogue) {
  const lp_loop *rows = product->outer.loops, *columns = rows + 1;
  lp_finish job = {.rows = rows->length,
                   .columns = columns->length,
                   .out = lp_describe_matrix(schedule, product, OUT, rows, columns),
                   .epilogue = *epilogue};
  const lp_format *format = choose_sums_format(product);
  product->slots[OUT] = lp_add_scratch(schedule, format, lp_lay_out(&product->outer, OUT, 1));
  product->steps[0].format = *format;
  product->steps[0].saturate = format->bits == LP_EXACT_BITS;
  job.sums = lp_place_slot(schedule, product, OUT);
  lp_schedule_product(schedule, product);
  lp_add_launch(schedule, lp_find_finish_kernel(),
                lp_divide_up(job.rows * job.columns, LP_BLOCK_THREADS), &job, sizeof job);
}

void lp_schedule_scaled_product(lp_schedule *schedule, const lp_task *task) {
  if (!lp_check_fp8_unit(schedule, task))
    return;
  const lp_loop *rows = task->outer.loops, *columns = rows + 1;
  lp_task product = strip(task);
  lp_fusion fusion = {
      .epilogue = {.addend = lp_describe_matrix(schedule, task, LP_SCALED_ADDEND, rows, columns),
                   .alpha_tensor = lp_place_slot(schedule, task, LP_SCALED_ALPHA),
                   .out_scale = lp_place_slot(schedule, task, LP_SCALED_OUT_SCALE),
                   .alpha = task->scaling.alpha,
                   .beta = task->scaling.beta},
      .has_epilogue = true};
  int64_t granule = lp_task_granule(task), depth = task->summed.loops[0].length;
  const lp_format *format = find_mma_format(task, granule);

  for (int side = 0; side < 2 && task->slots[LP_SCALED_X_SCALES].buffer != LP_NO_TENSOR; side++)
    if (!granule) {
      spread(schedule, task, side, depth, false, &fusion.epilogue.scales[side]);
    } else if (format) {
      spread(schedule, task, side, granule, false, &fusion.scales[side]);
    } else {
      lp_scale_rows scaled;
      product.slots[X + side] = spread(schedule, task, side, 1, true, &scaled);
      product.outer.loops[side].strides[X + side] = 1;
      product.summed.loops[0].strides[X + side] = scaled.pitch;
    }
  if (!format) {
    schedule_apart(schedule, &product, &fusion.epilogue);
    return;
  }
  if (granule) {
    fusion.granules = lp_divide_up(depth, granule);
    fusion.granule_steps = granule * format->bits / 8 / LP_MMA_STEP_BYTES;
  }
  lp_schedule_mma(schedule, &product, *format, &fusion);
}
