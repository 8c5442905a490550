/* Weighs a back end's reply, and has the reference judge its results. */
#include "trial.h"

#include "causes/causes.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Of one call's results, and of those that are kept from the calls before it. */
enum { MOST_KEPT_BYTES = 64 << 20 };

/* Returns whether there are results to judge. */
static bool weigh_reply(lp_trial *trial, lp_span span, const lp_step *reply) {
  lp_outcome *outcome = trial->outcome;
  int node = span.first + span.count - 1;
  lp_demand demand = trial->described->notes[node].demand;
  int32_t status = reply->status;
  char message[LP_MESSAGE_SIZE + 1] = "";
  if (status != LP_DONE)
    memcpy(message, reply->message, LP_MESSAGE_SIZE);

  if (status == LP_DONE) {
    if (demand == LP_MUST_REFUSE)
      lp_outcome_fail(outcome, LP_KIND_ACCEPTED, node, "it should have refused this call");
  } else if (status == LP_UNSUPPORTED || (status == LP_INVALID && demand == LP_CONTROL)) {
    lp_outcome_skip(outcome, node, message);
  } else if (status != LP_INVALID) {
    lp_outcome_fail(outcome, LP_KIND_ERROR, node, "%s", *message ? message : "it gave no reason");
    trial->is_stopped = true;
  } else if (demand == LP_MUST_RUN) {
    lp_outcome_fail(outcome, LP_KIND_REFUSED, node, "%s", *message ? message : "it gave no reason");
  }
  if (reply->changed_later)
    lp_outcome_fail(outcome, LP_KIND_OUT_OF_BOUNDS, node,
                    "its results changed after the call had returned");
  if (reply->changed_mode)
    lp_outcome_fail(outcome, LP_KIND_CHANGED_MODE, node,
                    "it left the thread rounding another way, or flushing subnormals");
  return status == LP_DONE && demand != LP_MUST_REFUSE;
}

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

static void add_errors(lp_histogram *total, const lp_histogram *part) {
  for (int is_wrong = 0; is_wrong < 2; is_wrong++)
    for (int bin = 0; bin < LP_ERROR_BINS; bin++)
      total->counts[is_wrong][bin] += part->counts[is_wrong][bin];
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

static void report_wrong_values(lp_trial *trial, lp_span span, const lp_request *request,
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

static void read_watched_code(lp_trial *trial, lp_span span) {
  lp_place place = trial->watched;
  if (place.index < 0 || place.node < span.first || place.node >= span.first + span.count)
    return;
  const lp_case *described = trial->described;
  const lp_tensor *tensor = &described->tensors[described->nodes[place.node].results[place.result]];
  lp_view view = lp_view_of(tensor, trial->buffers[tensor->buffer].data);
  trial->is_watched_poison = lp_view_code_at(&view, lp_view_position(&view, place.index)) ==
                             (lp_trial_poison(trial) & lp_format_mask(view.format));
}

static void keep_results(lp_trial *trial, lp_span span) {
  void ***copies = &trial->outcome->delivered;
  size_t bytes = 0;
  LP_EACH(use, span.uses) {
    bytes += use->written == LP_NO_TENSOR ? 0 : trial->buffers[use->buffer].size;
  }
  while (!*copies || arrlen(*copies) < arrlen(trial->described->storages))
    arrput(*copies, NULL);
  size_t earlier = 0;
  for (ptrdiff_t buffer = arrlen(*copies) - 1; buffer >= 0; buffer--) {
    earlier += (*copies)[buffer] ? trial->buffers[buffer].size : 0;
    if (earlier > MOST_KEPT_BYTES) {
      free((*copies)[buffer]);
      (*copies)[buffer] = NULL;
    }
  }
  LP_EACH(use, span.uses) {
    const lp_buffer *buffer = &trial->buffers[use->buffer];
    if (!(use->flags & LP_BUFFER_WRITTEN))
      continue;
    free((*copies)[use->buffer]);
    (*copies)[use->buffer] = bytes <= MOST_KEPT_BYTES
                                 ? memcpy(malloc(buffer->size + 1), buffer->data, buffer->size)
                                 : NULL;
  }
}

static lp_hash hash_results(const lp_trial *trial, lp_span span) {
  lp_hash hash = {0};
  LP_EACH(use, span.uses) {
    if (use->flags & LP_BUFFER_WRITTEN)
      lp_hash_extend(&hash, lp_hash_tensor(&trial->described->tensors[use->written],
                                           trial->buffers[use->buffer].data));
  }
  return hash;
}

static bool declares_nondeterminism(const lp_trial *trial, const lp_program *program) {
  for (int i = 0; trial->profile && i < program->node_count; i++) {
    lp_plan plan;
    lp_plan_build(&plan, program, &program->nodes[i], 0, NULL, trial->profile);
    if (plan.arithmetic.departures & LP_NONDETERMINISTIC)
      return true;
  }
  return false;
}

static void ask_reference(lp_trial *trial, lp_span span, bool has_results) {
  const lp_case *described = trial->described;
  lp_outcome *outcome = trial->outcome;
  lp_program program = lp_trial_program(trial, span);
  LP_EACH(use, span.uses) {
    const lp_slot *slot = &trial->slots[use->buffer];
    trial->buffers[use->buffer].flags = has_results ? use->flags : 0;
    trial->sources[use->buffer] = slot->snapshot;
    /* Whatever a declined call left in the gaps goes. Old values have been found unchanged. */
    if (slot->laid_outside && !slot->has_values && !has_results)
      lp_fill_memory(slot->buffer.data, trial->poison, slot->buffer.size);
  }
  lp_hash outputs = {0};
  if (has_results) {
    read_watched_code(trial, span);
    if (trial->keeps_results)
      keep_results(trial, span);
    outputs = hash_results(trial, span);
    lp_hash_extend(&outcome->outputs, outputs);
    if (declares_nondeterminism(trial, &program))
      lp_hash_extend(&outcome->varying_nodes, (lp_hash){span.first, 0});
    else
      lp_hash_extend(&outcome->stable_outputs, outputs);
  }

  const bool keeps_evidence = has_results && outcome->evidence;
  lp_delivered delivered = {.trial = trial, .span = span};
  lp_judgement judgement;
  lp_request request = {&program,
                        trial->sources,
                        trial->profile,
                        lp_trial_poison(trial),
                        .audit_seed = trial->key.low + span.first * trial->key.high,
                        .most_verdicts = trial->keeps_results ? LP_MOST_EXPLAINED_ELEMENTS : 0,
                        .before_replacing = keeps_evidence ? lp_delivered_copy : NULL,
                        .context = &delivered};
  if (trial->is_surveyed && has_results)
    request.survey = calloc(1, sizeof *request.survey);
  lp_reference_judge(&request, &judgement);
  if (judgement.audit_failure[0]) {
    lp_fail("the reference failed its own audit in %s, node %d: %s. This is a fault in lprun, "
            "so no verdict is given.",
            described->id, span.first + judgement.node + 1, judgement.audit_failure);
    trial->is_broken = trial->is_stopped = true;
  } else if (judgement.wrong) {
    report_wrong_values(trial, span, &request, &judgement);
  }
  free(judgement.verdicts);
  if (keeps_evidence)
    json_array_append_new(outcome->evidence, judgement.has_other_values
                                                 ? lp_evidence_of_outputs(&delivered)
                                                 : lp_evidence_of_canonical(trial, span));
  lp_delivered_free(&delivered);
  if (described->notes[span.first].demand != LP_CONTROL) {
    outcome->judged += judgement.judged;
    outcome->undetermined += judgement.undetermined;
    if (request.survey)
      add_errors(&outcome->errors, &request.survey->errors);
  }
  free(request.survey);
  lp_hash_extend(&outcome->reference,
                 has_results && judgement.is_canonical ? outputs : hash_results(trial, span));
}

void lp_trial_judge(lp_trial *trial, lp_span span, const lp_step *reply) {
  bool is_valid = trial->described->notes[span.first].demand != LP_MUST_REFUSE;
  bool has_results = reply && weigh_reply(trial, span, reply);
  if (reply && !has_results && trial->outcome->evidence)
    json_array_append_new(trial->outcome->evidence, json_false());
  if (reply && !trial->is_stopped)
    lp_trial_inspect_memory(trial, span, reply->status);
  if (is_valid && !trial->is_stopped)
    ask_reference(trial, span, has_results);

  LP_EACH(use, span.uses) {
    lp_slot *slot = &trial->slots[use->buffer];
    if (use->written == LP_NO_TENSOR)
      continue;
    lp_slot_forget(slot);
    slot->has_values |= is_valid;
    if (slot->has_values && use->flags)
      lp_slot_seal(slot);
  }
  lp_trial_check_expectations(trial, span.first + span.count);
}
