/* Plans a batch of matrix products: on tensor cores, in plain tiles, or as a reduction. */
#include "schedule.h"

enum { OUT, X, Y };
enum {
  TINY_SIDE = 8,   /* up to this, plain tiles waste less than tensor cores do */
  SMALL_SIDE = 32, /* up to this, most of a pipelined tile would be empty */
  LEAST_PIPELINED_DEPTH = 16,
  DEPTH_PER_OUTPUT = 16, /* beyond this, splitting the depth beats sharing operands */
  LARGE_SIDE = 128,
};

static lp_loop *lines_of(lp_task *task, int slot) {
  return lp_innermost_loop(&task->outer) - (slot != Y);
}

static int64_t count_tiles(lp_task *task, int side) {
  int64_t rows = lines_of(task, X)->length, columns = lines_of(task, Y)->length;
  return lp_nest_size(&task->outer) / rows / columns * lp_divide_up(rows, side) *
         lp_divide_up(columns, side);
}

/* The size of tiles changes the speed, and never the order of a sum. */
static bool fills_large_tiles(const lp_schedule *schedule, lp_task *task) {
  return lp_least(lines_of(task, X)->length, lines_of(task, Y)->length) > LARGE_SIDE / 2 &&
         count_tiles(task, LARGE_SIDE) >= schedule->device->multiprocessors;
}

lp_matrix lp_describe_matrix(const lp_schedule *schedule, const lp_task *task, int slot,
                             const lp_loop *lines, const lp_loop *along) {
  lp_place place = lp_place_slot(schedule, task, slot);
  return (lp_matrix){
      place, lines->strides[slot], along->strides[slot],
      lp_codec_gives_f32(place.codec) &&
          lp_slot_has_runs(task, slot, along, slot ? 32 / place.coding.bits : LP_MMA_RUN)};
}

static void launch(lp_schedule *schedule, lp_task *task, lp_product_kernel chosen,
                   const lp_fusion *fusion) {
  const lp_loop *rows = lines_of(task, X), *columns = lines_of(task, Y);
  const lp_loop *depth = lp_innermost_loop(&task->summed);
  lp_product product = {
      .rows = rows->length,
      .columns = columns->length,
      .depth = depth->length,
      .row_tiles = lp_divide_up(rows->length, chosen.side),
      .column_tiles = lp_divide_up(columns->length, chosen.side),
      .tiles = count_tiles(task, chosen.side),
      .folds = lp_nest_size(&task->summed) / depth->length,
      .out = lp_describe_matrix(schedule, task, OUT, rows, columns),
      .x = lp_describe_matrix(schedule, task, X, rows, depth),
      .y = lp_describe_matrix(schedule, task, Y, columns, depth),
      .batch = task->outer,
      .folded = task->summed,
  };
  if (fusion)
    product.fusion = *fusion;
  product.batch.count -= 2;
  product.folded.count--;
  lp_add_launch(schedule, chosen.kernel, lp_divide_up(product.tiles, chosen.tiles_per_block),
                &product, sizeof product);
}

static void schedule_tiles(lp_schedule *schedule, lp_task *task) {
  lp_domain domain = task->slots[OUT].format.kind == LP_FLOAT ? LP_FLOATS : LP_INTEGERS;
  for (int slot = OUT; slot <= Y; slot++)
    if (domain == LP_FLOATS && task->slots[slot].format.bits == 64)
      domain = LP_DOUBLES;
  int64_t rows = lines_of(task, X)->length, columns = lines_of(task, Y)->length;
  int64_t side = lp_least(lp_most(rows, columns), 2 * lp_least(rows, columns));
  if (!fills_large_tiles(schedule, task))
    side = lp_least(side, LARGE_SIDE / 2);
  launch(schedule, task, lp_find_tiles_kernel(domain, side), NULL);
}

/* The format in which tensor cores can take both operands, or NULL. A gradient's may differ. */
static const lp_format *find_mma_format(const lp_task *task) {
  if (task->slots[OUT].format.bits == 64)
    return NULL;
  for (int slot = X; slot <= Y; slot++) {
    const lp_format *format = &task->slots[slot].format, *other = &task->slots[X + Y - slot].format;
    bool half = lp_formats_match(format, &lp_f16) || lp_formats_match(format, &lp_bf16);
    if (lp_formats_match(format, other) ? half || lp_format_is_fp8(format)
                                        : half && lp_format_is_fp8(other))
      return format;
  }
  return NULL;
}

/* Copies an operand to scratch in `format`, with each line's whole depth contiguous and aligned. */
static void pack(lp_schedule *schedule, lp_task *task, int slot, const lp_format *format) {
  lp_task copy = {
      .kind = LP_TASK_MAP,
      .slot_count = 2,
      .step_count = 1,
      .slots[1] = task->slots[slot],
      .steps = {{.term = LP_TERM_COPY, .argument_count = 1, .arguments = {1}, .format = *format}}};
  lp_loop *loops[LP_MAX_RANK];
  int count = 0, run = 8 * LP_VECTOR_BYTES / format->bits;
  for (int i = 0; i < task->outer.count; i++)
    if (task->outer.loops[i].strides[slot])
      loops[count++] = &task->outer.loops[i];
  int first_summed = count;
  for (int i = 0; i < task->summed.count; i++)
    loops[count++] = &task->summed.loops[i];

  int64_t stride = 1;
  for (int i = count - 1; i >= 0; i--) {
    copy.outer.loops[i] = (lp_loop){loops[i]->length, {stride, loops[i]->strides[slot]}};
    loops[i]->strides[slot] = stride;
    stride *= loops[i]->length;
    if (i == first_summed)
      stride = lp_divide_up(stride, run) * run;
  }
  copy.outer.count = count;
  task->slots[slot] = copy.slots[0] = lp_add_scratch(schedule, format, stride);
  lp_schedule_map(schedule, &copy);
}

/* Whether cp.async can fetch the operand as it lies, along that loop. */
static bool is_ready(lp_task *task, int slot, const lp_loop *loop, const lp_format *format) {
  return task->summed.count == 1 && lp_formats_match(&task->slots[slot].format, format) &&
         lp_slot_has_runs(task, slot, loop, 8 * LP_VECTOR_BYTES / format->bits);
}

void lp_schedule_mma(lp_schedule *schedule, lp_task *task, lp_format format,
                     const lp_fusion *fusion) {
  bool in_granules = fusion && fusion->granules;
  /* ldmatrix transposes only 16-bit elements. */
  lp_majors majors = LP_BOTH_BY_DEPTH;
  if (format.bits == 16 && !in_granules && is_ready(task, Y, lines_of(task, Y), &format))
    majors = is_ready(task, X, lines_of(task, X), &format) ? LP_BOTH_BY_LINES : LP_Y_BY_LINES;
  for (int slot = X; slot <= Y - (int)majors; slot++)
    if (!is_ready(task, slot, lp_innermost_loop(&task->summed), &format))
      pack(schedule, task, slot, &format);
  if (task->summed.count > 1)
    task->summed = (lp_nest){1, {{lp_nest_size(&task->summed), {[X] = 1, [Y] = 1}}}};
  lp_codec codec = lp_place_format(schedule, &format, LP_TO_NEAREST_EVEN, false).codec;
  launch(schedule, task,
         in_granules ? lp_find_scaled_mma_kernel(codec)
                     : lp_find_mma_kernel(codec, majors, fills_large_tiles(schedule, task)),
         fusion);
}

bool lp_check_fp8_unit(lp_schedule *schedule, const lp_task *task) {
  if (!lp_format_is_fp8(&task->slots[X].format) || !lp_format_is_fp8(&task->slots[Y].format) ||
      schedule->device->capability >= LP_FIRST_FP8_CAPABILITY)
    return true;
  schedule->status = lp_status_explain(LP_UNSUPPORTED, schedule->message,
                                       "fp8 matrix units need compute capability 8.9");
  return false;
}

void lp_schedule_product(lp_schedule *schedule, const lp_task *task) {
  if (!lp_check_fp8_unit(schedule, task))
    return;
  lp_task work = *task;
  int64_t rows = lines_of(&work, X)->length, columns = lines_of(&work, Y)->length;
  int64_t depth = lp_nest_size(&task->summed);
  const lp_format *mma_format = find_mma_format(task);
  if (rows == 1 || columns == 1 || depth == 0 ||
      depth / DEPTH_PER_OUTPUT > lp_nest_size(&task->outer) ||
      (task->slots[OUT].format.kind != LP_FLOAT && !lp_sum_may_wrap(task)))
    lp_schedule_reduction(schedule, task);
  else if (mma_format && lp_most(rows, columns) > SMALL_SIDE && depth >= LEAST_PIPELINED_DEPTH)
    lp_schedule_mma(schedule, &work, *mma_format, NULL);
  else if (mma_format && lp_most(rows, columns) > TINY_SIDE && task->summed.count == 1 &&
           lp_formats_match(&task->slots[X].format, &task->slots[Y].format))
    launch(schedule, &work, lp_find_small_kernel(lp_place_slot(schedule, task, X).codec), NULL);
  else
    schedule_tiles(schedule, &work);
}
