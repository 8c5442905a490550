/* Builds a plan: lowers each node, copies operands that it would overwrite, fuses, simplifies. */
#include "scaled_node.h"

#include <stdlib.h>

/* Adds a task that copies a slot's bytes to scratch, and makes the slot read them there. */
static void read_from_copy(lp_plan *plan, lp_task *reader, int slot) {
  static const lp_format byte = {.name = "u8", .kind = LP_UNSIGNED, .bits = 8, .has_zero = 1};
  lp_byte_range range = lp_slot_range(reader, slot);
  int copy = plan->buffer_count++;
  plan->scratch_sizes[copy] = range.end;
  plan->tasks[plan->task_count++] = (lp_task){
      .kind = LP_TASK_MAP,
      .node = reader->node,
      .slot_count = 2,
      .step_count = 1,
      .slots = {{byte, copy, range.begin}, {byte, reader->slots[slot].buffer, range.begin}},
      .outer = {1, {{range.end - range.begin, {1, 1}}}},
      .steps = {{.term = LP_TERM_COPY, .argument_count = 1, .arguments = {1}, .format = byte}}};
  reader->slots[slot].buffer = copy;
}

/* Whether a node's tasks, run in order, would change a slot of the last before it is read. */
static bool is_endangered(const lp_task *first, const lp_task *reader, int slot) {
  for (const lp_task *writer = first; writer < reader; writer++)
    if (lp_slot_is_overwritten(reader, slot, writer))
      return true;
  return lp_slot_is_overwritten(reader, slot, reader) && !lp_slot_is_updated_in_place(reader, slot);
}

/* Makes room for these tasks, and for a copy of each of their inputs. */
static bool grow(lp_plan *plan, const lp_task *tasks, int count) {
  size_t slots = 0;
  for (int i = 0; i < count; i++)
    slots += tasks[i].slot_count;
  lp_task *more_tasks = realloc(plan->tasks, (plan->task_count + slots + 1) * sizeof(lp_task));
  if (!more_tasks)
    return false;
  plan->tasks = more_tasks;
  uint64_t *sizes = realloc(plan->scratch_sizes, (plan->buffer_count + slots + 1) * sizeof *sizes);
  if (sizes)
    plan->scratch_sizes = sizes;
  return sizes != NULL;
}

static lp_status add_tasks(lp_plan *plan, lp_task *tasks, int count, char *message) {
  if (!grow(plan, tasks, count))
    return lp_status_explain(LP_FAILED, message, "out of memory");
  for (int i = 0; i < count; i++)
    for (int slot = 1; slot < tasks[i].slot_count; slot++)
      if (!lp_slot_is_output(&tasks[i], slot) && is_endangered(tasks, &tasks[i], slot))
        read_from_copy(plan, &tasks[i], slot);
  for (int i = 0; i < count; i++)
    plan->tasks[plan->task_count++] = tasks[i];
  return LP_DONE;
}

static lp_status add_node(lp_plan *plan, const lp_program *program, int node, char *message) {
  if (lp_operator_scales(program->nodes[node].op)) {
    lp_scaled_node call = {.program = program, .node = &program->nodes[node], .message = message};
    lp_status status = lp_scaled_node_lower(&call);
    LP_THEN(status, add_tasks(plan, call.tasks, call.task_count, message));
    free(call.tasks);
    return status;
  }
  lp_task tasks[LP_NODE_OPERANDS];
  int count = 0;
  lp_status status = lp_node_lower(tasks, &count, program, node, message);
  return LP_THEN(status, add_tasks(plan, tasks, count, message));
}

static void reserve_hidden_outputs(lp_plan *plan, const lp_program *program, const lp_task *task) {
  for (int slot = 0; slot < task->slot_count; slot++) {
    int buffer = task->slots[slot].buffer;
    if (lp_slot_is_output(task, slot) && buffer < program->buffer_count &&
        !program->buffers[buffer].data)
      plan->scratch_sizes[buffer] = program->buffers[buffer].size;
  }
}

lp_status lp_plan_build(lp_plan *plan, const lp_program *program, char *message) {
  *plan = (lp_plan){.scratch_sizes = calloc(program->buffer_count + 1, sizeof(uint64_t))};
  if (!plan->scratch_sizes)
    return lp_status_explain(LP_FAILED, message, "out of memory");
  plan->buffer_count = program->buffer_count;
  for (int node = 0; node < program->node_count; node++) {
    lp_status status = add_node(plan, program, node, message);
    if (status != LP_DONE)
      return status;
  }
  lp_plan_fuse(plan, program);
  for (int i = 0; i < plan->task_count; i++) {
    lp_task_simplify(&plan->tasks[i]);
    reserve_hidden_outputs(plan, program, &plan->tasks[i]);
  }
  return LP_DONE;
}

lp_status lp_plan_allocate(lp_plan *plan, const lp_program *program, char *message) {
  plan->buffers = calloc(plan->buffer_count + 1, sizeof *plan->buffers);
  bool fits = plan->buffers != NULL;
  for (int i = 0; fits && i < plan->buffer_count; i++)
    if (plan->scratch_sizes[i])
      fits = (plan->buffers[i] = malloc(plan->scratch_sizes[i])) != NULL;
    else if (i < program->buffer_count)
      plan->buffers[i] = program->buffers[i].data;
  return fits ? LP_DONE : lp_status_explain(LP_FAILED, message, "out of memory");
}

void lp_plan_free(lp_plan *plan) {
  for (int i = 0; plan->buffers && i < plan->buffer_count; i++)
    if (plan->scratch_sizes[i])
      free(plan->buffers[i]);
  free(plan->buffers);
  free(plan->tasks);
  free(plan->scratch_sizes);
  *plan = (lp_plan){0};
}
