/* Faults at the ends of a format's range, and in its special values. */
#include "faulty/mechanisms.h"

static double largest_result(const lp_element *element) {
  return lp_format_largest_real(&element->task->steps[0].format);
}

static double overflow_before_rounding(const lp_element *element, double value) {
  return fabs(value) > largest_result(element) ? copysign(INFINITY, value) : value;
}

/* The first code past the largest is taken for a finite value, and clamped. */
static double clamp_first_overflow(const lp_element *element, double value) {
  const lp_format *format = &element->task->steps[0].format;
  double largest = largest_result(element);
  double step = ldexp(1, ilogb(largest) - format->fraction_bits);
  return fabs(value) > largest && fabs(value) <= largest + step ? copysign(largest, value) : value;
}

static double overflow_to_nan(const lp_element *element, double value) {
  double rounded = lp_real_round(value, &element->task->steps[0].format, LP_TO_NEAREST_EVEN);
  return isfinite(value) && isinf(rounded) ? NAN : value;
}

static double clamp_nan(const lp_element *element, double value) {
  return fmin(value, largest_result(element));
}

static bool truncates_without_saturating(const lp_task *task) {
  return task->steps[0].rounding == LP_TOWARD_ZERO && !lp_saturates(task);
}

static double truncate_and_overflow(const lp_element *element, double value) {
  int bits = element->task->steps[0].format.fraction_bits + 1;
  return overflow_before_rounding(element, lp_real_shorten(value, bits, LP_TOWARD_ZERO));
}

/* The bound is compared as an f32, which rounds it up to 2^31. */
static double let_bound_wrap(const lp_element *element, double value) {
  (void)element;
  return value == 0x1p31 ? -value : value;
}

/* In a fnuz format the code of -0 is NaN. */
static double keep_sign_on_underflow(const lp_element *element, double value) {
  const lp_step *step = element->task->steps;
  return value < 0 && lp_real_round(value, &step->format, step->rounding) == 0 ? NAN : value;
}

/* The usual integer trick from f32 to bf16, without its test for NaN. */
static double round_payload(const lp_element *element, uint64_t code, double value) {
  (void)element;
  lp_coding bf16 = lp_describe_coding(&lp_bf16, 0, false);
  return isnan(value) ? lp_code_to_real(&bf16, (code + 0x7fff + (code >> 16 & 1)) >> 16 & 0xffff)
                      : value;
}

/* Looks for a payload only in the high word of an f64. */
static double lose_low_payload(const lp_element *element, uint64_t code, double value) {
  (void)element;
  return isnan(value) ? lp_real_from_bits(code >> 32 << 32) : value;
}

static double flush(double value, const lp_format *format) {
  return fabs(value) < ldexp(1, 1 - format->bias) ? copysign(0, value) : value;
}

static double flush_input(const lp_element *element, uint64_t code, double value) {
  (void)code;
  return flush(value, &element->task->slots[LP_X].format);
}

static double flush_result(const lp_element *element, double value) {
  const lp_step *step = element->task->steps;
  double rounded = lp_real_round(value, &step->format, step->rounding);
  return flush(rounded, &step->format) == 0 ? copysign(0, value) : value;
}

static double read_top_exponent_as_ieee(const lp_element *element, uint64_t code, double value) {
  (void)value;
  lp_format ieee = element->task->slots[LP_X].format;
  ieee.specials = LP_SPECIALS_IEEE;
  lp_coding coding = lp_describe_coding(&ieee, 0, false);
  return lp_code_to_real(&coding, code);
}

static double lose_sign_of_zero(const lp_element *element, double value) {
  (void)element;
  return value == 0 ? 0 : value;
}

static double clip_nan(const lp_element *element, double value) {
  return fmax(value, element->task->steps[0].min.real);
}

static double sum_into_own_format(const lp_terms *terms) {
  double sum = lp_terms_sum(terms, 0, terms->count, 1);
  double rounded = lp_real_round(sum, &terms->element->task->steps[0].format, LP_TO_NEAREST_EVEN);
  return isinf(rounded) ? rounded : sum;
}

const lp_variant lp_range_faults[] = {
    {"f32-to-f16-overflows-early", "cast", "f32", "f16", .when = lp_has_defaults,
     .finish = overflow_before_rounding},
    {"bf16-to-e4m3fn-overflows-early", "cast", "bf16", "e4m3fn", .when = lp_has_defaults,
     .finish = overflow_before_rounding},
    {"f16-add-overflows-early", "add", "f16", .when = lp_has_defaults,
     .finish = overflow_before_rounding},
    {"f32-to-e4m3fn-clamps-480", "cast", "f32", "e4m3fn", .when = lp_has_defaults,
     .finish = clamp_first_overflow},
    {"f32-to-e4m3fn-saturates", "cast", "f32", "e4m3fn", .edit = lp_saturate},
    {"f16-matmul-saturates", "matmul", "f16", "f16", .edit = lp_saturate},
    {"i8-add-saturates", "add", "i8", .edit = lp_saturate},
    {"f32-to-e5m2-overflows-to-nan", "cast", "f32", "e5m2", .when = lp_has_defaults,
     .finish = overflow_to_nan},
    {"f16-to-e5m2-saturates-nan", "cast", "f16", "e5m2", .when = lp_saturates, .finish = clamp_nan},
    {"f64-to-f32-toward-zero-overflows", "cast", "f64", "f32", .when = truncates_without_saturating,
     .finish = truncate_and_overflow},
    {"f32-to-i32-bound-wraps", "cast", "f32", "i32", .when = lp_saturates,
     .finish = let_bound_wrap},
    {"f16-mean-total-overflows", "mean", "f16", .sum = sum_into_own_format},

    {"f32-to-e4m3fnuz-keeps-sign", "cast", "f32", "e4m3fnuz", .finish = keep_sign_on_underflow},
    {"e5m2fnuz-mul-keeps-sign", "mul", "e5m2fnuz", .finish = keep_sign_on_underflow},
    {"f32-to-bf16-flushes-inputs", "cast", "f32", "bf16", .load = flush_input},
    {"e4m3fn-to-f16-flushes-inputs", "cast", "e4m3fn", "f16", .load = flush_input},
    {"bf16-sub-flushes-inputs", "sub", "bf16", .load = flush_input},
    {"f16-matmul-flushes-inputs", "matmul", "f16", .terms.least = 16, .load = flush_input},
    {"f32-to-f16-flushes-results", "cast", "f32", "f16", .finish = flush_result},
    {"f32-mul-flushes-results", "mul", "f32", .finish = flush_result},

    {"f32-to-bf16-rounds-payload", "cast", "f32", "bf16", .when = lp_rounds_to_nearest,
     .load = round_payload},
    {"f64-to-f16-loses-low-payload", "cast", "f64", "f16", .load = lose_low_payload},
    {"e4m3fn-to-f32-reads-infinity", "cast", "e4m3fn", "f32", .load = read_top_exponent_as_ieee},
    {"f16-neg-loses-sign-of-zero", "neg", "f16", .finish = lose_sign_of_zero},
    {"bf16-clip-drops-nan", "clip", "bf16", .finish = clip_nan},
    {0},
};
