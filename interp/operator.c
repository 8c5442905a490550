/* The list of operators, and the checks that all of them share. */
#include "operators/operators.h"

#include <string.h>

const lp_operator *const lp_operators[] = {
    &lp_cast, &lp_add, &lp_sub,  &lp_mul,    &lp_div, &lp_neg,
    &lp_clip, &lp_sum, &lp_mean, &lp_matmul, &lp_bmm, NULL,
};

const lp_operator *lp_operator_find(const char *name) {
  for (const lp_operator *const *op = lp_operators; *op; op++)
    if (strcmp((*op)->name, name) == 0)
      return *op;
  return NULL;
}

const lp_attribute *lp_signature_attribute(const lp_signature *call, const char *name) {
  for (int i = 0; i < call->attribute_count; i++)
    if (strcmp(call->attributes[i].name, name) == 0)
      return &call->attributes[i];
  return NULL;
}

static bool check_formats(const lp_signature *call, char *reason) {
  const lp_operator *op = call->op;
  const lp_format *format = &call->operands[0]->format;
  const lp_format *result = call->result_format;
  for (int i = 1; i < op->operand_count; i++)
    if (!lp_format_equal(format, &call->operands[i]->format)) {
      snprintf(reason, LP_REASON_SIZE, "%s and %s do not mix: cast one operand", format->name,
               call->operands[i]->format.name);
      return false;
    }
  if (!(op->kinds >> format->kind & 1)) {
    snprintf(reason, LP_REASON_SIZE, "it is not defined for %s", format->name);
    return false;
  }
  bool changes_kind = lp_format_is_float(format) != lp_format_is_float(result);
  if (!(op->kinds >> result->kind & 1) || (changes_kind && !op->value.pointwise)) {
    snprintf(reason, LP_REASON_SIZE, "%s operands cannot give %s", format->name, result->name);
    return false;
  }
  return true;
}

void lp_signature_infer(const lp_signature *call, lp_inference *inference) {
  inference->validity = LP_BAD_FORMAT;
  if (!check_formats(call, inference->reason))
    return;
  lp_loops loops = {0};
  inference->validity = call->op->loops(call, &loops, inference->reason);
  inference->result = (lp_tensor){.format = *call->result_format, .rank = loops.result_rank};
  for (int axis = 0; axis < loops.result_rank; axis++) {
    int loop = loops.of_axis[LP_UPSTREAM][axis];
    inference->result.shape[axis] = loop == LP_NO_LOOP ? 1 : loops.lengths[loop];
  }
  inference->work = 1;
  for (int loop = 0; loop < loops.count; loop++)
    inference->work *= (double)loops.lengths[loop];
}
