/* The fast paths of quantization and of scaled products: what stays on them, their slabs, and
 * their audit. */
#include "scaling_kernels.h"

#include "fast/ranges.h"

static int64_t plain_calls;

__typeof__(lp_plain_element) real_plain __asm__("__real_lp_plain_element"), counted_plain
    __asm__("__wrap_lp_plain_element");

void counted_plain(const lp_plan *plan, int64_t index, lp_allowed *allowed, lp_derivation *how) {
  __atomic_fetch_add(&plain_calls, 1, __ATOMIC_RELAXED);
  real_plain(plan, index, allowed, how);
}

/* With f32 scales in any order of steps, a few of the results are not the canonical ones. */
static void ordinary_data_stays_on_the_fast_paths(void **state) {
  (void)state;
  const lp_format *fp8 = format_named("e4m3fn");
  for (int seed = 0; seed < 12; seed++) {
    random_seed(seed);
    fixture *f = &(fixture){0};
    int x = fixture_random(f, seed % 3 ? fp8 : lp_f32, SHAPE(seed % 3 == 1 ? 2 : 16, 64), ORDINARY);
    fixture_integers(f, seed % 3 ? "x_block" : "block", SHAPE(1, 32));
    if (seed % 3) {
      fixture_integers(f, "y_block", SHAPE(32, 16));
      int operands[] = {x,
                        fixture_random(f, fp8, SHAPE(64, 32), ORDINARY),
                        fixture_random(f, lp_f32, SHAPE(f->tensors[x].shape[0], 2), POSITIVE),
                        fixture_random(f, lp_f32, SHAPE(2, 2), POSITIVE),
                        fixture_random(f, lp_f32, SHAPE(32), ORDINARY),
                        fixture_scalar(f, 0.3),
                        NONE};
      fixture_call_on(f, "scaled_matmul", operands, NULL);
    } else {
      fixture_call_on(f, "quantize", (int[]){x, NONE}, fp8);
    }
    simulate_scaling(f, 0, &(machine){0}, (int64_t[][2]){{1, 32}, {32, 16}});
    plain_calls = 0;
    lp_judgement judgement = fixture_judge(f, NULL, false);
    assert_int_equal(judgement.wrong, 0);
    assert_true(plain_calls <= 1 + judgement.judged / 30);
    if (seed % 3 == 0) {
      const int values = f->nodes[0].results[0];
      fixture_adopt_canonical(f, f->nodes[0].results[1]);
      for (int64_t i = 0; i < fixture_count(f, values); i++)
        fixture_set(f, values, i, 0.5);
      plain_calls = 0;
      assert_int_equal(fixture_judge(f, NULL, false).wrong, fixture_count(f, values));
      assert_in_range(plain_calls, 0, 2 + LP_MAX_EXAMPLES);
    }
    fixture_free(f);
  }
}

/* A kernel may take each scale as 1/(L/amax), or hide it. */
static void other_scales_and_hidden_ones_stay_on_the_fast_paths(void **state) {
  (void)state;
  static const char *const rules[] = {"nearest", "nearest", "floor", "ceil"};
  enum { BLOCKS = 400, BLOCK = 4 };
  for (int turn = 0; turn < COUNT(rules); turn++) {
    random_seed(turn);
    fixture f = {.second_format = turn < 2 ? lp_f32 : format_named("e8m0")};
    int x = fixture_random(&f, format_named("bf16"), SHAPE(BLOCKS, BLOCK), ORDINARY);
    fixture_integers(&f, "block", SHAPE(BLOCK));
    fixture_text(&f, "scale_rule", rules[turn]);
    const int values = fixture_call_on(&f, "quantize", (int[]){x, NONE}, format_named("e4m3fn"));
    const int found = f.nodes[0].results[1];
    for (int block = 0; block < BLOCKS && turn == 0; block++) {
      float maximum = 0;
      for (int i = block * BLOCK; i < (block + 1) * BLOCK; i++)
        maximum = fmaxf(maximum, fabsf((float)fixture_value(&f, x, i)));
      fixture_set(&f, found, block, 1 / (448 / maximum));
      for (int i = block * BLOCK; i < (block + 1) * BLOCK; i++)
        fixture_set(&f, values, i, (float)fixture_value(&f, x, i) * (448 / maximum));
    }
    if (turn > 0) {
      fixture_integers(&f, "block", SHAPE(BLOCK));
      int operands[] = {fixture_hide(&f, values), fixture_hide(&f, found), NONE};
      fixture_hide(&f, fixture_call_on(&f, "dequantize", operands, NULL));
    }
    plain_calls = 0;
    const lp_judgement judgement = fixture_judge(&f, NULL, false);
    assert_int_equal(judgement.wrong, 0);
    assert_int_equal(judgement.is_canonical, turn > 0);
    assert_in_range(plain_calls, 0, BLOCKS / 20);
    fixture_free(&f);
  }
}

static void flushed_blocks_stay_on_the_fast_paths(void **state) {
  (void)state;
  random_seed(5);
  fixture f = {0};
  int x = fixture_tensor(&f, lp_f32, SHAPE(100, 4));
  for (int i = 0; i < 400; i++)
    fixture_set(&f, x, i, (1 + random_below(1000)) * 0x1p-137);
  fixture_integers(&f, "block", SHAPE(4));
  fixture_call_on(&f, "quantize", (int[]){x, NONE}, format_named("i8"));
  plain_calls = 0;
  assert_true(fixture_judge(&f, FLUSH, false).undetermined > 450);
  assert_in_range(plain_calls, 0, 2);
  assert_int_equal(fixture_judge_both_ways(&f, FLUSH).wrong, 0);
  fixture_free(&f);
}

/* Slabs end within a ragged row, and between layers of blocks that are two rows high. */
static void many_blocks_agree_across_slabs(void **state) {
  (void)state;
  for (int is_given = 0; is_given < 2; is_given++) {
    random_seed(is_given);
    fixture f = {.second_format = format_named("e8m0"), .scatters = is_given};
    const shape size = is_given ? SHAPE(3, 33001) : SHAPE(3, 43705);
    int x = fixture_random(&f, format_named("e5m2"), size, SPREAD);
    int given = is_given ? fixture_random(&f, lp_f32, SHAPE(2, 33001), POSITIVE) : NONE;
    fixture_integers(&f, "block", is_given ? SHAPE(2, 1) : SHAPE(2));
    fixture_call_on(&f, is_given ? "quantize_static" : "quantize", (int[]){x, given, NONE},
                    format_named("e2m1"));
    fixture_judge(&f, NULL, false);
    for (int i = 0; i < f.nodes[0].result_count; i++)
      fixture_adopt_canonical(&f, f.nodes[0].results[i]);
    fixture_set_code(&f, f.nodes[0].results[!is_given], 65540, 7);
    assert_false(fixture_judge_both_ways(&f, NULL).is_canonical);
    fixture_free(&f);
  }
}

static bool flushing_lies;

__typeof__(lp_flush_limit) real_limit __asm__("__real_lp_flush_limit"), lying_limit
    __asm__("__wrap_lp_flush_limit");

double lying_limit(const lp_format *format, bool flushes) {
  return flushing_lies ? INFINITY : real_limit(format, flushes);
}

/* No example of a failure would show this lie, as it lets every result pass. */
static void the_audit_catches_an_element_that_is_not_undetermined(void **state) {
  (void)state;
  fixture f = {0};
  int operands[] = {fixture_scalar(&f, 3), fixture_scalar(&f, 0.5), NONE};
  fixture_set(&f, fixture_call_on(&f, "quantize_static", operands, format_named("e4m3fn")), 0, 1);
  assert_int_equal(fixture_judge(&f, NULL, false).wrong, 1);
  flushing_lies = true;
  const lp_judgement judgement = fixture_judge_unchecked(&f, NULL, false);
  flushing_lies = false;
  assert_int_equal(judgement.wrong, 0);
  assert_true(judgement.audit_failure[0]);
  fixture_free(&f);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ordinary_data_stays_on_the_fast_paths),
      cmocka_unit_test(other_scales_and_hidden_ones_stay_on_the_fast_paths),
      cmocka_unit_test(flushed_blocks_stay_on_the_fast_paths),
      cmocka_unit_test(many_blocks_agree_across_slabs),
      cmocka_unit_test(the_audit_catches_an_element_that_is_not_undetermined),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
