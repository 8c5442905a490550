/* @corpus: the command line's name for the corpus that is installed with lprun. */
#include "bundled.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool begins_with_corpus(const char *path) {
  return strcmp(path, "corpus") == 0 || strncmp(path, "corpus/", strlen("corpus/")) == 0;
}

char *lp_bundled_expand(const char *path) {
  if (*path != '@' || !begins_with_corpus(path + 1))
    return NULL;
  char *relative = lp_print("share/lprun/%s", path + 1), *place = lp_installed_path(relative);
  free(relative);
  return place;
}

/* A missing corpus/ may be the user's own, so lprun's never stands in for it unasked. */
static bool resolve(lp_options *options, const char **path) {
  if (begins_with_corpus(*path) && access("corpus", F_OK) != 0)
    return lp_fail("%s: No such file or directory; lprun's own is @%s", *path, *path);
  char *place = lp_bundled_expand(*path);
  if (place) {
    arrput(options->expanded, place);
    *path = place;
  }
  return true;
}

bool lp_bundled_resolve(lp_options *options) {
  if (options->takes_bundled) {
    lp_note("no PATH is given, so the cases are lprun's own, @corpus");
    arrput(options->paths, "@corpus");
  }
  LP_EACH(path, options->paths) {
    if (!resolve(options, path))
      return false;
  }
  return !options->corpus || resolve(options, &options->corpus);
}
