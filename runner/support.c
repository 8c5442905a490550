/* Messages and files. */
#include "support.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <libgen.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_NAME = 64 };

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

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static int edit_distance(const char *a, const char *b) {
  int rows = (int)strnlen(a, MAX_NAME), columns = (int)strnlen(b, MAX_NAME);
  uint8_t cost[MAX_NAME + 1][MAX_NAME + 1] = {0};
  for (int i = 0; i <= rows; i++)
    for (int j = 0; j <= columns; j++) {
      int best = i + j;
      if (i && j) {
        best = cost[i - 1][j - 1] + ((a[i - 1] | 0x20) != (b[j - 1] | 0x20));
        best = cost[i - 1][j] < best ? cost[i - 1][j] + 1 : best;
        best = cost[i][j - 1] < best ? cost[i][j - 1] + 1 : best;
      }
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1] &&
          cost[i - 2][j - 2] < best)
        best = cost[i - 2][j - 2] + 1;
      cost[i][j] = best;
    }
  return cost[rows][columns];
}

const char *lp_nearest_name(const char *name, const char *const *candidates) {
  const char *nearest = NULL;
  int least = (int)strlen(name) * 2 / 3 + 1;
  for (; *candidates; candidates++) {
    int distance = edit_distance(name, *candidates);
    if (distance < least) {
      least = distance;
      nearest = *candidates;
    }
  }
  return nearest;
}

bool lp_is_slip(const char *name, const char *known) {
  return strlen(name) >= 5 && labs((long)strlen(name) - (long)strlen(known)) <= 1 &&
         edit_distance(name, known) <= 1;
}

bool lp_check_writable(const char *path) {
  struct stat status;
  if (strcmp(path, "-") == 0)
    return true;
  bool exists = stat(path, &status) == 0;
  if (exists && S_ISDIR(status.st_mode))
    return lp_fail("%s: %s", path, strerror(EISDIR));
  char *copy = strdup(path);
  bool writable = access(exists ? path : dirname(copy), W_OK) == 0;
  free(copy);
  return writable || lp_fail("%s: %s", path, strerror(errno));
}

bool lp_check_vacant(const char *folder) {
  DIR *listing = opendir(folder);
  if (!listing)
    return errno == ENOENT ? lp_check_writable(folder) : lp_fail("%s: %s", folder, strerror(errno));
  bool is_empty = true;
  for (const struct dirent *entry; (entry = readdir(listing));)
    is_empty &= strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
  closedir(listing);
  return is_empty || lp_fail("%s is not empty; name a new folder", folder);
}

char *lp_path_beside(const char *path, const char *suffix) {
  char *real = realpath(path, NULL); /* `.` has no name to add to */
  const char *name = real ? real : path;
  int length = (int)strlen(name);
  while (length > 1 && name[length - 1] == '/')
    length--;
  char *beside = lp_print("%.*s%s", length, name, suffix);
  free(real);
  return beside;
}

/* Not the process's number: in a container that comes again, and would meet a dead run's draft. */
char *lp_draft_path(const char *path) {
  char suffix[16];
  snprintf(suffix, sizeof suffix, ".%08x.tmp", randombytes_random());
  return lp_path_beside(path, suffix);
}

static bool write_and_close(FILE *file, const char *text, bool syncs) {
  if (!file)
    return false;
  bool written = fputs(text, file) >= 0 && fflush(file) == 0 && (!syncs || !fsync(fileno(file)));
  return (fclose(file) == 0) & written;
}

bool lp_write_text(const char *path, const char *text) {
  if (strcmp(path, "-") == 0)
    return (fputs(text, stdout) >= 0 && fflush(stdout) == 0) ||
           lp_fail("standard output: %s", strerror(errno));
  struct stat status;
  bool exists = stat(path, &status) == 0;
  if (exists && !S_ISREG(status.st_mode))
    return write_and_close(fopen(path, "we"), text, false) ||
           lp_fail("%s: %s", path, strerror(errno));

  char *resolved = realpath(path, NULL); /* a link stays a link */
  const char *target = resolved ? resolved : path;
  char *temporary = lp_draft_path(path);
  FILE *file = fopen(temporary, "wxe");
  if (file && exists) /* a private file stays private */
    fchmod(fileno(file), status.st_mode & ACCESSPERMS);
  bool written = write_and_close(file, text, true) && !rename(temporary, target);
  if (!written) {
    lp_fail("%s: %s", path, strerror(errno));
    unlink(temporary);
  }
  free(temporary);
  free(resolved);
  return written;
}

bool lp_is_inside(const char *path, const char *folder) {
  return strncmp(path, folder, strlen(folder)) == 0 && path[strlen(folder)] == '/';
}
