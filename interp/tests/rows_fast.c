/* The fast path of softmax and the norms says what the plain definitions say, and seldom asks them.
 * LPRUN_TEST_ROUNDS multiplies the number of trials, and an argument picks tests by name. */
#include "fast/functions.h"
#include "row_calls.h"

#include <inttypes.h>
#include <mpfr.h>
#include <omp.h>

static int64_t plain_calls;

__typeof__(lp_plain_element) real_element __asm__("__real_lp_plain_element"), counted_element
    __asm__("__wrap_lp_plain_element");

void counted_element(const lp_plan *plan, int64_t index, lp_allowed *allowed, lp_derivation *how) {
  __atomic_fetch_add(&plain_calls, 1, __ATOMIC_RELAXED);
  real_element(plan, index, allowed, how);
}

static bool exp_lies;
static double exp_lies_at = NAN;

__typeof__(lp_tile_exp) real_exp __asm__("__real_lp_tile_exp"), lying_exp
    __asm__("__wrap_lp_tile_exp");

/* The first lie is one term in each tile, so it shows only in the rows' sums. */
void lying_exp(int count, const double *x, double *y) {
  const bool has_argument = x[count - 1] == exp_lies_at;
  real_exp(count, x, y);
  y[0] += exp_lies;
  for (int i = 0; has_argument && i < count; i++)
    y[i] += 1;
}

static void run_kernel(row_call *call) {
  const lp_format *steps = call->format == lp_f64 ? lp_f64 : lp_f32;
  row_kernel_run(&(row_kernel){steps, steps, .allowance = 1, .method = 3}, call);
}

/* ---- Agreement ---- */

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

/* Frees the call. */
static lp_judgement compare(row_call *call, const char *departures) {
  const int last = call->f.nodes[call->f.program.node_count - 1].results[0];

  /* With no result to dispute them, the fast path's values stand unaided. */
  call->f.buffers[last].flags = 0;
  fixture_judge(&call->f, RANDOM_OF(arithmetics).departures, false);
  call->f.buffers[last].flags = LP_BUFFER_WRITTEN;
  fixture_adopt_canonical(&call->f, last);
  assert_true(fixture_judge(&call->f, departures, true).is_canonical);

  call->result = last;
  perturb(call, departures);
  const lp_judgement judgement = fixture_judge_both_ways(&call->f, departures);
  fixture_free(&call->f);
  return judgement;
}

static void fast_equals_plain(void **state) {
  (void)state;
  static const char *const formats[] = {"f32",  "f32",  "f32",    "f16",      "bf16",
                                        "bf16", "tf32", "e4m3fn", "e5m2fnuz", "e2m1",
                                        "e8m0", "f64",  "f64",    "f64"};
  int64_t judged = 0, wrong = 0;
  for (long seed = 0; seed < row_trials(2000); seed++) {
    random_seed(seed);
    const char *departures = seed % 2 ? RANDOM_OF(arithmetics).departures : NULL;
    row_call call;
    row_call_start_awkward(&call, format_named(RANDOM_OF(formats)), seed % 8 ? 40 : 1200);
    if (seed % 5 == 0) /* what follows in a fused run needs to know which results have one value */
      fixture_call(&call.f, "neg", fixture_hide(&call.f, call.result), NONE, NULL);
    const lp_judgement judgement = compare(&call, departures);
    judged += call.length > 12 ? 0 : judgement.judged;
    wrong += call.length > 12 ? 0 : judgement.wrong;
  }
  assert_true(wrong > judged / 10 && wrong < judged / 2);
}

/* Turns 0 to 9 are each operator's result and gradients. */
enum { RESULTS = 10 };

static row_call call_of(int turn, const char *format, const int lengths[3]) {
  static const row_result wanted[] = {FORWARD, OF_X, OF_WEIGHT};
  return (row_call){.format = format_named(format),
                    turn < 8 ? turn % 4 : turn - 6,
                    wanted[turn / 4],
                    lengths[0],
                    lengths[1],
                    lengths[2],
                    .eps = 0x1p-16};
}

static void every_layout_agrees(void **state) {
  (void)state;
  static const int shapes[][3] = {
      {600, 1, 1},  {530, 3, 1},  {70, 25, 1}, /* several bands, or patches, of short rows */
      {2, 1100, 1}, {17, 530, 1},              /* rows that cross tiles */
      {60, 2, 5},   {1, 200, 3},  {2, 40, 20}, /* interleaved rows */
      {2, 3, 515},                             /* more of those than a band holds */
  };
  static const char *const formats[] = {"f32", "f64", "bf16", "e2m1", "f64"};
  for (long seed = 0; seed < row_trials((long)RESULTS * COUNT(shapes)); seed++) {
    random_seed(seed);
    row_call call =
        call_of((int)(seed % RESULTS), RANDOM_OF(formats), shapes[seed / RESULTS % COUNT(shapes)]);
    call.f.scatters = random_below(2);
    row_call_fill(&call, ORDINARY, ORDINARY, PLAIN);
    run_kernel(&call);
    assert_int_equal(fixture_judge_both_ways(&call.f, NULL).wrong, 0);
    fixture_free(&call.f);
  }
}

static void threads_change_nothing(void **state) {
  (void)state;
  static const int shapes[][3] = {{2, 17000, 1}, {11000, 3, 1}, {1, 110, 300}};
  const int threads = omp_get_max_threads();
  for (int turn = 0; turn < RESULTS; turn++) {
    random_seed(turn);
    row_call call = call_of(turn, "f32", shapes[turn % COUNT(shapes)]);
    row_call_fill(&call, ORDINARY, ORDINARY, PLAIN);
    call.f.buffers[call.result].flags = 0;
    omp_set_num_threads(1);
    fixture_judge(&call.f, NULL, false);
    call.f.buffers[call.result].flags = LP_BUFFER_WRITTEN;
    fixture_adopt_canonical(&call.f, call.result);
    omp_set_num_threads(3);
    assert_true(fixture_judge(&call.f, NULL, false).is_canonical);
    fixture_free(&call.f);
  }
  /* A smaller team ends the third thread, and MPFR's caches would outlive it. */
#pragma omp parallel
  mpfr_free_cache();
  omp_set_num_threads(threads);
}

/* ---- Hard rows ---- */

typedef enum hardship {
  FAR_LOGITS,  /* results down to f64's subnormals, and ties that log S breaks */
  CONFIDENT,   /* a one-hot upstream at a lone peak, where the gradient cancels */
  EQUAL,       /* gradients that are exact ties */
  TINY_LOGITS, /* the same ties, broken */
  INTEGERS,    /* exact zeros */
  EXTREME,     /* sizes far from 1 */
  BROKEN,      /* rows of masks, and rows with a NaN */
  HARDSHIPS
} hardship;

static void set_rounded(row_call *call, int tensor, int64_t index, double value) {
  uint64_t code;
  lp_format_round_double(call->format, value, (lp_rounding){0}, &code);
  fixture_set_code(&call->f, tensor, index, code);
}

/* `reach` bounds the exponents of EXTREME's sizes, and FAR_LOGITS' gaps grow with it. */
static void start_hard(row_call *call, hardship kind, int reach) {
  const flavour values = kind == INTEGERS ? WHOLE : ORDINARY;
  row_call_fill(call, values, values, PLAIN);
  const double far = 20 << random_below(reach > 20 ? 10 : 7),
               tiny = ldexp(1, -60 - random_below(60));
  const double gap = reach > 20 && random_below(2) ? 680 : 10;
  if (kind == BROKEN && call->wanted == FORWARD && call->weight != NONE)
    fixture_set(&call->f, call->weight, 0, NAN);
  const double sizes[] = {ldexp(1, random_below(2 * reach) - reach),
                          ldexp(1, random_below(reach) - reach)};
  for (int64_t i = 0; i < fixture_count(&call->f, call->x); i++) {
    const int64_t row = i / call->length;
    const bool is_chosen = i % call->length == row % call->length;
    const double x = fixture_value(&call->f, call->x, i),
                 g = fixture_value(&call->f, call->upstream, i);
    const double broken[] = {x, -INFINITY, is_chosen ? NAN : x > 0 ? x : -INFINITY, x};
    const double xs[] = {[FAR_LOGITS] = x * far,
                         [CONFIDENT] = x + is_chosen * (gap + 8 * (double)row),
                         [EQUAL] = (double)row,
                         [TINY_LOGITS] = x * tiny,
                         [INTEGERS] = x,
                         [EXTREME] = x * sizes[0],
                         [BROKEN] = call->op == RMS_NORM && row % 4 == 1 ? x : broken[row % 4]};
    set_rounded(call, call->x, i, xs[kind]);
    set_rounded(call, call->upstream, i,
                kind == CONFIDENT                             ? -is_chosen
                : kind == EXTREME                             ? g * sizes[1]
                : kind == BROKEN && is_chosen && row % 4 == 3 ? NAN
                                                              : g);
  }
}

static void hard_rows_agree(void **state) {
  (void)state;
  static const char *const formats[] = {"f32", "bf16", "f64", "f64"};
  for (long seed = 0; seed < row_trials(12L * RESULTS * HARDSHIPS); seed++) {
    random_seed(seed);
    row_call call =
        call_of((int)(seed % RESULTS), RANDOM_OF(formats), (int[]){8, 1 + random_below(8), 1});
    call.eps = random_below(4) ? call.eps : 0;
    start_hard(&call, seed / RESULTS % HARDSHIPS, call.format->bias + 50 * (call.format == lp_f64));
    if (random_below(8) == 0)
      fixture_call(&call.f, "neg", fixture_hide(&call.f, call.result), NONE, NULL);
    compare(&call, random_below(4) ? NULL : RANDOM_OF(arithmetics).departures);
  }
}

/* At the peak, log_softmax's gradient is a tie but for the other logit's term, however small. */
static void far_logits_break_a_tie_alike(void **state) {
  (void)state;
  for (int gap = 20; gap < 6000; gap += 40) {
    row_call call = call_of(4 + LOG_SOFTMAX, "f16", (int[]){1, 3, 1});
    row_call_fill(&call, ORDINARY, ORDINARY, PLAIN);
    const double upstream[] = {1 + 0x1p-10, -1 - 0x1p-10, 0x1p-11};
    for (int i = 0; i < COUNT(upstream); i++) {
      fixture_set(&call.f, call.x, i, i ? -gap : 0);
      fixture_set(&call.f, call.upstream, i, upstream[i]);
    }
    compare(&call, NULL);
  }
}

/* Around the sizes at which a square, a radius or a low half underflows, and at the limits. */
static void f64_rows_agree_at_every_size(void **state) {
  (void)state;
  static const int exponents[] = {-1070, -1030, -990, -545, -535, -525, -480, -200, 0, 335, 510};
  for (long seed = 0; seed < row_trials(1000); seed++) {
    random_seed(seed);
    row_call call = call_of((int)(seed % RESULTS), "f64", (int[]){2, 2 + random_below(3), 1});
    call.eps = random_below(4) ? call.eps : 0;
    row_call_fill(&call, ORDINARY, ORDINARY, PLAIN);
    const int tensors[] = {call.x, call.upstream, call.weight};
    for (int k = 0; k < COUNT(tensors); k++) {
      const int exponent = k == 0 || random_below(3) == 0 ? RANDOM_OF(exponents) : 0;
      for (int64_t i = 0; tensors[k] != NONE && i < fixture_count(&call.f, tensors[k]); i++)
        set_rounded(&call, tensors[k], i, ldexp(fixture_value(&call.f, tensors[k], i), exponent));
    }
    compare(&call, NULL);
  }
}

/* Three magnitudes of one or two bits, the third of any size, each with either sign. */
static void fill_from_few(row_call *call, int tensor) {
  const int precision = lp_format_precision(call->format), bias = call->format->bias;
  const int exponent = random_below(3) ? random_below(5) : random_below(2 * bias) - bias;
  const int gaps[] = {0, random_below(2) * (precision - 1 + random_below(3)),
                      random_below(random_below(2) ? 3 * precision : 2 * bias)};
  double sizes[COUNT(gaps)];
  for (int i = 0; i < COUNT(gaps); i++)
    sizes[i] =
        ldexp(RANDOM_OF(((double[]){0, 1, 1, 1.5, 1 + ldexp(2, -precision)})), exponent - gaps[i]);
  const int used = 1 + random_below(COUNT(sizes));
  for (int64_t i = 0; tensor != NONE && i < fixture_count(&call->f, tensor); i++)
    set_rounded(call, tensor, i, sizes[random_below(used)] * (random_below(2) ? 1 : -1));
}

/* These are full of exact ties and zeros, and of far smaller terms that break them. */
static void rows_of_few_values_agree(void **state) {
  (void)state;
  static const char *const formats[] = {"f16", "bf16", "f32", "f64", "f64"};
  static const double epsilons[] = {0, 0, 3, 0x1p-16, 0x1p-60, 0x1p-149};
  for (long seed = 0; seed < row_trials(600); seed++) {
    random_seed(seed);
    row_call call = call_of((int)(seed % RESULTS), RANDOM_OF(formats),
                            (int[]){1 + random_below(4), 1 + random_below(4), 1});
    call.eps = RANDOM_OF(epsilons);
    row_call_fill(&call, ORDINARY, ORDINARY, PLAIN);
    const int tensors[] = {call.x, call.upstream, call.weight, call.bias};
    for (int k = 0; k < COUNT(tensors); k++)
      fill_from_few(&call, tensors[k]);
    compare(&call, random_below(4) ? NULL : RANDOM_OF(arithmetics).departures);
  }
}

/* ---- What the plain definitions are asked ---- */

/* Each row gives all but exactly 1 or -1, and only eps keeps the two apart. */
static void a_weights_gradient_that_cancels_is_settled(void **state) {
  (void)state;
  row_call call = call_of(RESULTS - 1, "f32", (int[]){2, 1, 1});
  row_call_fill(&call, ORDINARY, ORDINARY, PLAIN);
  for (int row = 0; row < 2; row++) {
    fixture_set(&call.f, call.x, row, 1024 << row);
    fixture_set(&call.f, call.upstream, row, 1 - 2 * row);
  }
  fixture_set(&call.f, call.result, 0, -0x3p-39);
  call.f.audit_seed = 1;
  plain_calls = 0;
  assert_true(fixture_judge(&call.f, NULL, false).is_canonical);
  assert_int_equal(plain_calls, 0);
  fixture_free(&call.f);
}

/* The one call that is left is the audit's. */
static void hard_rows_stay_on_the_fast_path(void **state) {
  (void)state;
  static const char *const formats[] = {"bf16", "f32", "f64"};
  for (int seed = 0; seed < RESULTS * HARDSHIPS * COUNT(formats); seed++) {
    random_seed(seed);
    const hardship kind = seed / RESULTS % HARDSHIPS;
    row_call call = call_of(seed % RESULTS, formats[seed / RESULTS / HARDSHIPS], (int[]){32, 4, 1});
    const bool is_f64 = call.format == lp_f64;
    /* Two halves cannot show an f64 tie, and also what breaks it. */
    const bool may_tie = kind != CONFIDENT && kind != INTEGERS && kind != BROKEN;
    if (is_f64 && may_tie && call.wanted == OF_X && call.op < LAYER_NORM)
      continue;
    call.eps = 1e-5F;
    start_hard(&call, kind, is_f64 ? 200 : 20);
    run_kernel(&call);
    /* Attention kernels give 0 for a row of masks. */
    if (kind == BROKEN && call.op != RMS_NORM && call.wanted != OF_WEIGHT)
      fixture_set(&call.f, call.result, call.length + 1, 0);
    plain_calls = 0;
    const lp_judgement judgement = fixture_judge(&call.f, kind == BROKEN ? FLUSH : NULL, false);
    if (plain_calls > 1 || judgement.wrong)
      fail_msg("seed %d has %" PRId64 " wrong, and asks the plain definitions %" PRId64 " times",
               seed, judgement.wrong, plain_calls);
    fixture_free(&call.f);
  }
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
    row_call_fill(&call, ORDINARY, ORDINARY, call.length > 1000 ? MASKED : PLAIN);
    run_kernel(&call);
    plain_calls = 0;
    assert_int_equal(fixture_judge(&call.f, turn % 2 ? FLUSH : NULL, false).wrong, 0);
    if (plain_calls > 2)
      fail_msg("turn %d asks the plain definitions %" PRId64 " times", turn, plain_calls);
    fixture_free(&call.f);
  }
}

/* Of 2,000 runs on 4 rows, about 8 are audited. */
static void the_audit_is_rare_on_long_rows_and_catches_a_lie(void **state) {
  (void)state;
  row_call call = call_of(0, "f32", (int[]){4, 4096, 1});
  random_seed(0);
  row_call_fill(&call, ORDINARY, ORDINARY, PLAIN);
  call.f.buffers[call.result].flags = 0;
  int caught = 0;
  exp_lies = true;
  for (int run = 0; run < 2000; run++) {
    call.f.audit_seed = random_bits();
    caught += fixture_judge_unchecked(&call.f, NULL, false).audit_failure[0] != 0;
  }
  exp_lies = false;
  assert_in_range(caught, 2, 20);
  fixture_free(&call.f);
}

static void the_audit_reaches_the_last_rows(void **state) {
  (void)state;
  enum { ROWS = 1 << 16, RUNS = 40 };
  row_call call = call_of(0, "f32", (int[]){ROWS, 2, 1});
  random_seed(0);
  row_call_fill(&call, POSITIVE, ORDINARY, PLAIN);
  for (int i = ROWS; i < 2 * ROWS; i++)
    fixture_set(&call.f, call.x, i, -3 * (i % 2));
  call.f.buffers[call.result].flags = 0;
  int caught = 0;
  exp_lies_at = -3;
  for (int run = 0; run < RUNS; run++) {
    call.f.audit_seed = random_bits();
    caught += fixture_judge_unchecked(&call.f, NULL, false).audit_failure[0] != 0;
  }
  exp_lies_at = NAN;
  assert_in_range(caught, RUNS / 4, 3 * RUNS / 4);
  fixture_free(&call.f);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(fast_equals_plain),
      cmocka_unit_test(every_layout_agrees),
      cmocka_unit_test(threads_change_nothing),
      cmocka_unit_test(hard_rows_agree),
      cmocka_unit_test(far_logits_break_a_tie_alike),
      cmocka_unit_test(f64_rows_agree_at_every_size),
      cmocka_unit_test(rows_of_few_values_agree),
      cmocka_unit_test(a_weights_gradient_that_cancels_is_settled),
      cmocka_unit_test(hard_rows_stay_on_the_fast_path),
      cmocka_unit_test(ordinary_data_stays_on_the_fast_path),
      cmocka_unit_test(the_audit_is_rare_on_long_rows_and_catches_a_lie),
      cmocka_unit_test(the_audit_reaches_the_last_rows),
  };
  if (argc > 1)
    cmocka_set_test_filter(argv[1]);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
