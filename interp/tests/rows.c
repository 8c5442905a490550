/* Softmax and the norms: right kernels pass, wrong ones fail, and the fast path says what the plain
 * definitions say. LPRUN_TEST_ROUNDS multiplies the number of trials, and an argument picks tests
 * by name. */
#include "row_kernels.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>

static int64_t plain_calls;

__typeof__(lp_plain_element) real_element __asm__("__real_lp_plain_element"), counted_element
    __asm__("__wrap_lp_plain_element");

void counted_element(const lp_plan *plan, int64_t index, lp_allowed *allowed, lp_derivation *how) {
  __atomic_fetch_add(&plain_calls, 1, __ATOMIC_RELAXED);
  real_element(plan, index, allowed, how);
}

static long trials(long count) {
  const char *rounds = getenv("LPRUN_TEST_ROUNDS");
  return count * (rounds ? strtol(rounds, NULL, 10) : 1);
}

/* ---- Calls ---- */

typedef enum contour { PLAIN, OFFSET, RISING, MASKED, CONSTANT, PEAKED, SCALED, CONTOURS } contour;

static void reshape_values(row_call *call, contour kind) {
  const int precision = lp_format_precision(call->format), n = call->length;
  const double offset = ldexp(random_below(2) ? 1.3 : -1.7, random_below(precision));
  const double scale = ldexp(1, random_below(2 * call->format->bias) - call->format->bias);
  const double rise = ldexp(1, 2 - random_below(16));
  const int place = random_below(n);
  for (int64_t i = 0; i < fixture_count(&call->f, call->x) && kind != PLAIN; i++) {
    const int along = (int)(i / call->inner % n);
    const double x = fixture_value(&call->f, call->x, i);
    const double values[] = {[OFFSET] = x + offset,
                             [RISING] = along * rise,
                             [MASKED] = along < place && call->op < LAYER_NORM ? -INFINITY : x,
                             [CONSTANT] = offset,
                             [PEAKED] = along == place ? offset : x,
                             [SCALED] = x * scale};
    uint64_t code;
    lp_format_round_double(call->format, values[kind], (lp_rounding){0}, &code);
    fixture_set_code(&call->f, call->x, i, code);
  }
}

static void fill(row_call *call, flavour of_x, flavour of_others, contour kind) {
  fixture *f = &call->f;
  const shape whole = SHAPE(call->outer, call->length, call->inner), vector = SHAPE(call->length);
  call->x = fixture_random(f, call->format, whole, of_x);
  call->upstream = fixture_random(f, call->format, whole, of_others);
  const bool has_weight = call->op >= LAYER_NORM && (call->wanted == OF_WEIGHT || random_below(3));
  call->weight = has_weight ? fixture_random(f, call->format, vector, of_others) : NONE;
  call->bias = random_below(2) ? fixture_random(f, call->format, vector, of_others) : NONE;
  reshape_values(call, kind);
  row_call_finish(call);
}

static void start_awkward(row_call *call, const char *format, int longest) {
  static const double epsilons[] = {1e-5, 1e-5, 0, 1e-12, 0.25};
  *call = (row_call){.f.scatters = random_below(3) == 0, .format = format_named(format)};
  call->op = random_below(ROW_OPERATORS);
  call->wanted = random_below(FORWARD + 1);
  call->wanted = call->wanted == OF_WEIGHT && call->op < LAYER_NORM ? OF_X : call->wanted;
  call->length = 1 + random_below(random_below(8) ? 12 : longest);
  call->outer = 1 + random_below(call->length > 12 ? 2 : 5);
  call->inner = random_below(4) ? 1 : 2;
  call->eps = (float)RANDOM_OF(epsilons);
  const flavour of_x = random_below(2) ? random_below(POSITIVE + 1) : random_below(FLAVOURS);
  const flavour of_others = random_below(4) ? random_below(WHOLE + 1) : random_below(FLAVOURS);
  fill(call, of_x, of_others, random_below(CONTOURS));
}

/* ---- Kernels ---- */

typedef struct arithmetic {
  const char *departures, *format; /* a NULL format stands for each in turn */
  const char *sums;
  bool is_narrow, flushes, chops;
  int allowance;
} arithmetic;

static const arithmetic arithmetics[] = {
    {0},
    {FLUSH, .flushes = true},
    {NARROW, "bf16", .is_narrow = true},
    {NARROW, "f16", .is_narrow = true},
    {NARROW ", " FLUSH, "f16", .is_narrow = true, .flushes = true},
    {"'accumulator': 'f16'", "f16", .sums = "f16"},
    {"'accumulator': 'bf16'", "bf16", .sums = "bf16"},
    {ANY ", 'accumulator': 'tf32'", "f32", .sums = "tf32", .chops = true},
    {"'allowance_ulps': 256", "f32", .allowance = 256},
};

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
  for (long seed = 0; seed < trials(12000); seed++) {
    random_seed(seed);
    const arithmetic *on = &arithmetics[seed % 2 ? seed / 2 % COUNT(arithmetics) : 0];
    row_call call;
    start_awkward(&call, on->format ? on->format : RANDOM_OF(wide_formats), 300);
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
  fill(&call, ORDINARY, ORDINARY, kind == OFFSET ? PLAIN : kind);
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

/* ---- The fast path ---- */

/* Puts codes at the ends of the allowed ranges, and just inside and outside them. A long row gets
 * only a few, since each adds the row up anew. */
static void perturb(row_call *call, const char *departures) {
  fixture *f = &call->f;
  lp_profile *profile = profile_of(departures);
  lp_plan plan;
  lp_plan_build(&plan, &f->program, &f->nodes[f->program.node_count - 1], 0, f->canonical, profile);
  for (int64_t i = 0;
       i<fixture_count(f, call->result); i += call->length> 12 ? call->length / 3 : 1) {
    lp_allowed allowed;
    lp_plain_element(&plan, i, &allowed, NULL);
    uint64_t code = random_code(allowed.format, NON_FINITE);
    if (allowed.range_count && random_below(16)) {
      const struct lp_range range = allowed.ranges[random_below(allowed.range_count)];
      code = lp_format_from_ordinal(allowed.format, random_below(2) ? range.low : range.high);
      code = code_after(allowed.format, code, random_below(3) - 1);
    }
    fixture_set_code(f, call->result, i, code);
  }
  lp_profile_free(profile);
}

static void fast_equals_plain(void **state) {
  (void)state;
  static const char *const formats[] = {"f32",  "f32",  "f32",    "f16",      "bf16",
                                        "bf16", "tf32", "e4m3fn", "e5m2fnuz", "e2m1",
                                        "e8m0", "f64",  "f64",    "f64"};
  int64_t judged = 0, wrong = 0;
  for (long seed = 0; seed < trials(2000); seed++) {
    random_seed(seed);
    const char *departures = seed % 2 ? RANDOM_OF(arithmetics).departures : NULL;
    row_call call;
    start_awkward(&call, RANDOM_OF(formats), seed % 8 ? 40 : 1200);
    if (seed % 5 == 0) /* what follows in a fused run needs to know which results have one value */
      fixture_call(&call.f, "neg", fixture_hide(&call.f, call.result), NONE, NULL);
    const int last = call.f.nodes[call.f.program.node_count - 1].results[0];

    /* With no result to dispute them, the fast path's values stand unaided. */
    call.f.buffers[last].flags = 0;
    fixture_judge(&call.f, RANDOM_OF(arithmetics).departures, false);
    call.f.buffers[last].flags = LP_BUFFER_WRITTEN;
    fixture_adopt_canonical(&call.f, last);
    assert_true(fixture_judge(&call.f, departures, true).is_canonical);

    call.result = last;
    perturb(&call, departures);
    const lp_judgement judgement = fixture_judge_both_ways(&call.f, departures);
    judged += call.length > 12 ? 0 : judgement.judged;
    wrong += call.length > 12 ? 0 : judgement.wrong;
    fixture_free(&call.f);
  }
  assert_true(wrong > judged / 10 && wrong < judged / 2);
}

static void ordinary_data_stays_on_the_fast_path(void **state) {
  (void)state;
  static const int shapes[][3] = {{8, 1500, 1}, {1, 20, 600}, {4200, 3, 1}};
  for (int turn = 0; turn < ROW_OPERATORS * (FORWARD + 1) * COUNT(shapes); turn++) {
    const lp_format *formats[] = {format_named("bf16"), lp_f32, lp_f64};
    const int *lengths = shapes[turn / (ROW_OPERATORS * (FORWARD + 1))];
    row_call call = {.format = formats[(turn / 4 + turn / 12) % 3],
                     turn % ROW_OPERATORS,
                     turn / ROW_OPERATORS % (FORWARD + 1),
                     lengths[0],
                     lengths[1],
                     lengths[2],
                     .eps = 0x1p-16};
    if (call.wanted == OF_WEIGHT && call.op < LAYER_NORM)
      continue;
    random_seed(turn);
    fill(&call, ORDINARY, ORDINARY, call.length > 1000 ? MASKED : PLAIN);
    const lp_format *steps = call.format == lp_f64 ? lp_f64 : lp_f32;
    row_kernel_run(&(row_kernel){steps, steps, .allowance = 1, .method = 3}, &call);
    plain_calls = 0;
    assert_int_equal(fixture_judge(&call.f, turn % 2 ? FLUSH : NULL, false).wrong, 0);
    if (plain_calls > 24)
      fail_msg("turn %d asks the plain definitions %" PRId64 " times", turn, plain_calls);
    fixture_free(&call.f);
  }
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(right_kernels_pass),
      cmocka_unit_test(wrong_kernels_fail),
      cmocka_unit_test(fast_equals_plain),
      cmocka_unit_test(ordinary_data_stays_on_the_fast_path),
  };
  if (argc > 1)
    cmocka_set_test_filter(argv[1]);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
