/* Plain quantize, quantize_static and dequantize, with a recipe's hooks. */
#include "ports.h"

#include <stdlib.h>

static int64_t count_of(const port *at) {
  int64_t count = 1;
  for (int axis = 0; axis < at->tensor->rank; axis++)
    count *= at->tensor->shape[axis];
  return count;
}

static int64_t locate(const kernel *state, const port *quantized, int64_t index) {
  int64_t position = position_of(quantized, index);
  return state->recipe->locate ? state->recipe->locate(position) : position;
}

float lp_block_scale(const lp_block *block) {
  if (block->rule == LP_SCALE_FLOOR)
    return ldexpf(exp2f(logbf(block->maximum)), -ilogbf(block->largest));
  return block->maximum / block->largest / block->tensor_scale;
}

float lp_block_element(const lp_block *block, float x) {
  return block->scale == 0 ? 0 : x / (block->scale * block->tensor_scale);
}

/* The index of an element's scale. */
static int64_t block_of(const kernel *state, int64_t index) {
  const lp_tensor *x = state->operands[0].tensor;
  const lp_attribute *axis = attribute_of(state->program, "axis");
  const lp_attribute *block = attribute_of(state->program, "block");
  const int last = axis ? (int)((axis->value.integers[0] + x->rank) % x->rank) : x->rank - 1;
  int64_t number = 0, step = 1;
  for (int i = x->rank - 1; i >= 0; index /= x->shape[i--]) {
    int64_t length = block || (axis && i == last) ? 1 : x->shape[i];
    if (block && i <= last && last - i < block->count)
      length = block->value.integers[block->count - 1 - (last - i)];
    number += index % x->shape[i] / length * step;
    step *= (x->shape[i] - 1) / length + 1;
  }
  return number;
}

static float raise_maximum(float maximum, float value) {
  return isnan(maximum) || fabsf(value) <= maximum ? maximum : fabsf(value);
}

static void find_maxima(const kernel *state, float *maxima) {
  const port *x = state->operands;
  const lp_attribute *block = attribute_of(state->program, "block");
  float (*raise)(float, float) = state->recipe->maximum ? state->recipe->maximum : raise_maximum;
  const int last = x->tensor->rank - 1;
  for (int64_t index = 0, count = count_of(x); index < count; index++) {
    float *maximum = &maxima[block_of(state, index)];
    *maximum = raise(*maximum, (float)load(x, position_of(x, index)));
    if (!state->recipe->reads_whole_blocks || !block || (index + 1) % x->tensor->shape[last])
      continue;
    /* What follows a ragged row, as far as the tensor goes. */
    int64_t length = block->value.integers[block->count - 1];
    for (int64_t i = 0; (x->tensor->shape[last] + i) % length && index + 1 + i < count; i++)
      *maximum = raise(*maximum, (float)load(x, position_of(x, index + 1 + i)));
  }
}

static void store_scales(kernel *state, lp_block block, const float *maxima) {
  port *scales = &state->results[1];
  scales->coding.saturate = true;
  scales->coding.rounding = block.rule == LP_SCALE_FLOOR  ? LP_DOWNWARD
                            : block.rule == LP_SCALE_CEIL ? LP_UPWARD
                                                          : LP_TO_NEAREST_EVEN;
  for (int64_t index = 0, count = count_of(scales); index < count; index++) {
    block.maximum = maxima[index];
    double scale = (state->recipe->scale ? state->recipe->scale : lp_block_scale)(&block);
    store(scales, position_of(scales, index),
          !scales->coding.has_zero && scale < 0x1p-127 ? 0x1p-127 : scale);
  }
}

lp_status lp_scaling_quantize(kernel *state, bool finds_scales, char *message) {
  const lp_scaling_recipe *recipe = state->recipe;
  const port *x = state->operands, *scales = finds_scales ? &state->results[1] : x + 1;
  port *values = state->results;
  values->coding.saturate = !recipe->overflows;
  const lp_attribute *rule = attribute_of(state->program, "scale_rule");
  lp_block block = {.rule = scales->coding.has_zero                         ? LP_SCALE_NEAREST
                            : rule && strcmp(rule->value.text, "ceil") == 0 ? LP_SCALE_CEIL
                                                                            : LP_SCALE_FLOOR,
                    .scale_format = &scales->tensor->format,
                    .largest = (float)lp_code_to_real(
                        &values->coding, values->coding.largest << values->coding.padding_bits),
                    .tensor_scale = (float)load_scalar(x + (finds_scales ? 1 : 2))};
  float *maxima = calloc(count_of(scales) + 1, sizeof *maxima);
  if (!maxima)
    return lp_status_explain(LP_FAILED, message, "out of memory");
  if (finds_scales) {
    find_maxima(state, maxima);
    store_scales(state, block, maxima);
  }
  for (int64_t index = 0, count = count_of(x); index < count; index++) {
    int64_t number = block_of(state, index);
    block.maximum = maxima[number];
    block.scale = (float)load_scale(state, scales, number);
    float value = (float)load(x, position_of(x, index));
    store(values, locate(state, values, index),
          (recipe->element ? recipe->element : lp_block_element)(&block, value));
  }
  free(maxima);
  return LP_DONE;
}

void lp_scaling_dequantize(const kernel *state) {
  const port *values = state->operands;
  const float tensor_scale = (float)load_scalar(values + 2);
  for (int64_t index = 0, count = count_of(values); index < count; index++) {
    float value = (float)load(values, locate(state, values, index));
    float scale = (float)load_scale(state, values + 1, block_of(state, index));
    store(state->results, position_of(state->results, index),
          state->recipe->restore ? state->recipe->restore(value, scale, tensor_scale)
                                 : value * scale * tensor_scale);
  }
}
