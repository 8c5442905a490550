/* Suites: lists of the cases that a certificate requires, kept in a corpus's suites/ folder. */
#ifndef LPRUN_RUNNER_CASES_SUITE_H
#define LPRUN_RUNNER_CASES_SUITE_H

#include "case.h"
#include "profile.h"

typedef struct lp_suite {
  char *name; /* NAME@VERSION; NULL if no suite was asked for */
  char *path;
  struct lp_required_id {
    char *key;
    bool value; /* whether it was selected */
  } * ids;      /* in the file's order */
  size_t id_bytes;
  lp_profile *floor; /* the loosest that may be declared */
  char *pinned;      /* the digest that the file gives, or NULL */
  lp_digest digest;  /* of the cases as they are; empty unless all were selected */
} lp_suite;

/* Each of these two says why it fails. `name` without a version means the newest. */
bool lp_suite_read(lp_suite *suite, const char *root, const char *name);
/* Takes the digest if `cases` are all of the suite's, and fails if that is not the pinned one. */
bool lp_suite_seal(lp_suite *suite, const lp_case *cases);
void lp_suite_free(lp_suite *suite);

/* What a profile declares for one of these cases that the floor does not permit, or NULL. The
 * caller frees it. */
char *lp_suite_find_excess(const lp_suite *suite, const lp_case *cases, const lp_profile *profile);

#endif
