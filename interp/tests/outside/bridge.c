/* One call of the reference, for the Python scripts in this folder. reference.py mirrors it. */
#include "reference.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Contiguous. The format is NULL for an operand that is left out. */
typedef struct given_tensor {
  const char *format;
  void *data;
  int64_t bytes, rank, shape[LP_MAX_RANK];
} given_tensor;

typedef struct exchange {
  const char *op;
  const given_tensor *tensors; /* the operands, and then the results that are claimed */
  const lp_attribute *attributes;
  int32_t operand_count, result_count, attribute_count;

  int32_t wrong_result; /* the first with wrong elements, or -1 */
  uint8_t *verdicts;    /* for that result's elements */
  int64_t undetermined;
  char objection[256]; /* why nothing was judged */
} exchange;

static void describe(const given_tensor *given, int index, lp_tensor *tensor, lp_buffer *buffer) {
  *tensor = (lp_tensor){*lp_format_find(given->format), .buffer = index, .rank = given->rank};
  int64_t stride = 1;
  for (int axis = tensor->rank - 1; axis >= 0; stride *= given->shape[axis--]) {
    tensor->shape[axis] = given->shape[axis];
    tensor->strides[axis] = stride;
  }
  buffer->data = given->data;
  buffer->size = given->bytes;
}

static bool is_valid(const lp_program *program, exchange *call) {
  const lp_operator *op = lp_operator_find(call->op);
  if (!op || op->operand_count != call->operand_count) {
    snprintf(call->objection, sizeof call->objection, "no such operator with so many operands");
    return false;
  }
  lp_signature signature = lp_signature_of(program, program->nodes);
  lp_inference inferred;
  lp_signature_infer(&signature, &inferred);
  if (inferred.validity != LP_VALID)
    snprintf(call->objection, sizeof call->objection, "invalid: %s", inferred.reason);
  for (int i = 0; i < call->result_count && !call->objection[0]; i++) {
    const lp_tensor *claimed = &program->tensors[call->operand_count + i];
    const lp_tensor *right = &inferred.results[i];
    if (!lp_format_equal(&claimed->format, &right->format) || claimed->rank != right->rank ||
        memcmp(claimed->shape, right->shape, right->rank * sizeof *right->shape) != 0)
      snprintf(call->objection, sizeof call->objection, "result %d has another type", i);
  }
  return !call->objection[0];
}

/* Leaves the canonical values in place of the claimed ones. */
__attribute__((visibility("default"))) void lp_bridge_judge(exchange *call) {
  lp_tensor tensors[2 * LP_MAX_OPERANDS];
  lp_buffer buffers[2 * LP_MAX_OPERANDS] = {0};
  lp_node node = {.operand_count = call->operand_count,
                  .result_count = call->result_count,
                  .attribute_count = call->attribute_count,
                  .upstream = LP_NO_TENSOR};
  snprintf(node.op, sizeof node.op, "%s", call->op);
  int count = call->operand_count + call->result_count;
  for (int i = 0; i < count; i++) {
    bool is_operand = i < call->operand_count, is_given = call->tensors[i].format;
    *(is_operand ? &node.operands[i] : &node.results[i - call->operand_count]) =
        is_given ? i : LP_NO_TENSOR;
    buffers[i].flags = is_operand ? LP_BUFFER_READ : LP_BUFFER_WRITTEN;
    if (is_given)
      describe(&call->tensors[i], i, &tensors[i], &buffers[i]);
  }
  lp_program program = {&node, tensors, buffers, call->attributes,
                        1,     count,   count,   call->attribute_count};
  if (!is_valid(&program, call))
    return;

  lp_judgement judgement;
  lp_reference_judge(&(lp_request){&program, .most_verdicts = INT64_MAX}, &judgement);
  memcpy(call->objection, judgement.audit_failure, sizeof call->objection);
  call->undetermined = judgement.undetermined;
  call->wrong_result = judgement.wrong ? judgement.result : -1;
  if (judgement.wrong)
    memcpy(call->verdicts, judgement.verdicts,
           lp_tensor_count(&tensors[call->operand_count + judgement.result]));
  free(judgement.verdicts);
}
