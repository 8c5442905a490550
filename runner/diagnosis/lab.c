/* One back end, one arena, one case at a time. */
#include "lab.h"

#include <omp.h>
#include <stdlib.h>

enum { FIRST_ARENA_BYTES = 64 << 20 };

bool lp_lab_open(lp_lab *lab, const lp_options *options, const char *spec) {
  *lab = (lp_lab){.options = options};
  return lp_target_parse(&lab->target, spec, &options->defaults) &&
         lp_arena_open(&lab->arena, FIRST_ARENA_BYTES) &&
         lp_target_open(&lab->target, &lab->process, &lab->arena, false) &&
         (!lab->target.unavailable ||
          lp_fail("back end %s cannot run here: %s", spec, lab->target.unavailable));
}

void lp_lab_close(lp_lab *lab) {
  lp_process_stop(&lab->process, true);
  lp_arena_close(&lab->arena);
  lp_target_free(&lab->target);
}

static bool run(lp_lab *lab, const lp_case *described, lp_outcome *outcome, bool only_observes) {
  if (LP_MAILBOX_BYTES + lp_trial_slot_bytes(described) >= lab->arena.bytes) {
    lp_process_stop(&lab->process, true);
    lp_arena_close(&lab->arena);
    if (!lp_case_open_arena(described, &lab->arena))
      return false;
  }
  lp_job job = {&lab->target,
                lab->options->seed,
                lp_case_is_large(described) ? lab->options->jobs : 1,
                .only_observes = only_observes,
                .arena = &lab->arena,
                .process = &lab->process};
  omp_set_num_threads(job.threads);
  bool ran = lp_job_run(&job, &(lp_assignment){described, outcome}, 1);
  arrfree(job.stateful_operators);
  return ran;
}

bool lp_lab_observe(lp_lab *lab, const lp_case *described, lp_outcome *outcome) {
  return run(lab, described, outcome, true);
}

bool lp_lab_judge(lp_lab *lab, const lp_case *described, lp_outcome *outcome) {
  return run(lab, described, outcome, false);
}

bool lp_lab_load_body(lp_corpus *corpus, const char *name, const char *keys, const char *body) {
  char *text = lp_print("local lp = require 'lp' lp.test 'case' { %s run = function() %s\nend }",
                        keys, body);
  bool ok = lp_corpus_load_text(corpus, name, text);
  free(text);
  return ok;
}

lp_view lp_lab_result(const lp_case *described, const lp_outcome *outcome, int tensor) {
  const lp_tensor *result = &described->tensors[tensor];
  return lp_view_of(result, outcome->delivered ? outcome->delivered[result->buffer] : NULL);
}
