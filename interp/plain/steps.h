/* A value times or over its scales, in f32 steps of any order, as docs/scaling.md has it. */
#ifndef LPRUN_INTERP_PLAIN_STEPS_H
#define LPRUN_INTERP_PLAIN_STEPS_H

#include "plain.h"

/* Not to be copied, like its members. */
typedef struct lp_steps {
  const lp_plan *plan;
  bool divides;
  lp_exact value, scale, tensor_scale;
  lp_exact low, high; /* of what may reach the last rounding; NaN while there is nothing */
  bool is_lost;       /* a step may overflow a format that has no infinity to go on with */
} lp_steps;

/* Reads the tensor's scale, and leaves the value and the scale to the caller. */
void lp_steps_start(lp_steps *steps, const lp_plan *plan, bool divides);

/* Sets the exact result, rounded to odd. */
void lp_steps_exact(const lp_steps *steps, mpfr_ptr exact);

/* f32, or under `narrow_steps` the format of the unquantized values. */
const lp_format *lp_steps_format(const lp_plan *plan);

/* Whether every partial result of every order is normal or exact. */
bool lp_steps_stay_in_range(const lp_steps *steps);

/* Rounds one step's result in place. */
void lp_steps_round(lp_steps *steps, mpfr_ptr step, const lp_format *format);

/* Widens the range by a last step's result, which may or may not be rounded or flushed. */
void lp_steps_include(lp_steps *steps, mpfr_srcptr result);

/* The same for the exact result after this many earlier roundings. */
void lp_steps_include_rounded(lp_steps *steps, int roundings);

/* An element's roundings before its last step, unless its scales are all powers of two.
 * `has_tensor_scale` is for one that is not. */
int lp_plain_count_step_roundings(const lp_plan *plan, bool has_tensor_scale);
/* The same for a scale that is rounded to nearest. */
int lp_plain_count_scale_roundings(const lp_plan *plan, bool has_tensor_scale);

bool lp_exact_is_power_of_two(mpfr_srcptr value);

#endif
