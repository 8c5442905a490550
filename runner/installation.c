/* Finds the files that are installed with this program, wherever that has been moved to. */
#include "installation.h"

#include "support.h"

#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

char *lp_installed_path(const char *relative) {
  char *program = realpath("/proc/self/exe", NULL);
  char *path = lp_print("%s/%s", dirname(dirname(program)), relative);
  free(program);
  return path;
}

void lp_add_installed_names(char ***names, const char *relative) {
  char *path = lp_installed_path(relative), *pattern = calloc(strlen(path) + 1, 2), *end = pattern;
  const char *star = strrchr(path, '*');
  for (const char *at = path; *at; *end++ = *at++)
    if (at != star && strchr("*?[\\", *at))
      *end++ = '\\';
  glob_t found = {0};
  glob(pattern, GLOB_MARK, NULL, &found);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    const char *name = found.gl_pathv[i] + (star - path);
    arrput(*names, strndup(name, strlen(name) - strlen(star + 1)));
  }
  globfree(&found);
  free(pattern);
  free(path);
}
