/* sum and mean. */
#include "operators.h"

#include <inttypes.h>

lp_validity lp_loops_reduction(const lp_signature *call, lp_loops *loops, char *reason) {
  const lp_attribute *axes = lp_signature_attribute(call, "axes");
  bool keeps = lp_signature_attribute(call, "keepdims") != NULL;
  int rank = call->operands[LP_X]->rank;
  lp_validity validity = lp_loops_unary(call, loops, reason);

  unsigned reduced = axes ? 0 : ~0U;
  for (int i = 0; axes && i < axes->count; i++) {
    int64_t axis = axes->value.integers[i];
    bool exists = axis >= -rank && axis < rank;
    unsigned bit = exists ? 1U << (axis < 0 ? axis + rank : axis) : 0;
    if (!exists || reduced & bit) {
      snprintf(reason, LP_REASON_SIZE, "axis %" PRId64 " %s", axis,
               exists ? "is named twice" : "is out of range");
      validity = LP_BAD_ATTRIBUTE;
    }
    reduced |= bit;
  }

  loops->result_rank = 0;
  for (int axis = 0; axis < rank; axis++)
    if (keeps || !(reduced >> axis & 1))
      loops->of_axis[LP_UPSTREAM][loops->result_rank++] = reduced >> axis & 1 ? LP_NO_LOOP : axis;
  return validity;
}

static const lp_parameter parameters[] = {
    {.name = "axes", .type = LP_PARAMETER_INTEGERS},
    {.name = "keepdims", .type = LP_PARAMETER_FLAG},
    {.name = "saturate", .type = LP_PARAMETER_FLAG},
    {0},
};

const lp_operator lp_sum = {
    .name = "sum",
    .family = "reduction",
    .operand_count = 1,
    .parameters = parameters,
    .kinds = LP_NUMBERS,
    .loops = lp_loops_reduction,
    .value = {1, {LP_X}, .is_averaged = false},
    .gradients = {{1, {LP_G}, .is_averaged = false}},
};

const lp_operator lp_mean = {
    .name = "mean",
    .family = "reduction",
    .operand_count = 1,
    .parameters = parameters,
    .kinds = LP_FLOATS,
    .loops = lp_loops_reduction,
    .value = {1, {LP_X}, .is_averaged = true},
    .gradients = {{1, {LP_G}, .is_averaged = true}},
};
