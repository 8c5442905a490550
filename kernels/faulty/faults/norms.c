/* Faults in the formulas and the paths of layer_norm and rms_norm. */
#include "faulty/mechanisms.h"
#include "faulty/rows.h"

#define ROUND(value) lp_row_round(row, value)
#define NARROW(value) lp_real_round(value, row->format, LP_TO_NEAREST_EVEN)

static double variance_of(const lp_row *row) { return row->sum / (double)row->length; }

/* Each sum is rounded just once, which is the best that this formula can do. */
static void subtract_squares(lp_row *row) {
  const double n = (double)row->length;
  double sum = 0, squares = 0;
  for (int64_t i = 0; i < row->length; i++) {
    sum += row->x[i];
    squares += row->x[i] * row->x[i];
  }
  row->center = ROUND(sum / n);
  row->sum = n * (ROUND(squares / n) - ROUND(row->center * row->center));
}

static void subtract_squares_and_clamp(lp_row *row) {
  subtract_squares(row);
  row->sum = row->sum < 0 ? 0 : row->sum;
}

static void square_narrowly(lp_row *row) {
  lp_row_measure(row);
  for (int64_t i = 0; i < row->length; i++)
    row->sum = isinf(NARROW(row->x[i] * row->x[i])) ? INFINITY : row->sum;
}

static void narrow_the_mean(lp_row *row) {
  row->center = NARROW(lp_row_center(row, row->length));
  row->sum = lp_row_sum(row, row->length);
}

static void keep_statistics_in_f32(lp_row *row) {
  lp_row_measure(row);
  row->sum = (float)row->sum;
}

static void sum_narrow_lanes(lp_row *row) {
  row->sum = 0;
  for (int64_t lane = 0; lane < row->variant->amount; lane++) {
    double sum = 0;
    for (int64_t i = lane; i < row->length; i += row->variant->amount)
      sum = NARROW(sum + row->x[i] * row->x[i]);
    row->sum += sum;
  }
}

/* Adds up the parts' squared deviations, and forgets that their means differ. */
static void merge_without_gaps(lp_row *row) {
  row->center = lp_row_center(row, row->length);
  for (int64_t first = 0; first < row->length; first += row->variant->amount)
    row->sum += lp_row_measure_part(row, first).sum;
}

static int64_t padding_of(const lp_row *row) { return -row->length & (row->variant->amount - 1); }

static void center_the_padding(lp_row *row) {
  lp_row_measure(row);
  row->sum += (double)padding_of(row) * row->center * row->center;
}

static void count_the_padding(lp_row *row) {
  lp_row_measure(row);
  row->sum *= (double)row->length / (double)(row->length + padding_of(row));
}

static void drop_the_tail_of_the_mean(lp_row *row) {
  row->center = lp_row_center(row, row->length - row->length % row->variant->amount);
  row->sum = lp_row_sum(row, row->length);
}

static void drop_the_tail_of_the_squares(lp_row *row) {
  row->center = lp_row_center(row, row->length);
  row->sum = lp_row_sum(row, row->length - row->length % row->variant->amount);
}

static void add_eps_outside(lp_row *row) {
  lp_row_scale_by(row, 1 / (sqrt(variance_of(row)) + row->eps));
}

static void take_eps_as_a_floor(lp_row *row) {
  lp_row_scale_by(row, 1 / sqrt(fmax(variance_of(row), row->eps)));
}

static void use_the_default_eps(lp_row *row) {
  row->eps = 1e-5;
  lp_row_normalize(row);
}

static void narrow_eps(lp_row *row) {
  row->eps = NARROW(row->eps);
  lp_row_normalize(row);
}

static void unbias(lp_row *row) {
  row->sum *= (double)row->length / fmax((double)row->length - 1, 1);
  lp_row_normalize(row);
}

static void estimate_the_root(lp_row *row) {
  const double scale = 1 / sqrt(variance_of(row) + row->eps);
  lp_row_scale_by(row, lp_real_shorten(scale, (int)row->variant->amount, LP_TO_NEAREST_EVEN));
}

static void round_before_the_weight(lp_row *row) {
  for (int64_t i = 0; i < row->length; i++)
    row->y[i] = NARROW(row->y[i]);
  lp_row_finish(row);
}

static void recover_from_the_result(lp_row *row) {
  for (int64_t i = 0; i < row->length; i++)
    row->y[i] = row->y[i] * row->weight[i] / row->weight[i];
  lp_row_differentiate(row);
}

static void treat_the_mean_as_fixed(lp_row *row) {
  row->is_centered = false;
  lp_row_differentiate(row);
}

static void weigh_last(lp_row *row) {
  for (int64_t i = 0; i < row->length; i++) {
    row->bias[i] = row->weight[i];
    row->weight[i] = 1;
  }
  lp_row_differentiate(row);
  for (int64_t i = 0; i < row->length; i++)
    row->result[i] *= row->bias[i];
}

static double accumulate_narrowly(const lp_row *row, int64_t rows_left, double sum, double term) {
  return rows_left % row->variant->amount ? sum + term : NARROW(sum + term);
}

static double drop_the_last_row(const lp_row *row, int64_t rows_left, double sum, double term) {
  return rows_left ? ROUND(sum + term) : sum;
}

static bool has_odd_row_count(const lp_task *task) { return lp_nest_size(&task->outer) % 2; }

static bool has_no_weight(const lp_task *task) {
  return task->steps[0].arguments[LP_ROW_WEIGHT] == LP_NO_SLOT;
}

static void ignore_the_bias(lp_task *task) { task->steps[0].arguments[LP_ROW_BIAS] = LP_NO_SLOT; }

static bool has_stepped_weight(const lp_task *task) {
  return !has_no_weight(task) &&
         lp_task_depth(task)->strides[task->steps[0].arguments[LP_ROW_WEIGHT]] > 1;
}

static void take_the_weight_as_dense(lp_task *task) {
  lp_nest_edit(&task->summed, 0)->strides[task->steps[0].arguments[LP_ROW_WEIGHT]] = 1;
}

static bool has_no_rows(const lp_task *task) { return lp_nest_size(&task->summed) == 0; }

const lp_variant lp_norm_faults[] = {
    {"f32-layer-norm-subtracts-squares", "layer_norm", "f32",
     LP_RECIPE(.measure = subtract_squares)},
    {"f32-wide-layer-norm-subtracts-squares", "layer_norm", "f32", .terms = {512, 0},
     LP_RECIPE(.measure = subtract_squares_and_clamp)},
    {"f16-layer-norm-subtracts-squares", "layer_norm", "f16",
     LP_RECIPE(.measure = subtract_squares_and_clamp)},
    {"bf16-layer-norm-subtracts-squares", "layer_norm", "bf16",
     LP_RECIPE(.measure = subtract_squares_and_clamp)},
    {"f32-layer-norm-gradient-subtracts-squares", "layer_norm'", "f32",
     LP_RECIPE(.measure = subtract_squares_and_clamp)},
    {"f32-layer-norm-merges-without-gaps", "layer_norm", "f32", .amount = 1024,
     LP_RECIPE(.measure = merge_without_gaps)},
    {"f16-rms-norm-squares-overflow", "rms_norm", "f16", LP_RECIPE(.measure = square_narrowly)},
    {"bf16-layer-norm-rounds-its-mean", "layer_norm", "bf16",
     LP_RECIPE(.measure = narrow_the_mean)},
    {"f64-rms-norm-keeps-its-sum-in-f32", "rms_norm", "f64",
     LP_RECIPE(.measure = keep_statistics_in_f32)},
    {"bf16-layer-norm-is-unbiased", "layer_norm", "bf16", LP_RECIPE(.normalize = unbias)},
    {"bf16-rms-norm-adds-eps-outside", "rms_norm", "bf16", LP_RECIPE(.normalize = add_eps_outside)},
    {"f16-layer-norm-takes-eps-as-a-floor", "layer_norm", "f16",
     LP_RECIPE(.normalize = take_eps_as_a_floor)},
    {"f16-rms-norm-rounds-eps", "rms_norm", "f16", LP_RECIPE(.normalize = narrow_eps)},
    {"f32-rms-norm-has-a-14-bit-root", "rms_norm", "f32", .amount = 14,
     LP_RECIPE(.normalize = estimate_the_root)},
    {"bf16-rms-norm-rounds-before-the-weight", "rms_norm", "bf16",
     LP_RECIPE(.finish = round_before_the_weight)},
    {"f32-layer-norm-gradient-divides-by-the-weight", "layer_norm'", "f32",
     LP_RECIPE(.differentiate = recover_from_the_result)},
    {"bf16-layer-norm-gradient-fixes-the-mean", "layer_norm'", "bf16",
     LP_RECIPE(.differentiate = treat_the_mean_as_fixed)},
    {"f16-rms-norm-gradient-weighs-last", "rms_norm'", "f16",
     LP_RECIPE(.differentiate = weigh_last)},

    {"bf16-rms-norm-lanes-in-bf16", "rms_norm", "bf16", .terms = {1024, 0}, .amount = 32,
     LP_RECIPE(.measure = sum_narrow_lanes)},
    {"bf16-weight-gradient-pieces-in-bf16", "layer_norm'", "bf16", .amount = 256,
     LP_RECIPE(.accumulate = accumulate_narrowly)},

    {"f32-layer-norm-centers-its-padding", "layer_norm", "f32", .terms = {129, 256}, .amount = 4,
     LP_RECIPE(.measure = center_the_padding)},
    {"bf16-rms-norm-counts-its-padding", "rms_norm", "bf16", .terms = {257, 512}, .amount = 8,
     LP_RECIPE(.measure = count_the_padding)},
    {"f16-layer-norm-mean-drops-its-tail", "layer_norm", "f16", .terms = {4097, 8192}, .amount = 2,
     LP_RECIPE(.measure = drop_the_tail_of_the_mean)},
    {"bf16-wide-rms-norm-drops-its-tail", "rms_norm", "bf16", .terms = {16385, 0}, .amount = 8,
     LP_RECIPE(.measure = drop_the_tail_of_the_squares)},
    {"f32-weight-gradient-drops-an-odd-row", "rms_norm'", "f32", .columns = {129, 512},
     .when = has_odd_row_count, LP_RECIPE(.accumulate = drop_the_last_row)},

    {"bf16-rms-norm-ignores-the-weight-stride", "rms_norm", "bf16", .when = has_stepped_weight,
     .edit = take_the_weight_as_dense, LP_RECIPE(0)},

    {"f32-rms-norm-ignores-eps", "rms_norm", "f32", LP_RECIPE(.normalize = use_the_default_eps)},
    {"bf16-layer-norm-gradient-ignores-eps", "layer_norm'", "bf16",
     LP_RECIPE(.normalize = use_the_default_eps)},
    {"f16-layer-norm-ignores-a-lone-bias", "layer_norm", "f16", .when = has_no_weight,
     .edit = ignore_the_bias, LP_RECIPE(0)},
    {"f32-weight-gradient-of-no-rows-is-unwritten", "rms_norm'", "f32", .when = has_no_rows,
     .run = lp_write_nothing, LP_RECIPE(0)},
    {0},
};
