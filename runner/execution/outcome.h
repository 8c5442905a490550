/* What became of one case on one back end. */
#ifndef LPRUN_RUNNER_EXECUTION_OUTCOME_H
#define LPRUN_RUNNER_EXECUTION_OUTCOME_H

#include "hash.h"
#include "support.h"
#include "survey.h"

#include <jansson.h>

typedef enum lp_verdict { LP_NOT_RUN, LP_PASSED, LP_FAILED_CASE, LP_SKIPPED } lp_verdict;
extern const char *const lp_verdict_names[];

/* The kinds of failure. Users' scripts rest on these words. */
#define LP_KIND_WRONG_VALUE "wrong value"
#define LP_KIND_UNWRITTEN "unwritten"
#define LP_KIND_OUT_OF_BOUNDS "write out of bounds"
#define LP_KIND_CHANGED_INPUT "changed input"
#define LP_KIND_CRASH "crash"
#define LP_KIND_HANG "hang"
#define LP_KIND_ERROR "error"
#define LP_KIND_CHANGED_MODE "changed floating-point mode"
#define LP_KIND_ACCEPTED "accepted an invalid call"
#define LP_KIND_REFUSED "refused a valid call"
#define LP_KIND_VARYING "varying bits"
#define LP_KIND_CHANGED_BITS "changed bits"
#define LP_KIND_NEWLY_SKIPPED "newly skipped"
#define LP_KIND_MISSING "missing output"
#define LP_KIND_MALFORMED "malformed output"
extern const char *const lp_failure_kinds[]; /* all of them; ends with NULL */

#define LP_CAUSE_HISTORY "depends on history"

/* One element of one node's result. */
typedef struct lp_place {
  int node, result;
  int64_t index; /* -1 for no place */
} lp_place;

typedef struct lp_outcome {
  lp_verdict verdict;
  const char *kind;
  char *cause;
  char *reason;
  int node;         /* that failed or was skipped, or -1 */
  json_t *examples; /* wrong elements */
  json_t *map;      /* of where they lie, if the target is surveyed */
  json_t *history;  /* IDs of the cases that the worker ran just before */
  lp_place first_wrong;
  void **delivered;  /* an stb_ds array by buffer, if results are kept: copies of them, or NULL */
  lp_place poisoned; /* a wrong element that still holds the poison */
  const char *known; /* the reason that a list of known failures gives for this one */
  /* An stb_ds array of the failures after the first, so that a known one hides no other. */
  struct lp_outcome *others;

  int64_t judged, undetermined; /* elements */
  lp_histogram errors;          /* if the target is surveyed */
  lp_hash inputs, reference, outputs;
  bool is_whole;          /* the reference evaluated every node, so its hash holds */
  lp_hash stable_outputs; /* of the nodes that are not declared non-deterministic */
  lp_hash varying_nodes;  /* of the others' numbers; 0 if there are none */

  /* If evidence is kept, a list with an entry for each call: false for a refusal, the digest of
   * canonical results, or a list of the results themselves in base64. */
  json_t *evidence;
} lp_outcome;

void lp_outcome_clear(lp_outcome *outcome);
void lp_outcome_drop_results(lp_outcome *outcome);

/* The first failure stands, and outranks a skip; later ones join `others`. Returns the one that
 * holds this failure. */
LP_PRINTF(4)
lp_outcome *lp_outcome_fail(lp_outcome *outcome, const char *kind, int node, const char *format,
                            ...);
/* Returns whether it set the outcome. */
bool lp_outcome_skip(lp_outcome *outcome, int node, const char *reason);

/* Holds run number `run`, from 0, against the bits of the first, which `first` keeps. Returns
 * whether the next should follow. */
bool lp_outcome_end_repeat(lp_outcome *outcome, lp_hash *first, int run, int repeats);

/* A case's failures by number, from 0 for the first; NULL past the last. */
lp_outcome *lp_outcome_failure(const lp_outcome *outcome, int number);
/* Makes one of the others the first. */
void lp_outcome_promote(lp_outcome *outcome, lp_outcome *other);
/* Adds to a failed case's second run each way in which only its first run lost the worker. */
void lp_outcome_keep_losses(lp_outcome *second, const lp_outcome *first, json_t *history);

/* The allowed elements' bins and then the wrong ones', without the zeros at the end. */
json_t *lp_histogram_to_json(const lp_histogram *errors);
lp_histogram lp_histogram_from_json(const json_t *counts);

#endif
