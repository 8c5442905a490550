/* Messages, and the handling of text that all of the runner shares. */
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

/* Frees an stb_ds array, and each text in it. */
void lp_free_strings(char **strings);

/* False if `text` is NULL. */
bool lp_begins_with(const char *text, const char *start);

#endif
