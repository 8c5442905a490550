/* A plain kernel that computes in f64, with a variant's hooks at each stage.
 *
 * Without hooks it is right for floats, and for integers whose exact results fit in 53 bits. */
#ifndef LPRUN_FAULTY_SCALAR_H
#define LPRUN_FAULTY_SCALAR_H

#include "variant.h"

/* Whether the kernel knows all of the plan's tasks, and the variant takes one of them. */
bool lp_scalar_takes_plan(const lp_variant *variant, const lp_plan *plan);

/* Runs every task, and hands those that it takes to the variant. */
lp_status lp_scalar_run(const lp_variant *variant, lp_plan *plan, lp_call *call);

/* Runs the task as it stands. */
lp_status lp_launch_run(lp_launch *launch);

/* Runs only the columns from `first` up to `end`, which may lie outside the tensors. */
lp_status lp_launch_run_columns(const lp_launch *launch, int64_t first, int64_t end);

/* Makes the task write zeros in place of its results. */
void lp_task_write_zeros(lp_task *task);

/* Moves `positions` to the point of a nest that has this index. */
void lp_nest_advance(const lp_nest *nest, int64_t index, int64_t *positions);

double lp_real_round(double value, const lp_format *format, lp_rounding_mode rounding);

/* To `bits` significant bits, with no limit on the exponent. */
double lp_real_shorten(double value, int bits, lp_rounding_mode rounding);

/* A value as a right accumulator holds it. */
static inline double lp_terms_round(const lp_terms *terms, double value) {
  return terms->is_wide ? value : (float)value;
}

/* The terms from `first` up to `end`, by steps of `step`, in a right accumulator. */
double lp_terms_sum(const lp_terms *terms, int64_t first, int64_t end, int64_t step);

#endif
