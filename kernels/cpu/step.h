/* Computes one elementwise step on arrays of lanes. */
#ifndef LPRUN_CPU_STEP_H
#define LPRUN_CPU_STEP_H

#include "isa.h"

/* Of the terms of a map. */
static inline bool lp_term_is_activation(lp_term term) { return term >= LP_TERM_EXP; }

/* Whether 32-bit lanes serve. The step then gives the same bits in 64-bit lanes. */
bool lp_step_fits_32_bits(const lp_step *step);

typedef struct lp_step_call {
  const lp_isa *isa;
  const lp_kernels *kernels;
  const lp_step *step;
  const lp_format *source; /* of the first argument */
  const void *arguments[LP_STEP_ARGUMENTS];
  int64_t count;
  void *to, *spare; /* two arrays that hold no argument */
} lp_step_call;

/* Gives the result before it is rounded into the step's format: `to`, or else an argument. */
const void *lp_step_compute(const lp_step_call *call);

#endif
