/* Runs a stranger's Lua file. Each gets a state of its own, so no file can change another's cases.
 */
#ifndef LPRUN_RUNNER_CASES_LUA_SCRIPT_H
#define LPRUN_RUNNER_CASES_LUA_SCRIPT_H

#include "cases/corpus.h"

/* Adds a file's tests and selected cases to the corpus. On a mistake, says where and fails. */
bool lp_script_read_cases(lp_corpus *corpus, int file, lp_selection *selection);

/* Returns the prefix of IDs that a manifest sets, or NULL on a mistake. */
char *lp_script_read_manifest(const char *path, const char *root_folder);

#endif
