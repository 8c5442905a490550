/* Parses the command line with argp. */
#include "grammar.h"
#include "overwriting.h"

#include <errno.h>
#include <limits.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_JOBS = 1024, MAX_SHARDS = 4096, MAX_MIB = 1 << 30 };

enum {
  TIER = 256,
  FILTER,
  EXCLUDE,
  CASES,
  SUITE,
  SHARD,
  BACKEND,
  PROFILE,
  TIMEOUT,
  WRAPPER,
  SEED,
  FAIL_FAST,
  RESUME,
  RECORD,
  BASELINE,
  KNOWN,
  WRITE_KNOWN,
  JSON,
  JUNIT,
  HTML,
  OUTPUT,
  MAX_SIZE,
  KEY,
  PUBLIC_KEY,
  CORPUS,
  JOBS,
};

#define BIT(key) (1U << ((key)-TIER))
enum {
  SELECTING = BIT(TIER) | BIT(FILTER) | BIT(EXCLUDE) | BIT(CASES) | BIT(SUITE),
  STARTING = BIT(BACKEND) | BIT(PROFILE) | BIT(TIMEOUT) | BIT(WRAPPER),
  RUNNING = STARTING | BIT(SEED) | BIT(JOBS),
  EXPORTING = BIT(OUTPUT) | BIT(MAX_SIZE),
  SIGNING = BIT(OUTPUT) | BIT(KEY),
  VERIFYING = BIT(PUBLIC_KEY) | BIT(CORPUS),
  JUDGING = ~(EXPORTING | SIGNING | VERIFYING),
  /* For results that exist already. */
  REPORTING = (JUDGING & ~(STARTING | BIT(SHARD) | BIT(RESUME))) | SIGNING,
};

static const char CASES_WANTED[] = "a Lua file or a folder of cases, such as @corpus, lprun's own";

const lp_command lp_commands[] = {
    {"a run", lp_command_run, JUDGING, LP_TIER_STANDARD, CASES_WANTED, INT_MAX, INT_MAX,
     "judges back ends on the cases"},
    {"list", lp_command_list, SELECTING | BIT(SHARD), LP_TIER_STANDARD, CASES_WANTED, INT_MAX, 0,
     "prints case IDs"},
    {"lock", lp_command_lock, SELECTING | BIT(JOBS), LP_TIER_FULL, CASES_WANTED, INT_MAX, 0,
     "pins the cases' inputs and reference results"},
    {"backends", lp_command_backends, STARTING | BIT(JSON), LP_TIER_FULL, NULL, 0, INT_MAX,
     "describes the back ends"},
    {"bench", lp_command_bench, SELECTING | RUNNING | BIT(JSON), LP_TIER_FULL, NULL, INT_MAX,
     INT_MAX, "times back ends"},
    {"eval", lp_command_eval, RUNNING, LP_TIER_FULL, "a Lua expression", 1, INT_MAX,
     "prints exact values, and each back end's answer"},
    {"explain", lp_command_explain, RUNNING | BIT(OUTPUT), LP_TIER_FULL, "a case's ID", INT_MAX, 1,
     "shrinks a failure to a small case"},
    {"export", lp_command_export, SELECTING | EXPORTING | BIT(SEED) | BIT(JOBS), LP_TIER_STANDARD,
     CASES_WANTED, INT_MAX, 0, "writes cases as files, for a device that runs apart"},
    {"import", lp_command_import, REPORTING | BIT(PROFILE), LP_TIER_FULL, "the folder of an export",
     INT_MAX, 0, "judges the outputs that come back"},
    {"merge", lp_command_merge,
     (REPORTING & ~(SELECTING | BIT(SEED) | BIT(JOBS) | BIT(FAIL_FAST))) | BIT(CORPUS),
     LP_TIER_FULL, "the shards' reports or folders", INT_MAX, 0,
     "joins the results of a run's shards"},
    {"certify", lp_command_run, JUDGING | SIGNING, LP_TIER_FULL, CASES_WANTED, INT_MAX, 1,
     "runs a suite, and writes a signed certificate with its evidence"},
    {"verify", lp_command_verify, VERIFYING | BIT(SUITE) | BIT(SEED) | BIT(PROFILE) | BIT(JOBS),
     LP_TIER_FULL, "a certificate's folder", 1, 0,
     "checks a certificate, and judges its evidence again"},
    {"probe", lp_command_probe, (RUNNING & ~BIT(PROFILE)) | BIT(OUTPUT) | BIT(JSON), LP_TIER_FULL,
     NULL, 0, 1, "measures a back end's arithmetic, and writes its profile"},
    {0},
};

static const struct argp_option option_table[] = {
    {NULL, 0, NULL, 0, "Which cases:", 1},
    {"tier", TIER, "TIER", 0, "quick, standard (default) or full; each includes those before", 0},
    {"filter", FILTER, "PATTERN", 0,
     "Only cases that match a glob over IDs, or AXIS=VALUE; several add up", 0},
    {"exclude", EXCLUDE, "PATTERN", 0, "No case that matches", 0},
    {"cases", CASES, "FILE", 0, "Only the IDs in FILE, one a line, of any tier", 0},
    {"suite", SUITE, "NAME[@VERSION]", 0, "Only the cases that a certificate requires", 0},
    {"shard", SHARD, "I/N", 0, "Only part I of N parts of like cost, for merge to join", 0},
    {NULL, 0, NULL, 0, "Which kernels:", 2},
    {"backend", BACKEND, "NAME-OR-FILE[,KEY=VALUE...]", 0,
     "A back end to judge; may be repeated (default: cpu, and cuda where a GPU answers)", 0},
    {"profile", PROFILE, "FILE|strict", 0, "Judge by this profile, not by each back end's own", 0},
    {"timeout", TIMEOUT, "SECONDS", 0, "A call that takes longer has hung (default 60)", 0},
    {"worker-wrapper", WRAPPER, "COMMAND", 0, "Start workers through gdb, qemu or the like", 0},
    {NULL, 0, NULL, 0, "How to run:", 3},
    {"seed", SEED, "N", 0, "Seed of the random inputs (default 0, or the baseline's)", 0},
    {"jobs", JOBS, "N", 0, "Threads to use (default: all)", 0},
    {"fail-fast", FAIL_FAST, NULL, 0, "Stop at the first failure", 0},
    {"resume", RESUME, NULL, 0, "Go on from where the same command was interrupted", 0},
    {NULL, 0, NULL, 0, "Results:", 4},
    {"json", JSON, "FILE", 0, "Write a report; - is standard output", 0},
    {"junit", JUNIT, "FILE", 0, "Write a JUnit XML report, for CI systems", 0},
    {"html", HTML, "FILE", 0, "Write a report as one page, for a browser", 0},
    {"record", RECORD, "FILE", 0, "Write a baseline of the back ends' own bits", 0},
    {"baseline", BASELINE, "FILE", 0, "Fail each case whose bits differ from a baseline", 0},
    {"known-failures", KNOWN, "FILE", 0, "The failures that FILE lists do not fail the run", 0},
    {"write-known-failures", WRITE_KNOWN, "FILE", 0, "Start such a list, or add what it lacks", 0},
    {"output", OUTPUT, "FILE", 0,
     "Where explain writes its case, and probe its profile (default: standard output); the new "
     "folder for an export or a certificate",
     0},
    {NULL, 'o', NULL, OPTION_ALIAS, NULL, 0},
    {"max-size", MAX_SIZE, "MIB", 0, "Export no case whose tensors take more (default 16)", 0},
    {NULL, 0, NULL, 0, "Certificates:", 5},
    {"key", KEY, "FILE", 0, "The minisign secret key that signs one", 0},
    {"public-key", PUBLIC_KEY, "FILE", 0, "The minisign public key that verify trusts", 0},
    {"corpus", CORPUS, "FOLDER", 0,
     "The cases that verify trusts (default: lprun's own), or where merge finds the shards'", 0},
    {0},
};

typedef struct parse {
  lp_options *options;
  const lp_command *command;
  unsigned given;
} parse;

static uint64_t parse_count(const struct argp_state *state, const char *option, const char *text,
                            uint64_t least, uint64_t most) {
  char *end;
  errno = 0;
  uint64_t count = strtoull(text, &end, 10);
  if (errno || *end || *text < '0' || *text > '9' || count < least || count > most)
    argp_error(state, "--%s takes an integer from %ju to %ju, not \"%s\"", option, least, most,
               text);
  return count;
}

static double parse_seconds(const struct argp_state *state, const char *text) {
  char *end;
  double seconds = strtod(text, &end);
  if (*end || !(seconds > 0))
    argp_error(state, "--timeout takes a positive number of seconds, not \"%s\"", text);
  return seconds;
}

static lp_shard parse_shard(const struct argp_state *state, const char *text) {
  char *end;
  long number = strtol(text, &end, 10), count = *end == '/' ? strtol(end + 1, &end, 10) : 0;
  if (*end || number < 1 || number > count || count > MAX_SHARDS)
    argp_error(state, "--shard takes I/N, with I from 1 to N and N up to %d, not \"%s\"",
               MAX_SHARDS, text);
  return (lp_shard){(int)number, (int)count};
}

static lp_tier parse_tier(const struct argp_state *state, const char *text) {
  for (int tier = 0; lp_tier_names[tier]; tier++)
    if (strcmp(text, lp_tier_names[tier]) == 0)
      return tier;
  argp_error(state, "--tier takes quick, standard or full, not \"%s\"", text);
  return LP_TIER_STANDARD;
}

const lp_command *lp_command_find(const char *word) {
  for (const lp_command *command = lp_commands + 1; command->name; command++)
    if (strcmp(word, command->name) == 0)
      return command;
  return NULL;
}

bool lp_command_takes(const lp_command *command, const struct argp_option *option) {
  return option->key >= TIER && command->options & BIT(option->key);
}

static void take_argument(parse *parsed, const struct argp_state *state, const char *argument) {
  if (state->arg_num == 0 && lp_command_find(argument))
    parsed->command = lp_command_find(argument);
  else
    arrput(parsed->options->paths, argument);
}

static bool is_standard_output(const char *path) { return path && strcmp(path, "-") == 0; }

static void check_certifying(lp_options *options, const lp_command *command,
                             const struct argp_state *state) {
  bool is_live = strcmp(command->name, "certify") == 0;
  bool has_suite = options->selection.suite_name || command->function == lp_command_merge;
  options->certifies =
      is_live || (command->options & BIT(KEY) && (options->key || options->output));
  if (is_live && !options->backends)
    argp_error(state, "certify needs --backend");
  if (options->certifies &&
      (!has_suite || !options->output || is_standard_output(options->output) ||
       !(options->key || options->selection.shard.count)))
    argp_error(state, "a certificate needs%s --key, and -o with a new folder",
               command->function == lp_command_merge ? "" : " --suite,");
  if (command->function == lp_command_verify && !options->public_key)
    argp_error(state, "verify needs --public-key");
}

static void finish(const parse *parsed, const struct argp_state *state) {
  lp_options *options = parsed->options;
  const lp_command *command = parsed->command;
  LP_EACH_OPTION(option) {
    if (option->key >= TIER && parsed->given & ~command->options & BIT(option->key))
      argp_error(state, "%s takes no --%s", command->name, option->name);
  }
  /* `lprun` alone is more likely a question than a wish for a long run. */
  options->takes_bundled = !options->paths && command->needs == CASES_WANTED &&
                           command->function != lp_command_lock && state->argc > 1;
  if (command->needs && !options->paths && !options->takes_bundled)
    argp_error(state, "%s needs %s", command->name, command->needs);
  if (arrlen(options->paths) > command->most_arguments)
    argp_error(state, "%s takes %s argument", command->name,
               command->most_arguments ? "one" : "no");
  if (arrlen(options->backends) > command->most_backends)
    argp_error(state, "%s takes one back end", command->name);
  if (command->function == lp_command_export &&
      (!options->output || is_standard_output(options->output)))
    argp_error(state, "export needs -o and a new folder");
  if (command->function == lp_command_probe && options->output && options->json)
    argp_error(state, "probe writes one file; give -o or --json");
  if (options->record && options->fails_fast)
    argp_error(state, "--fail-fast could leave --record with half a baseline");
  if (options->write_known && options->fails_fast)
    argp_error(state, "--fail-fast could leave --write-known-failures with half a list");
  if (options->write_known && options->selection.shard.count)
    argp_error(state, "a shard would write half a list; give --write-known-failures to merge");
  check_certifying(options, command, state);
  options->command = command->function;
  lp_refuse_overwriting(options, state);
  options->has_seed = parsed->given & BIT(SEED);
  options->has_jobs = parsed->given & BIT(JOBS);
  if (!(parsed->given & BIT(TIER)))
    options->selection.tier = options->selection.list_path || options->selection.suite_name
                                  ? LP_TIER_FULL
                                  : command->tier;
}

static error_t parse_option(int key, char *value, struct argp_state *state) {
  parse *parsed = state->input;
  lp_options *options = parsed->options;
  key = key == 'o' ? OUTPUT : key;
  if (key >= TIER && key <= JOBS)
    parsed->given |= BIT(key);
  switch (key) {
  case TIER: options->selection.tier = parse_tier(state, value); break;
  case FILTER: arrput(options->selection.filters, value); break;
  case EXCLUDE: arrput(options->selection.excludes, value); break;
  case CASES: options->selection.list_path = value; break;
  case SUITE: options->selection.suite_name = value; break;
  case SHARD: options->selection.shard = parse_shard(state, value); break;
  case RESUME: options->resumes = true; break;
  case KEY: options->key = value; break;
  case PUBLIC_KEY: options->public_key = value; break;
  case CORPUS: options->corpus = value; break;
  case BACKEND: arrput(options->backends, value); break;
  case PROFILE: options->defaults.profile = value; break;
  case TIMEOUT: options->defaults.timeout = parse_seconds(state, value); break;
  case WRAPPER: options->defaults.wrapper = value; break;
  case SEED: options->seed = parse_count(state, "seed", value, 0, INT64_MAX); break;
  case JOBS: options->jobs = (int)parse_count(state, "jobs", value, 1, MAX_JOBS); break;
  case FAIL_FAST: options->fails_fast = true; break;
  case JSON: options->json = value; break;
  case JUNIT: options->junit = value; break;
  case HTML: options->html = value; break;
  case OUTPUT: options->output = value; break;
  case MAX_SIZE: options->max_mib = parse_count(state, "max-size", value, 1, MAX_MIB); break;
  case RECORD: options->record = value; break;
  case BASELINE: options->baseline = value; break;
  case KNOWN: options->known = value; break;
  case WRITE_KNOWN: options->write_known = value; break;
  case ARGP_KEY_ARG: take_argument(parsed, state, value); break;
  case ARGP_KEY_END: finish(parsed, state); break;
  default: return ARGP_ERR_UNKNOWN;
  }

  return 0;
}

static char *add_commands_to_help(int key, const char *text, void *input) {
  (void)input;
  if (key != ARGP_KEY_HELP_POST_DOC)
    return (char *)text;
  char *help;
  size_t size;
  FILE *out = open_memstream(&help, &size);
  for (const lp_command *command = lp_commands + 1; command->name; command++)
    fprintf(out, "  %-9s %s\n", command->name, command->summary);
  fprintf(out, "\n%s", text);
  fclose(out);
  return help;
}

const struct argp lp_parser = {
    option_table, parse_option,
    "[PATH...]\nlist [PATH...]\nlock PATH...\nbackends\nbench [PATH...]\n"
    "eval EXPRESSION\nexplain ID [PATH...]\nprobe\nexport [PATH...] -o FOLDER\nimport FOLDER "
    "[PATH...]\ncertify [PATH...] --backend X --suite NAME --key FILE -o FOLDER\n"
    "verify FOLDER --public-key FILE\nmerge SHARD...",
    .doc = "Judges low-precision tensor kernels against exact arithmetic.\v"
           "A PATH is a Lua file of cases, or a folder of them. @corpus, the default, is lprun's "
           "own, and @corpus/cast a part of it.\n\n"
           "The exit status is 0 if nothing failed, 1 if something did, and 2 for a wrong call, "
           "a broken case, or a run in which nothing was judged.",
    .help_filter = add_commands_to_help};

void lp_options_parse(lp_options *options, int argc, char **argv) {
  argp_program_version = "lprun " LPRUN_VERSION;
  argp_err_exit_status = LP_EXIT_BROKEN;
  *options = (lp_options){argv[0], .jobs = omp_get_num_procs()};
  argp_parse(&lp_parser, argc, argv, ARGP_IN_ORDER, NULL, &(parse){options, lp_commands, 0});
}

void lp_options_free(lp_options *options) {
  arrfree(options->paths);
  arrfree(options->imported);
  lp_free_strings(options->expanded);
  arrfree(options->backends);
  lp_selection_free(&options->selection);
}

FILE *lp_options_console(const lp_options *options) {
  return is_standard_output(options->json) || is_standard_output(options->junit) ||
                 is_standard_output(options->html) || is_standard_output(options->record) ||
                 is_standard_output(options->write_known)
             ? stderr
             : stdout;
}
