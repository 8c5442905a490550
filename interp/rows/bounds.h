/* How far a right result may lie from the exact one. docs/bounds.md derives these bounds, and names
 * their parts with the letters that the comments here give. A bound that is not finite leaves its
 * element undetermined. */
#ifndef LPRUN_INTERP_ROWS_BOUNDS_H
#define LPRUN_INTERP_ROWS_BOUNDS_H

#include "ball.h"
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

/* What all rows of a result share. Units are logarithms, so that k roundings are k times one. */
typedef struct lp_row_rule {
  lp_row_kind kind;
  bool is_centered; /* layer_norm */
  double rows, length, eps;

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

/* What a row's bound depends on. h is g*weight, and for a softmax g. */
typedef struct lp_row_measures {
  double center;          /* m, or mu */
  double divisor;         /* S, or d */
  double deviation;       /* sigma */
  double live, tops;      /* how many elements are finite, and how many equal m */
  double upstream;        /* the sum of |h| */
  double moment;          /* the sum of |h|*y, or of |h|*|c| */
  double far_moment;      /* the sum of |h|*y*|z| */
  double greatest_factor; /* of any |g| or |weight| */
} lp_row_measures;

typedef struct lp_row_bound {
  /* Of a softmax. */
  double drift;                /* Delta */
  double fixed, slope, absent; /* y's error is y*(fixed + slope*|z|) + absent */
  /* Of a norm. */
  lp_ball scale;  /* 1/d */
  double shift;   /* the error of c */
  double offset;  /* 2*|mu| */
  double spread;  /* sigma */
  double h_error; /* of any h, from underflow and flushing */
  double reach;   /* of the row's factors in any partial product of a gradient */
  /* Of gradients: the sum of g*y or of g, or the means of h and of h*c/d^2. */
  lp_ball mean, moment;
} lp_row_bound;

lp_row_bound lp_row_bound_of(const lp_row_rule *rule, const lp_row_measures *row);

/* Magnitudes. */
typedef struct lp_row_element {
  double distance; /* z, or c */
  double share;    /* softmax's y */
  double weight, bias, upstream;
} lp_row_element;

LP_INLINE double lp_softmax_radius(const lp_row_rule *rule, lp_row_kind kind,
                                   const lp_row_bound *row, lp_row_element at) {
  const bool is_masked = at.distance == INFINITY;
  const double y_error = at.share * (row->fixed + row->slope * at.distance) + row->absent;
  const lp_ball y = {at.share, is_masked ? 0 : y_error}, g = {at.upstream, rule->flushed};
  if (kind == LP_SOFTMAX)
    return y.error;
  if (kind == LP_LOG_SOFTMAX)
    return is_masked ? 0 : row->drift + rule->slope * at.distance;
  lp_ball result = kind == LP_SOFTMAX_GRADIENT ? lp_ball_mul(y, lp_ball_add(g, row->mean))
                                               : lp_ball_add(g, lp_ball_mul(y, row->mean));
  return lp_ball_round(result, rule->steps[3]).error + (is_masked ? 0 : 4 * rule->underflow);
}

/* For a weight's gradient, this is one row's share. */
LP_INLINE double lp_norm_radius(const lp_row_rule *rule, lp_row_kind kind, const lp_row_bound *row,
                                lp_row_element at) {
  const double *steps = rule->steps, r = lp_ball_reach(row->scale);
  const lp_ball c = {at.distance, row->shift}, normal = lp_ball_mul(c, row->scale);
  const double x = lp_ball_reach(c) + row->offset;
  double error, product; /* the second bounds every partial product */
  if (kind == LP_NORM) {
    const lp_ball weighted = lp_ball_mul(normal, (lp_ball){at.weight, rule->flushed});
    error = lp_ball_round(weighted, steps[4]).error + steps[2] * at.bias + rule->flushed;
    product = lp_greater(1, x) * lp_greater(1, r) * lp_greater(1, at.weight);
    error = 2 * (product + at.bias) < rule->largest ? error : INFINITY;
  } else if (kind == LP_NORM_GRADIENT) {
    const lp_ball h = {at.upstream * at.weight, row->h_error};
    const lp_ball sum = lp_ball_add(lp_ball_add(lp_ball_round(h, steps[5]), row->mean),
                                    lp_ball_mul(c, row->moment));
    product = row->reach * lp_greater(1, x + row->spread);
    error = 2 * product < rule->largest ? lp_ball_mul(sum, row->scale).error : INFINITY;
  } else {
    const lp_ball g = {at.upstream, rule->flushed};
    error = lp_ball_round(lp_ball_mul(normal, g), steps[4]).error;
    error += rule->summing * (lp_ball_reach(g) * x * r + error);
    product = lp_greater(1, x) * lp_greater(1, r) * lp_greater(1, at.upstream);
    error = 2 * rule->rows * product < rule->largest ? error : INFINITY;
  }
  return error + 8 * rule->underflow * product;
}

#endif
