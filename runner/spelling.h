/* Finds what a misspelt name was meant to be. */
#ifndef LPRUN_RUNNER_SPELLING_H
#define LPRUN_RUNNER_SPELLING_H

#include <stdbool.h>

/* The candidate that a misspelt name most likely means, or NULL. Candidates end with NULL. */
const char *lp_nearest_name(const char *name, const char *const *candidates);

/* Whether a name is long enough, and near enough to a known one, that it must be a misspelling. */
bool lp_is_slip(const char *name, const char *known);

#endif
