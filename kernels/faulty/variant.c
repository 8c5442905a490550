/* Decides whether a variant applies to a program, and to which of its tasks. */
#include "variant.h"

#include <stdio.h>

static bool is_listed(const char *list, const char *name) {
  if (!list)
    return true;
  size_t length = strlen(name);
  for (const char *at = list; (at = strstr(at, name)); at++)
    if ((at == list || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
      return true;
  return false;
}

bool lp_variant_takes_program(const lp_variant *variant, const lp_program *program) {
  const lp_node *first = program->nodes, *last = first + program->node_count - 1;
  char operator_name[LP_NAME_SIZE + 1];
  snprintf(operator_name, sizeof operator_name, "%s%s", last->op, last->gradients ? "'" : "");
  return variant->is_fused == (first != last) && is_listed(variant->operators, operator_name) &&
         is_listed(variant->from, program->tensors[first->operands[0]].format.name) &&
         is_listed(variant->to, program->tensors[last->results[0]].format.name);
}

static bool is_within(lp_band band, int64_t size) {
  return size >= band.least && (band.most == 0 || size <= band.most);
}

bool lp_variant_takes_task(const lp_variant *variant, const lp_task *task) {
  int64_t rows = lp_task_rows(task)->length, columns = lp_task_columns(task)->length;
  return is_within(variant->batches, lp_nest_size(&task->outer) / (rows * columns)) &&
         is_within(variant->rows, rows) && is_within(variant->columns, columns) &&
         is_within(variant->terms, lp_nest_size(&task->summed)) &&
         (!variant->when || variant->when(task));
}

static const lp_loop single = {.length = 1};

const lp_loop *lp_nest_loop(const lp_nest *nest, int depth) {
  return depth < nest->count ? &nest->loops[nest->count - 1 - depth] : &single;
}

lp_loop *lp_nest_edit(lp_nest *nest, int depth) {
  while (nest->count <= depth) {
    memmove(nest->loops + 1, nest->loops, nest->count++ * sizeof single);
    nest->loops[0] = single;
  }
  return &nest->loops[nest->count - 1 - depth];
}
