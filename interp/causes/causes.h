/* Names the cause of wrong results, if a known mechanism fits every element, wrong and right. */
#ifndef LPRUN_INTERP_CAUSES_H
#define LPRUN_INTERP_CAUSES_H

#include "reference.h"
#include "text.h"

/* For lp_request.most_verdicts: a result without its verdicts gets no cause. */
enum { LP_MOST_EXPLAINED_ELEMENTS = 1 << 22 };

typedef struct lp_evidence {
  /* After it has been judged, so that its buffers hold canonical values. */
  const lp_request *request;
  const lp_judgement *judgement;
  void *const *delivered; /* by buffer: the results as the back end left them */
  /* Operands are listed in order of value, so a place may stand for a value. */
  bool has_ordered_operands;
} lp_evidence;

/* Empty if no mechanism fits, or if unrelated ones do. */
lp_text lp_cause_find(const lp_evidence *evidence);

#endif
