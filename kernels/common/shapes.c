/* The shape rules of each operator family. */
#include "stages.h"

#include <inttypes.h>

/* A length of 1 needs no axis, and must have none where it is broadcast. */
static int moving_axis(const lp_tensor *tensor, int axis) {
  return axis >= 0 && tensor->shape[axis] != 1 ? axis : LP_NO_AXIS;
}

static int add_result_axis(lp_space *space, int64_t length) {
  space->result_shape[space->result_rank] = length;
  return space->result_rank++;
}

static void add_dimension(lp_space *space, int64_t length, int x_axis, int y_axis,
                          int result_axis) {
  space->shape[space->rank] = length;
  space->axes[0][space->rank] = x_axis;
  space->axes[1][space->rank] = y_axis;
  space->axes[LP_RESULT_ROLE][space->rank++] = result_axis;
}

/* Broadcasts the leading `ranks` axes of the operands. The shorter run begins at `start`. */
static lp_status broadcast(lp_space *space, const lp_operation *operation, const int ranks[2],
                           int64_t start) {
  int rank = ranks[0] > ranks[1] ? ranks[0] : ranks[1], spare = 2 * rank - ranks[0] - ranks[1];
  if (start < -1 || start > spare)
    return lp_status_explain(LP_INVALID, operation->message,
                             "align is %" PRId64 ", outside -1 to %d", start, spare);
  for (int dimension = 0; dimension < rank; dimension++) {
    int axes[2];
    int64_t length = 1;
    for (int i = 0; i < 2; i++) {
      const lp_tensor *operand = operation->operands[i];
      int axis = dimension - (ranks[i] == rank ? 0 : start == -1 ? spare : (int)start);
      axes[i] = axis < ranks[i] ? moving_axis(operand, axis) : LP_NO_AXIS;
      if (axes[i] == LP_NO_AXIS)
        continue;
      if (length != 1 && length != operand->shape[axis])
        return lp_status_explain(LP_INVALID, operation->message,
                                 "lengths %" PRId64 " and %" PRId64 " do not broadcast", length,
                                 operand->shape[axis]);
      length = operand->shape[axis];
    }
    add_dimension(space, length, axes[0], axes[1], add_result_axis(space, length));
  }
  return LP_DONE;
}

lp_status lp_space_of_unary(lp_space *space, const lp_operation *operation) {
  const lp_tensor *x = operation->operands[0];
  for (int axis = 0; axis < x->rank; axis++)
    add_dimension(space, x->shape[axis], axis, LP_NO_AXIS, add_result_axis(space, x->shape[axis]));
  return LP_DONE;
}

lp_status lp_space_of_binary(lp_space *space, const lp_operation *operation) {
  const int ranks[2] = {operation->operands[0]->rank, operation->operands[1]->rank};
  return broadcast(space, operation, ranks, operation->align);
}

lp_status lp_space_of_reduction(lp_space *space, const lp_operation *operation) {
  const lp_tensor *x = operation->operands[0];
  unsigned reduced = operation->axes ? 0 : ~0U;
  for (int i = 0; operation->axes && i < operation->axes->count; i++) {
    int64_t axis = operation->axes->value.integers[i];
    if (axis < -x->rank || axis >= x->rank)
      return lp_status_explain(LP_INVALID, operation->message,
                               "a tensor of rank %d has no axis %" PRId64, x->rank, axis);
    unsigned bit = 1U << (axis < 0 ? axis + x->rank : axis);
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
    add_dimension(space, x->shape[axis], axis, LP_NO_AXIS, result_axis);
  }
  return LP_DONE;
}

lp_status lp_space_of_matmul(lp_space *space, const lp_operation *operation) {
  const lp_tensor *x = operation->operands[0], *y = operation->operands[1];
  if (x->rank == 0 || y->rank == 0)
    return lp_status_explain(LP_INVALID, operation->message, "an operand has rank 0");
  const int batch_ranks[2] = {x->rank > 1 ? x->rank - 2 : 0, y->rank > 1 ? y->rank - 2 : 0};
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
    int axes[2] = {LP_NO_AXIS, LP_NO_AXIS}, result_axis = LP_NO_AXIS;
    int64_t length = 1;
    if (operation->operands[i]->rank > 1) {
      axes[i] = free_axes[i];
      length = operation->operands[i]->shape[axes[i]];
      result_axis = add_result_axis(space, length);
    }
    add_dimension(space, length, axes[0], axes[1], result_axis);
  }
  add_dimension(space, x->shape[x_depth], x_depth, y_depth, LP_NO_AXIS);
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
