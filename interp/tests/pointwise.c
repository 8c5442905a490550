/* Pointwise operators against the oracle: its results pass, and their neighbours do not. */
#include "fixture.h"

typedef int operation(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

static int negate(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t mode) {
  (void)y;
  return mpfr_neg(result, x, mode);
}

static const struct arithmetic {
  const char *name;
  operation *apply;
} operations[] = {
    {"add", mpfr_add}, {"sub", mpfr_sub}, {"mul", mpfr_mul}, {"div", mpfr_div}, {"neg", negate},
};

static oracle_result round_result(const lp_format *source, const lp_format *target,
                                  mpfr_srcptr exact, lp_rounding rounding) {
  if (lp_format_is_float(source) || lp_format_is_float(target) || target->kind == LP_BOOL)
    return oracle_round(target, exact, rounding);
  mpz_t whole;
  mpz_init(whole);
  mpfr_get_z(whole, exact, MPFR_RNDZ);
  oracle_result result = {true, oracle_fit(target, whole, rounding.saturate)};
  mpz_clear(whole);
  return result;
}

static oracle_result compute(operation *apply, const lp_format *format, uint64_t x_code,
                             uint64_t y_code, bool saturate) {
  MPFR_DECL_INIT(x, 64);
  MPFR_DECL_INIT(y, 64);
  MPFR_DECL_INIT(wide, 2200);
  MPFR_DECL_INIT(narrow, 320);
  mpfr_ptr exact = format == lp_f64 ? wide : narrow;
  oracle_value(x, format, x_code);
  oracle_value(y, format, y_code);
  apply(exact, x, y, MPFR_RNDN);
  if (!lp_format_is_float(format) && apply == mpfr_div &&
      !oracle_round(format, exact, (lp_rounding){.mode = LP_TOWARD_ZERO}).is_determined)
    return (oracle_result){0};
  return round_result(format, format, exact, (lp_rounding){.saturate = saturate});
}

/* The result holds the oracle's codes. */
static void check_verdicts(fixture *f, int result, int64_t undetermined) {
  const lp_format *format = &f->tensors[result].format;
  const int64_t count = fixture_count(f, result);
  lp_judgement judgement = fixture_judge_both_ways(f, NULL);
  assert_int_equal(judgement.judged, count);
  assert_int_equal(judgement.undetermined, undetermined);
  assert_int_equal(judgement.wrong, 0);
  assert_memory_equal(f->canonical[result], f->buffers[result].data, f->buffers[result].size);

  for (int64_t i = 0; i < count; i++) {
    uint64_t code = fixture_code(f, result, i);
    uint64_t other = code_after(format, code, i % 2 ? 1 : -1);
    fixture_set_code(f, result, i, other != code ? other : 1ULL << (format->bits - 3));
  }
  assert_int_equal(fixture_judge(f, NULL, false).wrong, count - undetermined);
}

static void check_all_pairs(const struct arithmetic *op, const lp_format *format, bool saturate) {
  fixture f = {.scatters = saturate};
  const bool is_whole = format->bits <= 8, is_unary = op->apply == negate;
  const int rows = is_whole ? 1 << format->bits : 80, columns = is_unary ? 1 : rows;
  int x = fixture_tensor(&f, format, SHAPE(rows, 1)), y = fixture_tensor(&f, format, SHAPE(rows));
  for (int i = 0; i < rows; i++)
    for (int operand = x; operand <= y; operand++)
      fixture_set_code(&f, operand, i, is_whole ? (uint64_t)i : random_code(format, i % FLAVOURS));
  fixture_rounding(&f, (lp_rounding){.saturate = saturate});
  int result = fixture_call(&f, op->name, x, is_unary ? NONE : y, NULL);

  int64_t undetermined = 0;
  for (int i = 0; i < rows * columns; i++) {
    oracle_result expected = compute(op->apply, format, fixture_code(&f, x, i / columns),
                                     fixture_code(&f, y, i % columns), saturate);
    undetermined += !expected.is_determined;
    fixture_set_code(&f, result, i, expected.code);
  }
  check_verdicts(&f, result, undetermined);
  fixture_free(&f);
}

static void arithmetic_on_all_pairs_of_small_formats_and_samples_of_wide_ones(void **state) {
  (void)state;
  random_seed(5);
  for (const lp_format *format = lp_formats; format->name[0]; format++)
    for (int i = 0; i < 2 * COUNT(operations) && format->kind != LP_BOOL; i++)
      check_all_pairs(&operations[i / 2], format, i % 2);
}

static void check_cast(const lp_format *source, const lp_format *target, bool is_gradient) {
  fixture f = {.scatters = true};
  lp_rounding rounding = {0};
  int x = fixture_tensor(&f, source, SHAPE(3, 2, 35));
  if (!is_gradient) {
    rounding.mode = random_below(LP_TO_ODD + 1);
    rounding.saturate = random_below(2);
  }
  /* A gradient ignores the attributes of its call. */
  fixture_rounding(&f, is_gradient ? (lp_rounding){LP_UP, true} : rounding);
  if (rounding.mode == LP_NEAREST_EVEN && !lp_format_is_float(target))
    rounding.mode = LP_TOWARD_ZERO;
  int result =
      is_gradient
          ? fixture_gradient(&f, "cast", fixture_tensor(&f, target, SHAPE(3, 2, 35)), NONE, x, 0)
          : fixture_call(&f, "cast", x, NONE, target);
  int64_t undetermined = 0;
  MPFR_DECL_INIT(exact, 64);
  for (int64_t i = 0; i < fixture_count(&f, x); i++) {
    oracle_result expected;
    do { /* the zeros of a gradient have no sign to get wrong */
      fixture_set_code(&f, x, i, random_code(source, random_below(FLAVOURS)));
      oracle_value(exact, source, fixture_code(&f, x, i));
      expected = round_result(source, target, exact, rounding);
    } while (is_gradient && oracle_decode(target, expected.code) == 0);
    undetermined += !expected.is_determined;
    fixture_set_code(&f, result, i, expected.code);
  }
  check_verdicts(&f, result, undetermined);
  fixture_free(&f);
}

static void casts_between_all_formats_and_their_gradients(void **state) {
  (void)state;
  random_seed(6);
  for (const lp_format *source = lp_formats; source->name[0]; source++)
    for (const lp_format *target = lp_formats; target->name[0]; target++) {
      check_cast(source, target, false);
      if (lp_format_is_float(source) && lp_format_is_float(target))
        check_cast(source, target, true);
    }
}

static void clip_keeps_what_lies_between_its_bounds(void **state) {
  (void)state;
  random_seed(7);
  MPFR_DECL_INIT(value, 64);
  for (const lp_format *format = lp_formats; format->name[0]; format++) {
    if (format->kind == LP_BOOL)
      continue;
    fixture f = {.scatters = true};
    int x = fixture_tensor(&f, format, SHAPE(7, 100));
    if (lp_format_is_float(format)) {
      fixture_real(&f, "min", 1 + ldexp(1, -2 - format->fraction_bits));
      fixture_real(&f, "max", 4);
    } else {
      fixture_integers(&f, "min", SHAPE(1));
      fixture_integers(&f, "max", SHAPE(4));
    }
    int result = fixture_call(&f, "clip", x, NONE, NULL);
    for (int64_t i = 0; i < fixture_count(&f, x); i++) {
      fixture_set_code(&f, x, i, random_code(format, i % FLAVOURS));
      oracle_value(value, format, fixture_code(&f, x, i));
      double near = mpfr_get_d(value, MPFR_RNDN);
      fixture_set(&f, result, i, near < 1 ? 1 : near > 4 ? 4 : near);
    }
    check_verdicts(&f, result, 0);
    fixture_free(&f);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(arithmetic_on_all_pairs_of_small_formats_and_samples_of_wide_ones),
      cmocka_unit_test(casts_between_all_formats_and_their_gradients),
      cmocka_unit_test(clip_keeps_what_lies_between_its_bounds),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
