/* Lowers quantize, quantize_static and dequantize, to a task for each shape of block. */
#include "scaled_node.h"

#include <string.h>

enum {
  OUT = LP_QUANTIZED_VALUES,
  IN = LP_QUANTIZED_X,
  SCALES = LP_QUANTIZED_SCALES,
  TENSOR_SCALE = LP_QUANTIZED_TENSOR_SCALE,
  VALUE_BITS = 8,
};

/* One axis: `whole` blocks of `block` elements, and then a ragged one of `rest`. */
typedef struct cut {
  int64_t whole, block, rest;
  int scale_axis;
} cut;

typedef struct blocking {
  const lp_tensor *tensors[TENSOR_SCALE + 1];
  cut cuts[LP_MAX_RANK];
  unsigned ragged; /* a bit for each axis that has a rest */
} blocking;

static lp_status cut_axes(blocking *blocks, const lp_scaled_node *call) {
  const lp_tensor *in = blocks->tensors[IN];
  const lp_attribute *axis = lp_scaled_node_attribute(call, "axis");
  const lp_attribute *block = lp_scaled_node_attribute(call, "block");
  int last = in->rank - 1;
  lp_status status =
      axis ? lp_axis_resolve(&last, axis->value.integers[0], in->rank, call->message) : LP_DONE;
  if (LP_THEN(status, lp_expect_block(call, block, last + 1)) != LP_DONE)
    return status;

  int rank = 0;
  int64_t shape[LP_MAX_RANK] = {0};
  for (int i = 0; i < in->rank; i++) {
    int64_t length = in->shape[i], side = 1;
    if (!block && !(axis && i == last)) {
      blocks->cuts[i] = (cut){1, length, 0, LP_NO_AXIS};
      continue;
    }
    if (block && i <= last && last - i < block->count)
      side = block->value.integers[block->count - 1 - (last - i)];
    if (side > length && length > 0)
      side = length;
    blocks->cuts[i] = (cut){length / side, length ? side : 1, length % side, rank};
    blocks->ragged |= (unsigned)(length % side != 0) << i;
    shape[rank++] = lp_count_blocks(length, side);
  }
  return lp_expect_shape(call, "the scales", blocks->tensors[SCALES], rank, shape);
}

static lp_status check_call(blocking *blocks, lp_scaled_node *call, int quantized) {
  const lp_tensor *const *tensors = blocks->tensors, *values = tensors[quantized];
  if (values->format.bits > VALUE_BITS || values->format.kind == LP_UNSIGNED)
    return lp_status_explain(LP_UNSUPPORTED, call->message, "no quantized values of %s",
                             values->format.name);
  lp_status status = LP_DONE;
  for (int slot = OUT; slot <= SCALES; slot++)
    LP_THEN(status, lp_expect_narrow(call, tensors[slot], slot == quantized ? VALUE_BITS : 0));
  LP_THEN(status, lp_expect_factor(call, "tensor_scale", tensors[TENSOR_SCALE]));
  LP_THEN(status, cut_axes(blocks, call));
  LP_THEN(status,
          lp_expect_shape(call, "the result", tensors[OUT], tensors[IN]->rank, tensors[IN]->shape));
  return LP_THEN(status, lp_scaled_node_reserve(call, 1 << __builtin_popcount(blocks->ragged)));
}

static void add_loop(lp_nest *nest, lp_loop loop) {
  if (loop.length != 1)
    nest->loops[nest->count++] = loop;
}

/* Gives a task the blocks that are ragged along just the axes in `part`. Their elements go to
 * `within`, which may be the task's outer nest if that has room. */
static void place_part(lp_task *task, lp_nest *within, const blocking *blocks, unsigned part) {
  task->slot_count = blocks->tensors[TENSOR_SCALE] ? TENSOR_SCALE + 1 : TENSOR_SCALE;
  for (int slot = 0; slot < task->slot_count; slot++)
    task->slots[slot] = lp_slot_of(blocks->tensors[slot]);
  for (int axis = 0; axis < blocks->tensors[IN]->rank; axis++) {
    const cut *along = &blocks->cuts[axis];
    bool ragged = part >> axis & 1;
    lp_loop across = {ragged ? 1 : along->whole, {0}};
    lp_loop inside = {ragged ? along->rest : along->block, {0}};
    for (int slot = OUT; slot <= IN; slot++) {
      inside.strides[slot] = blocks->tensors[slot]->strides[axis];
      across.strides[slot] = inside.strides[slot] * along->block;
    }
    if (along->scale_axis != LP_NO_AXIS)
      across.strides[SCALES] = blocks->tensors[SCALES]->strides[along->scale_axis];
    for (int slot = OUT; ragged && slot <= SCALES; slot++)
      task->slots[slot].offset += along->whole * across.strides[slot];
    add_loop(&task->outer, across);
    add_loop(within, inside);
  }
}

/* The next subset of the ragged axes, which after the last is none again. */
static unsigned next_part(const blocking *blocks, unsigned part) {
  return (part - blocks->ragged) & blocks->ragged;
}

static lp_status read_rule(lp_scale_rule *rule, const lp_scaled_node *call) {
  static const char *const names[] = {
      [LP_SCALE_FLOOR] = "floor", [LP_SCALE_CEIL] = "ceil", [LP_SCALE_NEAREST] = "nearest"};
  const lp_format *scales = &call->results[1]->format;
  const lp_attribute *given = lp_scaled_node_attribute(call, "scale_rule");
  bool powers = lp_formats_match(scales, &lp_e8m0);
  const char *name = given ? given->value.text : names[powers ? LP_SCALE_FLOOR : LP_SCALE_NEAREST];
  for (*rule = LP_SCALE_FLOOR; strcmp(name, names[*rule]) != 0; ++*rule)
    if (*rule == LP_SCALE_NEAREST)
      return lp_status_explain(LP_INVALID, call->message, "no scale rule '%s'", name);
  if (scales->specials == LP_SPECIALS_NONE ||
      (*rule == LP_SCALE_NEAREST ? !scales->has_zero : !powers))
    return lp_status_explain(LP_INVALID, call->message, "the rule '%s' gives no scales of %s", name,
                             scales->name);
  if (*rule != LP_SCALE_NEAREST && call->operands[1])
    return lp_status_explain(LP_INVALID, call->message, "the rule '%s' takes no tensor_scale",
                             name);
  return LP_DONE;
}

lp_status lp_quantize_lower(lp_scaled_node *call) {
  blocking blocks = {
      .tensors = {call->results[0], call->operands[0], call->results[1], call->operands[1]}};
  lp_scale_rule rule = LP_SCALE_FLOOR;
  lp_status status = check_call(&blocks, call, OUT);
  if (LP_THEN(status, read_rule(&rule, call)) != LP_DONE)
    return status;
  const lp_format *values = &call->results[0]->format;
  float largest = values->kind == LP_FLOAT ? (float)lp_format_largest_real(values)
                                           : (float)lp_format_largest_integer(values);
  unsigned part = 0;
  do {
    lp_task *task = &call->tasks[call->task_count++];
    task->kind = LP_TASK_QUANTIZE;
    task->quantization = (lp_quantization){rule, largest};
    task->steps[task->step_count++] = lp_scaled_node_rounding(call, IN);
    task->steps[0].saturate = true;
    place_part(task, &task->summed, &blocks, part);
    if (lp_nest_size(&task->outer) == 0) { /* no scales, in any part */
      call->task_count = 0;
      break;
    }
  } while ((part = next_part(&blocks, part)));
  return LP_DONE;
}

/* These two return the argument that names the step's value. */

static int add_f32_step(lp_task *task, lp_term term, int a, int b) {
  task->steps[task->step_count] = (lp_step){.term = term,
                                            .argument_count = term == LP_TERM_COPY ? 1 : 2,
                                            .arguments = {a, b},
                                            .format = lp_f32};
  return LP_TASK_SLOTS + task->step_count++;
}

static int widen(lp_task *task, int slot) {
  if (lp_formats_match(&task->slots[slot].format, &lp_f32))
    return slot;
  return add_f32_step(task, LP_TERM_COPY, slot, 0);
}

static void add_steps(lp_task *task, const lp_scaled_node *call, bool quantizes) {
  bool two_levels = task->slot_count > TENSOR_SCALE;
  int scale = widen(task, SCALES);
  if (quantizes && two_levels)
    scale = add_f32_step(task, LP_TERM_MUL, scale, TENSOR_SCALE);
  int value = widen(task, IN);
  value = add_f32_step(task, quantizes ? LP_TERM_DIV : LP_TERM_MUL, value, scale);
  if (!quantizes && two_levels)
    value = add_f32_step(task, LP_TERM_MUL, value, TENSOR_SCALE);
  lp_step last = lp_scaled_node_rounding(call, value);
  last.saturate |= quantizes;
  if (last.saturate || !lp_formats_match(&last.format, &lp_f32))
    task->steps[task->step_count++] = last;
}

/* Loops in logical order can fuse with their neighbours'. Too many must be merged first. */
static bool place_map(lp_task *task, const blocking *blocks, unsigned part) {
  place_part(task, &task->summed, blocks, part);
  if (task->outer.count + task->summed.count <= LP_MAX_RANK) {
    task->outer.count = task->summed.count = 0;
    place_part(task, &task->outer, blocks, part);
    return true;
  }
  lp_task_simplify(task);
  while (task->summed.count && task->outer.count < LP_MAX_RANK)
    add_loop(&task->outer, task->summed.loops[--task->summed.count]);
  return task->summed.count == 0;
}

static lp_status lower_to_maps(lp_scaled_node *call, bool quantizes) {
  blocking blocks = {
      .tensors = {call->results[0], call->operands[0], call->operands[1], call->operands[2]}};
  lp_status status = check_call(&blocks, call, quantizes ? OUT : IN);
  if (status != LP_DONE)
    return status;
  for (int axis = 0; axis < call->results[0]->rank; axis++)
    if (call->results[0]->shape[axis] == 0)
      return LP_DONE;
  unsigned part = 0;
  do {
    lp_task *task = &call->tasks[call->task_count++];
    task->kind = LP_TASK_MAP;
    if (!place_map(task, &blocks, part))
      return lp_status_explain(LP_UNSUPPORTED, call->message,
                               "these blocks and strides need more than %d loops", LP_MAX_RANK);
    add_steps(task, call, quantizes);
  } while ((part = next_part(&blocks, part)));
  return LP_DONE;
}

lp_status lp_quantize_static_lower(lp_scaled_node *call) { return lower_to_maps(call, true); }

lp_status lp_dequantize_lower(lp_scaled_node *call) { return lower_to_maps(call, false); }
