/* Puts returned tensors where a back end would have written them, and has them judged as usual. */
#include "replies.h"

#include "mapping.h"
#include "tour.h"

#include <stdlib.h>
#include <string.h>

/* What came back for one storage of a call. */
typedef struct delivery {
  const lp_use *use;
  lp_stored stored;
  bool is_whole; /* the storage, and not the result's elements alone */
} delivery;

typedef struct call {
  lp_tour *tour;
  const lp_replies *replies;
  lp_step reply;
  delivery *deliveries; /* an stb_ds array */
} call;

static bool fail(const call *self, const char *kind, const char *name, const char *why) {
  lp_span span = self->tour->span;
  lp_outcome_fail(self->tour->trial.outcome, kind, span.first + span.count - 1, "%s: %s: %s",
                  self->replies->name, name, why);
  return false;
}

/* ---- Reading ---- */

static bool read_status(call *self) {
  static const char *const words[] = {
      [LP_UNSUPPORTED] = "unsupported", [LP_INVALID] = "invalid", [LP_FAILED] = "failed"};
  lp_text name = lp_tour_call_name(self->tour);
  if (self->replies->fault_kind)
    return fail(self, self->replies->fault_kind, name.text, self->replies->fault.text);
  const json_t *note = json_object_get(self->replies->file.metadata, name.text);
  if (!note)
    return true;
  const char *text = json_is_string(note) ? json_string_value(note) : "";
  size_t length = strcspn(text, ":");
  for (int status = LP_UNSUPPORTED; status <= LP_FAILED; status++)
    if (strlen(words[status]) == length && strncmp(text, words[status], length) == 0) {
      self->reply.status = status;
      snprintf(self->reply.message, LP_MESSAGE_SIZE, "%s",
               text + length + strspn(text + length, ": "));
      return true;
    }
  return fail(self, LP_KIND_MALFORMED, name.text,
              "its note must begin with \"unsupported:\", \"invalid:\" or \"failed:\"");
}

static bool has(const call *self, const char *name) {
  return json_object_get(self->replies->file.tensors, name);
}

static bool take(call *self, const lp_use *use, const char *name, lp_tensor form, bool is_whole) {
  delivery got = {use, .is_whole = is_whole};
  const lp_tensor *shaped = &got.stored.shaped;
  lp_text why_not;
  if (!lp_safetensors_get(&self->replies->file, name, &got.stored, &why_not))
    return fail(self, LP_KIND_MALFORMED, name, why_not.text);
  if (!lp_format_equal(&shaped->format, &form.format) || shaped->rank != form.rank ||
      memcmp(shaped->shape, form.shape, sizeof form.shape) != 0) {
    char *why = lp_print("it is %s %s, and should be %s %s", lp_safetensors_dtype(&shaped->format),
                         lp_shape_text(shaped).text, lp_safetensors_dtype(&form.format),
                         lp_shape_text(&form).text);
    fail(self, LP_KIND_MALFORMED, name, why);
    free(why);
    return false;
  }
  arrput(self->deliveries, got);
  return true;
}

static bool read_storage(call *self, const lp_use *use) {
  const lp_tour *tour = self->tour;
  lp_text storage = lp_tour_storage_name(tour, use);
  bool has_storage = has(self, storage.text);
  if (use->flags & LP_BUFFER_WRITTEN && self->reply.status == LP_DONE) {
    lp_text result = lp_tour_result_name(tour, use);
    bool has_result = has(self, result.text);
    if (!has_storage && !has_result)
      return fail(self, LP_KIND_MISSING, result.text, "no such tensor, and no note on the call");
    if (has_storage && has_result && strcmp(storage.text, result.text) != 0)
      return fail(self, LP_KIND_MALFORMED, result.text, "its whole storage came back too");
    /* An invalid call has no right shape, and whatever answers it has accepted it. */
    if (tour->trial.described->notes[tour->span.first].demand == LP_MUST_REFUSE)
      return true;
    if (!has_storage)
      return take(self, use, result.text,
                  lp_stored_form(&tour->trial.described->tensors[use->written]), false);
  }
  return !has_storage || take(self, use, storage.text, lp_tour_storage_form(tour, use), true);
}

/* ---- Delivering ---- */

static void deliver_storage(const lp_trial *trial, const delivery *got) {
  uint8_t *data = trial->buffers[got->use->buffer].data;
  int last_bits = (int)(trial->described->storages[got->use->buffer].bits % 8);
  size_t size = got->stored.size - (last_bits != 0);
  lp_mapping_copy(data, got->stored.data, size);
  if (last_bits) { /* the spare bits may not be as they were at export, and are nobody's fault */
    uint8_t spare = 0xff << last_bits;
    data[size] = (data[size] & spare) | (got->stored.data[size] & ~spare);
  }
}

typedef struct destination {
  const lp_trial *trial;
  const lp_tensor *result;
} destination;

static void deliver_piece(void *context, size_t at, const uint8_t *piece, size_t size) {
  const destination *to = context;
  void *aligned = memcpy(malloc(size), piece, size);
  lp_trial_unpack_result(to->trial, to->result, at, aligned, size);
  free(aligned);
}

static void deliver_elements(const lp_trial *trial, const delivery *got) {
  lp_mapping_read(got->stored.data, got->stored.size, deliver_piece,
                  &(destination){trial, &trial->described->tensors[got->use->written]});
}

/* A call that has no usable reply fails, and the reference goes on alone. */
static void judge_call(lp_tour *tour, const lp_replies *replies) {
  call self = {tour, replies, .reply.status = LP_DONE};
  bool is_usable = read_status(&self);
  LP_EACH(use, tour->span.uses) {
    is_usable = is_usable && (!use->flags || read_storage(&self, use));
  }
  LP_EACH(got, self.deliveries) {
    if (is_usable)
      (got->is_whole ? deliver_storage : deliver_elements)(&tour->trial, got);
  }
  arrfree(self.deliveries);
  lp_trial_judge(&tour->trial, tour->span, is_usable ? &self.reply : NULL);
}

/* ---- Cases ---- */

static bool judge_run(const lp_exported *exported, const lp_job *job, lp_assignment assigned,
                      int run, bool finds_causes) {
  lp_tour tour = {{assigned.described, assigned.outcome, job->target->profile,
                   .keeps_results = finds_causes, .is_surveyed = job->target->is_surveyed,
                   .keeps_evidence = job->target->keeps_evidence},
                  .run = run};
  lp_arena_release_slots(job->arena);
  lp_tour_begin(&tour, job->arena, job->seed);
  bool is_same = strcmp(tour.stamp, exported->stamp) == 0;
  tour.trial.is_stopped |= !is_same;
  while (lp_tour_next(&tour))
    judge_call(&tour, exported->replies);
  lp_outcome_drop_results(assigned.outcome);
  if (assigned.outcome->is_whole)
    is_same = strcmp(lp_hash_to_text(tour.handed_over).text, exported->handed_over) == 0;
  if (!is_same)
    return lp_fail("%s has changed since it was exported, so %s says nothing of it: import with "
                   "the cases and the lprun of that time, or export again",
                   assigned.described->id, job->target->spec);
  return !tour.trial.is_broken;
}

static bool has_wrong_values(const lp_outcome *outcome) {
  const lp_outcome *failure;
  for (int i = 0; (failure = lp_outcome_failure(outcome, i)); i++)
    if (failure->examples)
      return true;
  return false;
}

bool lp_replies_judge(const lp_exported *exported, const lp_job *job, lp_assignment assigned) {
  lp_outcome *outcome = assigned.outcome;
  lp_hash first = {0};
  for (int run = 0; run < assigned.described->repeats; run++) {
    /* Only a failure is worth the copies that naming a cause takes. */
    if (!judge_run(exported, job, assigned, run, false) ||
        (has_wrong_values(outcome) && !judge_run(exported, job, assigned, run, true)))
      return false;
    if (!lp_outcome_end_repeat(outcome, &first, run, assigned.described->repeats))
      break;
  }
  return true;
}
