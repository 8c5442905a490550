/* What quantization allows besides its canonical values, a tile at a time. */
#ifndef LPRUN_INTERP_FAST_STEPS_H
#define LPRUN_INTERP_FAST_STEPS_H

#include "ranges.h"

/* Stands for zero in a format of scales that has none, and rounds to its least value. */
#define LP_LEAST_SCALE 0x1p-900

/* Each sets `is_doubtful` where a value may be flushed, or a step may leave the normal range. Their
 * ranges hold only for the other elements. */

/* Where an element may lie before its last rounding, under one scale. `maxima` is NULL unless the
 * scale was found from them. `others` is the other end of the scale's range, or `scales` itself. */
void lp_fast_range_steps(const lp_plan *plan, lp_side side, int count, const double *values,
                         const double *scales, const double *others, const double *maxima,
                         lp_ranges *range, uint64_t *is_doubtful);

/* The values of the scales that `quantize` may find for these maxima, by lp_side. */
void lp_fast_range_scales(const lp_plan *plan, int count, const double *maxima, lp_ranges *scales,
                          uint64_t *is_doubtful);

#endif
