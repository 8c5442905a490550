/* Writes a specimen as a stand-alone Lua case. */
#include "specimen.h"

#include "literal.h"
#include "operator.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Past these, a candidate takes too long to try; a Lua function has at most 200 locals. */
enum { MOST_ELEMENTS = 1 << 22, MOST_TEXT_BYTES = 8 << 20, MOST_NAMES = 190 };

typedef struct writer {
  const lp_specimen *specimen;
  FILE *out;
  int *numbers; /* by tensor, from 1; 0 if it has no name yet */
  int count;
  bool is_too_large;
} writer;

static void write_name(const writer *to, int tensor) {
  int number = to->numbers[tensor];
  if (number <= 3)
    fputc('x' + number - 1, to->out);
  else
    fprintf(to->out, "t%d", number);
}

static void declare(writer *to, const char *before, int tensor, const char *after) {
  to->numbers[tensor] = ++to->count;
  to->is_too_large |= to->count > MOST_NAMES;
  fputs(before, to->out);
  write_name(to, tensor);
  fputs(after, to->out);
}

/* With `is_whole`, the tensor is its part's storage itself. */
static void write_values(writer *to, int tensor, const lp_tensor *shaped, bool is_whole) {
  int64_t count = lp_tensor_count(shaped);
  to->is_too_large |= count > MOST_ELEMENTS;
  if (to->is_too_large)
    return;
  lp_view storage = lp_view_at(&shaped->format, to->specimen->parts[tensor].storage, 0);
  uint64_t *codes = calloc(count + 1, sizeof *codes);
  for (int64_t i = 0; i < count; i++)
    codes[i] =
        lp_view_code_at(&storage, is_whole ? i : lp_specimen_position(to->specimen, tensor, i));
  lp_write_input(to->out, shaped, codes);
  free(codes);
}

static void write_view(const writer *to, const lp_tensor *view) {
  fputs("storage:view(", to->out);
  lp_write_integers(to->out, view->shape, view->rank);
  lp_write_layout(to->out, ", ", view, true);
  fputc(')', to->out);
}

/* As much of the storage as the node's views of it reach. */
static void write_shared_storage(writer *to, const lp_node *node) {
  const lp_specimen *specimen = to->specimen;
  int tensors[LP_MAX_OPERANDS + 2] = {node->results[0]}, holder = LP_NO_TENSOR;
  lp_tensor whole = {specimen->original->tensors[tensors[0]].format, .rank = 1, .strides = {1}};
  for (int i = lp_node_reads(node, tensors + 1); i >= 0; i--) {
    if (!specimen->parts[tensors[i]].is_aliased)
      continue;
    lp_tensor view = lp_specimen_tensor(specimen, tensors[i]);
    int64_t lowest, highest;
    lp_tensor_span(&view, &lowest, &highest);
    whole.shape[0] = lp_max(whole.shape[0], highest + 1);
    holder = i > 0 ? tensors[i] : holder;
  }
  if (holder == LP_NO_TENSOR || !specimen->parts[tensors[0]].is_aliased)
    return;
  fputs("    local storage = ", to->out);
  write_values(to, holder, &whole, true);
  fputc('\n', to->out);
}

static void write_inputs(writer *to, const lp_node *node) {
  write_shared_storage(to, node);
  int reads[LP_MAX_OPERANDS + 1], count = lp_node_reads(node, reads);
  for (int i = 0; i < count; i++) {
    bool is_shared = to->specimen->parts[reads[i]].is_aliased &&
                     to->specimen->parts[node->results[0]].is_aliased;
    if (to->numbers[reads[i]] && !is_shared)
      continue;
    lp_tensor input = lp_specimen_tensor(to->specimen, reads[i]);
    declare(to, "    local ", reads[i], " = ");
    if (is_shared)
      write_view(to, &input);
    else
      write_values(to, reads[i], &input, false);
    fputc('\n', to->out);
  }
}

static void write_attribute(FILE *out, const lp_parameter *parameter, const lp_attribute *attribute,
                            const lp_format *format) {
  if (parameter->type == LP_PARAMETER_FLAG)
    fputs("true", out);
  else if (parameter->type == LP_PARAMETER_INTEGERS)
    lp_write_integers(out, attribute->value.integers, attribute->count);
  else if (attribute->type == LP_ATTRIBUTE_TEXT)
    fprintf(out, "\"%s\"", attribute->value.text);
  else if (attribute->type == LP_ATTRIBUTE_REAL)
    lp_write_real(out, attribute->value.real);
  else if (parameter->type == LP_PARAMETER_VALUE && !format->has_sign)
    fprintf(out, "%" PRIu64, (uint64_t)attribute->value.integers[0]);
  else
    fprintf(out, "%" PRId64, attribute->value.integers[0]);
}

static void write_key(FILE *out, int *count, const char *key) {
  fprintf(out, "%s%s = ", (*count)++ ? ", " : ", { ", key);
}

static bool has_own_out(const writer *to, const lp_node *node, int result) {
  const lp_case *original = to->specimen->original;
  const lp_part *part = &to->specimen->parts[node->results[result]];
  lp_origin origin = original->storages[original->tensors[node->results[result]].buffer].origin;
  return !node->gradients && origin != LP_ORIGIN_VOID &&
         (part->is_aliased || (part->keeps_layout && origin != LP_ORIGIN_RESULT));
}

static void write_place(const writer *to, int tensor) {
  lp_tensor result = lp_specimen_tensor(to->specimen, tensor);
  if (to->specimen->parts[tensor].is_aliased) {
    write_view(to, &result);
    return;
  }
  fprintf(to->out, "lp.empty(\"%s\", ", result.format.name);
  lp_write_integers(to->out, result.shape, result.rank);
  lp_write_layout(to->out, ", ", &result, false);
  fputc(')', to->out);
}

static void write_out(const writer *to, const lp_node *node, int *key_count) {
  const char *const *names = lp_operator_find(node->op)->result_names;
  int written = 0;
  for (int i = 0; i < node->result_count; i++) {
    if (!has_own_out(to, node, i))
      continue;
    if (!written++)
      write_key(to->out, key_count, "out");
    if (names[0])
      fprintf(to->out, "%s%s = ", written == 1 ? "{ " : ", ", names[i]);
    write_place(to, node->results[i]);
  }
  fputs(written && names[0] ? " }" : "", to->out);
}

static void write_call(const writer *to, const lp_node *node) {
  const lp_signature call = lp_case_signature(to->specimen->original, node);
  const lp_operator *op = call.op;
  fprintf(to->out, "lp.%s", op->name);
  for (int i = 0; i < op->operand_count && !op->operands[i].name; i++) {
    fputs(i ? ", " : "(", to->out);
    write_name(to, node->operands[i]);
  }
  int key_count = 0;
  for (const lp_parameter *parameter = op->parameters; parameter->name; parameter++) {
    const lp_format *format = call.result_formats[parameter->result];
    const lp_attribute *attribute = lp_signature_attribute(&call, parameter->name);
    if (parameter->type == LP_PARAMETER_RESULT_FORMAT && parameter->is_required) {
      fprintf(to->out, ", \"%s\"", format->name);
    } else if (parameter->type == LP_PARAMETER_RESULT_FORMAT &&
               (op->formats || !lp_format_equal(format, &call.operands[0]->format))) {
      write_key(to->out, &key_count, parameter->name);
      fprintf(to->out, "\"%s\"", format->name);
    } else if (attribute) {
      write_key(to->out, &key_count, parameter->name);
      write_attribute(to->out, parameter, attribute, format);
    }
  }
  for (int i = 0; i < op->operand_count; i++)
    if (op->operands[i].name && call.operands[i]) {
      write_key(to->out, &key_count, op->operands[i].name);
      write_name(to, node->operands[i]);
    }
  write_out(to, node, &key_count);
  fputs(key_count ? " })" : ")", to->out);
}

static void write_gradient(const writer *to, const lp_node *node) {
  fputs("lp.grad(", to->out);
  write_call(to, node);
  for (int i = 0, count = 0; i < node->operand_count; i++)
    if (node->gradients >> i & 1) {
      fputs(count++ ? ", " : ", { ", to->out);
      write_name(to, node->operands[i]);
    }
  fputs(" }, ", to->out);
  write_name(to, node->upstream);
  fputc(')', to->out);
}

static bool is_read_later(const lp_specimen *specimen, int index, int tensor) {
  while (++index <= specimen->failed_node) {
    int reads[LP_MAX_OPERANDS + 1];
    for (int i = lp_node_reads(&specimen->original->nodes[index], reads) - 1; i >= 0; i--)
      if (specimen->keeps_node[index] && reads[i] == tensor)
        return true;
  }
  return false;
}

static void write_node(writer *to, int index) {
  const lp_node *node = &to->specimen->original->nodes[index];
  const lp_node_note *note = &to->specimen->original->notes[index];
  write_inputs(to, node);
  if (note->demand == LP_MUST_REFUSE || note->demand == LP_MAY_REFUSE) {
    fprintf(to->out, "    lp.%sfunction()\n      return ",
            note->demand == LP_MAY_REFUSE ? "may_refuse("
            : note->fault == LP_BAD_SHAPE ? "rejects(\"shape\", "
                                          : "rejects(\"attribute\", ");
    write_call(to, node);
    fputs("\n    end)\n", to->out);
    return;
  }
  /* Lists and records are checked here, and written out again as inputs of what reads them. */
  bool is_named = !node->gradients && node->result_count == 1 &&
                  is_read_later(to->specimen, index, node->results[0]);
  if (is_named)
    declare(to, "    local ", node->results[0], " = ");
  else
    fputs("    lp.check(", to->out);
  (node->gradients ? write_gradient : write_call)(to, node);
  fputs(is_named ? "\n" : ")\n", to->out);
}

static void write_own_formats(FILE *out, const lp_case *original) {
  LP_EACH(tensor, original->tensors) {
    const lp_format *format = &tensor->format;
    const lp_tensor *first = original->tensors;
    while (strcmp(first->format.name, format->name) != 0)
      first++;
    if (first == tensor && !lp_format_find(format->name))
      fprintf(out,
              "lp.format { name = \"%s\", exponent_bits = %d, fraction_bits = %d, bias = %d, "
              "specials = \"%s\", bits = %d%s%s }\n\n",
              format->name, format->exponent_bits, format->fraction_bits, format->bias,
              lp_specials_names[format->specials], format->bits,
              format->has_sign ? "" : ", has_sign = false",
              format->has_zero ? "" : ", has_zero = false");
  }
}

char *lp_specimen_to_lua(const lp_specimen *specimen) {
  char *text;
  size_t size;
  writer to = {specimen, open_memstream(&text, &size),
               calloc(arrlenu(specimen->original->tensors), sizeof(int)), .count = 0};
  fputs("local lp = require \"lp\"\n\n", to.out);
  write_own_formats(to.out, specimen->original);
  fputs("lp.test \"shrunk\" {\n", to.out);
  if (specimen->is_fused)
    fputs("  fuse = true,\n", to.out);
  if (specimen->repeats > 1)
    fprintf(to.out, "  repeats = %d,\n", specimen->repeats);
  fputs("  run = function()\n", to.out);
  for (int node = 0; node <= specimen->failed_node && !to.is_too_large; node++)
    if (specimen->keeps_node[node])
      write_node(&to, node);
  fputs("  end,\n}\n", to.out);
  fclose(to.out);
  free(to.numbers);
  if (!to.is_too_large && size <= MOST_TEXT_BYTES)
    return text;
  free(text);
  return NULL;
}
