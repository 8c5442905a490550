/* lprun lock: runs the reference alone, and pins what it gives. */
#include "contest.h"

#include "reports/lock.h"

int lp_command_lock(lp_options *options) {
  lp_contest contest;
  bool ok = lp_contest_load(&contest, options);
  lp_outcome *outcomes = lp_outcomes_new(&contest.corpus);
  ok = ok && lp_schedule_run(&contest.schedule, NULL, &(lp_process){0}, outcomes) &&
       lp_lock_update(&contest.corpus, outcomes);
  lp_outcomes_free(outcomes, &contest.corpus);
  lp_contest_close(&contest);
  return ok ? LP_EXIT_PASSED : LP_EXIT_BROKEN;
}
