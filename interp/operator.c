/* The list of operators, and the checks that all of them share. */
#include "operators/operators.h"

#include <string.h>

const lp_operator *const lp_operators[] = {
    /* Pointwise */
    &lp_cast, &lp_add, &lp_sub, &lp_mul, &lp_div, &lp_neg, &lp_clip, &lp_abs, &lp_sqrt, &lp_fma,
    &lp_stochastic_cast, &lp_minimum, &lp_maximum, &lp_eq, &lp_ne, &lp_lt, &lp_le, &lp_gt, &lp_ge,
    &lp_where,
    /* Activations */
    &lp_relu, &lp_exp, &lp_log, &lp_rsqrt, &lp_tanh, &lp_erf, &lp_sigmoid, &lp_silu, &lp_gelu,
    /* Reductions */
    &lp_sum, &lp_mean, &lp_reduced_max, &lp_argmax,
    /* Normalization */
    &lp_softmax, &lp_log_softmax, &lp_layer_norm, &lp_rms_norm,
    /* Products */
    &lp_matmul, &lp_bmm, &lp_gemm, &lp_scaled_matmul,
    /* Quantization */
    &lp_quantize, &lp_quantize_static, &lp_dequantize,
    /* The end */
    NULL};

const lp_parameter lp_no_parameters[] = {{0}};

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

bool lp_operator_has_gradient(const lp_operator *op, int operand) {
  return operand < LP_MAX_FACTORS &&
         (op->gradients[operand].factor_count || op->gradients[operand].composite);
}

lp_signature lp_signature_of(const lp_program *program, const lp_node *node) {
  lp_signature call = {lp_operator_find(node->op), .attribute_count = node->attribute_count};
  if (node->attribute_count)
    call.attributes = &program->attributes[node->first_attribute];
  for (int i = 0; i < node->operand_count; i++)
    if (node->operands[i] != LP_NO_TENSOR)
      call.operands[i] = &program->tensors[node->operands[i]];
  const int32_t *values = node->gradients ? &node->upstream : node->results;
  for (int i = 0; i < (node->gradients ? 1 : node->result_count); i++)
    call.result_formats[i] = &program->tensors[values[i]].format;
  return call;
}

bool lp_formats_shared(const lp_signature *call, int first, int end, char *reason) {
  const lp_format *format = &call->operands[first]->format;
  for (int i = first + 1; i < end; i++)
    if (call->operands[i] && !lp_format_equal(format, &call->operands[i]->format)) {
      snprintf(reason, LP_REASON_SIZE, "%s and %s do not mix: cast one operand", format->name,
               call->operands[i]->format.name);
      return false;
    }
  if (call->op->kinds >> format->kind & 1)
    return true;
  snprintf(reason, LP_REASON_SIZE, "it is not defined for %s", format->name);
  return false;
}

static bool check_formats(lp_signature *call, char *reason) {
  const lp_operator *op = call->op;
  if (op->formats)
    return op->formats(call, reason);
  if (!lp_formats_shared(call, 0, op->operand_count, reason))
    return false;
  const lp_format *format = &call->operands[0]->format;
  if (!call->result_formats[0])
    call->result_formats[0] = format;
  const lp_format *result = call->result_formats[0];
  bool changes_kind = lp_format_is_float(format) != lp_format_is_float(result);
  if (op->kinds >> result->kind & 1 && (!changes_kind || op->value.pointwise))
    return true;
  snprintf(reason, LP_REASON_SIZE, "%s operands cannot give %s", format->name, result->name);
  return false;
}

void lp_signature_infer(const lp_signature *given, lp_inference *inference) {
  lp_signature call = *given;
  inference->validity = LP_BAD_FORMAT;
  if (!check_formats(&call, inference->reason))
    return;
  lp_loops loops = {0};
  inference->validity = call.op->loops(&call, &loops, inference->reason);
  lp_tensor *result = &inference->results[0];
  *result = (lp_tensor){.format = *call.result_formats[0], .rank = loops.result_rank};
  for (int axis = 0; axis < loops.result_rank; axis++) {
    int loop = loops.of_axis[LP_UPSTREAM][axis];
    result->shape[axis] = loop == LP_NO_LOOP ? 1 : loops.lengths[loop];
  }
  if (lp_operator_result_count(call.op) > 1) {
    *++result = (lp_tensor){.format = *call.result_formats[1], .rank = loops.second_rank};
    memcpy(result->shape, loops.second_shape, result->rank * sizeof *result->shape);
  }
  inference->work = 1;
  for (int loop = 0; loop < loops.count; loop++)
    inference->work *= (double)loops.lengths[loop];
}
