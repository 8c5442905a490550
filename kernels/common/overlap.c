/* Tells whether the tensors of tasks share memory. */
#include "stages.h"

static void extend(lp_byte_range *positions, const lp_nest *nest, int slot) {
  for (int i = 0; i < nest->count; i++) {
    int64_t reach = (nest->loops[i].length - 1) * nest->loops[i].strides[slot];
    *(reach < 0 ? &positions->begin : &positions->end) += reach;
  }
}

lp_byte_range lp_slot_range(const lp_task *task, int slot) {
  if (slot > 0 && lp_nest_size(&task->summed) == 0)
    return (lp_byte_range){0, 0};
  int64_t bits = task->slots[slot].format.bits;
  lp_byte_range positions = {task->slots[slot].offset, task->slots[slot].offset + 1};
  extend(&positions, &task->outer, slot);
  extend(&positions, &task->summed, slot);
  return (lp_byte_range){positions.begin * bits / 8, (positions.end * bits + 7) / 8};
}

bool lp_slot_is_overwritten(const lp_task *reader, int slot, const lp_task *writer) {
  if (reader->slots[slot].buffer != writer->slots[0].buffer)
    return false;
  lp_byte_range read = lp_slot_range(reader, slot), written = lp_slot_range(writer, 0);
  return read.begin < written.end && written.begin < read.end;
}

bool lp_slots_coincide(const lp_task *a, int a_slot, const lp_task *b, int b_slot) {
  const lp_slot *first = &a->slots[a_slot], *second = &b->slots[b_slot];
  if (a->kind != LP_TASK_MAP || b->kind != LP_TASK_MAP || a->outer.count != b->outer.count ||
      first->buffer != second->buffer || first->offset != second->offset ||
      !lp_formats_match(&first->format, &second->format))
    return false;
  for (int i = 0; i < a->outer.count; i++)
    if (a->outer.loops[i].length != b->outer.loops[i].length ||
        a->outer.loops[i].strides[a_slot] != b->outer.loops[i].strides[b_slot])
      return false;
  return true;
}
