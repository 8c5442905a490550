/* Times one case on every entrant and on the yardsticks, in alternating rounds. */
#ifndef LPRUN_RUNNER_COMMANDS_RACE_H
#define LPRUN_RUNNER_COMMANDS_RACE_H

#include "contest.h"
#include "yardsticks.h"

/* Of the rounds' times, in seconds. Each is summed over a case's calls. */
typedef struct lp_timing {
  double median, least, most;
} lp_timing;

typedef struct lp_race_result {
  lp_timing own, of_yardstick;
  const char *yardstick, *unit;
  double amount;
} lp_race_result;

/* Gives every entrant its outcome of case `index`, and its result in `results`, which holds only if
 * it passed. Fails, and says why, if the case is broken or a worker does not start. */
bool lp_race_run(lp_contest *contest, int index, lp_yardstick_memory *memory,
                 lp_race_result *results);

#endif
