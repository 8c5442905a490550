/* Lowers gemm and scaled_matmul. */
#include "scaled_node.h"

#include <inttypes.h>
#include <math.h>

enum { OUT = LP_SCALED_OUT, X = LP_SCALED_X, Y = LP_SCALED_Y, FACTOR_BITS = 16 };
enum { ROWS, COLUMNS };

/* Fills the first task with the product of the first two operands. */
static lp_status start_product(lp_scaled_node *call) {
  const lp_tensor *x = call->operands[0], *y = call->operands[1], *out = call->results[0];
  if (x->rank != 2 || y->rank != 2)
    return lp_status_explain(LP_INVALID, call->message, "%s takes rank 2, not %d and %d",
                             call->node->op, x->rank, y->rank);
  int64_t rows = x->shape[0], depth = x->shape[1], columns = y->shape[1];
  lp_status status = lp_expect_shape(call, "y", y, 2, (int64_t[]){depth, columns});
  LP_THEN(status, lp_expect_shape(call, "the result", out, 2, (int64_t[]){rows, columns}));
  if (LP_THEN(status, lp_scaled_node_reserve(call, 1)) != LP_DONE)
    return status;

  lp_task *task = call->tasks;
  task->kind = LP_TASK_SCALED_PRODUCT;
  task->slot_count = LP_TASK_SLOTS;
  for (int slot = 0; slot < LP_TASK_SLOTS; slot++)
    task->slots[slot] = lp_slot_of(slot == OUT ? out : slot <= Y ? call->operands[slot - X] : NULL);
  task->outer = (lp_nest){2,
                          {{rows, {[OUT] = out->strides[0], [X] = x->strides[0]}},
                           {columns, {[OUT] = out->strides[1], [Y] = y->strides[1]}}}};
  task->summed = (lp_nest){1, {{depth, {[X] = x->strides[1], [Y] = y->strides[0]}}}};
  task->scaling = (lp_product_scaling){{{1, 1}, {1, 1}}, 1, 1};
  lp_step *step = &task->steps[task->step_count++];
  *step = lp_scaled_node_rounding(call, X);
  step->term = LP_TERM_MUL;
  step->arguments[step->argument_count++] = Y;
  call->task_count = rows > 0 && columns > 0;
  return LP_DONE;
}

static lp_status place_addend(const lp_scaled_node *call, const lp_tensor *addend) {
  if (addend->rank > 2)
    return lp_status_explain(LP_INVALID, call->message, "c has rank %d", addend->rank);
  call->tasks->slots[LP_SCALED_ADDEND] = lp_slot_of(addend);
  for (int axis = 0; axis < addend->rank; axis++) {
    lp_loop *loop = &call->tasks->outer.loops[2 - addend->rank + axis];
    if (addend->shape[axis] == loop->length)
      loop->strides[LP_SCALED_ADDEND] = addend->strides[axis];
    else if (addend->shape[axis] != 1)
      return lp_status_explain(LP_INVALID, call->message,
                               "c's length %" PRId64 " does not broadcast to %" PRId64,
                               addend->shape[axis], loop->length);
  }
  return LP_DONE;
}

static void leave_out(lp_task *task, int slot) {
  task->slots[slot] = lp_slot_of(NULL);
  task->outer.loops[ROWS].strides[slot] = task->outer.loops[COLUMNS].strides[slot] = 0;
  task->summed.loops[0].strides[slot] = 0;
}

static lp_status read_factor(double *factor, const lp_scaled_node *call, const char *name) {
  const lp_format *x = &call->operands[0]->format;
  double real = lp_real_or(lp_scaled_node_attribute(call, name), 1);
  *factor = x->kind == LP_FLOAT && x->bits == 64 ? real : (float)real;
  if (x->kind == LP_FLOAT ? !isfinite(*factor) : real != trunc(real) || fabs(real) > 0x1p24)
    return lp_status_explain(LP_INVALID, call->message, "%s cannot be %g for %s", name, real,
                             x->name);
  return LP_DONE;
}

lp_status lp_gemm_lower(lp_scaled_node *call) {
  const lp_format *x = &call->operands[0]->format, *c = &call->operands[2]->format;
  if (!lp_formats_match(x, &call->operands[1]->format) || x->kind == LP_BOOL ||
      !lp_formats_match(c, &call->results[0]->format) || c->kind == LP_BOOL ||
      (x->kind == LP_FLOAT) != (c->kind == LP_FLOAT))
    return lp_status_explain(LP_UNSUPPORTED, call->message, "no gemm from %s to %s", x->name,
                             c->name);
  lp_status status = start_product(call);
  LP_THEN(status, place_addend(call, call->operands[2]));
  LP_THEN(status, read_factor(&call->tasks->scaling.alpha, call, "alpha"));
  LP_THEN(status, read_factor(&call->tasks->scaling.beta, call, "beta"));
  if (status == LP_DONE && call->tasks->scaling.beta == 0)
    leave_out(call->tasks, LP_SCALED_ADDEND);
  return status;
}

static int64_t fit_block(int64_t block, int64_t length) {
  return block <= length ? block : length ? length : 1;
}

/* `side` is ROWS for x and COLUMNS for y, which is also the axis of the operand's lines. */
static lp_status place_scales(const lp_scaled_node *call, int side) {
  const lp_attribute *block = lp_scaled_node_attribute(call, side ? "y_block" : "x_block");
  const lp_tensor *scales = call->operands[2 + side];
  lp_task *task = call->tasks;
  lp_loop *lines = &task->outer.loops[side], *depth = task->summed.loops;
  lp_status status = lp_expect_block(call, block, 2);
  if (status != LP_DONE)
    return status;

  lp_block_shape shape = {scales->rank ? 1 : lines->length, depth->length};
  int64_t counts[2] = {lines->length};
  if (block) {
    const int64_t *lengths = block->value.integers;
    shape = block->count == 1 ? (lp_block_shape){1, lengths[0]}
                              : (lp_block_shape){lengths[side], lengths[!side]};
    counts[side] = lp_count_blocks(lines->length, shape.lines);
    counts[!side] = lp_count_blocks(depth->length, shape.depth);
  }
  status = lp_expect_shape(call, side ? "y_scales" : "x_scales", scales,
                           block ? 2 : scales->rank > 0, counts);
  if (status != LP_DONE || depth->length == 0)
    return status;

  int slot = LP_SCALED_X_SCALES + side;
  task->slots[slot] = lp_slot_of(scales);
  task->scaling.blocks[side] = (lp_block_shape){fit_block(shape.lines, lines->length),
                                                fit_block(shape.depth, depth->length)};
  if (shape.lines < lines->length)
    lines->strides[slot] = scales->strides[block ? side : 0];
  if (shape.depth < depth->length)
    depth->strides[slot] = scales->strides[!side];
  return LP_DONE;
}

lp_status lp_scaled_matmul_lower(lp_scaled_node *call) {
  const lp_tensor *bias = call->operands[4], *alpha = call->operands[5];
  const lp_tensor *out_scale = call->operands[6];
  if (call->results[0]->format.kind != LP_FLOAT)
    return lp_status_explain(LP_UNSUPPORTED, call->message, "no scaled_matmul into %s",
                             call->results[0]->format.name);
  lp_status status = LP_DONE;
  for (int i = 0; i <= 4; i++)
    LP_THEN(status, lp_expect_narrow(call, call->operands[i], i < 2 ? FACTOR_BITS : 0));
  LP_THEN(status, lp_expect_factor(call, "alpha", alpha));
  LP_THEN(status, lp_expect_factor(call, "out_scale", out_scale));
  LP_THEN(status, start_product(call));
  LP_THEN(status, place_scales(call, ROWS));
  LP_THEN(status, place_scales(call, COLUMNS));
  if (bias) {
    LP_THEN(status, lp_expect_shape(call, "bias", bias, 1, &call->results[0]->shape[COLUMNS]));
    LP_THEN(status, place_addend(call, bias));
  }
  if (status == LP_DONE) {
    call->tasks->slots[LP_SCALED_ALPHA] = lp_slot_of(alpha);
    call->tasks->slots[LP_SCALED_OUT_SCALE] = lp_slot_of(out_scale);
  }
  return status;
}

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

int64_t lp_task_granule(const lp_task *task) {
  int64_t granule = 0;
  for (int side = ROWS; side <= COLUMNS; side++)
    if (task->summed.loops[0].strides[LP_SCALED_X_SCALES + side])
      granule = common_divisor(granule, task->scaling.blocks[side].depth);
  return granule;
}
