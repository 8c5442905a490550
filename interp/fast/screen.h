/* A first look at a pointwise result, which clears the tiles that are canonical throughout, or for
 * a function into f32 plainly right. It works in 32-bit lanes, and other tiles take the usual path.
 */
#ifndef LPRUN_INTERP_FAST_SCREEN_H
#define LPRUN_INTERP_FAST_SCREEN_H

#include "plan.h"

typedef struct lp_screen {
  const lp_plan *plan;
  uint32_t *table; /* canonical codes by the only factor's, or NULL to compute in f32 */
  bool is_curve;   /* a function into f32 */
} lp_screen;

/* Returns false, and needs no closing, if it cannot serve the plan. */
bool lp_screen_open(lp_screen *screen, const lp_plan *plan, bool wants_canonical);
void lp_screen_close(lp_screen *screen);

typedef enum lp_clearance {
  LP_NOT_CLEARED,
  LP_CANONICAL,   /* but for NaNs */
  LP_OTHER_ZEROS, /* these two never with `wants_canonical` */
  LP_OTHER_VALUES,
} lp_clearance;

/* Clears results that are all determined and right, and leaves the canonical codes in their place.
 */
lp_clearance lp_screen_clears(const lp_screen *screen, int64_t first, int count);

#endif
