/* A first look at a pointwise result, which clears the tiles that are canonical throughout, or for
 * a function into f32 plainly right. Every other tile takes the usual path. */
#ifndef LPRUN_INTERP_FAST_SCREEN_H
#define LPRUN_INTERP_FAST_SCREEN_H

#include "plan.h"

typedef enum lp_clearance {
  LP_NOT_CLEARED,
  LP_CANONICAL,   /* but for NaNs */
  LP_OTHER_ZEROS, /* these two never with `wants_canonical` */
  LP_OTHER_VALUES,
} lp_clearance;

typedef struct lp_screen {
  const lp_plan *plan;
  lp_clearance (*clear)(const struct lp_screen *screen, int64_t first, int count);
  uint32_t *table; /* canonical codes by the only factor's, or NULL */
} lp_screen;

/* Returns false, and needs no closing, if it cannot serve the plan. */
bool lp_screen_open(lp_screen *screen, const lp_plan *plan, bool wants_canonical);
void lp_screen_close(lp_screen *screen);

/* Clears results that are all determined and right, and leaves canonical codes in their place. */
static inline lp_clearance lp_screen_clears(const lp_screen *screen, int64_t first, int count) {
  return screen->clear(screen, first, count);
}

#endif
