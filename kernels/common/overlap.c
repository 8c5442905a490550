/* Tells whether the tensors of tasks share memory. */
#include "stages.h"

/* The slot moves once in every `block` points of the loop. */
static void extend(lp_byte_range *positions, const lp_loop *loop, int slot, int64_t block) {
  int64_t reach = (loop->length - 1) / block * loop->strides[slot];
  *(reach < 0 ? &positions->begin : &positions->end) += reach;
}

/* Whether a slot has no element when `summed` has no point. */
static bool lies_within_sum(const lp_task *task, int slot) {
  if (task->kind == LP_TASK_QUANTIZE)
    return slot < LP_QUANTIZED_SCALES;
  return slot > 0 && (task->kind != LP_TASK_SCALED_PRODUCT || slot < LP_SCALED_ADDEND);
}

lp_byte_range lp_slot_range(const lp_task *task, int slot) {
  if (lies_within_sum(task, slot) && lp_nest_size(&task->summed) == 0)
    return (lp_byte_range){0, 0};
  lp_block_shape block = {1, 1};
  if (task->kind == LP_TASK_SCALED_PRODUCT &&
      (slot == LP_SCALED_X_SCALES || slot == LP_SCALED_Y_SCALES))
    block = task->scaling.blocks[slot - LP_SCALED_X_SCALES];
  int64_t bits = task->slots[slot].format.bits;
  lp_byte_range positions = {task->slots[slot].offset, task->slots[slot].offset + 1};
  for (int i = 0; i < task->outer.count; i++)
    extend(&positions, &task->outer.loops[i], slot, block.lines);
  for (int i = 0; i < task->summed.count; i++)
    extend(&positions, &task->summed.loops[i], slot, block.depth);
  return (lp_byte_range){positions.begin * bits / 8, (positions.end * bits + 7) / 8};
}

bool lp_slot_is_output(const lp_task *task, int slot) {
  return slot == 0 || (task->kind == LP_TASK_QUANTIZE && slot == LP_QUANTIZED_SCALES);
}

bool lp_slot_is_overwritten(const lp_task *reader, int slot, const lp_task *writer) {
  for (int output = 0; output < writer->slot_count; output++) {
    if (!lp_slot_is_output(writer, output) ||
        reader->slots[slot].buffer != writer->slots[output].buffer)
      continue;
    lp_byte_range read = lp_slot_range(reader, slot), written = lp_slot_range(writer, output);
    if (read.begin < written.end && written.begin < read.end)
      return true;
  }
  return false;
}

static bool walk_together(const lp_task *a, int a_slot, const lp_task *b, int b_slot) {
  const lp_slot *first = &a->slots[a_slot], *second = &b->slots[b_slot];
  if (a->outer.count != b->outer.count || first->buffer != second->buffer ||
      first->offset != second->offset || !lp_formats_match(&first->format, &second->format))
    return false;
  for (int i = 0; i < a->outer.count; i++)
    if (a->outer.loops[i].length != b->outer.loops[i].length ||
        a->outer.loops[i].strides[a_slot] != b->outer.loops[i].strides[b_slot])
      return false;
  return true;
}

bool lp_slots_coincide(const lp_task *a, int a_slot, const lp_task *b, int b_slot) {
  return a->kind == LP_TASK_MAP && b->kind == LP_TASK_MAP && walk_together(a, a_slot, b, b_slot);
}

bool lp_slot_is_updated_in_place(const lp_task *task, int slot) {
  bool addend = task->kind == LP_TASK_SCALED_PRODUCT && slot == LP_SCALED_ADDEND;
  return (task->kind == LP_TASK_MAP || addend) && walk_together(task, slot, task, 0);
}
