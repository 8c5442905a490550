/* Outcomes, and the runs that they belong to, as they are stored for a merge or a resumption. */
#ifndef LPRUN_RUNNER_SHARDS_RECORD_H
#define LPRUN_RUNNER_SHARDS_RECORD_H

#include "commands/contest.h"

enum { LP_RECORD_FORMAT = 1 };
#define LP_SHARD_FILE "shard.json"

/* The outcome must be as the back end left it, before a baseline or known failures are applied. */
json_t *lp_record_store(const lp_case *described, const lp_outcome *outcome);
const char *lp_record_id(const json_t *record);
/* Returns false if the record is damaged. */
bool lp_record_restore(const json_t *record, const lp_case *described, lp_outcome *outcome);

/* Whether all its text is as lp_clean_text leaves it, and so as lprun would have stored it. */
bool lp_is_printable(const json_t *stored);

/* What outcomes must share to count as those of one run. */
json_t *lp_run_identity(const lp_contest *contest);
/* Names the first thing in which two identities differ, or returns NULL. */
const char *lp_run_difference(const json_t *a, const json_t *b);

/* A shard's identity, where its cases came from, and `records`: a list of them by back end. */
json_t *lp_shard_to_json(const lp_contest *contest, json_t *records);
/* Writes a certify shard's folder. On failure, says why. */
bool lp_shard_write(json_t *shard, const char *folder);

/* The places of a corpus's cases, by ID. The caller frees it with shfree. */
typedef struct lp_case_place {
  const char *key;
  int value;
} lp_case_place;
lp_case_place *lp_case_places(const lp_corpus *corpus);

#endif
