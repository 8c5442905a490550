/* Sets and clears outcomes. */
#include "outcome.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const char *const lp_verdict_names[] = {"not run", "passed", "failed", "skipped"};

const char *const lp_failure_kinds[] = {
    LP_KIND_WRONG_VALUE,   LP_KIND_UNWRITTEN, LP_KIND_OUT_OF_BOUNDS, LP_KIND_CHANGED_INPUT,
    LP_KIND_CRASH,         LP_KIND_HANG,      LP_KIND_ERROR,         LP_KIND_CHANGED_MODE,
    LP_KIND_ACCEPTED,      LP_KIND_REFUSED,   LP_KIND_VARYING,       LP_KIND_CHANGED_BITS,
    LP_KIND_NEWLY_SKIPPED, LP_KIND_MISSING,   LP_KIND_MALFORMED,     NULL};

static const lp_outcome BLANK = {.node = -1, .first_wrong.index = -1, .poisoned.index = -1};

void lp_outcome_drop_results(lp_outcome *outcome) {
  LP_EACH(copy, outcome->delivered) { free(*copy); }
  arrfree(outcome->delivered);
}

void lp_outcome_clear(lp_outcome *outcome) {
  free(outcome->reason);
  free(outcome->cause);
  lp_outcome_drop_results(outcome);
  json_decref(outcome->examples);
  json_decref(outcome->map);
  json_decref(outcome->history);
  json_decref(outcome->evidence);
  LP_EACH(other, outcome->others) { lp_outcome_clear(other); }
  arrfree(outcome->others);
  *outcome = BLANK;
}

static void set(lp_outcome *outcome, lp_verdict verdict, int node, const char *reason) {
  char *clean = lp_clean_text(reason, SIZE_MAX);
  free(outcome->reason);
  outcome->verdict = verdict;
  outcome->node = node;
  outcome->reason = clean;
}

lp_outcome *lp_outcome_fail(lp_outcome *outcome, const char *kind, int node, const char *format,
                            ...) {
  if (outcome->verdict == LP_FAILED_CASE) {
    arrput(outcome->others, BLANK);
    outcome = &arrlast(outcome->others);
  }
  char reason[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  set(outcome, LP_FAILED_CASE, node, reason);
  outcome->kind = kind;
  return outcome;
}

bool lp_outcome_skip(lp_outcome *outcome, int node, const char *reason) {
  if (outcome->verdict != LP_NOT_RUN)
    return false;
  set(outcome, LP_SKIPPED, node, *reason ? reason : "the back end gave no reason");
  return true;
}

bool lp_outcome_end_repeat(lp_outcome *outcome, lp_hash *first, int run, int repeats) {
  *first = run == 0 ? outcome->stable_outputs : *first;
  if (!lp_hash_equal(*first, outcome->stable_outputs))
    lp_outcome_fail(
        outcome, LP_KIND_VARYING, -1,
        "run %d of %d gave other bits than the first, and the profile does not declare that",
        run + 1, repeats);
  return outcome->verdict != LP_FAILED_CASE;
}

lp_outcome *lp_outcome_failure(const lp_outcome *outcome, int number) {
  if (outcome->verdict != LP_FAILED_CASE || number > arrlen(outcome->others))
    return NULL;
  return number == 0 ? (lp_outcome *)outcome : &outcome->others[number - 1];
}

static void move_failure(lp_outcome *to, const lp_outcome *from) {
  to->kind = from->kind;
  to->cause = from->cause;
  to->reason = from->reason;
  to->node = from->node;
  to->examples = from->examples;
  to->map = from->map;
  to->history = from->history;
  to->first_wrong = from->first_wrong;
  to->poisoned = from->poisoned;
  to->known = from->known;
}

void lp_outcome_promote(lp_outcome *outcome, lp_outcome *other) {
  lp_outcome first = *outcome;
  move_failure(outcome, other);
  move_failure(other, &first);
}

static bool has_kind(const lp_outcome *outcome, const char *kind) {
  const lp_outcome *failure;
  for (int i = 0; (failure = lp_outcome_failure(outcome, i)); i++)
    if (strcmp(failure->kind, kind) == 0)
      return true;
  return false;
}

/* Other kinds may be the work of another case of the batch. */
void lp_outcome_keep_losses(lp_outcome *second, const lp_outcome *first, json_t *history) {
  static const char *const losses[] = {LP_KIND_CRASH, LP_KIND_HANG, LP_KIND_ERROR,
                                       LP_KIND_CHANGED_MODE};
  const lp_outcome *failure;
  for (int i = 0; (failure = lp_outcome_failure(first, i)); i++)
    for (size_t loss = 0; loss < sizeof losses / sizeof *losses; loss++)
      if (strcmp(failure->kind, losses[loss]) == 0 && !has_kind(second, failure->kind)) {
        lp_outcome *kept =
            lp_outcome_fail(second, failure->kind, failure->node, "%s", failure->reason);
        kept->cause = strdup(LP_CAUSE_HISTORY);
        kept->history = json_incref(history);
      }
}

json_t *lp_histogram_to_json(const lp_histogram *errors) {
  json_t *counts = json_array();
  int length = 2 * LP_ERROR_BINS;
  while (length && !errors->counts[(length - 1) / LP_ERROR_BINS][(length - 1) % LP_ERROR_BINS])
    length--;
  for (int i = 0; i < length; i++)
    json_array_append_new(counts,
                          json_integer(errors->counts[i / LP_ERROR_BINS][i % LP_ERROR_BINS]));
  return counts;
}

lp_histogram lp_histogram_from_json(const json_t *counts) {
  lp_histogram errors;
  for (int i = 0; i < 2 * LP_ERROR_BINS; i++)
    errors.counts[i / LP_ERROR_BINS][i % LP_ERROR_BINS] =
        json_integer_value(json_array_get(counts, i));
  return errors;
}
