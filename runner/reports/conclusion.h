/* A run as a whole, for the reports that must agree with its exit status. */
#ifndef LPRUN_RUNNER_REPORTS_CONCLUSION_H
#define LPRUN_RUNNER_REPORTS_CONCLUSION_H

#include "commands/contest.h"

typedef struct lp_conclusion {
  int status;         /* an LP_EXIT_... */
  const char *flaw;   /* a sentence on what fails the run besides its cases, or NULL */
  const char *remark; /* lines on the suite, or NULL */
} lp_conclusion;

/* The --junit and --html reports. Each says why it fails. */
bool lp_junit_write(const lp_contest *contest, lp_conclusion conclusion, const char *path);
bool lp_html_write(const lp_contest *contest, lp_conclusion conclusion, const char *path);

#endif
