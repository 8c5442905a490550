/* lprun --complete WORD...: what the last word may become, for the scripts in shells/. */
#ifndef LPRUN_RUNNER_COMMANDS_COMPLETE_H
#define LPRUN_RUNNER_COMMANDS_COMPLETE_H

#include <stdbool.h>

/* Prints each candidate, a tab and its help. Returns whether the shell should add file names. */
bool lp_complete(int count, char **words);

#endif
