/* The reference: judges a program's results, and leaves the canonical values in their place. */
#ifndef LPRUN_INTERP_REFERENCE_H
#define LPRUN_INTERP_REFERENCE_H

#include "plain/plain.h"
#include "survey.h"

enum { LP_MAX_EXAMPLES = 3 };

typedef struct lp_request {
  /* Valid nodes; more than one were run fused. Every buffer has data. Results in buffers marked
   * LP_BUFFER_WRITTEN are judged, and the others only computed. In a fused run, a result that a
   * later node reads is contiguous, has a buffer of its own, and is read in its own format. */
  const lp_program *program;
  /* By buffer, or NULL: a copy from before the run, where results may have overwritten operands. */
  void *const *sources;
  const lp_profile *profile;
  uint64_t poison;       /* what an unwritten element's code would be, at any width */
  uint64_t audit_seed;   /* picks the elements that the plain definitions check again */
  bool is_plain;         /* use no fast path */
  int64_t most_verdicts; /* a wrong result of up to this many elements gets `verdicts` */
  lp_survey *survey;     /* to fill, or NULL */
  /* May be NULL. Called, from several threads at once, before any judged code is replaced. */
  void (*before_replacing)(void *context);
  void *context;
} lp_request;

/* A wrong element, as the plain definitions see it. */
typedef struct lp_example {
  int64_t index;
  uint64_t code;
  lp_allowed allowed;
  lp_derivation derivation;
  int operand_count; /* 0 where the element is a sum of many terms */
  struct {
    const lp_format *format;
    uint64_t code;
  } operands[LP_MAX_FACTORS];
} lp_example;

enum { LP_ELEMENT_RIGHT, LP_ELEMENT_WRONG, LP_ELEMENT_UNDETERMINED };

typedef struct lp_judgement {
  int64_t judged, undetermined; /* elements, in all results */
  bool is_canonical;            /* every judged code was already the canonical one, but for NaNs */
  bool has_other_values;        /* besides zeros of the other sign, and undetermined elements */

  /* The first result that has wrong elements. */
  int64_t wrong;
  int node, result;
  int64_t first_poisoned; /* the first wrong element that equals the poison, or -1 */
  uint8_t *verdicts;      /* an LP_ELEMENT_... for each element, or NULL; the caller frees it */
  int example_count;
  lp_example examples[LP_MAX_EXAMPLES]; /* the first wrong elements */

  char audit_failure[256]; /* if not empty, a fast path is broken and nothing here holds */
} lp_judgement;

void lp_reference_judge(const lp_request *request, lp_judgement *judgement);

#endif
