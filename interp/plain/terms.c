/* Adds up an element's terms exactly, with the bounds that steps and departures put on each. */
#include "terms.h"

typedef struct adder {
  const lp_plan *plan;
  lp_totals *totals;
  lp_exact factors[LP_MAX_FACTORS], term, low, high, scratch;
  lp_exact scales[LP_MAX_FACTORS]; /* 1 but in a scaled_matmul */
  int64_t grains[LP_MAX_FACTORS];
  lp_exact growth;     /* of a quotient's roundings */
  lp_exact exact_high; /* with totals->exact, encloses a sum of quotients */
} adder;

static const lp_format *factor_format(const lp_plan *plan, int factor) {
  return plan->factors[factor].by_result.format;
}

static int span_of(const lp_format *format) {
  return lp_format_is_float(format) ? (1 << format->exponent_bits) + format->fraction_bits
                                    : format->bits;
}

/* Enough for the exact sum of 2^64 products of any finite values. */
static mpfr_prec_t precision_for(const lp_plan *plan) {
  mpfr_prec_t bits = 128; /* with room for alpha */
  for (int i = 0; i < plan->formula->factor_count; i++)
    bits += span_of(factor_format(plan, i)) +
            (plan->scaling.has_scales ? span_of(&plan->tensors[LP_SCALES + i]->format) : 0);
  bits = lp_min(lp_max(bits, LP_WORKING_BITS), LP_EXACT_MAX_BITS);
  return plan->formula->denominator_power ? 2 * LP_WORKING_BITS : bits;
}

static void add_bounds(adder *sum, mpfr_srcptr low, mpfr_srcptr high) {
  lp_totals *totals = sum->totals;
  mpfr_add(totals->low.value, totals->low.value, low, MPFR_RNDD);
  mpfr_add(totals->high.value, totals->high.value, high, MPFR_RNDU);
}

static void add_magnitude(adder *sum, bool negative, mpfr_srcptr value) {
  mpfr_ptr total = sum->totals->signs[negative].value;
  (mpfr_signbit(value) ? mpfr_sub : mpfr_add)(total, total, value, MPFR_RNDU);
}

/* ---- Products ---- */

/* Sets the least and the greatest magnitude that departures may give a finite factor. */
static void factor_bounds(const adder *sum, int factor, mpfr_ptr least, mpfr_ptr greatest) {
  const lp_plan *plan = sum->plan;
  const lp_format *format = factor_format(plan, factor);
  mpfr_abs(least, sum->factors[factor].value, MPFR_RNDZ);
  mpfr_set(greatest, least, MPFR_RNDZ);
  bool flushed = plan->factors[factor].flushes && lp_exact_is_subnormal(least, format);
  if (lp_plan_cuts_factor(plan, factor)) {
    uint64_t code;
    lp_exact_round(lp_tf32, least, (lp_rounding){.mode = LP_DOWN}, &code);
    lp_exact_decode(least, lp_tf32, code);
    lp_exact_round(lp_tf32, greatest, (lp_rounding){.mode = LP_UP}, &code);
    lp_exact_decode(greatest, lp_tf32, code);
  }
  if (flushed)
    mpfr_set_zero(least, 1);
}

/* Rule 3: units that align by exponent fields see a subnormal as the least normal. */
static void raise_subnormal(const lp_plan *plan, int factor, mpfr_ptr magnitude) {
  const lp_format *format = factor_format(plan, factor);
  if (lp_plan_declares(plan, LP_ANY_ROUNDING) && lp_exact_is_subnormal(magnitude, format))
    mpfr_set_ui_2exp(magnitude, 1, lp_format_normal_exponent(format), MPFR_RNDZ);
}

static void include_narrowed(adder *sum, mpfr_ptr least, mpfr_ptr greatest) {
  const lp_format *format = lp_plan_narrow_format(sum->plan);
  mpfr_ptr narrowed = sum->scratch.value;
  if (lp_plan_declares(sum->plan, LP_FLUSH_SUBNORMALS) && lp_exact_is_subnormal(least, format))
    mpfr_set_zero(least, 1);
  for (int end = 0; end < 2; end++) {
    mpfr_set(narrowed, end ? greatest : least, MPFR_RNDZ);
    if (lp_exact_narrow(narrowed, format))
      lp_exact_include(least, greatest, narrowed);
    else
      sum->totals->is_undetermined = true;
  }
}

/* Bounds a product's magnitude under departures, and sets `weight` to what it counts in S. */
static void product_bounds(adder *sum, mpfr_ptr least, mpfr_ptr greatest, mpfr_ptr weight) {
  const lp_plan *plan = sum->plan;
  lp_exact low, high;
  lp_exact_init(&low, 64);
  lp_exact_init(&high, 64);
  mpfr_set_ui(least, 1, MPFR_RNDZ);
  mpfr_set_ui(greatest, 1, MPFR_RNDZ);
  mpfr_set_ui(weight, 1, MPFR_RNDZ);
  for (int i = 0; i < plan->formula->factor_count; i++) {
    factor_bounds(sum, i, low.value, high.value);
    mpfr_mul(least, least, low.value, MPFR_RNDD);
    mpfr_mul(greatest, greatest, high.value, MPFR_RNDU);
    raise_subnormal(plan, i, high.value);
    mpfr_mul(weight, weight, high.value, MPFR_RNDU);
    if (!plan->scaling.has_scales)
      continue;
    mpfr_abs(low.value, sum->scales[i].value, MPFR_RNDZ);
    mpfr_mul(least, least, low.value, MPFR_RNDD);
    mpfr_mul(greatest, greatest, low.value, MPFR_RNDU);
    mpfr_mul(weight, weight, low.value, MPFR_RNDU);
  }
  if (lp_plan_narrows_products(plan) && mpfr_number_p(greatest))
    include_narrowed(sum, least, greatest);
  mpfr_max(weight, weight, greatest, MPFR_RNDU);
}

static void add_product(adder *sum) {
  const lp_plan *plan = sum->plan;
  lp_totals *totals = sum->totals;
  mpfr_ptr term = sum->term.value, least = sum->low.value, greatest = sum->high.value;
  mpfr_set_si(term, plan->formula->is_negated ? -1 : 1, MPFR_RNDZ);
  for (int i = 0; i < plan->formula->factor_count; i++) {
    mpfr_ptr factor = sum->scratch.value;
    mpfr_mul(factor, sum->factors[i].value, sum->scales[i].value, MPFR_RNDZ);
    mpfr_mul(term, term, factor, MPFR_RNDZ);
    if (mpfr_regular_p(factor))
      sum->grains[i] = lp_min(sum->grains[i], lp_exact_grain(factor));
  }
  bool negative = mpfr_signbit(term);
  totals->has_nan |= mpfr_nan_p(term);
  totals->has_infinity[negative] |= mpfr_inf_p(term);
  if (mpfr_number_p(term))
    mpfr_add(totals->exact.value, totals->exact.value, term, MPFR_RNDN);

  if (!plan->arithmetic.departures || plan->is_integer) {
    if (mpfr_number_p(term))
      add_magnitude(sum, negative, term);
    return;
  }
  lp_exact weight;
  product_bounds(sum, least, greatest, lp_exact_init(&weight, LP_WORKING_BITS));
  if (!mpfr_number_p(term)) {
    totals->may_have_nan |= mpfr_nan_p(least);
  } else if (!mpfr_number_p(greatest)) {
    totals->is_undetermined = true;
  } else {
    add_magnitude(sum, negative, weight.value);
    mpfr_setsign(least, least, negative, MPFR_RNDZ);
    mpfr_setsign(greatest, greatest, negative, MPFR_RNDZ);
    add_bounds(sum, negative ? greatest : least, negative ? least : greatest);
  }
}

/* ---- Quotients ---- */

/* Checks each partial result that some order of a quotient's steps computes. */
static void check_steps(adder *sum) {
  const lp_plan *plan = sum->plan;
  int numerators = plan->formula->factor_count - 1, powers = plan->formula->denominator_power;
  mpfr_srcptr denominator = sum->factors[numerators].value;
  mpfr_ptr step = sum->scratch.value;
  for (unsigned chosen = 0; chosen < 1U << numerators; chosen++) {
    mpfr_set_ui(step, 1, MPFR_RNDZ);
    for (int i = 0; i < numerators; i++)
      if (chosen >> i & 1)
        mpfr_mul(step, step, sum->factors[i].value, MPFR_RNDZ);
    for (int power = 0; power <= powers; power++) {
      bool is_step = power > 0 || __builtin_popcount(chosen) > 1;
      sum->totals->is_undefined |= is_step && !lp_exact_is_safely_normal(step, plan->strict_format);
      sum->totals->is_undetermined |= is_step && lp_plan_declares(plan, LP_NARROW_STEPS) &&
                                      !lp_exact_is_safely_normal(step, lp_plan_narrow_format(plan));
      mpfr_div(step, step, denominator, MPFR_RNDZ);
    }
  }
}

static void add_quotient(adder *sum) {
  const lp_plan *plan = sum->plan;
  lp_totals *totals = sum->totals;
  int last = plan->formula->factor_count - 1;
  for (int i = 0; i <= last; i++) {
    mpfr_srcptr factor = sum->factors[i].value;
    totals->is_undefined |= !mpfr_number_p(factor) || (i == last && mpfr_zero_p(factor));
    totals->is_undetermined |=
        plan->factors[i].flushes && lp_exact_is_subnormal(factor, factor_format(plan, i));
  }
  if (totals->is_undefined)
    return;
  check_steps(sum);

  mpfr_ptr numerator = sum->term.value, denominator = sum->scratch.value;
  mpfr_ptr low = sum->low.value, high = sum->high.value;
  mpfr_set_si(numerator, plan->formula->is_negated ? -1 : 1, MPFR_RNDZ);
  for (int i = 0; i < last; i++)
    mpfr_mul(numerator, numerator, sum->factors[i].value, MPFR_RNDZ);
  mpfr_pow_ui(denominator, sum->factors[last].value, plan->formula->denominator_power, MPFR_RNDZ);
  mpfr_div(low, numerator, denominator, MPFR_RNDD);
  mpfr_div(high, numerator, denominator, MPFR_RNDU);
  mpfr_add(totals->exact.value, totals->exact.value, low, MPFR_RNDD);
  mpfr_add(sum->exact_high.value, sum->exact_high.value, high, MPFR_RNDU);

  bool negative = mpfr_signbit(low);
  mpfr_ptr error = sum->scratch.value;
  mpfr_abs(error, negative ? low : high, MPFR_RNDU);
  mpfr_mul(error, error, sum->growth.value, MPFR_RNDU);
  mpfr_sub(low, low, error, MPFR_RNDD);
  mpfr_add(high, high, error, MPFR_RNDU);
  add_bounds(sum, low, high);
  add_magnitude(sum, negative, negative ? low : high);
}

static void add_rational(adder *sum, mpq_ptr total) {
  const lp_formula *formula = sum->plan->formula;
  mpq_t term, factor;
  mpq_inits(term, factor, NULL);
  mpq_set_si(term, formula->is_negated ? -1 : 1, 1);
  for (int i = 0; i < formula->factor_count; i++) {
    mpfr_get_q(factor, sum->factors[i].value);
    if (i < formula->factor_count - 1)
      mpq_mul(term, term, factor);
  }
  for (int power = 0; power < formula->denominator_power; power++)
    mpq_div(term, term, factor);
  mpq_add(total, total, term);
  mpq_clears(term, factor, NULL);
}

/* ---- All terms ---- */

/* With `rational`, only adds the terms to that. */
static void add_terms(adder *sum, int64_t index, mpq_ptr rational) {
  const lp_plan *plan = sum->plan;
  const lp_totals *totals = sum->totals;
  uint64_t codes[LP_MAX_FACTORS][LP_TILE];
  for (int64_t term = 0; term < plan->term_count && !totals->has_nan && !totals->is_undefined;
       term++) {
    for (int i = 0; i < plan->formula->factor_count; i++) {
      if (term % LP_TILE == 0)
        lp_plan_load_terms(&plan->factors[i], index, term,
                           (int)lp_min(plan->term_count - term, LP_TILE), codes[i]);
      lp_exact_decode(sum->factors[i].value, factor_format(plan, i), codes[i][term % LP_TILE]);
      if (plan->scaling.has_scales)
        mpfr_set_d(sum->scales[i].value, lp_plan_scale(plan, i, index, term), MPFR_RNDN);
    }
    if (rational)
      add_rational(sum, rational);
    else if (plan->formula->denominator_power)
      add_quotient(sum);
    else
      add_product(sum);
  }
}

/* Rationals grow with every term, so they serve only where the enclosure leaves a doubt. */
static void settle_quotients(adder *sum, int64_t index) {
  mpfr_ptr exact = sum->totals->exact.value;
  uint64_t low, high;
  bool has_low = lp_exact_round(sum->plan->result.format, exact, (lp_rounding){0}, &low);
  bool has_high =
      lp_exact_round(sum->plan->result.format, sum->exact_high.value, (lp_rounding){0}, &high);
  if (low == high && has_low == has_high && mpfr_sgn(exact) == mpfr_sgn(sum->exact_high.value))
    return;
  mpq_t rational;
  mpq_init(rational);
  add_terms(sum, index, rational);
  lp_exact_make_odd(exact, mpfr_set_q(exact, rational, MPFR_RNDZ));
  mpq_clear(rational);
}

void lp_totals_add_up(lp_totals *totals, const lp_plan *plan, int64_t index) {
  mpfr_prec_t bits = precision_for(plan);
  adder sum;
  sum.plan = plan;
  sum.totals = totals;
  lp_exact *wide[] = {&totals->exact,    &totals->low,      &totals->high,
                      &totals->signs[0], &totals->signs[1], &sum.exact_high};
  lp_exact *narrow[] = {&sum.term, &sum.low, &sum.high, &sum.scratch, &sum.growth};
  for (size_t i = 0; i < sizeof wide / sizeof(lp_exact *); i++)
    lp_exact_init(wide[i], bits);
  for (size_t i = 0; i < sizeof narrow / sizeof(lp_exact *); i++)
    lp_exact_init(narrow[i], LP_WORKING_BITS);
  for (int i = 0; i < LP_MAX_FACTORS; i++) {
    lp_exact_init(&sum.factors[i], 64);
    mpfr_set_ui(lp_exact_init(&sum.scales[i], 64), 1, MPFR_RNDN);
    sum.grains[i] = LP_NO_GRAIN;
  }
  totals->has_nan = totals->has_infinity[0] = totals->has_infinity[1] = false;
  totals->may_have_nan = totals->is_undefined = totals->is_undetermined = false;
  totals->may_underflow = totals->is_ambiguous = false;
  mpfr_set_ui(lp_exact_init(&totals->gain, LP_WORKING_BITS), 1, MPFR_RNDN);

  bool is_quotient = plan->formula->denominator_power;
  if (is_quotient)
    lp_exact_growth(sum.growth.value, -lp_format_precision(lp_plan_step_format(plan)),
                    lp_quotient_roundings(plan));
  add_terms(&sum, index, NULL);

  totals->grain = 0;
  for (int i = 0; i < plan->formula->factor_count; i++)
    totals->grain += sum.grains[i];
  if (is_quotient && !totals->is_undefined)
    settle_quotients(&sum, index);
  else if (!plan->arithmetic.departures)
    add_bounds(&sum, totals->exact.value, totals->exact.value);
  if (plan->scaling.is_scaled)
    lp_totals_scale(totals, plan, index);
  if (mpfr_zero_p(totals->exact.value))
    mpfr_set_zero(totals->exact.value, 1);
}
