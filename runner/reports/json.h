/* The --json report. */
#ifndef LPRUN_RUNNER_REPORTS_JSON_H
#define LPRUN_RUNNER_REPORTS_JSON_H

#include "commands/contest.h"

json_t *lp_json_report(const lp_contest *contest);

/* Takes over `value`. Keys are sorted, so that the order in which jobs end changes no file. */
bool lp_json_write(json_t *value, const char *path);

#endif
