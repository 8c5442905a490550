/* Which cases a command works on. */
#ifndef LPRUN_RUNNER_CASES_SELECTION_H
#define LPRUN_RUNNER_CASES_SELECTION_H

#include "suite.h"
#include "text.h"

typedef struct lp_shard {
  int number, count; /* from 1; a count of 0 for no split */
} lp_shard;

typedef struct lp_selection {
  lp_tier tier;
  const char **filters, **excludes; /* stb_ds arrays of patterns */
  const char *list_path;            /* --cases */
  struct lp_listed_id {
    char *key;
    bool value; /* whether the corpus has it */
  } * listed;
  struct lp_listed_id *exported; /* in an import or a merge, the only IDs that have results */
  bool was_export_filtered;
  const char *suite_name; /* as typed */
  lp_suite suite;
  lp_shard shard;
  struct lp_suspect {
    const char *pattern; /* that seems to hold a framework's name for a format */
    bool has_matched;
  } * suspects;
} lp_selection;

/* Reads the list of IDs, if there is one. */
bool lp_selection_open(lp_selection *selection);
/* `axes` is ",AXIS=VALUE" for every axis of the case, also those that its ID leaves out. */
bool lp_selection_wants(lp_selection *selection, const char *id, const char *axes, lp_tier tier);
/* Fails if a listed ID was never offered. Notes the patterns that misname a format. */
bool lp_selection_check_complete(const lp_selection *selection);
/* Whether anything but the tier leaves cases out. */
bool lp_selection_is_filtered(const lp_selection *selection);
void lp_selection_free(lp_selection *selection);

/* A pattern is a glob over the ID, or AXIS=VALUE[,AXIS=VALUE...], which the case must all have. */
bool lp_pattern_matches(const char *pattern, const char *id, const char *axes);
/* Ends a message about a pattern or an ID that holds a framework's name for a format, or is empty.
 */
lp_text lp_pattern_advice(const char *pattern);

#endif
