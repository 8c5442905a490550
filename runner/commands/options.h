/* The command line. */
#ifndef LPRUN_RUNNER_COMMANDS_OPTIONS_H
#define LPRUN_RUNNER_COMMANDS_OPTIONS_H

#include "cases/selection.h"
#include "workers/backend.h"

enum { LP_EXIT_PASSED, LP_EXIT_FAILED, LP_EXIT_BROKEN };

typedef struct lp_options {
  const char *program;                        /* as it was called */
  int (*command)(struct lp_options *options); /* returns the exit status */
  const char **paths, **backends;             /* stb_ds arrays */
  lp_selection selection;
  lp_backend_defaults defaults;
  uint64_t seed;
  bool has_seed, has_jobs;
  int jobs;
  bool fails_fast;
  const char *json, *junit, *html;
  const char *record, *baseline, *output;
  const char *known, *write_known;
  bool resumes, certifies;
  const char *key, *public_key, *corpus;
  uint64_t max_mib;      /* of a case to export; 0 for the default */
  const char **imported; /* import's arguments as they were typed, an stb_ds array */
  bool takes_bundled;    /* no path was typed, and lprun's own corpus is the default */
  char **expanded;       /* owns the paths that @corpus stood for; an stb_ds array */
} lp_options;

/* On a wrong call, argp says why and exits. */
void lp_options_parse(lp_options *options, int argc, char **argv);
void lp_options_free(lp_options *options);

/* Where text for people goes: standard output, unless a report goes there. */
FILE *lp_options_console(const lp_options *options);

int lp_command_run(lp_options *options);
int lp_command_list(lp_options *options);
int lp_command_lock(lp_options *options);
int lp_command_backends(lp_options *options);
int lp_command_bench(lp_options *options);
int lp_command_merge(lp_options *options);
int lp_command_verify(lp_options *options);
int lp_command_eval(lp_options *options);
int lp_command_explain(lp_options *options);
int lp_command_export(lp_options *options);
int lp_command_import(lp_options *options);
int lp_command_probe(lp_options *options);

#endif
