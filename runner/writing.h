/* Writes files so that a failure loses nothing. */
#ifndef LPRUN_RUNNER_WRITING_H
#define LPRUN_RUNNER_WRITING_H

#include <stdbool.h>

/* Says so, before any long work, if lp_write_text would have nowhere to write. */
bool lp_check_writable(const char *path);
/* The same for a folder, which must be new or empty. */
bool lp_check_vacant(const char *folder);
/* Replaces a file whole or not at all. `-` is standard output. */
bool lp_write_text(const char *path, const char *text);

/* A name for something that stands beside a file or folder. The caller frees it. */
char *lp_path_beside(const char *path, const char *suffix);
/* A new name beside `path`, under which it is written until it is whole. */
char *lp_draft_path(const char *path);

#endif
