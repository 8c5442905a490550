/* The fast paths against the plain definitions, on awkward data, with results around the ends of
 * what is allowed. LPRUN_TEST_ROUNDS multiplies the number of trials, and an argument picks tests
 * by name. */
#include "fixture.h"

#include <stdlib.h>
#include <string.h>

static const char *const profiles[] = {
    NULL,
    NULL,
    ANY,
    "'accumulator': 'f16'",
    ANY ", 'accumulator_bits': 14",
    FLUSH,
    FLUSH ", 'formats': ['f32', 'bf16']",
    FLUSH ", 'accumulator': 'f16'",
    TF32,
    TF32 ", " ANY ", " FLUSH,
    NARROW,
    NARROW ", " FLUSH ", " TF32,
    NARROW ", " RECIPROCAL ", " ANY,
    RECIPROCAL,
    "'contraction': true",
    EXCESS ", " FLUSH,
    "'allowance_ulps': 100",
};

static const char *const binaries[] = {"add", "sub", "mul", "div"};

typedef struct trial {
  fixture f;
  const char *departures;
  const lp_format *format;
  flavour kind;
} trial;

static const lp_format *random_format(void) {
  static const char *const names[] = {"f64",  "f32",  "f32",    "f32",      "f16",  "f16", "bf16",
                                      "bf16", "tf32", "e4m3fn", "e5m2fnuz", "e2m1", "e8m0"};
  return random_below(5) ? format_named(RANDOM_OF(names)) : random_own_format();
}

static int operand(trial *t, const lp_format *format, shape dimensions) {
  flavour kind = random_below(4) ? t->kind : (flavour)random_below(FLAVOURS);
  return fixture_random(&t->f, format, dimensions, kind);
}

/* ---- Programs: each returns its last result ---- */

/* The call, or one of its gradients. Either way the reference derives the upstream shape. */
static int call_or_gradient(trial *t, const char *op, int x, int y, const lp_format *format) {
  fixture *f = &t->f;
  fixture_rounding(f, (lp_rounding){.saturate = strcmp(op, "clip") != 0 && random_below(4) == 0});
  int result = fixture_call(f, op, x, y, format);
  if (random_below(2))
    return result;
  f->unused_attribute = f->nodes[--f->program.node_count].first_attribute;
  f->buffers[result].flags = LP_BUFFER_READ;
  for (int64_t i = 0; i < fixture_count(f, result); i++)
    fixture_set_code(f, result, i, random_code(&f->tensors[result].format, t->kind));
  return fixture_gradient(f, op, x, y, result, y == NONE ? 0 : random_below(2));
}

static int reduce(trial *t, int x, int axis) {
  fixture_integers(&t->f, "axes", SHAPE(axis));
  return call_or_gradient(t, random_below(2) ? "sum" : "mean", x, NONE, NULL);
}

static int lanes_across_results(trial *t) {
  return reduce(t, operand(t, t->format, SHAPE(random_below(9), 70)), 0);
}

static int lanes_across_terms(trial *t) {
  return reduce(t, operand(t, t->format, SHAPE(3, 120 + random_below(500))), 1);
}

static int product(trial *t, int x, shape y) {
  const lp_format *format = random_below(2) ? t->format : random_format();
  return call_or_gradient(t, "matmul", x, operand(t, t->format, y), format);
}

static int small_product(trial *t) {
  int depth = random_below(8) ? 1 + random_below(6) : 150;
  return product(t, operand(t, t->format, SHAPE(2, 3, depth)), SHAPE(depth, 4));
}

static int gemm(trial *t) {
  int depth = random_below(2) ? 16 : 4;
  return product(t, operand(t, t->format, SHAPE(1 + random_below(2), 16, depth)), SHAPE(depth, 17));
}

static const lp_format *random_number_format(const trial *t) {
  static const char *const names[] = {"i64", "u64", "i32", "u16", "i8", "u4"};
  return random_below(3) ? t->format : format_named(RANDOM_OF(names));
}

/* Ragged strips, vectors, several patches of terms, and batches that share a tile or a factor. */
static int blocks(trial *t) {
  const int depth = random_below(4) ? 1 + random_below(20) : 129 + random_below(30);
  const int most = depth > 128 ? 4 : 19, batches = 1 + random_below(3);
  const int rows = 1 + random_below(most), columns = 1 + random_below(most);
  const lp_format *format = random_below(2) ? t->format : random_number_format(t);
  int x = operand(t, format, SHAPE(batches, rows, depth));
  shape y = SHAPE(random_below(2) ? batches : 1, depth, columns);
  if (lp_format_is_float(format))
    return product(t, x, y);
  fixture_rounding(&t->f, (lp_rounding){.saturate = random_below(2)});
  return fixture_call(&t->f, "matmul", x, operand(t, format, y), NULL);
}

static uint64_t random_wide_integer(const lp_format *format, int bits) {
  const uint64_t magnitude = random_bits() >> (64 - bits);
  return (format->has_sign && random_below(2) ? -magnitude : magnitude) & lp_format_mask(format);
}

/* Totals from well within the result's format to far beyond 2^64, some of which cancel. */
static int wide_integers(trial *t) {
  static const char *const names[] = {"i64", "u64", "i32", "u32", "i16"};
  fixture *f = &t->f;
  const lp_format *format = format_named(RANDOM_OF(names)), *to = format_named(RANDOM_OF(names));
  const int depth = random_below(4) ? 2 + random_below(8) : 130, side = depth > 128 ? 3 : 11;
  const int columns = random_below(4) ? side + random_below(8) : 1, kind = random_below(4);
  int x = operand(t, format, SHAPE(side, depth)), y = operand(t, format, SHAPE(depth, columns));
  const int bits = (int)lp_min(kind ? 28 + random_below(8) : 60 + random_below(5), format->bits);
  for (int i = 0, is_narrowed = random_below(4); is_narrowed && i < depth * (side + columns); i++)
    fixture_set_code(f, i < depth * side ? x : y, i < depth * side ? i : i - depth * side,
                     random_wide_integer(format, bits));
  for (int i = 0, cancels = random_below(3) == 0; cancels && i < lp_max(side, columns); i++) {
    const int row = i % side * depth, column = i % columns;
    fixture_set_code(f, x, row, lp_format_greatest(format));
    fixture_set_code(f, x, row + 1, -lp_format_greatest(format) & lp_format_mask(format));
    fixture_set_code(f, y, column, lp_format_greatest(format));
    fixture_set_code(f, y, columns + column, lp_format_greatest(format));
  }
  fixture_rounding(f, (lp_rounding){.saturate = random_below(4)});
  if (kind == 0) {
    fixture_integers(f, "axes", SHAPE(random_below(2)));
    return fixture_call(f, "sum", x, NONE, NULL);
  }
  if (kind > 1)
    return fixture_call(f, "matmul", x, y, to);
  fixture_real(f, "alpha", ldexp(random_below(7) - 3, random_below(2) * random_below(22)));
  fixture_real(f, "beta", random_below(7) - 3);
  return fixture_call_on(f, "gemm", (int[]){x, y, operand(t, to, SHAPE(columns))}, NULL);
}

static const char *const narrowing[] = {NARROW,
                                        NARROW,
                                        NARROW ", " ANY,
                                        NARROW ", " FLUSH,
                                        NARROW ", " TF32,
                                        NARROW ", " FLUSH ", " TF32 ", " ANY,
                                        NARROW ", 'accumulator': 'f16'"};

/* Blocks of products that may each be rounded. An f32 result shows all that this moves. */
static int narrowed_blocks(trial *t) {
  t->departures = RANDOM_OF(narrowing);
  const int depth = random_below(8) ? 3 + random_below(4) : 131, side = depth > 128 ? 3 : 10;
  int x = operand(t, t->format, SHAPE(side, depth));
  int y = operand(t, t->format, SHAPE(depth, side + random_below(side)));
  return call_or_gradient(t, "matmul", x, y, random_below(2) ? lp_f32 : NULL);
}

/* The totals of each sign lie on either side of the accumulator's largest value. */
static int overflowing(trial *t) {
  static const char *const departures[] = {
      NULL, NULL, ANY, FLUSH, NARROW, "'accumulator': 'f16'", (ANY ", 'accumulator': 'f16'")};
  fixture *f = &t->f;
  t->departures = RANDOM_OF(departures);
  t->format = format_named(random_below(2) ? "f32" : "bf16");
  const int depth = random_below(12) ? 2 + random_below(8) : 260, side = depth > 128 ? 3 : 9;
  const bool is_half = t->departures && strstr(t->departures, "f16");
  const double scale = ldexp(1.0 / depth, (is_half ? 16 : 128) + random_below(4));
  int x = fixture_random(f, t->format, SHAPE(side, depth), random_below(4) ? ORDINARY : POSITIVE);
  for (int i = 0; i < side * depth; i++)
    fixture_set(f, x, i, fmax(fmin(fixture_value(f, x, i) * scale, 0x1.fp127), -0x1.fp127));
  if (random_below(4) == 0)
    return reduce(t, x, 1);
  int y = fixture_random(f, t->format, SHAPE(depth, side), random_below(4) ? ORDINARY : NON_FINITE);
  if (random_below(4))
    return fixture_call(f, "matmul", x, y, random_below(2) ? lp_f64 : random_format());
  fixture_real(f, "alpha", 0.75);
  for (int i = 0, shift = random_below(6); i < side * depth; i++)
    fixture_set(f, x, i, ldexp(fixture_value(f, x, i), -shift));
  return fixture_call_on(f, "gemm", (int[]){x, y, operand(t, t->format, SHAPE(side))}, NULL);
}

/* Infinities and NaNs, beside finite terms that may overflow f64; and sums that underflow it. */
static int extreme_doubles(trial *t) {
  fixture *f = &t->f;
  t->format = lp_f64;
  const int depth = random_below(6) ? 4 + random_below(8) : 140, side = depth > 128 ? 3 : 9;
  int x = fixture_random(f, lp_f64, SHAPE(side, depth), random_below(3) ? NON_FINITE : SUBNORMAL);
  if (random_below(3) == 0)
    return reduce(t, x, 1);
  int y = fixture_random(f, lp_f64, SHAPE(depth, side), random_below(3) ? ORDINARY : NEAR_OVERFLOW);
  if (random_below(2))
    return fixture_call(f, "matmul", x, y, NULL);
  fixture_real(f, "alpha", random_below(3) ? -1.5 : random_below(2) * 0x1p1022);
  fixture_real(f, "beta", 3);
  int c = fixture_random(f, lp_f64, SHAPE(side), random_below(2) ? NON_FINITE : NEAR_OVERFLOW);
  return fixture_call_on(f, "gemm", (int[]){x, y, c}, NULL);
}

/* All terms but a few cancel in pairs. */
static int cancelling(trial *t) {
  fixture *f = &t->f;
  const int pairs = 2 + random_below(12), depth = 2 * pairs + random_below(3), side = 6;
  int x = operand(t, t->format, SHAPE(side, depth)), y = operand(t, t->format, SHAPE(depth, side));
  for (int line = 0; line < side; line++)
    for (int term = 0, last = depth - 1; term < pairs; term++, last--) {
      uint64_t code = fixture_code(f, x, line * depth + term);
      fixture_set_code(f, x, line * depth + last, code ^ lp_format_sign_bit(t->format));
      fixture_set_code(f, y, last * side + line, fixture_code(f, y, term * side + line));
    }
  if (random_below(3) == 0)
    return reduce(t, x, 1);
  if (random_below(2))
    return fixture_call(f, "matmul", x, y, random_below(2) ? t->format : random_format());
  fixture_real(f, "alpha", random_below(8) ? 0.375 * (random_below(7) - 3) : 0x1p-100);
  fixture_real(f, "beta", random_below(3) - 1);
  return fixture_call_on(f, "gemm", (int[]){x, y, operand(t, t->format, SHAPE(side))}, NULL);
}

static int broadcast(trial *t) {
  int x = operand(t, t->format, SHAPE(1 + random_below(5), 40));
  int y = operand(t, t->format, random_below(2) ? SHAPE(40) : SHAPE(1, 1));
  return call_or_gradient(t, binaries[random_below(2) ? 3 : random_below(3)], x, y, NULL);
}

/* Operands around a power of two each, so that some step lies near an end of a format's range. */
static int far_quotients(trial *t) {
  fixture *f = &t->f;
  const lp_format *strict = t->format->bits == 64 ? lp_f64 : lp_f32;
  const int end = -lp_format_normal_exponent(random_below(2) ? strict : t->format);
  const int rows = 1 + random_below(3);
  int operands[3];
  for (int i = 0; i < 3; i++) {
    const int reach = random_below(2) ? 0 : end / (1 + random_below(4)) - random_below(4);
    const double scale = ldexp(1, random_below(2) ? reach : -reach);
    operands[i] = fixture_random(f, t->format, i == 1 ? SHAPE(24) : SHAPE(rows, 24),
                                 random_below(3) ? ORDINARY : WHOLE);
    for (int64_t at = 0; at < fixture_count(f, operands[i]); at++) {
      uint64_t code;
      lp_format_round_double(t->format, fixture_value(f, operands[i], at) * scale,
                             (lp_rounding){.saturate = true}, &code);
      fixture_set_code(f, operands[i], at, code);
    }
  }
  return fixture_gradient(f, "div", operands[0], operands[1], operands[2], random_below(2));
}

static int clip(trial *t, int x) {
  static const double bounds[] = {-INFINITY, -1, 0, 0, 2, 2};
  int first = random_below(COUNT(bounds) - 1);
  fixture_real(&t->f, "min", bounds[first]);
  if (random_below(2))
    fixture_real(&t->f, "max", bounds[first + 1]);
  return call_or_gradient(t, "clip", x, NONE, NULL);
}

static int kinks(trial *t) { return clip(t, operand(t, t->format, SHAPE(100))); }

/* Every step keeps the shape, so that any can follow any other. */
static int chain_step(trial *t, int x) {
  fixture *f = &t->f;
  const lp_format *format = &f->tensors[x].format;
  switch (random_below(8)) {
  case 0: return fixture_call(f, "cast", x, NONE, random_format());
  case 1: return clip(t, x);
  case 2: return fixture_call(f, "matmul", x, operand(t, format, SHAPE(4, 4)), NULL);
  case 3: return call_or_gradient(t, RANDOM_OF(binaries), x, x, NULL);
  case 4: return fixture_call(f, "div", operand(t, format, SHAPE(4)), x, NULL);
  default: {
    int y = operand(t, format, SHAPE(12, 4));
    return fixture_call(f, RANDOM_OF(binaries), x, y, NULL);
  }
  }
}

static int fused(trial *t) {
  t->kind = random_below(3) ? t->kind : WHOLE;
  int last = operand(t, t->format, SHAPE(12, 4));
  if (random_below(4) == 0)
    last = fixture_hide(&t->f, reduce(t, operand(t, t->format, SHAPE(4, 12, 4)), 0));
  for (int steps = 1 + random_below(2); steps > 0; steps--)
    last = fixture_hide(&t->f, chain_step(t, last));
  return random_below(4) ? chain_step(t, last) : reduce(t, last, 1);
}

static int activate(trial *t, int x, bool may_differentiate) {
  static const char *const names[] = {"exp",     "log",  "rsqrt", "tanh", "erf",
                                      "sigmoid", "silu", "gelu",  "gelu", "relu"};
  const char *op = RANDOM_OF(names);
  if (strcmp(op, "gelu") == 0 && random_below(2))
    fixture_text(&t->f, "approximate", "tanh");
  if (!may_differentiate || random_below(2))
    return fixture_call(&t->f, op, x, NONE, NULL);
  return fixture_gradient(&t->f, op, x, NONE, operand(t, t->format, SHAPE(40)), 0);
}

static int activation(trial *t) { return activate(t, operand(t, t->format, SHAPE(40)), true); }

/* Each keeps x's shape and format, with operands of this shape beside it. */
static int select_or_combine(trial *t, int x, shape beside) {
  static const char *const tests[] = {"eq", "ne", "lt", "le", "gt", "ge"};
  fixture *f = &t->f;
  const lp_format *format = &f->tensors[x].format;
  int y = operand(t, format, beside);
  switch (random_below(5)) {
  case 0: return fixture_call(f, random_below(2) ? "minimum" : "maximum", x, y, NULL);
  case 1: return fixture_call(f, lp_format_is_float(format) ? "sqrt" : "abs", x, NONE, NULL);
  case 2: return fixture_call(f, "abs", x, NONE, NULL);
  case 3: return fixture_call_on(f, "fma", (int[]){x, y, operand(t, format, beside)}, NULL);
  default: {
    int condition = fixture_hide(f, fixture_call(f, RANDOM_OF(tests), x, y, NULL));
    return fixture_call_on(f, "where", (int[]){condition, y, x}, NULL);
  }
  }
}

static int selection(trial *t) {
  return select_or_combine(t, operand(t, random_number_format(t), SHAPE(3, 30)), SHAPE(30));
}

static int maximum(trial *t, int x, int axis) {
  fixture_integers(&t->f, "axes", SHAPE(axis));
  return fixture_call(&t->f, random_below(2) ? "max" : "argmax", x, NONE, NULL);
}

static int maxima(trial *t) {
  int x = operand(t, random_number_format(t), SHAPE(1 + random_below(20), 1 + random_below(700)));
  return maximum(t, x, random_below(2));
}

static int stochastic(trial *t) {
  const lp_format *to = random_format();
  int x = operand(t, t->format, SHAPE(60));
  int random = fixture_random(&t->f, format_named("u32"), SHAPE(60), SPREAD);
  fixture_integers(&t->f, "random_bits", SHAPE(1 + random_below(32)));
  fixture_rounding(&t->f, (lp_rounding){.saturate = random_below(2)});
  return fixture_call(&t->f, "stochastic_cast", x, random, to->has_zero ? to : lp_f32);
}

static int fused_epilogue(trial *t) {
  fixture *f = &t->f;
  int last = operand(t, t->format, SHAPE(6, 4));
  for (int step = 0; step < 3; step++) {
    int x = step ? fixture_hide(f, last) : last, choice = random_below(3);
    last = choice == 0 ? activate(t, x, false)
           : choice == 1
               ? select_or_combine(t, x, SHAPE(4))
               : fixture_call(f, RANDOM_OF(binaries), x, operand(t, t->format, SHAPE(4)), NULL);
  }
  return random_below(4) ? last : maximum(t, fixture_hide(f, last), 1);
}

static const char *const loosening[] = {FLUSH,
                                        RECIPROCAL,
                                        EXCESS,
                                        EXCESS,
                                        EXCESS ", " FLUSH,
                                        EXCESS ", " RECIPROCAL,
                                        NARROW ", " FLUSH ", " RECIPROCAL,
                                        "'contraction': true, 'operators': ['mul']"};

/* One to four pointwise nodes, the first of which may be broadcast. */
static int open_chain(trial *t) {
  static const char *const results[] = {"f64", "f32", "bf16", "e4m3fn", "i8", "bool"};
  fixture *f = &t->f;
  t->departures = RANDOM_OF(loosening);
  t->format = random_below(5) ? t->format : lp_f64;
  t->kind = random_below(2) ? t->kind : (flavour)random_below(TINY + 1);
  int last = operand(t, t->format, random_below(4) ? SHAPE(2, 16) : SHAPE(2, 1));
  for (int step = 0, steps = 1 + random_below(3); step < steps; step++) {
    const int x = step ? fixture_hide(f, last) : last;
    const int y = random_below(8) ? operand(t, t->format, SHAPE(16)) : x;
    switch (random_below(8)) {
    case 0: last = activate(t, x, false); break;
    case 1: last = fixture_call(f, random_below(2) ? "minimum" : "maximum", x, y, NULL); break;
    case 2: last = fixture_call_on(f, "fma", (int[]){y, x, x}, NULL); break;
    case 3: last = fixture_call(f, RANDOM_OF(binaries), y, x, NULL); break;
    default:
      last = fixture_call(f, step % 2 ? binaries[random_below(2)] : binaries[2 + random_below(2)],
                          x, y, NULL);
    }
  }
  if (random_below(6))
    return last;
  fixture_rounding(f, (lp_rounding){random_below(LP_TO_ODD + 1), random_below(2)});
  return fixture_call(f, "cast", fixture_hide(f, last), NONE, format_named(RANDOM_OF(results)));
}

static int wide_activation(trial *t) {
  t->format = lp_f64;
  return activation(t);
}

/* Results that underflow, overflow or lie near ties, for small or large arguments. */
static int extreme_activation(trial *t) {
  static const flavour kinds[] = {SUBNORMAL, SUBNORMAL, WHOLE, SPARSE, SPREAD, NEAR_OVERFLOW};
  static const double reaches[] = {1, 1, 1, 0x1p-70, 0x1p-36, 0x1p-20, 14, 21, 27, 38, 370, 730};
  fixture *f = &t->f;
  t->format = random_below(2) ? t->format : lp_f64;
  t->kind = RANDOM_OF(kinds);
  const double reach = RANDOM_OF(reaches);
  int x = operand(t, t->format, SHAPE(40));
  for (int i = 0; i < 40 && reach != 1; i++) {
    const double value = reach * (0.95 + 0.1 * (double)random_bits() * 0x1p-64);
    uint64_t code;
    lp_format_round_double(t->format, i % 2 ? value : -value, (lp_rounding){0}, &code);
    fixture_set_code(f, x, i, code);
  }
  return activate(t, x, true);
}

/* ---- Results to judge ---- */

/* A code at an end of an allowed range, or just inside or outside it. */
static void compare(int (*build)(trial *), int trials) {
  const char *rounds = getenv("LPRUN_TEST_ROUNDS");
  int64_t judged = 0, wrong = 0, undetermined = 0;
  for (long seed = 0; seed < trials * (rounds ? strtol(rounds, NULL, 10) : 1); seed++) {
    random_seed(seed * 1000 + trials);
    trial t = {.f.scatters = seed % 3 == 0, .departures = profiles[seed % COUNT(profiles)]};
    t.format = random_format();
    t.kind = random_below(FLAVOURS);
    int result = build(&t);

    /* With no result to dispute them, the fast paths' values stand unaided. What is canonical
     * under one profile is so under all, and right. */
    t.f.buffers[result].flags = 0;
    fixture_judge(&t.f, RANDOM_OF(profiles), false);
    t.f.buffers[result].flags = LP_BUFFER_WRITTEN;
    fixture_adopt_canonical(&t.f, result);
    lp_judgement judgement = fixture_judge_both_ways(&t.f, t.departures);
    assert_true(judgement.is_canonical);
    assert_int_equal(judgement.wrong, 0);

    fixture_perturb(&t.f, t.departures, result);
    judgement = fixture_judge_both_ways(&t.f, t.departures);
    judged += judgement.judged;
    wrong += judgement.wrong;
    undetermined += judgement.undetermined;
    fixture_free(&t.f);
  }
  assert_true(wrong > judged / 10 && judged - wrong - undetermined > judged / 10);
}

#define COMPARISON(build, trials)                                                                  \
  {                                                                                                \
#build, run_comparison, NULL, NULL, &(comparison) { build, trials }                            \
  }

typedef struct comparison {
  int (*build)(trial *);
  int trials;
} comparison;

static void run_comparison(void **state) {
  const comparison *which = *state;
  compare(which->build, which->trials);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      COMPARISON(lanes_across_results, 900),
      COMPARISON(lanes_across_terms, 250),
      COMPARISON(small_product, 800),
      COMPARISON(gemm, 200),
      COMPARISON(blocks, 250),
      COMPARISON(wide_integers, 300),
      COMPARISON(narrowed_blocks, 200),
      COMPARISON(overflowing, 300),
      COMPARISON(extreme_doubles, 150),
      COMPARISON(cancelling, 500),
      COMPARISON(broadcast, 1200),
      COMPARISON(far_quotients, 1500),
      COMPARISON(kinks, 500),
      COMPARISON(fused, 1600),
      COMPARISON(activation, 500),
      COMPARISON(selection, 400),
      COMPARISON(maxima, 100),
      COMPARISON(stochastic, 200),
      COMPARISON(fused_epilogue, 400),
      COMPARISON(open_chain, 1500),
      COMPARISON(wide_activation, 150),
      COMPARISON(extreme_activation, 400),
  };
  if (argc > 1)
    cmocka_set_test_filter(argv[1]);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
