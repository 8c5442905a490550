/* Faults where a count or an offset outgrows what holds it. */
#include "faulty/mechanisms.h"

#include <signal.h>

enum { GRID_LIMIT = 65535, BLOCK = 256 };

static lp_status crash(lp_launch *launch) {
  (void)launch;
  raise(SIGKILL); /* leaves no core file */
  return LP_FAILED;
}

static lp_status report_bad_grid(lp_launch *launch) {
  return lp_status_explain(LP_FAILED, launch->message, "invalid configuration argument");
}

/* The grid is clamped to its limit, and no loop takes the rest. A block has `amount` columns. */
static lp_status clamp_grid(lp_launch *launch) {
  return lp_launch_run_columns(launch, 0, GRID_LIMIT * launch->variant->amount);
}

static double divide_by_16_bit_count(double sum, double count) {
  return sum / fmod(count, GRID_LIMIT + 1);
}

static double count_terms_in_16_bits(const lp_terms *terms) {
  return lp_terms_sum(terms, 0, (uint16_t)terms->count, 1);
}

/* These two drop the sign bit, where a real kernel would reach below its buffer. */
static int64_t wrap_element_offset(const lp_format *format, int64_t position) {
  (void)format;
  return position & INT32_MAX;
}

static int64_t wrap_byte_offset(const lp_format *format, int64_t position) {
  int bytes = format->bits / 8;
  return (position * bytes & INT32_MAX) / bytes;
}

/* Only so that all other calls keep the speed of the cpu kernels. */
static bool reaches_far(const lp_task *task) {
  for (int slot = 0; slot < task->slot_count; slot++) {
    int64_t reach = task->slots[slot].offset;
    for (int depth = 0; depth < LP_MAX_RANK; depth++) {
      const lp_loop *outer = lp_nest_loop(&task->outer, depth);
      const lp_loop *summed = lp_nest_loop(&task->summed, depth);
      reach += (outer->length - 1) * outer->strides[slot];
      reach += (summed->length - 1) * summed->strides[slot];
    }
    if (reach * task->slots[slot].format.bits / 8 > INT32_MAX)
      return true;
  }
  return false;
}

const lp_variant lp_size_faults[] = {
    {"f16-gemv-batch-passes-the-grid", "matmul", "f16", .batches.least = GRID_LIMIT + 1,
     .columns = {1, 1}, .run = crash},
    {"bf16-bmm-gradient-batch-passes-the-grid", "bmm'", "bf16", .batches.least = GRID_LIMIT + 1,
     .run = report_bad_grid},
    {"f32-mul-rows-pass-the-grid", "mul", "f32", .rows.least = GRID_LIMIT + 1,
     .run = report_bad_grid},
    {"f32-sum-clamps-the-grid", "sum", "f32", .columns.least = GRID_LIMIT + 1,
     .when = lp_sums_along_memory, .run = clamp_grid, .amount = 1},
    {"e4m3fn-neg-clamps-the-grid", "neg", "e4m3fn", .columns.least = GRID_LIMIT * BLOCK + 1,
     .run = clamp_grid, .amount = BLOCK},
    {"bf16-mean-counts-in-16-bits", "mean", "bf16", .terms.least = GRID_LIMIT + 1,
     .divide = divide_by_16_bit_count},
    {"i8-matmul-counts-k-in-16-bits", "matmul", "i8", .terms.least = GRID_LIMIT + 1,
     .sum = count_terms_in_16_bits},
    {"bf16-matmul-32-bit-byte-offsets", "matmul", "bf16", .when = reaches_far,
     .locate = wrap_byte_offset},
    {"e4m3fn-cast-32-bit-element-offsets", "cast", "e4m3fn", .when = reaches_far,
     .locate = wrap_element_offset},
    {0},
};
