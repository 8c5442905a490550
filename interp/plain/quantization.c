/* The rules of quantization, as docs/scaling.md states them. */
#include "steps.h"

#include <math.h>

/* Roundings before the last step: without a tensor scale, and with one that is no power of two. */
static const int SCALE_ROUNDINGS[] = {1, 4}, ELEMENT_ROUNDINGS[] = {3, 7},
                 PRODUCT_ROUNDINGS[] = {0, 2};

/* Narrow steps round the scales themselves too. */
static int count_inexact(const lp_plan *plan, const int *roundings, bool has_tensor_scale) {
  return roundings[has_tensor_scale] + (lp_plan_declares(plan, LP_NARROW_STEPS) ? 2 : 0);
}

static int count_roundings(const lp_steps *steps, const int *roundings, bool is_scale_exact) {
  bool has_tensor_scale = !lp_exact_is_power_of_two(steps->tensor_scale.value);
  if (is_scale_exact && !has_tensor_scale)
    return 0;
  return count_inexact(steps->plan, roundings, has_tensor_scale);
}

int lp_plain_count_step_roundings(const lp_plan *plan, bool has_tensor_scale) {
  const bool divides = plan->quantization.rule != LP_SCALE_UNDO;
  return count_inexact(plan, divides ? ELEMENT_ROUNDINGS : PRODUCT_ROUNDINGS, has_tensor_scale);
}

int lp_plain_count_scale_roundings(const lp_plan *plan, bool has_tensor_scale) {
  return count_inexact(plan, SCALE_ROUNDINGS, has_tensor_scale);
}

static uint64_t code_of(const lp_plan *plan, int tensor, int64_t index) {
  lp_view view = lp_view_of(plan->tensors[tensor], plan->data[tensor]);
  return lp_view_code_at(&view, lp_view_position(&view, index));
}

static void read_element(const lp_plan *plan, int tensor, int64_t index, mpfr_ptr value) {
  lp_exact_decode(value, &plan->tensors[tensor]->format, code_of(plan, tensor, index));
}

static bool may_be_flushed(const lp_plan *plan, int tensor, mpfr_srcptr value) {
  const lp_format *format = &plan->tensors[tensor]->format;
  return lp_exact_is_subnormal(value, format) && lp_plan_flushes(plan, format);
}

static bool can_divide(mpfr_srcptr scale) { return mpfr_regular_p(scale) && mpfr_sgn(scale) > 0; }

static void start(const lp_plan *plan, mpfr_srcptr exact, bool is_defined, lp_allowed *allowed,
                  lp_derivation *derivation) {
  uint64_t code = 0;
  bool determined = is_defined && lp_plain_round(plan, exact, &code);
  lp_allowed_start(allowed, plan->result.format);
  lp_allowed_set_canonical(allowed, determined, code);
  lp_derivation_set_exact(derivation, exact);
}

static void allow_zeros(lp_allowed *allowed) {
  lp_allowed_add_code(allowed, 0);
  lp_allowed_ignore_zero_sign(allowed);
}

/* ---- Scales ---- */

static double find_maximum(const lp_plan *plan, int64_t block) {
  const lp_quantization *how = &plan->quantization;
  if (how->maxima)
    return how->maxima[block - how->first_block];
  lp_view view = lp_blocks_view(&how->blocks, block, plan->tensors[0], plan->data[0]);
  double maximum = 0;
  for (int64_t i = 0; i < view.count && !isnan(maximum); i++) {
    uint64_t code = lp_view_code_at(&view, lp_view_position(&view, i));
    double magnitude = fabs(lp_format_to_double(view.format, code));
    maximum = magnitude <= maximum ? maximum : magnitude;
  }
  return maximum;
}

/* `ceil` would magnify a mere bound on the error, so this takes each order as it is. */
static void include_orders(lp_steps *steps, const lp_format *format) {
  mpfr_srcptr maximum = steps->value.value, largest = steps->scale.value;
  lp_exact storage;
  mpfr_ptr step = lp_exact_init(&storage, LP_WORKING_BITS);
  mpfr_ui_div(step, 1, largest, MPFR_RNDN);
  lp_steps_round(steps, step, format);
  mpfr_mul(step, maximum, step, MPFR_RNDN);
  lp_steps_round(steps, step, format);
  lp_steps_include(steps, step);

  for (int rounds_largest = 0; rounds_largest < 2; rounds_largest++) {
    mpfr_set(step, largest, MPFR_RNDN);
    if (rounds_largest) /* a narrow format may not hold it */
      lp_steps_round(steps, step, format);
    mpfr_div(step, step, maximum, MPFR_RNDN);
    lp_steps_round(steps, step, format);
    mpfr_ui_div(step, 1, step, MPFR_RNDN);
    lp_steps_round(steps, step, format);
    lp_steps_include(steps, step);
  }
}

static void include_nearest(lp_steps *steps, mpfr_srcptr exact, lp_allowed *allowed) {
  /* 1/(L/amax) rounds even if L is a power of two. */
  lp_steps_include_rounded(steps, count_roundings(steps, SCALE_ROUNDINGS, false));
  /* A scale that underflows may be clamped, and one whose reciprocal overflows may be lost. */
  double step_normal = lp_format_least_normal(lp_steps_format(steps->plan));
  double least_normal = fmax(lp_format_least_normal(allowed->format), step_normal);
  mpfr_ptr low = steps->low.value, high = steps->high.value;
  lp_exact reciprocal;
  mpfr_ui_div(lp_exact_init(&reciprocal, LP_WORKING_BITS), 1, low, MPFR_RNDU);
  if (!mpfr_zero_p(exact))
    lp_steps_round(steps, reciprocal.value, lp_steps_format(steps->plan));
  if (mpfr_cmp_d(high, least_normal) < 0)
    mpfr_set_d(high, least_normal, MPFR_RNDN);
  if (mpfr_cmp_d(exact, step_normal) < 0 || mpfr_inf_p(reciprocal.value))
    mpfr_set_zero(low, 1);
  if (mpfr_zero_p(exact))
    mpfr_set_inf(high, 1);
  else if (!lp_steps_stay_in_range(steps) || mpfr_cmp_d(exact, 1 / step_normal) > 0)
    allowed->is_undetermined = true;
}

/* Scales are held within their format's range, and e8m0 has no zero. */
static bool round_scale(const lp_plan *plan, mpfr_srcptr value, uint64_t *code) {
  const lp_format *format = plan->call.result_formats[1];
  *code = 0;
  return mpfr_zero_p(value) ||
         lp_exact_round(format, value, lp_scale_rounding(plan->quantization.rule), code);
}

/* Leaves one range in `allowed`, unless the scale is NaN or has no value. */
static void find_scale(const lp_plan *plan, double maximum, lp_allowed *allowed,
                       lp_derivation *derivation) {
  const lp_quantization *how = &plan->quantization;
  const lp_format *format = plan->call.result_formats[1];
  double divisor = lp_scale_divisor(how);
  lp_steps steps;
  lp_steps_start(&steps, plan, true);
  mpfr_set_d(steps.value.value, maximum, MPFR_RNDN);
  mpfr_set_d(steps.scale.value, divisor, MPFR_RNDN);
  lp_exact exact;
  lp_steps_exact(&steps, lp_exact_init(&exact, LP_WORKING_BITS));
  lp_derivation_set_exact(derivation, exact.value);
  if (derivation)
    snprintf(derivation->rule, sizeof derivation->rule, "amax %.9g over %g%s, rounded %s", maximum,
             divisor, plan->tensors[how->tensor_scale] ? " and the tensor's scale" : "",
             (const char *[]){"down", "up", "to nearest"}[how->rule]);

  uint64_t low = 0, high;
  bool determined = !isinf(maximum) && can_divide(steps.tensor_scale.value) &&
                    round_scale(plan, exact.value, &low);
  lp_allowed_start(allowed, format);
  lp_allowed_set_canonical(allowed, determined, low);
  if (!determined || isnan(maximum))
    return;
  allowed->is_undetermined = may_be_flushed(plan, 0, steps.value.value);
  if (how->rule == LP_SCALE_FLOOR)
    return;
  if (how->rule == LP_SCALE_CEIL) {
    lp_steps_include(&steps, exact.value);
    include_orders(&steps, lp_f32);
    include_orders(&steps, lp_steps_format(plan));
  } else {
    include_nearest(&steps, exact.value, allowed);
  }
  allowed->is_undetermined |= steps.is_lost;
  round_scale(plan, steps.low.value, &low);
  round_scale(plan, steps.high.value, &high);
  lp_allowed_add_range(allowed, may_be_flushed(plan, LP_UPSTREAM, steps.low.value) ? 0 : low, high);
}

void lp_plain_scale(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                    lp_derivation *derivation) {
  find_scale(plan, find_maximum(plan, index), allowed, derivation);
}

/* ---- Elements ---- */

/* Takes in what the value may become under the scale that `steps` holds. */
static void include_scale(lp_steps *steps, const int *roundings, bool is_scale_exact,
                          lp_allowed *allowed) {
  const lp_plan *plan = steps->plan;
  lp_steps_include_rounded(steps, count_roundings(steps, roundings, is_scale_exact));
  allowed->is_undetermined |= steps->is_lost || !lp_steps_stay_in_range(steps) ||
                              may_be_flushed(plan, plan->quantization.scales, steps->scale.value);
}

static void allow_steps(const lp_steps *steps, lp_allowed *allowed, lp_derivation *derivation) {
  const lp_plan *plan = steps->plan;
  if (derivation && plan->tensors[plan->quantization.tensor_scale])
    mpfr_snprintf(derivation->rule, sizeof derivation->rule,
                  "%.9Rg with the scale %.9Rg and the tensor's scale %.9Rg", steps->value.value,
                  steps->scale.value, steps->tensor_scale.value);
  else if (derivation)
    mpfr_snprintf(derivation->rule, sizeof derivation->rule, "%.9Rg with the scale %.9Rg",
                  steps->value.value, steps->scale.value);
  if (mpfr_nan_p(steps->low.value))
    return;
  lp_plain_allow(plan, steps->low.value, steps->high.value, allowed);
  if (may_be_flushed(plan, 0, steps->value.value)) {
    allowed->is_undetermined |= !mpfr_number_p(steps->low.value) || !allowed->format->has_zero;
    allow_zeros(allowed);
  }
}

static void apply_given_scale(const lp_plan *plan, int64_t index, bool divides, lp_allowed *allowed,
                              lp_derivation *derivation) {
  const lp_quantization *how = &plan->quantization;
  lp_steps steps;
  lp_steps_start(&steps, plan, divides);
  mpfr_ptr scale = steps.scale.value;
  read_element(plan, 0, index, steps.value.value);
  read_element(plan, how->scales, lp_blocks_number(&how->blocks, index), scale);
  lp_exact exact, canonical;
  lp_steps_exact(&steps, lp_exact_init(&exact, LP_WORKING_BITS));
  start(plan, exact.value, !divides || (can_divide(scale) && can_divide(steps.tensor_scale.value)),
        allowed, derivation);
  if (!allowed->has_canonical)
    return;
  include_scale(&steps, divides ? ELEMENT_ROUNDINGS : PRODUCT_ROUNDINGS,
                lp_exact_is_power_of_two(scale), allowed);
  allow_steps(&steps, allowed, derivation);
  lp_exact_decode(lp_exact_init(&canonical, 64), allowed->format, allowed->canonical);
  allowed->is_rounded = mpfr_lessgreater_p(steps.low.value, canonical.value) ||
                        mpfr_lessgreater_p(steps.high.value, canonical.value) ||
                        mpfr_nan_p(canonical.value) != mpfr_nan_p(exact.value);
}

void lp_plain_quantize_static(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                              lp_derivation *derivation) {
  apply_given_scale(plan, index, true, allowed, derivation);
}

void lp_plain_dequantize(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                         lp_derivation *derivation) {
  apply_given_scale(plan, index, false, allowed, derivation);
}

/* An f32 scale may stand for amax/L, whose reciprocal a kernel then multiplies by. */
static bool is_exact_scale(const lp_steps *steps, double maximum) {
  const lp_plan *plan = steps->plan;
  double scale = mpfr_get_d(steps->scale.value, MPFR_RNDN);
  double both = scale * mpfr_get_d(steps->tensor_scale.value, MPFR_RNDN);
  bool is_wide = lp_format_precision(plan->call.result_formats[1]) >=
                 lp_format_precision(lp_steps_format(plan));
  return lp_exact_is_power_of_two(steps->scale.value) &&
         (!is_wide || both * plan->quantization.largest == maximum);
}

void lp_plain_quantize(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                       lp_derivation *derivation) {
  int64_t block = lp_blocks_number(&plan->quantization.blocks, index);
  double maximum = find_maximum(plan, block);
  lp_allowed scales;
  find_scale(plan, maximum, &scales, NULL);

  lp_steps steps;
  lp_steps_start(&steps, plan, true);
  mpfr_ptr scale = steps.scale.value;
  read_element(plan, 0, index, steps.value.value);
  lp_exact_decode(scale, scales.format, scales.canonical);
  lp_exact exact;
  lp_exact_init(&exact, LP_WORKING_BITS);
  if (!mpfr_zero_p(scale))
    lp_steps_exact(&steps, exact.value);
  start(plan, exact.value, scales.has_canonical && !isnan(maximum), allowed, derivation);
  if (!allowed->has_canonical || maximum == 0) {
    if (plan->quantization.rule == LP_SCALE_NEAREST)
      allow_zeros(allowed);
    if (derivation)
      snprintf(derivation->rule, sizeof derivation->rule, "a block whose amax is %g", maximum);
    return;
  }

  /* The scale is the back end's own. Where that is hidden, it is any that is allowed. */
  uint64_t ends[] = {lp_format_from_ordinal(scales.format, scales.ranges[0].low),
                     lp_format_from_ordinal(scales.format, scales.ranges[0].high)};
  if (plan->has_second_result)
    ends[0] = ends[1] = code_of(plan, LP_UPSTREAM, block);
  /* A scale that is not allowed fails by itself. */
  allowed->is_undetermined = scales.is_undetermined || !lp_allowed_holds(&scales, ends[0]);
  if (allowed->is_undetermined)
    return;
  allowed->range_count = 0; /* the canonical value belongs to the canonical scale alone */
  for (int end = 0; end < 2; end++) {
    lp_exact_decode(scale, scales.format, ends[end]);
    if (mpfr_zero_p(scale))
      lp_allowed_add_range(allowed, lp_format_least(allowed->format),
                           lp_format_greatest(allowed->format));
    else
      include_scale(&steps, ELEMENT_ROUNDINGS,
                    ends[0] == ends[1] && is_exact_scale(&steps, maximum), allowed);
  }
  if (plan->has_second_result && !mpfr_zero_p(scale)) {
    lp_steps_exact(&steps, exact.value);
    lp_derivation_set_exact(derivation, exact.value);
  }
  allow_steps(&steps, allowed, derivation);
}
