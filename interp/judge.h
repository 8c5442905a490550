/* Judges one result, tile by tile, as the fast paths deliver them. */
#ifndef LPRUN_INTERP_JUDGE_H
#define LPRUN_INTERP_JUDGE_H

#include "doubt.h"
#include "reference.h"

typedef struct lp_judge {
  const lp_request *request;
  const lp_plan *plan;
  bool has_results;           /* otherwise it only computes */
  const lp_doubts *inherited; /* by buffer; NULL unless the run is fused */
  lp_doubts *doubts;          /* this result's own, if a later node reads it */
  bool must_settle;           /* its values are open, and a sum reads them */
  lp_judgement *judgement;    /* of this result alone */
} lp_judge;

void lp_judge_result(const lp_judge *judge);

#endif
