/* Sums built to reach the fast paths' error bounds, and to defeat them: each must agree with the
 * plain definition, and find its canonical values without it. */
#include "fixture.h"

static int64_t plain_calls;

__typeof__(lp_plain_sum) real_sum __asm__("__real_lp_plain_sum"), counted_sum
    __asm__("__wrap_lp_plain_sum");

void counted_sum(const lp_plan *plan, int64_t index, lp_allowed *allowed, lp_derivation *how) {
  __atomic_fetch_add(&plain_calls, 1, __ATOMIC_RELAXED);
  real_sum(plan, index, allowed, how);
}

/* Judges the canonical values, then codes around the ends of each range, and frees the fixture. */
static void check(fixture *f, int result, const char *departures) {
  f->buffers[result].flags = 0;
  plain_calls = 0;
  fixture_judge(f, departures, false);
  assert_in_range(plain_calls, 0, 1); /* the audit */
  f->buffers[result].flags = LP_BUFFER_WRITTEN;
  fixture_adopt_canonical(f, result);
  assert_true(fixture_judge_both_ways(f, departures).is_canonical);
  fixture_perturb(f, departures, result);
  fixture_judge_both_ways(f, departures);
  fixture_free(f);
}

/* A product whose every element is the sum of these terms, times a power of two or its negative. */
static void check_terms(const char *name, const double *terms, int count, const char *departures) {
  enum { COLUMNS = 24 };
  fixture f = {0};
  int x = fixture_tensor(&f, format_named(name), SHAPE(count));
  int y = fixture_tensor(&f, format_named(name), SHAPE(count, COLUMNS));
  for (int term = 0; term < count; term++) {
    fixture_set(&f, x, term, terms[term]);
    for (int column = 0; column < COLUMNS; column++)
      fixture_set(&f, y, term * COLUMNS + column, ldexp(column % 2 ? -1 : 1, column % 3));
  }
  check(&f, fixture_call(&f, "matmul", x, y, lp_format_find(name)->bits < 32 ? lp_f32 : NULL),
        departures);
}

/* f64 loses each small term, and so stays below a midpoint that the exact sum passes. */
static void every_rounding_errs_the_same_way(void **state) {
  (void)state;
  double terms[128] = {1, 0x1p-24, -60 * 0x1p-52};
  for (int i = 3; i < COUNT(terms); i++)
    terms[i] = 0x1.fcp-54;
  check_terms("f32", terms, COUNT(terms), NULL);
}

static void a_far_smaller_term_breaks_a_tie(void **state) {
  (void)state;
  for (int below = 40; below < 1074; below += below < 130 ? 1 : 59)
    for (int sign = -1; sign <= 1; sign += 2) {
      const double breaker = ldexp(sign, -below);
      check_terms("f64", (double[12]){1, 0x1p-53, breaker}, 12, NULL);
      check_terms("f32", (double[12]){1, 0x1p-24, (float)breaker}, 12, NULL);
    }
}

/* Each sign's total is at, or just under, 2^53 grains, so their sum S is no f64. */
static void rule_one_is_decided_at_its_limit_in_f64(void **state) {
  (void)state;
  for (int positive = 0; positive < 4; positive++)
    for (int negative = 0; negative < 4; negative++)
      check_terms("f64", (double[12]){0x1p53 - 3, 3 - 0x1p53, positive, -negative}, 12, NULL);
}

/* Under rule 3, each sign's total is under q*2^p while S is not, and more terms follow. */
static void raised_terms_keep_their_signs_while_rule_one_may_hold(void **state) {
  (void)state;
  for (int count = 60; count <= 140; count += 20) {
    double terms[256] = {0};
    for (int i = 0; i < count; i++)
      terms[i] = i % 2 ? 0x1p-24 : -0x3p-24;
    check_terms("f16", terms, COUNT(terms), ANY ", 'accumulator_bits': 16");
  }
}

/* One term would overflow its bin of the long accumulator, before terms in the next cancel it. */
static void long_sums_carry(void **state) {
  (void)state;
  enum { LARGER = 160, SMALLER = 256 * LARGER };
  fixture f = {0};
  int x = fixture_tensor(&f, lp_f64, SHAPE(SMALLER + 1 + LARGER));
  int y = fixture_tensor(&f, lp_f64, SHAPE(SMALLER + 1 + LARGER));
  for (int i = 0; i <= SMALLER + LARGER; i++) {
    fixture_set(&f, x, i, (0x1p53 - 1) * 8);
    fixture_set(&f, y, i, i == SMALLER ? 0x1p-300 : (0x1p53 - 1) * (i < SMALLER ? 1 : -256));
  }
  check(&f, fixture_call(&f, "matmul", x, y, NULL), NULL);
}

/* A difference of f64 sums is too coarse to say what flushing does to an f64 accumulator. */
static void flushed_f64_factors_move_a_range_exactly(void **state) {
  (void)state;
  random_seed(25);
  fixture f = {0};
  int x = fixture_random(&f, lp_f64, SHAPE(24, 8), TINY);
  int y = fixture_random(&f, lp_f64, SHAPE(8, 24), POSITIVE);
  check(&f, fixture_call(&f, "matmul", x, y, NULL), FLUSH);
}

/* Sums of subnormals times ordinary values; in the first row, of terms that are all zero. */
static void the_smallest_f64_sums_have_ranges(void **state) {
  (void)state;
  random_seed(22);
  for (int i = 0; i < 6; i++) {
    fixture f = {0};
    int x = fixture_random(&f, lp_f64, SHAPE(i % 2 ? 9 : 2, 30), SUBNORMAL);
    int y = fixture_random(&f, lp_f64, SHAPE(30, 3), i < 4 ? ORDINARY : WHOLE);
    for (int term = 1; term < 30; term++)
      fixture_set(&f, x, term, 0);
    for (int column = 0; column < 3; column++)
      fixture_set(&f, y, column, 0);
    int result = fixture_call(&f, "matmul", x, y, NULL);
    fixture_judge(&f, NULL, false);
    for (int64_t at = 0; at < fixture_count(&f, result); at++)
      fixture_set_code(&f, result, at, code_after(lp_f64, fixture_canonical(&f, result, at), 2));
    plain_calls = 0;
    fixture_judge(&f, NULL, false);
    assert_true(i >= 4 || plain_calls <= 3 + 1 + LP_MAX_EXAMPLES);
    fixture_judge_both_ways(&f, NULL);
    check(&f, result, i & 2 ? ANY : NULL);
  }
}

static void threads_share_one_long_sum(void **state) {
  (void)state;
  random_seed(23);
  fixture f = {0};
  int x = fixture_random(&f, lp_f32, SHAPE((1 << 18) + 3), ORDINARY);
  check(&f, fixture_call(&f, "mean", x, NONE, NULL), NULL);
}

/* Blocks of scales that straddle strips, panels and patches of terms. */
static void scales_follow_their_blocks(void **state) {
  (void)state;
  static const int cases[][5] = {
      {2, 131, 261, 5, 3}, {261, 9, 2, 3, 1}, {19, 140, 11, 1, 1}, {2, 600, 2, 1, 7}};
  random_seed(24);
  for (int i = 0; i < COUNT(cases); i++) {
    const int m = cases[i][0], k = cases[i][1], n = cases[i][2];
    const int lines = cases[i][3], terms = cases[i][4], runs = (k - 1) / terms + 1;
    const lp_format *format = format_named("e4m3fn"), *scales = format_named("f16");
    fixture f = {.scatters = true};
    int operands[LP_MAX_OPERANDS] = {0, 1, 2, 3, NONE, NONE, NONE};
    fixture_random(&f, format, SHAPE(m, k), TINY);
    fixture_random(&f, format, SHAPE(k, n), TINY);
    fixture_random(&f, scales, SHAPE((m - 1) / lines + 1, runs), ORDINARY);
    fixture_random(&f, scales, SHAPE(runs, (n - 1) / lines + 1), ORDINARY);
    fixture_integers(&f, "x_block", SHAPE(lines, terms));
    fixture_integers(&f, "y_block", SHAPE(terms, lines));
    check(&f, fixture_call_on(&f, "scaled_matmul", operands, NULL), i % 2 ? ANY ", " FLUSH : NULL);
  }
}

static void canonical_values_need_no_plain_definition(void **state) {
  (void)state;
  static const char *const names[] = {"f64", "f32", "bf16"};
  random_seed(21);
  for (int i = 0; i < COUNT(names) * FLAVOURS; i++) {
    const lp_format *format = format_named(names[i % COUNT(names)]);
    const flavour kind = i / COUNT(names);
    fixture f = {0}, g = {0};
    int x = fixture_random(&f, format, SHAPE(9, 12), kind);
    int y = fixture_random(&f, format, SHAPE(12, 17), kind);
    check(&f, fixture_call(&f, "matmul", x, y, NULL), NULL);
    x = fixture_random(&g, format, SHAPE(200, 6), kind);
    fixture_integers(&g, "axes", SHAPE(1));
    check(&g, fixture_call(&g, "mean", x, NONE, NULL), NULL);
  }
}

static void wide_integers_need_no_plain_definition(void **state) {
  (void)state;
  static const char *const names[] = {"i32", "i64", "u64"};
  random_seed(26);
  for (int i = 0; i < 4 * COUNT(names); i++) {
    const lp_format *format = format_named(names[i / 4]);
    fixture f = {0};
    int x = fixture_random(&f, format, SHAPE(9, 140), WHOLE);
    int y = fixture_random(&f, format, SHAPE(140, 17), i % 4 < 2 ? WHOLE : ORDINARY);
    fixture_rounding(&f, (lp_rounding){.saturate = i % 4 > 0});
    check(&f,
          i % 4 == 3 ? fixture_call(&f, "sum", y, NONE, NULL)
                     : fixture_call(&f, "matmul", x, y, NULL),
          NULL);
  }
}

/* Sets every result to one value, and returns the verdicts, which the fast paths must reach. */
static lp_judgement judge_all_as(fixture *f, int result, double value, const char *departures) {
  for (int64_t at = 0; at < fixture_count(f, result); at++)
    fixture_set(f, result, at, value);
  plain_calls = 0;
  fixture_judge(f, departures, false);
  assert_in_range(plain_calls, 0, 1 + LP_MAX_EXAMPLES);
  return fixture_judge_both_ways(f, departures);
}

/* Terms of 2^126 in turns of sign, which cancel: nine of each overflow, and three do not. */
/* Small and subnormal upstream values leave steps in range, or far out of it. */
static void quotients_need_no_plain_definition(void **state) {
  (void)state;
  static const struct {
    const char *format, *departures;
    double scale;
    bool is_undetermined;
  } cases[] = {{"f32", NULL, 0x1p-80, false},  {"f32", NULL, 0x1p-140, true},
               {"f64", NULL, 0x1p-500, false}, {"f64", NULL, 0x1p-1050, true},
               {"f16", NARROW, 0x1p-20, true}, {"f16", FLUSH, 0x1p-20, true}};
  for (int i = 0; i < 2 * COUNT(cases); i++) {
    fixture f = {0};
    for (int tensor = 0; tensor < 3; tensor++) {
      fixture_tensor(&f, format_named(cases[i / 2].format), SHAPE(100));
      for (int at = 0; at < 100; at++)
        fixture_set(&f, tensor, at, (1 + at % 7 / 8.0) * (tensor == 2 ? cases[i / 2].scale : 1));
    }
    int result = fixture_gradient(&f, "div", 0, 1, 2, i % 2);
    lp_judgement judgement = judge_all_as(&f, result, 1, cases[i / 2].departures);
    assert_int_equal(cases[i / 2].is_undetermined ? judgement.undetermined : judgement.wrong, 100);
    fixture_free(&f);
  }
}

static void overflow_needs_no_plain_definition(void **state) {
  (void)state;
  enum { SIDE = 6, ALL = SIDE * SIDE, DEPTH = 300 };
  for (int pairs = 3; pairs <= 9; pairs += 6) {
    fixture f = {0};
    int x = fixture_tensor(&f, lp_f32, SHAPE(SIDE, DEPTH));
    int y = fixture_tensor(&f, lp_f32, SHAPE(DEPTH, SIDE));
    for (int i = 0; i < SIDE * DEPTH; i++) {
      fixture_set(&f, x, i, i % DEPTH < 2 * pairs ? ldexp(i % 2 ? 1 : -1, 126) : 1);
      fixture_set(&f, y, i, 1);
    }
    int result = fixture_call(&f, "matmul", x, y, NULL);
    for (int special = 0; special < 3; special++) {
      const double value = (double[]){INFINITY, -INFINITY, NAN}[special];
      assert_int_equal(judge_all_as(&f, result, value, NULL).wrong, pairs == 3 ? ALL : 0);
      assert_int_equal(judge_all_as(&f, result, value, ANY).undetermined, pairs == 3 ? 0 : ALL);
    }
    assert_int_equal(judge_all_as(&f, result, 0x1p100, NULL).wrong, 0);
    assert_int_equal(judge_all_as(&f, result, 0x1p125, NULL).wrong, ALL);
    fixture_free(&f);
  }
}

/* In f16: a narrow product, a step of gemm, and one batch's share of a gradient. */
static void narrow_steps_that_may_overflow_need_no_plain_definition(void **state) {
  (void)state;
  const lp_format *f16 = format_named("f16");
  for (int kind = 0; kind < 3; kind++) {
    fixture f = {0};
    int x = fixture_tensor(&f, f16, kind < 2 ? SHAPE(8, 8) : SHAPE(2, 8, 8));
    int y = fixture_tensor(&f, f16, SHAPE(8, 8));
    int z = fixture_tensor(&f, f16, kind < 2 ? SHAPE(8, 8) : SHAPE(2, 8, 8));
    for (int tensor = x; tensor <= z; tensor++)
      for (int64_t i = 0; i < fixture_count(&f, tensor); i++)
        fixture_set(&f, tensor, i, kind ? 80 : 300);
    int result = kind == 0   ? fixture_call(&f, "matmul", x, y, NULL)
                 : kind == 1 ? fixture_call_on(&f, "gemm", (int[]){x, y, z}, NULL)
                             : fixture_gradient(&f, "matmul", x, y, z, 1);
    assert_int_equal(judge_all_as(&f, result, 1, NARROW).undetermined, 64);
    assert_int_equal(judge_all_as(&f, result, 1, NULL).wrong, 64);
    fixture_free(&f);
  }
}

/* An f64 sum that is not finite is the true one only if no finite terms can have overflowed. */
static void finite_terms_overflow_only_the_estimate(void **state) {
  (void)state;
  const double terms[12] = {0x1.8p1021, 0x1.8p1021, -0x1.8p1021, -0x1.8p1021, 1};
  check_terms("f64", terms, COUNT(terms), NULL);

  fixture f = {0}, g = {0};
  int x = fixture_tensor(&f, lp_f64, SHAPE(256));
  for (int i = 0; i < 256; i++)
    fixture_set(&f, x, i, i < 128 ? 0x1p1023 : -0x1p1023);
  check(&f, fixture_call(&f, "sum", x, NONE, NULL), NULL);

  for (int tensor = 0; tensor < 3; tensor++) {
    fixture_tensor(&g, lp_f64, SHAPE(1, 1));
    fixture_set(&g, tensor, 0, tensor < 2 ? 4 : -INFINITY);
  }
  fixture_real(&g, "alpha", 0x1p1022);
  check(&g, fixture_call_on(&g, "gemm", (int[]){0, 1, 2}, NULL), NULL);
}

#ifdef __x86_64__
/* What __builtin_cpu_supports reads, in libgcc and in compiler-rt. */
extern struct { unsigned vendor, type, subtype, features; } processor __asm__("__cpu_model");

static void narrower_instruction_sets_agree(void **state) {
  enum { AVX2 = 1 << 10, AVX512F = 1 << 15 };
  const unsigned features = processor.features;
  for (int i = 0; i < 2; i++) {
    processor.features &= i ? ~AVX2 : ~AVX512F;
    every_rounding_errs_the_same_way(state);
    canonical_values_need_no_plain_definition(state);
    wide_integers_need_no_plain_definition(state);
  }
  processor.features = features;
}
#endif

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_rounding_errs_the_same_way),
      cmocka_unit_test(a_far_smaller_term_breaks_a_tie),
      cmocka_unit_test(rule_one_is_decided_at_its_limit_in_f64),
      cmocka_unit_test(raised_terms_keep_their_signs_while_rule_one_may_hold),
      cmocka_unit_test(long_sums_carry),
      cmocka_unit_test(flushed_f64_factors_move_a_range_exactly),
      cmocka_unit_test(the_smallest_f64_sums_have_ranges),
      cmocka_unit_test(threads_share_one_long_sum),
      cmocka_unit_test(scales_follow_their_blocks),
      cmocka_unit_test(canonical_values_need_no_plain_definition),
      cmocka_unit_test(wide_integers_need_no_plain_definition),
      cmocka_unit_test(quotients_need_no_plain_definition),
      cmocka_unit_test(overflow_needs_no_plain_definition),
      cmocka_unit_test(narrow_steps_that_may_overflow_need_no_plain_definition),
      cmocka_unit_test(finite_terms_overflow_only_the_estimate),
#ifdef __x86_64__
      cmocka_unit_test(narrower_instruction_sets_agree),
#endif
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
