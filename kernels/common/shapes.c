/* The shape rules of each operator family. */
#include "stages.h"

#include <inttypes.h>
#include <stdlib.h>

/* A length of 1 needs no axis, and must have none where it is broadcast. */
static int moving_axis(const lp_tensor *tensor, int axis) {
  return axis >= 0 && tensor->shape[axis] != 1 ? axis : LP_NO_AXIS;
}

static int add_result_axis(lp_space *space, int64_t length) {
  space->result_shape[space->result_rank] = length;
  return space->result_rank++;
}

/* Gives the dimension's number. No operand follows it yet. */
static int add_dimension(lp_space *space, int64_t length, int result_axis) {
  space->shape[space->rank] = length;
  for (int role = 0; role < LP_NODE_OPERANDS; role++)
    space->axes[role][space->rank] = LP_NO_AXIS;
  space->axes[LP_RESULT_ROLE][space->rank] = result_axis;
  return space->rank++;
}

/* Broadcasts the leading `ranks` axes of the operands. The shorter run begins at `start`. */
static lp_status broadcast(lp_space *space, const lp_operation *operation,
                           const int ranks[LP_NODE_OPERANDS], int64_t start) {
  int rank = 0;
  for (int i = 0; i < LP_NODE_OPERANDS; i++)
    rank = ranks[i] > rank ? ranks[i] : rank;
  int spare = abs(ranks[0] - ranks[1]);
  if (start < -1 || start > spare)
    return lp_status_explain(LP_INVALID, operation->message,
                             "align is %" PRId64 ", outside -1 to %d", start, spare);
  for (int dimension = 0; dimension < rank; dimension++) {
    add_dimension(space, 1, dimension);
    int64_t *length = &space->shape[dimension];
    for (int i = 0; i < LP_NODE_OPERANDS; i++) {
      const lp_tensor *operand = operation->operands[i];
      int axis = dimension - (ranks[i] == rank || start == -1 ? rank - ranks[i] : (int)start);
      if (axis >= ranks[i] || moving_axis(operand, axis) == LP_NO_AXIS)
        continue;
      if (*length != 1 && *length != operand->shape[axis])
        return lp_status_explain(LP_INVALID, operation->message,
                                 "lengths %" PRId64 " and %" PRId64 " do not broadcast", *length,
                                 operand->shape[axis]);
      *length = operand->shape[axis];
      space->axes[i][dimension] = axis;
    }
    add_result_axis(space, *length);
  }
  return LP_DONE;
}

lp_status lp_space_of_pointwise(lp_space *space, const lp_operation *operation) {
  int ranks[LP_NODE_OPERANDS];
  for (int i = 0; i < LP_NODE_OPERANDS; i++)
    ranks[i] = operation->operands[i] ? operation->operands[i]->rank : 0;
  return broadcast(space, operation, ranks, operation->align);
}

lp_status lp_axis_resolve(int *resolved, int64_t axis, int rank, char *message) {
  if (axis < -rank || axis >= rank)
    return lp_status_explain(LP_INVALID, message, "a tensor of rank %d has no axis %" PRId64, rank,
                             axis);
  *resolved = (int)(axis < 0 ? axis + rank : axis);
  return LP_DONE;
}

lp_status lp_space_of_reduction(lp_space *space, const lp_operation *operation) {
  const lp_tensor *x = operation->operands[0];
  unsigned reduced = operation->axes ? 0 : ~0U;
  for (int i = 0; operation->axes && i < operation->axes->count; i++) {
    int64_t axis = operation->axes->value.integers[i];
    int resolved = 0;
    if (lp_axis_resolve(&resolved, axis, x->rank, operation->message) != LP_DONE)
      return LP_INVALID;
    unsigned bit = 1U << resolved;
    if (reduced & bit)
      return lp_status_explain(LP_INVALID, operation->message, "axis %" PRId64 " is named twice",
                               axis);
    reduced |= bit;
  }
  for (int axis = 0; axis < x->rank; axis++) {
    int result_axis = LP_NO_AXIS;
    if (!(reduced >> axis & 1))
      result_axis = add_result_axis(space, x->shape[axis]);
    else if (operation->keepdims)
      add_result_axis(space, 1);
    space->axes[0][add_dimension(space, x->shape[axis], result_axis)] = axis;
  }
  return LP_DONE;
}

lp_status lp_space_of_maximum(lp_space *space, const lp_operation *operation) {
  lp_status status = lp_space_of_reduction(space, operation);
  for (int axis = 0; axis < space->rank; axis++)
    if (space->axes[LP_RESULT_ROLE][axis] == LP_NO_AXIS && space->shape[axis] == 0)
      return lp_status_explain(LP_INVALID, operation->message, "axis %d has no elements", axis);
  return status;
}

lp_status lp_space_of_rows(lp_space *space, const lp_operation *operation) {
  const lp_tensor *x = operation->operands[0];
  int along = 0;
  if (lp_axis_resolve(&along, operation->axis, x->rank, operation->message) != LP_DONE)
    return LP_INVALID;
  for (int axis = 0; axis < x->rank; axis++) {
    add_result_axis(space, x->shape[axis]);
    if (axis != along)
      space->axes[0][add_dimension(space, x->shape[axis], axis)] = axis;
  }
  int last = add_dimension(space, x->shape[along], along);
  space->axes[0][last] = along;
  for (int i = 1; i < LP_NODE_OPERANDS; i++) {
    const lp_tensor *vector = operation->operands[i];
    if (vector && (vector->rank != 1 || vector->shape[0] != x->shape[along]))
      return lp_status_explain(LP_INVALID, operation->message,
                               "the %s is not a vector of length %" PRId64,
                               i == 1 ? "weight" : "bias", x->shape[along]);
    space->axes[i][last] = 0;
  }
  return LP_DONE;
}

lp_status lp_space_of_matmul(lp_space *space, const lp_operation *operation) {
  const lp_tensor *x = operation->operands[0], *y = operation->operands[1];
  if (x->rank == 0 || y->rank == 0)
    return lp_status_explain(LP_INVALID, operation->message, "an operand has rank 0");
  const int batch_ranks[LP_NODE_OPERANDS] = {x->rank > 1 ? x->rank - 2 : 0,
                                             y->rank > 1 ? y->rank - 2 : 0};
  int x_depth = x->rank - 1, y_depth = batch_ranks[1];
  if (x->shape[x_depth] != y->shape[y_depth])
    return lp_status_explain(LP_INVALID, operation->message,
                             "the inner lengths %" PRId64 " and %" PRId64 " differ",
                             x->shape[x_depth], y->shape[y_depth]);
  lp_status status = broadcast(space, operation, batch_ranks, -1);
  if (status != LP_DONE)
    return status;

  const int free_axes[2] = {x->rank - 2, y->rank - 1};
  for (int i = 0; i < 2; i++) {
    if (operation->operands[i]->rank > 1) {
      int64_t length = operation->operands[i]->shape[free_axes[i]];
      space->axes[i][add_dimension(space, length, add_result_axis(space, length))] = free_axes[i];
    } else {
      add_dimension(space, 1, LP_NO_AXIS);
    }
  }
  int depth = add_dimension(space, x->shape[x_depth], LP_NO_AXIS);
  space->axes[0][depth] = x_depth;
  space->axes[1][depth] = y_depth;
  return LP_DONE;
}

lp_status lp_space_of_bmm(lp_space *space, const lp_operation *operation) {
  const lp_tensor *x = operation->operands[0], *y = operation->operands[1];
  if (x->rank != 3 || y->rank != 3)
    return lp_status_explain(LP_INVALID, operation->message, "bmm takes rank 3, not %d and %d",
                             x->rank, y->rank);
  if (x->shape[0] != y->shape[0])
    return lp_status_explain(LP_INVALID, operation->message,
                             "the batch lengths %" PRId64 " and %" PRId64 " differ", x->shape[0],
                             y->shape[0]);
  return lp_space_of_matmul(space, operation);
}
