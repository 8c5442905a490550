/* Weighs a back end's reply, and has the reference judge its results. */
#include "trial.h"

#include "causes/causes.h"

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

static void add_errors(lp_histogram *total, const lp_histogram *part) {
  for (int is_wrong = 0; is_wrong < 2; is_wrong++)
    for (int bin = 0; bin < LP_ERROR_BINS; bin++)
      total->counts[is_wrong][bin] += part->counts[is_wrong][bin];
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
    lp_trial_report_wrong_values(trial, span, &request, &judgement);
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
