/* Judges a case again, on a certificate's evidence in the place of a back end. */
#include "certificate.h"

#include "exchange/tour.h"

static void judge_call(lp_trial *trial, lp_span span, const json_t *call) {
  int node = span.first + span.count - 1;
  bool is_invalid = trial->described->notes[node].demand == LP_MUST_REFUSE;
  if (json_is_false(call)) {
    lp_trial_judge(trial, span,
                   &(lp_step){.status = LP_INVALID, .message = "the evidence says so"});
  } else if (json_is_array(call) && lp_evidence_deliver(trial, span, call)) {
    lp_trial_judge(trial, span, &(lp_step){.status = LP_DONE});
  } else if (json_is_string(call) && !is_invalid) {
    lp_trial_judge(trial, span, NULL);
    json_t *canonical = lp_evidence_of_canonical(trial, span);
    if (!json_equal(call, canonical))
      lp_outcome_fail(trial->outcome, LP_KIND_WRONG_VALUE, node,
                      "its digest is not that of the right results");
    json_decref(canonical);
  } else {
    lp_outcome_fail(trial->outcome, call ? LP_KIND_MALFORMED : LP_KIND_MISSING, node,
                    "the evidence has no answer that fits this call");
    trial->is_stopped = true;
  }
}

bool lp_retrial_judge(const lp_job *job, lp_assignment assigned) {
  const json_t *calls = json_object_get(job->target->stand_in_context, assigned.described->id);
  lp_tour tour = {{assigned.described, assigned.outcome, job->target->profile, .key = {0}},
                  .run = 0};
  lp_arena_release_slots(job->arena);
  lp_tour_begin(&tour, job->arena, job->seed);
  size_t count = 0;
  while (lp_tour_next(&tour))
    judge_call(&tour.trial, tour.span, json_array_get(calls, count++));
  if (assigned.outcome->verdict == LP_PASSED && count != json_array_size(calls))
    lp_outcome_fail(assigned.outcome, LP_KIND_MALFORMED, -1, "the evidence has too many calls");
  return !tour.trial.is_broken;
}
