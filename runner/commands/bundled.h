/* @corpus: the command line's name for the corpus that is installed with lprun. */
#ifndef LPRUN_RUNNER_COMMANDS_BUNDLED_H
#define LPRUN_RUNNER_COMMANDS_BUNDLED_H

#include "options.h"

/* Puts the real places of @corpus and @corpus/PART among the paths of a call. */
void lp_bundled_resolve(lp_options *options);

#endif
