/* Faults in the formulas of activations, comparisons, maxima and stochastic rounding. */
#include "faulty/functions.h"
#include "faulty/mechanisms.h"

#define NARROW(value) lp_real_round(value, &element->task->steps[0].format, LP_TO_NEAREST_EVEN)

/* In a gradient, a is the upstream value and b is x. */
#define FORMULA(name, expression)                                                                  \
  static double name(const lp_element *element, double a, double b, double c) {                    \
    (void)element, (void)a, (void)b, (void)c;                                                      \
    return expression;                                                                             \
  }

FORMULA(exp_by_exp2, exp2f((float)a *(float)M_LOG2E))
FORMULA(exp_clamped, exp(fmin(fmax(a, -104), 88)))
FORMULA(log_of_normals, log(a > 0 ? fmax(a, 0x1p-126) : a))
FORMULA(log_by_exponent, a > 0 && a < INFINITY
                             ? (float)ilogb(a) * (float)M_LN2 + logf((float)scalbn(a, -ilogb(a)))
                             : log(a))
FORMULA(tanh_by_logistic, 2 * lp_logistic(2 * (float)a) - 1)
FORMULA(tanh_by_quotient, expm1f(2 * (float)a) / (expm1f(2 * (float)a) + 2))
FORMULA(logistic_by_quotient, expf((float)a) / (1 + expf((float)a)))
FORMULA(rsqrt_by_narrow_root, 1 / NARROW(sqrt(a)))
FORMULA(rsqrt_estimated, lp_real_shorten(1 / sqrt(a), 20, LP_TO_NEAREST_EVEN))
FORMULA(rsqrt_refined, 1 / sqrt(a) * (1.5 - 0.5 * a / sqrt(a) / sqrt(a)))
FORMULA(erf_flat_past_3, fabs(a) > 3 ? copysign(1, a) : erf(a))
FORMULA(silu_of_narrow_gate, a *NARROW(lp_logistic((float)a)))
FORMULA(gelu_by_tanh, 0.5 * a * (1 + tanhf(lp_gelu_cubic((float)a))))
FORMULA(gelu_halved_last, (float)(a *(1 + erf(a * M_SQRT1_2))) * 0.5)
FORMULA(gelu_of_short_constant, 0.5 * a * (1 + tanh(0.7978 * (a + 0.044715 * a * a * a))))
FORMULA(tanh_slope_of_stored, a *(1 - NARROW(tanh(b)) * NARROW(tanh(b))))
FORMULA(silu_slope_of_gate, a *lp_logistic((float)b))
FORMULA(logistic_slope_by_quotient, a *(expf((float)-b) / powf(1 + expf((float)-b), 2)))
FORMULA(relu_by_fmax, fmax(a, 0))
FORMULA(fma_through_f32, fmaf((float)a, (float)b, (float)c))
FORMULA(fma_unfused, NARROW(a *b) + c)
FORMULA(sqrt_by_rsqrt, (float)a *(1 / sqrtf((float)a)))
FORMULA(abs_by_comparison, a < 0 ? -a : a)
FORMULA(maximum_by_comparison, a > b ? a : b)
FORMULA(ge_as_not_lt, !(a < b))
FORMULA(eq_in_f32, (float)a == (float)b)
FORMULA(eq_by_bits, a == b && signbit(a) == signbit(b))
FORMULA(where_by_blending, a *b + (1 - a) * c)

/* Goes up if the fraction plus `nudge` reaches 1. `least` is the exponent of the finest step. */
static double round_stochastically(const lp_element *element, double value, double nudge,
                                   int least) {
  const lp_format *format = &element->task->steps[0].format;
  if (value == 0 || !isfinite(value))
    return value;
  int step = (ilogb(value) > least ? ilogb(value) : least) - format->fraction_bits;
  double steps = ldexp(fabs(value), -step);
  return copysign(ldexp(floor(steps) + (steps - floor(steps) >= 1 - nudge), step), value);
}

#define WIDTH ((int)element->task->steps[0].count)
#define NUDGE(bits) ldexp(fmod(bits, ldexp(1, WIDTH)), -WIDTH)
#define NORMAL (1 - element->task->steps[0].format.bias)

FORMULA(stochastic_normals, round_stochastically(element, a, NUDGE(b), -999))
FORMULA(stochastic_short, round_stochastically(element, a, NUDGE(b - fmod(b, 2)), NORMAL))
FORMULA(stochastic_unmasked, round_stochastically(element, a, ldexp(b, -WIDTH), NORMAL))

static int64_t find_maximum(const lp_terms *terms, int64_t count, bool takes_ties) {
  int64_t best = 0;
  for (int64_t i = 0; i < count && !isnan(terms->a[best]); i++)
    if (!(terms->a[i] <= terms->a[best]) || (takes_ties && terms->a[i] == terms->a[best]))
      best = i;
  return best;
}

static double maximum_of(const lp_terms *terms) {
  return terms->a[find_maximum(terms, terms->count, false)];
}

static double start_from_a_finite_value(const lp_terms *terms) {
  double least = -lp_format_largest_real(&terms->element->task->slots[LP_X].format);
  return maximum_of(terms) < least ? least : maximum_of(terms);
}

static double pad_with_zeros(const lp_terms *terms) {
  return terms->count % 8 && maximum_of(terms) < 0 ? 0 : maximum_of(terms);
}

static double skip_nans(const lp_terms *terms) {
  double best = NAN;
  for (int64_t i = 0; i < terms->count; i++)
    best = fmax(best, terms->a[i]);
  return best;
}

static double miss_the_tail(const lp_terms *terms) {
  return (double)find_maximum(terms, terms->count / 4 * 4, false);
}

static double take_the_last(const lp_terms *terms) {
  return (double)find_maximum(terms, terms->count, true);
}

static double count_in_f32(const lp_terms *terms) {
  return (float)find_maximum(terms, terms->count, false);
}

static bool is_erf_form(const lp_task *task) { return task->steps[0].term == LP_TERM_GELU; }
static bool is_tanh_form(const lp_task *task) { return task->steps[0].term == LP_TERM_GELU_TANH; }

static void forget_the_form(lp_task *task) { task->steps[0].term = LP_TERM_GELU_GRADIENT; }

const lp_variant lp_formula_faults[] = {
    {"f32-exp-rounds-its-argument", "exp", "f32", .formula = exp_by_exp2},
    {"bf16-exp-clamps-its-argument", "exp", "bf16", .formula = exp_clamped},
    {"f32-log-clamps-subnormals", "log", "f32", .formula = log_of_normals},
    {"f32-log-cancels-below-one", "log", "f32", .formula = log_by_exponent},
    {"f32-tanh-cancels-near-zero", "tanh", "f32", .formula = tanh_by_logistic},
    {"f16-tanh-overflows-to-nan", "tanh", "f16", .formula = tanh_by_quotient},
    {"bf16-sigmoid-overflows-to-nan", "sigmoid", "bf16", .formula = logistic_by_quotient},
    {"f32-rsqrt-has-20-bits", "rsqrt", "f32", .formula = rsqrt_estimated},
    {"f16-rsqrt-of-zero-is-nan", "rsqrt", "f16", .formula = rsqrt_refined},
    {"f32-erf-is-flat-past-3", "erf", "f32", .formula = erf_flat_past_3},
    {"bf16-silu-rounds-its-gate", "silu", "bf16", .formula = silu_of_narrow_gate},
    {"bf16-gelu-is-the-tanh-form", "gelu", "bf16", .when = is_erf_form, .formula = gelu_by_tanh},
    {"bf16-gelu-overflows", "gelu", "bf16", .when = is_erf_form, .formula = gelu_halved_last},
    {"f32-gelu-has-a-short-constant", "gelu", "f32", .when = is_tanh_form,
     .formula = gelu_of_short_constant},
    {"bf16-tanh-gradient-reads-the-saved-result", "tanh'", "bf16", .formula = tanh_slope_of_stored},
    {"f16-silu-gradient-lacks-a-term", "silu'", "f16", .formula = silu_slope_of_gate},
    {"f32-sigmoid-gradient-overflows-to-nan", "sigmoid'", "f32",
     .formula = logistic_slope_by_quotient},
    {"f16-relu-loses-nan", "relu", "f16", .formula = relu_by_fmax},
    {"bf16-fma-rounds-through-f32", "fma", "bf16", .formula = fma_through_f32},
    {"f16-fma-rounds-its-product", "fma", "f16", .formula = fma_unfused},
    {"f32-sqrt-multiplies-by-rsqrt", "sqrt", "f32", .formula = sqrt_by_rsqrt},
    {"e5m2-abs-keeps-minus-zero", "abs", "e5m2", .formula = abs_by_comparison},
    {"bf16-maximum-loses-a-first-nan", "maximum", "bf16", .formula = maximum_by_comparison},
    {"f16-ge-is-true-of-nan", "ge", "f16", .formula = ge_as_not_lt},
    {"i32-eq-compares-in-f32", "eq", "i32", .formula = eq_in_f32},
    {"e4m3fn-eq-compares-bits", "eq", "e4m3fn", .formula = eq_by_bits},
    {"f32-where-blends", "where", NULL, "f32", .formula = where_by_blending},
    {"f32-to-f16-stochastic-rounds-subnormals-twice", "stochastic_cast", "f32", "f16",
     .formula = stochastic_normals},
    {"f32-to-bf16-stochastic-drops-a-random-bit", "stochastic_cast", "f32", "bf16",
     .formula = stochastic_short},
    {"f32-to-e4m3fn-stochastic-reads-spare-bits", "stochastic_cast", "f32", "e4m3fn",
     .formula = stochastic_unmasked},
    {"f16-max-starts-from-a-finite-value", "max", "f16", .maximum = start_from_a_finite_value},
    {"bf16-max-loses-nan", "max", "bf16", .maximum = skip_nans},
    {"f32-argmax-takes-the-last-tie", "argmax", "f32", .maximum = take_the_last},
    {"bf16-argmax-counts-in-f32", "argmax", "bf16", .maximum = count_in_f32},

    {"bf16-rsqrt-short-rounds-its-root", "rsqrt", "bf16", .columns = {1, 31},
     .formula = rsqrt_by_narrow_root},
    {"f32-max-pads-its-tail-with-zeros", "max", "f32", .maximum = pad_with_zeros},
    {"bf16-argmax-band-misses-its-tail", "argmax", "bf16", .terms = {1025, 2047},
     .maximum = miss_the_tail},
    {"bf16-gelu-gradient-ignores-the-form", "gelu'", "bf16", .edit = forget_the_form,
     .formula = lp_formula_by_libm},
    {0},
};
