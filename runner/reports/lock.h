/* lprun.lock: for seed 0, the hashes of each test's programs, inputs and reference results. */
#ifndef LPRUN_RUNNER_REPORTS_LOCK_H
#define LPRUN_RUNNER_REPORTS_LOCK_H

#include "commands/contest.h"

/* Says so, before any long work, if a lock is damaged. */
bool lp_lock_check_readable(const lp_corpus *corpus);

/* Compares every test that ran whole. Names each one that drifted, and then fails. */
bool lp_lock_check(const lp_contest *contest);

/* Pins every test that ran whole, drops those that are gone, and keeps the rest. */
bool lp_lock_update(const lp_corpus *corpus, const lp_outcome *outcomes);

#endif
