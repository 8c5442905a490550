/* A scaled product's multipliers, scales and addend, ready for the fast sums. */
#ifndef LPRUN_INTERP_FAST_SCALED_H
#define LPRUN_INTERP_FAST_SCALED_H

#include "strips.h"
#include "sums.h"

typedef struct lp_scaled {
  lp_multipliers by;
  lp_view scales[2];   /* the first of x's and of y's; unset in a gemm */
  int64_t steps[2][2]; /* by side: to the next block of lines, and of terms */
} lp_scaled;

/* Completes a rule, if its plan is scaled. `scaled` must then outlive it. */
void lp_scaled_attach(lp_scaled *scaled, lp_sum_rule *rule);

/* The scales of at most LP_TILE terms: of one row of x or column of y, or of a strip of them. */
void lp_scaled_load(const lp_sum_rule *rule, int side, int64_t line, int64_t term, int count,
                    double *scales);
void lp_scaled_load_strip(const lp_sum_rule *rule, int side, int64_t line, int lines, int64_t term,
                          int count, double *scales);

/* What each line of a strip adds to a gain and a floor, as in lp_sums: by values, and by scales. */
typedef struct lp_reach {
  _Alignas(64) double gains[2][LP_STRIP];
  double floors[2][LP_STRIP];
} lp_reach;

void lp_reach_start(lp_reach *reach);
void lp_reach_take(lp_reach *reach, const lp_plan *plan, int side, int depth, const double *values,
                   const double *scales);

/* Sets the gains and floors of consecutive result elements, from their rows and columns alone. */
void lp_scaled_measure(lp_sums *sums, int64_t first, int count);

/* After that, multiplies their sums, and adds their addends. */
void lp_scaled_finish(lp_sums *sums, int64_t first, int count);

#endif
