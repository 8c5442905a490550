/* Random trials of quantization and of scaled products: right kernels pass, and the fast paths
 * agree with the plain definitions. LPRUN_TEST_ROUNDS multiplies the number of trials. */
#include "scaling_kernels.h"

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

#define SERIES(build, trials)                                                                      \
  {                                                                                                \
#build, right_kernels_pass_and_both_ways_agree, NULL, NULL, &(series) { build, trials }        \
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
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
