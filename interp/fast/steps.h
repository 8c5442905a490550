/* What quantization allows besides its canonical values, a tile at a time. */
#ifndef LPRUN_INTERP_FAST_STEPS_H
#define LPRUN_INTERP_FAST_STEPS_H

#include "ranges.h"

/* Sets `is_doubtful` where a value may be flushed, or a step may leave the normal range. */
void lp_fast_doubt_steps(const lp_plan *plan, int count, const double *values, const double *scales,
                         uint64_t *is_doubtful);

/* Proves what it can of the elements that are not doubtful. */
void lp_fast_weigh_steps(const lp_plan *plan, int count, const double *values, const double *scales,
                         uint64_t *is_doubtful, lp_verdicts *verdicts);

#endif
