/* The table of the operators that scale, and the checks that they share. */
#include "scaled_node.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ATTRIBUTES = 5 };

typedef struct scaling_operator {
  const char *name;
  lp_status (*lower)(lp_scaled_node *);
  int required, operands, results;
  const char *attributes[MOST_ATTRIBUTES];
} scaling_operator;

// clang-format off
static const scaling_operator operators[] = {
  {"quantize", lp_quantize_lower, 1, 2, 2, {"dtype", "axis", "block", "scale_dtype", "scale_rule"}},
  {"quantize_static", lp_quantize_static_lower, 2, 3, 1, {"dtype", "axis", "block"}},
  {"dequantize", lp_dequantize_lower, 2, 3, 1, {"dtype", "axis", "block", "saturate"}},
  {"gemm", lp_gemm_lower, 3, 3, 1, {"alpha", "beta", "saturate"}},
  {"scaled_matmul", lp_scaled_matmul_lower, 4, 7, 1, {"dtype", "x_block", "y_block", "saturate"}},
};
// clang-format on

static const scaling_operator *find_entry(const char *name) {
  for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
    if (strcmp(operators[i].name, name) == 0)
      return &operators[i];
  return NULL;
}

bool lp_operator_scales(const char *name) { return find_entry(name) != NULL; }

static bool takes_attribute(const scaling_operator *entry, const char *name) {
  for (int i = 0; i < MOST_ATTRIBUTES && entry->attributes[i]; i++)
    if (strcmp(entry->attributes[i], name) == 0)
      return true;
  return false;
}

static bool gather_tensors(lp_scaled_node *call, const scaling_operator *entry) {
  const lp_node *node = call->node;
  if (node->operand_count != entry->operands || node->result_count != entry->results)
    return false;
  for (int i = 0; i < entry->operands; i++)
    if (node->operands[i] != LP_NO_TENSOR)
      call->operands[i] = &call->program->tensors[node->operands[i]];
    else if (i < entry->required)
      return false;
  for (int i = 0; i < entry->results; i++) {
    if (node->results[i] == LP_NO_TENSOR)
      return false;
    call->results[i] = &call->program->tensors[node->results[i]];
  }
  return true;
}

lp_status lp_scaled_node_lower(lp_scaled_node *call) {
  const lp_node *node = call->node;
  const scaling_operator *entry = find_entry(node->op);
  if (node->gradients)
    return lp_status_explain(LP_UNSUPPORTED, call->message, "no gradient of %s", node->op);
  if (!gather_tensors(call, entry))
    return lp_status_explain(LP_INVALID, call->message,
                             "%s has the wrong number of operands or results", node->op);
  for (int i = 0; i < node->attribute_count; i++) {
    const char *name = call->program->attributes[node->first_attribute + i].name;
    if (!takes_attribute(entry, name))
      return lp_status_explain(LP_UNSUPPORTED, call->message, "%s has no attribute '%s'", node->op,
                               name);
  }
  lp_status status = entry->lower(call);
  for (int i = 0; i < call->task_count; i++)
    call->tasks[i].node = (int32_t)(node - call->program->nodes);
  return status;
}

const lp_attribute *lp_scaled_node_attribute(const lp_scaled_node *call, const char *name) {
  return lp_find_attribute(call->program, call->node, name);
}

lp_step lp_scaled_node_rounding(const lp_scaled_node *call, int argument) {
  const lp_attribute *saturate = lp_scaled_node_attribute(call, "saturate");
  return (lp_step){.term = LP_TERM_COPY,
                   .argument_count = 1,
                   .arguments = {argument},
                   .rounding = LP_TO_NEAREST_EVEN,
                   .saturate = lp_integer_or(saturate, false),
                   .format = call->results[0]->format};
}

lp_status lp_scaled_node_reserve(lp_scaled_node *call, int count) {
  call->tasks = calloc(count, sizeof *call->tasks);
  return call->tasks ? LP_DONE : lp_status_explain(LP_FAILED, call->message, "out of memory");
}

lp_status lp_expect_shape(const lp_scaled_node *call, const char *what, const lp_tensor *tensor,
                          int rank, const int64_t *shape) {
  if (tensor->rank != rank)
    return lp_status_explain(LP_INVALID, call->message, "%s needs rank %d for %s, not %d",
                             call->node->op, rank, what, tensor->rank);
  for (int axis = 0; axis < rank; axis++)
    if (tensor->shape[axis] != shape[axis])
      return lp_status_explain(LP_INVALID, call->message,
                               "%s needs length %" PRId64 " on axis %d of %s, not %" PRId64,
                               call->node->op, shape[axis], axis, what, tensor->shape[axis]);
  return LP_DONE;
}

static lp_status refuse_format(const lp_scaled_node *call, const lp_tensor *tensor) {
  return lp_status_explain(LP_UNSUPPORTED, call->message, "no %s with the format %s there",
                           call->node->op, tensor->format.name);
}

lp_status lp_expect_narrow(const lp_scaled_node *call, const lp_tensor *tensor, int integer_bits) {
  if (!tensor)
    return LP_DONE;
  const lp_format *format = &tensor->format;
  bool fits = format->kind == LP_FLOAT ? lp_format_holds(&lp_f32, format)
                                       : format->kind != LP_BOOL && format->bits <= integer_bits;
  return fits ? LP_DONE : refuse_format(call, tensor);
}

lp_status lp_expect_factor(const lp_scaled_node *call, const char *what, const lp_tensor *tensor) {
  if (!tensor)
    return LP_DONE;
  if (!lp_formats_match(&tensor->format, &lp_f32))
    return refuse_format(call, tensor);
  return lp_expect_shape(call, what, tensor, 0, NULL);
}

lp_status lp_expect_block(const lp_scaled_node *call, const lp_attribute *block, int most) {
  if (!block)
    return LP_DONE;
  if (block->count < 1 || block->count > most)
    return lp_status_explain(LP_INVALID, call->message, "%s has %d lengths, for %d axes",
                             block->name, block->count, most);
  for (int i = 0; i < block->count; i++)
    if (block->value.integers[i] < 1)
      return lp_status_explain(LP_INVALID, call->message, "%s has the length %" PRId64, block->name,
                               block->value.integers[i]);
  return LP_DONE;
}
