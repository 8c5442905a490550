/* Right ways to compute each activation and its gradient never fail, and known wrong ways do. */
#include "fixture.h"

#include <string.h>

enum { LENGTH = 1500 };

static float logistic(float x) { return 1 / (1 + expf(-x)); }
static float logistic_by_tanh(float x) { return 0.5F + 0.5F * tanhf(0.5F * x); }
static float cubic(float x) { return 0.7978845608F * (x + 0.044715F * x * x * x); }

/* Abramowitz and Stegun's 7.1.26, which is within 1.5e-7. */
static float rough_erf(float x) {
  float t = 1 / (1 + 0.3275911F * fabsf(x));
  float sum = 0.254829592F +
              t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F)));
  return copysignf(1 - t * sum * expf(-x * x), x);
}

/* Its tanh is `error` nearer to zero than it should be. */
static float tanh_gelu_slope(float x, float error) {
  float t = tanhf(cubic(x)) * (fabsf(x) < 7.5F ? 1 - error : 1);
  return 0.5F * (1 + t) + 0.5F * x * (1 - t * t) * 0.7978845608F * (1 + 0.134145F * x * x);
}

/* Each is an expression in x and, for a gradient, g. A wrong one may name the departure that
 * makes it right. */
#define KERNELS(X)                                                                                 \
  X(exp, RIGHT, expf(x))                                                                           \
  X(exp, RIGHT, (float)exp2(x *M_LOG2E))                                                           \
  X(exp, WRONG, exp2f(x *(float)M_LOG2E))                                                          \
  X(exp, FLUSH, x < -87.34F ? 0 : expf(x))                                                         \
  X(exp, WIDER, expf(x) * (1 - 0x1p-19F))                                                          \
  X(log, RIGHT, logf(x))                                                                           \
  X(log, RIGHT, log2f(x) * (float)M_LN2)                                                           \
  X(log, FLUSH, logf(fabsf(x) < 0x1p-126F ? 0 : x))                                                \
  X(rsqrt, RIGHT, 1 / sqrtf(x))                                                                    \
  X(rsqrt, WRONG, sqrtf(1 / x))                                                                    \
  X(tanh, RIGHT, tanhf(x))                                                                         \
  X(tanh, RIGHT, copysignf(-expm1f(-2 * fabsf(x)) / (2 + expm1f(-2 * fabsf(x))), x))               \
  X(tanh, WRONG, 2 * logistic(2 * x) - 1)                                                          \
  X(tanh, WRONG, expm1f(2 * x) / (expm1f(2 * x) + 2))                                              \
  X(erf, RIGHT, erff(x))                                                                           \
  X(erf, WRONG, rough_erf(x))                                                                      \
  X(sigmoid, RIGHT, logistic(x))                                                                   \
  X(sigmoid, RIGHT, logistic_by_tanh(x))                                                           \
  X(sigmoid, WRONG, expf(x) / (1 + expf(x)))                                                       \
  X(silu, RIGHT, x / (1 + expf(-x)))                                                               \
  X(silu, RIGHT, (x * logistic_by_tanh(x)))                                                        \
  X(gelu, RIGHT, 0.5F * x * (1 + erff(x * (float)M_SQRT1_2)))                                      \
  X(gelu, RIGHT, 0.5F * x * erfcf(-x * (float)M_SQRT1_2))                                          \
  X(gelu, RIGHT, 0.5F * x * (1 + rough_erf(x * (float)M_SQRT1_2)))                                 \
  X(gelu, WRONG, 0.5F * x * (1 + tanhf(cubic(x))))                                                 \
  X(tanh_gelu, RIGHT, 0.5F * x * (1 + tanhf(cubic(x))))                                            \
  X(tanh_gelu, RIGHT, (x * logistic(2 * cubic(x))))                                                \
  X(tanh_gelu, WRONG, (x * logistic(1.702F * x)))                                                  \
  X(exp_slope, RIGHT, (g * expf(x)))                                                               \
  X(log_slope, RIGHT, g / x)                                                                       \
  X(log_slope, RIGHT, (g * (1 / x)))                                                               \
  X(rsqrt_slope, RIGHT, -0.5F * g * powf(1 / sqrtf(x), 3))                                         \
  X(rsqrt_slope, RIGHT, -0.5F * g / (x * sqrtf(x)))                                                \
  X(tanh_slope, RIGHT, (g * (1 - tanhf(x) * tanhf(x))))                                            \
  X(tanh_slope, RIGHT, (g + g * tanhf(x)) * (1 - tanhf(x)))                                        \
  X(tanh_slope, SAVED, (g * (1 - stored(tanhf(x)) * stored(tanhf(x)))))                            \
  X(erf_slope, RIGHT, (g * (float)M_2_SQRTPI * expf(-x * x)))                                      \
  X(sigmoid_slope, RIGHT, (g * logistic(x) * (1 - logistic(x))))                                   \
  X(sigmoid_slope, NARROW, (g * stored(logistic(x)) * stored(1 - stored(logistic(x)))))            \
  X(silu_slope, RIGHT, (g * logistic(x) * (1 + x * (1 - logistic(x)))))                            \
  X(silu_slope, RIGHT, (g * logistic(x) + g * x * logistic(x) * (1 - logistic(x))))                \
  X(silu_slope, WRONG, (g * logistic(x)))                                                          \
  X(gelu_slope, RIGHT,                                                                             \
    (g * (0.5F * (1 + erff(x * (float)M_SQRT1_2)) + x * 0.39894228F * expf(-0.5F * x * x))))       \
  X(gelu_slope, WRONG, (g * tanh_gelu_slope(x, 0)))                                                \
  X(tanh_gelu_slope, RIGHT, (g * tanh_gelu_slope(x, 0)))                                           \
  X(tanh_gelu_slope, RIGHT, (g * tanh_gelu_slope(x, 0x3p-23F)))                                    \
  X(tanh_gelu_slope, WRONG, (g * tanh_gelu_slope(x, 0x1p-18F)))

#define RIGHT NULL
#define WRONG ""
#define SAVED NARROW ", 'gradients': true"
#define WIDER "'allowance_ulps': 32"

#define DESCRIBE(name, verdict, expression) {#name, verdict, #expression},
static const struct kernel {
  const char *name, *departures, *text;
} kernels[] = {KERNELS(DESCRIBE)};

static const lp_format *format;

static float stored(float value) {
  return (float)oracle_decode(format, oracle_encode(format, value));
}

static float compute(int kernel, float x, float g) {
#define COMPUTE(name, verdict, expression)                                                         \
  if (kernel-- == 0)                                                                               \
    return expression;
  KERNELS(COMPUTE)
  return NAN;
}

/* How many elements the kernel gets wrong, strictly and under its departures. */
static void judge(int kernel, flavour kind, double reach, int64_t wrong[2]) {
  const char *name = kernels[kernel].name, *departures = kernels[kernel].departures;
  bool is_approximate = strncmp(name, "tanh_gelu", 9) == 0, is_gradient = strstr(name, "_slope");
  char op[LP_NAME_SIZE];
  snprintf(op, sizeof op, "%.*s", (int)strcspn(name, "_"), is_approximate ? "gelu" : name);

  fixture f = {0};
  int x = fixture_random(&f, format, SHAPE(LENGTH), kind);
  int g = fixture_random(&f, format, SHAPE(LENGTH), random_below(2) ? ORDINARY : kind);
  for (int i = 0; i < LENGTH && reach > 0; i++)
    fixture_set(&f, x, i, reach * ((double)(random_bits() >> 11) * 0x1p-52 - 1));
  if (is_approximate)
    fixture_text(&f, "approximate", "tanh");
  int result =
      is_gradient ? fixture_gradient(&f, op, x, NONE, g, 0) : fixture_call(&f, op, x, NONE, NULL);
  for (int i = 0; i < LENGTH; i++)
    fixture_set(&f, result, i,
                compute(kernel, (float)fixture_value(&f, x, i), (float)fixture_value(&f, g, i)));
  wrong[0] += fixture_judge(&f, NULL, false).wrong;
  wrong[1] += departures && *departures ? fixture_judge(&f, departures, false).wrong : 0;
  fixture_free(&f);
}

static void only_wrong_kernels_fail(void **state) {
  (void)state;
  static const char *const formats[] = {"f32", "bf16", "f16"};
  static const double reaches[] = {0.01, 1, 6, 20, 110};
  for (int kernel = 0; kernel < COUNT(kernels); kernel++) {
    random_seed(kernel);
    int64_t wrong[2] = {0};
    for (int i = 0; i < COUNT(formats); i++) {
      format = format_named(formats[i]);
      for (int j = 0; j < COUNT(reaches); j++)
        judge(kernel, ORDINARY, reaches[j], wrong);
      for (flavour kind = TINY; kind < FLAVOURS; kind++)
        judge(kernel, kind, 0, wrong);
    }
    if ((wrong[0] > 0) != (kernels[kernel].departures != NULL) || wrong[1] > 0)
      fail_msg("%s as %s: %d wrong, and %d under its departure", kernels[kernel].name,
               kernels[kernel].text, (int)wrong[0], (int)wrong[1]);
  }
}

/* The manual's allowances, at values where they are whole numbers of f32 steps. */
static void each_allowance_ends_where_the_manual_says(void **state) {
  (void)state;
  static const struct {
    const char *op;
    double x, least, greatest;
  } ends[] = {
      {"exp", 0, 1 - 0x1p-21, 1 + 0x1p-21},
      {"rsqrt", 4, 0.5 - 0x1p-22, 0.5 + 0x1p-22},
      {"log", 1, -0x4p-149, 0x4p-149},
      {"tanh", INFINITY, 1 - 0x1p-21, 1 + 0x1p-21},
      {"erf", -INFINITY, -1 - 0x1p-21, -1 + 0x1p-21},
      {"sigmoid", 0, 0.5 - 0x3p-22, 0.5 + 0x3p-22},
      {"silu", -256, -0x1p-13, 0x1p-13},
      {"gelu", 256, 256 - 0x1p-12, 256 + 0x1p-12},
  };
  for (int i = 0; i < COUNT(ends); i++)
    for (int beyond = 0; beyond < 2; beyond++) {
      fixture f = {0};
      int x = fixture_tensor(&f, lp_f32, SHAPE(2));
      int result = fixture_call(&f, ends[i].op, x, NONE, NULL);
      for (int end = 0; end < 2; end++) {
        uint64_t code = oracle_encode(lp_f32, end ? ends[i].greatest : ends[i].least);
        fixture_set(&f, x, end, ends[i].x);
        fixture_set_code(&f, result, end, code_after(lp_f32, code, end ? beyond : -beyond));
      }
      assert_int_equal(fixture_judge_both_ways(&f, NULL).wrong, 2 * beyond);
      assert_int_equal(fixture_judge(&f, WIDER ", 'gradients': true", false).wrong, 2 * beyond);
      assert_int_equal(fixture_judge(&f, WIDER ", 'gradients': false", false).wrong, 0);
      fixture_free(&f);
    }
}

/* Near zero these are x/2, g/2 or g/4, which may be a tie that only the next term settles. */
static void ties_near_zero_go_the_way_of_the_next_term(void **state) {
  (void)state;
  static const struct {
    const char *op;
    int x, g, result; /* in least steps; without g it is the function */
  } ties[] = {
      {"silu", 1, 0, 1}, {"silu", -3, 0, -1},  {"gelu", 5, 0, 3},     {"gelu", -7, 0, -3},
      {"silu", 1, 1, 1}, {"silu", -1, 3, 1},   {"gelu", 1, -5, -3},   {"gelu", 0, 3, 2},
      {"gelu", 0, 5, 2}, {"sigmoid", 1, 6, 1}, {"sigmoid", -1, 6, 1}, {"sigmoid", 0, 6, 2},
  };
  static const char *const formats[] = {"f64", "f32", "bf16", "f16"};
  for (int turn = 0; turn < COUNT(ties) * COUNT(formats); turn++) {
    const int i = turn / COUNT(formats);
    format = format_named(formats[turn % COUNT(formats)]);
    const double step = lp_format_least_step(format);
    fixture f = {0};
    int x = fixture_tensor(&f, format, SHAPE(1)), g = fixture_tensor(&f, format, SHAPE(1));
    int result = ties[i].g ? fixture_gradient(&f, ties[i].op, x, NONE, g, 0)
                           : fixture_call(&f, ties[i].op, x, NONE, NULL);
    fixture_set(&f, x, 0, ties[i].x * step);
    fixture_set(&f, g, 0, ties[i].g * step);
    fixture_set(&f, result, 0, ties[i].result * step);
    assert_true(fixture_judge_both_ways(&f, NULL).is_canonical);
    fixture_free(&f);
  }
}

static void zero_times_a_vast_slope_has_one_canonical_value(void **state) {
  (void)state;
  for (int is_wide = 0; is_wide < 2; is_wide++) {
    fixture f = {0};
    format = is_wide ? lp_f64 : lp_f32;
    int x = fixture_tensor(&f, format, SHAPE(32)), g = fixture_tensor(&f, format, SHAPE(32));
    for (int i = 0; i < 32; i++)
      fixture_set(&f, x, i, ldexp(1, i + 5));
    fixture_gradient(&f, "exp", x, NONE, g, 0);
    assert_int_equal(fixture_judge_both_ways(&f, NULL).wrong, 0);
    fixture_free(&f);
  }
}

/* silu(x + b) * y, or the same with gelu, in bf16, by a kernel that keeps f32 between its steps. */
static void an_unrounded_epilogue_needs_excess_precision(void **state) {
  (void)state;
  format = format_named("bf16");
  random_seed(1);
  for (int is_gelu = 0; is_gelu < 2; is_gelu++) {
    fixture f = {0};
    int x = fixture_random(&f, format, SHAPE(LENGTH), ORDINARY);
    int b = fixture_random(&f, format, SHAPE(LENGTH), ORDINARY);
    int y = fixture_random(&f, format, SHAPE(LENGTH), ORDINARY);
    int sum = fixture_hide(&f, fixture_call(&f, "add", x, b, NULL));
    int gate = fixture_hide(&f, fixture_call(&f, is_gelu ? "gelu" : "silu", sum, NONE, NULL));
    int result = fixture_call(&f, "mul", gate, y, NULL);
    for (int i = 0; i < LENGTH; i++) {
      float u = (float)(fixture_value(&f, x, i) + fixture_value(&f, b, i));
      float open = is_gelu ? 0.5F * (1 + erff(u * (float)M_SQRT1_2)) : logistic(u);
      fixture_set(&f, result, i, u * open * (float)fixture_value(&f, y, i));
    }
    assert_true(fixture_judge_both_ways(&f, NULL).wrong > LENGTH / 10);
    lp_judgement judgement = fixture_judge_both_ways(&f, EXCESS);
    assert_int_equal(judgement.wrong, 0);
    assert_true(judgement.undetermined < LENGTH / 50);
    for (int i = 0; i < LENGTH; i++)
      fixture_set(&f, result, i, fixture_value(&f, result, i) * 1.0625);
    assert_true(fixture_judge_both_ways(&f, EXCESS).wrong > LENGTH / 2);
    fixture_free(&f);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(only_wrong_kernels_fail),
      cmocka_unit_test(an_unrounded_epilogue_needs_excess_precision),
      cmocka_unit_test(ties_near_zero_go_the_way_of_the_next_term),
      cmocka_unit_test(zero_times_a_vast_slope_has_one_canonical_value),
      cmocka_unit_test(each_allowance_ends_where_the_manual_says),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
