/* Faults in the formulas and the paths of softmax and log_softmax. */
#include "faulty/mechanisms.h"
#include "faulty/rows.h"

#define ROUND(value) lp_row_round(row, value)

static void measure_about(lp_row *row, double center) {
  row->center = center;
  row->sum = lp_row_sum(row, row->length);
}

static void skip_the_maximum(lp_row *row) { measure_about(row, 0); }

static void start_the_maximum_finite(lp_row *row) {
  measure_about(row, fmax(lp_row_center(row, row->length), (double)row->variant->amount));
}

static void miss_the_tail_in_the_maximum(lp_row *row) {
  measure_about(row, lp_row_center(row, row->length - row->length % row->variant->amount));
}

static void stream(lp_row *row, lp_row_part (*merge)(const lp_row *, lp_row_part, lp_row_part)) {
  lp_row_part whole = lp_row_measure_part(row, 0);
  for (int64_t first = row->variant->amount; first < row->length; first += row->variant->amount)
    whole = merge(row, whole, lp_row_measure_part(row, first));
  row->center = whole.center;
  row->sum = whole.sum;
}

static lp_row_part merge_unguarded(const lp_row *row, lp_row_part a, lp_row_part b) {
  const double top = fmax(a.center, b.center);
  return (lp_row_part){.center = top,
                       .sum = ROUND(a.sum * lp_row_exp(row, a.center - top) +
                                    b.sum * lp_row_exp(row, b.center - top))};
}

static void stream_unguarded(lp_row *row) { stream(row, merge_unguarded); }

/* Skips a small rescaling, and moves the maximum all the same. */
static lp_row_part merge_lazily(const lp_row *row, lp_row_part a, lp_row_part b) {
  a.center = b.center > a.center && b.center - a.center < 0.25 ? b.center : a.center;
  return lp_row_merge(row, a, b);
}

static void stream_lazily(lp_row *row) { stream(row, merge_lazily); }

static void sum_narrow_lanes(lp_row *row) {
  row->center = lp_row_center(row, row->length);
  row->sum = 0;
  for (int64_t lane = 0; lane < row->variant->amount; lane++) {
    double sum = 0;
    for (int64_t i = lane; i < row->length; i += row->variant->amount)
      sum = lp_real_round(sum + lp_row_exp(row, row->x[i] - row->center), row->format,
                          LP_TO_NEAREST_EVEN);
    row->sum = ROUND(row->sum + sum);
  }
}

static void guard_the_sum(lp_row *row) {
  lp_row_measure(row);
  row->sum = ROUND(row->sum + 1e-5);
}

static void drop_the_tail(lp_row *row) {
  row->center = lp_row_center(row, row->length);
  row->sum = lp_row_sum(row, row->length - row->length % row->variant->amount);
}

static void pad_with_zeros(lp_row *row) {
  lp_row_measure(row);
  const int64_t padding = -row->length & (row->variant->amount - 1);
  row->sum += padding ? (double)padding * lp_row_exp(row, -row->center) : 0;
}

static void clamp_the_exponent(lp_row *row) {
  const double floor = lp_row_center(row, row->length) + (double)row->variant->amount;
  for (int64_t i = 0; i < row->length; i++)
    row->x[i] = isnan(row->x[i]) ? NAN : fmax(row->x[i], floor);
  lp_row_measure(row);
}

static void lose_nans(lp_row *row) {
  for (int64_t i = 0; i < row->length; i++)
    row->x[i] = fmax(row->x[i], -INFINITY);
  lp_row_measure(row);
}

static void take_the_log_of_softmax(lp_row *row) {
  for (int64_t i = 0; i < row->length; i++)
    row->y[i] = log(ROUND(lp_row_exp(row, row->x[i] - row->center) / row->sum));
}

static void add_the_maximum_back(lp_row *row) {
  for (int64_t i = 0; i < row->length; i++)
    row->y[i] = row->x[i] - ROUND(row->center + log(row->sum));
}

static void subtract_narrowly(lp_row *row) {
  for (int64_t i = 0; i < row->length; i++) {
    double z = lp_real_round(row->x[i] - row->center, row->format, LP_TO_NEAREST_EVEN);
    row->y[i] = lp_row_exp(row, z) / row->sum;
  }
}

static void shorten_the_exponential(lp_row *row) {
  for (int64_t i = 0; i < row->length; i++) {
    double e = lp_row_exp(row, row->x[i] - row->center);
    row->y[i] = lp_real_shorten(e, (int)row->variant->amount, LP_TO_NEAREST_EVEN) / row->sum;
  }
}

static void read_the_saved_result(lp_row *row) {
  for (int64_t i = 0; i < row->length; i++)
    row->y[i] = lp_real_round(row->y[i], row->format, LP_TO_NEAREST_EVEN);
  lp_row_differentiate(row);
}

/* As if the upstream value came from a cross-entropy loss. */
static void assume_a_unit_sum(lp_row *row) {
  for (int64_t i = 0; i < row->length; i++)
    row->result[i] = row->upstream[i] + lp_row_exp(row, row->y[i]);
}

/* The chain rule divides by the softmax, and then multiplies by it. */
static void differentiate_through_the_log(lp_row *row) {
  lp_row_differentiate(row);
  for (int64_t i = 0; i < row->length; i++)
    row->result[i] = row->result[i] / exp(row->y[i]) * exp(row->y[i]);
}

static void drop_the_last_upstream(lp_row *row) {
  const double last = row->upstream[row->length - 1];
  row->upstream[row->length - 1] = 0;
  lp_row_differentiate(row);
  row->result[row->length - 1] += last * row->y[row->length - 1];
}

const lp_variant lp_softmax_faults[] = {
    {"bf16-softmax-streams-nan-after-a-mask", "softmax", "bf16", .amount = 32,
     LP_RECIPE(.measure = stream_unguarded)},
    {"f32-log-softmax-streams-nan-after-a-long-mask", "log_softmax", "f32", .amount = 8192,
     LP_RECIPE(.measure = stream_unguarded)},
    {"f16-softmax-skips-small-rescalings", "softmax", "f16", .amount = 256,
     LP_RECIPE(.measure = stream_lazily)},
    {"f16-softmax-has-no-maximum", "softmax", "f16", LP_RECIPE(.measure = skip_the_maximum)},
    {"f64-log-softmax-has-no-maximum", "log_softmax", "f64",
     LP_RECIPE(.measure = skip_the_maximum)},
    {"f32-softmax-maximum-starts-at-zero", "softmax", "f32",
     LP_RECIPE(.measure = start_the_maximum_finite)},
    {"bf16-softmax-maximum-starts-finite", "softmax", "bf16", .amount = INT64_MIN,
     LP_RECIPE(.measure = start_the_maximum_finite)},
    {"f32-softmax-guards-its-sum", "softmax", "f32", LP_RECIPE(.measure = guard_the_sum)},
    {"f32-softmax-clamps-at-minus-64", "softmax", "f32", .amount = -64,
     LP_RECIPE(.measure = clamp_the_exponent)},
    {"f16-softmax-loses-nan", "softmax", "f16", LP_RECIPE(.measure = lose_nans)},
    {"f32-softmax-has-a-15-bit-exp", "softmax", "f32", .amount = 15,
     LP_RECIPE(.normalize = shorten_the_exponential)},
    {"bf16-softmax-subtracts-in-bf16", "softmax", "bf16",
     LP_RECIPE(.normalize = subtract_narrowly)},
    {"f32-log-softmax-is-log-of-softmax", "log_softmax", "f32",
     LP_RECIPE(.normalize = take_the_log_of_softmax)},
    {"f32-log-softmax-adds-a-huge-maximum-back", "log_softmax", "f32",
     LP_RECIPE(.normalize = add_the_maximum_back)},
    {"bf16-softmax-gradient-reads-the-saved-result", "softmax'", "bf16",
     LP_RECIPE(.differentiate = read_the_saved_result)},
    {"f32-log-softmax-gradient-assumes-a-unit-sum", "log_softmax'", "f32",
     LP_RECIPE(.differentiate = assume_a_unit_sum)},
    {"f16-log-softmax-gradient-is-nan-at-masks", "log_softmax'", "f16",
     LP_RECIPE(.differentiate = differentiate_through_the_log)},

    {"bf16-softmax-sums-in-bf16", "softmax", "bf16", .amount = 1,
     LP_RECIPE(.measure = sum_narrow_lanes)},
    {"f16-wide-softmax-lanes-in-f16", "softmax", "f16", .terms = {2048, 0}, .amount = 32,
     LP_RECIPE(.measure = sum_narrow_lanes)},

    {"f32-softmax-odd-band-drops-a-term", "softmax", "f32", .terms = {513, 1023}, .amount = 2,
     LP_RECIPE(.measure = drop_the_tail)},
    {"bf16-wide-log-softmax-drops-its-tail", "log_softmax", "bf16", .terms = {32769, 0},
     .amount = 4, LP_RECIPE(.measure = drop_the_tail)},
    {"f16-softmax-maximum-misses-its-tail", "softmax", "f16", .terms = {2049, 4096}, .amount = 8,
     LP_RECIPE(.measure = miss_the_tail_in_the_maximum)},
    {"bf16-softmax-of-columns-pads-with-zeros", "softmax", "bf16", .terms = {129, 0},
     .when = lp_sums_across_memory, .amount = 4, LP_RECIPE(.measure = pad_with_zeros)},
    {"f16-softmax-gradient-odd-band-drops-a-term", "softmax'", "f16", .terms = {1025, 2048},
     .when = lp_has_odd_terms, LP_RECIPE(.differentiate = drop_the_last_upstream)},
    {0},
};
