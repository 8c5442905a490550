/* How far a right result may lie from the exact one. docs/bounds.md derives these bounds, and names
 * their parts with the letters that the comments here give. A bound that is not finite leaves its
 * element undetermined. The fast path vectorises all of this, so only the rule may cause a branch.
 */
#ifndef LPRUN_INTERP_ROWS_BOUNDS_H
#define LPRUN_INTERP_ROWS_BOUNDS_H

#include "ball.h"
#include "rule.h"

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

/* ---- A row of a softmax ---- */

LP_INLINE double lp_softmax_drift(const lp_row_rule *rule, const lp_row_measures *row) {
  const double log_total = log(row->divisor);
  const double folding = lp_lesser(4 * rule->step * fabs(row->center), 0.5) + 2 * rule->flushed;
  const double terms = rule->function + rule->slope * (log(row->live) - log_total);
  const double rescaling = rule->rescale * (row->live - row->tops);
  const double summing = row->live * (rule->addition + 2 * rule->least_exp) + rescaling / 2 +
                         rescaling * rescaling / 8;
  const double finish =
      2 * rule->function + 4 * rule->step + (rule->function + 4 * rule->step) * log_total;
  const double saving = rule->function + rule->step * (1 + 3 * log_total);
  return folding + terms + summing + finish + (rule->kind >= LP_SOFTMAX_GRADIENT ? saving : 0);
}

/* The sum of g*y, or of g. */
LP_INLINE lp_ball lp_softmax_mean(const lp_row_rule *rule, const lp_row_measures *row,
                                  const lp_row_bound *bound) {
  const double n = rule->length, total = row->divisor, t = rule->underflow;
  lp_ball sum = {row->upstream, n * rule->flushed};
  double quotients = 0, reach = row->upstream;
  if (rule->kind == LP_SOFTMAX_GRADIENT) {
    const double shares = 1 + bound->fixed + bound->slope * rule->log_length + n * bound->absent;
    sum = (lp_ball){row->moment, bound->fixed * row->moment + bound->slope * row->far_moment +
                                     bound->absent * row->upstream + rule->flushed * shares};
    quotients = t * total * total; /* differentiating e/S divides by S*S */
    reach = lp_greater(reach, total * total);
  }
  sum = lp_ball_round(lp_ball_round(sum, rule->summing), rule->steps[5] + quotients);
  sum.error += 2 * n * t * total;
  const bool fits = 2 * reach < rule->largest;
  return (lp_ball){fits ? sum.value : 0, fits ? sum.error : INFINITY};
}

LP_INLINE lp_row_bound lp_softmax_bound(const lp_row_rule *rule, const lp_row_measures *row) {
  lp_row_bound bound = {.drift = lp_softmax_drift(rule, row)};
  bound.drift += 2 * row->live < rule->largest ? 0 : INFINITY;
  bound.fixed = expm1(bound.drift);
  bound.slope = (1 + bound.fixed) * rule->chord;
  bound.absent = (1 + bound.fixed) * 6 * rule->least_exp;
  if (rule->kind >= LP_SOFTMAX_GRADIENT)
    bound.mean = lp_softmax_mean(rule, row, &bound);
  return bound;
}

/* ---- A row of a norm ---- */

/* The relative error of 1/d, where sigma may be off by `drift`. */
LP_INLINE double lp_scale_error(const lp_row_rule *rule, const lp_row_measures *row, double drift) {
  const double n = rule->length, d = row->divisor, sigma = row->deviation / d, delta = drift / d;
  const double lost = (2 * (n + 1) * rule->sum_underflow + 4 * rule->underflow) / d / d;
  const double shortfall = lp_lesser(delta, sigma) * (2 * sigma - lp_lesser(delta, sigma)) + lost;
  const double excess = delta * (2 * sigma + delta) + lost;
  const double roundings = (n * rule->addition + 10 * rule->step) / 2 + rule->function + rule->step;

  const double spread = row->deviation + drift, size = fabs(row->center) + spread;
  const bool is_bounded = (2 * n * (spread * spread + size) + 2 * rule->eps < rule->largest) &
                          (2 * n * n * size * size < rule->strict_largest) &
                          (shortfall < rule->most_shortfall);
  const double error =
      lp_greater(expm1(roundings - log1p(-shortfall) / 2), -expm1(-roundings - log1p(excess) / 2));
  return error + (is_bounded ? 0 : INFINITY);
}

LP_INLINE void lp_bound_norm_gradient(const lp_row_rule *rule, const lp_row_measures *row,
                                      lp_row_bound *bound) {
  const double n = rule->length, r = lp_greater(1, lp_ball_reach(bound->scale));
  bound->h_error = (2 * rule->flushed + rule->underflow) * (1 + row->greatest_factor);
  const lp_ball mean = {row->upstream / n, bound->h_error};
  const lp_ball moment = {row->moment / n,
                          lp_ball_reach(mean) * bound->shift + bound->h_error * row->deviation};
  if (rule->is_centered)
    bound->mean = lp_ball_round(lp_ball_round(mean, rule->summing), rule->steps[9]);
  bound->moment = lp_ball_mul(lp_ball_mul(moment, bound->scale), bound->scale);
  bound->moment = lp_ball_round(lp_ball_round(bound->moment, rule->summing), rule->steps[16]);
  const double sums = row->moment + row->upstream * (1 + bound->offset + bound->shift);
  bound->reach = r * r * r * lp_greater(1 + row->greatest_factor, sums);
}

LP_INLINE lp_row_bound lp_norm_bound(const lp_row_rule *rule, const lp_row_measures *row) {
  const double mean = fabs(row->center), r = 1 / row->divisor;
  double drift = rule->flushed;
  if (rule->is_centered)
    drift += rule->mean_drift * mean + rule->spread_drift * row->deviation +
             2 * rule->length * rule->sum_underflow + 2 * rule->underflow;
  lp_row_bound bound = {.scale = {r, r * lp_scale_error(rule, row, drift)},
                        .shift = drift + rule->flushed + rule->steps[3] * (mean + drift),
                        .offset = 2 * mean,
                        .spread = row->deviation};
  if (rule->kind == LP_NORM_GRADIENT) {
    bound.shift *= 2;
    lp_bound_norm_gradient(rule, row, &bound);
  }
  return bound;
}

LP_INLINE lp_row_bound lp_row_bound_of(const lp_row_rule *rule, const lp_row_measures *row) {
  return lp_is_softmax(rule->kind) ? lp_softmax_bound(rule, row) : lp_norm_bound(rule, row);
}

/* ---- Elements ---- */

/* Magnitudes. */
typedef struct lp_row_element {
  double distance; /* z, or c */
  double share;    /* softmax's y */
  double weight, bias, upstream;
} lp_row_element;

LP_INLINE double lp_softmax_radius(const lp_row_rule *rule, const lp_row_bound *row,
                                   lp_row_element at) {
  const lp_row_kind kind = rule->kind;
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
LP_INLINE double lp_norm_radius(const lp_row_rule *rule, const lp_row_bound *row,
                                lp_row_element at) {
  const lp_row_kind kind = rule->kind;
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
