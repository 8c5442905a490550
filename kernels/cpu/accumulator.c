/* Sizes and finishes the accumulators of sums. */
#include "accumulator.h"

#include "scales.h"

#include <math.h>

enum { OUT = LP_SCALED_OUT, X = LP_SCALED_X, Y = LP_SCALED_Y, ADDEND = LP_SCALED_ADDEND };

static bool clamps(const lp_step *step) { return step->saturate && step->format.kind != LP_FLOAT; }

static int bits_of_sum(const lp_task *task) {
  /* In f32, the square in this term could overflow where the gradient does not. */
  int bits = task->steps[0].term == LP_TERM_DIV_GRADIENT ? 64 : 32;
  int exact_bits = 65 - __builtin_clzll(lp_nest_size(&task->summed) | 1); /* count and sign */
  for (int slot = 0; slot < task->slot_count; slot++) {
    if (!lp_lanes_hold(32, &task->slots[slot].format))
      bits = 64;
    exact_bits += slot ? task->slots[slot].format.bits : 0;
  }
  return clamps(&task->steps[0]) && exact_bits > bits ? exact_bits : bits;
}

static int magnitude_bits(double whole) { return 64 - __builtin_clzll((uint64_t)fabs(whole) | 1); }

static int bits_of_scaled_product(const lp_engine *engine, const lp_task *task) {
  const lp_format *result = &task->slots[OUT].format;
  int bits = lp_lanes_hold(32, result) ? 32 : 64;
  for (int slot = X; slot <= ADDEND; slot++)
    if (lp_task_has(task, slot) && !lp_lanes_read(32, &task->slots[slot].format))
      bits = 64;
  if (result->kind == LP_FLOAT) {
    bool moderate = bits == 32 && lp_scales_are_moderate(engine, task, LP_SCALED_X_SCALES) &&
                    lp_scales_are_moderate(engine, task, LP_SCALED_Y_SCALES);
    return moderate ? 32 : 64;
  }
  int sum_bits = 2 * task->slots[X].format.bits +
                 magnitude_bits((double)task->summed.loops->length) +
                 magnitude_bits(task->scaling.alpha);
  int exact_bits = 2 + (int)lp_max(sum_bits, result->bits + magnitude_bits(task->scaling.beta));
  return task->steps[0].saturate && exact_bits > bits ? exact_bits : bits;
}

int lp_accumulator_bits(const lp_engine *engine, const lp_task *task) {
  return task->kind == LP_TASK_SCALED_PRODUCT ? bits_of_scaled_product(engine, task)
                                              : bits_of_sum(task);
}

lp_epilogue lp_accumulator_epilogue(const lp_engine *engine, const lp_task *task) {
  return (lp_epilogue){task->scaling.alpha * lp_slot_factor(engine, task, LP_SCALED_ALPHA),
                       task->scaling.beta, lp_slot_factor(engine, task, LP_SCALED_OUT_SCALE),
                       task->slots[OUT].format.kind != LP_FLOAT};
}

void lp_accumulator_finish(const lp_kernels *kernels, const lp_task *task, void *sums,
                           int64_t count) {
  const lp_step *step = &task->steps[0];
  if (task->averages) {
    lp_step share = {.term = LP_TERM_SHARE, .argument_count = 1};
    share.count = lp_nest_size(&task->summed);
    kernels->real_term(&share, sums, (const void *[]){sums}, count);
  } else if (clamps(step)) {
    uint64_t largest = lp_format_largest_integer(&step->format);
    uint64_t lane_largest = UINT64_MAX >> (65 - kernels->lane_bits);
    kernels->clamp(sums, sums, count, lp_format_least_integer(&step->format),
                   (int64_t)(largest < lane_largest ? largest : lane_largest), true);
  }
}
