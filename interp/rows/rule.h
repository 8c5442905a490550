/* The part of the bounds that all rows of a result share. docs/bounds.md has the letters. */
#ifndef LPRUN_INTERP_ROWS_RULE_H
#define LPRUN_INTERP_ROWS_RULE_H

#include "plan.h"

typedef enum lp_row_kind {
  LP_SOFTMAX,
  LP_LOG_SOFTMAX,
  LP_SOFTMAX_GRADIENT,
  LP_LOG_SOFTMAX_GRADIENT,
  LP_NORM,
  LP_NORM_GRADIENT,
  LP_WEIGHT_GRADIENT,
} lp_row_kind;

enum { LP_MOST_STEPS = 16 };

/* Units are logarithms, so that k roundings are k times one. */
typedef struct lp_row_rule {
  lp_row_kind kind;
  bool is_centered; /* layer_norm */
  double rows, length, log_length, eps;

  double step, addition;           /* u and a */
  double function, rescale;        /* f and rho */
  double steps[LP_MOST_STEPS + 1]; /* the relative error of that many steps */
  double summing;                  /* that of a sum along a row, or for a weight across them */
  double underflow, sum_underflow; /* t, of any step and of an addition */
  double flushed;                  /* phi */
  double largest, strict_largest;
  double most_shortfall; /* of d^2, as a share of it */

  double slope, chord, least_exp;  /* of a softmax: kappa, its exponential's chord, and t' */
  double mean_drift, spread_drift; /* of a norm: what |mu| and sigma each add to delta */
} lp_row_rule;

lp_row_rule lp_row_rule_of(const lp_plan *plan, int64_t rows, int64_t length);

/* For measures that are only estimates: bounds near any of the limits are infinite too. */
lp_row_rule lp_row_rule_with_margin(lp_row_rule rule);

static inline bool lp_is_softmax(lp_row_kind kind) { return kind < LP_NORM; }

#endif
