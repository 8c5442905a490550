/* The rule for pointwise formulas: the exact value rounded once, and what departures add. */
#include "plain.h"

enum { MAX_CHOICES = 3, MAX_VISITS = 1024 };

/* The intermediates that one element has been followed back to. Without it, a chain that uses each
 * twice would double in cost with every node. Only views that fan out can fill it. */
typedef struct trail {
  int count;
  struct visit {
    const lp_plan *plan;
    int64_t index;
    bool has_range;
    mpfr_t ends[2];
    mp_limb_t limbs[2][LP_WORKING_BITS / GMP_NUMB_BITS];
  } visits[MAX_VISITS];
} trail;

/* The values that a factor may stand for: one, or the ends of a range; and perhaps a zero. */
typedef struct choices {
  int count;
  bool is_range;
  lp_exact values[MAX_CHOICES];
} choices;

/* What a formula gives for one element. */
typedef struct outcome {
  lp_allowed *allowed;
  lp_exact low, high; /* hold every exact value that is not NaN */
  lp_exact allowance; /* the greatest, which they leave out until all corners are in */
  bool is_range;      /* every value between them can arise */
  bool is_open;       /* some factor may be wider than its format */
} outcome;

static void evaluate(const lp_plan *plan, int64_t index, outcome *result, trail *seen);

bool lp_plan_may_skip_rounding(const lp_plan *plan) {
  const lp_pointwise *pointwise = plan->formula->pointwise;
  const lp_composite *composite = plan->formula->composite;
  return plan->arithmetic.departures & (LP_CONTRACTION | LP_EXCESS_PRECISION) &&
         !(pointwise && pointwise->always_rounds) && !(composite && composite->always_rounds) &&
         !plan->is_integer;
}

/* Excess precision is f32 or f64, and rounding to those can land on either side of the value. */
static void include_wider_roundings(const lp_plan *plan, mpfr_ptr low, mpfr_ptr high) {
  const lp_format *formats[] = {plan->strict_format, lp_f64};
  lp_exact rounded[4];
  for (int i = 0; i < 4; i++) {
    mpfr_set(lp_exact_init(&rounded[i], LP_WORKING_BITS), i % 2 ? high : low, MPFR_RNDZ);
    lp_exact_narrow(rounded[i].value, formats[i / 2]);
  }
  for (int i = 0; i < 4; i++)
    lp_exact_include(low, high, rounded[i].value);
}

/* The range of an intermediate, NaN if it is surely NaN. Returns false if it has none. */
static bool range_of(const lp_plan *plan, int64_t index, mpfr_ptr low, mpfr_ptr high, trail *seen) {
  lp_allowed allowed;
  outcome result = {.allowed = &allowed};
  lp_allowed_start(&allowed, plan->result.format);
  evaluate(plan, index, &result, seen);

  mpfr_set_nan(low);
  mpfr_set_nan(high);
  if (lp_plan_may_skip_rounding(plan)) {
    mpfr_set(low, result.low.value, MPFR_RNDD);
    mpfr_set(high, result.high.value, MPFR_RNDU);
    include_wider_roundings(plan, low, high);
  }
  mpfr_ptr end = result.low.value;
  for (int i = 0; i < 2 * allowed.range_count; i++) {
    int64_t ordinal = i % 2 ? allowed.ranges[i / 2].high : allowed.ranges[i / 2].low;
    lp_exact_decode(end, allowed.format, lp_format_from_ordinal(allowed.format, ordinal));
    lp_exact_include(low, high, end);
  }
  return !allowed.is_undetermined && !(allowed.has_nan && !mpfr_nan_p(low));
}

static bool recall_range(const lp_plan *plan, int64_t index, mpfr_ptr low, mpfr_ptr high,
                         trail *seen) {
  struct visit *visit = seen->visits;
  while (visit < seen->visits + seen->count && (visit->plan != plan || visit->index != index))
    visit++;
  if (visit == seen->visits + MAX_VISITS)
    return false;
  if (visit == seen->visits + seen->count) {
    seen->count++;
    visit->plan = plan;
    visit->index = index;
    for (int end = 0; end < 2; end++)
      (mpfr_custom_init_set)(visit->ends[end], MPFR_ZERO_KIND, 0, LP_WORKING_BITS,
                             visit->limbs[end]);
    visit->has_range = range_of(plan, index, visit->ends[0], visit->ends[1], seen);
  }
  mpfr_set(low, visit->ends[0], MPFR_RNDD);
  mpfr_set(high, visit->ends[1], MPFR_RNDU);
  return visit->has_range;
}

static bool is_same(mpfr_srcptr a, mpfr_srcptr b) {
  return mpfr_nan_p(a) || (mpfr_equal_p(a, b) && mpfr_signbit(a) == mpfr_signbit(b));
}

static void read_factor(const lp_factor *factor, int64_t index, mpfr_ptr value) {
  const lp_view *view = &factor->by_result;
  lp_exact_decode(value, view->format, lp_view_code_at(view, lp_view_position(view, index)));
}

static bool choose(const lp_factor *factor, int64_t index, choices *into, trail *seen) {
  mpfr_ptr low = lp_exact_init(&into->values[0], LP_WORKING_BITS);
  mpfr_ptr high = low;
  into->count = 1;
  if (factor->open_source) {
    /* An intermediate is stored contiguously, so a position in it is its logical index. */
    high = lp_exact_init(&into->values[1], LP_WORKING_BITS);
    int64_t position = lp_view_position(&factor->by_result, index);
    if (!recall_range(factor->open_source, position, low, high, seen))
      return false;
    into->count += !is_same(low, high);
  } else {
    read_factor(factor, index, low);
  }
  into->is_range = into->count == 2;

  const lp_format *format = factor->by_result.format;
  if (factor->flushes &&
      (lp_exact_is_subnormal(low, format) || lp_exact_is_subnormal(high, format))) {
    int sign = mpfr_signbit(low) ? -1 : 1;
    mpfr_set_zero(lp_exact_init(&into->values[into->count++], LP_WORKING_BITS), sign);
  }
  return true;
}

static bool reaches(const choices *range, const double *ends) {
  return mpfr_cmp_d(range->values[0].value, ends[1]) <= 0 &&
         mpfr_cmp_d(range->values[1].value, ends[0]) >= 0;
}

/* A formula's extremes lie at the corners only if every factor is finite and none is at a pole. */
static bool has_monotone_corners(const lp_plan *plan, const choices *factors) {
  const lp_pointwise *pointwise = plan->formula->pointwise;
  int count = plan->formula->factor_count;
  if (pointwise->has_turn && (count > 1 || reaches(&factors[0], pointwise->turn)))
    return false;
  if (count == 1)
    return !plan->is_integer;
  for (int i = 0; i < count; i++)
    for (int j = 0; j < factors[i].count; j++) {
      mpfr_srcptr value = factors[i].values[j].value;
      bool is_divisor = pointwise->divides && i == count - 1;
      if (!mpfr_number_p(value) ||
          (is_divisor && mpfr_sgn(value) * mpfr_sgn(factors[i].values[0].value) <= 0))
        return false;
    }
  return !plan->is_integer && !plan->is_gradient;
}

/* x * (1/y) rounds the reciprocal, and a narrow result's product too, in the strict format. */
static bool widen_by_reciprocal(const lp_plan *plan, mpfr_srcptr divisor, mpfr_ptr low,
                                mpfr_ptr high) {
  const lp_format *steps = plan->strict_format;
  if (!mpfr_regular_p(divisor))
    return true;
  lp_exact scratch;
  mpfr_ptr value = lp_exact_init(&scratch, LP_WORKING_BITS);
  mpfr_ui_div(value, 1, divisor, MPFR_RNDZ);
  if (lp_exact_is_subnormal(value, steps) || !lp_exact_narrow(value, steps))
    return false;
  if (!mpfr_regular_p(low))
    return true;
  lp_exact_growth(value, -lp_format_precision(steps), 1);
  mpfr_mul(value, value, low, MPFR_RNDA);
  mpfr_abs(value, value, MPFR_RNDU);
  mpfr_sub(low, low, value, MPFR_RNDD);
  mpfr_add(high, high, value, MPFR_RNDU);
  include_wider_roundings(plan, low, high);
  return true;
}

/* Allows all within a transcendental function's allowance of `value`, which it leaves in `radius`.
 */
static void allow_curve(const lp_plan *plan, mpfr_srcptr *factors, mpfr_srcptr value,
                        mpfr_ptr radius, lp_allowed *allowed) {
  lp_exact low, high;
  allowed->is_undetermined |= !lp_plain_allowance(plan, factors, value, radius);
  mpfr_sub(lp_exact_init(&low, LP_WORKING_BITS), value, radius, MPFR_RNDD);
  mpfr_add(lp_exact_init(&high, LP_WORKING_BITS), value, radius, MPFR_RNDU);
  lp_plain_allow(plan, low.value, high.value, allowed);
}

/* Returns whether the value is zero. */
static bool evaluate_corner(const lp_plan *plan, mpfr_srcptr *factors, outcome *result) {
  const lp_pointwise *pointwise = plan->formula->pointwise;
  lp_exact storage[LP_MAX_OUTCOMES + 1];
  mpfr_ptr values[LP_MAX_OUTCOMES + 1];
  for (int i = 0; i <= LP_MAX_OUTCOMES; i++)
    values[i] = lp_exact_init(&storage[i], LP_WORKING_BITS);

  int count = pointwise->exact(values, factors, &plan->constants);
  result->allowed->is_undetermined |= count == 0;
  if (count && plan->constants.curve) {
    mpfr_ptr radius = values[LP_MAX_OUTCOMES];
    allow_curve(plan, factors, values[0], radius, result->allowed);
    mpfr_max(result->allowance.value, result->allowance.value, radius, MPFR_RNDU);
  }
  for (int i = 0; i < count; i++) {
    mpfr_ptr low = values[i], high = low;
    bool is_reciprocal = pointwise->divides && !plan->is_integer &&
                         plan->arithmetic.departures & LP_RECIPROCAL_DIVISION;
    if (is_reciprocal) {
      high = values[LP_MAX_OUTCOMES];
      mpfr_set(high, low, MPFR_RNDU);
      mpfr_srcptr divisor = factors[plan->formula->factor_count - 1];
      result->allowed->is_undetermined |= !widen_by_reciprocal(plan, divisor, low, high);
    }
    lp_exact_include(result->low.value, result->high.value, low);
    lp_exact_include(result->low.value, result->high.value, high);
    lp_plain_allow(plan, low, high, result->allowed);
  }
  return count && mpfr_zero_p(values[0]);
}

/* A subnormal that wins a comparison as zero may be copied as it is. */
static void allow_unflushed(const lp_plan *plan, const choices *factor, outcome *result) {
  for (int end = 0; end < factor->count - 1; end++) {
    mpfr_srcptr value = factor->values[end].value;
    if (!lp_exact_is_subnormal(value, plan->result.format))
      continue;
    lp_exact_include(result->low.value, result->high.value, value);
    lp_plain_allow(plan, value, value, result->allowed);
  }
}

static void evaluate(const lp_plan *plan, int64_t index, outcome *result, trail *seen) {
  mpfr_ptr low = lp_exact_init(&result->low, LP_WORKING_BITS);
  mpfr_ptr high = lp_exact_init(&result->high, LP_WORKING_BITS);
  mpfr_set_nan(low);
  mpfr_set_nan(high);
  mpfr_ptr allowance = lp_exact_init(&result->allowance, LP_WORKING_BITS);

  int count = plan->formula->factor_count, corners = 1;
  choices factors[LP_MAX_FACTORS];
  bool determined = true;
  for (int i = 0; i < count && determined; i++) {
    const lp_plan *source = plan->factors[i].open_source;
    determined = choose(&plan->factors[i], index, &factors[i], seen);
    corners *= factors[i].count;
    result->is_range |= determined && factors[i].is_range;
    result->is_open |= source && lp_plan_may_skip_rounding(source);
  }
  if (!determined || (result->is_range && !has_monotone_corners(plan, factors))) {
    result->allowed->is_undetermined = true;
    return;
  }

  for (int corner = 0; corner < corners; corner++) {
    mpfr_srcptr chosen[LP_MAX_FACTORS] = {0};
    for (int i = 0, rest = corner; i < count; rest /= factors[i++].count)
      chosen[i] = factors[i].values[rest % factors[i].count].value;
    bool picks_zero = evaluate_corner(plan, chosen, result) && plan->formula->pointwise->picks;
    for (int i = 0; picks_zero && i < count; i++)
      if (chosen[i] == factors[i].values[1 + factors[i].is_range].value)
        allow_unflushed(plan, &factors[i], result);
  }
  if (!mpfr_zero_p(allowance)) {
    mpfr_sub(low, low, allowance, MPFR_RNDD);
    mpfr_add(high, high, allowance, MPFR_RNDU);
  }
  if (result->is_range) {
    /* From wide factors, a result that passes through f32 can really round twice. */
    if (result->is_open && !plan->formula->pointwise->always_rounds)
      include_wider_roundings(plan, low, high);
    lp_plain_allow(plan, low, high, result->allowed);
  }
  if (plan->has_signless_zero)
    lp_allowed_ignore_zero_sign(result->allowed);
}

static void find_canonical(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                           lp_derivation *derivation) {
  lp_exact factor_storage[LP_MAX_FACTORS], value_storage[LP_MAX_OUTCOMES];
  mpfr_srcptr factors[LP_MAX_FACTORS] = {0};
  mpfr_ptr values[LP_MAX_OUTCOMES];
  for (int i = 0; i < plan->formula->factor_count; i++) {
    read_factor(&plan->factors[i], index, lp_exact_init(&factor_storage[i], 64));
    factors[i] = factor_storage[i].value;
  }
  for (int i = 0; i < LP_MAX_OUTCOMES; i++)
    values[i] = lp_exact_init(&value_storage[i], LP_WORKING_BITS);

  int count = plan->formula->pointwise->exact(values, factors, &plan->constants);
  uint64_t code = 0;
  bool determined = count > 0 && lp_plain_round(plan, values[0], &code);
  /* A slope can be too small for any arithmetic to find its sign. */
  const lp_curve *curve = plan->constants.curve;
  if (curve && curve->is_slope && code == lp_format_negative_zero(allowed->format))
    code = 0;
  lp_allowed_set_canonical(allowed, determined, code);
  if (curve && determined)
    allow_curve(plan, factors, values[0], values[1], allowed);
  if (curve && determined && derivation)
    mpfr_snprintf(derivation->rule, sizeof derivation->rule,
                  "a function whose allowance here is %.3Rg", values[1]);
  for (int i = 1; i < count; i++)
    lp_plain_allow(plan, values[i], values[i], allowed);
  lp_derivation_set_exact(derivation, values[0]);
}

void lp_plain_pointwise(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                        lp_derivation *derivation) {
  lp_allowed_start(allowed, plan->result.format);
  find_canonical(plan, index, allowed, derivation);
  if (lp_plan_is_widened(plan)) {
    trail seen;
    seen.count = 0;
    outcome result = {.allowed = allowed};
    evaluate(plan, index, &result, &seen);
  }
  if (plan->has_signless_zero)
    lp_allowed_ignore_zero_sign(allowed);
}

bool lp_plain_is_settled(const lp_plan *plan, int64_t index) {
  lp_exact low, high;
  trail seen;
  seen.count = 0;
  return range_of(plan, index, lp_exact_init(&low, LP_WORKING_BITS),
                  lp_exact_init(&high, LP_WORKING_BITS), &seen) &&
         (mpfr_nan_p(low.value) || mpfr_equal_p(low.value, high.value));
}
