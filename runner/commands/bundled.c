/* @corpus: the command line's name for the corpus that is installed with lprun. */
#include "bundled.h"

#include "installation.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool begins_with_corpus(const char *path) {
  return strcmp(path, "corpus") == 0 || lp_begins_with(path, "corpus/");
}

/* A missing corpus/ may be the user's own, so lprun's never stands in for it unasked. The command
 * refuses it as it does any missing path, once it has emptied its reports. */
static void resolve(lp_options *options, const char **path) {
  if (begins_with_corpus(*path) && access("corpus", F_OK) != 0)
    lp_note("there is no corpus/ here; lprun's own is @%s", *path);
  if (**path != '@' || !begins_with_corpus(*path + 1))
    return;
  char *relative = lp_print(LP_INSTALLED_DATA "%s", *path + 1);
  arrput(options->expanded, lp_installed_path(relative));
  *path = arrlast(options->expanded);
  free(relative);
}

void lp_bundled_resolve(lp_options *options) {
  if (options->takes_bundled) {
    lp_note("no PATH is given, so the cases are lprun's own, @corpus");
    arrput(options->paths, "@corpus");
  }
  LP_EACH(path, options->paths) { resolve(options, path); }
  if (options->corpus)
    resolve(options, &options->corpus);
}
