/* Softmax, the norms and quantization in formats that users define: the fast paths against the
 * plain definitions. LPRUN_TEST_ROUNDS multiplies the number of trials, and an argument picks tests
 * by name. */
#include "row_calls.h"

static const char *const profiles[] = {
    NULL,
    FLUSH,
    NARROW,
    NARROW ", " FLUSH,
    EXCESS,
    EXCESS ", " NARROW ", " FLUSH,
    ANY ", 'accumulator': 'f16'",
    "'allowance_ulps': 100",
};

/* ---- Programs: each returns a result of its last node ---- */

/* At times the result feeds a later node, which needs to know whether it has one value. */
static int consume(fixture *f, int result) {
  if (random_below(3))
    return result;
  return fixture_call(f, random_below(2) ? "cast" : "sum", fixture_hide(f, result), NONE, NULL);
}

static int rows(row_call *call) {
  row_call_start_awkward(call, random_own_format(), 40);
  return consume(&call->f, call->result);
}

static const lp_format *wide_format(void) { return random_below(3) ? random_own_format() : lp_f32; }

static const lp_format *quantized_format(void) {
  const lp_format *format = random_below(4) ? random_own_format() : format_named("i8");
  return format->has_sign && format->bits <= 8 ? format : quantized_format();
}

static const lp_format *found_scale_format(void) {
  const lp_format *format = wide_format();
  return format->has_zero && lp_format_has_nan(format) ? format : format_named("e8m0");
}

static int operand(fixture *f, const lp_format *format, shape dimensions) {
  return fixture_random(f, format, dimensions, random_below(2) ? POSITIVE : random_below(FLAVOURS));
}

static int optional_scalar(fixture *f) {
  return random_below(2) ? NONE : operand(f, lp_f32, (shape){0});
}

static int quantize(row_call *call) {
  fixture *f = &call->f;
  const int x = operand(f, wide_format(), SHAPE(6, 5));
  f->second_format = found_scale_format();
  fixture_integers(f, "block", SHAPE(1, 1 + random_below(4)));
  if (!f->second_format->has_zero && random_below(2))
    fixture_text(f, "scale_rule", "ceil");
  const int tensor_scale = f->second_format->has_zero ? optional_scalar(f) : NONE;
  fixture_call_on(f, "quantize", (int[]){x, tensor_scale}, quantized_format());
  const int chosen = random_below(2), other = f->nodes[0].results[!chosen];
  if (random_below(3) == 0)
    fixture_hide(f, other);
  return consume(f, f->nodes[0].results[chosen]);
}

static int given_scales(row_call *call) {
  fixture *f = &call->f;
  const bool undoes = random_below(2);
  const lp_format *formats[] = {wide_format(), quantized_format()};
  const int x = operand(f, formats[undoes], SHAPE(6, 4));
  const int scales = operand(f, wide_format(), SHAPE(6, 2));
  fixture_integers(f, "block", SHAPE(1, 2));
  fixture_rounding(f, (lp_rounding){.saturate = undoes && random_below(2)});
  return consume(f, fixture_call_on(f, undoes ? "dequantize" : "quantize_static",
                                    (int[]){x, scales, optional_scalar(f)}, formats[!undoes]));
}

/* ---- Trials ---- */

static void both_ways_agree(void **state) {
  int (*build)(row_call *) = *(int (**)(row_call *)) * state;
  int64_t judged = 0, wrong = 0;
  for (long seed = 0; seed < row_trials(1500); seed++) {
    random_seed(seed);
    const char *departures = RANDOM_OF(profiles);
    row_call call = {0};
    fixture *f = &call.f;
    const int result = build(&call);
    const lp_node *first = &f->nodes[0];
    fixture_judge(f, NULL, true);
    fixture_adopt_canonical(f, result);
    for (int i = 0; i < first->result_count; i++)
      fixture_adopt_canonical(f, first->results[i]);
    assert_int_equal(fixture_judge_both_ways(f, departures).wrong, 0);

    /* Quantized values are judged under the scales that come with them. */
    if (f->program.node_count == 1 && first->result_count > 1 && random_below(2)) {
      fixture_perturb(f, departures, first->results[1]);
      fixture_judge_both_ways(f, departures);
    }
    fixture_perturb(f, departures, result);
    const lp_judgement judgement = fixture_judge_both_ways(f, departures);
    judged += judgement.judged;
    wrong += judgement.wrong;
    fixture_free(f);
  }
  assert_true(wrong > judged / 20 && wrong < judged / 2);
}

#define SERIES(build)                                                                              \
  {                                                                                                \
#build, both_ways_agree, NULL, NULL, (int (*[])(row_call *)) { build }                         \
  }

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {SERIES(rows), SERIES(quantize), SERIES(given_scales)};
  if (argc > 1)
    cmocka_set_test_filter(argv[1]);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
