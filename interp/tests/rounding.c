/* The rounding routine and the tile loops against the oracle, in every mode. */
#include "fixture.h"

#include "fast/tile.h"

#include <inttypes.h>

enum { ROUNDINGS = 12 };

static lp_rounding rounding_at(int index) { return (lp_rounding){index / 2, index % 2}; }

/* Codes of one format that wait to be rounded into another. */
typedef struct batch {
  const lp_format *source, *target;
  int count;
  uint64_t codes[LP_TILE];
} batch;

static void expect(const batch *of, int i, lp_rounding rounding, const char *path,
                   oracle_result expected, bool determined, uint64_t code) {
  if (determined != expected.is_determined || code != expected.code)
    fail_msg("%s: %s %" PRIx64 " into %s, %s%s, gives %" PRIx64 " (%d), not %" PRIx64 " (%d)", path,
             of->source->name, of->codes[i], of->target->name, lp_round_mode_names[rounding.mode],
             rounding.saturate ? ", saturating" : "", code, determined, expected.code,
             expected.is_determined);
}

static void round_tile(const batch *of, lp_rounding rounding, uint64_t *codes, uint64_t *marks) {
  double values[LP_TILE];
  uint64_t extended[LP_TILE];
  if (lp_format_is_float(of->source)) {
    lp_tile_decode(of->source, of->count, of->codes, values);
    lp_tile_round(of->target, rounding, of->count, values, codes, marks);
    return;
  }
  for (int i = 0; i < of->count; i++)
    extended[i] = of->codes[i];
  lp_tile_extend(of->source, of->count, extended);
  lp_tile_round_integers(of->target, rounding, of->source->has_sign, of->count, extended, codes,
                         marks);
}

static void check_batch(batch *of) {
  static oracle_place places[LP_TILE];
  static lp_number numbers[LP_TILE];
  MPFR_DECL_INIT(value, 64);
  for (int i = 0; i < of->count; i++) {
    oracle_value(value, of->source, of->codes[i]);
    places[i] = oracle_locate(of->target, value);
    numbers[i] = lp_format_decode(of->source, of->codes[i]);
  }
  bool is_between_integers = !lp_format_is_float(of->source) && !lp_format_is_float(of->target);
  for (int index = 0; index < ROUNDINGS; index++) {
    lp_rounding rounding = rounding_at(index);
    uint64_t codes[LP_TILE], marks[LP_TILE] = {0}, code;
    round_tile(of, rounding, codes, marks);
    for (int i = 0; i < of->count; i++) {
      oracle_result expected = oracle_pick(&places[i], rounding);
      bool determined = lp_format_round(of->target, numbers[i], rounding, &code);
      expect(of, i, rounding, "lp_format_round", expected, determined, code);
      if (is_between_integers && !expected.is_determined) {
        uint64_t wrapped = places[i].negative ? -places[i].below : places[i].below;
        expected = (oracle_result){true, wrapped & lp_format_mask(of->target)};
      }
      bool may_decline = of->source->bits == 64 && of->target == lp_f64 && places[i].is_inexact &&
                         rounding.mode != LP_NEAREST_EVEN;
      if (!(may_decline && marks[i] == LP_MARK_UNPROVEN))
        expect(of, i, rounding, "a tile", expected, marks[i] == 0, codes[i]);
    }
  }
  of->count = 0;
}

static void add(batch *to, uint64_t code) {
  to->codes[to->count++] = code;
  if (to->count == LP_TILE)
    check_batch(to);
}

static void every_code_up_to_16_bits_into_every_format(void **state) {
  (void)state;
  for (const lp_format *source = lp_formats; source->name[0]; source++)
    for (const lp_format *target = lp_formats; target->name[0] && source->bits <= 16; target++) {
      batch codes = {.source = source, .target = target};
      for (uint64_t code = 0; code >> source->bits == 0; code++)
        add(&codes, code);
      check_batch(&codes);
    }
}

/* Adds the source's nearest to a value, its two neighbours, and their negatives. */
static void add_around(batch *to, double value) {
  MPFR_DECL_INIT(exact, 53);
  for (int sign = -1; sign <= 1; sign += 2) {
    mpfr_set_d(exact, sign * value, MPFR_RNDN);
    uint64_t code = oracle_round(to->source, exact, (lp_rounding){.saturate = true}).code;
    for (int step = -1; step <= 1; step++)
      add(to, code_after(to->source, code, step));
  }
}

static void add_values_and_midpoints(batch *to) {
  const lp_format *target = to->target;
  const bool is_float = lp_format_is_float(target);
  const uint64_t last = lp_format_greatest(target) >> target->padding_bits;
  const bool is_whole = target->bits <= 16 && (to->source == lp_f64 || target->bits <= 8);
  const uint64_t count = is_whole ? last + 1 : 1000;
  for (uint64_t i = 0; i < count; i++) {
    uint64_t ends[] = {i / 4, last - i / 4, random_bits() % last, random_bits() % last};
    uint64_t code = (is_whole ? i : ends[i % 4]) << target->padding_bits;
    double value = lp_format_to_double(target, code);
    int binade = (int)lp_max(value ? ilogb(value) : INT32_MIN, lp_format_normal_exponent(target));
    add_around(to, value);
    add_around(to, value + (is_float ? ldexp(0.5, binade - target->fraction_bits) : 0.5));
  }
  add_around(to, lp_format_to_double(target, lp_format_greatest(target)) + 1);
}

static void midpoints_and_their_neighbours_from_wide_formats(void **state) {
  (void)state;
  random_seed(2);
  for (const lp_format *source = lp_formats; source->name[0]; source++)
    for (const lp_format *target = lp_formats; target->name[0] && source->bits > 16; target++) {
      batch codes = {.source = source, .target = target};
      add_values_and_midpoints(&codes);
      for (int i = 0; i < 3000; i++)
        add(&codes, random_code(source, i % FLAVOURS));
      /* Integers at and beside the midpoints that lie beyond f64's precision. */
      for (int i = 0; i < 1000 && !lp_format_is_float(source); i++) {
        uint64_t midpoint = (random_bits() | 1ULL << 63) >> (63 - target->fraction_bits - 1) | 1;
        midpoint <<= random_below(63 - target->fraction_bits);
        add(&codes, (midpoint + i % 3 - 1) & lp_format_mask(source));
      }
      check_batch(&codes);
    }
}

/* Sums reach the rounding routine with more bits than any code has. */
static void a_bit_far_below_a_midpoint_decides(void **state) {
  (void)state;
  random_seed(3);
  MPFR_DECL_INIT(exact, 2200);
  for (const lp_format *target = lp_formats; target->name[0]; target++)
    for (int i = 0; i < 2400 && lp_format_is_float(target); i++) {
      lp_rounding rounding = rounding_at(i % ROUNDINGS);
      uint64_t below = random_code(target, SPREAD), code, mark = 0;
      double high = oracle_decode(target, below);
      double half = (oracle_decode(target, code_after(target, below, 1)) - high) / 2;
      if (!isfinite(half))
        continue;
      double low = ldexp(half, -random_below(200)) * (random_below(3) - 1);
      high += random_below(2) ? half : 0;
      mpfr_set_d(exact, high, MPFR_RNDN);
      mpfr_add_d(exact, exact, low, MPFR_RNDN);
      oracle_result expected = oracle_round(target, exact, rounding);
      assert_int_equal(lp_exact_round(target, exact, rounding, &code), expected.is_determined);
      assert_int_equal(code, expected.code);
      lp_tile_round_pairs(target, rounding, 1, &high, &low, &code, &mark);
      assert_true(mark == LP_MARK_UNPROVEN ? target == lp_f64 && rounding.mode != LP_NEAREST_EVEN
                                           : code == expected.code);
    }
}

static void the_oracle_agrees_with_mpfr(void **state) {
  (void)state;
  static const mpfr_rnd_t modes[] = {[LP_NEAREST_EVEN] = MPFR_RNDN,
                                     [LP_TOWARD_ZERO] = MPFR_RNDZ,
                                     [LP_UP] = MPFR_RNDU,
                                     [LP_DOWN] = MPFR_RNDD};
  random_seed(4);
  MPFR_DECL_INIT(exact, 128);
  for (const lp_format *target = lp_formats; target->name[0]; target++)
    for (int i = 0; i < 4000 && lp_format_has_infinity(target); i++) {
      lp_round_mode mode = i % 4 ? i % 4 + 1 : LP_NEAREST_EVEN;
      oracle_value(exact, target, random_code(target, random_below(FLAVOURS)));
      mpfr_mul_d(exact, exact, (1 + random_below(12)) / 8.0, MPFR_RNDN);
      uint64_t code = oracle_round(target, exact, (lp_rounding){.mode = mode}).code;

      mpfr_t rounded;
      mpfr_init2(rounded, target->fraction_bits + 1);
      int ternary = mpfr_set(rounded, exact, modes[mode]);
      mpfr_set_emin(2 - target->bias - target->fraction_bits);
      mpfr_set_emax(target->bias + 1);
      mpfr_subnormalize(rounded, mpfr_check_range(rounded, ternary, modes[mode]), modes[mode]);
      mpfr_set_emin(MPFR_EMIN_DEFAULT);
      mpfr_set_emax(MPFR_EMAX_DEFAULT);
      assert_int_equal(code, oracle_encode(target, mpfr_get_d(rounded, MPFR_RNDN)));
      assert_true(mpfr_nan_p(exact) || mpfr_cmp_d(rounded, oracle_decode(target, code)) == 0);
      mpfr_clear(rounded);
    }
}

static void published_casts(void **state) {
  (void)state;
  static const struct {
    const char *format;
    double value;
    lp_rounding rounding;
    uint64_t code;
  } casts[] = {
      {"e4m3fn", 464, {0}, 0x7e},
      {"e4m3fn", 464.01, {0}, 0x7f},
      {"e4m3fn", -INFINITY, {.saturate = true}, 0xfe},
      {"e4m3fn", 1e9, {.mode = LP_TO_ODD}, 0x7e},
      {"e5m2", 61439, {0}, 0x7b},
      {"e5m2", 61440, {0}, 0x7c},
      {"e5m2", -1e9, {.mode = LP_UP}, 0xfb},
      {"e4m3fnuz", -1e-9, {0}, 0},
      {"e5m2fnuz", INFINITY, {0}, 0x80},
      {"e2m1", 100, {0}, 7},
      {"e8m0", 1.5, {0}, 128},
      {"e8m0", 3, {0}, 129},
      {"e8m0", 0x1p-140, {.mode = LP_DOWN}, 0},
  };
  for (int i = 0; i < COUNT(casts); i++) {
    uint64_t code;
    assert_true(lp_format_round_double(format_named(casts[i].format), casts[i].value,
                                       casts[i].rounding, &code));
    assert_int_equal(code, casts[i].code);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_oracle_agrees_with_mpfr),
      cmocka_unit_test(published_casts),
      cmocka_unit_test(every_code_up_to_16_bits_into_every_format),
      cmocka_unit_test(midpoints_and_their_neighbours_from_wide_formats),
      cmocka_unit_test(a_bit_far_below_a_midpoint_decides),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
