/* Baselines: back ends' own bits, recorded so that a later run can name what changed. */
#ifndef LPRUN_RUNNER_REPORTS_BASELINE_H
#define LPRUN_RUNNER_REPORTS_BASELINE_H

#include "cases/corpus.h"
#include "execution/outcome.h"
#include "workers/backend.h"

/* Only the first two fail a case. */
typedef enum lp_change {
  LP_CHANGED,
  LP_NEWLY_SKIPPED,
  LP_NEW,
  LP_REDEFINED,
  LP_NOT_COMPARED,
  LP_UNCHANGED,
  LP_CHANGE_COUNT,
} lp_change;

typedef struct lp_baseline {
  const char *path;
  uint64_t seed;
  json_t *backends; /* by label */
  json_t *matched;  /* the recorded cases, by the label of the back end that runs now */
  size_t counts[LP_CHANGE_COUNT];
} lp_baseline;

void lp_baseline_start(lp_baseline *baseline, uint64_t seed);
void lp_baseline_add(lp_baseline *baseline, const lp_target *target, const lp_case *described,
                     const lp_outcome *outcome);
bool lp_baseline_write(const lp_baseline *baseline, const char *path);

bool lp_baseline_read(lp_baseline *baseline, const char *path);
/* Finds a back end by its label. One that runs alone also matches a baseline of just one. */
bool lp_baseline_match(lp_baseline *baseline, const lp_target *target, bool is_alone);
/* Fails the outcome if its bits changed or it is newly skipped. */
void lp_baseline_compare(lp_baseline *baseline, const lp_target *target, const lp_case *described,
                         lp_outcome *outcome);
void lp_baseline_summarise(const lp_baseline *baseline, const lp_corpus *corpus, FILE *out);

void lp_baseline_free(lp_baseline *baseline);

#endif
