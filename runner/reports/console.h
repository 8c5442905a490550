/* A run as people read it: back ends, progress, failures and the closing counts. */
#ifndef LPRUN_RUNNER_REPORTS_CONSOLE_H
#define LPRUN_RUNNER_REPORTS_CONSOLE_H

#include "commands/contest.h"

typedef struct lp_console {
  const lp_options *options;
  FILE *out;
  bool shows_progress;
  double next_draw;
  size_t total, done;
  size_t counts[LP_SKIPPED + 1]; /* by verdict */
  size_t known;                  /* of the failures */
  int64_t undetermined;
  struct lp_skip_count {
    char *key;
    size_t value;
  } * skips, *announced;
} lp_console;

/* Says what a back end is, and where it departs from the strict profile. */
void lp_console_introduce(FILE *out, const lp_target *target);

void lp_console_start(lp_console *console, const lp_contest *contest);
void lp_console_report(lp_console *console, const lp_target *target, const lp_case *described,
                       const lp_outcome *outcome);
/* Once a back end has run, so that the order in which jobs end changes nothing. */
void lp_console_list_failures(lp_console *console, const lp_contest *contest,
                              const lp_entrant *entrant);
void lp_console_list_skips(lp_console *console);
/* The last line. */
void lp_console_summarise(const lp_console *console);
void lp_console_free(lp_console *console);

#endif
