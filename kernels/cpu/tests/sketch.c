/* Builds seeded programs, and runs them on the plug-in through its ABI. */
#include "sketch.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FLOAT(name, bits, exponent, fraction, specials, bias)                                      \
  {                                                                                                \
    name, LP_FLOAT, bits, exponent, fraction, (bits)-1 - (exponent) - (fraction),                  \
        LP_SPECIALS_##specials, 1, 1, bias, 0                                                      \
  }
#define INTEGER(title, sort, width)                                                                \
  { .name = {title}, .kind = (sort), .bits = (width) }

enum { FLOAT_FORMATS = 12, NUMBER_FORMATS = 22 };

static const lp_format formats[] = {
    FLOAT("f64", 64, 11, 52, IEEE, 1023),
    FLOAT("f32", 32, 8, 23, IEEE, 127),
    FLOAT("tf32", 32, 8, 10, IEEE, 127),
    FLOAT("bf16", 16, 8, 7, IEEE, 127),
    FLOAT("f16", 16, 5, 10, IEEE, 15),
    FLOAT("e5m2", 8, 5, 2, IEEE, 15),
    FLOAT("e3m4", 8, 3, 4, IEEE, 3),
    FLOAT("e4m3fn", 8, 4, 3, FN, 7),
    FLOAT("e5m2fnuz", 8, 5, 2, FNUZ, 16),
    FLOAT("e3m2", 6, 3, 2, NONE, 3),
    FLOAT("e2m1", 4, 2, 1, NONE, 1),
    {"e8m0", LP_FLOAT, 8, 8, 0, 0, LP_SPECIALS_FN, 0, 0, 127, 0},
    INTEGER("i4", LP_SIGNED, 4),
    INTEGER("i8", LP_SIGNED, 8),
    INTEGER("i16", LP_SIGNED, 16),
    INTEGER("i32", LP_SIGNED, 32),
    INTEGER("i64", LP_SIGNED, 64),
    INTEGER("u4", LP_UNSIGNED, 4),
    INTEGER("u8", LP_UNSIGNED, 8),
    INTEGER("u16", LP_UNSIGNED, 16),
    INTEGER("u32", LP_UNSIGNED, 32),
    INTEGER("u64", LP_UNSIGNED, 64),
};

void sketch_start(sketch *draft, uint64_t seed) {
  *draft = (sketch){.seed = seed};
  draft->program =
      (lp_program){draft->nodes, draft->tensors, draft->buffers, draft->attributes, 0, 0, 0, 0};
}

void sketch_free(sketch *draft) {
  for (int i = 0; i < draft->program.buffer_count; i++)
    free(draft->buffers[i].data);
}

/* SplitMix64. */
static uint64_t random_bits(sketch *draft) {
  uint64_t bits = draft->seed += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

int64_t sketch_random(sketch *draft, int64_t limit) {
  return (int64_t)(random_bits(draft) % (uint64_t)limit);
}

const lp_format *format_named(const char *name) {
  for (int i = 0; i < NUMBER_FORMATS; i++)
    if (strcmp(formats[i].name, name) == 0)
      return &formats[i];
  abort();
}

const lp_format *sketch_format(sketch *draft, bool floats_only) {
  return &formats[sketch_random(draft, floats_only ? FLOAT_FORMATS : NUMBER_FORMATS)];
}

int64_t sketch_size(const sketch *draft, int tensor) {
  int64_t size = 1;
  for (int axis = 0; axis < draft->tensors[tensor].rank; axis++)
    size *= draft->tensors[tensor].shape[axis];
  return size;
}

/* The bytes that hold an element, and its place within them. */
typedef struct window {
  uint8_t *bytes;
  size_t size;
  int shift;
  uint64_t bits, mask;
} window;

static window window_at(const sketch *draft, int tensor, int64_t index) {
  const lp_tensor *view = &draft->tensors[tensor];
  int64_t position = view->offset, width = view->format.bits;
  for (int axis = view->rank - 1; axis >= 0; index /= view->shape[axis--])
    position += index % view->shape[axis] * view->strides[axis];
  window found = {.bytes = (uint8_t *)draft->buffers[view->buffer].data + position * width / 8,
                  .shift = (int)(position * width % 8)};
  found.size = (found.shift + width + 7) / 8;
  found.mask = UINT64_MAX >> (64 - width) << found.shift;
  memcpy(&found.bits, found.bytes, found.size);
  return found;
}

uint64_t sketch_code(const sketch *draft, int tensor, int64_t index) {
  window at = window_at(draft, tensor, index);
  return (at.bits & at.mask) >> at.shift;
}

void sketch_set_code(sketch *draft, int tensor, int64_t index, uint64_t code) {
  window at = window_at(draft, tensor, index);
  at.bits = (at.bits & ~at.mask) | (code << at.shift & at.mask);
  memcpy(at.bytes, &at.bits, at.size);
}

/* Returns the number of positions that the buffer needs. */
static int64_t lay_out(sketch *draft, lp_tensor *tensor) {
  int order[LP_MAX_RANK] = {0};
  bool shuffles = draft->scrambles && sketch_random(draft, 2);
  for (int i = 0; i < tensor->rank; i++) {
    int other = shuffles ? (int)sketch_random(draft, i + 1) : i;
    order[i] = order[other];
    order[other] = tensor->rank - 1 - i;
  }
  int64_t span = 1, start = draft->scrambles ? sketch_random(draft, 4) : 0;
  tensor->offset = start;
  for (int i = 0; i < tensor->rank; i++) {
    int64_t quirk = draft->scrambles ? sketch_random(draft, 8) : -1;
    int64_t stride = span + (quirk == 0), length = tensor->shape[order[i]];
    int64_t reach = length ? (length - 1) * stride : 0;
    tensor->strides[order[i]] = quirk == 1 ? -stride : stride;
    tensor->offset += quirk == 1 ? reach : 0;
    span += reach;
  }
  return start + span;
}

static void moderate(sketch *draft, int tensor) {
  const lp_format *format = &draft->tensors[tensor].format;
  int shift = format->fraction_bits + format->padding_bits;
  uint64_t field = ((UINT64_C(1) << format->exponent_bits) - 1) << shift;
  for (int64_t i = 0, size = sketch_size(draft, tensor); i < size; i++) {
    uint64_t exponent = format->bias - sketch_random(draft, 2);
    sketch_set_code(draft, tensor, i, (random_bits(draft) & ~field) | exponent << shift);
  }
}

int sketch_tensor(sketch *draft, const lp_format *format, shape size) {
  int index = draft->program.tensor_count++;
  lp_tensor *tensor = &draft->tensors[index];
  *tensor = (lp_tensor){*format, draft->program.buffer_count++, size.rank, 0, {0}, {0}};
  memcpy(tensor->shape, size.lengths, sizeof tensor->shape);
  lp_buffer *buffer = &draft->buffers[tensor->buffer];
  *buffer = (lp_buffer){.size = (lay_out(draft, tensor) * format->bits + 7) / 8,
                        .flags = LP_BUFFER_READ | LP_BUFFER_WRITTEN};
  if (posix_memalign(&buffer->data, 64, buffer->size) != 0)
    abort();
  for (uint64_t i = 0; i < buffer->size; i++)
    ((uint8_t *)buffer->data)[i] = (uint8_t)random_bits(draft);
  if (draft->moderates && format->kind == LP_FLOAT)
    moderate(draft, index);
  return index;
}

int sketch_view(sketch *draft, int tensor) {
  draft->tensors[draft->program.tensor_count] = draft->tensors[tensor];
  return draft->program.tensor_count++;
}

void sketch_hide(sketch *draft, int tensor) {
  lp_buffer *buffer = &draft->buffers[draft->tensors[tensor].buffer];
  free(buffer->data);
  *buffer = (lp_buffer){.size = buffer->size};
}

void sketch_node(sketch *draft, const char *op, int x, int y, int result) {
  lp_node *node = &draft->nodes[draft->program.node_count++];
  *node = (lp_node){.operand_count = y == LP_NO_TENSOR ? 1 : 2,
                    .result_count = 1,
                    .operands = {x, y},
                    .results = {result},
                    .first_attribute = draft->program.attribute_count,
                    .upstream = LP_NO_TENSOR};
  snprintf(node->op, sizeof node->op, "%s", op);
}

void sketch_operand(sketch *draft, int tensor) {
  lp_node *node = &draft->nodes[draft->program.node_count - 1];
  node->operands[node->operand_count++] = tensor;
}

lp_attribute *sketch_attribute(sketch *draft, const char *name, lp_attribute_type type) {
  lp_attribute *attribute = &draft->attributes[draft->program.attribute_count++];
  *attribute = (lp_attribute){.type = type};
  snprintf(attribute->name, sizeof attribute->name, "%s", name);
  draft->nodes[draft->program.node_count - 1].attribute_count++;
  return attribute;
}

void sketch_integer(sketch *draft, const char *name, int64_t value) {
  lp_attribute *attribute = sketch_attribute(draft, name, LP_ATTRIBUTE_INTEGERS);
  attribute->value.integers[attribute->count++] = value;
}

void sketch_gradients(sketch *draft) {
  lp_node *node = &draft->nodes[draft->program.node_count - 1];
  node->upstream = node->results[0];
  node->result_count = 0;
  for (int i = 0; i < node->operand_count; i++) {
    if (node->operands[i] == LP_NO_TENSOR)
      continue;
    const lp_tensor *operand = &draft->tensors[node->operands[i]];
    shape size = {.rank = operand->rank};
    memcpy(size.lengths, operand->shape, sizeof size.lengths);
    node->results[node->result_count++] = sketch_tensor(draft, &operand->format, size);
    node->gradients |= 1U << i;
  }
}

static bool is_nan(const lp_format *format, uint64_t code) {
  uint64_t all_ones = (UINT64_C(1) << (format->exponent_bits + format->fraction_bits)) - 1;
  uint64_t magnitude = code >> format->padding_bits & all_ones;
  if (format->specials == LP_SPECIALS_IEEE)
    return magnitude > all_ones >> format->fraction_bits << format->fraction_bits;
  return format->specials == LP_SPECIALS_FN && magnitude == all_ones;
}

int64_t sketch_difference(const sketch *a, int a_tensor, const sketch *b, int b_tensor) {
  const lp_format *format = &a->tensors[a_tensor].format;
  for (int64_t i = 0, size = sketch_size(a, a_tensor); i < size; i++) {
    uint64_t first = sketch_code(a, a_tensor, i), second = sketch_code(b, b_tensor, i);
    if (first != second && !(is_nan(format, first) && is_nan(format, second)))
      return i;
  }
  return -1;
}

const lp_backend *plugin_load(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  if (!library) {
    fprintf(stderr, "%s\n", dlerror());
    abort();
  }
  return ((const lp_backend *(*)(void))dlsym(library, "lp_backend_entry"))();
}

lp_status sketch_run(const sketch *draft, const lp_backend *plugin, lp_session *session,
                     int threads) {
  lp_call call = {
      .size = sizeof call, .threads = threads, .session = session, .program = &draft->program};
  lp_status status = plugin->prepare(&call);
  if (status == LP_DONE)
    status = plugin->run(&call);
  plugin->release(&call);
  return status;
}
