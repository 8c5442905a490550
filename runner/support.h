/* Messages and files. */
#ifndef LPRUN_RUNNER_SUPPORT_H
#define LPRUN_RUNNER_SUPPORT_H

#include <stb_ds.h>
#include <stdbool.h>
#include <stdio.h>

/* stb_ds's containers compute with sizeof of their elements, which may be pointers. */
#define LP_EACH(item, array)                                                                       \
  for (__typeof__(*(array)) *item = (array); item && item < (array) + arrlen(array); item++) // NOLINT

#define LP_PRINTF(format_argument)                                                                 \
  __attribute__((format(printf, format_argument, (format_argument) + 1)))

/* Writes "lprun: MESSAGE" to standard error, and returns false. */
LP_PRINTF(1) bool lp_fail(const char *format, ...);
LP_PRINTF(1) void lp_note(const char *format, ...);

/* The caller frees the text. */
LP_PRINTF(1) char *lp_print(const char *format, ...);

/* A copy of a stranger's text that is one line of valid UTF-8, without control characters. */
char *lp_clean_text(const char *text, size_t limit);

/* The candidate that a misspelt name most likely means, or NULL. Candidates end with NULL. */
const char *lp_nearest_name(const char *name, const char *const *candidates);

/* A file's text, without a byte-order mark. On failure, says why and returns NULL. */
char *lp_read_text(const char *path);
/* The next line that is neither blank nor a # comment, trimmed; NULL at the end. Cuts `*rest`. */
char *lp_next_line(char **rest, int *line_number);

/* Says so, before any long work, if lp_write_text would have nowhere to write. */
bool lp_check_writable(const char *path);
/* Replaces a file whole or not at all. `-` is standard output. */
bool lp_write_text(const char *path, const char *text);

/* The folder above the one that holds this program, joined with `relative`. */
char *lp_installed_path(const char *relative);

#endif
