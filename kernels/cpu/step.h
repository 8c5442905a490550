/* Chooses how one elementwise step is computed, and computes the rare ones on arrays of lanes. */
#ifndef LPRUN_CPU_STEP_H
#define LPRUN_CPU_STEP_H

#include "isa.h"

/* Of the terms of a map. */
static inline bool lp_term_is_activation(lp_term term) { return term >= LP_TERM_EXP; }
static inline bool lp_term_is_selection(lp_term term) {
  return term == LP_TERM_ABS || (term >= LP_TERM_MINIMUM && term <= LP_TERM_WHERE);
}

/* Whether 32-bit lanes serve. The step then gives the same bits in 64-bit lanes. */
bool lp_step_fits_32_bits(const lp_step *step);

enum { LP_NO_OPCODE = -1 };

/* Up to two instructions, which give the result before it is rounded into the step's format. */
typedef struct lp_method {
  int opcode;
  lp_parameters parameters;
  lp_parameters clamp; /* of an LP_OP_CLAMP that follows, if it has a format */
} lp_method;

/* `source` is the format of the first argument. */
lp_method lp_step_method(const lp_step *step, const lp_format *source, int lane_bits);

typedef struct lp_step_call {
  const lp_isa *isa;
  const lp_kernels *kernels;
  const lp_step *step;
  const lp_format *source;
  const void *arguments[LP_STEP_ARGUMENTS];
  int64_t count;
  void *to, *spare; /* two arrays that hold no argument */
} lp_step_call;

/* For a cast from reals to numbers, or a strip whose method is LP_OP_CALL. Gives the result before
 * it is rounded into the step's format: `to`, or else an argument. */
const void *lp_step_compute(const lp_step_call *call);

#endif
