/* Adds up a row for the fast path, a tile at a time. */
#include "estimates.h"

enum { LANES = 8 };

/* A compensated sum, and that of its terms' magnitudes. */
typedef struct total {
  double high[LANES], low[LANES], magnitude[LANES];
} total;

LP_INLINE void add_to_lane(total *sum, int lane, double term) {
  double lost;
  sum->high[lane] = lp_two_sum(sum->high[lane], term, &lost);
  sum->low[lane] += lost;
  sum->magnitude[lane] += fabs(term);
}

LP_CLONES static void add(total *restrict sum, int count, const double *restrict terms) {
  total held = *sum;
  int i = 0;
  for (; i + LANES <= count; i += LANES)
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++)
      add_to_lane(&held, lane, terms[i + lane]);
  *sum = held;
  for (; i < count; i++)
    add_to_lane(sum, i % LANES, terms[i]);
}

static double magnitude_of(const total *sum) {
  double magnitude = 0;
  for (int lane = 0; lane < LANES; lane++)
    magnitude += sum->magnitude[lane];
  return magnitude;
}

/* Each term had the relative error `inherited`. The second-order part is Ogita, Rump and Oishi's.
 */
static lp_ball value_of(const total *sum, double count, double inherited) {
  double high = 0, low = 0;
  for (int lane = 0; lane < LANES; lane++) {
    double lost;
    high = lp_two_sum(high, sum->high[lane], &lost);
    low += lost + sum->low[lane];
  }
  const double growth = (count + 2 * LANES) * LP_F64_STEP;
  const double error = magnitude_of(sum) * (inherited + growth * growth) * (1 + growth);
  return lp_ball_round((lp_ball){high + low, error}, LP_F64_STEP);
}

static lp_ball mean_of(const total *sum, double count, double inherited) {
  return lp_estimate_mul(value_of(sum, count, inherited),
                         (lp_ball){1 / count, LP_F64_STEP / count});
}

/* Of a positive value. */
static lp_ball reciprocal(lp_ball a) {
  const bool is_accurate = a.error < a.value * 0x1p-36;
  const double inverse = is_accurate ? 1 / a.value : NAN;
  return lp_ball_round((lp_ball){inverse, 1.01 * a.error * inverse * inverse}, LP_F64_STEP);
}

#define FOR_EACH_TILE(rows)                                                                        \
  for (int64_t first = 0, count; (count = lp_min((rows)->length - first, LP_TILE)) > 0;            \
       first += LP_TILE)

/* ---- Softmax ---- */

LP_CLONES void lp_row_exponentials(int count, const double *high, const double *low, double *e) {
  const double least = -500; /* below it e is negligible, and subnormals would be slow */
  for (int i = 0; i < count; i++)
    e[i] = high[i] < least ? least : high[i];
  lp_tile_exp(count, e, e);
  for (int i = 0; i < count; i++)
    e[i] = high[i] < least ? 0 : e[i] * (1 + low[i]);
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
        lp_rows_load_row(rows, LP_ROW_UPSTREAM, row, first + i, 1, &estimate->upstream_pivot);
        break;
      }
    estimate->pivot = lp_greater(top, estimate->pivot);
  }
}

LP_CLONES static void estimate_softmax(const lp_rows *rows, int64_t row, lp_row_estimate *estimate,
                                       lp_row_measures *measures) {
  _Alignas(64) double z[LP_TILE], low[LP_TILE], e[LP_TILE], g[LP_TILE], terms[LP_TILE];
  find_maximum(rows, row, estimate);
  const double top = estimate->pivot, pivot = estimate->upstream_pivot, n = rows->rule.length;
  const bool is_weighted = rows->rule.kind == LP_SOFTMAX_GRADIENT;
  total rest = {0}, upstream = {0}, weighted = {0};
  int64_t live = 0, tops = 0;
  double moment = 0, far_moment = 0;
  FOR_EACH_TILE(rows) {
    lp_rows_load_row(rows, LP_ROW_X, row, first, (int)count, z);
    for (int i = 0; i < count; i++) {
      z[i] = lp_two_sum(z[i], -top, &low[i]);
      live += z[i] > -INFINITY;
      tops += z[i] == 0;
    }
    lp_row_exponentials((int)count, z, low, e);
    for (int i = 0; i < count; i++)
      terms[i] = z[i] == 0 ? 0 : e[i];
    add(&rest, (int)count, terms);
    if (!rows->plan->is_gradient)
      continue;
    lp_rows_load_row(rows, LP_ROW_UPSTREAM, row, first, (int)count, g);
    add(&upstream, (int)count, g);
#pragma omp simd reduction(+ : moment, far_moment)
    for (int i = 0; i < (is_weighted ? count : 0); i++) {
      terms[i] = (g[i] - pivot) * e[i];
      moment += fabs(g[i]) * e[i];
      far_moment -= e[i] > 0 ? fabs(g[i]) * e[i] * z[i] : 0;
    }
    add(&weighted, is_weighted ? (int)count : 0, terms);
  }

  const lp_ball others = value_of(&rest, n, LP_EXP_ERROR);
  const lp_ball excess = lp_estimate_sub(others, (lp_ball){1 - (double)tops, 0});
  const lp_ball sum = lp_estimate_sub(others, (lp_ball){-(double)tops, 0});
  estimate->center = lp_ball_round((lp_ball){log1p(excess.value), 1.01 * excess.error / sum.value},
                                   LP_FUNCTION_ERROR);
  estimate->scale = reciprocal(sum);
  estimate->mean =
      is_weighted
          ? lp_estimate_mul(value_of(&weighted, n, LP_EXP_ERROR + 2 * LP_F64_STEP), estimate->scale)
          : value_of(&upstream, n, 0);
  *measures = (lp_row_measures){.center = top,
                                .divisor = sum.value,
                                .live = (double)live,
                                .tops = (double)tops,
                                .upstream = magnitude_of(&upstream),
                                .moment = moment / sum.value,
                                .far_moment = far_moment / sum.value};
}

/* ---- Norms ---- */

LP_INLINE void find_center(const lp_rows *rows, int64_t row, lp_row_estimate *estimate) {
  _Alignas(64) double x[LP_TILE];
  total sum = {0};
  FOR_EACH_TILE(rows) {
    lp_rows_load_row(rows, LP_ROW_X, row, first, (int)count, x);
    const double pivot = estimate->pivot = first ? estimate->pivot : x[0];
    for (int i = 0; i < count; i++)
      x[i] -= pivot;
    add(&sum, (int)count, x);
  }
  estimate->center = mean_of(&sum, rows->rule.length, LP_F64_STEP);
}

LP_CLONES static void estimate_norm(const lp_rows *rows, int64_t row, lp_row_estimate *estimate,
                                    lp_row_measures *measures) {
  _Alignas(64) double c[LP_TILE], h[LP_TILE], weight[LP_TILE], terms[LP_TILE];
  const bool is_centered = rows->rule.is_centered;
  if (is_centered)
    find_center(rows, row, estimate);
  const double pivot = estimate->pivot, center = estimate->center.value, n = rows->rule.length;
  total squares = {0}, upstream = {0}, products = {0};
  double size = 0, moment = 0, greatest = 0;
  FOR_EACH_TILE(rows) {
    lp_rows_load_row(rows, LP_ROW_X, row, first, (int)count, c);
    for (int i = 0; i < count; i++) {
      c[i] = c[i] - pivot - center;
      terms[i] = c[i] * c[i];
    }
    add(&squares, (int)count, terms);
    if (rows->rule.kind != LP_NORM_GRADIENT)
      continue;
    lp_rows_load_row(rows, LP_ROW_UPSTREAM, row, first, (int)count, h);
    lp_rows_load_row(rows, LP_ROW_WEIGHT, row, first, (int)count, weight);
    if (is_centered && first == 0)
      estimate->upstream_pivot = h[0] * weight[0];
    const double upstream_pivot = estimate->upstream_pivot;
#pragma omp simd reduction(+ : size, moment) reduction(max : greatest)
    for (int i = 0; i < count; i++) {
      const double product = h[i] * weight[i];
      greatest = lp_greater(lp_greater(fabs(h[i]), fabs(weight[i])), greatest);
      size += fabs(product);
      moment += fabs(product * c[i]);
      h[i] = product - upstream_pivot;
      terms[i] = h[i] * c[i];
    }
    add(&upstream, (int)count, h);
    add(&products, (int)count, terms);
  }

  /* Besides its two roundings, every c is off by this. */
  const double shift = estimate->center.error + 2 * LP_F64_STEP * fabs(center);
  lp_ball variance = mean_of(&squares, n, 5 * LP_F64_STEP);
  const double deviation = sqrt(variance.value);
  variance.error += shift * (2.01 * deviation + shift);
  const lp_ball inverse = reciprocal(lp_estimate_sub(variance, (lp_ball){-rows->rule.eps, 0}));
  const double scale = sqrt(inverse.value);
  estimate->scale = lp_ball_round((lp_ball){scale, 0.51 * inverse.error / scale}, LP_F64_STEP);
  *measures = (lp_row_measures){.center = pivot + center,
                                .divisor = 1 / scale,
                                .deviation = deviation,
                                .upstream = size,
                                .moment = moment,
                                .greatest_factor = greatest};
  if (rows->rule.kind != LP_NORM_GRADIENT)
    return;
  if (is_centered)
    estimate->mean = mean_of(&upstream, n, LP_F64_STEP);
  lp_ball product = mean_of(&products, n, 4 * LP_F64_STEP);
  product.error += 1.01 * shift * magnitude_of(&upstream) / n;
  estimate->moment = lp_estimate_mul(product, inverse);
}

void lp_row_estimate_of(const lp_rows *rows, int64_t row, lp_row_estimate *estimate) {
  *estimate = (lp_row_estimate){0};
  lp_row_measures measures;
  (lp_is_softmax(rows->rule.kind) ? estimate_softmax : estimate_norm)(rows, row, estimate,
                                                                      &measures);
  estimate->bound = lp_row_bound_of(&rows->rule, &measures);
  if (!(measures.upstream < INFINITY))
    estimate->scale.value = NAN;
}
