/* Adds up a row for the fast path, a tile at a time. */
#include "estimates.h"

enum { LANES = 8 };

/* A compensated sum, and that of its terms' magnitudes. */
typedef struct total {
  double high[LANES], low[LANES], magnitude[LANES];
} total;

LP_INLINE void add_to_lane(bool wide, total *sum, int lane, const lp_pairs *terms, int i) {
  const lp_pair term = lp_pairs_get(wide, terms, i);
  const lp_pair next = wide ? lp_pair_add(true, (lp_pair){sum->high[lane], sum->low[lane]}, term)
                            : lp_pair_sum(sum->high[lane], term.high);
  sum->high[lane] = next.high;
  sum->low[lane] = wide ? next.low : sum->low[lane] + next.low;
  sum->magnitude[lane] += fabs(term.high);
}

LP_INLINE void add_tile(bool wide, total *restrict sum, int count, const lp_pairs *restrict terms) {
  total held = *sum;
  int i = 0;
  for (; i + LANES <= count; i += LANES)
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++)
      add_to_lane(wide, &held, lane, terms, i + lane);
  *sum = held;
  for (; i < count; i++)
    add_to_lane(wide, sum, i % LANES, terms, i);
}

LP_CLONES static void add(bool wide, total *sum, int count, const lp_pairs *terms) {
  if (wide)
    add_tile(true, sum, count, terms);
  else
    add_tile(false, sum, count, terms);
}

static double magnitude_of(const total *sum) {
  double magnitude = 0;
  for (int lane = 0; lane < LANES; lane++)
    magnitude += sum->magnitude[lane];
  return magnitude;
}

/* Each term had the relative error `inherited`. A narrow sum's second-order part is Ogita, Rump and
 * Oishi's. */
LP_INLINE lp_estimate value_of(bool wide, const total *sum, double count, double inherited) {
  lp_pair all = {0};
  double lost = 0;
  for (int lane = 0; lane < LANES; lane++) {
    all = wide ? lp_pair_add(true, all, (lp_pair){sum->high[lane], sum->low[lane]})
               : lp_pair_sum(all.high, sum->high[lane]);
    lost += all.low + sum->low[lane];
  }
  const double roundings = count + 2 * LANES, growth = roundings * LP_F64_STEP;
  const double own = wide ? roundings * LP_PAIR_STEP : growth * growth;
  return lp_estimate_round(wide ? all : lp_pair_of(all.high + lost),
                           magnitude_of(sum) * (inherited + own) * (1 + growth), lp_step_at(wide));
}

/* Of a positive value. */
LP_INLINE lp_estimate reciprocal(bool wide, lp_estimate a) {
  const bool is_accurate = a.error < a.value.high * 0x1p-36;
  const lp_pair inverse = lp_pair_div(wide, lp_pair_of(is_accurate ? 1 : NAN), a.value);
  return lp_estimate_round(inverse, 1.01 * a.error * inverse.high * inverse.high, lp_step_at(wide));
}

LP_INLINE lp_estimate mean_of(bool wide, const total *sum, double count, double inherited) {
  return lp_estimate_mul(wide, value_of(wide, sum, count, inherited),
                         reciprocal(wide, lp_estimate_of(count)));
}

#define FOR_EACH_TILE(rows)                                                                        \
  for (int64_t first = 0, count; (count = lp_min((rows)->length - first, LP_TILE)) > 0;            \
       first += LP_TILE)

/* ---- Softmax ---- */

LP_CLONES void lp_row_exponentials(bool wide, int count, const lp_pairs *restrict z,
                                   lp_pairs *restrict e) {
  const double least = -500; /* below it e is negligible, and subnormals would be slow */
  if (wide) {
    for (int i = 0; i < count; i++)
      lp_pairs_put(true, e, i, lp_pairs_get(true, z, i));
    lp_wide_exp(count, e);
    return;
  }
  for (int i = 0; i < count; i++)
    e->high[i] = z->high[i] < least ? least : z->high[i];
  lp_tile_exp(count, e->high, e->high);
  for (int i = 0; i < count; i++)
    e->high[i] = z->high[i] < least ? 0 : e->high[i] * (1 + z->low[i]);
}

static lp_pair log_of_one_plus(bool wide, lp_pair excess) {
  if (!wide)
    return lp_pair_of(log1p(excess.high));
  lp_pairs one;
  lp_pairs_put(true, &one, 0, excess);
  lp_wide_log1p(1, &one);
  return lp_pairs_get(true, &one, 0);
}

LP_INLINE void find_maximum(const lp_rows *rows, int64_t row, lp_row_estimate *estimate) {
  _Alignas(64) double x[LP_TILE];
  estimate->pivot = -INFINITY;
  FOR_EACH_TILE(rows) {
    lp_rows_load_row(rows, LP_ROW_X, row, first, (int)count, x);
    double top = -INFINITY;
#pragma omp simd reduction(max : top)
    for (int i = 0; i < count; i++)
      top = lp_greater(x[i], top);
    for (int i = 0; top > estimate->pivot && i < count && rows->plan->is_gradient; i++)
      if (x[i] == top) {
        lp_rows_load_row(rows, LP_ROW_UPSTREAM, row, first + i, 1, &estimate->upstream_pivot.high);
        break;
      }
    estimate->pivot = lp_greater(top, estimate->pivot);
  }
}

/* Sets a term to (g - pivot)*e. Pairs that a `simd` loop names itself would stop it vectorising. */
LP_INLINE void weigh(bool wide, const lp_pairs *g, double pivot, const lp_pairs *e, int i,
                     lp_pairs *terms) {
  lp_pairs_put(wide, terms, i,
               lp_pair_mul(wide, lp_pair_sum(g->high[i], -pivot), lp_pairs_get(wide, e, i)));
}

LP_INLINE void estimate_softmax(bool wide, const lp_rows *rows, int64_t row,
                                lp_row_estimate *estimate, lp_row_measures *measures) {
  lp_pairs z, e, g, terms;
  find_maximum(rows, row, estimate);
  const double top = estimate->pivot, n = rows->rule.length, step = lp_step_at(wide);
  const double pivot = estimate->upstream_pivot.high;
  const bool is_weighted = rows->rule.kind == LP_SOFTMAX_GRADIENT;
  total rest = {0}, upstream = {0}, weighted = {0};
  int64_t live = 0, tops = 0, faint = 0;
  double moment = 0, far_moment = 0;
  FOR_EACH_TILE(rows) {
    lp_rows_load_row(rows, LP_ROW_X, row, first, (int)count, z.high);
    for (int i = 0; i < count; i++) {
      lp_pairs_put(true, &z, i, lp_pair_sum(z.high[i], -top));
      live += z.high[i] > -INFINITY;
      tops += z.high[i] == 0;
      /* No product of two larger e underflows, and a smaller one adds nothing to any f64. */
      faint += wide ? (z.high[i] < -200) - (z.high[i] < -3000) : 0;
    }
    lp_row_exponentials(wide, (int)count, &z, &e);
    for (int i = 0; i < count; i++)
      lp_pairs_put(wide, &terms, i,
                   lp_pair_select(z.high[i] == 0, lp_pair_of(0), lp_pairs_get(wide, &e, i)));
    add(wide, &rest, (int)count, &terms);
    if (!rows->plan->is_gradient)
      continue;
    lp_rows_load_row(rows, LP_ROW_UPSTREAM, row, first, (int)count, g.high);
    for (int i = 0; i < count; i++)
      lp_pairs_put(wide, &g, i, lp_pair_of(g.high[i]));
    add(wide, &upstream, (int)count, &g);
#pragma omp simd reduction(+ : moment, far_moment)
    for (int i = 0; i < (is_weighted ? count : 0); i++) {
      weigh(wide, &g, pivot, &e, i, &terms);
      moment += fabs(g.high[i]) * e.high[i];
      far_moment -= e.high[i] > 0 ? fabs(g.high[i]) * e.high[i] * z.high[i] : 0;
    }
    add(wide, &weighted, is_weighted ? (int)count : 0, &terms);
  }

  const lp_estimate others = value_of(wide, &rest, n, lp_exp_error(wide));
  const lp_estimate excess = lp_estimate_sub(wide, others, lp_estimate_of(1 - (double)tops));
  const lp_estimate sum = lp_estimate_sub(wide, others, lp_estimate_of(-(double)tops));
  const bool has_wide_log = wide && rows->rule.kind == LP_LOG_SOFTMAX;
  estimate->center =
      lp_estimate_round(log_of_one_plus(has_wide_log, excess.value),
                        1.01 * excess.error / sum.value.high, lp_function_error_at(has_wide_log));
  estimate->scale = reciprocal(wide, sum);
  estimate->mean =
      is_weighted
          ? lp_estimate_mul(wide, value_of(wide, &weighted, n, lp_exp_error(wide) + 2 * step),
                            estimate->scale)
          : value_of(wide, &upstream, n, 0);
  estimate->underflow = faint ? LP_NEGLIGIBLE : 0;
  *measures = (lp_row_measures){.center = top,
                                .divisor = sum.value.high,
                                .live = (double)live,
                                .tops = (double)tops,
                                .upstream = magnitude_of(&upstream),
                                .moment = moment / sum.value.high,
                                .far_moment = far_moment / sum.value.high};
}

/* ---- Norms ---- */

LP_INLINE void find_center(bool wide, const lp_rows *rows, int64_t row, lp_row_estimate *estimate) {
  lp_pairs x;
  total sum = {0};
  FOR_EACH_TILE(rows) {
    lp_rows_load_row(rows, LP_ROW_X, row, first, (int)count, x.high);
    const double pivot = estimate->pivot = first ? estimate->pivot : x.high[0];
    for (int i = 0; i < count; i++)
      lp_pairs_put(wide, &x, i, lp_pair_sum(x.high[i], -pivot));
    add(wide, &sum, (int)count, &x);
  }
  estimate->center = mean_of(wide, &sum, rows->rule.length, lp_step_at(wide));
}

LP_INLINE void estimate_norm(bool wide, const lp_rows *rows, int64_t row, lp_row_estimate *estimate,
                             lp_row_measures *measures) {
  lp_pairs c, h, terms;
  _Alignas(64) double weight[LP_TILE];
  const bool is_centered = rows->rule.is_centered;
  if (is_centered)
    find_center(wide, rows, row, estimate);
  const double pivot = estimate->pivot, n = rows->rule.length, step = lp_step_at(wide);
  const lp_pair center = estimate->center.value;
  total squares = {0}, upstream = {0}, products = {0};
  double size = 0, moment = 0, greatest = 0;
  FOR_EACH_TILE(rows) {
    lp_rows_load_row(rows, LP_ROW_X, row, first, (int)count, c.high);
    for (int i = 0; i < count; i++) {
      const lp_pair centered = lp_pair_sub(wide, lp_pair_sum(c.high[i], -pivot), center);
      lp_pairs_put(wide, &c, i, centered);
      lp_pairs_put(wide, &terms, i, lp_pair_mul(wide, centered, centered));
    }
    add(wide, &squares, (int)count, &terms);
    if (rows->rule.kind != LP_NORM_GRADIENT)
      continue;
    lp_rows_load_row(rows, LP_ROW_UPSTREAM, row, first, (int)count, h.high);
    lp_rows_load_row(rows, LP_ROW_WEIGHT, row, first, (int)count, weight);
#pragma omp simd reduction(+ : size, moment) reduction(max : greatest)
    for (int i = 0; i < count; i++) {
      greatest = lp_greater(lp_greater(fabs(h.high[i]), fabs(weight[i])), greatest);
      size += fabs(h.high[i] * weight[i]);
      moment += fabs(h.high[i] * weight[i] * c.high[i]);
    }
    for (int i = 0; i < count; i++)
      lp_pairs_put(wide, &h, i, lp_pair_mul(wide, lp_pair_of(h.high[i]), lp_pair_of(weight[i])));
    if (is_centered && first == 0)
      estimate->upstream_pivot = lp_pairs_get(wide, &h, 0);
    const lp_pair upstream_pivot = estimate->upstream_pivot;
    for (int i = 0; i < count; i++) {
      const lp_pair rest = lp_pair_sub(wide, lp_pairs_get(wide, &h, i), upstream_pivot);
      lp_pairs_put(wide, &h, i, rest);
      lp_pairs_put(wide, &terms, i, lp_pair_mul(wide, rest, lp_pairs_get(wide, &c, i)));
    }
    add(wide, &upstream, (int)count, &h);
    add(wide, &products, (int)count, &terms);
  }

  /* Besides its two roundings, every c is off by this. */
  const double shift = estimate->center.error + 2 * step * fabs(center.high);
  lp_estimate variance = mean_of(wide, &squares, n, 5 * step);
  const double deviation = sqrt(variance.value.high);
  variance.error += shift * (2.01 * deviation + shift);
  const lp_estimate inverse =
      reciprocal(wide, lp_estimate_sub(wide, variance, lp_estimate_of(-rows->rule.eps)));
  const lp_pair scale = lp_pair_sqrt(wide, inverse.value);
  estimate->scale = lp_estimate_round(scale, 0.51 * inverse.error / scale.high, step);
  *measures = (lp_row_measures){.center = pivot + center.high,
                                .divisor = 1 / scale.high,
                                .deviation = deviation,
                                .upstream = size,
                                .moment = moment,
                                .greatest_factor = greatest};
  if (rows->rule.kind != LP_NORM_GRADIENT)
    return;
  if (is_centered)
    estimate->mean = mean_of(wide, &upstream, n, step);
  lp_estimate product = mean_of(wide, &products, n, 4 * step);
  product.error += 1.01 * shift * magnitude_of(&upstream) / n;
  estimate->moment = lp_estimate_mul(wide, product, inverse);
}

/* ---- Rows ---- */

/* With f64 operands that are 0 or within 2^64 of 1, no value or error of a norm underflows. A
 * softmax reads only differences from its greatest x. */
LP_INLINE bool has_moderate_operands(const lp_rows *rows, int64_t row) {
  const double limit = 0x1p64, eps = rows->rule.eps;
  uint64_t fits = lp_ones_if(eps == 0 || lp_is_moderate(eps, limit));
  for (int tensor = 0; tensor < LP_ROW_TENSORS; tensor++) {
    const bool is_logit = tensor == LP_ROW_X && lp_is_softmax(rows->rule.kind);
    const double lowest = is_logit ? -INFINITY : -limit, least = is_logit ? 0 : 1 / limit;
    FOR_EACH_TILE(rows) {
      _Alignas(64) double values[LP_TILE];
      if (!rows->tensors[tensor].starts.format)
        break;
      lp_rows_load_row(rows, tensor, row, first, (int)count, values);
      for (int i = 0; i < count; i++)
        fits &= lp_ones_if(values[i] >= lowest) & lp_ones_if(values[i] <= limit) &
                (lp_ones_if(values[i] == 0) | lp_ones_if(fabs(values[i]) >= least));
    }
  }
  return fits;
}

LP_CLONES void lp_row_estimate_of(const lp_rows *rows, int64_t row, lp_row_estimate *estimate) {
  *estimate = (lp_row_estimate){0};
  lp_row_measures measures;
  const bool wide = lp_rows_are_wide(rows), is_softmax = lp_is_softmax(rows->rule.kind);
  if (is_softmax && wide)
    estimate_softmax(true, rows, row, estimate, &measures);
  else if (is_softmax)
    estimate_softmax(false, rows, row, estimate, &measures);
  else if (wide)
    estimate_norm(true, rows, row, estimate, &measures);
  else
    estimate_norm(false, rows, row, estimate, &measures);
  estimate->bound = lp_row_bound_of(&rows->rule, &measures);
  if (!(measures.upstream < INFINITY) || (wide && !has_moderate_operands(rows, row)))
    estimate->scale.value.high = NAN;
}
