/* Messages and files. */
#ifndef LPRUN_RUNNER_SUPPORT_H
#define LPRUN_RUNNER_SUPPORT_H

#include <stb_ds.h>
#include <stdbool.h>
#include <stdio.h>

/* Loops over an stb_ds array with a pointer. A name that is declared takes no parentheses. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LP_EACH(item, array)                                                                       \
  for (__typeof__(*(array)) *item = (array); item && item < (array) + arrlen(array); item++)
// NOLINTEND(bugprone-macro-parentheses)

#define LP_PRINTF(format_argument)                                                                 \
  __attribute__((format(printf, format_argument, (format_argument) + 1)))

/* Writes "lprun: MESSAGE" to standard error, as lp_clean_lines leaves it. */
LP_PRINTF(1) void lp_note(const char *format, ...);

/* The same, with the value false. The call keeps that value from being reported as unused. */
#define lp_fail(...) (lp_note(__VA_ARGS__), lp_failure())
static inline bool lp_failure(void) { return false; }

/* The caller frees the text. */
LP_PRINTF(1) char *lp_print(const char *format, ...);

/* A copy of a stranger's text that is one line of valid UTF-8, without control characters. */
char *lp_clean_text(const char *text, size_t limit);
/* The same for each of several lines. */
char *lp_clean_lines(const char *text);

/* The candidate that a misspelt name most likely means, or NULL. Candidates end with NULL. */
const char *lp_nearest_name(const char *name, const char *const *candidates);

/* Whether a name is long enough, and near enough to a known one, that it must be a misspelling. */
bool lp_is_slip(const char *name, const char *known);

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

/* Whether a path lies below a folder. Both are as realpath gives them. */
bool lp_is_inside(const char *path, const char *folder);

/* The folder above the one that holds this program, joined with `relative`. */
char *lp_installed_path(const char *relative);
/* Adds to an stb_ds array what the last star of such a path matches. A folder ends with a slash. */
void lp_add_installed_names(char ***names, const char *relative);

#endif
