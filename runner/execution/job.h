/* A job: one arena and one worker, which run batches of cases. */
#ifndef LPRUN_RUNNER_EXECUTION_JOB_H
#define LPRUN_RUNNER_EXECUTION_JOB_H

#include "trial.h"
#include "workers/backend.h"

enum { LP_MAX_BATCH = 32, LP_HISTORY = LP_MAX_BATCH + 8 };

typedef struct lp_job {
  const lp_target *target; /* NULL to run the reference alone */
  uint64_t seed;
  int threads;
  bool only_observes; /* it keeps results, and does not run a failure again */

  lp_arena *arena;
  lp_process *process;
  const char *recent[LP_HISTORY]; /* IDs of the last cases that this worker was sent, as a ring */
  size_t recent_count;

  lp_process second; /* a worker that only runs failed cases again */
  bool lacks_second;
  const char **stateful_operators; /* an stb_ds array: a failure of each has depended on history */
} lp_job;

typedef struct lp_assignment {
  const lp_case *described;
  lp_outcome *outcome;
} lp_assignment;

/* Gives each of up to LP_MAX_BATCH cases its outcome. They fit the arena together. Fails, and says
 * why, if a case is broken or no worker starts. */
bool lp_job_run(lp_job *job, const lp_assignment *cases, int count);
/* Ends its workers. */
void lp_job_close(lp_job *job);

#endif
