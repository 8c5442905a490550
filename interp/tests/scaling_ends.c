/* The allowed sets of quantization and of scaled products end where the manual says. */
#include "fixture.h"

static bool passes(fixture *f, int result, uint64_t code) {
  fixture_set_code(f, result, 0, code);
  return fixture_judge_both_ways(f, NULL).wrong == 0;
}

static void assert_ends(fixture *f, int result, double low, double high) {
  const lp_format *format = &f->tensors[result].format;
  for (int side = -1; side <= 1; side += 2) {
    uint64_t end = oracle_encode(format, side < 0 ? low : high);
    assert_true(passes(f, result, end));
    assert_false(passes(f, result, code_after(format, end, side)));
  }
  fixture_free(f);
}

static double growth(int roundings) { return pow(1 + 0x1p-24, roundings); }

static double random_f32(void) { return oracle_decode(lp_f32, random_code(lp_f32, POSITIVE)); }

static void scales_and_products_end_at_their_roundings(void **state) {
  (void)state;
  random_seed(1);
  for (int i = 0; i < 100; i++) {
    const double x = random_f32(), scale = random_f32(), t = i % 2 ? random_f32() : 0.25;
    fixture f = {0};
    int values =
        fixture_call_on(&f, "quantize", (int[]){fixture_scalar(&f, x), fixture_scalar(&f, t)},
                        format_named("e2m1"));
    fixture_set(&f, values, 0, 6);
    assert_ends(&f, f.nodes[0].results[1], x / 6 / t / growth(i % 2 ? 4 : 1),
                x / 6 / t * growth(i % 2 ? 4 : 1));

    f = (fixture){0};
    int operands[] = {fixture_constant(&f, "i8", (shape){0}, &(double){77}),
                      fixture_scalar(&f, scale), fixture_scalar(&f, t)};
    assert_ends(&f, fixture_call_on(&f, "dequantize", operands, NULL),
                77 * scale * t / growth(i % 2 ? 2 : 0), 77 * scale * t * growth(i % 2 ? 2 : 0));
  }
}

/* amax/L is then exact, but L/amax and its reciprocal are not. */
static void a_scale_may_round_though_the_largest_value_is_a_power_of_two(void **state) {
  (void)state;
  static const lp_format e3m0 = {"e3m0",        LP_FLOAT,      .bits = 4, .exponent_bits = 3,
                                 .has_sign = 1, .has_zero = 1, .bias = 3};
  const float x = 7, scale = 1 / (16 / x);
  assert_true(scale != x / 16);
  fixture f = {0};
  fixture_set(&f, fixture_call_on(&f, "quantize", (int[]){fixture_scalar(&f, x), NONE}, &e3m0), 0,
              16);
  const int result = f.nodes[0].results[1];
  assert_true(passes(&f, result, oracle_encode(lp_f32, scale)));
  assert_ends(&f, result, x / 16 / growth(1), x / 16 * growth(1));
}

/* 2.5 is a tie between 2 and 3, and an f32 result that lands on it goes to 2. */
static void elements_have_two_values_only_near_a_tie(void **state) {
  (void)state;
  random_seed(2);
  for (int i = 0; i < 600; i++) {
    const double scale = i % 3 ? random_f32() : 0.125, t = i % 3 == 2 ? random_f32() : 1;
    const double x =
        oracle_decode(lp_f32, oracle_encode(lp_f32, 2.5 * scale * t) + random_below(17) - 8);
    const double reach = growth((int[]){0, 3, 7}[i % 3]), exact = x / (scale * t);
    fixture f = {0};
    int operands[] = {fixture_scalar(&f, x), fixture_scalar(&f, scale), fixture_scalar(&f, t)};
    assert_ends(&f, fixture_call_on(&f, "quantize_static", operands, format_named("e2m1")),
                (float)(exact / reach) > 2.5 ? 3 : 2, exact * reach > 2.5 ? 3 : 2);
  }
}

static void elements_follow_the_returned_scale(void **state) {
  (void)state;
  fixture f = {.second_format = format_named("e4m3fn")};
  int x = fixture_constant(&f, "f32", SHAPE(1), &(double){6 * 0x1p-8});
  int values = fixture_call_on(&f, "quantize", (int[]){x, NONE}, format_named("e2m1"));
  const double scales_and_values[][2] = {{0x1p-8, 6}, {0x1p-6, 1.5}};
  for (int i = 0; i < 4; i++) {
    fixture_set(&f, f.nodes[0].results[1], 0, scales_and_values[i / 2][0]);
    uint64_t code = oracle_encode(format_named("e2m1"), scales_and_values[i % 2][1]);
    assert_int_equal(passes(&f, values, code), i / 2 == i % 2);
  }
  fixture_set(&f, f.nodes[0].results[1], 0, 0x1p-5);
  assert_int_equal(fixture_judge_both_ways(&f, NULL).result, 1);
  fixture_free(&f);
}

/* Three terms and a bias. Two scales, alpha and the output scale may each round once more. */
static void scaled_products_end_at_their_bound(void **state) {
  (void)state;
  random_seed(3);
  for (int i = 0; i < 100; i++) {
    double by[5];
    for (int j = 0; j < 5; j++)
      by[j] = i % 2 ? random_f32() : (1 + 2 * random_below(4)) * 0.25;
    fixture f = {0};
    int operands[] = {fixture_constant(&f, "e4m3fn", SHAPE(1, 3), (double[]){7, -6, 0.5}),
                      fixture_constant(&f, "i8", SHAPE(3, 1), (double[]){5, 5, -3}),
                      fixture_scalar(&f, by[0]),
                      fixture_scalar(&f, by[1]),
                      fixture_constant(&f, "f32", SHAPE(1), &by[4]),
                      fixture_scalar(&f, by[2]),
                      fixture_scalar(&f, by[3])};
    const double factor = by[0] * by[1] * by[2] * by[3], addend = by[4] * by[3];
    const double exact = 3.5 * factor + addend;
    const double bound = i % 2 ? (growth(8) - 1) * (66.5 * factor + addend) : 0;
    assert_ends(&f, fixture_call_on(&f, "scaled_matmul", operands, NULL), exact - bound,
                exact + bound);
  }
}

/* The fast sum's bound on its own error overflows here, and 0 times that is no bound. */
static void alpha_0_hides_a_huge_product(void **state) {
  (void)state;
  fixture f = {0};
  int operands[] = {fixture_constant(&f, "f64", SHAPE(1, 2), (double[]){0x1.fp1019, 1}),
                    fixture_constant(&f, "f64", SHAPE(2, 1), (double[]){1, 1}),
                    fixture_scalar(&f, 5)};
  fixture_real(&f, "alpha", 0);
  int result = fixture_call_on(&f, "gemm", operands, NULL);
  fixture_hide(&f, result);
  fixture_judge(&f, NULL, false);
  assert_int_equal(fixture_canonical(&f, result, 0), oracle_encode(lp_f32, 5));
  fixture_free(&f);
}

/* e4m3b11fnuz reaches down to 2^-10, but up to 30 only, so x * (1/scale) is NaN in it. */
static void a_narrow_reciprocal_may_overflow(void **state) {
  (void)state;
  fixture f = {0};
  int operands[] = {fixture_constant(&f, "e4m3b11fnuz", (shape){0}, &(double){0.25}),
                    fixture_scalar(&f, 0x1p-6), NONE};
  fixture_set(&f, fixture_call_on(&f, "quantize_static", operands, format_named("e4m3fn")), 0, NAN);
  assert_int_equal(fixture_judge_both_ways(&f, NULL).wrong, 1);
  assert_int_equal(fixture_judge_both_ways(&f, NARROW).undetermined, 1);
  fixture_free(&f);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(scales_and_products_end_at_their_roundings),
      cmocka_unit_test(a_scale_may_round_though_the_largest_value_is_a_power_of_two),
      cmocka_unit_test(a_narrow_reciprocal_may_overflow),
      cmocka_unit_test(elements_have_two_values_only_near_a_tie),
      cmocka_unit_test(elements_follow_the_returned_scale),
      cmocka_unit_test(scaled_products_end_at_their_bound),
      cmocka_unit_test(alpha_0_hides_a_huge_product),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
