/* Sets and clears outcomes. */
#include "outcome.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const char *const lp_verdict_names[] = {"not run", "passed", "failed", "skipped"};

void lp_outcome_drop_results(lp_outcome *outcome) {
  LP_EACH(copy, outcome->delivered) { free(*copy); }
  arrfree(outcome->delivered);
}

void lp_outcome_clear(lp_outcome *outcome) {
  free(outcome->reason);
  free(outcome->cause);
  lp_outcome_drop_results(outcome);
  json_decref(outcome->examples);
  json_decref(outcome->history);
  *outcome = (lp_outcome){.node = -1, .first_wrong.index = -1, .poisoned.index = -1};
}

static void set(lp_outcome *outcome, lp_verdict verdict, int node, const char *reason) {
  char *clean = lp_clean_text(reason, SIZE_MAX);
  free(outcome->reason);
  outcome->verdict = verdict;
  outcome->node = node;
  outcome->reason = clean;
}

bool lp_outcome_fail(lp_outcome *outcome, const char *kind, int node, const char *format, ...) {
  if (outcome->verdict == LP_FAILED_CASE)
    return false;
  char reason[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  set(outcome, LP_FAILED_CASE, node, reason);
  outcome->kind = kind;
  return true;
}

bool lp_outcome_skip(lp_outcome *outcome, int node, const char *reason) {
  if (outcome->verdict != LP_NOT_RUN)
    return false;
  set(outcome, LP_SKIPPED, node, *reason ? reason : "the back end gave no reason");
  return true;
}
