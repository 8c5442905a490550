/* Sizes and finishes the accumulators of sums. */
#include "accumulator.h"

static bool clamps(const lp_step *step) { return step->saturate && step->format.kind != LP_FLOAT; }

int lp_accumulator_bits(const lp_task *task) {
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
