/* The screen clears just the results that the usual path finds canonical and determined. */
#include "fast/screen.h"
#include "fixture.h"

#include <string.h>

enum { LENGTH = 1024, GROUP = 32 };

/* Returns how many groups of elements it cleared, or -1 if it does not serve the last node. */
static int compare(fixture *f, int result) {
  const lp_format *format = &f->tensors[result].format;
  f->buffers[result].flags = 0;
  fixture_judge(f, NULL, false);
  fixture_adopt_canonical(f, result);
  lp_plan plan;
  lp_plan_build(&plan, &f->program, f->nodes, 0, NULL, NULL);
  lp_screen screen;
  int cleared = lp_screen_open(&screen, &plan, true) ? 0 : -1;
  for (int first = 0; cleared >= 0 && first < LENGTH; first += GROUP) {
    bool is_determined = true;
    for (int i = first; i < first + GROUP; i++) {
      lp_allowed allowed = {.has_canonical = true};
      if (fixture_code(f, result, i) == 0)
        lp_plain_element(&plan, i, &allowed, NULL);
      is_determined &= allowed.has_canonical;
      if (isnan(fixture_value(f, result, i)) && format->specials != LP_SPECIALS_FNUZ)
        fixture_set_code(f, result, i, lp_format_mask(format));
    }
    const bool is_cleared = lp_screen_clears(&screen, first, GROUP);
    /* A table leaves out what only the plain definition can prove, and f64 leaves out NaN. */
    if (is_cleared != is_determined && (is_cleared || !(screen.table || format->bits == 64)))
      fail_msg("%s of %s into %s, at %d", f->nodes->op, f->tensors->format.name, format->name,
               first);
    for (int i = first; is_cleared && i < first + GROUP; i++)
      assert_int_equal(fixture_code(f, result, i), fixture_canonical(f, result, i));
    cleared += is_cleared;

    const int place = first + random_below(GROUP);
    const uint64_t code = fixture_canonical(f, result, place) ^ 1ULL << random_below(format->bits);
    fixture_set_code(f, result, place, code);
    if (!lp_format_is_float(format) || !isnan(oracle_decode(format, code)))
      assert_false(lp_screen_clears(&screen, first, GROUP));
  }
  lp_screen_close(&screen);
  fixture_free(f);
  return cleared;
}

/* Values of `to`, its ties, and their neighbours. */
static void approach_ties(fixture *f, int x, const lp_format *to, flavour kind) {
  const lp_format *from = &f->tensors[x].format;
  for (int i = 0; i < LENGTH; i++) {
    const uint64_t code = random_code(to, kind);
    const double value = lp_format_to_double(to, code);
    const double next = lp_format_to_double(to, code_after(to, code, 1));
    uint64_t near;
    lp_format_round_double(from, random_below(4) ? (value + next) / 2 : value, (lp_rounding){0},
                           &near);
    fixture_set_code(f, x, i, code_after(from, near, random_below(3) - 1));
  }
}

static void casts(void **state) {
  (void)state;
  int served = 0, turn = 0;
  for (const lp_format *from = lp_formats; from->name[0]; from++)
    for (const lp_format *to = lp_formats; to->name[0] && lp_format_is_float(from); to++)
      for (int i = 0; i < (from == lp_f32 ? 4 * FLAVOURS : 2); i++) {
        random_seed(++turn);
        fixture f = {.scatters = turn % 5 == 0};
        const flavour kind = random_below(FLAVOURS);
        int x = fixture_random(&f, from, SHAPE(LENGTH), kind);
        if (i & 2)
          approach_ties(&f, x, to, kind);
        if (i & 1)
          fixture_integers(&f, "saturate", SHAPE(1));
        served += compare(&f, fixture_call(&f, "cast", x, NONE, to)) > 0;
      }
  assert_true(served > 1000);
}

static void arithmetic(void **state) {
  (void)state;
  static const char *const operators[] = {"add", "sub", "mul", "div", "neg", "abs", "sqrt", "fma"};
  int served = 0, served_in_f64 = 0, turn = 0;
  for (const lp_format *format = lp_formats; format->name[0]; format++)
    for (int i = 0; lp_format_is_float(format) && i < COUNT(operators) * FLAVOURS; i++) {
      random_seed(++turn);
      fixture f = {0};
      int operands[LP_MAX_OPERANDS];
      for (int j = 0; j < LP_MAX_FACTORS; j++)
        operands[j] = fixture_random(&f, format, SHAPE(LENGTH),
                                     j && random_below(2) ? ORDINARY : (flavour)(i % FLAVOURS));
      fixture_rounding(&f, (lp_rounding){.saturate = random_below(2)});
      *(format == lp_f64 ? &served_in_f64 : &served) +=
          compare(&f, fixture_call_on(&f, operators[i / FLAVOURS], operands, NULL)) > 0;
    }
  assert_true(served > 800 && served_in_f64 > 20);
}

static void own_formats(void **state) {
  (void)state;
  static const char *const operators[] = {"cast", "cast", "cast", "add", "mul", "div", "sqrt"};
  int served = 0;
  for (int turn = 0; turn < 1400; turn++) {
    random_seed(turn);
    const char *op = operators[turn % COUNT(operators)];
    const bool is_cast = strcmp(op, "cast") == 0;
    const lp_format *to = random_own_format();
    const lp_format *from = !is_cast ? to : random_below(2) ? lp_f32 : random_own_format();
    const flavour kind = random_below(FLAVOURS);
    fixture f = {0};
    const int operands[LP_MAX_OPERANDS] = {fixture_random(&f, from, SHAPE(LENGTH), kind),
                                           fixture_random(&f, from, SHAPE(LENGTH), SPREAD)};
    if (is_cast)
      approach_ties(&f, operands[0], to, kind);
    fixture_rounding(&f, (lp_rounding){.saturate = random_below(2)});
    served += compare(&f, fixture_call_on(&f, op, operands, to)) > 0;
  }
  assert_true(served > 200);
}

/* In f32 this product rounds to 2^-136 + 2^-137, which is a tie in tf32. */
static void a_subnormal_product_rounds_once(void **state) {
  (void)state;
  fixture f = {0};
  int x = fixture_tensor(&f, lp_tf32, SHAPE(1)), y = fixture_tensor(&f, lp_tf32, SHAPE(1));
  int result = fixture_call(&f, "mul", x, y, NULL);
  fixture_set(&f, x, 0, 1705 * 0x1p-78);
  fixture_set(&f, y, 0, 1845 * 0x1p-79);
  fixture_set(&f, result, 0, 0x1p-135);
  assert_int_equal(fixture_judge_both_ways(&f, NULL).wrong, 1);
  fixture_free(&f);
}

static void a_nan_that_f64_passes_on_becomes_canonical(void **state) {
  (void)state;
  fixture f = {0};
  int x = fixture_tensor(&f, lp_f64, SHAPE(1)), result = fixture_call(&f, "abs", x, NONE, NULL);
  fixture_set_code(&f, x, 0, INT64_MAX);
  fixture_set_code(&f, result, 0, INT64_MAX);
  assert_int_equal(fixture_judge(&f, NULL, false).wrong, 0);
  assert_int_equal(fixture_canonical(&f, result, 0), lp_format_nan(lp_f64));
  fixture_free(&f);
}

static void tables(void **state) {
  (void)state;
  static const char *const operators[] = {"gelu", "log", "relu", "cast"};
  static const char *const formats[] = {"bf16", "e4m3fn", "e2m3", "e2m1"};
  for (int i = 0; i < COUNT(operators) * COUNT(formats); i++) {
    random_seed(i);
    const lp_format *format = format_named(formats[i % COUNT(formats)]);
    const bool is_cast = strcmp(operators[i / COUNT(formats)], "cast") == 0;
    fixture f = {0};
    int x = fixture_random(&f, format, SHAPE(LENGTH), i % 3 ? POSITIVE : NON_FINITE);
    /* Its rows are all the same, and make it long enough for a table. */
    f.tensors[x].rank = 2;
    memcpy(f.tensors[x].shape, (int64_t[]){format->bits > 8 ? 256 : 2, LENGTH},
           2 * sizeof(int64_t));
    memcpy(f.tensors[x].strides, (int64_t[]){0, 1}, 2 * sizeof(int64_t));
    fixture_rounding(&f, (lp_rounding){.mode = is_cast ? LP_UP : LP_NEAREST_EVEN});
    int result = fixture_call(&f, operators[i / COUNT(formats)], x, NONE,
                              is_cast ? format_named("e5m2") : NULL);
    assert_true(compare(&f, result) >= (i % 3 ? LENGTH / GROUP / 8 : 0));
  }
}

/* Each result is near an end of what is allowed, and is looked at alone. */
static void functions_into_f32(void **state) {
  (void)state;
  static const char *const operators[] = {"exp", "log",     "rsqrt", "tanh",
                                          "erf", "sigmoid", "silu",  "gelu"};
  enum { SAMPLES = 64 };
  int found[LP_OTHER_VALUES + 1] = {0};
  for (int turn = 0; turn < COUNT(operators) * FLAVOURS; turn++) {
    random_seed(turn);
    fixture f = {0};
    int x = fixture_random(&f, lp_f32, SHAPE(SAMPLES), turn % FLAVOURS);
    int result = fixture_call(&f, operators[turn / FLAVOURS], x, NONE, NULL);
    fixture_judge(&f, NULL, false);
    fixture_perturb(&f, NULL, result);
    lp_plan plan;
    lp_plan_build(&plan, &f.program, f.nodes, 0, NULL, NULL);
    lp_screen screen;
    assert_true(lp_screen_open(&screen, &plan, false));
    for (int i = 0; i < SAMPLES; i++) {
      const uint64_t code = fixture_code(&f, result, i);
      const double value = fixture_value(&f, result, i);
      const lp_clearance clearance = lp_screen_clears(&screen, i, 1);
      found[clearance]++;
      lp_allowed allowed = {.canonical = code};
      if (clearance != LP_NOT_CLEARED) {
        lp_plain_element(&plan, i, &allowed, NULL);
        assert_true(!allowed.is_undetermined && lp_allowed_holds(&allowed, code));
        assert_int_equal(clearance == LP_CANONICAL, code == allowed.canonical);
        assert_int_equal(clearance == LP_OTHER_VALUES, value != fixture_value(&f, result, i));
      }
      assert_int_equal(fixture_code(&f, result, i), allowed.canonical);
    }
    lp_screen_close(&screen);
    fixture_free(&f);
  }
  assert_true(found[LP_CANONICAL] > 300 && found[LP_OTHER_ZEROS] && found[LP_OTHER_VALUES] > 300);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(casts),
      cmocka_unit_test(arithmetic),
      cmocka_unit_test(own_formats),
      cmocka_unit_test(a_subnormal_product_rounds_once),
      cmocka_unit_test(a_nan_that_f64_passes_on_becomes_canonical),
      cmocka_unit_test(tables),
      cmocka_unit_test(functions_into_f32),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
