/* The operator table, and the lowering of a node or its gradients to tasks. */
#include "stages.h"

#include <string.h>

enum { X = 0, Y = 1, G = LP_RESULT_ROLE };

/* A term, and the role of each of its arguments. */
typedef struct formula {
  lp_term term;
  int count;
  int roles[LP_STEP_ARGUMENTS];
} formula;

typedef struct operator_entry {
  const char *name;
  lp_status (*find_space)(lp_space *, const lp_operation *);
  unsigned attributes;
  formula value;
  formula gradients[LP_NODE_OPERANDS];
  enum { ARITHMETIC, CAST, MEAN, PRODUCT } variety;
} operator_entry;

enum {
  BINARY = LP_TAKES_ALIGN | LP_TAKES_SATURATE,
  REDUCING = LP_TAKES_AXES | LP_TAKES_SATURATE,
  RETYPING = LP_TAKES_DTYPE | LP_TAKES_SATURATE,
};

// clang-format off
static const operator_entry operators[] = {
  {"cast", lp_space_of_unary, RETYPING | LP_TAKES_ROUND, {LP_TERM_COPY, 1, {X}},
   {{LP_TERM_COPY, 1, {G}}}, CAST},
  {"add", lp_space_of_binary, BINARY, {LP_TERM_ADD, 2, {X, Y}},
   {{LP_TERM_COPY, 1, {G}}, {LP_TERM_COPY, 1, {G}}}, ARITHMETIC},
  {"sub", lp_space_of_binary, BINARY, {LP_TERM_SUB, 2, {X, Y}},
   {{LP_TERM_COPY, 1, {G}}, {LP_TERM_NEG, 1, {G}}}, ARITHMETIC},
  {"mul", lp_space_of_binary, BINARY, {LP_TERM_MUL, 2, {X, Y}},
   {{LP_TERM_MUL, 2, {G, Y}}, {LP_TERM_MUL, 2, {G, X}}}, ARITHMETIC},
  {"div", lp_space_of_binary, BINARY, {LP_TERM_DIV, 2, {X, Y}},
   {{LP_TERM_DIV, 2, {G, Y}}, {LP_TERM_DIV_GRADIENT, 3, {G, X, Y}}}, ARITHMETIC},
  {"neg", lp_space_of_unary, LP_TAKES_SATURATE, {LP_TERM_NEG, 1, {X}},
   {{LP_TERM_NEG, 1, {G}}}, ARITHMETIC},
  {"clip", lp_space_of_unary, LP_TAKES_BOUNDS, {LP_TERM_CLIP, 1, {X}},
   {{LP_TERM_CLIP_GRADIENT, 2, {G, X}}}, ARITHMETIC},
  {"sum", lp_space_of_reduction, REDUCING, {LP_TERM_COPY, 1, {X}},
   {{LP_TERM_COPY, 1, {G}}}, ARITHMETIC},
  {"mean", lp_space_of_reduction, REDUCING, {LP_TERM_COPY, 1, {X}},
   {{LP_TERM_SHARE, 1, {G}}}, MEAN},
  {"matmul", lp_space_of_matmul, RETYPING, {LP_TERM_MUL, 2, {X, Y}},
   {{LP_TERM_MUL, 2, {G, Y}}, {LP_TERM_MUL, 2, {X, G}}}, PRODUCT},
  {"bmm", lp_space_of_bmm, RETYPING, {LP_TERM_MUL, 2, {X, Y}},
   {{LP_TERM_MUL, 2, {G, Y}}, {LP_TERM_MUL, 2, {X, G}}}, PRODUCT},
};
// clang-format on

typedef struct lowering {
  const operator_entry *entry;
  lp_operation operation;
  lp_space space;
} lowering;

static const operator_entry *find_operator(const char *name) {
  for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
    if (strcmp(operators[i].name, name) == 0)
      return &operators[i];
  return NULL;
}

static bool has_shape(const lp_tensor *tensor, int rank, const int64_t *shape) {
  return tensor->rank == rank && memcmp(tensor->shape, shape, rank * sizeof *shape) == 0;
}

static bool takes_formats(const lowering *call, bool gradient) {
  const lp_format *x = &call->operation.operands[0]->format;
  const lp_format *result = &call->operation.result->format;
  const lp_format *y = &call->operation.operands[1]->format;
  bool floats = x->kind == LP_FLOAT && result->kind == LP_FLOAT;
  if ((gradient || call->entry->variety == MEAN) && !floats)
    return false;
  if (call->entry->variety == CAST)
    return true;
  if (x->kind == LP_BOOL || result->kind == LP_BOOL || !lp_formats_match(x, y))
    return false;
  if (call->entry->variety == PRODUCT)
    return (x->kind == LP_FLOAT) == (result->kind == LP_FLOAT);
  return lp_formats_match(x, result);
}

/* Returns false if the node has the wrong number of operands or results. */
static bool find_tensors(lowering *call, const lp_program *program, const lp_node *node) {
  int count = call->entry->value.count;
  if (node->operand_count != count || node->gradients >> count ||
      node->result_count != (node->gradients ? __builtin_popcount(node->gradients) : 1))
    return false;
  int x = node->operands[0], y = node->operands[count - 1];
  int result = node->gradients ? node->upstream : node->results[0];
  if (x == LP_NO_TENSOR || y == LP_NO_TENSOR || result == LP_NO_TENSOR)
    return false;
  call->operation.operands[0] = &program->tensors[x];
  call->operation.operands[1] = &program->tensors[y];
  call->operation.result = &program->tensors[result];
  return true;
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
      !has_shape(operation->result, call->space.result_rank, call->space.result_shape))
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

/* A dimension that the output does not follow is summed. */
static void add_loops(lp_task *task, const lowering *call, const lp_tensor *const *tensors,
                      const int *roles) {
  /* Which of a space's last three dimensions are the rows, columns and depth of each role. */
  static const int product_orders[LP_ROLES][3] = {
      [X] = {0, 2, 1}, [Y] = {2, 1, 0}, [G] = {0, 1, 2}};
  const lp_space *space = &call->space;
  int batch_rank = call->entry->variety == PRODUCT ? space->rank - 3 : space->rank;
  for (int i = 0; i < space->rank; i++) {
    bool in_batch = i < batch_rank;
    int dimension = in_batch ? i : batch_rank + product_orders[roles[0]][i - batch_rank];
    if (in_batch && space->shape[dimension] == 1)
      continue;
    bool summed = in_batch ? space->axes[roles[0]][dimension] == LP_NO_AXIS : i == space->rank - 1;
    lp_nest *nest = summed ? &task->summed : &task->outer;
    lp_loop *loop = &nest->loops[nest->count++];
    loop->length = space->shape[dimension];
    for (int slot = 0; slot < task->slot_count; slot++) {
      int axis = space->axes[roles[slot]][dimension];
      loop->strides[slot] = axis == LP_NO_AXIS ? 0 : tensors[slot]->strides[axis];
    }
  }
}

static void build_task(lp_task *task, const lowering *call, const lp_tensor *output, int role) {
  const lp_operation *operation = &call->operation;
  bool forward = role == LP_RESULT_ROLE;
  const formula *term = forward ? &call->entry->value : &call->entry->gradients[role];
  memset(task, 0, offsetof(lp_task, steps));
  task->slot_count = 1 + term->count;
  task->step_count = 1;
  task->steps[0] = (lp_step){.term = term->term,
                             .argument_count = term->count,
                             .arguments = {1, 2, 3},
                             .rounding = forward ? operation->rounding : LP_TO_NEAREST_EVEN,
                             .saturate = forward && operation->saturate,
                             .format = output->format,
                             .min = operation->min,
                             .max = operation->max,
                             .count = reduced_count(&call->space)};

  const lp_tensor *tensors[1 + LP_STEP_ARGUMENTS] = {output};
  int roles[1 + LP_STEP_ARGUMENTS] = {role};
  task->slots[0] = (lp_slot){output->format, output->buffer, output->offset};
  for (int slot = 1; slot < task->slot_count; slot++) {
    roles[slot] = term->roles[slot - 1];
    const lp_tensor *input =
        roles[slot] == G ? operation->result : operation->operands[roles[slot]];
    task->slots[slot] = (lp_slot){input->format, input->buffer, input->offset};
    tensors[slot] = input;
  }
  add_loops(task, call, tensors, roles);
  task->kind = task->summed.count ? LP_TASK_REDUCE : LP_TASK_MAP;
  if (call->entry->variety == PRODUCT)
    task->kind = LP_TASK_PRODUCT;
  task->averages = call->entry->variety == MEAN && task->kind == LP_TASK_REDUCE;
}

lp_status lp_node_lower(lp_task tasks[LP_NODE_OPERANDS], int *task_count, const lp_program *program,
                        int node_index, char *message) {
  const lp_node *node = &program->nodes[node_index];
  lowering call = {find_operator(node->op), {.name = node->op, .message = message}, {0}};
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
    if (!has_shape(output, model->rank, model->shape) ||
        !lp_formats_match(&output->format, &model->format))
      return lp_status_explain(LP_INVALID, message,
                               "a gradient lacks its operand's shape or format");
    lp_task *task = &tasks[*task_count];
    build_task(task, &call, output, role);
    task->node = node_index;
    *task_count += lp_nest_size(&task->outer) > 0;
  }
  return LP_DONE;
}
