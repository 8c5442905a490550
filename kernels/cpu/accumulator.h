/* What reductions and products share: the lanes that hold a sum, and its last steps. */
#ifndef LPRUN_CPU_ACCUMULATOR_H
#define LPRUN_CPU_ACCUMULATOR_H

#include "port.h"

/* The lane width that a task's sums need. Only a saturating integer sum can need more than 64. */
int lp_accumulator_bits(const lp_engine *engine, const lp_task *task);

/* Of gemm and scaled_matmul. */
lp_epilogue lp_accumulator_epilogue(const lp_engine *engine, const lp_task *task);

/* Divides a mean and clamps a saturating integer sum, leaving only the rounding. */
void lp_accumulator_finish(const lp_kernels *kernels, const lp_task *task, void *sums,
                           int64_t count);

#endif
