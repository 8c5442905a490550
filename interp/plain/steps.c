/* Bounds what the orders of two or three f32 steps can give. */
#include "steps.h"

bool lp_exact_is_power_of_two(mpfr_srcptr value) { return mpfr_min_prec(value) == 1; }

void lp_steps_start(lp_steps *steps, const lp_plan *plan, bool divides) {
  steps->plan = plan;
  steps->divides = divides;
  steps->is_lost = false;
  lp_exact_init(&steps->value, 64);
  lp_exact_init(&steps->scale, 64);
  mpfr_set_d(lp_exact_init(&steps->tensor_scale, 64),
             lp_plan_scalar(plan, plan->quantization.tensor_scale), MPFR_RNDN);
  mpfr_set_nan(lp_exact_init(&steps->low, LP_WORKING_BITS));
  mpfr_set_nan(lp_exact_init(&steps->high, LP_WORKING_BITS));
}

void lp_steps_exact(const lp_steps *steps, mpfr_ptr exact) {
  mpfr_mul(exact, steps->scale.value, steps->tensor_scale.value, MPFR_RNDZ);
  lp_exact_make_odd(
      exact, (steps->divides ? mpfr_div : mpfr_mul)(exact, steps->value.value, exact, MPFR_RNDZ));
}

const lp_format *lp_steps_format(const lp_plan *plan) {
  if (!lp_plan_declares(plan, LP_NARROW_STEPS))
    return lp_f32;
  return plan->quantization.rule == LP_SCALE_UNDO ? plan->result.format : &plan->tensors[0]->format;
}

/* Safely normal, or exact. */
static bool is_held(const lp_plan *plan, mpfr_srcptr step, const lp_format *format) {
  if (!mpfr_regular_p(step) || lp_exact_is_safely_normal(step, format))
    return true;
  lp_exact held;
  mpfr_set(lp_exact_init(&held, LP_WORKING_BITS), step, MPFR_RNDZ);
  return lp_exact_narrow(held.value, format) && mpfr_equal_p(held.value, step) &&
         !(lp_plan_declares(plan, LP_FLUSH_SUBNORMALS) && lp_exact_is_subnormal(step, format));
}

static bool is_step(const lp_plan *plan, mpfr_srcptr step) {
  return is_held(plan, step, lp_f32) && is_held(plan, step, lp_steps_format(plan));
}

bool lp_steps_stay_in_range(const lp_steps *steps) {
  const lp_plan *plan = steps->plan;
  mpfr_srcptr scales[] = {steps->scale.value, steps->tensor_scale.value};
  int count = mpfr_cmp_ui(scales[1], 1) == 0 ? 1 : 2;
  lp_exact both, step;
  lp_exact_init(&step, LP_WORKING_BITS);
  mpfr_mul(lp_exact_init(&both, LP_WORKING_BITS), scales[0], scales[1], MPFR_RNDZ);
  bool holds = steps->divides || is_step(plan, steps->value.value); /* it is widened first */
  for (int i = 0; i <= count; i++) {
    mpfr_srcptr scale = i < count ? scales[i] : both.value;
    mpfr_ui_div(step.value, 1, scale, MPFR_RNDZ);
    holds &= is_step(plan, scale) && (!steps->divides || is_step(plan, step.value));
    (steps->divides ? mpfr_div : mpfr_mul)(step.value, steps->value.value, scale, MPFR_RNDZ);
    holds &= count == 1 || i == count || is_step(plan, step.value);
  }
  return holds;
}

void lp_steps_round(lp_steps *steps, mpfr_ptr step, const lp_format *format) {
  const double largest = lp_format_largest(format);
  steps->is_lost |= !lp_format_has_infinity(format) &&
                    (mpfr_cmp_d(step, largest) > 0 || mpfr_cmp_d(step, -largest) < 0);
  lp_exact_narrow(step, format);
}

void lp_steps_include(lp_steps *steps, mpfr_srcptr result) {
  const lp_format *formats[] = {lp_f32, lp_steps_format(steps->plan)};
  lp_exact_include(steps->low.value, steps->high.value, result);
  for (int i = 0; i < 2; i++) {
    lp_exact rounded;
    mpfr_set(lp_exact_init(&rounded, LP_WORKING_BITS), result, MPFR_RNDZ);
    lp_steps_round(steps, rounded.value, formats[i]);
    if (lp_plan_declares(steps->plan, LP_FLUSH_SUBNORMALS) &&
        lp_exact_is_subnormal(result, formats[i])) {
      lp_exact_include(steps->low.value, steps->high.value, rounded.value);
      mpfr_mul_ui(rounded.value, result, 0, MPFR_RNDZ);
    }
    lp_exact_include(steps->low.value, steps->high.value, rounded.value);
  }
}

void lp_steps_include_rounded(lp_steps *steps, int roundings) {
  lp_exact exact, growth, end;
  lp_steps_exact(steps, lp_exact_init(&exact, LP_WORKING_BITS));
  lp_steps_include(steps, exact.value);
  if (roundings == 0)
    return;
  /* A rounding errs by the same factor whether the result is multiplied or divided by. */
  lp_exact_growth(lp_exact_init(&growth, LP_WORKING_BITS),
                  -lp_format_precision(lp_steps_format(steps->plan)), roundings);
  mpfr_add_ui(growth.value, growth.value, 1, MPFR_RNDU);
  mpfr_mul(lp_exact_init(&end, LP_WORKING_BITS), exact.value, growth.value, MPFR_RNDA);
  lp_steps_include(steps, end.value);
  mpfr_div(end.value, exact.value, growth.value, MPFR_RNDZ);
  lp_steps_include(steps, end.value);
}
