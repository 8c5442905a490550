/* Estimates a softmax's exponentials. */
#include "band.h"

#include "fast/functions.h"
#include "fast/wide_functions.h"

/* A narrow e takes z's low half to first order. It is 0 under 2^-721, which is negligible.
 *
 * A wide e is exp(z + 400 log 2), whose argument is off by under 2^-91. Under z = -870 it is 0, and
 * off by 2^-855 at most. A tiny z stays in a half of its own, where it breaks ties. */
LP_CLONES void lp_row_exponentials(bool wide, int count, const lp_pairs *restrict z,
                                   lp_estimates *restrict e) {
  const lp_pair log_lift = {0x1.1542457337d43p+8, -0x1.e3948c376279dp-48};
  const double least = wide ? -870 : -500, lift = lp_lift(true);
  if (!wide) {
    for (int i = 0; i < count; i++)
      e->values.high[i] = z->high[i] < least ? least : z->high[i];
    lp_tile_exp(count, e->values.high, e->values.high);
    for (int i = 0; i < count; i++) {
      const double value = e->values.high[i] * (1 + z->low[i]);
      e->values.high[i] = z->high[i] < least ? 0 : value;
      e->errors[i] = e->values.high[i] * (LP_FUNCTION_ERROR + 4 * LP_F64_STEP);
    }
    return;
  }
  for (int i = 0; i < count; i++) {
    const lp_pair raised = lp_pair_add(true, lp_pairs_get(true, z, i), log_lift);
    lp_pairs_put(true, &e->values, i, lp_pair_select(z->high[i] < least, lp_pair_of(0), raised));
  }
  lp_wide_exp(count, &e->values);
  for (int i = 0; i < count; i++) {
    const double high = z->high[i], size = fabs(high);
    const lp_pair value = lp_pairs_get(true, &e->values, i);
    const lp_estimate usual = {value, value.high * (LP_WIDE_FUNCTION_ERROR + 0x1p-91)};
    const lp_estimate near = {{lift, high * lift}, size * lift * (size + 2 * LP_F64_STEP)};
    const lp_estimate far = {{0, 0}, high == -INFINITY ? 0 : high < -2700 ? 0x1p-950 : 0x1p-850};
    lp_estimates_put(
        true, e, i,
        lp_estimate_select(high < least, far, lp_estimate_select(size < 0x1p-46, near, usual)));
  }
}
