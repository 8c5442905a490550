/* Findings: failures that look like one fault, shown as one. */
#ifndef LPRUN_RUNNER_REPORTS_FINDINGS_H
#define LPRUN_RUNNER_REPORTS_FINDINGS_H

#include "commands/contest.h"

/* What the failures of one back end and one kind must share to be one finding: their cause, or
 * else their operator and message, less its numbers. The caller frees it. */
char *lp_finding_title(const lp_case *described, const lp_outcome *failure);

/* The kind of failure and then that title, which together name a finding. The caller frees it. */
char *lp_finding_name(const lp_case *described, const lp_outcome *failure);

/* Prints a back end's failures that are not known: each in full if they are few, and otherwise one
 * of each finding. */
void lp_findings_print(FILE *out, const lp_contest *contest, const lp_entrant *entrant);

#endif
