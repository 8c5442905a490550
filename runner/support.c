/* Messages, and the handling of text that all of the runner shares. */
#include "support.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *print_list(const char *format, va_list arguments) {
  char *text;
  if (vasprintf(&text, format, arguments) < 0)
    abort();
  return text;
}

void lp_note(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *raw = print_list(format, arguments), *text = lp_clean_lines(raw);
  va_end(arguments);
  free(raw);
  fflush(stdout);
  /* On a terminal, the line may hold a progress bar. */
  fprintf(stderr, "%slprun: %s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "", text);
  free(text);
}

char *lp_print(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = print_list(format, arguments);
  va_end(arguments);
  return text;
}

/* Of three bytes: the overrides and isolates that reorder a line, the separators that break it, and
 * U+FFFE and U+FFFF, which XML forbids. */
static bool is_unruly(const unsigned char *at) {
  if ((at[0] & 0xf0) != 0xe0)
    return false;
  unsigned point = (at[0] & 0x0f) << 12 | (at[1] & 0x3f) << 6 | (at[2] & 0x3f);
  return (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069) ||
         point >= 0xfffe;
}

char *lp_clean_text(const char *text, size_t limit) {
  char *clean = strndup(text, limit);
  json_t *if_utf8 = json_string(clean);
  for (unsigned char *at = (unsigned char *)clean; *at; at++)
    if (*at < ' ' || *at == 0x7f)
      *at = ' ';
    else if (*at >= 0x80 && !if_utf8)
      *at = '?';
    else if (*at == 0xc2 && at[1] < 0xa0) /* the second range of control characters */
      at[0] = at[1] = ' ';
    else if (is_unruly(at))
      at[0] = at[1] = at[2] = ' ';
  json_decref(if_utf8);
  return clean;
}

char *lp_clean_lines(const char *text) {
  char *clean = lp_clean_text(text, SIZE_MAX); /* each byte keeps its place */
  for (const char *end = text; (end = strchr(end, '\n')); end++)
    clean[end - text] = '\n';
  return clean;
}

void lp_free_strings(char **strings) {
  LP_EACH(string, strings) { free(*string); }
  arrfree(strings);
}

bool lp_begins_with(const char *text, const char *start) {
  return text && strncmp(text, start, strlen(start)) == 0;
}
