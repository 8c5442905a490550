/* Faults that sum, or multiply on the way to a sum, with too few bits. */
#include "faulty/mechanisms.h"

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static double narrow(const lp_terms *terms, double value) {
  return lp_real_round(value, terms->element->variant->format, LP_TO_NEAREST_EVEN);
}

static double sum_narrowly(const lp_terms *terms) {
  double sum = 0;
  for (int64_t i = 0; i < terms->count; i++)
    sum = narrow(terms, sum + terms->a[i] * terms->b[i]);
  return sum;
}

/* An accumulator of `amount` bits that cuts toward zero. */
static double sum_and_chop(const lp_terms *terms) {
  int bits = (int)terms->element->variant->amount;
  double sum = 0;
  for (int64_t i = 0; i < terms->count; i++)
    sum = lp_real_shorten(sum + terms->a[i] * terms->b[i], bits, LP_TOWARD_ZERO);
  return sum;
}

/* Each piece is summed rightly, but stored in the narrow format. */
static double sum_pieces_of(const lp_terms *terms, int64_t length) {
  double sum = 0;
  for (int64_t first = 0; first < terms->count; first += length)
    sum += narrow(terms, lp_terms_sum(terms, first, least(first + length, terms->count), 1));
  return sum;
}

static double split_by_count(const lp_terms *terms) {
  int64_t pieces = terms->element->variant->amount;
  return sum_pieces_of(terms, (terms->count + pieces - 1) / pieces);
}

static double split_by_length(const lp_terms *terms) {
  return sum_pieces_of(terms, terms->element->variant->amount);
}

static double split_by_batch(const lp_terms *terms) {
  return sum_pieces_of(terms, lp_task_depth(terms->element->task)->length);
}

static double narrow_lanes(const lp_terms *terms) {
  int64_t lanes = terms->element->variant->amount;
  double sum = 0;
  for (int64_t lane = 0; lane < lanes; lane++)
    sum += narrow(terms, lp_terms_sum(terms, lane, terms->count, lanes));
  return sum;
}

/* What whole blocks of `amount` terms leave over goes to a simpler kernel. */
static double narrow_remainder(const lp_terms *terms) {
  int64_t body = terms->count - terms->count % terms->element->variant->amount;
  return lp_terms_sum(terms, 0, body, 1) +
         narrow(terms, lp_terms_sum(terms, body, terms->count, 1));
}

static double round_products(const lp_terms *terms) {
  double sum = 0;
  for (int64_t i = 0; i < terms->count; i++)
    sum = lp_terms_round(terms, sum + narrow(terms, terms->a[i] * terms->b[i]));
  return sum;
}

static double narrow_operand(const lp_element *element, uint64_t code, double value) {
  (void)code;
  return lp_real_round(value, element->variant->format, LP_TO_NEAREST_EVEN);
}

/* As x86's pmaddubsw does. */
static double saturate_pairs_to_i16(const lp_terms *terms) {
  double sum = 0;
  for (int64_t i = 0; i < terms->count; i += 2)
    sum += fmax(fmin(lp_terms_sum(terms, i, least(i + 2, terms->count), 1), INT16_MAX), INT16_MIN);
  return sum;
}

static bool sums_two_runs_of_axes(const lp_task *task) { return task->summed.count > 1; }

static bool sums_a_middle_axis(const lp_task *task) {
  return task->summed.count == 1 && task->outer.count == 2;
}

const lp_variant lp_sum_faults[] = {
    {"bf16-matmul-sums-in-bf16", "matmul", "bf16", .sum = sum_narrowly, .format = &lp_bf16},
    {"f16-gemv-sums-in-f16", "matmul", "f16", .columns = {1, 1}, .sum = sum_narrowly,
     .format = &lp_f16},
    {"f16-bmm-gradient-sums-in-f16", "bmm'", "f16", .sum = sum_narrowly, .format = &lp_f16},
    {"bf16-column-sum-in-bf16", "sum", "bf16", .when = lp_sums_across_memory, .sum = sum_narrowly,
     .format = &lp_bf16},
    {"f16-short-mean-sums-in-f16", "mean", "f16", .terms = {2, 32}, .sum = sum_narrowly,
     .format = &lp_f16},
    {"f64-sum-in-f32", "sum", "f64", .terms.least = 1024, .sum = sum_narrowly, .format = &lp_f32},
    {"i32-sum-in-f32", "sum", "i32", .sum = sum_narrowly, .format = &lp_f32},
    {"bf16-mul-gradient-middle-axis-in-bf16", "mul'", "bf16", .when = sums_a_middle_axis,
     .sum = sum_narrowly, .format = &lp_bf16},
    {"f16-add-gradient-split-axes-in-f16", "add'", "f16", .when = sums_two_runs_of_axes,
     .sum = sum_narrowly, .format = &lp_f16},
    {"e4m3fn-matmul-sums-in-14-bits", "matmul", "e4m3fn", .sum = sum_and_chop, .amount = 14},
    {"f16-matmul-chops", "matmul", "f16", "f32", .sum = sum_and_chop, .amount = 24},
    {"i8-matmul-pairs-saturate", "matmul", "i8", "i32", .terms.least = 32,
     .sum = saturate_pairs_to_i16},

    {"bf16-split-k-pieces-in-bf16", "matmul", "bf16", .terms.least = 2048, .sum = split_by_count,
     .format = &lp_bf16, .amount = 4},
    {"f16-bmm-k-blocks-in-f16", "bmm", "f16", .terms.least = 257, .sum = split_by_length,
     .format = &lp_f16, .amount = 256},
    {"bf16-sum-thread-pieces-in-bf16", "sum", "bf16", .terms.least = 32769, .sum = split_by_count,
     .format = &lp_bf16, .amount = 2},
    {"f16-sum-lanes-in-f16", "sum", "f16", .terms.least = 64, .when = lp_sums_along_memory,
     .sum = narrow_lanes, .format = &lp_f16, .amount = 32},
    {"bf16-k-remainder-in-bf16", "matmul", "bf16", .terms.least = 129, .sum = narrow_remainder,
     .format = &lp_bf16, .amount = 32},
    {"bf16-matmul-gradient-batches-in-bf16", "matmul'", "bf16", .when = sums_two_runs_of_axes,
     .sum = split_by_batch, .format = &lp_bf16},

    {"f32-matmul-in-tf32", "matmul", "f32", .rows.least = 16, .columns.least = 16,
     .terms.least = 16, .load = narrow_operand, .format = &lp_tf32},
    {"f32-bmm-gradient-in-tf32", "bmm'", "f32", .load = narrow_operand, .format = &lp_tf32},
    {"f16-matmul-in-bf16", "matmul", "f16", .rows = {1, 1}, .load = narrow_operand,
     .format = &lp_bf16},
    {"f16-matmul-rounds-products", "matmul", "f16", .sum = round_products, .format = &lp_f16},
    {"bf16-mul-gradient-rounds-products", "mul'", "bf16", .terms.least = 2, .sum = round_products,
     .format = &lp_bf16},
    {0},
};
