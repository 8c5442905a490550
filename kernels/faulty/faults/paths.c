/* Faults in one of the paths that a kernel chooses by size: a tail, a band, a special case. */
#include "faulty/mechanisms.h"

static bool is_in_tail(const lp_element *element) {
  return element->column >= lp_count_body_columns(element->variant, element->task);
}

static bool is_in_body(const lp_element *element) { return !is_in_tail(element); }

static bool is_in_corner_tile(const lp_element *element) {
  int64_t rows = lp_task_rows(element->task)->length;
  return is_in_tail(element) && element->row >= rows - rows % element->variant->amount;
}

static bool is_in_last_row(const lp_element *element) {
  return element->row == lp_task_rows(element->task)->length - 1;
}

static bool leaves_3_columns(const lp_task *task) {
  return lp_task_columns(task)->length % 16 == 3;
}

static bool leaves_5_rows(const lp_task *task) { return lp_task_rows(task)->length % 6 == 5; }

static bool leaves_7_terms(const lp_task *task) { return lp_task_depth(task)->length % 8 == 7; }

static bool leaves_one_vector(const lp_task *task) {
  return lp_task_columns(task)->length % 128 == 96;
}

static bool has_scalar_y(const lp_task *task) {
  return task->outer.count == 1 && task->outer.loops[0].strides[LP_Y] == 0;
}

static bool has_many_loops(const lp_task *task) { return task->outer.count > 6; }

static double truncate_result(const lp_element *element, double value) {
  return lp_real_round(value, &element->task->steps[0].format, LP_TOWARD_ZERO);
}

static double clamp_result(const lp_element *element, double value) {
  double largest = lp_format_largest_real(&element->task->steps[0].format);
  return fabs(value) > largest ? copysign(largest, value) : value;
}

static double drop_last_term(const lp_terms *terms) {
  return lp_terms_sum(terms, 0, terms->count - 1, 1);
}

/* Pieces of count / amount terms, and nothing for those that the division leaves. */
static double drop_uneven_terms(const lp_terms *terms) {
  return lp_terms_sum(terms, 0, terms->count - terms->count % terms->element->variant->amount, 1);
}

static double divide_by_padded_count(double sum, double count) {
  return sum / (ceil(count / 4) * 4);
}

static lp_status skip_tail(lp_launch *launch) {
  return lp_launch_run_columns(launch, 0, lp_count_body_columns(launch->variant, &launch->task));
}

static void forget_outermost_stride(lp_task *task) { task->outer.loops[0].strides[LP_Y] = 0; }

/* One entry of a table of all the products. */
static double miss_one_product(const lp_element *element, double value) {
  (void)element;
  return value == 1.75 * 1.25 * 0x1p7 ? 320 : value;
}

const lp_variant lp_path_faults[] = {
    {"bf16-mul-tail-truncates", "mul", "bf16", .where = is_in_tail, .finish = truncate_result,
     .amount = 16},
    {"f16-div-short-truncates", "div", "f16", .columns = {2, 7}, .edit = lp_truncate},
    {"f16-to-e4m3fn-tail-saturates", "cast", "f16", "e4m3fn", .where = is_in_tail,
     .finish = clamp_result, .amount = 32},
    {"bf16-to-e5m2-body-saturates", "cast", "bf16", "e5m2", .where = is_in_body,
     .finish = clamp_result, .amount = 64},
    {"f32-to-e2m1-skips-odd-element", "cast", "f32", "e2m1", .run = skip_tail, .amount = 2},
    {"f16-sub-skips-last-vector", "sub", "f16", .when = leaves_one_vector, .run = skip_tail,
     .amount = 128},
    {"e5m2-neg-band-skips-tail", "neg", "e5m2", .columns = {2049, 4095}, .run = skip_tail,
     .amount = 4},
    {"f32-div-scalar-by-reciprocal", "div", "f32", .when = has_scalar_y,
     .divide = lp_divide_by_reciprocal},
    {"f32-add-rank-7-loses-a-stride", "add", "f32", .when = has_many_loops,
     .edit = forget_outermost_stride},
    {"e5m2-mul-one-wrong-entry", "mul", "e5m2", .finish = miss_one_product},

    {"f16-sum-odd-band-drops-a-term", "sum", "f16", .terms = {513, 1023}, .when = lp_has_odd_terms,
     .sum = drop_last_term},
    {"f32-mean-band-pads-the-count", "mean", "f32", .terms = {129, 255},
     .divide = divide_by_padded_count},
    {"f32-sub-gradient-drops-uneven-terms", "sub'", "f32", .terms.least = 2048,
     .sum = drop_uneven_terms, .amount = 8},
    {"bf16-matmul-last-3-columns", "matmul", "bf16", .columns.least = 17, .when = leaves_3_columns,
     .where = is_in_tail, .sum = drop_last_term, .amount = 16},
    {"f32-matmul-last-row", "matmul", "f32", .rows.least = 7, .when = leaves_5_rows,
     .where = is_in_last_row, .sum = drop_last_term},
    {"e4m3fn-matmul-corner-tile", "matmul", "e4m3fn", .rows.least = 129, .columns.least = 129,
     .where = is_in_corner_tile, .sum = drop_last_term, .amount = 128},
    {"f16-bmm-k-remainder-of-7", "bmm", "f16", .terms.least = 64, .when = leaves_7_terms,
     .sum = drop_last_term},
    {"f16-split-k-drops-uneven-terms", "matmul", "f16", .terms.least = 4097,
     .sum = drop_uneven_terms, .amount = 4},
    {0},
};
