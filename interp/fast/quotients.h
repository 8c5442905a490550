/* What the steps of div's gradients make of a term, and so of its sum. */
#ifndef LPRUN_INTERP_FAST_QUOTIENTS_H
#define LPRUN_INTERP_FAST_QUOTIENTS_H

#include "fast.h"

/* Ranks each of a tile of terms. A sum has the least of its terms' ranks. */
void lp_quotients_rank(const lp_plan *plan, int count, double (*factors)[LP_TILE], double *ranks);

/* Before lp_sums_round, sets the grains and shifts that the sums' ranks imply. */
void lp_quotients_describe(const double *ranks, int count, lp_sums *sums);

/* After it, marks the sums that are undetermined. */
void lp_quotients_mark(const double *ranks, lp_tile *tile);

#endif
