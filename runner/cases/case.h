/* A case: a program, the recipes for its inputs, and what is asked of each node. */
#ifndef LPRUN_RUNNER_CASES_CASE_H
#define LPRUN_RUNNER_CASES_CASE_H

#include "digest.h"
#include "inputs/generator.h"
#include "operator.h"
#include "support.h"
#include "text.h"

typedef enum lp_tier { LP_TIER_QUICK, LP_TIER_STANDARD, LP_TIER_FULL } lp_tier;
extern const char *const lp_tier_names[]; /* ends with NULL */

typedef struct lp_fill {
  lp_tensor region;
  lp_generator generator; /* a literal's codes belong to the case */
  int ordinal;
  int previous; /* the fill that this one writes over, or -1 */
} lp_fill;

typedef enum lp_origin {
  LP_ORIGIN_INPUT,
  LP_ORIGIN_EMPTY, /* lp.empty */
  LP_ORIGIN_RESULT,
  LP_ORIGIN_VOID, /* the result of an invalid call */
} lp_origin;

/* What will become a buffer. */
typedef struct lp_storage {
  const lp_format *format; /* that it was made for */
  int64_t bits;
  lp_origin origin;
  int last_fill; /* or -1 */
  bool is_used;
  bool is_written; /* by a node, among those built so far */
  bool is_checked; /* by name, so that a fused run must deliver it */
} lp_storage;

typedef enum lp_demand {
  LP_MUST_RUN,
  LP_MUST_REFUSE,
  LP_MAY_REFUSE,
  LP_CONTROL, /* a valid call, without which a refusal does not count */
} lp_demand;

typedef struct lp_node_note {
  lp_demand demand;
  int line;
  bool is_reached; /* by a check */
  double work;
  lp_validity fault; /* of a call that must be refused */
  int call;          /* of a gradient: the node that it differentiates */
} lp_node_note;

typedef struct lp_expectation {
  int tensor, known;
  int after_nodes; /* how many had been built */
  int line;
} lp_expectation;

/* Arrays are stb_ds's. `storages` goes by buffer, and `notes` by node. */
typedef struct lp_case {
  char *id;
  const char *path; /* of its Lua file, as the user would name it */
  int test;         /* index into lp_corpus.tests */
  lp_tier tier;
  bool is_fused;
  int repeats;

  lp_node *nodes;
  lp_node_note *notes;
  lp_tensor *tensors;
  lp_attribute *attributes;
  lp_storage *storages;
  lp_fill *fills;
  lp_expectation *expectations;
  int *checked; /* the tensors that checks name */
  char *axes;   /* as patterns take them: see lp_selection_wants */
} lp_case;

/* Moves a case out of `draft`, whose arrays keep their room for the next one. */
lp_case lp_case_take(lp_case *draft);
void lp_case_free(lp_case *described);

/* Of the program and its demands: all that defines the case but its inputs' values. */
lp_hash lp_case_hash(const lp_case *described);

/* Of an stb_ds array of cases, in whatever order they stand. */
lp_digest lp_cases_digest(const lp_case *cases);

double lp_case_work(const lp_case *described);

static inline size_t lp_storage_bytes(const lp_storage *storage) { return (storage->bits + 7) / 8; }

/* Whether a tensor whose elements are distinct covers its whole storage. */
bool lp_case_is_dense(const lp_case *described, const lp_tensor *tensor);

lp_signature lp_case_signature(const lp_case *described, const lp_node *node);

/* Its operator, followed by " gradient" if it is one. */
lp_text lp_node_name(const lp_node *node);

/* Lists the tensors that a node reads, and returns how many. */
int lp_node_reads(const lp_node *node, int tensors[LP_MAX_OPERANDS + 1]);

#endif
