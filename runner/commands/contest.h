/* What the commands that run cases share: a corpus, its back ends and their outcomes. */
#ifndef LPRUN_RUNNER_COMMANDS_CONTEST_H
#define LPRUN_RUNNER_COMMANDS_CONTEST_H

#include "execution/schedule.h"
#include "options.h"

typedef struct lp_entrant {
  lp_target target;
  lp_process process;
  lp_outcome *outcomes; /* by case */
  bool is_reference;    /* which has no worker, and enters only a benchmark */
  bool is_optional;     /* nobody asked for it by name */
} lp_entrant;

typedef struct lp_contest {
  lp_options *options;
  lp_corpus corpus;
  lp_schedule schedule;
  lp_entrant *entrants; /* an stb_ds array */
} lp_contest;

/* Each says why it fails. After either, lp_contest_close is due. */
bool lp_contest_load(lp_contest *contest, lp_options *options);
/* Opens the back ends that were named, or the default ones. */
bool lp_contest_enter_backends(lp_contest *contest);
void lp_contest_close(lp_contest *contest);

/* A back end that was asked for and skipped every case, or NULL. The check says so. */
const lp_entrant *lp_contest_find_unjudged(const lp_contest *contest);
bool lp_contest_check_judged(const lp_contest *contest);

/* Empties the reports, so that none speaks for a run that breaks off. lp_contest_load does too. */
bool lp_reports_withdraw(const lp_options *options);

/* A whole run, on the back ends that `enter` adds. Returns the exit status. */
int lp_run_contest(lp_options *options, bool (*enter)(lp_contest *contest, void *context),
                   void *context);

lp_outcome *lp_outcomes_new(const lp_corpus *corpus);
void lp_outcomes_free(lp_outcome *outcomes, const lp_corpus *corpus);

#endif
