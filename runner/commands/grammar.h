/* The tables of commands and options, from which help, the man page and completion are derived. */
#ifndef LPRUN_RUNNER_COMMANDS_GRAMMAR_H
#define LPRUN_RUNNER_COMMANDS_GRAMMAR_H

#include "options.h"

#include <argp.h>

typedef struct lp_command {
  const char *name;
  int (*function)(lp_options *options);
  unsigned options;
  lp_tier tier;
  const char *needs; /* its first argument, if it must have one */
  int most_arguments, most_backends;
  const char *summary;
} lp_command;

/* Begins with the run, which has no word of its own, and ends with a NULL name. */
extern const lp_command lp_commands[];
extern const struct argp lp_parser;

/* The command that a first argument names, or NULL. */
const lp_command *lp_command_find(const char *word);
/* False for a heading or an alias too. */
bool lp_command_takes(const lp_command *command, const struct argp_option *option);

#define LP_EACH_OPTION(entry)                                                                      \
  for (const struct argp_option *(entry) = lp_parser.options; (entry)->key || (entry)->doc;        \
       (entry)++)

#endif
