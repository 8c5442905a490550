/* Runs one node that scales, an element at a time, straight from its tensors. */
#include "scaling.h"

#include <stdlib.h>

enum { C = 2, X_SCALES = 2, BIAS = 4, ALPHA, OUT_SCALE };

/* Elements by position. */
typedef struct port {
  const lp_tensor *tensor; /* `absent` if it is left out */
  uint8_t *data;
  lp_coding coding;
} port;

static const lp_tensor absent;

typedef struct kernel {
  const lp_scaling_recipe *recipe;
  const lp_program *program;
  port operands[LP_MAX_OPERANDS], results[2];
} kernel;

static const lp_attribute *attribute_of(const lp_program *program, const char *name) {
  const lp_attribute *first = program->attributes + program->nodes->first_attribute;
  for (int i = 0; i < program->nodes->attribute_count; i++)
    if (strcmp(first[i].name, name) == 0)
      return &first[i];
  return NULL;
}

static bool is_named(const lp_program *program, const char *name) {
  return strcmp(program->nodes->op, name) == 0;
}

static port open_port(const lp_program *program, int index, bool saturate) {
  if (index == LP_NO_TENSOR)
    return (port){.tensor = &absent};
  const lp_tensor *tensor = &program->tensors[index];
  return (port){tensor, program->buffers[tensor->buffer].data,
                lp_describe_coding(&tensor->format, LP_TO_NEAREST_EVEN, saturate)};
}

/* Of the element with this row-major index. */
static int64_t position_of(const port *at, int64_t index) {
  int64_t position = at->tensor->offset;
  for (int axis = at->tensor->rank - 1; axis >= 0; index /= at->tensor->shape[axis--])
    position += index % at->tensor->shape[axis] * at->tensor->strides[axis];
  return position;
}

static int64_t count_of(const port *at) {
  int64_t count = 1;
  for (int axis = 0; axis < at->tensor->rank; axis++)
    count *= at->tensor->shape[axis];
  return count;
}

static double load(const port *from, int64_t position) {
  return lp_code_to_real(&from->coding, lp_load_code(from->data, from->coding.bits, position));
}

static double load_scalar(const port *from) {
  return from->tensor != &absent ? load(from, from->tensor->offset) : 1;
}

static double load_scale(const kernel *state, const port *from, int64_t index) {
  uint64_t code = lp_load_code(from->data, from->coding.bits, position_of(from, index));
  double value = lp_code_to_real(&from->coding, code);
  return state->recipe->decode_scale ? state->recipe->decode_scale(code, value) : value;
}

static void store(const port *to, int64_t position, double value) {
  lp_store_any_code(to->data, to->coding.bits, position, lp_encode_real(&to->coding, value));
}

static int64_t locate(const kernel *state, const port *quantized, int64_t index) {
  int64_t position = position_of(quantized, index);
  return state->recipe->locate ? state->recipe->locate(position) : position;
}

/* ---- Quantization ---- */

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

static lp_status quantize(kernel *state, bool finds_scales, char *message) {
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

static void dequantize(const kernel *state) {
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

/* ---- Products ---- */

double lp_dot_block(const lp_dot *dot, int64_t *first) {
  const double x_scale = dot->x_scales[*first], y_scale = dot->y_scales[*first];
  double sum = 0;
  do {
    sum = lp_dot_round(dot, sum + lp_dot_round(dot, dot->x[*first] * dot->y[*first]));
    ++*first;
  } while (*first < dot->count && dot->x_scales[*first] == x_scale &&
           dot->y_scales[*first] == y_scale);
  return sum;
}

double lp_dot_total(const lp_dot *dot) {
  double total = 0;
  for (int64_t term = 0; term < dot->count;) {
    double scale = lp_dot_round(dot, dot->x_scales[term] * dot->y_scales[term]);
    total = lp_dot_round(dot, total + lp_dot_round(dot, lp_dot_block(dot, &term) * scale));
  }
  return total;
}

double lp_dot_finish(const lp_dot *dot, double total) {
  double addend = dot->beta == 0 ? 0 : lp_dot_round(dot, dot->beta * dot->addend);
  total = lp_dot_round(dot, lp_dot_round(dot, dot->alpha * total) + addend);
  return lp_dot_round(dot, total * dot->out_scale);
}

/* Reads a row of x, if `side` is 0, or a column of y, and after it the scale of each term. */
static void read_line(const kernel *state, int side, int64_t line, double *values) {
  const port *operand = &state->operands[side], *scales = &state->operands[X_SCALES + side];
  const lp_attribute *block = attribute_of(state->program, side ? "y_block" : "x_block");
  const int64_t *strides = operand->tensor->strides, count = operand->tensor->shape[!side];
  for (int64_t term = 0; term < count; term++) {
    values[term] =
        load(operand, operand->tensor->offset + line * strides[side] + term * strides[!side]);
    int64_t number = line;
    if (block) {
      const int64_t *lengths = block->value.integers, length = lengths[block->count > 1 && !side];
      int64_t across = line / (block->count > 1 ? lengths[side] : 1);
      int64_t along =
          state->recipe->block_of ? state->recipe->block_of(term, count, length) : term / length;
      number = (side ? along : across) * scales->tensor->shape[1] + (side ? across : along);
    }
    values[count + term] = is_named(state->program, "gemm") ? 1 : load_scale(state, scales, number);
  }
}

static double read_addend(const port *addend, int64_t row, int64_t column) {
  if (addend->tensor == &absent)
    return 0;
  const lp_tensor *tensor = addend->tensor;
  int64_t columns = tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
  return load(addend, position_of(addend, row * columns + column % columns));
}

static double factor_of(const kernel *state, const char *name) {
  const lp_attribute *factor = attribute_of(state->program, name);
  return factor ? factor->value.real : 1;
}

static lp_status multiply(const kernel *state, char *message) {
  const port *operands = state->operands, *out = state->results;
  const int64_t count = operands->tensor->shape[1], columns = out->tensor->shape[1];
  double *x = malloc((2 * count * (columns + 1) + 1) * sizeof *x);
  if (!x)
    return lp_status_explain(LP_FAILED, message, "out of memory");
  double *y = x + 2 * count;
  for (int64_t column = 0; column < columns; column++)
    read_line(state, 1, column, y + 2 * count * column);
  lp_dot dot = {x,
                .x_scales = x + count,
                .count = count,
                .alpha = factor_of(state, "alpha") * load_scalar(&operands[ALPHA]),
                .beta = factor_of(state, "beta"),
                .out_scale = load_scalar(&operands[OUT_SCALE]),
                .result = &out->tensor->format,
                .is_wide = operands->coding.bits == 64};
  for (int64_t row = 0; row < out->tensor->shape[0]; row++) {
    read_line(state, 0, row, x);
    for (int64_t column = 0; column < columns; column++) {
      dot.y = y + 2 * count * column;
      dot.y_scales = dot.y + count;
      dot.addend = read_addend(&operands[is_named(state->program, "gemm") ? C : BIAS], row, column);
      store(out, position_of(out, row * columns + column),
            state->recipe->dot ? state->recipe->dot(&dot)
                               : lp_dot_finish(&dot, lp_dot_total(&dot)));
    }
  }
  free(x);
  return LP_DONE;
}

/* ---- Calls ---- */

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
    return multiply(&state, call->message);
  if (!is_named(program, "dequantize"))
    return quantize(&state, is_named(program, "quantize"), call->message);
  dequantize(&state);
  return LP_DONE;
}
