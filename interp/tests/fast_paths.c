/* Ordinary data stays on the fast paths, and the audit catches one that lies. */
#include "fixture.h"

#include "fast/strips.h"

/* ---- What the linker puts between the reference and these functions ---- */

static int64_t plain_calls, gemm_calls;
static double gemm_error;

__typeof__(lp_plain_sum) real_sum __asm__("__real_lp_plain_sum"),
    counted_sum __asm__("__wrap_lp_plain_sum"), real_pointwise __asm__("__real_lp_plain_pointwise"),
    counted_pointwise __asm__("__wrap_lp_plain_pointwise");
__typeof__(lp_plain_is_settled) real_settled __asm__("__real_lp_plain_is_settled"), counted_settled
    __asm__("__wrap_lp_plain_is_settled");
__typeof__(lp_strips_multiply) real_gemm __asm__("__real_lp_strips_multiply"), faulty_gemm
    __asm__("__wrap_lp_strips_multiply");

void counted_sum(const lp_plan *plan, int64_t index, lp_allowed *allowed, lp_derivation *how) {
  __atomic_fetch_add(&plain_calls, 1, __ATOMIC_RELAXED);
  real_sum(plan, index, allowed, how);
}

void counted_pointwise(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                       lp_derivation *how) {
  __atomic_fetch_add(&plain_calls, 1, __ATOMIC_RELAXED);
  real_pointwise(plan, index, allowed, how);
}

bool counted_settled(const lp_plan *plan, int64_t index) {
  __atomic_fetch_add(&plain_calls, 1, __ATOMIC_RELAXED);
  return real_settled(plan, index);
}

void faulty_gemm(lp_strips of, lp_patch *sums) {
  __atomic_fetch_add(&gemm_calls, 1, __ATOMIC_RELAXED);
  real_gemm(of, sums);
  for (int row = 0; row < LP_STRIP; row++)
    for (int column = 0; column < of.width; column++)
      sums->at[row][column] *= 1 + gemm_error;
}

/* ---- Tests ---- */

static int product(fixture *f, const char *format, flavour kind, int side, int depth) {
  int x = fixture_random(f, format_named(format), SHAPE(side, depth), kind);
  int y = fixture_random(f, format_named(format), SHAPE(depth, side), kind);
  int result = fixture_call(f, "matmul", x, y, NULL);
  fixture_judge(f, NULL, false);
  fixture_adopt_canonical(f, result);
  return result;
}

static void the_audit_catches_a_gemm_that_lies(void **state) {
  (void)state;
  random_seed(12);
  fixture f = {0};
  product(&f, "f32", ORDINARY, 32, 32);
  assert_true(gemm_calls > 0);
  gemm_error = 0x1p-20;
  lp_judgement judgement = fixture_judge_unchecked(&f, NULL, false);
  assert_string_not_equal(judgement.audit_failure, "");

  /* Also where the kernel shares the fault, so that no element looks wrong. */
  fixture_adopt_canonical(&f, f.nodes[0].results[0]);
  judgement = fixture_judge_unchecked(&f, NULL, false);
  gemm_error = 0;
  assert_int_equal(judgement.wrong, 0);
  assert_string_not_equal(judgement.audit_failure, "");
  fixture_free(&f);
}

static void products_agree_across_the_edges_of_blocks(void **state) {
  (void)state;
  random_seed(13);
  const char *all_planes = TF32 ", " ANY;
  for (int i = 0; i < 4; i++) {
    fixture f = {.scatters = true};
    int result = product(&f, "f32", ORDINARY, i % 2 ? 259 : 16, i % 2 ? 4 : 515);
    for (int64_t at = 0; at < fixture_count(&f, result); at += 3)
      fixture_set(&f, result, at,
                  fixture_value(&f, result, at) * (1 + ldexp(1, -random_below(24))));
    assert_true(fixture_judge_both_ways(&f, i < 2 ? NULL : all_planes).wrong > 0);
    fixture_free(&f);
  }
}

/* Audits and the examples of a failure ask the plain definitions too. */
static int64_t judge_fast(fixture *f, const char *departures) {
  plain_calls = 0;
  lp_judgement judgement = fixture_judge(f, departures, false);
  assert_in_range(plain_calls, 0, 1 + LP_MAX_EXAMPLES + judgement.judged / 200);
  return judgement.wrong;
}

static void activations_stay_fast(void **state) {
  (void)state;
  static const char *const operators[] = {"exp", "log",     "rsqrt", "tanh",
                                          "erf", "sigmoid", "silu",  "gelu"};
  random_seed(17);
  for (int i = 0; i < 6 * COUNT(operators); i++) {
    fixture f = {0};
    const lp_format *format = (const lp_format *[]){format_named("bf16"), lp_f32, lp_f64}[i % 3];
    int x = fixture_random(&f, format, SHAPE(4000), POSITIVE);
    int g = fixture_random(&f, format, SHAPE(4000), ORDINARY);
    int result = i % 2 ? fixture_gradient(&f, operators[i / 6], x, NONE, g, 0)
                       : fixture_call(&f, operators[i / 6], x, NONE, NULL);
    fixture_judge(&f, NULL, false);
    for (int64_t at = 0; at < fixture_count(&f, result); at++)
      fixture_set_code(&f, result, at,
                       code_after(format, fixture_canonical(&f, result, at), i % 3 > 0));
    assert_int_equal(judge_fast(&f, NULL), 0);
    for (int64_t at = 0; at < fixture_count(&f, result); at++)
      fixture_set(&f, result, at, -50000);
    assert_int_equal(judge_fast(&f, NULL), fixture_count(&f, result));
    assert_int_equal(judge_fast(&f, FLUSH), fixture_count(&f, result));
    fixture_free(&f);
  }
}

static void flush(fixture *f, int tensor) {
  for (int64_t at = 0; at < fixture_count(f, tensor); at++) {
    const double value = fixture_value(f, tensor, at);
    if (fabs(value) < lp_format_least_normal(&f->tensors[tensor].format))
      fixture_set(f, tensor, at, 0 * value);
  }
}

static void activations_of_awkward_values_stay_fast(void **state) {
  (void)state;
  static const char *const operators[] = {"exp",     "log",  "rsqrt", "tanh", "erf",
                                          "sigmoid", "silu", "gelu",  "relu"};
  static const char *const formats[] = {"f64", "f32", "bf16", "e2m1"};
  static const flavour kinds[] = {SUBNORMAL, SPREAD, NON_FINITE, NEAR_OVERFLOW, WHOLE};
  enum { LENGTH = 300 };
  for (int turn = 0; turn < 2 * COUNT(operators) * COUNT(formats) * COUNT(kinds); turn++) {
    random_seed(turn);
    const char *op = operators[turn / 2 % COUNT(operators)];
    const lp_format *format = format_named(formats[turn / 2 / COUNT(operators) % COUNT(formats)]);
    const flavour kind = kinds[turn / 2 / COUNT(operators) / COUNT(formats)];
    fixture f = {0};
    int x = fixture_random(&f, format, SHAPE(LENGTH), kind);
    int g = fixture_random(&f, format, SHAPE(LENGTH), kind);
    int result =
        turn % 2 ? fixture_gradient(&f, op, x, NONE, g, 0) : fixture_call(&f, op, x, NONE, NULL);
    fixture_hide(&f, result);
    judge_fast(&f, NULL);
    if (kind == SUBNORMAL && format->bits > 8) {
      /* The results become those of a kernel that flushes. */
      uint64_t codes[LENGTH];
      for (int i = 0; i < LENGTH; i++)
        codes[i] = fixture_code(&f, x, i);
      flush(&f, x);
      fixture_judge(&f, NULL, false);
      fixture_adopt_canonical(&f, result);
      flush(&f, result);
      for (int i = 0; i < LENGTH; i++)
        fixture_set_code(&f, x, i, codes[i]);
      f.buffers[result].flags = LP_BUFFER_WRITTEN;
      plain_calls = 0;
      assert_int_equal(fixture_judge(&f, FLUSH, false).wrong, 0);
      /* Only the plain rule finds that a flushed x leaves a gradient undetermined. */
      const lp_curve *slope = lp_operator_find(op)->gradients->pointwise->curves;
      assert_in_range(plain_calls, 0,
                      turn % 2 ? LENGTH / (slope && slope->is_inverted ? 1 : 5) : 1);
    }
    fixture_free(&f);
  }
}

typedef enum shortcut { FLUSHES, INVERTS, CONTRACTS, SHORTCUTS } shortcut;

static double take_shortcut(shortcut kind, const lp_format *format, double x, double y, double z) {
  const double least = lp_format_least_normal(format);
  if (kind == FLUSHES) {
    const double sum = (fabs(x) < least ? 0 * x : x) + (fabs(y) < least ? 0 * y : y);
    return fabs(sum) < least ? 0 * sum : sum;
  }
  if (kind == INVERTS)
    return format == lp_f64 ? x * (1 / y) : (float)x * (1 / (float)y);
  return format == lp_f64 ? fma(x, y, z) : fmaf((float)x, (float)y, (float)z);
}

static void results_that_need_a_departure_stay_fast(void **state) {
  (void)state;
  static const char *const formats[] = {"f64", "f32", "bf16"};
  static const char *const operators[] = {"add", "div", "mul"};
  static const char *const departures[] = {FLUSH, RECIPROCAL, "'contraction': true"};
  enum { LENGTH = 4000 };
  random_seed(18);
  for (int i = 0; i < COUNT(formats) * SHORTCUTS; i++) {
    const lp_format *format = format_named(formats[i / SHORTCUTS]);
    const shortcut kind = i % SHORTCUTS;
    fixture f = {0};
    for (int operand = 0; operand < 3; operand++)
      fixture_random(&f, format, SHAPE(LENGTH), kind == FLUSHES ? SUBNORMAL : ORDINARY);
    int result = fixture_call(&f, operators[kind], 0, 1, NULL);
    if (kind == CONTRACTS)
      result = fixture_call(&f, "add", fixture_hide(&f, result), 2, NULL);
    for (int at = 0; at < LENGTH; at++)
      fixture_set(&f, result, at,
                  take_shortcut(kind, format, fixture_value(&f, 0, at), fixture_value(&f, 1, at),
                                fixture_value(&f, 2, at)));
    if (kind != INVERTS || format->bits > 16)
      assert_true(judge_fast(&f, NULL) > LENGTH / 10);
    assert_int_equal(judge_fast(&f, departures[kind]), 0);
    for (int at = 0; at < LENGTH; at++)
      fixture_set(&f, result, at, -50000);
    assert_int_equal(judge_fast(&f, departures[kind]), LENGTH);
    fixture_free(&f);
  }
}

static void a_sum_of_open_products_stays_fast(void **state) {
  (void)state;
  random_seed(19);
  for (int is_whole = 0; is_whole < 2; is_whole++) {
    fixture f = {0};
    int x = fixture_random(&f, lp_f32, SHAPE(40, 100), is_whole ? WHOLE : ORDINARY);
    int squares = fixture_hide(&f, fixture_call(&f, "mul", x, x, NULL));
    fixture_call(&f, "sum", squares, NONE, NULL);
    assert_int_equal(judge_fast(&f, EXCESS), is_whole);
    fixture_free(&f);
  }
}

static void products_stay_fast_under_departures(void **state) {
  (void)state;
  static const struct {
    const char *format, *departures;
    flavour kind;
    int steps; /* that a right result may be off */
  } cases[] = {
      {"f32", NULL, ORDINARY, 3},    {"f64", NULL, ORDINARY, 3},
      {"f64", ANY, TINY, 3},         {"f64", FLUSH, TINY, 3},
      {"f16", ANY, TINY, 0},         {"bf16", NULL, WHOLE, 0},
      {"f32", TF32, POSITIVE, 2000}, {"f16", FLUSH, TINY, 0},
      {"f16", NARROW, POSITIVE, 0},  {"f16", "'accumulator': 'f16'", POSITIVE, 10},
  };
  random_seed(14);
  for (int i = 0; i < COUNT(cases); i++) {
    fixture f = {0};
    int result = product(&f, cases[i].format, cases[i].kind, 40, 100);
    const int64_t count = fixture_count(&f, result);
    for (int64_t at = 0; at < count; at++)
      fixture_set_code(
          &f, result, at,
          code_after(&f.tensors[result].format, fixture_code(&f, result, at), cases[i].steps));
    assert_int_equal(judge_fast(&f, cases[i].departures), 0);
    for (int64_t at = 0; at < count; at++)
      fixture_set(&f, result, at, -50000);
    assert_int_equal(judge_fast(&f, cases[i].departures), count);
    fixture_free(&f);
  }
}

static void long_products_and_those_that_are_not_finite_stay_fast(void **state) {
  (void)state;
  static const struct {
    const char *format;
    flavour kind;
    int side, depth;
  } cases[] = {{"f32", ORDINARY, 24, 20000},
               {"f16", NON_FINITE, 40, 20},
               {"f32", NON_FINITE, 7, 20},
               {"bf16", NEAR_OVERFLOW, 40, 20}};
  random_seed(15);
  for (int i = 0; i < COUNT(cases); i++) {
    fixture f = {0};
    product(&f, cases[i].format, cases[i].kind, cases[i].side, cases[i].depth);
    assert_int_equal(judge_fast(&f, NULL), 0);
    fixture_free(&f);
  }
}

static void ties_and_kinks_stay_fast(void **state) {
  (void)state;
  random_seed(16);
  const lp_format *bf16 = format_named("bf16");
  for (int halves = 0; halves <= 2; halves++) {
    fixture f = {0};
    int x = fixture_tensor(&f, bf16, SHAPE(1000));
    int g = fixture_random(&f, bf16, SHAPE(1000), ORDINARY);
    fixture_real(&f, "min", 0);
    int result = fixture_gradient(&f, "clip", x, NONE, g, 0);
    for (int i = 0; i < 1000; i++)
      fixture_set(&f, result, i, fixture_value(&f, g, i) * halves / 2);
    assert_int_equal(judge_fast(&f, NULL), 0);
    fixture_free(&f);
  }

  fixture f = {0};
  int x = fixture_random(&f, bf16, SHAPE(6, 1000), POSITIVE);
  fixture_integers(&f, "axes", SHAPE(0));
  fixture_call(&f, "mean", x, NONE, NULL);
  assert_int_equal(judge_fast(&f, NULL), 1000);
  fixture_free(&f);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_audit_catches_a_gemm_that_lies),
      cmocka_unit_test(products_agree_across_the_edges_of_blocks),
      cmocka_unit_test(activations_stay_fast),
      cmocka_unit_test(activations_of_awkward_values_stay_fast),
      cmocka_unit_test(results_that_need_a_departure_stay_fast),
      cmocka_unit_test(a_sum_of_open_products_stays_fast),
      cmocka_unit_test(products_stay_fast_under_departures),
      cmocka_unit_test(long_products_and_those_that_are_not_finite_stay_fast),
      cmocka_unit_test(ties_and_kinks_stay_fast),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
