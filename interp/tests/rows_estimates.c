/* Each step of the rows' fast path holds its true result within its error, as MPFR finds that. */
#include "row_calls.h"
#include "rows/band.h"

#define EXACT(name)                                                                                \
  lp_exact name##_storage;                                                                         \
  mpfr_ptr name = lp_exact_init(&name##_storage, LP_EXACT_MAX_BITS)

/* Of a few bits, which make steps exact, or of all. */
static double random_double(int exponent) {
  const int bits = random_below(2) ? 52 : random_below(27);
  const double fraction = bits ? ldexp((double)(random_bits() >> (64 - bits)), -bits) : 0;
  return ldexp(random_below(2) ? 1 + fraction : -1 - fraction, exponent);
}

static double random_fringe(int exponent) {
  return random_below(2) ? 0 : random_double(exponent - random_below(random_below(2) ? 3 : 600));
}

/* `truth` is at either end of it. */
static lp_estimate random_estimate(bool wide, int exponent, bool is_positive, mpfr_ptr truth) {
  const double high = random_double(exponent),
               off = random_fringe(exponent - 40 - 70 * random_below(2));
  const lp_pair value =
      lp_pair_sum(is_positive ? fabs(high) : high, wide ? random_fringe(exponent - 54) : 0);
  mpfr_set_d(truth, value.high, MPFR_RNDN);
  mpfr_add_d(truth, truth, value.low, MPFR_RNDN);
  mpfr_add_d(truth, truth, off, MPFR_RNDN);
  return (lp_estimate){value, fabs(off) * (1 + 0x1p-20) + (off != 0) * 0x1p-1074};
}

/* Returns whether it is exact. One that has overflowed claims nothing. */
static bool check(const char *step, long seed, lp_estimate found, mpfr_srcptr truth, double room) {
  if (!(lp_estimate_reach(found) < INFINITY))
    return false;
  EXACT(distance);
  mpfr_sub_d(distance, truth, found.value.high, MPFR_RNDN);
  mpfr_sub_d(distance, distance, found.value.low, MPFR_RNDN);
  mpfr_abs(distance, distance, MPFR_RNDN);
  if (mpfr_cmp_d(distance, found.error + room) > 0)
    fail_msg("seed %ld: %s gives %a + %a within %a, but is off by %a", seed, step, found.value.high,
             found.value.low, found.error, mpfr_get_d(distance, MPFR_RNDU));
  return found.error == 0;
}

static void steps_hold_the_truth(void **state) {
  (void)state;
  EXACT(x);
  EXACT(y);
  EXACT(truth);
  long exact[4] = {0};
  for (long seed = 0; seed < row_trials(30000); seed++) {
    random_seed(seed);
    const bool wide = seed % 4;
    const int reach = wide && seed % 3 == 0 ? 1060 : 2, exponent = random_below(reach + 2) - reach;
    const lp_estimate a = random_estimate(wide, exponent, false, x);
    const lp_estimate b = random_estimate(
        wide, random_below(2) ? exponent : random_below(2 * reach) - reach, true, y);
    const double room = wide ? 0 : LP_NEGLIGIBLE;
    mpfr_add(truth, x, y, MPFR_RNDN);
    exact[0] += check("a sum", seed, lp_estimate_add(wide, a, b), truth, room);
    mpfr_mul(truth, x, y, MPFR_RNDN);
    exact[1] += check("a product", seed, lp_estimate_mul(wide, a, b), truth, room);
    mpfr_div(truth, x, y, MPFR_RNDN);
    exact[2] += check("a quotient", seed, lp_estimate_div(wide, a, b), truth, room);
    mpfr_sqrt(truth, y, MPFR_RNDN);
    exact[3] += check("a root", seed, lp_estimate_sqrt(wide, b), truth, room);
  }
  for (int i = 0; i < COUNT(exact); i++)
    assert_true(exact[i] > 10);
}

static void lifted_results_round_as_the_truth_does(void **state) {
  (void)state;
  EXACT(truth);
  long rounded = 0;
  for (long seed = 0; seed < row_trials(30000); seed++) {
    random_seed(seed);
    const lp_estimate lifted = random_estimate(true, -590 - random_below(100), false, truth);
    mpfr_div_d(truth, truth, lp_lift(true), MPFR_RNDN);
    check("unlifting", seed, lp_estimate_unlift(true, lifted), truth, 0);
    const lp_estimate result = lp_estimate_unlift_result(true, lifted);
    if (check("a result", seed, result, truth, 0x1p-1052) && result.value.low == 0) {
      assert_true(result.value.high == mpfr_get_d(truth, MPFR_RNDN));
      rounded++;
    }
  }
  assert_true(rounded > row_trials(20000));
}

static void exponentials_hold_the_truth(void **state) {
  (void)state;
  EXACT(z);
  lp_exact storage;
  mpfr_ptr truth = lp_exact_init(&storage, 512);
  for (long seed = 0; seed < row_trials(10000); seed++) {
    random_seed(seed);
    const bool wide = seed % 2;
    lp_estimate given = random_estimate(true, 10 - random_below(seed % 3 ? 4 : 120), true, z);
    lp_pairs argument;
    lp_pairs_put(true, &argument, 0, lp_pair_scale(given.value, -1));
    mpfr_set_d(z, argument.high[0], MPFR_RNDN);
    mpfr_add_d(z, z, argument.low[0], MPFR_RNDN);
    mpfr_exp(truth, z, MPFR_RNDN);
    mpfr_mul_d(truth, truth, lp_lift(wide), MPFR_RNDN);
    lp_estimates e;
    lp_row_exponentials(wide, 1, &argument, &e);
    check("exp", seed, lp_estimates_get(wide, &e, 0), truth, wide ? 0 : 0x1p-721);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(steps_hold_the_truth),
      cmocka_unit_test(lifted_results_round_as_the_truth_does),
      cmocka_unit_test(exponentials_hold_the_truth),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
