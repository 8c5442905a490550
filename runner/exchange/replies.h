/* Judges a case on the outputs that came back for it, in the place of a worker. */
#ifndef LPRUN_RUNNER_EXCHANGE_REPLIES_H
#define LPRUN_RUNNER_EXCHANGE_REPLIES_H

#include "execution/job.h"
#include "safetensors.h"

/* The file that answers one part of an export. */
typedef struct lp_replies {
  const char *name; /* within the export's folder */
  lp_safetensors file;
  const char *fault_kind; /* if it cannot be read: how each of its calls fails */
  lp_text fault;
} lp_replies;

/* What an export says of one case. */
typedef struct lp_exported {
  const char *stamp, *handed_over; /* as in lp_tour */
  const lp_replies *replies;
} lp_exported;

/* Fails, and says why, if the case is broken or is not what was exported. */
bool lp_replies_judge(const lp_exported *exported, const lp_job *job, lp_assignment assigned);

#endif
