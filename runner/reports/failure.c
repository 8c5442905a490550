/* Words a failure. */
#include "failure.h"

#include "execution/schedule.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_HISTORY = 8, SHOWN_OTHERS = 3 };

static void print_integers(FILE *out, const int64_t *integers, int count) {
  for (int i = 0; i < count; i++)
    fprintf(out, "%s%" PRId64, i ? "," : "", integers[i]);
}

static void print_tensor(FILE *out, const char *separator, const lp_tensor *tensor) {
  fprintf(out, "%s%s %s", separator, tensor->format.name, lp_shape_text(tensor).text);
  if (!lp_tensor_is_contiguous(tensor)) {
    fputs(" strides ", out);
    print_integers(out, tensor->strides, tensor->rank);
  }
  if (tensor->offset)
    fprintf(out, " offset %" PRId64, tensor->offset);
}

static void print_attribute(FILE *out, const lp_attribute *attribute) {
  fprintf(out, ", %s=", attribute->name);
  switch (attribute->type) {
  case LP_ATTRIBUTE_INTEGERS:
    print_integers(out, attribute->value.integers, attribute->count);
    break;
  case LP_ATTRIBUTE_REAL: fprintf(out, "%.17g", attribute->value.real); break;
  case LP_ATTRIBUTE_TEXT: fputs(attribute->value.text, out); break;
  default: fputs(attribute->value.format.name, out);
  }
}

static void print_node(FILE *out, const lp_case *described, int index) {
  const lp_node *node = &described->nodes[index];
  char *path = lp_clean_text(described->path, SIZE_MAX);
  fprintf(out, "  node %d of %td%s, at %s:%d\n    %s%s", index + 1, arrlen(described->nodes),
          described->is_fused ? ", fused" : "", path, described->notes[index].line,
          node->gradients ? "gradient of " : "", node->op);
  free(path);
  for (int i = 0; i < node->operand_count; i++)
    if (node->operands[i] != LP_NO_TENSOR) {
      const char *name = lp_operator_find(node->op)->operands[i].name;
      fprintf(out, "%s%s", i ? ", " : "(", name ? name : "");
      print_tensor(out, name ? "=" : "", &described->tensors[node->operands[i]]);
    }
  for (int i = 0; i < node->attribute_count; i++)
    print_attribute(out, &described->attributes[node->first_attribute + i]);
  fputc(')', out);
  for (int i = 0; i < node->result_count && described->notes[index].demand != LP_MUST_REFUSE; i++)
    print_tensor(out, i ? ", " : " -> ", &described->tensors[node->results[i]]);
  fputc('\n', out);
}

static const char *field(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static void print_code(FILE *out, const char *before, const json_t *code) {
  fprintf(out, "%s%s (%s)", before, field(code, "value"), field(code, "bits"));
}

static void print_example(FILE *out, const json_t *example) {
  size_t i;
  const json_t *operand;
  fprintf(out, "  at %s", field(example, "at"));
  json_array_foreach(json_object_get(example, "operands"), i, operand) {
    print_code(out, i ? ", " : "\n    operands ", operand);
  }
  fprintf(out, "\n    exact    %s", field(example, "exact"));
  if (field(example, "rule"))
    fprintf(out, ", from %s", field(example, "rule"));
  fprintf(out, "\n    allowed  %s", field(example, "allowed"));
  print_code(out, "\n    result   ", json_object_get(example, "result"));
  fputc('\n', out);
}

static void print_history(FILE *out, const json_t *history) {
  size_t count = json_array_size(history);
  fprintf(
      out,
      "  It passed when run again in a fresh worker, so it depends on history or on chance.\n%s",
      count ? "  That worker's cases before it, or in the same batch, include:\n" : "");
  for (size_t i = 0; i < count && i < SHOWN_HISTORY; i++)
    fprintf(out, "    %s\n", json_string_value(json_array_get(history, i)));
  if (count > SHOWN_HISTORY)
    fprintf(out, "    and %zu more, which --json lists\n", count - SHOWN_HISTORY);
}

/* Quotes a word as a shell needs it. What a terminal should not get goes as $'\xNN'. */
static void print_word(FILE *out, const char *text) {
  static const char safe[] =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.+-/:=,@";
  char *clean = lp_clean_text(text, SIZE_MAX);
  bool is_clean = strcmp(clean, text) == 0;
  free(clean);
  const char *quote = text[strspn(text, safe)] || !*text ? "'" : "";
  fprintf(out, "%s%s", is_clean ? "" : "$", quote);
  for (; *text; text++)
    if (!is_clean && !strchr(safe, *text))
      fprintf(out, "\\x%02x", (unsigned char)*text);
    else if (*text == '\'')
      fputs("'\\''", out);
    else
      fputc(*text, out);
  fputs(quote, out);
}

static void print_argument(FILE *out, const char *option, const char *text) {
  if (!text)
    return;
  fprintf(out, " %s%s", option, *option ? " " : "");
  print_word(out, text);
}

void lp_failure_print_repeat(FILE *out, const lp_options *options, const lp_target *target,
                             const lp_case *described) {
  print_word(out, options->program);
  print_argument(out, "", options->imported ? "import" : described->path);
  LP_EACH(argument, options->imported) { print_argument(out, "", *argument); }
  print_argument(out, "--filter", described->id);
  print_argument(out, "--backend", options->imported ? NULL : target->spec);
  print_argument(out, "--tier", described->tier == LP_TIER_FULL ? "full" : NULL);
  print_argument(out, "--profile", options->defaults.profile);
  print_argument(out, "--worker-wrapper", options->defaults.wrapper);
  print_argument(out, "--baseline", options->baseline);
  print_argument(out, "--known-failures", options->known);
  if (options->defaults.timeout)
    fprintf(out, " --timeout %g", options->defaults.timeout);
  if (options->has_jobs && lp_case_is_large(described)) /* a small one gets one thread */
    fprintf(out, " --jobs %d", options->jobs);
  if (options->seed)
    fprintf(out, " --seed %" PRIu64, options->seed);
}

static void print_others(FILE *out, const lp_outcome *outcome) {
  for (ptrdiff_t i = 0; i < arrlen(outcome->others) && i < SHOWN_OTHERS; i++) {
    const lp_outcome *other = &outcome->others[i];
    fprintf(out, "  also%s", other->known ? ", as is known" : "");
    if (other->node >= 0)
      fprintf(out, ", in node %d", other->node + 1);
    fprintf(out, ": %s: %s\n", other->kind, other->reason);
  }
}

void lp_failure_print_proof(FILE *out, const lp_outcome *outcome) {
  fprintf(out, "  %s\n", outcome->reason);
  if (outcome->cause)
    fprintf(out, "  cause: %s\n", outcome->cause);
  size_t i;
  const json_t *example;
  json_array_foreach(outcome->examples, i, example) { print_example(out, example); }
}

void lp_failure_print_account(FILE *out, const lp_case *described, const lp_outcome *outcome) {
  if (outcome->node >= 0)
    print_node(out, described, outcome->node);
  lp_failure_print_proof(out, outcome);
  if (outcome->history)
    print_history(out, outcome->history);
  print_others(out, outcome);
}

void lp_failure_print(FILE *out, const lp_options *options, const lp_target *target,
                      const lp_case *described, const lp_outcome *outcome) {
  fprintf(out, "\nFAILED %s on %s: %s\n", described->id, target->label, outcome->kind);
  lp_failure_print_account(out, described, outcome);
  fputs("  repeat: ", out);
  lp_failure_print_repeat(out, options, target, described);
  fputc('\n', out);
}
