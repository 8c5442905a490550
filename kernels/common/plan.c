/* Builds a plan: lowers each node, copies operands that it would overwrite, fuses, simplifies. */
#include "stages.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COPIES_PER_NODE = LP_NODE_OPERANDS * LP_STEP_ARGUMENTS };

lp_status lp_status_explain(lp_status status, char *message, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): clang-tidy 14 misses va_start
  vsnprintf(message, LP_MESSAGE_SIZE, format, arguments);
  va_end(arguments);
  return status;
}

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
  return lp_slot_is_overwritten(reader, slot, reader) &&
         !lp_slots_coincide(reader, slot, reader, 0);
}

static lp_status add_node(lp_plan *plan, const lp_program *program, int node, char *message) {
  lp_task tasks[LP_NODE_OPERANDS];
  int count = 0;
  lp_status status = lp_node_lower(tasks, &count, program, node, message);
  if (status != LP_DONE)
    return status;
  for (int i = 0; i < count; i++)
    for (int slot = 1; slot < tasks[i].slot_count; slot++)
      if (is_endangered(tasks, &tasks[i], slot))
        read_from_copy(plan, &tasks[i], slot);
  memcpy(plan->tasks + plan->task_count, tasks, count * sizeof *tasks);
  plan->task_count += count;
  return LP_DONE;
}

lp_status lp_plan_build(lp_plan *plan, const lp_program *program, char *message) {
  size_t most_copies = (size_t)program->node_count * COPIES_PER_NODE;
  size_t most_tasks = most_copies + (size_t)program->node_count * LP_NODE_OPERANDS;
  size_t sizes_bytes = (program->buffer_count + most_copies) * sizeof(uint64_t);
  *plan = (lp_plan){.tasks = malloc(most_tasks * sizeof(lp_task) + sizes_bytes),
                    .buffer_count = program->buffer_count};
  if (!plan->tasks)
    return lp_status_explain(LP_FAILED, message, "out of memory");
  plan->scratch_sizes = memset(plan->tasks + most_tasks, 0, sizes_bytes);

  for (int node = 0; node < program->node_count; node++) {
    lp_status status = add_node(plan, program, node, message);
    if (status != LP_DONE)
      return status;
  }
  lp_plan_fuse(plan, program);
  for (lp_task *task = plan->tasks; task < plan->tasks + plan->task_count; task++) {
    lp_task_simplify(task);
    int buffer = task->slots[0].buffer;
    if (buffer < program->buffer_count && !program->buffers[buffer].data)
      plan->scratch_sizes[buffer] = program->buffers[buffer].size;
  }
  return LP_DONE;
}

lp_status lp_plan_check(const lp_plan *plan, const lp_program *program, lp_repertoire known,
                        char *message) {
  for (const lp_task *task = plan->tasks; task < plan->tasks + plan->task_count; task++) {
    bool knows = known.kinds >> task->kind & 1;
    for (int i = 0; i < task->step_count; i++)
      knows &= known.terms >> task->steps[i].term & 1;
    if (!knows)
      return lp_status_explain(LP_UNSUPPORTED, message, "no kernel for %s%s",
                               task->step_count > 1 ? "a chain that ends in " : "",
                               program->nodes[task->node].op);
  }
  return LP_DONE;
}

void lp_plan_free(lp_plan *plan) {
  free(plan->tasks);
  *plan = (lp_plan){0};
}
