/* Writes random programs, for each family of operators. */
#include "authors.h"

#include <stdio.h>
#include <string.h>

enum { NONE = LP_NO_TENSOR };

static shape random_shape(sketch *draft, int64_t size) {
  shape result = {.rank = (int)sketch_random(draft, size > SMALL ? 3 : LP_MAX_RANK)};
  result.rank += size > SMALL || sketch_random(draft, 2);
  for (int axis = 0; axis < result.rank; axis++) {
    int64_t length = 1 + sketch_random(draft, sketch_random(draft, 3) || size < 4 ? 4 : size / 2);
    result.lengths[axis] = length < size ? length : size;
    size /= result.lengths[axis];
  }
  if (result.rank)
    result.lengths[sketch_random(draft, result.rank)] *= sketch_random(draft, 30) ? size : 0;
  return result;
}

static shape broadcast_from(sketch *draft, shape full) {
  for (int axis = 0; axis < full.rank; axis++)
    if (sketch_random(draft, 4) == 0)
      full.lengths[axis] = 1;
  return full;
}

/* Some nodes saturate, and some of the floats' become gradients. */
static void vary_node(sketch *draft, bool floats) {
  if (sketch_random(draft, 3) == 0)
    sketch_integer(draft, "saturate", 1);
  if (floats && sketch_random(draft, 3) == 0)
    sketch_gradients(draft);
}

static const char *any_of(sketch *draft, const char *const *names, size_t bytes) {
  return names[sketch_random(draft, (int64_t)(bytes / sizeof *names))];
}

static void add_text(sketch *draft, const char *name, const char *text) {
  snprintf(sketch_attribute(draft, name, LP_ATTRIBUTE_TEXT)->value.text, 16, "%s", text);
}

static int add_cast(sketch *draft, int x, shape size) {
  static const char *const modes[] = {"nearest-even", "nearest-away", "toward-zero",
                                      "up",           "down",         "odd"};
  int result = sketch_tensor(draft, sketch_format(draft, false), size);
  sketch_node(draft, "cast", x, NONE, result);
  if (sketch_random(draft, 2))
    add_text(draft, "round", any_of(draft, modes, sizeof modes));
  vary_node(draft, false);
  return result;
}

static int add_activation(sketch *draft, int x, shape size) {
  static const char *const ops[] = {"exp",   "log",  "tanh", "sigmoid", "erf",
                                    "rsqrt", "silu", "gelu", "relu"};
  const char *op = any_of(draft, ops, sizeof ops);
  int result = sketch_tensor(draft, &draft->tensors[x].format, size);
  sketch_node(draft, op, x, NONE, result);
  if (strcmp(op, "gelu") == 0 && sketch_random(draft, 2))
    add_text(draft, "approximate", "tanh");
  return result;
}

/* Each of these may saturate. */
static int add_arithmetic(sketch *draft, int x, int y, shape size) {
  static const char *const ops[] = {"add", "sub", "mul", "div", "neg"};
  int64_t op = sketch_random(draft, 5);
  int result = sketch_tensor(draft, &draft->tensors[x].format, size);
  sketch_node(draft, ops[op], x, op < 4 ? y : NONE, result);
  return result;
}

void write_cast(sketch *draft, int64_t size) {
  shape full = random_shape(draft, size);
  add_cast(draft, sketch_tensor(draft, sketch_format(draft, false), full), full);
}

void write_arithmetic(sketch *draft, int64_t size) {
  const lp_format *format = sketch_format(draft, false);
  shape full = random_shape(draft, size);
  int x = sketch_tensor(draft, format, full);
  add_arithmetic(draft, x, sketch_tensor(draft, format, broadcast_from(draft, full)), full);
  vary_node(draft, format->kind == LP_FLOAT);
}

/* Operators without a gradient, which may saturate too. */
static int add_algebra(sketch *draft, int x, int y, shape size) {
  const lp_format *format = &draft->tensors[x].format;
  int64_t op = sketch_random(draft, 2 + (format->kind == LP_FLOAT));
  int result = sketch_tensor(draft, format, size);
  sketch_node(draft, op == 0 ? "fma" : op == 1 ? "abs" : "sqrt", x, op == 0 ? y : NONE, result);
  if (op == 0)
    sketch_operand(draft, x);
  return result;
}

static void add_stochastic_cast(sketch *draft, int x, shape size) {
  const lp_format *target;
  do
    target = sketch_format(draft, true);
  while (!target->has_zero);
  int random = sketch_tensor(draft, format_named(sketch_random(draft, 2) ? "u32" : "u8"), size);
  sketch_node(draft, "stochastic_cast", x, random, sketch_tensor(draft, target, size));
}

void write_pointwise(sketch *draft, int64_t size) {
  static const lp_format truth = {.name = "bool", .kind = LP_BOOL, .bits = 8};
  static const char *const comparisons[] = {"eq", "ne", "lt", "le", "gt", "ge"};
  const int64_t kind = sketch_random(draft, 8);
  const lp_format *format = sketch_format(draft, kind > 3);
  shape full = random_shape(draft, size);
  int x = sketch_tensor(draft, format, full),
      y = sketch_tensor(draft, format, broadcast_from(draft, full));
  if (kind == 0) {
    add_algebra(draft, x, y, full);
    vary_node(draft, false);
  } else if (kind == 1) {
    sketch_node(draft, any_of(draft, comparisons, sizeof comparisons), x, y,
                sketch_tensor(draft, &truth, full));
  } else if (kind == 2) {
    const char *op = sketch_random(draft, 2) ? "minimum" : "maximum";
    sketch_node(draft, op, x, y, sketch_tensor(draft, format, full));
  } else if (kind == 3) {
    int condition = sketch_tensor(draft, &truth, full);
    for (int64_t i = sketch_size(draft, condition) - 1; i >= 0; i--)
      sketch_set_code(draft, condition, i, sketch_random(draft, 2));
    sketch_node(draft, "where", condition, x, sketch_tensor(draft, format, full));
    sketch_operand(draft, y);
  } else if (kind == 4) {
    add_stochastic_cast(draft, x, full);
  } else {
    add_activation(draft, x, full);
    if (sketch_random(draft, 2))
      sketch_gradients(draft);
  }
}

/* Over some of the axes, or of those that are not empty. */
static void add_reduction(sketch *draft, const char *op, const lp_format *format,
                          const lp_format *target, int64_t size) {
  const bool needs_terms = strstr(op, "max");
  shape full = random_shape(draft, size), reduced = {0};
  lp_attribute axes = {0};
  for (int axis = 0; axis < full.rank; axis++)
    if (sketch_random(draft, 2) && (full.lengths[axis] || !needs_terms))
      axes.value.integers[axes.count++] = axis;
    else
      reduced.lengths[reduced.rank++] = full.lengths[axis];
  int x = sketch_tensor(draft, format, full), result = sketch_tensor(draft, target, reduced);
  sketch_node(draft, op, x, NONE, result);
  lp_attribute *attribute = sketch_attribute(draft, "axes", LP_ATTRIBUTE_INTEGERS);
  attribute->count = axes.count;
  attribute->value = axes.value;
}

void write_reduction(sketch *draft, int64_t size) {
  const lp_format *format = sketch_format(draft, false);
  bool averages = format->kind == LP_FLOAT && sketch_random(draft, 2);
  add_reduction(draft, averages ? "mean" : "sum", format, format, size);
  vary_node(draft, format->kind == LP_FLOAT);
}

void write_maximum(sketch *draft, int64_t size) {
  const lp_format *format = sketch_format(draft, false);
  bool places = sketch_random(draft, 2);
  add_reduction(draft, places ? "argmax" : "max", format, places ? format_named("i64") : format,
                size);
}

/* Of rank 1 or more. */
static shape random_array(sketch *draft, int64_t size) {
  shape full = random_shape(draft, size);
  return full.rank ? full : (shape){1, {size}};
}

void write_rows(sketch *draft, int64_t size) {
  static const char *const ops[] = {"softmax", "log_softmax", "rms_norm", "layer_norm"};
  const int64_t op = sketch_random(draft, 4);
  const lp_format *format = sketch_format(draft, true);
  const shape full = random_array(draft, size);
  const int64_t axis = sketch_random(draft, full.rank);
  const shape vector = {1, {full.lengths[axis]}};
  int x = sketch_tensor(draft, format, full);
  sketch_node(draft, ops[op], x, NONE, sketch_tensor(draft, format, full));
  for (int64_t i = 1; i < op; i++)
    sketch_operand(draft, sketch_random(draft, 3) ? sketch_tensor(draft, format, vector) : NONE);
  sketch_integer(draft, "axis", axis);
  if (sketch_random(draft, 2))
    sketch_gradients(draft);
}

static const char *const quantized_formats[] = {"e4m3fn", "e5m2fnuz", "e3m2", "e2m1", "i8", "i4"};
static const char *const scale_formats[] = {"e8m0", "f32", "e4m3fn", "bf16"};
static const int64_t block_lengths[] = {1, 3, 16, 32, 128, 1000, LARGE};

static const lp_format *any_format(sketch *draft, const char *const *names, size_t bytes) {
  return format_named(any_of(draft, names, bytes));
}

/* Adds a block along the last `count` axes, and gives the shape of its scales. */
static shape add_block(sketch *draft, const char *name, shape full, int count) {
  lp_attribute *block = sketch_attribute(draft, name, LP_ATTRIBUTE_INTEGERS);
  for (int axis = full.rank - count; axis < full.rank; axis++) {
    int64_t length = block->value.integers[block->count++] = block_lengths[sketch_random(draft, 7)];
    full.lengths[axis] = (full.lengths[axis] + length - 1) / length;
  }
  return full;
}

void write_quantization(sketch *draft, int64_t size) {
  static const char *const sources[] = {"f32", "bf16", "f16"};
  const shape full = random_array(draft, size);
  int x = sketch_tensor(draft, any_format(draft, sources, sizeof sources), full);
  int values =
      sketch_tensor(draft, any_format(draft, quantized_formats, sizeof quantized_formats), full);
  const bool quantizes = sketch_random(draft, 4);
  sketch_node(draft, quantizes ? "quantize" : "dequantize", quantizes ? x : values, NONE,
              quantizes ? values : x);
  shape blocks =
      add_block(draft, "block", full, full.rank > 1 ? 1 + (int)sketch_random(draft, 2) : 1);
  int scales = sketch_tensor(draft, any_format(draft, scale_formats, sizeof scale_formats), blocks);
  if (quantizes)
    draft->nodes[0].results[draft->nodes[0].result_count++] = scales;
  else
    sketch_operand(draft, scales);
  sketch_operand(draft, NONE);
}

typedef struct product_size {
  int64_t rows, columns, depth;
} product_size;

static product_size random_product(sketch *draft, int64_t size) {
  static const int64_t lengths[] = {1, 2, 7, 16, 33, 70, 300, 1030};
  product_size sides;
  do {
    sides.rows = lengths[sketch_random(draft, 8)];
    sides.columns = lengths[sketch_random(draft, 8)];
    sides.depth = lengths[sketch_random(draft, 8)];
  } while (sides.rows * sides.columns * sides.depth > 32 * size);
  return sides;
}

static void add_gemm(sketch *draft, const shape *factors, shape result) {
  const lp_format *format = sketch_format(draft, false), *target;
  do
    target = sketch_format(draft, false);
  while ((target->kind == LP_FLOAT) != (format->kind == LP_FLOAT));
  int x = sketch_tensor(draft, format, factors[0]), y = sketch_tensor(draft, format, factors[1]);
  sketch_node(draft, "gemm", x, y, sketch_tensor(draft, target, result));
  sketch_operand(draft, sketch_tensor(draft, target, broadcast_from(draft, result)));
  sketch_attribute(draft, "alpha", LP_ATTRIBUTE_REAL)->value.real = -3;
  sketch_attribute(draft, "beta", LP_ATTRIBUTE_REAL)->value.real = (double)sketch_random(draft, 3);
}

static void add_scaled_matmul(sketch *draft, const shape *factors, shape result) {
  sketch_node(draft, "scaled_matmul", NONE, NONE,
              sketch_tensor(draft, sketch_format(draft, true), result));
  draft->nodes[0].operand_count = 0;
  for (int i = 0; i < 2; i++)
    sketch_operand(
        draft, sketch_tensor(draft, any_format(draft, quantized_formats, sizeof quantized_formats),
                             factors[i]));
  for (int i = 0; i < 2; i++) {
    shape blocks = add_block(draft, i ? "y_block" : "x_block", factors[i], 2);
    sketch_operand(
        draft,
        sketch_tensor(draft, any_format(draft, scale_formats, sizeof scale_formats), blocks));
  }
  sketch_operand(draft,
                 sketch_tensor(draft, format_named("bf16"), (shape){1, {result.lengths[1]}}));
  sketch_operand(draft, sketch_tensor(draft, format_named("f32"), (shape){0}));
  sketch_operand(draft, NONE);
}

void write_scaled_product(sketch *draft, int64_t size) {
  const product_size sides = random_product(draft, size);
  const shape factors[] = {{2, {sides.rows, sides.depth}}, {2, {sides.depth, sides.columns}}};
  (sketch_random(draft, 2) ? add_gemm : add_scaled_matmul)(draft, factors,
                                                           (shape){2, {sides.rows, sides.columns}});
  vary_node(draft, false);
}

void write_product(sketch *draft, int64_t size) {
  const product_size sides = random_product(draft, size);
  const int64_t rows = sides.rows, columns = sides.columns, depth = sides.depth;
  int64_t batch = 1 + size / (rows * columns + (rows + columns) * depth) / 2;
  const lp_format *format = sketch_format(draft, false);
  bool floats = format->kind == LP_FLOAT;
  int x = sketch_tensor(draft, format, (shape){3, {batch, rows, depth}});
  int y = sketch_tensor(draft, format,
                        (shape){3, {sketch_random(draft, 2) ? batch : 1, depth, columns}});
  const lp_format *wide = format_named(floats ? "f32" : "i32");
  sketch_node(draft, "matmul", x, y,
              sketch_tensor(draft, sketch_random(draft, 2) ? wide : format,
                            (shape){3, {batch, rows, columns}}));
  vary_node(draft, floats);
}

/* Arithmetic on the latest value and an earlier one, broken by casts and activations. */
void write_chain(sketch *draft, int64_t size) {
  shape full = random_shape(draft, size);
  int latest = sketch_tensor(draft, sketch_format(draft, false), full), earlier = latest;
  for (int64_t left = 2 + sketch_random(draft, 19); left > 0; left--) {
    int64_t choice = sketch_random(draft, 6);
    if (choice == 0) {
      latest = earlier = add_cast(draft, latest, full);
      continue;
    }
    if (choice == 2 && draft->tensors[latest].format.kind == LP_FLOAT) {
      latest = add_activation(draft, latest, full);
      continue;
    }
    if (choice == 1)
      earlier = sketch_tensor(draft, &draft->tensors[latest].format, broadcast_from(draft, full));
    int result = (choice == 3 ? add_algebra : add_arithmetic)(draft, latest, earlier, full);
    vary_node(draft, false);
    earlier = latest;
    latest = result;
  }
  if (sketch_random(draft, 4) == 0)
    sketch_node(draft, "sum", latest, NONE,
                sketch_tensor(draft, &draft->tensors[latest].format, (shape){0}));
}
