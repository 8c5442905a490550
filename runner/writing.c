/* Writes under another name, and renames what is whole. */
#include "writing.h"

#include "support.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
