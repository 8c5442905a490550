/* Sums, products and gradients against GMP's rationals, with this file's own indexing and its own
 * reading of rules 1 to 4 of docs/verdicts.md. */
#include "fixture.h"

#include <stdlib.h>
#include <string.h>

enum { X, Y, G, VALUE = G, NO_GRAIN = 1 << 20 };

/* Axes have letters, as in einsum; a 1 is an axis of length 1. */
static const struct call {
  const char *op, *axes[3]; /* of x, y and the result */
  const char *attribute;
  shape values;
  bool keeps;
} calls[] = {
    {"sum", {"abc", NULL, ""}, .keeps = false},
    {"sum", {"abc", NULL, "b"}, "axes", {2, {0, -1}}, false},
    {"sum", {"abc", NULL, "a1c"}, "axes", {1, {1}}, true},
    {"sum", {"ab", NULL, "ab"}, "axes", {0}, false},
    {"mean", {"ab", NULL, "a"}, "axes", {1, {-1}}, false},
    {"mean", {"abc", NULL, "11c"}, "axes", {2, {1, 0}}, true},
    {"matmul", {"mk", "kn", "mn"}, .keeps = false},
    {"matmul", {"a1mk", "bkn", "abmn"}, .keeps = false},
    {"matmul", {"amk", "kn", "amn"}, .keeps = false},
    {"matmul", {"k", "akn", "an"}, .keeps = false},
    {"matmul", {"amk", "k", "am"}, .keeps = false},
    {"matmul", {"k", "k", ""}, .keeps = false},
    {"bmm", {"amk", "akn", "amn"}, .keeps = false},
    {"neg", {"ab", NULL, "ab"}, .keeps = false},
    {"add", {"a1c", "b1", "abc"}, .keeps = false},
    {"sub", {"", "ab", "ab"}, .keeps = false},
    {"sub", {"abc", "a", "abc"}, "align", {1, {0}}, false},
    {"mul", {"abck", "bc", "abck"}, "align", {1, {1}}, false},
    {"mul", {"b", "abc", "abc"}, "align", {1, {1}}, false},
    {"div", {"a1", "b", "ab"}, .keeps = false},
    {"div", {"ab", "ab", "ab"}, .keeps = false},
};

static const struct accumulator {
  const char *departures;
  int bits, least_step; /* 0 for those of the strict format */
  bool is_any;
} accumulators[] = {
    {NULL, 0, 0, false},
    {NULL, 0, 0, false},
    {ANY, 0, 0, true},
    {"'accumulator': 'bf16'", 8, -133, false},
    {"'accumulator': 'f32', 'accumulator_bits': 14, " ANY, 14, -139, true},
};

typedef struct element {
  mpq_t sum, totals[2]; /* of the positive and of the negative terms' magnitudes */
  int64_t count;
  long grains[2];
} element;

typedef struct trial {
  fixture f;
  const struct call *call;
  const struct accumulator *accumulator;
  int target; /* X or Y for a gradient, or VALUE */
  int tensors[3], result;
  int64_t lengths[128], at[128]; /* by letter */
  element *elements;
} trial;

static bool is(const trial *t, const char *op) { return strcmp(t->call->op, op) == 0; }
static bool is_product(const trial *t) { return is(t, "matmul") || is(t, "bmm"); }

static shape shape_of(const trial *t, int role) {
  shape dimensions = {0};
  for (const char *axis = t->call->axes[role]; *axis; axis++)
    dimensions.lengths[dimensions.rank++] = t->lengths[(int)*axis];
  return dimensions;
}

static int64_t index_in(const trial *t, int role) {
  int64_t index = 0;
  for (const char *axis = t->call->axes[role]; *axis; axis++)
    index = index * t->lengths[(int)*axis] + t->at[(int)*axis];
  return index;
}

/* ---- Terms ---- */

static void scale(mpq_ptr value, long exponent) {
  (exponent < 0 ? mpq_div_2exp : mpq_mul_2exp)(value, value, labs(exponent));
}

static void read_factor(const trial *t, int role, mpq_ptr value, mpq_ptr weight, long *grain) {
  const lp_format *format = &t->f.tensors[t->tensors[role]].format;
  MPFR_DECL_INIT(exact, 64);
  oracle_value(exact, format, fixture_code(&t->f, t->tensors[role], index_in(t, role)));
  mpfr_get_q(value, exact);
  mpq_abs(weight, value);
  if (mpfr_zero_p(exact))
    return;
  *grain =
      lp_min(*grain, (long)mpz_scan1(mpq_numref(value), 0) - (long)mpz_scan1(mpq_denref(value), 0));
  if (t->accumulator->is_any && !is(t, "div") && mpq_get_d(weight) < ldexp(1, 1 - format->bias))
    mpq_set_d(weight, ldexp(1, 1 - format->bias));
}

static void add_term(trial *t) {
  element *to = &t->elements[index_in(t, t->target)];
  int roles[2] = {t->target == VALUE ? X : G, NONE};
  if (is_product(t) || is(t, "mul") || (is(t, "div") && t->target == Y))
    roles[1] = t->target == Y ? X : Y;
  bool is_negated = is(t, "neg") || (t->target == Y && (is(t, "sub") || is(t, "div")));

  mpq_t term, weight, factor, factor_weight;
  mpq_inits(term, weight, factor, factor_weight, NULL);
  read_factor(t, roles[0], term, weight, &to->grains[0]);
  if (roles[1] == NONE) {
    to->grains[1] = 0;
  } else {
    read_factor(t, roles[1], factor, factor_weight, &to->grains[1]);
    mpq_mul(term, term, factor);
    mpq_mul(weight, weight, factor_weight);
  }
  for (int power = 0; is(t, "div") && power <= t->target; power++) {
    read_factor(t, Y, factor, factor_weight, &to->grains[1]);
    mpq_div(term, term, factor);
    mpq_div(weight, weight, factor_weight);
  }
  if (is_negated)
    mpq_neg(term, term);
  mpq_add(to->sum, to->sum, term);
  mpq_add(to->totals[mpq_sgn(term) < 0], to->totals[mpq_sgn(term) < 0], weight);
  to->count++;
  mpq_clears(term, weight, factor, factor_weight, NULL);
}

static bool has_axis(const trial *t, int role, char letter) {
  return t->call->axes[role] && strchr(t->call->axes[role], letter);
}

static void add_terms(trial *t, const char *letters) {
  if (!*letters) {
    add_term(t);
    return;
  }
  int letter = (int)*letters;
  int64_t length = has_axis(t, X, *letters) || has_axis(t, Y, *letters) ? t->lengths[letter] : 1;
  for (t->at[letter] = 0; t->at[letter] < length; t->at[letter]++)
    add_terms(t, letters + 1);
}

/* ---- The rule ---- */

/* Adds ((1 + 2^unit)^roundings - 1) * magnitude to a bound. */
static void grow(mpq_ptr bound, mpq_srcptr magnitude, int unit, int64_t roundings) {
  mpq_t part;
  mpq_init(part);
  mpz_ui_pow_ui(mpq_numref(part), (1UL << -unit) + 1, roundings);
  scale(part, unit * roundings);
  mpq_mul(part, part, magnitude);
  mpq_sub(part, part, magnitude);
  mpq_add(bound, bound, part);
  mpq_clear(part);
}

static int strict_bits(const trial *t) {
  bool reads_f64 = t->f.tensors[t->tensors[X]].format.bits == 64 ||
                   (t->target != VALUE && t->f.tensors[t->tensors[G]].format.bits == 64);
  return reads_f64 ? 53 : 24;
}

static int accumulator_bits(const trial *t) {
  return t->accumulator->bits ? t->accumulator->bits : strict_bits(t);
}

static int unit_of(const trial *t) { return 2 * t->accumulator->is_any - accumulator_bits(t); }

static void find_bound(const trial *t, const element *of, mpq_ptr bound) {
  int least_step = t->accumulator->bits   ? t->accumulator->least_step
                   : strict_bits(t) == 53 ? -1074
                                          : -149;
  long grain = of->grains[0] + of->grains[1];
  mpq_t total, part;
  mpq_inits(total, part, NULL);
  mpq_add(total, of->totals[0], of->totals[1]);
  mpq_set_ui(part, 1, 1);
  scale(part, mpq_sgn(total) ? grain + accumulator_bits(t) : 0);
  bool is_exact =
      grain >= least_step && mpq_cmp(of->totals[0], part) < 0 && mpq_cmp(of->totals[1], part) < 0;
  if (is(t, "div")) {
    grow(bound, total, -strict_bits(t), 4);
    mpq_add(total, total, bound);
    is_exact = of->count == 1;
  }
  if (!is_exact && mpq_sgn(total)) {
    grow(bound, total, unit_of(t), of->count);
    mpq_set_ui(part, of->count, 1);
    scale(part, least_step);
    mpq_add(bound, bound, part);
  }
  mpq_clears(total, part, NULL);
}

static int64_t divisor_of(const trial *t) {
  int64_t divisor = 1;
  for (const char *axis = t->call->axes[X]; is(t, "mean") && *axis; axis++)
    divisor *= has_axis(t, VALUE, *axis) ? 1 : t->lengths[(int)*axis];
  return divisor;
}

/* The least, the canonical and the greatest result. */
static void find_codes(const trial *t, element *of, const lp_format *format, uint64_t *codes) {
  int64_t divisor = divisor_of(t);
  if (divisor == 0 || !lp_format_is_float(format)) {
    bool saturates =
        t->f.program.attribute_count && strcmp(t->f.attributes[0].name, "saturate") == 0;
    codes[0] = codes[1] = codes[2] =
        divisor ? oracle_fit(format, mpq_numref(of->sum), saturates) : lp_format_nan(format);
    return;
  }
  mpq_t bound, part;
  mpq_inits(bound, part, NULL);
  find_bound(t, of, bound);
  mpq_set_ui(part, divisor, 1);
  mpq_div(bound, bound, part);
  mpq_div(of->sum, of->sum, part);
  int64_t odd_part = divisor / (divisor & -divisor);
  mpq_abs(part, of->sum);
  mpq_add(part, part, bound);
  grow(bound, part, unit_of(t), odd_part == 1 ? 0 : odd_part >> accumulator_bits(t) ? 3 : 2);
  mpq_sub(part, of->sum, bound);
  for (int i = 0; i < 3; i++) {
    codes[i] = oracle_round_rational(format, part);
    mpq_add(part, part, bound);
  }
  mpq_clears(bound, part, NULL);
}

/* ---- Trials ---- */

/* Data that neither overflows, nor underflows in a division: rule 5 has its own tests. */
static flavour choose_flavour(const trial *t) {
  static const flavour for_sums[] = {ORDINARY, POSITIVE, WHOLE,    WIDE_WHOLE,
                                     SPARSE,   TINY,     SUBNORMAL};
  if (is(t, "div"))
    return random_below(2) ? ORDINARY : POSITIVE;
  return for_sums[random_below(is(t, "mean") ? 4 : COUNT(for_sums))];
}

static void build(trial *t, const lp_format *format, const lp_format *result_format) {
  fixture *f = &t->f;
  static const int64_t lengths[] = {1, 2, 2, 3, 3, 4, 5, 7};
  for (const char *letter = "abcmkn"; *letter; letter++)
    t->lengths[(int)*letter] = random_below(30) ? RANDOM_OF(lengths) : 0;
  t->lengths['1'] = 1;
  if (random_below(4) == 0 && !has_axis(t, Y, 'b'))
    t->lengths['k'] = t->lengths['b'] = 60 + random_below(50);
  else if (random_below(3) == 0 && !has_axis(t, X, 'a'))
    t->lengths['m'] = t->lengths['k'] = t->lengths['n'] = 16 + random_below(3);

  flavour kind = choose_flavour(t);
  f->scatters = random_below(2);
  for (int role = X; role <= G; role++)
    t->tensors[role] = t->call->axes[role] ? fixture_random(f, role == G ? result_format : format,
                                                            shape_of(t, role), kind)
                                           : NONE;
  fixture_rounding(f, (lp_rounding){.saturate = !lp_format_is_float(format) && random_below(2)});
  if (t->call->attribute)
    fixture_integers(f, t->call->attribute, t->call->values);
  if (t->call->keeps)
    fixture_integers(f, "keepdims", SHAPE(1));
  const int *of = t->tensors;
  t->result = t->target == VALUE ? fixture_call(f, t->call->op, of[X], of[Y], result_format)
                                 : fixture_gradient(f, t->call->op, of[X], of[Y], of[G], t->target);
  shape expected = shape_of(t, t->target);
  assert_int_equal(f->tensors[t->result].rank, expected.rank);
  assert_memory_equal(f->tensors[t->result].shape, expected.lengths, sizeof expected.lengths);
}

/* The next other value, where there is one. */
static uint64_t step_beyond(const lp_format *format, uint64_t code, int direction) {
  uint64_t next = code_after(format, code, direction);
  bool is_other_zero = lp_format_is_float(format) && oracle_decode(format, code) == 0 &&
                       oracle_decode(format, next) == 0;
  return is_other_zero ? code_after(format, next, direction) : next;
}

static void check(trial *t, uint64_t (*codes)[3]) {
  fixture *f = &t->f;
  const lp_format *format = &f->tensors[t->result].format;
  const int64_t count = fixture_count(f, t->result);
  for (int place = 0; place < 4; place++) {
    int direction = place % 2 ? 1 : -1;
    int64_t beyond = 0;
    for (int64_t i = 0; i < count; i++) {
      uint64_t end = codes[i][1 + direction];
      uint64_t code = place < 2 ? end : step_beyond(format, end, direction);
      beyond += code != end;
      fixture_set_code(f, t->result, i, code);
    }
    lp_judgement judgement = fixture_judge_both_ways(f, t->accumulator->departures);
    assert_int_equal(judgement.undetermined, 0);
    assert_int_equal(judgement.wrong, beyond);
  }
  for (int64_t i = 0; i < count; i++)
    assert_int_equal(fixture_canonical(f, t->result, i), codes[i][1]);
}

static void run(trial *t, const lp_format *format, const lp_format *result_format) {
  build(t, format, result_format);
  int64_t count = fixture_count(&t->f, t->result);
  t->elements = calloc(count + 1, sizeof *t->elements);
  uint64_t(*codes)[3] = calloc(count + 1, sizeof *codes);
  for (element *each = t->elements; each < t->elements + count; each++) {
    mpq_inits(each->sum, each->totals[0], each->totals[1], NULL);
    each->grains[0] = each->grains[1] = NO_GRAIN;
  }
  add_terms(t, "abcmkn");
  for (int64_t i = 0; i < count; i++) {
    element *each = &t->elements[i];
    find_codes(t, each, &t->f.tensors[t->result].format, codes[i]);
    mpq_clears(each->sum, each->totals[0], each->totals[1], NULL);
  }
  check(t, codes);
  free(codes);
  free(t->elements);
  fixture_free(&t->f);
}

static void float_sums_allow_their_range_and_no_more(void **state) {
  (void)state;
  static const char *const formats[] = {"f64", "f32", "f32", "bf16", "f16", "tf32", "e5m2"};
  random_seed(8);
  for (int i = 0; i < 150 * COUNT(calls); i++) {
    trial t = {.call = &calls[i % COUNT(calls)]};
    t.accumulator = &RANDOM_OF(accumulators);
    bool has_sums = is_product(&t) || is(&t, "sum") || is(&t, "mean");
    t.target = has_sums && random_below(2) ? VALUE : t.call->axes[Y] ? random_below(2) : X;
    const lp_format *format = format_named(RANDOM_OF(formats));
    run(&t, format, is_product(&t) && random_below(2) ? format_named(RANDOM_OF(formats)) : format);
  }
}

static void integer_sums_wrap_or_saturate(void **state) {
  (void)state;
  static const char *const formats[] = {"i4", "u4", "i8", "u8", "i16", "i32", "u32", "i64", "u64"};
  random_seed(9);
  for (int i = 0; i < 50 * COUNT(calls); i++) {
    trial t = {.call = &calls[i % COUNT(calls)], .accumulator = accumulators, .target = VALUE};
    const lp_format *format = format_named(RANDOM_OF(formats));
    if (is_product(&t) || is(&t, "sum"))
      run(&t, format, is_product(&t) ? format_named(RANDOM_OF(formats)) : format);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(float_sums_allow_their_range_and_no_more),
      cmocka_unit_test(integer_sums_wrap_or_saturate),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
