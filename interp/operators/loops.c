/* Broadcasting, as operators' loops need it. */
#include "operators.h"

#include "text.h"

#include <inttypes.h>

void lp_loops_start(lp_loops *loops, int count) {
  loops->count = loops->result_rank = count;
  for (int loop = 0; loop < count; loop++) {
    loops->lengths[loop] = 1;
    loops->of_axis[LP_UPSTREAM][loop] = loop;
  }
}

bool lp_loops_broadcast(lp_loops *loops, const lp_signature *call, int operand, int axis_count,
                        int first_loop) {
  bool fits = true;
  for (int axis = 0; axis < axis_count; axis++) {
    int64_t length = call->operands[operand]->shape[axis];
    int64_t *loop_length = &loops->lengths[first_loop + axis];
    loops->of_axis[operand][axis] = first_loop + axis;
    if (*loop_length == 1)
      *loop_length = length;
    fits &= length == 1 || length == *loop_length;
  }
  return fits;
}

lp_validity lp_loops_unary(const lp_signature *call, lp_loops *loops, char *reason) {
  (void)reason;
  lp_loops_start(loops, call->operands[LP_X]->rank);
  lp_loops_broadcast(loops, call, LP_X, loops->count, 0);
  return LP_VALID;
}

lp_validity lp_loops_binary(const lp_signature *call, lp_loops *loops, char *reason) {
  const lp_attribute *given = lp_signature_attribute(call, "align");
  int x_rank = call->operands[LP_X]->rank, y_rank = call->operands[LP_Y]->rank;
  int rank = (int)lp_max(x_rank, y_rank), slack = rank - (int)lp_min(x_rank, y_rank);
  int64_t align = given ? given->value.integers[0] : -1;
  int start = align >= 0 && align <= slack ? (int)align : slack;

  lp_loops_start(loops, rank);
  lp_loops_broadcast(loops, call, LP_X, x_rank, x_rank < rank ? start : 0);
  bool fits = lp_loops_broadcast(loops, call, LP_Y, y_rank, y_rank < rank ? start : 0);
  if (align < -1 || align > slack) {
    snprintf(reason, LP_REASON_SIZE, "align is %" PRId64 ", not from -1 to %d", align, slack);
    return LP_BAD_ATTRIBUTE;
  }
  return fits ? LP_VALID : lp_loops_mismatch(call, "do not broadcast", reason);
}

lp_validity lp_loops_elementwise(const lp_signature *call, lp_loops *loops, char *reason) {
  int rank = 0;
  for (int i = 0; i < call->op->operand_count; i++)
    rank = (int)lp_max(rank, call->operands[i]->rank);
  lp_loops_start(loops, rank);
  lp_validity validity = LP_VALID;
  for (int i = 0; i < call->op->operand_count; i++) {
    const lp_tensor *operand = call->operands[i];
    if (lp_loops_broadcast(loops, call, i, operand->rank, rank - operand->rank))
      continue;
    snprintf(reason, LP_REASON_SIZE, "shape %.60s does not broadcast with the operands before it",
             lp_shape_text(operand).text);
    validity = LP_BAD_SHAPE;
  }
  return validity;
}

lp_validity lp_loops_mismatch(const lp_signature *call, const char *fault, char *reason) {
  snprintf(reason, LP_REASON_SIZE, "shapes %.60s and %.60s %s",
           lp_shape_text(call->operands[LP_X]).text, lp_shape_text(call->operands[LP_Y]).text,
           fault);
  return LP_BAD_SHAPE;
}

lp_validity lp_loops_check_scalar(const lp_signature *call, int operand, char *reason) {
  const lp_tensor *tensor = call->operands[operand];
  if (!tensor || tensor->rank == 0)
    return LP_VALID;
  snprintf(reason, LP_REASON_SIZE, "%s is %.60s, not a scalar", call->op->operands[operand].name,
           lp_shape_text(tensor).text);
  return LP_BAD_SHAPE;
}
