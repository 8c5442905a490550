/* @corpus: the command line's name for the corpus that is installed with lprun. */
#ifndef LPRUN_RUNNER_COMMANDS_BUNDLED_H
#define LPRUN_RUNNER_COMMANDS_BUNDLED_H

#include "options.h"

/* The real place of @corpus or @corpus/PART, or NULL for another path. The caller frees it. */
char *lp_bundled_expand(const char *path);

/* Expands the paths of a call. Says why it fails. */
bool lp_bundled_resolve(lp_options *options);

#endif
