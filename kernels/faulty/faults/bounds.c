/* Faults that read or write memory outside a call's elements. */
#include "faulty/mechanisms.h"

static bool has_odd_rows(const lp_task *task) {
  return lp_task_rows(task)->length % 2 && lp_has_dense_rows(task, LP_OUT);
}

static bool is_flat(const lp_task *task) {
  return task->outer.count == 1 && lp_has_dense_rows(task, LP_OUT) && lp_has_dense_rows(task, LP_X);
}

static bool has_padded_output(const lp_task *task) {
  return lp_has_dense_rows(task, LP_OUT) &&
         lp_task_rows(task)->strides[LP_OUT] > lp_task_columns(task)->length;
}

static bool starts_inside_a_byte(const lp_task *task) {
  return lp_has_dense_rows(task, LP_OUT) && task->slots[LP_OUT].offset % 2;
}

static bool has_next_row(const lp_element *element) {
  const lp_task *task = element->task;
  return task->kind == LP_TASK_PRODUCT ? element->row + 1 < lp_task_rows(task)->length
                                       : element->column + 1 < lp_task_columns(task)->length;
}

static double read_element(const lp_element *element, int slot, int64_t distance) {
  const lp_slot *source = &element->task->slots[slot];
  lp_coding coding = lp_describe_coding(&source->format, 0, false);
  return lp_code_to_real(&coding, lp_load_code(element->buffers[source->buffer], coding.bits,
                                               element->positions[slot] + distance));
}

/* The last vector of x runs on, and is masked by a product with zero, which NaN survives. */
static double multiply_overhang_by_zero(const lp_terms *terms) {
  double sum = lp_terms_sum(terms, 0, terms->count, 1);
  for (int64_t i = terms->count; i % terms->element->variant->amount; i++)
    sum += 0 * read_element(terms->element, LP_X, i);
  return sum;
}

/* BLAS must not read its output where beta is 0. */
static double add_zero_times_output(const lp_element *element, double value) {
  return value + 0 * read_element(element, LP_OUT, 0);
}

static lp_status run_and_clear_columns(lp_launch *launch, int64_t first, int64_t end) {
  lp_launch stray = *launch;
  lp_task_write_zeros(&stray.task);
  lp_status status = lp_launch_run_columns(&stray, first, end);
  return status == LP_DONE ? lp_launch_run(launch) : status;
}

static lp_status store_whole_vectors(lp_launch *launch) {
  int64_t columns = lp_task_columns(&launch->task)->length, lanes = launch->variant->amount;
  return run_and_clear_columns(launch, columns, (columns + lanes - 1) / lanes * lanes);
}

static lp_status clear_low_nibble(lp_launch *launch) {
  return run_and_clear_columns(launch, -1, 0);
}

/* Rows go in pairs. Only the start of the spare row is written, to stay within the guard. */
static lp_status store_spare_row(lp_launch *launch) {
  lp_launch stray = *launch;
  lp_loop *rows = lp_nest_edit(&stray.task.outer, 1);
  stray.task.slots[LP_OUT].offset += rows->length * rows->strides[LP_OUT];
  rows->length = 1;
  lp_task_write_zeros(&stray.task);
  lp_status status = lp_launch_run_columns(&stray, 0, 1);
  return status == LP_DONE ? lp_launch_run(launch) : status;
}

/* Computes x + (-y), and negates y where it lies. */
static lp_status negate_y_in_place(lp_launch *launch) {
  lp_launch negation = *launch;
  negation.task.slots[LP_OUT] = negation.task.slots[LP_Y];
  negation.task.steps[0].term = LP_TERM_NEG;
  negation.task.steps[0].arguments[0] = LP_Y;
  launch->task.steps[0].term = LP_TERM_ADD;
  lp_status status = lp_launch_run(&negation);
  return status == LP_DONE ? lp_launch_run(launch) : status;
}

static bool is_flat_in_y(const lp_task *task) {
  return is_flat(task) && lp_has_dense_rows(task, LP_Y);
}

const lp_variant lp_bounds_faults[] = {
    {"f16-k-remainder-reads-next-row", "matmul", "f16", .terms.least = 33,
     .when = lp_sums_along_memory, .where = has_next_row, .sum = multiply_overhang_by_zero,
     .amount = 8},
    {"e4m3fn-bmm-k-remainder-reads-next-row", "bmm", "e4m3fn", .terms.least = 17,
     .when = lp_sums_along_memory, .where = has_next_row, .sum = multiply_overhang_by_zero,
     .amount = 16},
    {"bf16-mean-reads-next-row", "mean", "bf16", .terms.least = 9, .when = lp_sums_along_memory,
     .where = has_next_row, .sum = multiply_overhang_by_zero, .amount = 8},
    {"f32-dot-reads-past-the-end", "matmul", "f32", .rows = {1, 1}, .columns = {1, 1},
     .when = lp_sums_along_memory, .sum = multiply_overhang_by_zero, .amount = 4},
    {"f32-matmul-reads-its-output", "matmul", "f32", .finish = add_zero_times_output},

    {"bf16-matmul-stores-a-spare-row", "matmul", "bf16", .rows.least = 3, .when = has_odd_rows,
     .run = store_spare_row},
    {"f32-to-e5m2-stores-whole-words", "cast", "f32", "e5m2", .when = is_flat,
     .run = store_whole_vectors, .amount = 4},
    {"f16-bmm-stores-into-padding", "bmm", "f16", .when = has_padded_output,
     .run = store_whole_vectors, .amount = 2},
    {"f32-to-i4-clears-its-neighbour", "cast", "f32", "i4", .when = starts_inside_a_byte,
     .run = clear_low_nibble},
    {"f64-sub-negates-its-operand", "sub", "f64", .columns.least = 4096, .when = is_flat_in_y,
     .run = negate_y_in_place},
    {0},
};
