/* Mechanisms that act on one value: on the way into a formula, or on the way out. */
#include "mechanisms.h"

void lp_mechanism_take(const lp_mechanism *mechanism, const lp_format *format, mpfr_ptr value) {
  if (mechanism->intake == LP_TAKE_FLUSHED && lp_exact_is_subnormal(value, format))
    mpfr_set_zero(value, mpfr_signbit(value) ? -1 : 1);
  if (mechanism->intake == LP_TAKE_OTHER_SIGNEDNESS && !lp_format_is_float(format) &&
      format->kind != LP_BOOL) {
    lp_format other = *format;
    other.has_sign = !format->has_sign;
    other.kind = other.has_sign ? LP_SIGNED : LP_UNSIGNED;
    uint64_t code;
    lp_exact_round_integer(&other, value, (lp_rounding){0}, &code);
    lp_exact_decode(value, &other, code);
  }
  if (mechanism->intake == LP_TAKE_AS_IEEE && lp_format_is_float(format) && mpfr_regular_p(value)) {
    lp_format other = *format;
    other.specials = LP_SPECIALS_IEEE;
    uint64_t code;
    lp_exact_round(format, value, (lp_rounding){0}, &code);
    lp_exact_decode(value, &other, code);
  }
  if (mechanism->intake == LP_TAKE_NARROWED) {
    const lp_format *narrow = lp_format_find(mechanism->format);
    uint64_t code;
    lp_exact_round(narrow, value, (lp_rounding){.mode = mechanism->mode}, &code);
    lp_exact_decode(value, narrow, code);
  }
}

static bool round_as(const lp_plan *plan, mpfr_srcptr value, lp_rounding rounding, uint64_t *code) {
  const lp_format *format = plan->result.format;
  if (!plan->is_integer || lp_format_is_float(format) || rounding.saturate || !mpfr_number_p(value))
    return lp_exact_round(format, value, rounding, code);
  return lp_exact_round_integer(format, value, rounding, code);
}

static void shorten(mpfr_ptr value, int bits, lp_round_mode mode) {
  lp_exact shorter;
  mpfr_set(lp_exact_init(&shorter, bits), value, mode == LP_TOWARD_ZERO ? MPFR_RNDZ : MPFR_RNDN);
  mpfr_set(value, shorter.value, MPFR_RNDN);
}

/* Changes the value or the rounding, for the right routine to finish. */
static void distort(const lp_mechanism *mechanism, const lp_format *format, mpfr_ptr value,
                    lp_rounding *rounding) {
  int sign = mpfr_signbit(value) ? -1 : 1;
  switch (mechanism->finish) {
  case LP_FINISH_THROUGH: lp_exact_narrow(value, lp_format_find(mechanism->format)); break;
  case LP_FINISH_IN_MODE: rounding->mode = mechanism->mode; break;
  case LP_FINISH_TIES_TOWARD_ZERO:
    rounding->mode = LP_NEAREST_EVEN;
    if (mpfr_regular_p(value))
      (sign > 0 ? mpfr_nextbelow : mpfr_nextabove)(value);
    break;
  case LP_FINISH_TESTING_OVERFLOW_FIRST:
    if (lp_format_is_float(format) && mpfr_regular_p(value) &&
        mpfr_cmp_d(value, sign * lp_format_largest(format)) * sign > 0)
      mpfr_set_inf(value, sign);
    break;
  case LP_FINISH_OUTWARD: rounding->mode = sign > 0 ? LP_UP : LP_DOWN; break;
  case LP_FINISH_SHORTENED: shorten(value, mechanism->bits, mechanism->mode); break;
  case LP_FINISH_AS_ZERO: mpfr_set_zero(value, 1); break;
  case LP_FINISH_SATURATING: rounding->saturate = true; break;
  case LP_FINISH_OVERFLOWING: rounding->saturate = false; break;
  case LP_FINISH_FLUSHING_BEFORE:
    if (lp_exact_is_subnormal(value, format))
      mpfr_set_zero(value, sign);
    break;
  default: break;
  }
}

static bool finish(const lp_mechanism *mechanism, const lp_plan *plan, mpfr_srcptr exact,
                   uint64_t *code) {
  const lp_format *format = plan->result.format;
  lp_rounding rounding = plan->constants.rounding;
  lp_exact storage;
  mpfr_ptr value = lp_exact_init(&storage, LP_WORKING_BITS);
  mpfr_set(value, exact, MPFR_RNDN);
  distort(mechanism, format, value, &rounding);
  if (!round_as(plan, value, rounding, code))
    return false;

  bool keeps_sign = mechanism->finish == LP_FINISH_SIGNING_ZERO ||
                    (mechanism->finish == LP_FINISH_SIGNING_UNDERFLOW && !mpfr_zero_p(value));
  if (keeps_sign && format->specials == LP_SPECIALS_FNUZ && *code == 0 && mpfr_signbit(value))
    *code = lp_format_nan(format);
  lp_exact_decode(value, format, *code);
  if (mechanism->finish == LP_FINISH_FLUSHING_AFTER && lp_exact_is_subnormal(value, format))
    *code &= format->specials == LP_SPECIALS_FNUZ ? 0 : lp_format_sign_bit(format);
  return true;
}

static bool gives_zero(const lp_scene *scene, int64_t index) {
  const lp_view *canonical = &scene->plan.result;
  return lp_format_decode(canonical->format, lp_code_of(canonical, index)).class == LP_ZERO;
}

bool lp_mechanism_yields(const lp_mechanism *mechanism, const lp_scene *scene, int64_t index,
                         mpfr_srcptr low, mpfr_srcptr high) {
  const lp_plan *plan = &scene->plan;
  const lp_format *format = plan->result.format;
  uint64_t ends[2];
  /* Where the mechanism leads to no defined result, it explains no wrong one. */
  if (!finish(mechanism, plan, low, &ends[0]) || !finish(mechanism, plan, high, &ends[1]))
    return scene->verdicts[index] != LP_ELEMENT_WRONG;

  lp_allowed predicted;
  lp_allowed_start(&predicted, format);
  lp_allowed_add_code(&predicted, ends[0]);
  lp_allowed_add_code(&predicted, ends[1]);
  if (!predicted.has_nan)
    lp_allowed_add_range(&predicted, ends[0], ends[1]);
  else if (ends[0] != ends[1] && scene->verdicts[index] != LP_ELEMENT_WRONG)
    return true;
  /* Flushing units differ in the sign of the zero that they leave. */
  bool flushes = mechanism->intake == LP_TAKE_FLUSHED ||
                 mechanism->finish == LP_FINISH_FLUSHING_BEFORE ||
                 mechanism->finish == LP_FINISH_FLUSHING_AFTER;
  if (plan->has_signless_zero || (flushes && !gives_zero(scene, index)))
    lp_allowed_ignore_zero_sign(&predicted);
  return lp_allowed_holds(&predicted, lp_code_of(&scene->delivered, index));
}

static bool fits_element(const lp_scene *scene, int64_t index, const void *context) {
  const lp_mechanism *mechanism = context;
  const lp_plan *plan = &scene->plan;
  lp_exact factor_storage[LP_MAX_FACTORS], value_storage[LP_MAX_OUTCOMES];
  mpfr_ptr factors[LP_MAX_FACTORS], values[LP_MAX_OUTCOMES];
  for (int i = 0; i < LP_MAX_FACTORS; i++)
    factors[i] = lp_exact_init(&factor_storage[i], 64);
  for (int i = 0; i < LP_MAX_OUTCOMES; i++)
    values[i] = lp_exact_init(&value_storage[i], LP_WORKING_BITS);
  for (int i = 0; i < LP_MAX_FACTORS && i < plan->formula->factor_count; i++) {
    const lp_view *view = &plan->factors[i].by_result;
    lp_exact_decode(factors[i], view->format, lp_code_of(view, index));
    lp_mechanism_take(mechanism, view->format, factors[i]);
  }

  int count = plan->formula->pointwise->exact(values, (mpfr_srcptr *)factors, &plan->constants);
  if (count != 1)
    return scene->verdicts[index] != LP_ELEMENT_WRONG;
  if (plan->is_integer && plan->formula->pointwise->divides &&
      mechanism->finish == LP_FINISH_IN_MODE) {
    mpfr_div(values[0], factors[0], factors[1], MPFR_RNDN); /* the definition has truncated it */
    uint64_t code;
    lp_exact_round(plan->result.format, values[0], (lp_rounding){mechanism->mode, true}, &code);
    lp_exact_decode(values[0], plan->result.format, code);
  }
  if (mechanism->intake != LP_TAKE_RECIPROCAL)
    return lp_mechanism_yields(mechanism, scene, index, values[0], values[0]);

  mpfr_ui_div(values[0], 1, factors[1], MPFR_RNDN);
  lp_exact_narrow(values[0],
                  mechanism->format ? lp_format_find(mechanism->format) : plan->result.format);
  mpfr_mul(values[0], values[0], factors[0], MPFR_RNDN);
  lp_exact_narrow(values[0], plan->strict_format);
  return lp_mechanism_yields(mechanism, scene, index, values[0], values[0]);
}

/* Subnormals round twice if a value is first rounded as a normal one; low bits may go from any
 * place below that. */
static bool fits_some_width(const lp_mechanism *mechanism, const lp_scene *scene) {
  const lp_plan *plan = &scene->plan;
  int precision = lp_format_precision(plan->result.format);
  bool drops = mechanism->mode == LP_TOWARD_ZERO;
  lp_mechanism sized = *mechanism;
  for (sized.bits = precision + drops;
       sized.bits <= (drops ? plan->constants.format->bits : precision); sized.bits++)
    if (lp_format_is_float(plan->result.format) && lp_scene_all(scene, fits_element, &sized))
      return true;
  return false;
}

bool lp_fits_pointwise(const lp_mechanism *mechanism, const lp_scene *scene) {
  const lp_plan *plan = &scene->plan;
  if (mechanism->summing != LP_SUM_RIGHTLY)
    return false;
  /* For one operand, narrowing it and rounding twice are the same thing. */
  if (mechanism->intake == LP_TAKE_NARROWED && plan->formula->factor_count == 1)
    return false;
  if (mechanism->finish == LP_FINISH_SHORTENED)
    return fits_some_width(mechanism, scene);
  if (mechanism->intake != LP_TAKE_RECIPROCAL)
    return lp_scene_all(scene, fits_element, mechanism);
  if (!plan->formula->pointwise->divides || plan->is_integer)
    return false;
  /* The reciprocal is rounded as a step, or with no format named as a tensor. */
  lp_mechanism as_step = *mechanism;
  as_step.format = plan->strict_format->name;
  return lp_scene_all(scene, fits_element, &as_step) ||
         lp_scene_all(scene, fits_element, mechanism);
}

static bool holds_neighbour(const lp_scene *scene, int64_t index, const void *context) {
  (void)context;
  const lp_view *canonical = &scene->plan.result;
  if ((index ^ 1) >= canonical->count || scene->verdicts[index ^ 1] == LP_ELEMENT_UNDETERMINED)
    return true;
  return lp_code_of(&scene->delivered, index) == lp_code_of(canonical, index ^ 1);
}

bool lp_fits_swapped_pairs(const lp_scene *scene) {
  const lp_plan *plan = &scene->plan;
  bool has_nibbles = plan->result.format->bits == 4 || plan->constants.format->bits == 4;
  return has_nibbles && scene->evidence->judgement->wrong >= 4 &&
         lp_scene_all(scene, holds_neighbour, NULL);
}
