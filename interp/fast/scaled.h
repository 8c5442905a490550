/* A scaled product's multipliers, scales and addend, ready for the fast sums. */
#ifndef LPRUN_INTERP_FAST_SCALED_H
#define LPRUN_INTERP_FAST_SCALED_H

#include "sums.h"

typedef struct lp_scaled {
  lp_multipliers by;
  double *scales[2]; /* by block, of x and of y; NULL in a gemm */
  /* For each row of x and column of y, as in lp_sums. NULL for integers. */
  double *gains[2], *floors[2];
} lp_scaled;

/* Completes a rule, if its plan is scaled. `scaled` must then outlive it, and be closed. */
void lp_scaled_open(lp_scaled *scaled, lp_sum_rule *rule);
void lp_scaled_close(lp_scaled *scaled);

/* The scales of one line's terms, or of one term in each of several lines. */
void lp_scaled_load(const lp_sum_rule *rule, int side, int64_t line, int64_t term, bool along_terms,
                    int count, double *scales);

/* Multiplies the sums of consecutive result elements, and adds their addends. */
void lp_scaled_finish(lp_sums *sums, int64_t first, int count);

/* The same for integers, modulo 2^64. Returns how many bits a total of `bits` may then have. */
int lp_scaled_finish_integers(const lp_sum_rule *rule, int64_t first, int count, int bits,
                              uint64_t *totals);

#endif
