/* Runs single cases that lprun writes itself, as Lua text, on one long-lived worker. */
#ifndef LPRUN_RUNNER_DIAGNOSIS_LAB_H
#define LPRUN_RUNNER_DIAGNOSIS_LAB_H

#include "commands/options.h"
#include "execution/schedule.h"

typedef struct lp_lab {
  const lp_options *options;
  lp_target target;
  lp_process process;
  lp_arena arena;
} lp_lab;

/* Each says why it fails. After lp_lab_open, lp_lab_close is due. */
bool lp_lab_open(lp_lab *lab, const lp_options *options, const char *spec);
void lp_lab_close(lp_lab *lab);

/* Runs a case once, and keeps the back end's results in the outcome. */
bool lp_lab_observe(lp_lab *lab, const lp_case *described, lp_outcome *outcome);
/* Runs a case as `lprun PATH` does, so that a failure is confirmed in a fresh worker. */
bool lp_lab_judge(lp_lab *lab, const lp_case *described, lp_outcome *outcome);

/* Loads a file whose one test runs `body`, into a corpus that starts out zeroed. */
bool lp_lab_load_body(lp_corpus *corpus, const char *name, const char *keys, const char *body);

/* A result as the back end returned it in lp_lab_observe. Its data is NULL if it returned none. */
lp_view lp_lab_result(const lp_case *described, const lp_outcome *outcome, int tensor);

#endif
