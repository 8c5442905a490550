/* A failing case in a form that can be cut down: some of its nodes, with their operands' values. */
#ifndef LPRUN_RUNNER_DIAGNOSIS_SPECIMEN_H
#define LPRUN_RUNNER_DIAGNOSIS_SPECIMEN_H

#include "cases/case.h"
#include "execution/outcome.h"

typedef struct lp_run {
  int64_t first, count;
} lp_run;

/* Axes that follow one loop keep one length, so they are cut together. */
typedef struct lp_dimension {
  lp_run *runs;   /* the original indices that are kept; an stb_ds array */
  int64_t length; /* originally */
  int64_t focus;  /* the index of the first wrong element, or 0 */
} lp_dimension;

typedef struct lp_part {
  void *storage;               /* a copy from when it was first read, or NULL */
  int dimensions[LP_MAX_RANK]; /* -1 for an axis that stays as it is */
  bool keeps_layout;
  bool is_aliased; /* a node reads and writes its storage */
} lp_part;

typedef struct lp_specimen {
  const lp_case *original;
  int failed_node;
  bool *keeps_node;
  lp_part *parts;           /* by tensor */
  lp_dimension *dimensions; /* an stb_ds array */
  bool is_fused;
  int repeats;
} lp_specimen;

/* Takes the nodes from `first_node` to the one that failed. lp_specimen_free is then due. */
bool lp_specimen_take(lp_specimen *specimen, const lp_case *original, const lp_outcome *failure,
                      int first_node, uint64_t seed);
void lp_specimen_free(lp_specimen *specimen);

int64_t lp_runs_length(const lp_run *runs);

/* A tensor with the shape that it has been cut to. */
lp_tensor lp_specimen_tensor(const lp_specimen *specimen, int tensor);
/* Where an element of that tensor lies in its part's storage. */
int64_t lp_specimen_position(const lp_specimen *specimen, int tensor, int64_t index);
/* Whether a kept node reads it, and no kept node computes it. */
bool lp_specimen_is_input(const lp_specimen *specimen, int tensor);

/* ---- listing.c ---- */

/* A Lua file with the one case, or NULL if its inputs are too many to write out. */
char *lp_specimen_to_lua(const lp_specimen *specimen);

#endif
