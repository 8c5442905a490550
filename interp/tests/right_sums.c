/* Right ways to sum products never fail under the profile that declares them, and each of them
 * fails somewhere without its departure. */
#include "fixture.h"

enum { MAX_DEPTH = 80, SIDE = 4 };

typedef enum order { FORWARD, BACKWARD, PAIRWISE, IN_LANES, ALIGNED_BLOCKS } order;

typedef struct unit {
  const char *name;
  const char *operands, *result, *accumulator;
  const char *departures; /* all that it needs */
  const char *too_few;    /* a profile, strict if NULL, under which it must then fail */
  order order;
  lp_round_mode mode;
  const char *products; /* the format that they are rounded to; NULL if they are fused */
  bool flushes, cuts_to_tf32;
  lp_round_mode tf32_mode;
  int block, aligned_bits; /* L and F of a tensor core */
} unit;

static const unit units[] = {
    {"forward with fma", "f32", "f32", "f32", .order = FORWARD},
    {"backward without fma", "f32", "f32", "f32", .order = BACKWARD, .products = "f32"},
    {"pairwise", "bf16", "bf16", "f32", .order = PAIRWISE, .products = "f32"},
    {"in lanes", "f16", "f16", "f32", .order = IN_LANES},
    {"fp8 into f16", "e4m3fn", "f16", "f32", .order = IN_LANES},
    {"into a format that overflows to NaN", "e4m3fn", "e4m3fn", "f32", .order = FORWARD},
    {"a wider accumulator", "f32", "f32", "f64", .order = BACKWARD},
    {"f64 without fma", "f64", "f64", "f64", .order = PAIRWISE, .products = "f64"},
    {"f64 in an f32 accumulator", "f64", "f64", "f32", "'accumulator': 'f32'", .order = FORWARD},
    {"an f16 accumulator", "f16", "f16", "f16", "'accumulator': 'f16'", .order = IN_LANES},
    {"a bf16 accumulator", "bf16", "f32", "bf16", "'accumulator': 'bf16'", .order = FORWARD},
    {"an 11-bit accumulator", "f32", "f32", "tf32", "'accumulator_bits': 11", .order = FORWARD},
    {"chopping", "f32", "f32", "f32", ANY, .mode = LP_TOWARD_ZERO, .products = "f32"},
    {"rounding down", "f32", "f32", "f32", ANY, .order = PAIRWISE, .mode = LP_DOWN},
    {"BFDOT", "bf16", "f32", "f32", ANY ", " FLUSH, FLUSH, .mode = LP_TO_ODD, .products = "f32",
     .flushes = true},
    {"AMX", "bf16", "f32", "f32", FLUSH, .order = IN_LANES, .flushes = true},
    {"MI200", "f16", "f32", "f32", FLUSH, .order = PAIRWISE, .products = "f32", .flushes = true},
    {"flushing in f32", "f32", "f32", "f32", FLUSH, .products = "f32", .flushes = true},
    {"flushing in f16", "f16", "f16", "f16", "'accumulator': 'f16', " FLUSH, "'accumulator': 'f16'",
     .products = "f16", .flushes = true},
    {"V100", "f16", "f32", "f32", ANY, NULL, ALIGNED_BLOCKS, .block = 4, .aligned_bits = 23},
    {"H100", "bf16", "f32", "f32", ANY, NULL, ALIGNED_BLOCKS, .block = 16, .aligned_bits = 25},
    {"H100 on fp8", "e4m3fn", "f32", "f32", ANY ", 'accumulator_bits': 14", ANY, ALIGNED_BLOCKS,
     .block = 32, .aligned_bits = 13},
    {"A100 on tf32", "f32", "f32", "f32", ANY ", " TF32, ANY, ALIGNED_BLOCKS, .cuts_to_tf32 = true,
     .tf32_mode = LP_TOWARD_ZERO, .block = 4, .aligned_bits = 24},
    {"tf32 to nearest", "f32", "f32", "f32", TF32, .cuts_to_tf32 = true,
     .tf32_mode = LP_NEAREST_AWAY},
    {"products in f16", "f16", "f16", "f32", NARROW, .products = "f16"},
    {"products in bf16", "bf16", "f32", "f32", NARROW, .order = PAIRWISE, .products = "bf16"},
    {"flushed products in f16", "f16", "f32", "f32", NARROW ", " FLUSH, FLUSH, .products = "f16",
     .flushes = true},
};

static double flush(const unit *of, const lp_format *format, double value) {
  return of->flushes && fabs(value) < lp_format_least_normal(format) ? copysign(0, value) : value;
}

static double step(const unit *of, const char *name, double a, double b, double c) {
  const lp_format *format = format_named(name);
  return flush(of, format, oracle_fma(format, of->mode, a, b, c));
}

static double add(const unit *of, double a, double b) { return step(of, of->accumulator, a, 1, b); }

static double add_in_turn(const unit *of, const double *x, const double *y, int first, int end,
                          int stride) {
  double sum = 0;
  for (int k = first; stride > 0 ? k < end : k > end; k += stride)
    sum = of->products ? add(of, step(of, of->products, x[k], y[k], 0), sum)
                       : step(of, of->accumulator, x[k], y[k], sum);
  return sum;
}

static double add_pairwise(const unit *of, const double *x, const double *y, int count) {
  int half = count / 2;
  if (count <= 1)
    return add_in_turn(of, x, y, 0, count, 1);
  return add(of, add_pairwise(of, x, y, half), add_pairwise(of, x + half, y + half, count - half));
}

static int exponent_field(const lp_format *format, double value) {
  return (int)lp_max(ilogb(value), lp_format_normal_exponent(format));
}

static double chop(double value, int exponent) {
  return ldexp(trunc(ldexp(value, -exponent)), exponent);
}

/* Khattak and Mikaitis's model of a tensor core. */
static double add_block(const unit *of, const double *x, const double *y, int count, double sum) {
  const lp_format *format = format_named(of->operands);
  double naive = sum;
  int top = sum != 0 && isfinite(sum) ? exponent_field(lp_f32, sum) : -300;
  for (int k = 0; k < count; k++) {
    naive += x[k] * y[k];
    if (x[k] * y[k] != 0 && isfinite(naive))
      top = (int)lp_max(top, exponent_field(format, x[k]) + exponent_field(format, y[k]));
  }
  if (!isfinite(naive))
    return naive;
  sum = chop(sum, top - of->aligned_bits);
  for (int k = 0; k < count; k++)
    sum += chop(x[k] * y[k], top - of->aligned_bits);
  sum = oracle_fma(lp_f32, LP_TOWARD_ZERO, sum, 1, 0);
  return sum == 0 ? 0 : chop(sum, ilogb(sum) - of->aligned_bits);
}

static double dot(const unit *of, const double *x, const double *y, int count) {
  double sum = 0;
  switch (of->order) {
  case FORWARD: return add_in_turn(of, x, y, 0, count, 1);
  case BACKWARD: return add_in_turn(of, x, y, count - 1, -1, -1);
  case PAIRWISE: return add_pairwise(of, x, y, count);
  case IN_LANES:
    for (int lane = 0; lane < 4; lane++)
      sum = add(of, sum, add_in_turn(of, x, y, lane, count, 4));
    return sum;
  default:
    for (int k = 0; k < count; k += of->block)
      sum = add_block(of, x + k, y + k, (int)lp_min(of->block, count - k), sum);
    return sum;
  }
}

static double load(const unit *of, const fixture *f, int tensor, int64_t index) {
  double value = flush(of, &f->tensors[tensor].format, fixture_value(f, tensor, index));
  return of->cuts_to_tf32 ? oracle_fma(lp_tf32, of->tf32_mode, value, 1, 0) : value;
}

/* A 1, then terms that each lie just under its last place: the worst case of a unit that does not
 * round to nearest. */
static void plant_small_terms(fixture *f, int x, int y, int depth) {
  for (int k = 0; k < depth; k++) {
    fixture_set(f, x, k, k ? 1.875 * 0x1p-12 : 1);
    fixture_set(f, y, k * SIDE, k ? 0x1p-12 : 1);
  }
}

static void multiply(const unit *of, fixture *f, flavour kind, int depth) {
  const lp_format *format = format_named(of->operands);
  int x = fixture_random(f, format, SHAPE(SIDE, depth), kind);
  int y = fixture_random(f, format, SHAPE(depth, SIDE), random_below(2) ? kind : POSITIVE);
  if (kind == POSITIVE)
    plant_small_terms(f, x, y, depth);
  int result = fixture_call(f, "matmul", x, y, format_named(of->result));
  for (int i = 0; i < SIDE * SIDE; i++) {
    double row[MAX_DEPTH] = {0}, column[MAX_DEPTH] = {0};
    for (int k = 0; k < depth; k++) {
      row[k] = load(of, f, x, i / SIDE * depth + k);
      column[k] = load(of, f, y, k * SIDE + i % SIDE);
    }
    fixture_set(f, result, i, flush(of, format_named(of->result), dot(of, row, column, depth)));
  }
}

static void check_unit(void **state) {
  static const int depths[] = {1, 1, 2, 2, 2, 3, 3, 4, 5, 9, 17, MAX_DEPTH};
  const unit *of = *state;
  int64_t judged = 0, undetermined = 0, wrong_without = 0;
  random_seed(10);
  for (int i = 0; i < 2 * FLAVOURS * COUNT(depths); i++) {
    fixture f = {0};
    multiply(of, &f, i % FLAVOURS, depths[i / FLAVOURS % COUNT(depths)]);
    lp_judgement judgement = fixture_judge_both_ways(&f, of->departures);
    if (judgement.wrong)
      fail_msg("trial %d: %s, but the result is %a; %s", i, judgement.examples[0].derivation.exact,
               oracle_decode(format_named(of->result), judgement.examples[0].code),
               judgement.examples[0].derivation.rule);
    judged += judgement.judged;
    undetermined += judgement.undetermined;
    wrong_without += fixture_judge(&f, of->too_few, false).wrong;
    fixture_free(&f);
  }
  assert_true(undetermined < judged / 5);
  assert_int_equal(wrong_without > 0, of->departures != NULL);
}

int main(void) {
  struct CMUnitTest tests[COUNT(units)];
  for (int i = 0; i < COUNT(units); i++)
    tests[i] = (struct CMUnitTest){units[i].name, check_unit, .initial_state = (void *)&units[i]};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
