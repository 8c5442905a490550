/* Softmax and the norms: right kernels pass, and wrong ones fail. LPRUN_TEST_ROUNDS multiplies the
 * number of trials, and an argument picks tests by name. */
#include "row_calls.h"
#include "text.h"

static row_kernel kernel_for(const arithmetic *on, const lp_format *format) {
  const lp_format *strict = format == lp_f64 ? lp_f64 : lp_f32;
  row_kernel kernel = {.steps = on->is_narrow ? format : strict,
                       .sums = on->sums ? format_named(on->sums) : strict,
                       .flushes = on->flushes,
                       .chops = on->chops,
                       .allowance = on->allowance ? on->allowance : LP_STRICT_ALLOWANCE};
  kernel.drift = random_below(DRIFTS);
  kernel.method = random_below(ROW_METHODS);
  kernel.form = random_below(ROW_FORMS);
  return kernel;
}

static const char *const wide_formats[] = {"f32", "f32", "f32", "f64", "f16", "bf16", "e5m2"};

static void right_kernels_pass(void **state) {
  (void)state;
  int64_t judged = 0, undetermined = 0, strictly_wrong[COUNT(arithmetics)] = {0};
  for (long seed = 0; seed < row_trials(12000); seed++) {
    random_seed(seed);
    const arithmetic *on = &arithmetics[seed % 2 ? seed / 2 % COUNT(arithmetics) : 0];
    row_call call;
    row_call_start_awkward(&call, format_named(on->format ? on->format : RANDOM_OF(wide_formats)),
                           300);
    const row_kernel kernel = kernel_for(on, call.format);
    row_kernel_run(&kernel, &call);
    const lp_judgement judgement = fixture_judge(&call.f, on->departures, false);
    const lp_example *example = judgement.examples;
    if (judgement.wrong)
      fail_msg("seed %ld: %s (result %d) of %d %s under %s, by method %d, form %d and drift %d, "
               "gave %s for %s; %s",
               seed, call.f.nodes[0].op, call.wanted, call.length, call.format->name,
               on->departures, kernel.method, kernel.form, kernel.drift,
               lp_code_text(call.format, example->code).text, example->derivation.exact,
               example->derivation.rule);
    judged += judgement.judged;
    undetermined += judgement.undetermined;
    if (on->departures && !strictly_wrong[on - arithmetics])
      strictly_wrong[on - arithmetics] = fixture_judge(&call.f, NULL, false).wrong;
    fixture_free(&call.f);
  }
  assert_true(undetermined < judged / 5);
  for (int i = 1; i < COUNT(arithmetics); i++)
    assert_true(strictly_wrong[i] > 0);
}

static int64_t count_wrong(row_call call, contour kind, row_flaw flaw, int method) {
  random_seed(kind);
  row_call_fill(&call, ORDINARY, ORDINARY, kind == OFFSET ? PLAIN : kind);
  for (int64_t i = 0; kind == OFFSET && i < fixture_count(&call.f, call.x); i++)
    fixture_set(&call.f, call.x, i, 40000 + (double)(i % 4));
  const row_kernel kernel = {lp_f32, lp_f32, .allowance = 1, .method = method, .flaw = flaw};
  row_kernel_run(&kernel, &call);
  const int64_t wrong = fixture_judge_both_ways(&call.f, NULL).wrong;
  fixture_free(&call.f);
  return wrong;
}

static void wrong_kernels_fail(void **state) {
  (void)state;
  static const struct {
    row_flaw flaw;
    row_operator first, last;
    contour kind;
    int length, method;
  } flaws[] = {
      {NO_MAXIMUM, SOFTMAX, LOG_SOFTMAX, OFFSET, 4, 0},
      {UNGUARDED_STREAM, SOFTMAX, LOG_SOFTMAX, MASKED, 200, 1},
      {DROPPED_TAIL, SOFTMAX, RMS_NORM, PLAIN, 200, 0},
      {DIFFERENCE_OF_SQUARES, LAYER_NORM, LAYER_NORM, OFFSET, 4, 0},
      {UNBIASED, LAYER_NORM, RMS_NORM, PLAIN, 500, 0},
      {EPS_OUTSIDE, LAYER_NORM, RMS_NORM, PLAIN, 64, 0},
      {EPS_IGNORED, LAYER_NORM, RMS_NORM, PLAIN, 64, 0},
  };
  for (int i = 0; i < COUNT(flaws); i++)
    for (row_operator op = flaws[i].first; op <= flaws[i].last; op++)
      for (row_result wanted = OF_X; wanted <= FORWARD; wanted += op < LAYER_NORM ? 2 : 1) {
        const row_call call = {.format = lp_f32, op, wanted, 3, flaws[i].length, 1, .eps = 0x1p-10};
        assert_int_equal(count_wrong(call, flaws[i].kind, NO_FLAW, flaws[i].method), 0);
        if (count_wrong(call, flaws[i].kind, flaws[i].flaw, flaws[i].method) == 0)
          fail_msg("flaw %d passes in operator %d, result %d", flaws[i].flaw, op, wanted);
      }
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(right_kernels_pass),
      cmocka_unit_test(wrong_kernels_fail),
  };
  if (argc > 1)
    cmocka_set_test_filter(argv[1]);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
