/* Folds a map whose result is hidden into the one map that reads it. */
#include "stages.h"

#include <string.h>

enum { NONE = -1 };

/* Gives the slot of `fused` that reads what a slot of `source` does, adding it if need be. */
static int share_slot(lp_task *fused, const lp_task *source, int slot) {
  for (int i = 1; i < fused->slot_count; i++)
    if (lp_slots_coincide(fused, i, source, slot))
      return i;
  if (fused->slot_count == LP_TASK_SLOTS)
    return NONE;
  fused->slots[fused->slot_count] = source->slots[slot];
  for (int i = 0; i < fused->outer.count; i++)
    fused->outer.loops[i].strides[fused->slot_count] = source->outer.loops[i].strides[slot];
  return fused->slot_count++;
}

/* Reads of the buffer `hidden` become uses of the last step that `fused` has so far. */
static bool append_steps(lp_task *fused, const lp_task *source, int hidden) {
  int first = fused->step_count;
  if (first + source->step_count > LP_TASK_STEPS)
    return false;
  for (int i = 0; i < source->step_count; i++) {
    lp_step step = source->steps[i];
    for (int j = 0; j < step.argument_count; j++) {
      int *argument = &step.arguments[j];
      if (*argument >= LP_TASK_SLOTS)
        *argument += first;
      else if (source->slots[*argument].buffer == hidden)
        *argument = LP_TASK_SLOTS + first - 1;
      else if ((*argument = share_slot(fused, source, *argument)) == NONE)
        return false;
    }
    fused->steps[fused->step_count++] = step;
  }
  return true;
}

static bool merge(lp_task *consumer, const lp_task *producer) {
  lp_task fused = *consumer;
  fused.slot_count = 1;
  fused.step_count = 0;
  for (int i = 0; i < fused.outer.count; i++)
    memset(&fused.outer.loops[i].strides[1], 0, (LP_TASK_SLOTS - 1) * sizeof(int64_t));
  if (!append_steps(&fused, producer, NONE) ||
      !append_steps(&fused, consumer, producer->slots[0].buffer))
    return false;
  *consumer = fused;
  return true;
}

/* The later task that alone uses the producer's buffer, and reads it element for element. */
static lp_task *sole_consumer(const lp_plan *plan, const lp_task *producer) {
  lp_task *consumer = NULL;
  for (lp_task *task = plan->tasks; task < plan->tasks + plan->task_count; task++)
    for (int slot = task == producer; slot < task->slot_count; slot++) {
      if (task->slots[slot].buffer != producer->slots[0].buffer)
        continue;
      if (task <= producer || slot == 0 || (consumer && consumer != task) ||
          !lp_slots_coincide(producer, 0, task, slot))
        return NULL;
      consumer = task;
    }
  return consumer;
}

static bool inputs_last_until(const lp_task *producer, const lp_task *consumer) {
  for (const lp_task *task = producer + 1; task <= consumer; task++)
    for (int slot = 1; slot < producer->slot_count; slot++)
      if (lp_slot_is_overwritten(producer, slot, task) &&
          !(task == consumer && lp_slots_coincide(producer, slot, task, 0)))
        return false;
  return true;
}

/* Working backwards, the readers of a shared intermediate become one task before its turn. */
void lp_plan_fuse(lp_plan *plan, const lp_program *program) {
  for (int i = plan->task_count - 2; i >= 0; i--) {
    lp_task *producer = &plan->tasks[i];
    int buffer = producer->slots[0].buffer;
    if (buffer >= program->buffer_count || program->buffers[buffer].flags)
      continue;
    lp_task *consumer = sole_consumer(plan, producer);
    if (consumer && inputs_last_until(producer, consumer) && merge(consumer, producer))
      memmove(producer, producer + 1, (--plan->task_count - i) * sizeof *producer);
  }
}
