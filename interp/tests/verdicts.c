/* Single elements at the edges of the rules in docs/verdicts.md, and what a judgement reports. */
#include "fixture.h"

#include <string.h>

typedef enum verdict { RIGHT, WRONG, UNDETERMINED } verdict;

static verdict verdict_on(fixture *f, int result, double value, const char *departures) {
  fixture_set(f, result, 0, value);
  lp_judgement judgement = fixture_judge_both_ways(f, departures);
  return judgement.wrong ? WRONG : judgement.undetermined ? UNDETERMINED : RIGHT;
}

static int vector(fixture *f, const char *format, int count, const double *values) {
  int tensor = fixture_tensor(f, format_named(format), SHAPE(count));
  for (int i = 0; i < count; i++)
    fixture_set(f, tensor, i, values[i]);
  return tensor;
}

#define VECTOR(f, format, ...)                                                                     \
  vector(f, format, COUNT(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__})

static const struct example {
  const char *op, *format;
  int64_t count;
  double x[3], y[3];
  const char *departures;
  double result;
  verdict verdict;
} examples[] = {
    /* Zeros */
    {"add", "f32", 1, {1}, {-1}, NULL, -0.0, WRONG},
    {"mul", "f16", 1, {-1}, {0}, NULL, 0, WRONG},
    {"sum", "f32", 2, {1, -1}, {0}, NULL, -0.0, RIGHT},
    /* The limit of rule 1 */
    {"sum", "f32", 3, {0x1p24 - 2, 1, -0x1p23}, {0}, NULL, 0x1p23 - 2, WRONG},
    {"sum", "f32", 3, {0x1p24 - 1, 1, -0x1p23}, {0}, NULL, 0x1p23 - 2, RIGHT},
    /* Rule 3 */
    {"matmul", "f32", 2, {0x1p-149, 0x1p-50}, {0x1p126, 1}, ANY, 0x1p-23 + 0x1p-30, RIGHT},
    {"matmul", "f32", 2, {0x1p-149, 0x1p-50}, {0x1p126, 1}, NULL, 0x1p-23 + 0x1p-30, WRONG},
    /* Rule 5 */
    {"sum", "f32", 2, {NAN, 1}, {0}, NULL, 1, WRONG},
    {"sum", "f32", 2, {INFINITY, 1}, {0}, NULL, NAN, WRONG},
    {"sum", "f32", 2, {INFINITY, -INFINITY}, {0}, NULL, INFINITY, WRONG},
    {"sum", "f32", 3, {3e38, 3e38, -3e38}, {0}, NULL, INFINITY, RIGHT},
    {"sum", "f32", 3, {3e38, 3e38, -3e38}, {0}, NULL, NAN, WRONG},
    {"sum", "f32", 3, {3e38, 3e38, -3e38}, {0}, NULL, 0, WRONG},
    {"sum", "f32", 3, {3e38, 3e38, -3e38}, {0}, ANY, 0, UNDETERMINED},
    {"sum", "f32", 3, {3e38, 3e38, -INFINITY}, {0}, NULL, NAN, RIGHT},
    {"sum", "f32", 3, {3e38, 3e38, -INFINITY}, {0}, NULL, INFINITY, WRONG},
    {"sum", "f16", 3, {6e4, 6e4, -6e4}, {0}, NULL, INFINITY, WRONG},
    {"sum", "f16", 3, {6e4, 6e4, -6e4}, {0}, "'accumulator': 'f16'", INFINITY, RIGHT},
    {"matmul", "f32", 2, {1e30, 1e30}, {1e30, -1e30}, NULL, NAN, RIGHT},
    {"matmul", "f32", 1, {INFINITY}, {1e-40}, NULL, NAN, WRONG},
    {"matmul", "f32", 1, {INFINITY}, {1e-40}, FLUSH, NAN, RIGHT},
    /* A departure widens by just what it implies, and only where it is declared */
    {"maximum", "f32", 1, {-0x1p-130}, {0}, FLUSH, -0x1p-130, RIGHT},
    {"maximum", "f32", 1, {-0x1p-130}, {0}, NULL, -0x1p-130, WRONG},
    {"maximum", "f32", 1, {-0x1p-130}, {1}, FLUSH, -0x1p-130, WRONG},
    {"max", "f32", 2, {0, -0x1p-130}, {0}, FLUSH, -0x1p-130, RIGHT},
    {"max", "f32", 2, {0, -1}, {0}, FLUSH, -0x1p-130, WRONG},
    {"mul", "f32", 1, {1e-40}, {1e10}, FLUSH, 0, RIGHT},
    {"mul", "f32", 1, {1e-40}, {1e10}, FLUSH, 5e-31, WRONG},
    {"mul", "f32", 1, {0x1p-126}, {1}, FLUSH, 0, WRONG},
    {"mul", "f32", 1, {1e-40}, {1}, FLUSH ", 'formats': ['f16']", 0, WRONG},
    {"mul", "f32", 1, {1e-40}, {1}, FLUSH ", 'operators': ['product']", 0, WRONG},
    {"mul", "f32", 1, {1e-40}, {1}, FLUSH ", 'operators': ['elementwise']", 0, RIGHT},
    {"matmul", "f32", 1, {1 + 0x1p-20}, {1}, TF32, 1 + 0x1p-10, RIGHT},
    {"matmul", "f32", 1, {1 + 0x1p-20}, {1}, TF32, 1 + 0x1p-10 + 0x1p-23, WRONG},
    {"matmul", "f32", 1, {1 + 0x1p-20}, {1}, TF32, 1 - 0x1p-24, WRONG},
    {"matmul", "f32", 1, {1 + 0x1p-10}, {1}, TF32, 1, WRONG},
    {"matmul", "f16", 2, {1 + 0x1p-10, -1}, {1 + 0x1p-10, 1}, NARROW, 0x1p-9 - 0x1p-20, WRONG},
    {"div", "f32", 1, {3}, {3}, RECIPROCAL, 1 - 0x1p-24, RIGHT},
    {"div", "f32", 1, {3}, {3}, RECIPROCAL, 1 - 0x1p-23, WRONG},
    {"div", "f32", 1, {3e38}, {3e38}, RECIPROCAL, 0, UNDETERMINED},
    {"div", "f32", 1, {3e38}, {3e38}, RECIPROCAL, 1, RIGHT},
    /* What no standard defines */
    {"mean",
     "e8m0",
     3,
     {0x1p-127, 0x1p-127, 0x1p-120},
     {0},
     "'accumulator': 'f16'",
     0x1p-121,
     UNDETERMINED},
    {"div", "i8", 1, {1}, {0}, NULL, 7, UNDETERMINED},
    {"div", "i8", 1, {-128}, {-1}, NULL, 7, UNDETERMINED},
    {"div", "e2m1", 1, {0}, {0}, NULL, 0, UNDETERMINED},
    {"sub", "e8m0", 1, {1}, {2}, NULL, 1, UNDETERMINED},
};

static void examples_get_their_verdicts(void **state) {
  (void)state;
  for (const struct example *each = examples; each < examples + COUNT(examples); each++) {
    fixture f = {0};
    int x = vector(&f, each->format, each->count, each->x);
    bool is_unary = lp_operator_find(each->op)->operand_count == 1;
    int y = is_unary ? NONE : vector(&f, each->format, each->count, each->y);
    verdict found =
        verdict_on(&f, fixture_call(&f, each->op, x, y, NULL), each->result, each->departures);
    if (found != each->verdict)
      fail_msg("example %td, %s of %g, gets verdict %d", each - examples, each->op, each->x[0],
               found);
    fixture_free(&f);
  }
}

static verdict verdict_on_gradient(const char *op, double x, double y, double g, double result) {
  fixture f = {0};
  bool is_clip = strcmp(op, "clip") == 0;
  int first = VECTOR(&f, "f32", x), second = is_clip ? NONE : VECTOR(&f, "f32", y);
  if (is_clip) {
    fixture_real(&f, "min", 0);
    fixture_real(&f, "max", y);
  }
  int gradient = fixture_gradient(&f, op, first, second, VECTOR(&f, "f32", g), !is_clip);
  verdict found = verdict_on(&f, gradient, result, NULL);
  fixture_free(&f);
  return found;
}

static void a_kink_allows_each_side_and_their_mean(void **state) {
  (void)state;
  for (int x = -1; x <= 3; x++)
    for (int quarters = 0; quarters <= 4; quarters++) {
      bool is_allowed = x == 1 ? quarters == 4 : x % 2 ? quarters == 0 : quarters % 2 == 0;
      assert_int_equal(verdict_on_gradient("clip", x, 2, 8, 2 * quarters),
                       is_allowed ? RIGHT : WRONG);
    }
  assert_int_equal(verdict_on_gradient("clip", NAN, 2, 8, 5), UNDETERMINED);
  assert_int_equal(verdict_on_gradient("clip", 0, 0, 8, 5), UNDETERMINED);
  assert_int_equal(verdict_on_gradient("clip", 3, 2, INFINITY, 5), UNDETERMINED);
  assert_int_equal(verdict_on_gradient("clip", 1, 2, INFINITY, 5), WRONG);
}

static void a_quotient_is_undetermined_where_a_step_may_leave_the_normal_range(void **state) {
  (void)state;
  assert_int_equal(verdict_on_gradient("div", 0x1p62, 0x1p62, 1, 5), WRONG);
  assert_int_equal(verdict_on_gradient("div", 0x1p63, 0x1p63, 1, 5), UNDETERMINED);
  assert_int_equal(verdict_on_gradient("div", 1, 0, 1, 5), UNDETERMINED);
  assert_int_equal(verdict_on_gradient("div", INFINITY, 1, 1, 5), UNDETERMINED);
}

/* e4m3b11fnuz reaches down to 2^-10, but up to 30 only, so g * (1/y) may be NaN in it. */
static void a_narrow_reciprocal_may_overflow(void **state) {
  (void)state;
  for (int overflows = 0; overflows < 2; overflows++) {
    fixture f = {0};
    int g = VECTOR(&f, "e4m3b11fnuz", 0x1p-4);
    int y = VECTOR(&f, "e4m3b11fnuz", overflows ? 0x1p-6 : 0x1p-2);
    int result = fixture_gradient(&f, "div", g, y, g, 0);
    assert_int_equal(verdict_on(&f, result, NAN, RECIPROCAL), WRONG);
    assert_int_equal(verdict_on(&f, result, NAN, NARROW ", " RECIPROCAL),
                     overflows ? UNDETERMINED : WRONG);
    fixture_free(&f);
  }
}

static void a_sum_that_may_be_negative_is_undetermined_without_a_sign(void **state) {
  (void)state;
  static const lp_format ue8m8 = {"ue8m8",
                                  LP_FLOAT,
                                  .bits = 16,
                                  .exponent_bits = 8,
                                  .fraction_bits = 8,
                                  .specials = LP_SPECIALS_IEEE,
                                  .has_zero = 1,
                                  .bias = 127};
  fixture f = {0};
  int x = VECTOR(&f, "f32", 1, 0x1p-30, -1), y = VECTOR(&f, "f32", 1, 1, 1);
  int result = fixture_call(&f, "matmul", x, y, &ue8m8);
  assert_int_equal(verdict_on(&f, result, 0x1p-30, NULL), RIGHT);
  assert_int_equal(verdict_on(&f, result, 0x1p-29, NULL), UNDETERMINED);
  fixture_free(&f);
}

static void a_quotient_rounds_four_times_or_six_by_reciprocals(void **state) {
  (void)state;
  fixture f = {0};
  int one = VECTOR(&f, "f32", 1), result = fixture_gradient(&f, "div", one, one, one, 1);
  for (int roundings = 3; roundings <= 7; roundings++) {
    double value = -1 + roundings * 0x1p-24;
    assert_int_equal(verdict_on(&f, result, value, NULL), roundings <= 4 ? RIGHT : WRONG);
    assert_int_equal(verdict_on(&f, result, value, RECIPROCAL), roundings <= 6 ? RIGHT : WRONG);
  }
  fixture_free(&f);
}

static void a_fused_chain_rounds_unless_it_declares_otherwise(void **state) {
  (void)state;
  for (int has_cast = 0; has_cast < 2; has_cast++) {
    fixture f = {0};
    int x = VECTOR(&f, "f16", 1 + 0x1p-10);
    int square = fixture_hide(&f, fixture_call(&f, "mul", x, x, NULL));
    if (has_cast)
      square = fixture_hide(&f, fixture_call(&f, "cast", square, NONE, NULL));
    int result = fixture_call(&f, "sub", square, VECTOR(&f, "f16", 1 + 0x1p-9), NULL);
    assert_int_equal(verdict_on(&f, result, 0, NULL), RIGHT);
    assert_int_equal(verdict_on(&f, result, 0x1p-20, NULL), WRONG);
    assert_int_equal(verdict_on(&f, result, 0x1p-20, EXCESS), has_cast ? WRONG : RIGHT);
    assert_int_equal(verdict_on(&f, result, 0x1p-20 + 0x1p-24, EXCESS), WRONG);
    assert_int_equal(verdict_on(&f, result, -0x1p-24, EXCESS), WRONG);
    fixture_free(&f);
  }
}

/* Neither the exact product nor the rounded one gives this result, rounded once. */
static void an_unrounded_chain_may_round_twice_at_its_end(void **state) {
  (void)state;
  fixture f = {0};
  const float x = 1301, y = 1251 / 1024.0F, z = 1927 / 1024.0F;
  int first = VECTOR(&f, "f16", x), second = VECTOR(&f, "f16", y);
  int product = fixture_hide(&f, fixture_call(&f, "mul", first, second, NULL));
  int result = fixture_call(&f, "mul", product, VECTOR(&f, "f16", z), NULL);
  assert_int_equal(verdict_on(&f, result, x * y * z, NULL), WRONG);
  assert_int_equal(verdict_on(&f, result, x * y * z, EXCESS), RIGHT);
  fixture_free(&f);
}

static void narrow_steps_may_store_the_share_of_each_batch(void **state) {
  (void)state;
  fixture f = {0};
  const lp_format *f16 = format_named("f16");
  int x = fixture_tensor(&f, f16, SHAPE(1, 1)), y = fixture_tensor(&f, f16, SHAPE(2, 1, 2));
  int g = fixture_tensor(&f, f16, SHAPE(2, 1, 2));
  const double terms[] = {2048, 1, -2048, 0}; /* the first batch's sum rounds to 2048 */
  for (int i = 0; i < COUNT(terms); i++) {
    fixture_set(&f, y, i, 1);
    fixture_set(&f, g, i, terms[i]);
  }
  int result = fixture_gradient(&f, "matmul", x, y, g, 0);
  assert_int_equal(verdict_on(&f, result, 0, NULL), WRONG);
  assert_int_equal(verdict_on(&f, result, 0, NARROW), RIGHT);
  assert_int_equal(verdict_on(&f, result, -2, NARROW), WRONG);
  fixture_free(&f);
}

static verdict verdict_after_sum(double first, double second, double result,
                                 const char *departures) {
  fixture f = {0};
  int sum =
      fixture_hide(&f, fixture_call(&f, "sum", VECTOR(&f, "bf16", first, second), NONE, NULL));
  int difference = fixture_call(&f, "sub", sum, VECTOR(&f, "bf16", first), NULL);
  verdict found = verdict_on(&f, difference, result, departures);
  fixture_free(&f);
  return found;
}

static void a_hidden_sum_is_judged_where_it_has_one_value(void **state) {
  (void)state;
  assert_int_equal(verdict_after_sum(256, 1, 1, NULL), WRONG);
  assert_int_equal(verdict_after_sum(256, 1, 1, "'accumulator': 'bf16'"), UNDETERMINED);
  assert_int_equal(verdict_after_sum(256, 1, 1, EXCESS), UNDETERMINED);
  assert_int_equal(verdict_after_sum(256, 2, 1, EXCESS), WRONG);
}

static void a_hidden_zero_of_either_sign_stays_so(void **state) {
  (void)state;
  for (int divides = 0; divides < 2; divides++) {
    fixture f = {0};
    int zero = fixture_hide(&f, fixture_call(&f, "sum", VECTOR(&f, "f32", 1, -1), NONE, NULL));
    int result = fixture_call(&f, divides ? "div" : "mul", VECTOR(&f, "f32", 2), zero, NULL);
    assert_int_equal(verdict_on(&f, result, -0.0, NULL), divides ? UNDETERMINED : RIGHT);
    assert_int_equal(verdict_on(&f, result, -INFINITY, NULL), divides ? UNDETERMINED : WRONG);
    fixture_free(&f);
  }
}

static void one_node_gives_both_gradients(void **state) {
  (void)state;
  fixture f = {0};
  int x = VECTOR(&f, "f16", 2), y = VECTOR(&f, "f16", 3);
  int of_x = fixture_gradient(&f, "mul", x, y, VECTOR(&f, "f16", 5), 0),
      of_y = VECTOR(&f, "f16", 0);
  f.nodes[0].gradients = 3;
  f.nodes[0].results[f.nodes[0].result_count++] = of_y;
  f.buffers[of_y].flags = LP_BUFFER_WRITTEN;
  assert_int_equal(verdict_on(&f, of_x, 15, NULL), WRONG);
  assert_int_equal(fixture_judge(&f, NULL, false).result, 1);
  assert_int_equal(verdict_on(&f, of_y, 10, NULL), RIGHT);
  fixture_free(&f);
}

static void a_judgement_names_the_first_wrong_elements(void **state) {
  (void)state;
  /* Enough elements for several threads, and a poison that is a NaN with a payload. */
  fixture f = {.poison = 0xfdfdfdfdfdfdfdfd};
  int x = fixture_tensor(&f, format_named("f16"), SHAPE(200000));
  int result = fixture_call(&f, "add", x, x, NULL);
  const int64_t wrong[] = {70000, 70001, 150000, 199999};
  for (int i = 0; i < COUNT(wrong); i++)
    fixture_set_code(&f, result, wrong[i], i < 2 ? 0x7e00 : 0xfdfd);
  lp_judgement judgement = fixture_judge_both_ways(&f, NULL);
  assert_int_equal(judgement.wrong, COUNT(wrong));
  assert_int_equal(judgement.first_poisoned, wrong[2]);
  assert_int_equal(judgement.example_count, LP_MAX_EXAMPLES);
  for (int i = 0; i < LP_MAX_EXAMPLES; i++) {
    assert_int_equal(judgement.examples[i].index, wrong[i]);
    assert_int_equal(judgement.examples[i].code, fixture_code(&f, result, wrong[i]));
  }
  fixture_free(&f);
}

/* Both ends of the fast paths' error interval overflow, and to the same NaN. */
static void a_sum_between_two_overflows_is_finite(void **state) {
  (void)state;
  fixture f = {0};
  int x = VECTOR(&f, "bf16", 0x1p126, 1, -0x1p126), y = VECTOR(&f, "bf16", 1, 1, 1);
  int result = fixture_call(&f, "matmul", x, y, format_named("e4m3fn"));
  fixture_set(&f, result, 0, NAN);
  assert_false(fixture_judge_both_ways(&f, NULL).is_canonical);
  fixture_free(&f);
}

static void the_padding_of_tf32_must_be_zero(void **state) {
  (void)state;
  fixture f = {0};
  int result = fixture_call(&f, "sum", VECTOR(&f, "tf32", 1, 0x1p-30), NONE, NULL);
  fixture_set_code(&f, result, 0, 0x3f800001);
  assert_int_equal(fixture_judge_both_ways(&f, NULL).wrong, 1);
  fixture_free(&f);
}

static void a_broken_profile_says_why(void **state) {
  (void)state;
  static const char *const faults[][2] = {
      {"{", "line 1"},
      {"{\"format\": 2}", "newer"},
      {"{\"format\": 1}", "a profile is"},
      {"{\"format\": 1, \"departures\": [1]}", "must be an object"},
      {"{\"format\": 1, \"departures\": [{\"flush\": true}]}", "not a known key"},
      {"{\"format\": 1, \"departures\": [{\"formats\": []}]}", "must list formats"},
      {"{\"format\": 1, \"departures\": [{\"operators\": [\"dot\"]}]}", "must list operators"},
      {"{\"format\": 1, \"departures\": [{\"accumulator\": \"i32\"}]}", "must name a float"},
      {"{\"format\": 1, \"departures\": [{\"accumulator_bits\": 2}]}", "from 3 to 53"},
      {"{\"format\": 1, \"departures\": [{\"contraction\": 1}]}", "true or false"},
  };
  for (int i = 0; i < COUNT(faults); i++) {
    char message[256];
    assert_null(lp_profile_parse(faults[i][0], message, sizeof message));
    assert_non_null(strstr(message, faults[i][1]));
  }
}

static void a_chain_that_uses_each_value_twice_is_still_judged(void **state) {
  (void)state;
  fixture f = {0};
  int x = fixture_tensor(&f, lp_f32, SHAPE(1));
  fixture_set(&f, x, 0, 1 + 0x1p-15);
  for (int i = 0; i < FIXTURE_CAPACITY - 2; i++)
    x = fixture_hide(&f, fixture_call(&f, "mul", x, x, NULL));
  int result = fixture_call(&f, "neg", x, NONE, NULL);
  fixture_set(&f, result, 0, -1);
  assert_int_equal(fixture_judge(&f, EXCESS, false).wrong, 1);
  fixture_set(&f, result, 0, -pow(1 + 0x1p-15, 1 << (FIXTURE_CAPACITY - 2)));
  assert_int_equal(fixture_judge(&f, EXCESS, false).wrong, 0);
  fixture_free(&f);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(examples_get_their_verdicts),
      cmocka_unit_test(a_kink_allows_each_side_and_their_mean),
      cmocka_unit_test(a_quotient_is_undetermined_where_a_step_may_leave_the_normal_range),
      cmocka_unit_test(a_narrow_reciprocal_may_overflow),
      cmocka_unit_test(a_sum_that_may_be_negative_is_undetermined_without_a_sign),
      cmocka_unit_test(a_quotient_rounds_four_times_or_six_by_reciprocals),
      cmocka_unit_test(a_fused_chain_rounds_unless_it_declares_otherwise),
      cmocka_unit_test(a_chain_that_uses_each_value_twice_is_still_judged),
      cmocka_unit_test(an_unrounded_chain_may_round_twice_at_its_end),
      cmocka_unit_test(narrow_steps_may_store_the_share_of_each_batch),
      cmocka_unit_test(a_hidden_sum_is_judged_where_it_has_one_value),
      cmocka_unit_test(a_hidden_zero_of_either_sign_stays_so),
      cmocka_unit_test(one_node_gives_both_gradients),
      cmocka_unit_test(a_judgement_names_the_first_wrong_elements),
      cmocka_unit_test(a_sum_between_two_overflows_is_finite),
      cmocka_unit_test(the_padding_of_tf32_must_be_zero),
      cmocka_unit_test(a_broken_profile_says_why),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
