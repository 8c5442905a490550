/* Spells calls as JSON. */
#include "part.h"

#include "safetensors.h"
#include "workers/backend.h"
#include "writing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static json_t *format_to_json(const lp_format *format) {
  static const char *const kinds[] = {"float", "signed", "unsigned", "bool"};
  if (!lp_format_is_float(format))
    return json_pack("{s:s, s:i}", "kind", kinds[format->kind], "bits", format->bits);
  return json_pack("{s:s, s:i, s:i, s:i, s:i, s:i, s:s, s:b, s:b}", "kind", kinds[format->kind],
                   "bits", format->bits, "exponent_bits", format->exponent_bits, "fraction_bits",
                   format->fraction_bits, "padding_bits", format->padding_bits, "bias",
                   format->bias, "specials", lp_specials_names[format->specials], "has_sign",
                   format->has_sign, "has_zero", format->has_zero);
}

/* Lists a format in the part, and returns its key there. Two cases may each define a format of one
 * name, and the later then gets a number. */
static json_t *name_format(lp_part_draft *part, const lp_format *format) {
  json_t *described = format_to_json(format), *key = json_string(format->name), *listed;
  for (int number = 2; (listed = json_object_get(part->formats, json_string_value(key))) &&
                       !json_equal(listed, described);
       number++) {
    json_decref(key);
    key = json_sprintf("%s#%d", format->name, number);
  }
  json_object_set_new(part->formats, json_string_value(key), described);
  return key;
}

static json_t *tensor_to_json(lp_part_draft *part, const lp_tour *tour, int index, bool is_result) {
  if (index == LP_NO_TENSOR)
    return json_null();
  const lp_tensor *tensor = &tour->trial.described->tensors[index];
  const lp_use *use = tour->span.uses;
  while (use->buffer != tensor->buffer)
    use++;
  return json_pack("{s:s*, s:o, s:o, s:o, s:I, s:i}", "output",
                   is_result && use->flags ? lp_tour_result_name(tour, use).text : NULL, "format",
                   name_format(part, &tensor->format), "shape",
                   lp_integers_to_json(tensor->shape, tensor->rank), "strides",
                   lp_integers_to_json(tensor->strides, tensor->rank), "offset",
                   (json_int_t)tensor->offset, "storage", (int)(use - tour->span.uses));
}

static json_t *tensors_to_json(lp_part_draft *part, const lp_tour *tour, const int32_t *tensors,
                               int count, bool are_results) {
  json_t *list = json_array();
  for (int i = 0; i < count; i++)
    json_array_append_new(list, tensor_to_json(part, tour, tensors[i], are_results));
  return list;
}

/* A program holds all of these as lists. The operator's table says which are a flag or a number. */
static json_t *integers_to_json(const lp_node *node, const lp_format *operand,
                                const lp_attribute *attribute) {
  const lp_parameter *parameter = lp_operator_find(node->op)->parameters;
  while (parameter && parameter->name && strcmp(parameter->name, attribute->name) != 0)
    parameter++;
  int64_t first = attribute->value.integers[0];
  if (!parameter || !parameter->name || parameter->type == LP_PARAMETER_INTEGERS)
    return lp_integers_to_json(attribute->value.integers, attribute->count);
  if (parameter->type == LP_PARAMETER_FLAG)
    return json_boolean(first);
  if (parameter->type == LP_PARAMETER_VALUE && operand->kind == LP_UNSIGNED && first < 0)
    return json_sprintf("%ju", (uintmax_t)first); /* past what Jansson's numbers hold */
  return json_integer(first);
}

static json_t *real_to_json(double real) {
  return isfinite(real) ? json_real(real)
                        : json_string(isnan(real) ? "nan"
                                      : real > 0  ? "inf"
                                                  : "-inf");
}

static json_t *attributes_to_json(lp_part_draft *part, const lp_case *described,
                                  const lp_node *node) {
  json_t *object = json_object();
  for (int i = 0; i < node->attribute_count; i++) {
    const lp_attribute *attribute = &described->attributes[node->first_attribute + i];
    json_t *value;
    switch (attribute->type) {
    case LP_ATTRIBUTE_INTEGERS:
      value = integers_to_json(node, &described->tensors[node->operands[0]].format, attribute);
      break;
    case LP_ATTRIBUTE_REAL: value = real_to_json(attribute->value.real); break;
    case LP_ATTRIBUTE_TEXT: value = json_string(attribute->value.text); break;
    default: value = name_format(part, &attribute->value.format);
    }
    json_object_set_new(object, attribute->name, value);
  }
  return object;
}

/* A gradient's `op` is not the call's, so that a script which knows only the call skips it. */
static json_t *node_to_json(lp_part_draft *part, const lp_tour *tour, const lp_node *node) {
  json_t *object = json_pack("{s:s}", "op", lp_node_name(node).text);
  json_object_set_new(object, "operands",
                      tensors_to_json(part, tour, node->operands, node->operand_count, false));
  json_object_set_new(object, "attributes", attributes_to_json(part, tour->trial.described, node));
  if (node->gradients) {
    json_t *asked = json_array();
    for (int i = 0; i < node->operand_count; i++)
      if (node->gradients >> i & 1)
        json_array_append_new(asked, json_integer(i));
    json_object_set_new(object, "gradients", asked);
    json_object_set_new(object, "upstream", tensor_to_json(part, tour, node->upstream, false));
  }
  json_object_set_new(object, "results",
                      tensors_to_json(part, tour, node->results, node->result_count, true));
  return object;
}

/* Only what the call reads or must leave alone is given, so a result that no call reads stays
 * here. An input is named by its content, so that calls share it. */
static json_t *storage_to_json(lp_part_draft *part, const lp_tour *tour, const lp_use *use) {
  const lp_slot *slot = &tour->trial.slots[use->buffer];
  lp_tensor form = lp_tour_storage_form(tour, use);
  bool is_given = use->flags & LP_BUFFER_READ || (use->flags && slot->laid_outside);
  lp_hash_text input = {""};
  if (is_given) {
    lp_hash hash = lp_hash_bytes(&form, sizeof form, 0);
    lp_hash_extend(&hash, lp_hash_memory(slot->buffer.data, slot->buffer.size));
    input = lp_hash_to_text(hash);
    lp_packing_add(&part->inputs, input.text, &form, slot->buffer.data);
  }
  return json_pack("{s:s*, s:s*, s:s, s:o}", "input", is_given ? input.text : NULL, "output",
                   use->flags ? lp_tour_storage_name(tour, use).text : NULL, "dtype",
                   lp_safetensors_dtype(&form.format), "shape",
                   lp_integers_to_json(form.shape, form.rank));
}

void lp_part_add_call(lp_part_draft *part, const lp_tour *tour) {
  const lp_case *described = tour->trial.described;
  json_t *nodes = json_array(), *storages = json_array();
  if (!part->formats)
    part->formats = json_object();
  for (int i = 0; i < tour->span.count; i++)
    json_array_append_new(nodes, node_to_json(part, tour, &described->nodes[tour->span.first + i]));
  LP_EACH(use, tour->span.uses) {
    json_array_append_new(storages, storage_to_json(part, tour, use));
  }
  json_t *call = json_pack("{s:s, s:s, s:o, s:o}", "name", lp_tour_call_name(tour).text, "case",
                           described->id, "nodes", nodes, "storages", storages);
  arrput(part->calls, json_dumps(call, JSON_COMPACT));
  json_decref(call);
}

/* A line for each call, so that grep finds a case. */
bool lp_part_write(const lp_part_draft *part, const char *programs_path, const char *inputs_path) {
  char *text;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  fprintf(out, "{\"format\": %d,\n\"formats\": ", LP_EXPORT_FORMAT);
  json_dumpf(part->formats, out, JSON_SORT_KEYS);
  fputs(",\n\"calls\": [", out);
  LP_EACH(call, part->calls) { fprintf(out, "%s\n%s", call > part->calls ? "," : "", *call); }
  fputs("\n]}\n", out);
  fclose(out);
  bool ok =
      lp_write_text(programs_path, text) &&
      lp_packing_write(&part->inputs,
                       json_pack("{s:o}", "lprun_format", json_sprintf("%d", LP_EXPORT_FORMAT)),
                       inputs_path);
  free(text);
  return ok;
}

void lp_part_clear(lp_part_draft *part) {
  lp_free_strings(part->calls);
  json_decref(part->formats);
  lp_packing_clear(&part->inputs);
  *part = (lp_part_draft){.inputs = part->inputs};
}
