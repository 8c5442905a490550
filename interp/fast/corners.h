/* A pointwise formula at one corner of its factors' ranges. */
#ifndef LPRUN_INTERP_FAST_CORNERS_H
#define LPRUN_INTERP_FAST_CORNERS_H

#include "ranges.h"

typedef struct lp_corner {
  _Alignas(64) double factors[LP_MAX_FACTORS][LP_TILE];
  lp_ranges exact; /* NaN where the value is; an outer one leaves out a function's allowance */
} lp_corner;

/* Bounds what evaluate_corner in plain/pointwise.c allows. On the outer side it raises `allowances`
 * to a function's own. It sets `is_doubtful` where the element may be undetermined. */
void lp_corner_evaluate(const lp_plan *plan, lp_side side, int count, lp_corner *corner,
                        double *allowances, uint64_t *is_doubtful);

/* Takes in the ends' roundings to f32, if that is the strict format, where `applies`; NULL stands
 * for everywhere. Ends are always far enough out for those to f64. */
void lp_include_wider_roundings(const lp_plan *plan, int count, const uint64_t *applies,
                                lp_ranges *range);

#endif
