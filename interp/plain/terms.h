/* What the sum rule needs to know of one element's terms. */
#ifndef LPRUN_INTERP_PLAIN_TERMS_H
#define LPRUN_INTERP_PLAIN_TERMS_H

#include "plan.h"

enum { LP_POSITIVE, LP_NEGATIVE };
enum { LP_NO_GRAIN = 1 << 20 /* of no values at all: above any real one */ };

/* Non-finite terms are left out of the numbers here. */
typedef struct lp_totals {
  lp_exact exact;     /* X; for quotients, near enough that it rounds as X does */
  lp_exact low, high; /* sums of the least and the greatest that each term may become */
  lp_exact signs[2];  /* the greatest total magnitude of the positive and of the negative terms */
  int64_t grain;      /* the exponent of q */
  bool has_nan;
  bool has_infinity[2];
  bool may_have_nan;    /* a departure can turn an infinite term into 0 times infinity */
  bool is_undefined;    /* a step leaves the normal range, whatever the profile */
  bool is_undetermined; /* a step leaves it under this profile */

  /* Of a scaled product, whose factors may meet in any order. */
  lp_exact gain;      /* no product of some of a term's factors is larger, and it is at least 1 */
  bool may_underflow; /* some such product may be no multiple of the accumulator's least step */
  bool is_ambiguous;  /* a scale or the addend leaves even NaN and infinity open */
} lp_totals;

void lp_totals_add_up(lp_totals *totals, const lp_plan *plan, int64_t index);

/* Its last step, for a scaled product. */
void lp_totals_scale(lp_totals *totals, const lp_plan *plan, int64_t index);

#endif
