/* A run's progress: a file beside its output that gains a line for each finished case, and goes
 * once the run has been reported. */
#ifndef LPRUN_RUNNER_SHARDS_JOURNAL_H
#define LPRUN_RUNNER_SHARDS_JOURNAL_H

#include "record.h"

typedef struct lp_journal {
  char *path;
  FILE *file;        /* NULL if no progress is kept */
  json_t *records;   /* of a shard: a list by back end, of a list by case */
  bool *is_restored; /* by back end and case */
  bool has_cases;
} lp_journal;

/* With --resume, it gives the entrants the outcomes that it holds. On failure, says why. */
bool lp_journal_open(lp_journal *journal, lp_contest *contest);
void lp_journal_add(lp_journal *journal, const lp_contest *contest, const lp_entrant *entrant,
                    int index);
void lp_journal_close(lp_journal *journal, bool is_still_needed);

#endif
