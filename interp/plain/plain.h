/* The plain definitions of the verdict rules: one element at a time, in exact arithmetic. */
#ifndef LPRUN_INTERP_PLAIN_H
#define LPRUN_INTERP_PLAIN_H

#include "allowed.h"
#include "plan.h"

/* How an allowed set came about, for a failure's message. */
typedef struct lp_derivation {
  char exact[64];
  char rule[128]; /* empty if the value is simply rounded once */
} lp_derivation;

/* Each finds the allowed results of one element. `derivation` may be NULL. */
void lp_plain_element(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                      lp_derivation *derivation); /* by whichever rule the plan has */
void lp_plain_pointwise(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                        lp_derivation *derivation);
void lp_plain_sum(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                  lp_derivation *derivation);

void lp_plain_scale(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                    lp_derivation *derivation);
void lp_plain_quantize(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                       lp_derivation *derivation);
void lp_plain_quantize_static(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                              lp_derivation *derivation);
void lp_plain_dequantize(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                         lp_derivation *derivation);

/* Whether a pointwise intermediate of a fused run, unrounded or not, has just one value. */
bool lp_plain_is_settled(const lp_plan *plan, int64_t index);

/* Whether a fused run may keep this plan's result wider than its format. */
bool lp_plan_may_skip_rounding(const lp_plan *plan);

/* Whether departures leave a pointwise intermediate's values open. */
static inline bool lp_plan_is_open(const lp_plan *plan) {
  return plan->formula->pointwise && (lp_plan_is_widened(plan) || lp_plan_may_skip_rounding(plan));
}

/* The `exact` of every transcendental formula. Its factors are x and, in a gradient, g. */
int lp_plain_curve(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants);
/* How far from that value a right kernel may be before it rounds. Returns false if without bound.
 */
bool lp_plain_allowance(const lp_plan *plan, mpfr_srcptr *factors, mpfr_srcptr value,
                        mpfr_ptr radius);

/* Rounds an exact value as the plan's result. Returns false where that is undetermined. */
bool lp_plain_round(const lp_plan *plan, mpfr_srcptr value, uint64_t *code);

/* Allows what any value from `low` to `high` gives when it is rounded once, or flushed. */
void lp_plain_allow(const lp_plan *plan, mpfr_srcptr low, mpfr_srcptr high, lp_allowed *allowed);

void lp_derivation_set_exact(lp_derivation *derivation, mpfr_srcptr value);

#endif
