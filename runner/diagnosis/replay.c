/* A trial without a back end, one node at a time. */
#include "replay.h"

#include "execution/schedule.h"

bool lp_replay(const lp_case *described, uint64_t seed, lp_replay_visitor *visit, void *context) {
  lp_arena arena;
  if (!lp_case_open_arena(described, &arena))
    return false;
  lp_case unfused = *described;
  unfused.is_fused = false;
  lp_outcome outcome = {0};
  lp_trial trial = {&unfused, &outcome, .poison = LP_POISON, .watched.index = -1};
  lp_arena_release_slots(&arena);
  lp_trial_begin(&trial, &arena, seed);
  for (lp_span span; trial.wave++, lp_trial_next_span(&trial, &span); arrfree(span.uses)) {
    visit(context, trial.buffers, span.first);
    lp_trial_prepare(&trial, span);
    lp_trial_judge(&trial, span, NULL);
  }
  if (!trial.is_broken)
    visit(context, trial.buffers, trial.next_node);
  lp_trial_end(&trial);
  lp_outcome_clear(&outcome);
  lp_arena_close(&arena);
  return !trial.is_broken;
}
