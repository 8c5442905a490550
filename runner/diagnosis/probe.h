/* Measures a black box's arithmetic. */
#ifndef LPRUN_RUNNER_DIAGNOSIS_PROBE_H
#define LPRUN_RUNNER_DIAGNOSIS_PROBE_H

#include "lab.h"

/* Measures one family of operators on one format. */
typedef struct lp_prober {
  lp_lab *lab;
  const char *family;
  const lp_format *format;
  json_t *departure; /* what has been found */
  char *findings;    /* in words */
  bool has_fault;
  bool is_broken;
} lp_prober;

/* Runs `lp.check(EXPRESSION)`, and reads the first `count` values that the back end returned.
 * Returns false if it returned none. In the expression, `F` is the format's name. */
LP_PRINTF(4)
bool lp_probe_read(lp_prober *prober, double *values, int count, const char *expression, ...);

LP_PRINTF(2) void lp_probe_note(lp_prober *prober, const char *format, ...);

/* Finds the bits and the rounding of the accumulator. Returns false if the back end runs no sum. */
bool lp_probe_accumulator(lp_prober *prober);

/* Prints what it finds, and returns the profile; or NULL, having said why. */
json_t *lp_probe(lp_lab *lab, FILE *out);

#endif
