/* Estimates elements from their rows' estimates. Each formula ends in its division, as the plain
 * one does, so that a result that is a tie or a zero can come out exactly. */
#include "band.h"

typedef struct scratch {
  lp_pairs z;
  lp_estimates e;
} scratch;

typedef struct element {
  lp_estimate value;
  double radius, special;
} element;

/* ---- Softmax ---- */

/* z is often a tie, which log S breaks however small it is. z lies 2^32 times `nudge` from every
 * other tie, so a log S that is less than that rounds as that does. The radius is at least 2^-51
 * |z|, and its slack covers the difference. */
LP_INLINE lp_estimate log_softmax_value(lp_pair z, lp_estimate log_sum) {
  const double nudge = 0x1p-32 * lp_lesser(lp_grain_of_finite(z.low), 0x1p-55 * fabs(z.high));
  return lp_estimate_sub(
      true, (lp_estimate){z, 0},
      lp_estimate_select(lp_estimate_reach(log_sum) < nudge, lp_estimate_of(nudge), log_sum));
}

/* Lifted: e, ((g - pivot)*S - upstream)*e, or g*(S - 1) + (g - e*upstream). */
LP_INLINE lp_estimate softmax_numerator(bool wide, lp_row_kind kind, const lp_row_estimate *row,
                                        lp_estimate e, double g) {
  if (kind == LP_SOFTMAX)
    return e;
  if (kind == LP_LOG_SOFTMAX_GRADIENT)
    return lp_estimate_add(wide, lp_estimate_mul(wide, lp_estimate_of(g), row->center),
                           lp_estimate_sub(wide, lp_estimate_of(g * lp_lift(wide)),
                                           lp_estimate_mul(wide, e, row->upstream)));
  const lp_estimate centered = lp_estimate_sum(wide, g, -row->upstream_pivot.value.high);
  const lp_estimate excess =
      lp_estimate_sub(wide, lp_estimate_mul(wide, centered, row->moment), row->upstream);
  return lp_estimate_unlift(wide, lp_estimate_mul(wide, excess, e));
}

LP_INLINE element softmax_element(bool wide, const lp_row_rule *rule, const lp_row_estimate *row,
                                  const lp_row_bound *bound, const lp_row_operands *in,
                                  const scratch *known, int i) {
  const lp_row_kind kind = rule->kind;
  const lp_pair z = lp_pairs_get(true, &known->z, i);
  const double g = kind >= LP_SOFTMAX_GRADIENT ? in->of[LP_ROW_UPSTREAM][i] : 0;
  lp_row_element sizes = {-z.high, .upstream = fabs(g)};
  lp_estimate value;
  if (kind == LP_LOG_SOFTMAX) {
    value = log_softmax_value(z, row->center);
  } else {
    const lp_estimate e = lp_estimates_get(wide, &known->e, i);
    const lp_estimate numerator = softmax_numerator(wide, kind, row, e, g);
    value = lp_estimate_unlift_result(wide, lp_estimate_div(wide, numerator, row->divisor));
    sizes.share = e.value.high * (1 / row->moment.value.high);
  }
  const double of_mask = row->special != 0 ? INFINITY : kind == LP_LOG_SOFTMAX ? -INFINITY : 0;
  return (element){value, lp_softmax_radius(rule, bound, sizes),
                   in->of[LP_ROW_X][i] == -INFINITY ? of_mask : row->special};
}

/* ---- Norms ---- */

LP_INLINE element norm_element(bool wide, const lp_row_rule *rule, const lp_row_estimate *row,
                               const lp_row_bound *bound, const lp_row_operands *in, int i) {
  const lp_row_kind kind = rule->kind;
  const double weight = kind == LP_WEIGHT_GRADIENT ? 1 : in->of[LP_ROW_WEIGHT][i];
  const double bias = kind == LP_NORM ? in->of[LP_ROW_BIAS][i] : 0;
  const double g = kind == LP_NORM ? 1 : in->of[LP_ROW_UPSTREAM][i];
  const lp_estimate c =
      lp_estimate_sub(wide, lp_estimate_sum(wide, in->of[LP_ROW_X][i], -row->pivot), row->center);
  lp_estimate value = lp_estimate_mul(wide, c, lp_estimate_of(kind == LP_NORM ? weight : g));
  if (kind == LP_NORM_GRADIENT) {
    const lp_estimate h = lp_estimate_product(wide, g, weight);
    value = lp_estimate_sub(wide, lp_estimate_sub(wide, h, row->upstream_pivot), row->upstream);
    value = lp_estimate_sub(wide, value, lp_estimate_mul(wide, c, row->moment));
  }
  value = lp_estimate_div(wide, value, row->divisor);
  /* The plain definition keeps 256 bits of this before it adds to it. */
  if (wide)
    value.error += value.error > 0 ? 0x1p-250 * fabs(value.value.high) : 0;
  if (kind == LP_NORM)
    value = lp_estimate_add(wide, value, lp_estimate_of(bias));

  const lp_row_element sizes = {fabs(c.value.high), 0, fabs(weight), fabs(bias), fabs(g)};
  const double factors = sizes.weight + sizes.upstream, all = factors + sizes.bias;
  return (element){value, lp_norm_radius(rule, bound, sizes) + (factors < LP_ROW_LIMIT ? 0 : NAN),
                   all != all ? NAN : row->special};
}

/* ---- Tiles ---- */

LP_INLINE void evaluate(bool wide, const lp_row_rule *rule, const lp_band *band, int row,
                        const lp_row_operands *in, const scratch *known, int i,
                        lp_row_results *results) {
  lp_row_estimate estimate;
  lp_row_bound bound;
  lp_fields_get(band->estimates, LP_FIELDS_OF(lp_row_estimate), row, &estimate);
  lp_fields_get(band->bounds, LP_FIELDS_OF(lp_row_bound), row, &bound);
  if (!wide)
    estimate.center.value.low = 0;
  const element found = lp_is_softmax(rule->kind)
                            ? softmax_element(wide, rule, &estimate, &bound, in, known, i)
                            : norm_element(wide, rule, &estimate, &bound, in, i);
  lp_estimates_put(true, &results->estimates, i, found.value);
  results->radius[i] = found.radius;
  results->special[i] = found.special;
}

#define EACH_RUN(in)                                                                               \
  for (int row = (in)->rows[0], first = 0, end = (in)->first_run; first < (in)->count;             \
       row++, first = end, end = (int)lp_min(end + (in)->run, (in)->count))

/* With a constant kind, the loops have no branches. */
LP_INLINE void evaluate_as(bool wide, lp_row_kind kind, const lp_band *restrict band,
                           const lp_row_operands *restrict in, const scratch *restrict known,
                           lp_row_results *restrict results) {
  lp_row_rule rule = band->rows->rule;
  rule.kind = kind;
  const int count = in->count;
  if (in->run)
    EACH_RUN(in) {
      for (int i = first; i < end; i++)
        evaluate(wide, &rule, band, row, in, known, i, results);
    }
  else
#pragma omp simd
    for (int i = 0; i < count; i++)
      evaluate(wide, &rule, band, in->rows[i], in, known, i, results);
}

LP_INLINE void evaluate_at(bool wide, const lp_band *band, const lp_row_operands *in,
                           const scratch *known, lp_row_results *results) {
  switch (band->rows->rule.kind) {
  case LP_SOFTMAX: evaluate_as(wide, LP_SOFTMAX, band, in, known, results); break;
  case LP_LOG_SOFTMAX: evaluate_as(wide, LP_LOG_SOFTMAX, band, in, known, results); break;
  case LP_SOFTMAX_GRADIENT: evaluate_as(wide, LP_SOFTMAX_GRADIENT, band, in, known, results); break;
  case LP_LOG_SOFTMAX_GRADIENT:
    evaluate_as(wide, LP_LOG_SOFTMAX_GRADIENT, band, in, known, results);
    break;
  case LP_NORM: evaluate_as(wide, LP_NORM, band, in, known, results); break;
  case LP_NORM_GRADIENT: evaluate_as(wide, LP_NORM_GRADIENT, band, in, known, results); break;
  case LP_WEIGHT_GRADIENT: evaluate_as(wide, LP_WEIGHT_GRADIENT, band, in, known, results); break;
  }
}

LP_INLINE void subtract_maxima(const lp_band *restrict band, const lp_row_operands *restrict in,
                               lp_pairs *restrict z) {
  const double *x = in->of[LP_ROW_X], *tops = LP_FIELD(band->estimates, lp_row_estimate, pivot);
  if (in->run)
    EACH_RUN(in) {
      for (int i = first; i < end; i++)
        lp_pairs_put(true, z, i, lp_pair_sum(x[i], -tops[row]));
    }
  else
    for (int i = 0; i < in->count; i++)
      lp_pairs_put(true, z, i, lp_pair_sum(x[i], -tops[in->rows[i]]));
}

LP_CLONES void lp_band_evaluate(const lp_band *band, const lp_row_operands *in,
                                lp_row_results *results) {
  const lp_row_kind kind = band->rows->rule.kind;
  scratch known;
  if (lp_is_softmax(kind))
    subtract_maxima(band, in, &known.z);
  if (lp_is_softmax(kind) && kind != LP_LOG_SOFTMAX)
    lp_row_exponentials(band->wide, in->count, &known.z, &known.e);
  if (band->wide)
    evaluate_at(true, band, in, &known, results);
  else
    evaluate_at(false, band, in, &known, results);
}
