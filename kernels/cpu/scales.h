/* The scales of scaled_matmul's operands. */
#ifndef LPRUN_CPU_SCALES_H
#define LPRUN_CPU_SCALES_H

#include "port.h"

typedef struct lp_interval {
  int64_t start, length;
} lp_interval;

/* The scales of x or of y, whose lines are rows or columns. */
typedef struct lp_scales {
  lp_port port;
  lp_block_shape block;
  int64_t offset, line_stride, depth_stride;
  bool with_terms, with_sums; /* where they are applied, if the task has them */
} lp_scales;

void lp_scales_open(lp_scales *scales, const lp_engine *engine, const lp_kernels *kernels,
                    const lp_task *task, int slot);

/* Whether the slot, if the task has it, holds no scale that could overflow f32 in a product. */
bool lp_scales_are_moderate(const lp_engine *engine, const lp_task *task, int slot);

/* Loads the scales of these lines into `lanes`, or only of the first few if those share theirs. */
lp_scaled_runs lp_scales_load(const lp_scales *scales, lp_interval lines, lp_interval depth,
                              char *lanes, char *staging);

/* Lanes that hold some lines of an operand or of the sums, laid out as the rows of a pass. */
typedef struct lp_scaled_lanes {
  char *lanes;
  bool across;
  int64_t pitch;
  lp_interval lines;
} lp_scaled_lanes;

/* Along the lanes, the lines adjoin. `spare` and `staging` hold as many lanes as the terms. */
void lp_scales_apply_to_terms(const lp_scales *scales, const lp_scaled_lanes *terms,
                              lp_interval depth, char *spare, char *staging);
void lp_scales_apply_to_sums(const lp_scales *scales, const lp_scaled_lanes *sums, int64_t length);

#endif
