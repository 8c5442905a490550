/* Holds each file that a call writes against the others that it names. */
#include "overwriting.h"

#include <fnmatch.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool is_same_file(const char *a, const char *b) {
  struct stat first, second;
  return a && b &&
         (strcmp(a, b) == 0 ||
          (stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino));
}

/* Its own file, or its profile, which only a probe may replace. */
static bool is_file_of_backend(const char *path, const char *spec, bool is_probed) {
  char *copy = strdup(spec), *rest = copy;
  const char *name = strsep(&rest, ",");
  bool is_named = strpbrk(name, "./") && is_same_file(path, name);
  for (const char *setting; !is_probed && (setting = strsep(&rest, ","));)
    is_named |= lp_begins_with(setting, "profile=") && is_same_file(path, strchr(setting, '=') + 1);
  free(copy);
  return is_named;
}

/* `--json *.lua` is an easy slip, and so is recording over the baseline that just failed. */
void lp_refuse_overwriting(const lp_options *options, const struct argp_state *state) {
  const char *files[] = {options->json,
                         options->junit,
                         options->html,
                         options->record,
                         options->output,
                         options->write_known,
                         options->baseline,
                         options->defaults.profile,
                         options->selection.list_path,
                         options->known,
                         options->key};
  for (int written = 0; written < 6; written++) {
    const char *path = files[written];
    if (path && path != options->output && fnmatch("*.lua", path, 0) == 0)
      argp_error(state, "%s is the name of a file of cases, not of a report", path);
    char *copy = strdup(path ? path : "");
    bool is_in_output = path && path != options->output && strcmp(path, "-") != 0 &&
                        is_same_file(dirname(copy), options->output);
    free(copy);
    if (is_in_output)
      argp_error(state, "%s is in the folder of -o, which holds nothing else", path);
    for (size_t other = written + 1; other < sizeof files / sizeof *files; other++)
      if (is_same_file(path, files[other]) &&
          !(path == options->write_known && files[other] == options->known)) /* it only grows */
        argp_error(state, "%s is named twice, and would be written over", path);
    LP_EACH(spec, options->backends) {
      if (is_file_of_backend(path, *spec, options->command == lp_command_probe))
        argp_error(state, "%s belongs to a back end, and would be written over", path);
    }
    LP_EACH(cases, options->paths) {
      if (is_same_file(path, *cases))
        argp_error(state, "%s holds the cases, and would be written over", path);
    }
  }
}
