/* Refuses a call that would write over a file that it also needs. */
#ifndef LPRUN_RUNNER_COMMANDS_OVERWRITING_H
#define LPRUN_RUNNER_COMMANDS_OVERWRITING_H

#include "options.h"

#include <argp.h>

void lp_refuse_overwriting(const lp_options *options, const struct argp_state *state);

#endif
