/* The rules of quantization and of scaled products: right kernels pass, the fast paths agree with
 * the plain definitions, and the allowed sets end where the manual says. LPRUN_TEST_ROUNDS
 * multiplies the number of trials. */
#include "scaling_kernels.h"

#include "fast/ranges.h"
#include "text.h"

#include <stdlib.h>

static const machine machines[] = {
    {0},
    {0},
    {0},
    {FLUSH, .flushes = true},
    {NARROW, .narrows = true},
    {ANY, .chops = true},
    {ANY ", 'accumulator_bits': 14, " TF32 ", " FLUSH, .chops = true},
    {"'accumulator': 'f16'", .accumulator = "f16"},
    {EXCESS, .accumulator = NULL},
};

typedef struct trial {
  fixture f;
  const machine *hardware;
  flavour kind;
  int64_t blocks[2][2];
  int results[2]; /* the second may be NONE */
} trial;

#define RANDOM_FORMAT(...) format_named(RANDOM_OF(((const char *[]){__VA_ARGS__})))

static bool takes_own_formats;

static const lp_format *wide_format(void) {
  const lp_format *own = NULL;
  /* The simulated kernels take an absent tensor scale for a 1 in this format. */
  while (takes_own_formats &&
         !(own && own->has_sign && lp_format_largest(own) >= 1 && lp_format_least_normal(own) <= 1))
    own = random_own_format();
  return own ? own : RANDOM_FORMAT("f32", "f32", "bf16", "f16");
}

static const lp_format *quantized_format(void) {
  return RANDOM_FORMAT("e4m3fn", "e5m2", "e4m3fnuz", "e2m3", "e2m1", "i8", "i4");
}

static const lp_format *scale_format(void) {
  return RANDOM_FORMAT("f32", "f32", "e8m0", "e8m0", "e4m3fn", "f16");
}

static int operand(trial *t, const lp_format *format, shape dimensions) {
  flavour kind = random_below(3) ? t->kind : (flavour)random_below(FLAVOURS);
  return fixture_random(&t->f, format, dimensions, kind);
}

/* Mostly positive, as scales are. */
static int scales(trial *t, const lp_format *format, shape dimensions) {
  return random_below(2) ? fixture_random(&t->f, format, dimensions, POSITIVE)
                         : operand(t, format, dimensions);
}

static int optional_scalar(trial *t) {
  return random_below(2) ? NONE : scales(t, lp_f32, (shape){0});
}

/* Picks the blocks of a matrix, and returns the shape of its scales. */
static shape cut(trial *t, int side, const char *attribute, shape matrix) {
  int64_t *block = t->blocks[side];
  for (int axis = 0; axis < 2; axis++) {
    block[axis] = 1 + random_below(axis == side ? 2 : 9);
    matrix.lengths[axis] = (matrix.lengths[axis] + block[axis] - 1) / block[axis];
  }
  fixture_integers(&t->f, attribute, SHAPE(block[0], block[1]));
  return matrix;
}

static void run_last_node(trial *t) {
  const lp_node *node = &t->f.nodes[t->f.program.node_count - 1];
  t->results[0] = node->results[0];
  t->results[1] = node->result_count > 1 ? node->results[1] : NONE;
  simulate_scaling(&t->f, t->f.program.node_count - 1, t->hardware, t->blocks);
}

static void saturate_at_times(trial *t) {
  fixture_rounding(&t->f, (lp_rounding){.saturate = random_below(4) == 0});
}

/* ---- Programs, with a right kernel's results ---- */

static void quantize_from(trial *t, int x, bool is_hidden) {
  fixture *f = &t->f;
  f->second_format = scale_format();
  cut(t, 0, "block", SHAPE(f->tensors[x].shape[0], f->tensors[x].shape[1]));
  if (!f->second_format->has_zero && random_below(2))
    fixture_text(f, "scale_rule", "ceil");
  int tensor_scale = f->second_format->has_zero ? optional_scalar(t) : NONE;
  fixture_call_on(f, "quantize", (int[]){x, tensor_scale}, quantized_format());
  for (int i = 0; i < 2 && is_hidden; i++)
    fixture_hide(f, f->nodes[0].results[i]);
  run_last_node(t);
}

static void quantize(trial *t) { quantize_from(t, operand(t, wide_format(), SHAPE(4, 9)), false); }

/* Each block's amax is zero or near L times a power of two, and its other value is often a tie. */
static void quantize_near_powers(trial *t) {
  fixture *f = &t->f;
  const lp_format *format = wide_format(), *quantized = quantized_format();
  const double largest = lp_format_to_double(quantized, lp_format_greatest(quantized));
  int x = fixture_tensor(f, format, SHAPE(12, 2));
  for (int i = 0; i < 24; i += 2) {
    const double power = random_below(6) ? ldexp(1, -random_below(6)) : 0;
    const uint64_t code = oracle_encode(format, largest * power);
    fixture_set_code(f, x, i, code_after(format, code, power > 0 ? random_below(5) - 2 : 0));
    const double whole = floor(fmin(largest, 40) * random_below(100) / 100);
    fixture_set(f, x, i + 1, (i % 4 ? whole : lp_format_to_double(quantized, 1) / 2) * power);
  }
  f->second_format = random_below(4) ? format_named("e8m0") : scale_format();
  t->blocks[0][0] = 1;
  t->blocks[0][1] = 2;
  fixture_integers(f, "block", SHAPE(1, 2));
  if (!f->second_format->has_zero)
    fixture_text(f, "scale_rule", "ceil");
  fixture_call_on(f, "quantize", (int[]){x, NONE}, quantized);
  run_last_node(t);
}

static void given_scales(trial *t) {
  bool undoes = random_below(2);
  const lp_format *formats[] = {wide_format(), quantized_format()};
  int x = operand(t, formats[undoes], SHAPE(4, 9));
  int given = scales(t, scale_format(), cut(t, 0, "block", SHAPE(4, 9)));
  if (undoes)
    saturate_at_times(t);
  fixture_call_on(&t->f, undoes ? "dequantize" : "quantize_static",
                  (int[]){x, given, optional_scalar(t)}, formats[!undoes]);
  run_last_node(t);
}

/* Narrow steps in a format of little range overflow, and it may have no infinity. */
static void narrow_steps_in_own_formats(trial *t) {
  static const machine narrow = {NARROW, .narrows = true};
  t->hardware = &narrow;
  takes_own_formats = true;
  (random_below(2) ? quantize : given_scales)(t);
  takes_own_formats = false;
}

static void fused_round_trip(trial *t) {
  quantize_from(t, operand(t, wide_format(), SHAPE(4, 9)), true);
  fixture_integers(&t->f, "block", SHAPE(t->blocks[0][0], t->blocks[0][1]));
  fixture_call_on(&t->f, "dequantize",
                  (int[]){t->results[0], t->results[1], t->f.nodes[0].operands[1]}, wide_format());
  run_last_node(t);
}

/* Each hidden value reaches the result as it is, so that its doubts count as undetermined ones. */
static void hidden_results(trial *t) {
  fixture *f = &t->f;
  const bool has_ties = random_below(2);
  t->kind = has_ties ? WHOLE : t->kind;
  (random_below(2) ? given_scales : random_below(2) ? quantize : quantize_near_powers)(t);
  const int hidden = t->results[t->results[1] != NONE && random_below(3) == 0];
  for (int i = 0; i < f->nodes[0].result_count; i++)
    if (f->nodes[0].results[i] == hidden || random_below(2))
      fixture_hide(f, f->nodes[0].results[i]);
  t->results[0] = fixture_call(f, "cast", hidden, NONE, lp_f64);
  t->results[1] = NONE;
  fixture_judge(f, NULL, true);
  fixture_adopt_canonical(f, t->results[0]);
}

/* Rows, terms and columns. The larger size goes through the f64 GEMM. */
static shape product_size(void) {
  return random_below(12) ? SHAPE(2, random_below(20), 3) : SHAPE(16, 4 + random_below(6), 17);
}

static void multiply_scaled(trial *t, int x, int x_scales, shape size) {
  const int64_t terms = size.lengths[1], columns = size.lengths[2];
  const lp_format *format = random_below(4) ? quantized_format() : RANDOM_FORMAT("bf16", "u8");
  int y = operand(t, format, SHAPE(terms, columns));
  int y_scales = scales(t, scale_format(), cut(t, 1, "y_block", SHAPE(terms, columns)));
  int bias = random_below(2) ? NONE : operand(t, wide_format(), SHAPE(columns));
  int alpha = optional_scalar(t), out_scale = optional_scalar(t);
  saturate_at_times(t);
  fixture_call_on(&t->f, "scaled_matmul", (int[]){x, y, x_scales, y_scales, bias, alpha, out_scale},
                  RANDOM_FORMAT("f32", "f32", "bf16", "f16", "e4m3fn", "f64"));
  run_last_node(t);
}

static void scaled_matmul(trial *t) {
  shape size = product_size(), matrix = SHAPE(size.lengths[0], size.lengths[1]);
  int x = operand(t, random_below(4) ? quantized_format() : RANDOM_FORMAT("bf16", "f16"), matrix);
  multiply_scaled(t, x, scales(t, scale_format(), cut(t, 0, "x_block", matrix)), size);
}

static void fused_product(trial *t) {
  quantize_from(t, operand(t, wide_format(), SHAPE(4, 5)), true);
  fixture_integers(&t->f, "x_block", SHAPE(t->blocks[0][0], t->blocks[0][1]));
  multiply_scaled(t, t->results[0], t->results[1], SHAPE(4, 5, 3));
}

static void gemm_of(trial *t, const lp_format *format, const lp_format *addend) {
  const shape size = product_size();
  const int64_t rows = size.lengths[0], terms = size.lengths[1], columns = size.lengths[2];
  for (int i = 0; i < 2; i++) {
    static const double usual[] = {0, 1, 1, -2, 3, 16777215};
    const lp_format *own = format->bits == 64 ? lp_f64 : lp_f32;
    double factor = oracle_decode(own, random_code(own, random_below(4) ? ORDINARY : SPREAD));
    fixture_real(&t->f, i ? "beta" : "alpha",
                 lp_format_is_float(format) && random_below(2) ? factor : RANDOM_OF(usual));
    t->blocks[i][0] = t->blocks[i][1] = 1 + random_below(20);
  }
  int x = operand(t, format, SHAPE(rows, terms)), y = operand(t, format, SHAPE(terms, columns));
  saturate_at_times(t);
  t->results[0] =
      fixture_call_on(&t->f, "gemm", (int[]){x, y, operand(t, addend, SHAPE(rows, columns))}, NULL);
  t->results[1] = NONE;
}

static void gemm(trial *t) {
  const lp_format *format = RANDOM_FORMAT("f64", "f32", "f32", "f16", "bf16", "e4m3fn");
  gemm_of(t, format, random_below(2) ? format : RANDOM_FORMAT("f64", "f32", "bf16"));
  run_last_node(t);
}

/* The one right result is the plain definition's. */
static void integer_gemm(trial *t) {
  gemm_of(t, RANDOM_FORMAT("i8", "u8", "i4", "i32", "i64"),
          RANDOM_FORMAT("i32", "u16", "i64", "u64"));
  fixture_judge(&t->f, NULL, true);
  fixture_adopt_canonical(&t->f, t->results[0]);
}

/* ---- Trials ---- */

typedef struct series {
  void (*build)(trial *t);
  int trials;
} series;

static void right_kernels_pass_and_both_ways_agree(void **state) {
  const series *which = *state;
  const char *rounds = getenv("LPRUN_TEST_ROUNDS");
  int64_t judged = 0, undetermined = 0, wrong = 0;
  for (int seed = 0; seed < which->trials * (rounds ? strtol(rounds, NULL, 10) : 1); seed++) {
    random_seed(seed);
    trial t = {.hardware = &RANDOM_OF(machines)};
    t.kind = random_below(FLAVOURS);
    t.f.scatters = random_below(2);
    which->build(&t);
    lp_judgement judgement = fixture_judge_both_ways(&t.f, t.hardware->departures);
    const lp_example *example = judgement.examples;
    if (judgement.wrong)
      fail_msg("seed %d, under %s: result %d has %s at %d, where %s is allowed; exact %s, from %s",
               seed, t.hardware->departures, judgement.result,
               lp_code_text(example->allowed.format, example->code).text, (int)example->index,
               lp_allowed_text(&example->allowed).text, example->derivation.exact,
               example->derivation.rule);
    judged += judgement.judged;
    undetermined += judgement.undetermined;
    fixture_perturb(&t.f, t.hardware->departures,
                    t.results[t.results[1] != NONE && random_below(2)]);
    wrong += fixture_judge_both_ways(&t.f, t.hardware->departures).wrong;
    fixture_free(&t.f);
  }
  assert_true(undetermined < judged * 3 / 4 && wrong > judged / 20);
}

/* ---- The ends of the allowed sets ---- */

static int constant(fixture *f, const char *format, shape dimensions, const double *values) {
  int tensor = fixture_tensor(f, format_named(format), dimensions);
  for (int64_t i = 0; i < fixture_count(f, tensor); i++)
    fixture_set(f, tensor, i, values[i]);
  return tensor;
}

static int scalar(fixture *f, double value) { return constant(f, "f32", (shape){0}, &value); }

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
    int values = fixture_call_on(&f, "quantize", (int[]){scalar(&f, x), scalar(&f, t)},
                                 format_named("e2m1"));
    fixture_set(&f, values, 0, 6);
    assert_ends(&f, f.nodes[0].results[1], x / 6 / t / growth(i % 2 ? 4 : 1),
                x / 6 / t * growth(i % 2 ? 4 : 1));

    f = (fixture){0};
    int operands[] = {constant(&f, "i8", (shape){0}, &(double){77}), scalar(&f, scale),
                      scalar(&f, t)};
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
  fixture_set(&f, fixture_call_on(&f, "quantize", (int[]){scalar(&f, x), NONE}, &e3m0), 0, 16);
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
    int operands[] = {scalar(&f, x), scalar(&f, scale), scalar(&f, t)};
    assert_ends(&f, fixture_call_on(&f, "quantize_static", operands, format_named("e2m1")),
                (float)(exact / reach) > 2.5 ? 3 : 2, exact * reach > 2.5 ? 3 : 2);
  }
}

static void elements_follow_the_returned_scale(void **state) {
  (void)state;
  fixture f = {.second_format = format_named("e4m3fn")};
  int x = constant(&f, "f32", SHAPE(1), &(double){6 * 0x1p-8});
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
    int operands[] = {constant(&f, "e4m3fn", SHAPE(1, 3), (double[]){7, -6, 0.5}),
                      constant(&f, "i8", SHAPE(3, 1), (double[]){5, 5, -3}),
                      scalar(&f, by[0]),
                      scalar(&f, by[1]),
                      constant(&f, "f32", SHAPE(1), &by[4]),
                      scalar(&f, by[2]),
                      scalar(&f, by[3])};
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
  int operands[] = {constant(&f, "f64", SHAPE(1, 2), (double[]){0x1.fp1019, 1}),
                    constant(&f, "f64", SHAPE(2, 1), (double[]){1, 1}), scalar(&f, 5)};
  fixture_real(&f, "alpha", 0);
  int result = fixture_call_on(&f, "gemm", operands, NULL);
  fixture_hide(&f, result);
  fixture_judge(&f, NULL, false);
  assert_int_equal(fixture_canonical(&f, result, 0), oracle_encode(lp_f32, 5));
  fixture_free(&f);
}

/* ---- Speed ---- */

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
    trial t = {.hardware = machines, .blocks = {{1, 32}, {32, 16}}};
    fixture *f = &t.f;
    int x = fixture_random(f, seed % 3 ? fp8 : lp_f32, SHAPE(seed % 3 == 1 ? 2 : 16, 64), ORDINARY);
    fixture_integers(f, seed % 3 ? "x_block" : "block", SHAPE(1, 32));
    if (seed % 3) {
      fixture_integers(f, "y_block", SHAPE(32, 16));
      int operands[] = {x,
                        fixture_random(f, fp8, SHAPE(64, 32), ORDINARY),
                        fixture_random(f, lp_f32, SHAPE(f->tensors[x].shape[0], 2), POSITIVE),
                        fixture_random(f, lp_f32, SHAPE(2, 2), POSITIVE),
                        fixture_random(f, lp_f32, SHAPE(32), ORDINARY),
                        scalar(f, 0.3),
                        NONE};
      fixture_call_on(f, "scaled_matmul", operands, NULL);
    } else {
      fixture_call_on(f, "quantize", (int[]){x, NONE}, fp8);
    }
    run_last_node(&t);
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

#define SERIES(build, trials)                                                                      \
  {                                                                                                \
#build, right_kernels_pass_and_both_ways_agree, NULL, NULL, &(series) { build, trials }        \
  }

/* e4m3b11fnuz reaches down to 2^-10, but up to 30 only, so x * (1/scale) is NaN in it. */
static void a_narrow_reciprocal_may_overflow(void **state) {
  (void)state;
  fixture f = {0};
  int operands[] = {constant(&f, "e4m3b11fnuz", (shape){0}, &(double){0.25}), scalar(&f, 0x1p-6),
                    NONE};
  fixture_set(&f, fixture_call_on(&f, "quantize_static", operands, format_named("e4m3fn")), 0, NAN);
  assert_int_equal(fixture_judge_both_ways(&f, NULL).wrong, 1);
  assert_int_equal(fixture_judge_both_ways(&f, NARROW).undetermined, 1);
  fixture_free(&f);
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
  int operands[] = {scalar(&f, 3), scalar(&f, 0.5), NONE};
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
      SERIES(quantize, 600),
      SERIES(quantize_near_powers, 300),
      SERIES(given_scales, 600),
      SERIES(narrow_steps_in_own_formats, 600),
      SERIES(fused_round_trip, 300),
      SERIES(hidden_results, 900),
      SERIES(scaled_matmul, 400),
      SERIES(fused_product, 200),
      SERIES(gemm, 400),
      SERIES(integer_gemm, 100),
      cmocka_unit_test(scales_and_products_end_at_their_roundings),
      cmocka_unit_test(a_scale_may_round_though_the_largest_value_is_a_power_of_two),
      cmocka_unit_test(a_narrow_reciprocal_may_overflow),
      cmocka_unit_test(elements_have_two_values_only_near_a_tie),
      cmocka_unit_test(elements_follow_the_returned_scale),
      cmocka_unit_test(scaled_products_end_at_their_bound),
      cmocka_unit_test(alpha_0_hides_a_huge_product),
      cmocka_unit_test(ordinary_data_stays_on_the_fast_paths),
      cmocka_unit_test(other_scales_and_hidden_ones_stay_on_the_fast_paths),
      cmocka_unit_test(flushed_blocks_stay_on_the_fast_paths),
      cmocka_unit_test(many_blocks_agree_across_slabs),
      cmocka_unit_test(the_audit_catches_an_element_that_is_not_undetermined),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
