/* Right kernels of softmax and the norms, each by another method. */
#include "rows.h"

#define ROUND(value) lp_row_round(row, value)

/* Online softmax, and Welford's update. */
static void measure_in_one_pass(lp_row *row) {
  double center = row->is_softmax ? -INFINITY : 0, sum = 0;
  for (int64_t i = 0; i < row->length; i++) {
    const double x = row->x[i], gap = ROUND(x - center);
    if (!row->is_softmax) {
      center = row->is_centered ? ROUND(center + ROUND(gap / (double)(i + 1))) : 0;
      sum = ROUND(sum + ROUND(gap * ROUND(x - center)));
    } else if (x > center) {
      sum = ROUND(ROUND(sum * lp_row_exp(row, -gap)) + 1);
      center = x;
    } else if (x != -INFINITY) {
      sum = ROUND(sum + lp_row_exp(row, gap));
    }
  }
  row->center = center;
  row->sum = sum;
}

static lp_row_part merge_parts(const lp_row *row, int64_t first, int64_t end) {
  if (end - first == 1)
    return lp_row_measure_part(row, first * row->variant->amount);
  const int64_t middle = (first + end) / 2;
  return lp_row_merge(row, merge_parts(row, first, middle), merge_parts(row, middle, end));
}

static void measure_by_merging(lp_row *row) {
  const lp_row_part whole = merge_parts(row, 0, (row->length - 1) / row->variant->amount + 1);
  row->center = whole.center;
  row->sum = whole.sum;
}

/* One multiply-add for each element: exp2(x*k - m*k) times a reciprocal, x - (m + log S), and
 * x*r - mu*r. A maximum too large for that is subtracted first. */
static void normalize_folded(lp_row *row) {
  if (row->is_softmax && !(fabs(row->center) < 0x1p20)) {
    lp_row_normalize(row);
    return;
  }
  const double k = ROUND(M_LOG2E), inverse = ROUND(1 / row->sum);
  const double total = ROUND(row->center + ROUND(log(row->sum)));
  row->scale = ROUND(1 / sqrt(ROUND(fma(row->sum, ROUND(1 / (double)row->length), row->eps))));
  const double shift = ROUND(-row->center * (row->is_softmax ? k : row->scale));
  for (int64_t i = 0; i < row->length; i++)
    row->y[i] =
        ROUND(!row->is_softmax      ? fma(row->x[i], row->scale, shift)
              : row->is_logarithmic ? row->x[i] - total
                                    : ROUND(exp2(ROUND(fma(row->x[i], k, shift)))) * inverse);
}

/* A norm's gradient as r*h + b*x + c, from sums that are not centered. */
static void differentiate_folded(lp_row *row) {
  if (row->is_softmax) {
    lp_row_differentiate(row);
    return;
  }
  const double r = row->scale, share = ROUND(1 / (double)row->length);
  double sum = 0, moment = 0;
  for (int64_t i = row->length - 1; i >= 0; i--) {
    row->result[i] = ROUND(row->upstream[i] * row->weight[i]);
    sum = row->is_centered ? ROUND(sum + row->result[i]) : 0;
    moment = ROUND(fma(row->result[i], row->x[i], moment));
  }
  const double cube = ROUND(ROUND(ROUND(r * r) * r) * share);
  const double b = ROUND(ROUND(ROUND(sum * row->center) - moment) * cube);
  const double c = ROUND(ROUND(-b * row->center) - ROUND(ROUND(sum * r) * share));
  for (int64_t i = 0; i < row->length; i++)
    row->result[i] = ROUND(ROUND(ROUND(r * row->result[i]) + ROUND(b * row->x[i])) + c);
}

static bool has_rows(const lp_task *task) { return task->kind == LP_TASK_ROWS; }

const lp_variant lp_row_orders[] = {
    {"two-pass-rows", .when = has_rows, LP_RECIPE(0)},
    {"streaming-rows", .when = has_rows, LP_RECIPE(.measure = measure_in_one_pass)},
    {"merged-rows", .when = has_rows, .amount = 24,
     LP_RECIPE(.measure = measure_by_merging, .normalize = normalize_folded,
               .differentiate = differentiate_folded)},
    {0},
};
