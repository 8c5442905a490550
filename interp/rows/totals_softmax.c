/* Adds up a band's rows for softmax, log_softmax and their gradients. */
#include "totals.h"

#include "fast/functions.h"
#include "fast/wide_functions.h"

static void find_maxima(const lp_band *band, lp_totals *of) {
  _Alignas(64) double x[LP_TILE], g[LP_TILE];
  const bool has_pivot = band->rows->rule.kind == LP_SOFTMAX_GRADIENT;
  EACH_PATCH(band) {
    lp_patch_read(&patch, LP_ROW_X, x);
    if (has_pivot)
      lp_patch_read(&patch, LP_ROW_UPSTREAM, g);
    lp_patch_find_greatest(&patch, x, of->pivot, has_pivot ? g : NULL,
                           of->upstream_pivot.values.high);
  }
}

LP_INLINE void add_softmax_upstream(bool wide, lp_patch patch, const lp_pairs *restrict z,
                                    const lp_estimates *restrict e, double *restrict special,
                                    lp_totals *of) {
  _Alignas(64) double g[LP_TILE], pivot[LP_TILE], size[LP_TILE], moment[LP_TILE], far[LP_TILE];
  lp_estimates terms;
  lp_patch_read(&patch, LP_ROW_UPSTREAM, g);
  EACH {
    special[i] += lp_nan_of(g[i]);
    size[i] = fabs(g[i]);
  }
  if (patch.band->rows->rule.kind == LP_SOFTMAX_GRADIENT) {
    lp_patch_spread(&patch, of->upstream_pivot.values.high, pivot);
    EACH {
      const lp_estimate centered = lp_estimate_sum(wide, g[i], -pivot[i]);
      lp_estimates_put(wide, &terms, i,
                       lp_estimate_mul(wide, centered, lp_estimates_get(wide, e, i)));
      moment[i] = size[i] * (e->values.high[i] / lp_lift(wide));
      far[i] = moment[i] * lp_lesser(-z->high[i], 1000); /* e is 0 before that */
    }
    lp_patch_add(&patch, moment, MEASURE(of, moment));
    lp_patch_add(&patch, far, MEASURE(of, far_moment));
  } else {
    EACH lp_estimates_put(wide, &terms, i, lp_estimate_of(g[i]));
  }
  lp_patch_add(&patch, size, MEASURE(of, upstream));
  lp_patch_add_estimates(&patch, &terms, &of->upstream);
}

LP_INLINE void add_up_softmax(bool wide, const lp_band *band, lp_totals *of) {
  _Alignas(64) double x[LP_TILE], top[LP_TILE], live[LP_TILE], tops[LP_TILE], special[LP_TILE];
  lp_pairs z;
  lp_estimates e;
  EACH_PATCH(band) {
    lp_patch_read(&patch, LP_ROW_X, x);
    lp_patch_spread(&patch, of->pivot, top);
    EACH {
      lp_pairs_put(true, &z, i, lp_pair_sum(x[i], -top[i]));
      live[i] = x[i] > -INFINITY ? 1 : 0;
      tops[i] = z.high[i] == 0 ? 1 : 0;
      special[i] = lp_nan_of(x[i]);
    }
    lp_row_exponentials(wide, patch.count, &z, &e);
    if (band->rows->plan->is_gradient)
      add_softmax_upstream(wide, patch, &z, &e, special, of);
    EACH lp_estimates_put(
        wide, &e, i,
        lp_estimate_select(z.high[i] == 0, lp_estimate_of(0), lp_estimates_get(wide, &e, i)));
    lp_patch_add_estimates(&patch, &e, &of->sum);
    lp_patch_add(&patch, live, MEASURE(of, live));
    lp_patch_add(&patch, tops, MEASURE(of, tops));
    lp_patch_add(&patch, special, of->special);
  }
}

/* The sum of e^z less `less`, lifted. Past 2^970 a z may overflow, and pass for a mask. */
LP_INLINE lp_estimate lifted_sum(bool wide, const lp_totals *of, int row, double less) {
  const double tops = of->pivot[row] < 0x1p970 ? MEASURE(of, tops)[row] : NAN;
  return lp_estimate_add(wide, lp_total_of(wide, &of->sum, row),
                         lp_estimate_of((tops - less) * lp_lift(wide)));
}

/* log S, from S - 1. Where that is under 2^-200 it is its own logarithm, to within that share. */
LP_INLINE void find_logarithms(bool wide, const lp_band *band, lp_totals *restrict of) {
  lp_pairs logs;
  const double lift = lp_lift(wide);
  EACH_ROW(band) {
    const lp_pair excess = lp_pair_scale(lifted_sum(wide, of, row, 1).value, 1 / lift);
    lp_pairs_put(wide, &logs, row, wide ? excess : lp_pair_of(log1p(excess.high)));
  }
  if (wide)
    lp_wide_log1p(band->count, &logs);
  EACH_ROW(band) {
    const lp_estimate excess = lifted_sum(wide, of, row, 1);
    const lp_pair value = lp_pair_select(excess.value.high < 0x1p-200 * lift, excess.value,
                                         lp_pair_scale(lp_pairs_get(wide, &logs, row), lift));
    const double error = 1.01 * excess.error / (1 + excess.value.high / lift) +
                         value.high * (wide ? LP_WIDE_FUNCTION_ERROR : LP_FUNCTION_ERROR);
    lp_estimates_put(true, &of->center, row,
                     lp_estimate_unlift_result(wide, (lp_estimate){value, error}));
  }
}

/* S - 1, for log_softmax's gradient. At a maximum that gradient is g - upstream/S, often a tie but
 * for the other terms of S. With narrow operands, any other tie is 2^-200 away or more. So terms
 * that total under 2^-600 only need to be known as positive, and count as that. If all are under
 * z = -2700 the plain definition's sums run out of bits, and it alone says how the tie falls. */
LP_INLINE void find_excesses(bool wide, const lp_band *band, lp_totals *restrict of) {
  const double least = lp_rows_are_wide(band->rows) ? 0 : 0x1p-600 * lp_lift(true);
  EACH_ROW(band) {
    const lp_estimate others = lp_estimates_get(true, &of->sum, row);
    const double reach = lp_estimate_reach(others);
    if (wide)
      lp_estimates_put(
          true, &of->sum, row,
          lp_estimate_select((reach > 0x1p-860) & (reach < least), lp_estimate_of(least), others));
    lp_estimates_put(true, &of->center, row, lifted_sum(wide, of, row, 1));
  }
}

LP_INLINE void finish_softmax(bool wide, lp_band *restrict band, lp_totals *restrict of) {
  if (band->rows->rule.kind == LP_LOG_SOFTMAX)
    find_logarithms(wide, band, of);
  if (band->rows->rule.kind == LP_LOG_SOFTMAX_GRADIENT)
    find_excesses(wide, band, of);
  /* As a number, since a select that never changes does not vectorise. */
  const double squares = band->rows->rule.kind == LP_SOFTMAX_GRADIENT;
  EACH_ROW(band) {
    const lp_estimate lifted = lifted_sum(wide, of, row, 0), sum = lp_estimate_unlift(wide, lifted);
    const double top = of->pivot[row], total = sum.value.high;
    lp_band_put_row(
        band, row,
        (lp_row_estimate){.pivot = top,
                          .upstream_pivot = lp_estimate_of(of->upstream_pivot.values.high[row]),
                          .center = lp_estimates_get(wide, &of->center, row),
                          .upstream = lp_total_of(wide, &of->upstream, row),
                          .moment = lifted,
                          .divisor = lp_estimate_select(squares * total > 0,
                                                        lp_estimate_mul(wide, sum, sum), sum),
                          .special = of->special[row] + (fabs(top) == INFINITY ? INFINITY : 0)});
    MEASURE(of, center)[row] = top;
    MEASURE(of, divisor)[row] = total;
    MEASURE(of, moment)[row] /= total;
    MEASURE(of, far_moment)[row] /= total;
  }
}

LP_CLONES void lp_softmax_add_up(lp_band *band, lp_totals *of) {
  find_maxima(band, of);
  if (band->wide) {
    add_up_softmax(true, band, of);
    finish_softmax(true, band, of);
  } else {
    add_up_softmax(false, band, of);
    finish_softmax(false, band, of);
  }
}
