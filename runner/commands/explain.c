/* lprun explain: shrinks one failing case, and writes it as a file of its own. */
#include "diagnosis/shrink.h"
#include "installation.h"
#include "reports/failure.h"
#include "writing.h"

#include <stdlib.h>
#include <unistd.h>

/* The ID is the argument that has a colon and is no file. The others are where to look for it. */
static bool load_case(lp_corpus *corpus, lp_options *options, const char *default_path) {
  const char *id = NULL;
  for (ptrdiff_t i = 0; i < arrlen(options->paths) && !id; i++)
    if (strchr(options->paths[i], ':') && access(options->paths[i], F_OK) != 0) {
      id = options->paths[i];
      arrdel(options->paths, i);
    }
  if (!id)
    return lp_fail("explain needs a case's ID, as a failure or `lprun list` prints it");
  if (arrlen(options->paths) == 0)
    arrput(options->paths, default_path);
  arrput(options->selection.filters, id);
  return lp_corpus_load(corpus, options->paths, &options->selection) &&
         (arrlen(corpus->cases) == 1 ||
          lp_fail("%s matches %td cases, not one", id, arrlen(corpus->cases)));
}

/* The failure that the shrunk case shows, as Lua comments. */
static char *describe(lp_lab *lab, const char *text, const lp_case *original,
                      const lp_outcome *failure) {
  char *report;
  size_t size;
  FILE *out = open_memstream(&report, &size);
  const lp_target *target = &lab->target;
  fprintf(out, "Shrunk by lprun %s from %s\nIt fails on %s (%s %s, %s): %s\n", LPRUN_VERSION,
          original->id, target->spec, lp_target_fact(target, "name"),
          lp_target_fact(target, "version"), lp_target_fact(target, "device"), failure->kind);
  lp_corpus corpus = {0};
  lp_outcome outcome = {0};
  if (lp_corpus_load_text(&corpus, "shrunk", text) && lp_lab_judge(lab, corpus.cases, &outcome) &&
      outcome.verdict == LP_FAILED_CASE) {
    /* Few elements tell mechanisms apart less well than the original's many. */
    free(outcome.cause);
    outcome.cause = failure->cause ? strdup(failure->cause) : NULL;
    lp_failure_print_proof(out, &outcome);
  }
  lp_outcome_clear(&outcome);
  lp_corpus_free(&corpus);
  fclose(out);

  char *file;
  out = open_memstream(&file, &size);
  for (char *rest = report, *line; (line = strsep(&rest, "\n\r")) && rest;)
    fprintf(out, "-- %s\n", line);
  fputs(text, out);
  fclose(out);
  free(report);
  return file;
}

static int explain(lp_lab *lab, const lp_case *described, const char *path) {
  lp_outcome outcome = {0};
  char *text = NULL, *file = NULL;
  if (lp_lab_judge(lab, described, &outcome)) {
    if (outcome.verdict == LP_FAILED_CASE) {
      lp_failure_print(strcmp(path, "-") == 0 ? stderr : stdout, lab->options, &lab->target,
                       described, &outcome);
      text = lp_shrink(lab, described, &outcome);
    } else {
      lp_fail("%s %s on %s when it runs alone, so there is nothing to explain", described->id,
              outcome.verdict == LP_PASSED ? "passes" : "is skipped", lab->target.label);
    }
  }
  if (text)
    file = describe(lab, text, described, &outcome);
  bool is_written = file && lp_write_text(path, file);
  free(file);
  free(text);
  lp_outcome_clear(&outcome);
  return is_written ? LP_EXIT_PASSED : LP_EXIT_BROKEN;
}

int lp_command_explain(lp_options *options) {
  const char *path = options->output ? options->output : "-";
  char *bundled = lp_installed_path(LP_INSTALLED_CORPUS);
  lp_corpus corpus = {0};
  lp_lab lab = {0};
  bool is_ready =
      lp_check_writable(path) &&
      load_case(&corpus, options, access("corpus/manifest.lua", F_OK) == 0 ? "corpus" : bundled) &&
      lp_lab_open(&lab, options, options->backends ? options->backends[0] : "cpu");
  int status = is_ready ? explain(&lab, corpus.cases, path) : LP_EXIT_BROKEN;
  lp_lab_close(&lab);
  lp_corpus_free(&corpus);
  free(bundled);
  return status;
}
