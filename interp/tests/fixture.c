/* Builds programs. It addresses elements bit by bit, so that it also checks the reference's views.
 */
#include "fixture.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const lp_format *format_named(const char *name) {
  const lp_format *format = lp_format_find(name);
  assert_non_null(format);
  return format;
}

/* Returns how many positions the tensor needs. */
static int64_t lay_out(lp_tensor *tensor, bool scatters) {
  int turn = scatters && tensor->rank ? random_below(tensor->rank) : 0;
  int64_t extent = 1;
  for (int i = tensor->rank - 1; i >= 0; i--) {
    int axis = (i + turn) % tensor->rank;
    int64_t length = lp_max(tensor->shape[axis], 1), stride = extent;
    stride += scatters && random_below(3) == 0;
    bool is_reversed = scatters && random_below(4) == 0;
    tensor->strides[axis] = is_reversed ? -stride : stride;
    tensor->offset += is_reversed ? stride * (length - 1) : 0;
    extent = stride * length;
  }
  return extent;
}

int fixture_tensor(fixture *f, const lp_format *format, shape dimensions) {
  int index = f->program.tensor_count++;
  f->program.buffer_count++;
  assert_true(index < FIXTURE_CAPACITY);
  lp_tensor *tensor = &f->tensors[index];
  *tensor = (lp_tensor){.format = *format, .buffer = index, .rank = dimensions.rank};
  memcpy(tensor->shape, dimensions.lengths, sizeof tensor->shape);
  uint64_t size = (lay_out(tensor, f->scatters) * format->bits + 7) / 8;
  f->buffers[index] = (lp_buffer){.data = calloc(size, 1), .size = size, .flags = LP_BUFFER_READ};
  f->canonical[index] = calloc(size, 1);
  return index;
}

int fixture_constant(fixture *f, const char *format, shape dimensions, const double *values) {
  int tensor = fixture_tensor(f, format_named(format), dimensions);
  for (int64_t i = 0; i < fixture_count(f, tensor); i++)
    fixture_set(f, tensor, i, values[i]);
  return tensor;
}

int fixture_scalar(fixture *f, double value) {
  return fixture_constant(f, "f32", (shape){0}, &value);
}

void fixture_free(fixture *f) {
  for (int i = 0; i < f->program.buffer_count; i++) {
    free(f->buffers[i].data);
    free(f->canonical[i]);
  }
}

/* ---- Nodes ---- */

static lp_attribute *add_attribute(fixture *f, const char *name, lp_attribute_type type) {
  lp_attribute *attribute = &f->attributes[f->program.attribute_count++];
  *attribute = (lp_attribute){.type = type, .count = 1};
  snprintf(attribute->name, sizeof attribute->name, "%s", name);
  return attribute;
}

void fixture_integers(fixture *f, const char *name, shape values) {
  lp_attribute *attribute = add_attribute(f, name, LP_ATTRIBUTE_INTEGERS);
  attribute->count = values.rank;
  memcpy(attribute->value.integers, values.lengths, sizeof values.lengths);
}

void fixture_real(fixture *f, const char *name, double value) {
  add_attribute(f, name, LP_ATTRIBUTE_REAL)->value.real = value;
}

void fixture_text(fixture *f, const char *name, const char *text) {
  lp_attribute *attribute = add_attribute(f, name, LP_ATTRIBUTE_TEXT);
  snprintf(attribute->value.text, sizeof attribute->value.text, "%s", text);
}

void fixture_rounding(fixture *f, lp_rounding rounding) {
  if (rounding.mode != LP_NEAREST_EVEN)
    fixture_text(f, "round", lp_round_mode_names[rounding.mode]);
  if (rounding.saturate)
    fixture_integers(f, "saturate", SHAPE(1));
}

static shape shape_of(const lp_tensor *tensor) {
  shape dimensions = {.rank = tensor->rank};
  memcpy(dimensions.lengths, tensor->shape, sizeof tensor->shape);
  return dimensions;
}

static lp_node *add_node(fixture *f, const char *op, int x, int y, const lp_tensor *result) {
  lp_node *node = &f->nodes[f->program.node_count++];
  *node = (lp_node){.operand_count = y == NONE ? 1 : 2,
                    .result_count = 1,
                    .operands = {x, y},
                    .results = {fixture_tensor(f, &result->format, shape_of(result))},
                    .first_attribute = f->unused_attribute,
                    .attribute_count = f->program.attribute_count - f->unused_attribute,
                    .upstream = NONE};
  snprintf(node->op, sizeof node->op, "%s", op);
  f->unused_attribute = f->program.attribute_count;
  f->buffers[node->results[0]].flags = LP_BUFFER_WRITTEN;
  return node;
}

int fixture_call_on(fixture *f, const char *op, const int *operands, const lp_format *format) {
  lp_signature call = {.op = lp_operator_find(op),
                       .attributes = &f->attributes[f->unused_attribute],
                       .attribute_count = f->program.attribute_count - f->unused_attribute,
                       .result_formats = {format, f->second_format}};
  for (int i = 0; i < call.op->operand_count; i++)
    call.operands[i] = operands[i] == NONE ? NULL : &f->tensors[operands[i]];
  lp_inference inference;
  lp_signature_infer(&call, &inference);
  if (inference.validity != LP_VALID)
    fail_msg("%s: %s", op, inference.reason);
  lp_node *node = add_node(f, op, NONE, NONE, inference.results);
  node->operand_count = call.op->operand_count;
  memcpy(node->operands, operands, node->operand_count * sizeof *operands);
  if (lp_operator_result_count(call.op) > 1) {
    const lp_tensor *second = &inference.results[1];
    node->results[node->result_count++] = fixture_tensor(f, &second->format, shape_of(second));
    f->buffers[node->results[1]].flags = LP_BUFFER_WRITTEN;
  }
  return node->results[0];
}

int fixture_call(fixture *f, const char *op, int x, int y, const lp_format *format) {
  return fixture_call_on(f, op, (int[LP_MAX_OPERANDS]){x, y}, format);
}

int fixture_gradient(fixture *f, const char *op, int x, int y, int upstream, int operand) {
  lp_node *node = add_node(f, op, x, y, &f->tensors[operand ? y : x]);
  node->gradients = 1U << operand;
  node->upstream = upstream;
  return node->results[0];
}

int fixture_hide(fixture *f, int tensor) {
  f->buffers[tensor].flags = 0;
  f->tensors[tensor].offset = 0;
  lay_out(&f->tensors[tensor], false);
  return tensor;
}

/* ---- Elements ---- */

int64_t fixture_count(const fixture *f, int tensor) { return lp_tensor_count(&f->tensors[tensor]); }

static int64_t first_bit(const lp_tensor *tensor, int64_t index) {
  int64_t position = tensor->offset;
  for (int axis = tensor->rank - 1; axis >= 0; index /= tensor->shape[axis--])
    position += index % tensor->shape[axis] * tensor->strides[axis];
  return position * tensor->format.bits;
}

/* Widths are whole bytes, or else even. */
static int piece_width(const lp_tensor *tensor) { return tensor->format.bits % 8 ? 2 : 8; }

static uint64_t read_bits(const lp_tensor *tensor, const uint8_t *bytes, int64_t index) {
  uint64_t code = 0;
  int width = piece_width(tensor);
  for (int64_t i = 0, at = first_bit(tensor, index); i < tensor->format.bits; i += width)
    code |= (uint64_t)(bytes[(at + i) / 8] >> (at + i) % 8 & ((1 << width) - 1)) << i;
  return code;
}

uint64_t fixture_code(const fixture *f, int tensor, int64_t index) {
  return read_bits(&f->tensors[tensor], f->buffers[tensor].data, index);
}

uint64_t fixture_canonical(const fixture *f, int tensor, int64_t index) {
  return read_bits(&f->tensors[tensor], f->canonical[tensor], index);
}

double fixture_value(const fixture *f, int tensor, int64_t index) {
  return oracle_decode(&f->tensors[tensor].format, fixture_code(f, tensor, index));
}

void fixture_set_code(fixture *f, int tensor, int64_t index, uint64_t code) {
  const lp_tensor *layout = &f->tensors[tensor];
  uint8_t *bytes = f->buffers[tensor].data;
  int width = piece_width(layout), mask = (1 << width) - 1;
  for (int64_t i = 0, at = first_bit(layout, index); i < layout->format.bits; i += width) {
    uint8_t *byte = &bytes[(at + i) / 8];
    *byte = (*byte & ~(mask << (at + i) % 8)) | (code >> i & mask) << (at + i) % 8;
  }
}

void fixture_set(fixture *f, int tensor, int64_t index, double value) {
  fixture_set_code(f, tensor, index, oracle_encode(&f->tensors[tensor].format, value));
}

uint64_t code_after(const lp_format *format, uint64_t code, int64_t steps) {
  if (!lp_format_is_float(format))
    return (code + steps) & lp_format_mask(format);
  bool has_infinity = lp_format_has_infinity(format);
  uint64_t top = lp_format_overflow(format, !has_infinity);
  uint64_t bottom = has_infinity ? top | lp_format_sign_bit(format) : lp_format_least(format);
  int64_t ordinal =
      lp_format_ordinal(format, code) + (isnan(oracle_decode(format, code)) ? 0 : steps);
  bool exists =
      ordinal >= lp_format_ordinal(format, bottom) && ordinal <= lp_format_ordinal(format, top);
  return exists && !isnan(oracle_decode(format, code)) ? lp_format_from_ordinal(format, ordinal)
                                                       : code;
}

/* ---- Judging ---- */

lp_profile *profile_of(const char *departures) {
  if (!departures)
    return NULL;
  char text[512], message[256];
  snprintf(text, sizeof text, "{'format': 1, 'departures': [{%s}]}", departures);
  for (char *quote = text; (quote = strchr(quote, '\''));)
    *quote = '"';
  lp_profile *profile = lp_profile_parse(text, message, sizeof message);
  if (!profile)
    fail_msg("%s: %s", text, message);
  return profile;
}

lp_judgement fixture_judge_unchecked(fixture *f, const char *departures, bool is_plain) {
  lp_buffer copies[FIXTURE_CAPACITY];
  for (int i = 0; i < f->program.buffer_count; i++) {
    copies[i] = f->buffers[i];
    copies[i].data = memcpy(f->canonical[i], f->buffers[i].data, f->buffers[i].size);
  }
  f->program.nodes = f->nodes;
  f->program.tensors = f->tensors;
  f->program.attributes = f->attributes;
  f->program.buffers = copies;
  lp_profile *profile = profile_of(departures);
  lp_judgement judgement;
  lp_reference_judge(&(lp_request){.program = &f->program,
                                   .profile = profile,
                                   .poison = f->poison,
                                   .audit_seed = f->audit_seed++,
                                   .is_plain = is_plain},
                     &judgement);
  lp_profile_free(profile);
  f->program.buffers = f->buffers;
  return judgement;
}

static void fail_on(const fixture *f, const char *departures, const char *fault) {
  for (int i = 0; i < f->program.node_count; i++) {
    const lp_node *node = &f->nodes[i];
    print_error("%s (gradients %u) of %s, %" PRId64 " into %s\n", node->op, node->gradients,
                f->tensors[node->operands[0]].format.name, fixture_count(f, node->results[0]),
                f->tensors[node->results[0]].format.name);
  }
  fail_msg("under %s: %s", departures ? departures : "strict", fault);
}

lp_judgement fixture_judge(fixture *f, const char *departures, bool is_plain) {
  lp_judgement judgement = fixture_judge_unchecked(f, departures, is_plain);
  if (judgement.audit_failure[0])
    fail_on(f, departures, judgement.audit_failure);
  return judgement;
}

static void summarize(const fixture *f, const lp_judgement *judgement, char *text, size_t size) {
  uint64_t hash = 0;
  for (int i = 0; i < f->program.buffer_count; i++)
    for (uint64_t at = 0; at < f->buffers[i].size; at++)
      hash = hash * 0x100000001b3 + ((const uint8_t *)f->canonical[i])[at];
  int length = snprintf(text, size,
                        "values %" PRIx64 ", canonical %d, others %d, undetermined %" PRId64
                        ", wrong %" PRId64,
                        hash, judgement->is_canonical, judgement->has_other_values,
                        judgement->undetermined, judgement->wrong);
  for (int i = 0; i < judgement->example_count; i++)
    length += snprintf(text + length, size - length, " at %" PRId64, judgement->examples[i].index);
}

lp_judgement fixture_judge_both_ways(fixture *f, const char *departures) {
  char summaries[2][200], fault[512];
  lp_judgement judgement;
  for (int is_plain = 0; is_plain < 2; is_plain++) {
    judgement = fixture_judge(f, departures, is_plain);
    summarize(f, &judgement, summaries[is_plain], sizeof summaries[0]);
  }
  snprintf(fault, sizeof fault, "fast: %s; plain: %s", summaries[0], summaries[1]);
  if (strcmp(summaries[0], summaries[1]) != 0)
    fail_on(f, departures, fault);
  return judgement;
}

void fixture_adopt_canonical(fixture *f, int tensor) {
  memcpy(f->buffers[tensor].data, f->canonical[tensor], f->buffers[tensor].size);
}
