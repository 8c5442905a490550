/* Cuts a failing case down while it fails in the same way. */
#ifndef LPRUN_RUNNER_DIAGNOSIS_SHRINK_H
#define LPRUN_RUNNER_DIAGNOSIS_SHRINK_H

#include "lab.h"

/* Returns the smallest case found, as a Lua file that has been seen to fail; or says why there is
 * none and returns NULL. */
char *lp_shrink(lp_lab *lab, const lp_case *original, const lp_outcome *failure);

#endif
