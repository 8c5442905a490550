/* The table of formats against their published facts, and decoding against the oracle. */
#include "fixture.h"

#include "fast/tile.h"

enum { NO_NAN = 0 };

static const struct facts {
  const char *name;
  int bits, exponent_bits, fraction_bits, bias;
  double largest, least_positive;
  bool has_infinity, has_negative_zero;
  uint64_t nan;
  int64_t nan_count; /* of codes, in formats up to 16 bits */
} floats[] = {
    {"f64", 64, 11, 52, 1023, 0x1.fffffffffffffp1023, 0x1p-1074, true, true, 0x7ffULL << 52 | 1, 0},
    {"f32", 32, 8, 23, 127, 0x1.fffffep127, 0x1p-149, true, true, 0x7f800001, 0},
    {"tf32", 32, 8, 10, 127, 0x1.ffcp127, 0x1p-136, true, true, 0x7f802000, 0},
    {"bf16", 16, 8, 7, 127, 0x1.fep127, 0x1p-133, true, true, 0x7f81, 254},
    {"f16", 16, 5, 10, 15, 65504, 0x1p-24, true, true, 0x7c01, 2046},
    {"e5m2", 8, 5, 2, 15, 57344, 0x1p-16, true, true, 0x7d, 6},
    {"e4m3", 8, 4, 3, 7, 240, 0x1p-9, true, true, 0x79, 14},
    {"e3m4", 8, 3, 4, 3, 15.5, 0x1p-6, true, true, 0x71, 30},
    {"e4m3fn", 8, 4, 3, 7, 448, 0x1p-9, false, true, 0xff, 2},
    {"e4m3fnuz", 8, 4, 3, 8, 240, 0x1p-10, false, false, 0x80, 1},
    {"e5m2fnuz", 8, 5, 2, 16, 57344, 0x1p-17, false, false, 0x80, 1},
    {"e4m3b11fnuz", 8, 4, 3, 11, 30, 0x1p-13, false, false, 0x80, 1},
    {"e2m3", 6, 2, 3, 1, 7.5, 0x1p-3, false, true, NO_NAN, 0},
    {"e3m2", 6, 3, 2, 3, 28, 0x1p-4, false, true, NO_NAN, 0},
    {"e2m1", 4, 2, 1, 1, 6, 0.5, false, true, NO_NAN, 0},
    {"e8m0", 8, 8, 0, 127, 0x1p127, 0x1p-127, false, false, 0xff, 1},
};

static bool is_identical(double a, double b) {
  return isnan(a) ? isnan(b) : lp_to_bits(a) == lp_to_bits(b);
}

static void floats_have_their_published_limits(void **state) {
  (void)state;
  for (const struct facts *fact = floats; fact < floats + COUNT(floats); fact++) {
    const lp_format *format = format_named(fact->name);
    assert_int_equal(format->bits, fact->bits);
    assert_int_equal(format->exponent_bits, fact->exponent_bits);
    assert_int_equal(format->fraction_bits, fact->fraction_bits);
    assert_int_equal(format->bias, fact->bias);
    assert_true(lp_format_largest(format) == fact->largest);
    assert_true(lp_format_least_step(format) == fact->least_positive);
    assert_int_equal(isinf(lp_format_to_double(format, lp_format_overflow(format, false))) != 0,
                     fact->has_infinity);
    assert_int_equal(is_identical(lp_format_to_double(format, 1ULL << (fact->bits - 1)), -0.0),
                     fact->has_negative_zero);
    assert_int_equal(lp_format_has_nan(format), fact->nan != NO_NAN);
    assert_true(fact->nan == NO_NAN || (isnan(lp_format_to_double(format, fact->nan)) &&
                                        isnan(oracle_decode(format, lp_format_nan(format)))));
    int64_t nan_count = 0;
    for (uint64_t code = 0; fact->bits <= 16 && code >> fact->bits == 0; code++)
      nan_count += lp_format_decode(format, code).class == LP_NAN;
    assert_int_equal(nan_count, fact->nan_count);
  }
}

static void the_other_formats_are_the_integers_and_bool(void **state) {
  (void)state;
  int count = COUNT(floats) + 1;
  assert_int_equal(format_named("bool")->kind, LP_BOOL);
  for (int bits = 4; bits <= 64; bits *= 2)
    for (int is_signed = 0; is_signed < 2; is_signed++, count++) {
      char name[16];
      snprintf(name, sizeof name, "%c%d", is_signed ? 'i' : 'u', bits);
      const lp_format *format = format_named(name);
      assert_int_equal(format->kind, is_signed ? LP_SIGNED : LP_UNSIGNED);
      assert_int_equal(lp_format_greatest(format), UINT64_MAX >> (64 - bits + is_signed));
      assert_true(lp_format_to_double(format, lp_format_least(format)) ==
                  (is_signed ? -ldexp(1, bits - 1) : 0));
    }
  assert_string_equal(lp_formats[count].name, "");
}

static void check_code(const lp_format *format, uint64_t code) {
  double expected = oracle_decode(format, code), from_tile;
  lp_tile_decode(format, 1, &code, &from_tile);
  assert_true(is_identical(expected, lp_format_to_double(format, code)));
  assert_true(is_identical(expected, from_tile));
  uint64_t unified = code;
  lp_tile_unify_nans(format, 1, &unified);
  assert_int_equal(unified, isnan(expected) ? lp_format_nan(format) : code);
  if (!isfinite(expected) || expected == lp_format_largest(format))
    return;
  uint64_t next = lp_format_from_ordinal(format, lp_format_ordinal(format, code) + 1);
  double above = oracle_decode(format, next);
  assert_true(above > expected || (above == 0 && signbit(expected) && !signbit(above)));
  assert_int_equal(lp_format_ordinal(format, next), lp_format_ordinal(format, code) + 1);
}

static void codes_decode_as_defined_and_ordinals_ascend(void **state) {
  (void)state;
  random_seed(1);
  for (int i = 0; i < COUNT(floats); i++) {
    const lp_format *format = format_named(floats[i].name);
    int low_bits = (int)lp_max(format->bits - 16, 0);
    for (uint64_t top = 0; top >> (format->bits - low_bits) == 0; top++) {
      check_code(format, top << low_bits);
      if (low_bits)
        check_code(format, top << low_bits | random_bits() >> (64 - low_bits));
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(floats_have_their_published_limits),
      cmocka_unit_test(the_other_formats_are_the_integers_and_bool),
      cmocka_unit_test(codes_decode_as_defined_and_ordinals_ascend),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
