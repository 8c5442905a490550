/* Decides which calls a recipe serves, and hands each to its kernel. */
#include "ports.h"

static port open_port(const lp_program *program, int index, bool saturate) {
  if (index == LP_NO_TENSOR)
    return (port){0};
  const lp_tensor *tensor = &program->tensors[index];
  return (port){tensor, program->buffers[tensor->buffer].data,
                lp_describe_coding(&tensor->format, LP_TO_NEAREST_EVEN, saturate)};
}

bool lp_scaling_takes_program(const lp_variant *variant, const lp_program *program) {
  const lp_node *node = program->nodes;
  const lp_tensor *tensors = program->tensors, *result = &tensors[node->results[0]];
  const bool is_gemm = is_named(program, "gemm");
  if (is_gemm && result->format.kind != LP_FLOAT && !variant->from)
    return false;
  /* Only an update in place may write over an operand. */
  for (int i = 0; i < node->operand_count; i++) {
    if (node->operands[i] == LP_NO_TENSOR)
      continue;
    const lp_tensor *operand = &tensors[node->operands[i]];
    if (operand->buffer == result->buffer &&
        !(is_gemm && i == C && memcmp(operand, result, sizeof *result) == 0))
      return false;
  }
  int scales = node->result_count > 1 ? node->results[1]
                                      : node->operands[node->operand_count > 3 ? X_SCALES : 1];
  const char *wanted = variant->scaling->scale_format;
  return !wanted || strcmp(wanted, tensors[scales].format.name) == 0;
}

lp_status lp_scaling_run(const lp_scaling_recipe *recipe, lp_call *call) {
  const lp_program *program = call->program;
  const lp_node *node = program->nodes;
  kernel state = {recipe, .program = program};
  for (int i = 0; i < LP_MAX_OPERANDS; i++)
    state.operands[i] =
        open_port(program, i < node->operand_count ? node->operands[i] : LP_NO_TENSOR, false);
  for (int i = 0; i < 2; i++)
    state.results[i] = open_port(program, i < node->result_count ? node->results[i] : LP_NO_TENSOR,
                                 attribute_of(program, "saturate"));
  if (is_named(program, "gemm") || is_named(program, "scaled_matmul"))
    return lp_scaling_multiply(&state, call->message);
  if (!is_named(program, "dequantize"))
    return lp_scaling_quantize(&state, is_named(program, "quantize"), call->message);
  lp_scaling_dequantize(&state);
  return LP_DONE;
}
