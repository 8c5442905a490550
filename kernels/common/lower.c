/* Checks a node, and lowers it or its gradients to tasks. */
#include "stages.h"

#include <string.h>

enum { X = 0, Y = 1, G = LP_RESULT_ROLE };

typedef struct lowering {
  const lp_operator_entry *entry;
  lp_operation operation;
  lp_space space;
} lowering;

static bool takes_formats(const lowering *call, bool gradient) {
  const lp_operation *operation = &call->operation;
  if (gradient && (!call->entry->gradients[X].count || operation->result->format.kind != LP_FLOAT ||
                   operation->operands[X]->format.kind != LP_FLOAT))
    return false;
  return lp_signature_admits(call->entry->signature, operation);
}

/* Returns false if the node has the wrong number of operands or results. */
static bool find_tensors(lowering *call, const lp_program *program, const lp_node *node) {
  int count = lp_operator_entry_operands(call->entry);
  int result = node->gradients ? node->upstream : node->results[0];
  if (node->operand_count != count || node->gradients >> count || result == LP_NO_TENSOR ||
      node->result_count != (node->gradients ? __builtin_popcount(node->gradients) : 1))
    return false;
  for (int i = 0; i < count; i++)
    if (node->operands[i] != LP_NO_TENSOR)
      call->operation.operands[i] = &program->tensors[node->operands[i]];
    else if (call->entry->kind != LP_TASK_ROWS || node->gradients >> i & 1)
      return false;
  call->operation.result = &program->tensors[result];
  return call->operation.operands[X] != NULL;
}

static lp_status check_node(lowering *call, const lp_program *program, const lp_node *node) {
  lp_operation *operation = &call->operation;
  if (!takes_formats(call, node->gradients))
    return lp_status_explain(LP_UNSUPPORTED, operation->message, "no %s%s from %s to %s",
                             node->gradients ? "gradient of " : "", node->op,
                             operation->operands[0]->format.name, operation->result->format.name);
  lp_status status = lp_attributes_read(operation, program, node, call->entry->attributes);
  if (status == LP_DONE)
    status = call->entry->find_space(&call->space, operation);
  if (status == LP_DONE &&
      !lp_tensor_has_shape(operation->result, call->space.result_rank, call->space.result_shape))
    return lp_status_explain(LP_INVALID, operation->message, "the %s lacks the shape that %s gives",
                             node->gradients ? "upstream value" : "result", node->op);
  return status;
}

static int64_t reduced_count(const lp_space *space) {
  int64_t count = 1;
  for (int dimension = 0; dimension < space->rank; dimension++)
    if (space->axes[LP_RESULT_ROLE][dimension] == LP_NO_AXIS)
      count *= space->shape[dimension];
  return count;
}

/* Whether the task's `summed` nest takes the space's dimension, which is the ith of its loops. */
static bool is_summed(const lp_task *task, const lp_space *space, int i, int output_role) {
  if (task->kind == LP_TASK_ROWS || (task->kind == LP_TASK_PRODUCT && i >= space->rank - 3))
    return i == space->rank - 1;
  return space->axes[output_role][i] == LP_NO_AXIS;
}

static void add_loops(lp_task *task, const lp_space *space, const lp_tensor *const *tensors,
                      const int *roles) {
  /* Which of a space's last three dimensions are the rows, columns and depth of each role. */
  static const int product_orders[LP_ROLES][3] = {
      [X] = {0, 2, 1}, [Y] = {2, 1, 0}, [G] = {0, 1, 2}};
  bool product = task->kind == LP_TASK_PRODUCT;
  int batch_rank = space->rank - (product ? 3 : task->kind == LP_TASK_ROWS);
  for (int i = 0; i < space->rank; i++) {
    bool in_batch = i < batch_rank;
    int dimension =
        in_batch || !product ? i : batch_rank + product_orders[roles[0]][i - batch_rank];
    if (in_batch && space->shape[dimension] == 1)
      continue;
    lp_nest *nest = is_summed(task, space, i, roles[0]) ? &task->summed : &task->outer;
    lp_loop *loop = &nest->loops[nest->count++];
    loop->length = space->shape[dimension];
    for (int slot = 0; slot < task->slot_count; slot++) {
      int axis = space->axes[roles[slot]][dimension];
      loop->strides[slot] = axis == LP_NO_AXIS ? 0 : tensors[slot]->strides[axis];
    }
  }
}

static bool has_elements(const lp_tensor *tensor) {
  for (int axis = 0; axis < tensor->rank; axis++)
    if (tensor->shape[axis] == 0)
      return false;
  return true;
}

static const lp_formula *find_formula(const lowering *call, int role) {
  static const lp_formula empty_sum = {LP_TERM_COPY, 1, {G}};
  if (role == G)
    return &call->entry->value;
  if (call->entry->kind == LP_TASK_ROWS && !has_elements(call->operation.result))
    return &empty_sum;
  return &call->entry->gradients[role];
}

static lp_step make_step(const lowering *call, const lp_formula *formula, bool forward) {
  const lp_operation *operation = &call->operation;
  lp_term term = formula->term;
  if (operation->approximates)
    term = forward ? LP_TERM_GELU_TANH : LP_TERM_GELU_TANH_GRADIENT;
  return (lp_step){.term = term,
                   .argument_count = formula->count,
                   .rounding = forward ? operation->rounding : LP_TO_NEAREST_EVEN,
                   .saturate = forward && operation->saturate,
                   .min = operation->min,
                   .max = operation->max,
                   .count = term == LP_TERM_STOCHASTIC ? operation->random_bits
                                                       : reduced_count(&call->space),
                   .eps = operation->eps};
}

static void build_task(lp_task *task, const lowering *call, const lp_tensor *output, int role) {
  const lp_operation *operation = &call->operation;
  const lp_formula *formula = find_formula(call, role);
  memset(task, 0, offsetof(lp_task, steps));
  task->kind = formula->term == LP_TERM_COPY ? LP_TASK_REDUCE : call->entry->kind;
  task->step_count = task->slot_count = 1;
  task->steps[0] = make_step(call, formula, role == G);
  task->steps[0].format = output->format;

  const lp_tensor *tensors[1 + LP_STEP_ARGUMENTS] = {output};
  int roles[1 + LP_STEP_ARGUMENTS] = {role};
  task->slots[0] = (lp_slot){output->format, output->buffer, output->offset};
  for (int i = 0; i < formula->count; i++) {
    int source = formula->roles[i];
    if (source == LP_NO_ROLE || (source != G && !operation->operands[source]))
      continue;
    int slot = task->steps[0].arguments[i] = task->slot_count++;
    const lp_tensor *input = source == G ? operation->result : operation->operands[source];
    task->slots[slot] = (lp_slot){input->format, input->buffer, input->offset};
    tensors[slot] = input;
    roles[slot] = source;
  }
  add_loops(task, &call->space, tensors, roles);
  if (task->kind == LP_TASK_MAP || task->kind == LP_TASK_REDUCE)
    task->kind = task->summed.count ? LP_TASK_REDUCE : LP_TASK_MAP;
  task->averages = call->entry->gradients[X].term == LP_TERM_SHARE && task->kind == LP_TASK_REDUCE;
}

lp_status lp_node_lower(lp_task tasks[LP_NODE_OPERANDS], int *task_count, const lp_program *program,
                        int node_index, char *message) {
  const lp_node *node = &program->nodes[node_index];
  lowering call = {lp_operator_entry_find(node->op), {.name = node->op, .message = message}, {0}};
  if (!call.entry)
    return lp_status_explain(LP_UNSUPPORTED, message, "no operator '%s'", node->op);
  if (!find_tensors(&call, program, node))
    return lp_status_explain(LP_INVALID, message, "%s has the wrong number of operands or results",
                             node->op);
  lp_status status = check_node(&call, program, node);
  if (status != LP_DONE)
    return status;

  unsigned roles_left = node->gradients ? node->gradients : 1U << LP_RESULT_ROLE;
  *task_count = 0;
  for (int i = 0; roles_left; i++, roles_left &= roles_left - 1) {
    int role = __builtin_ctz(roles_left);
    const lp_tensor *output = &program->tensors[node->results[i]];
    const lp_tensor *model = node->gradients ? call.operation.operands[role] : output;
    if (!lp_tensor_has_shape(output, model->rank, model->shape) ||
        !lp_formats_match(&output->format, &model->format))
      return lp_status_explain(LP_INVALID, message,
                               "a gradient lacks its operand's shape or format");
    if (!has_elements(output))
      continue;
    lp_task *task = &tasks[(*task_count)++];
    build_task(task, &call, output, role);
    task->node = node_index;
  }
  return LP_DONE;
}
