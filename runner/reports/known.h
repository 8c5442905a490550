/* Lists of known failures, which are reported but do not fail a run. */
#ifndef LPRUN_RUNNER_REPORTS_KNOWN_H
#define LPRUN_RUNNER_REPORTS_KNOWN_H

#include "commands/contest.h"

enum { LP_KNOWN_FORMAT = 1 };

/* What the patterns under it share. */
typedef struct lp_known_group {
  char *backend, *kind, *reason;
  size_t excused; /* cases */
} lp_known_group;

typedef struct lp_known_entry {
  char *pattern;
  size_t literal_length; /* of the start that every ID it matches must have */
  int group, line;
  size_t passed, failed; /* of the cases that it covers */
} lp_known_entry;

/* Arrays are stb_ds's. With none, nothing is known. */
typedef struct lp_known {
  const char *path;
  char *text; /* of the file */
  lp_known_group *groups;
  lp_known_entry *entries;
  /* Indices of entries. A list may name thousands of cases one by one, so those are in a map. */
  int *globs;
  struct lp_known_case {
    char *key;
    int *value;
  } * by_id;
} lp_known;

bool lp_known_read(lp_known *known, const char *path);
void lp_known_free(lp_known *known);

/* The first entry that covers such a failure, or NULL. */
const lp_known_entry *lp_known_find(const lp_known *known, const lp_target *target,
                                    const lp_case *described, const char *kind);

/* Marks the failures that the list covers. One that it does not becomes the first, so that
 * `outcome->known` speaks for the whole case. */
void lp_known_apply(lp_known *known, const lp_target *target, const lp_case *described,
                    lp_outcome *outcome);

/* Counts the known failures, and names the entries that cover a case that passed. */
void lp_known_summarise(const lp_known *known, const lp_contest *contest, FILE *out);
json_t *lp_known_list_passing(const lp_known *known);

/* ---- known_draft.c ---- */

/* Reads the list that is to grow, if it exists. */
bool lp_known_open_draft(lp_known *draft, const char *path);
/* Appends entries for the failures that it lacks, and leaves what it holds as it is. */
bool lp_known_write_draft(const lp_known *draft, const lp_contest *contest, FILE *out);

#endif
