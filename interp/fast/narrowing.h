/* Multiplies strips where each product may be rounded to a narrow format before it is added. */
#ifndef LPRUN_INTERP_FAST_NARROWING_H
#define LPRUN_INTERP_FAST_NARROWING_H

#include "panel.h"

/* Whether lp_narrowing_multiply serves a plan that narrows its products. */
bool lp_narrowing_suits(const lp_plan *plan);

/* Sets the patches of every plane but the values. Those of the greatest are NaN where a product
 * overflows. Without `is_moved`, the least and the greatest factors are their weights. */
void lp_narrowing_multiply(const lp_plan *plan, const lp_strips strips[LP_PLANES], bool is_moved,
                           lp_patch patches[LP_PLANES]);

#endif
