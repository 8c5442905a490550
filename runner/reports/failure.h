/* One failure in full: the call, the proof, and the command that repeats it. */
#ifndef LPRUN_RUNNER_REPORTS_FAILURE_H
#define LPRUN_RUNNER_REPORTS_FAILURE_H

#include "commands/options.h"
#include "execution/outcome.h"

void lp_failure_print(FILE *out, const lp_options *options, const lp_target *target,
                      const lp_case *described, const lp_outcome *outcome);

/* What stands between its heading and the command. */
void lp_failure_print_account(FILE *out, const lp_case *described, const lp_outcome *outcome);
/* The command alone, with no line break. */
void lp_failure_print_repeat(FILE *out, const lp_options *options, const lp_target *target,
                             const lp_case *described);

/* Its reason, cause and first wrong elements alone. */
void lp_failure_print_proof(FILE *out, const lp_outcome *outcome);

#endif
