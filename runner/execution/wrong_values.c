/* Gives a failure its account of wrong values: how many, where, a few examples and a cause. */
#include "trial.h"

#include "causes/causes.h"
#include "text.h"

#include <inttypes.h>
#include <string.h>

static json_t *code_to_json(const lp_format *format, uint64_t code) {
  return json_pack("{s:s, s:s}", "value", lp_value_text(format, code).text, "bits",
                   lp_bits_text(format, code).text);
}

static json_t *example_to_json(const lp_tensor *result, const lp_example *example) {
  json_t *operands = json_array();
  for (int i = 0; i < example->operand_count; i++)
    json_array_append_new(operands,
                          code_to_json(example->operands[i].format, example->operands[i].code));
  const char *rule = example->derivation.rule;
  return json_pack("{s:s, s:o, s:s, s:s*, s:s, s:o}", "at",
                   lp_index_text(result, example->index).text, "operands", operands, "exact",
                   example->derivation.exact, "rule", *rule ? rule : NULL, "allowed",
                   lp_allowed_text(&example->allowed).text, "result",
                   code_to_json(&result->format, example->code));
}

/* A digit for each cell: 0 if none of its elements is wrong, 1 for up to an eighth of them, 2 for
 * up to half, 3 for more, and 4 for all. */
static json_t *map_to_json(const lp_tensor *result, const lp_map *map) {
  json_t *cells = json_array();
  for (int row = 0; row < map->rows.cells; row++) {
    char digits[LP_MAP_COLUMNS];
    for (int column = 0; column < map->columns.cells; column++) {
      int64_t wrong = map->wrong[row][column];
      int64_t all = lp_map_cell_length(map->rows, row) * lp_map_cell_length(map->columns, column);
      digits[column] =
          (char)('0' + (wrong > 0) + (wrong > all / 8) + (wrong > all / 2) + (wrong == all));
    }
    json_array_append_new(cells, json_stringn(digits, map->columns.cells));
  }
  return json_pack("{s:s, s:I, s:I, s:I, s:I, s:o}", "shape", lp_shape_text(result).text, "rows",
                   (json_int_t)map->rows.length, "columns", (json_int_t)map->columns.length,
                   "row_span", (json_int_t)map->rows.span, "column_span",
                   (json_int_t)map->columns.span, "cells", cells);
}

/* Whether a place in an input may stand for a value, so that "only at the end" would mislead. */
static bool has_ordered_inputs(const lp_case *described) {
  LP_EACH(fill, described->fills) {
    if (lp_generator_count(&fill->generator, &fill->region.format) > 1)
      return true;
  }
  return false;
}

/* A failure that holds the poison may yet turn out to be of another kind. */
static bool has_plain_wrong_value(const lp_outcome *outcome) {
  const lp_outcome *failure;
  for (int i = 0; (failure = lp_outcome_failure(outcome, i)); i++)
    if (failure->examples && failure->poisoned.index < 0)
      return true;
  return false;
}

void lp_trial_report_wrong_values(lp_trial *trial, lp_span span, const lp_request *request,
                                  const lp_judgement *judgement) {
  lp_outcome *outcome = trial->outcome;
  int index = span.first + judgement->node;
  const lp_node *node = &trial->described->nodes[index];
  const lp_tensor *result = &trial->described->tensors[node->results[judgement->result]];
  char which[32] = "";
  if (node->result_count > 1)
    snprintf(which, sizeof which, " of result %d", judgement->result + 1);
  if (judgement->first_poisoned < 0 && has_plain_wrong_value(outcome))
    return;
  lp_outcome *failure = lp_outcome_fail(
      outcome, LP_KIND_WRONG_VALUE, index, "%" PRId64 " of %" PRId64 " elements%s %s wrong",
      judgement->wrong, lp_tensor_count(result), which, judgement->wrong == 1 ? "is" : "are");
  failure->poisoned = (lp_place){index, judgement->result, judgement->first_poisoned};
  failure->first_wrong = (lp_place){index, judgement->result, judgement->examples[0].index};
  if (outcome->delivered && outcome->delivered[result->buffer]) {
    lp_text cause = lp_cause_find(&(lp_evidence){request, judgement, outcome->delivered,
                                                 has_ordered_inputs(trial->described)});
    failure->cause = cause.text[0] ? strdup(cause.text) : NULL;
  }
  failure->map = request->survey ? map_to_json(result, &request->survey->map) : NULL;
  failure->examples = json_array();
  for (int i = 0; i < judgement->example_count; i++)
    json_array_append_new(failure->examples, example_to_json(result, &judgement->examples[i]));
}
