/* Runs a corpus on one back end. Small cases go in batches, one thread to a job and several jobs at
 * once. A large case runs alone, on all threads. */
#ifndef LPRUN_RUNNER_EXECUTION_SCHEDULE_H
#define LPRUN_RUNNER_EXECUTION_SCHEDULE_H

#include "cases/corpus.h"
#include "job.h"

typedef struct lp_schedule {
  const lp_corpus *corpus;
  uint64_t seed;
  int jobs;

  /* Called for each finished case, one at a time. Returns false to start no more. */
  bool (*on_outcome)(void *context, int index, lp_outcome *outcome);
  void *context;

  lp_arena arena; /* of the first job, which also runs the large cases */
} lp_schedule;

/* The most that one case may take. */
size_t lp_usable_memory(void);
bool lp_case_is_large(const lp_case *described);
/* Opens an arena for one case. Fails, and says why, if it needs more than that. */
bool lp_case_open_arena(const lp_case *described, lp_arena *arena);
/* Returns whether it skipped the case, for needing more than `usable` bytes. */
bool lp_outcome_skip_oversize(lp_outcome *outcome, const lp_case *described, size_t usable);

bool lp_schedule_open(lp_schedule *schedule);
void lp_schedule_close(lp_schedule *schedule);

/* Fills `outcomes`, by case; those that have a verdict are only reported. `process` is the target's
 * running worker on the schedule's arena, if it has one; it is stopped afterwards. With no target,
 * the reference runs alone. */
bool lp_schedule_run(lp_schedule *schedule, const lp_target *target, lp_process *process,
                     lp_outcome *outcomes);

#endif
