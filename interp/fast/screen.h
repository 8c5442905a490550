/* A first look at a pointwise result, which clears the tiles that are canonical throughout. It
 * works in 32-bit lanes, and every other tile takes the usual path. */
#ifndef LPRUN_INTERP_FAST_SCREEN_H
#define LPRUN_INTERP_FAST_SCREEN_H

#include "plan.h"

typedef struct lp_screen {
  const lp_plan *plan;
  uint32_t *table; /* canonical codes by the only factor's, or NULL to compute in f32 */
} lp_screen;

/* Returns false, and needs no closing, if it cannot serve the plan. */
bool lp_screen_open(lp_screen *screen, const lp_plan *plan);
void lp_screen_close(lp_screen *screen);

/* Whether these results are all determined and canonical. If so, it makes their NaNs canonical. */
bool lp_screen_clears(const lp_screen *screen, int64_t first, int count);

#endif
