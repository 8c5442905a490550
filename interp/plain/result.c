/* The last step of every rule: from exact values to allowed codes. */
#include "plain.h"

void lp_plain_element(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                      lp_derivation *derivation) {
  const lp_formula *formula = plan->formula;
  (formula->composite   ? formula->composite->plain
   : formula->pointwise ? lp_plain_pointwise
                        : lp_plain_sum)(plan, index, allowed, derivation);
}

bool lp_plain_round(const lp_plan *plan, mpfr_srcptr value, uint64_t *code) {
  const lp_format *format = plan->result.format;
  return plan->is_integer ? lp_exact_round_integer(format, value, plan->constants.rounding, code)
                          : lp_exact_round(format, value, plan->constants.rounding, code);
}

void lp_plain_allow(const lp_plan *plan, mpfr_srcptr low, mpfr_srcptr high, lp_allowed *allowed) {
  const lp_format *format = plan->result.format;
  mpfr_srcptr ends[] = {low, high};
  uint64_t codes[2];
  bool overflows[2];
  for (int end = 0; end < 2; end++) {
    if (!lp_plain_round(plan, ends[end], &codes[end])) {
      allowed->is_undetermined = true;
      return;
    }
    /* An end that overflows to NaN leaves the finite results up to the largest. */
    overflows[end] = lp_format_decode(format, codes[end]).class == LP_NAN;
    allowed->has_nan |= overflows[end];
    if (overflows[end])
      codes[end] = mpfr_signbit(ends[end]) ? lp_format_least(format) : lp_format_greatest(format);
  }
  if (overflows[0] && overflows[1] && codes[0] == codes[1])
    return;
  if (format->kind == LP_BOOL && low != high)
    lp_allowed_add_range(allowed, mpfr_sgn(low) * mpfr_sgn(high) > 0, codes[0] | codes[1]);
  else
    lp_allowed_add_range(allowed, codes[0], codes[1]);

  /* Some units flush before they round, so a value that would round up to normal counts too. */
  if (plan->flushes_result &&
      (lp_exact_is_subnormal(low, format) || lp_exact_is_subnormal(high, format))) {
    lp_allowed_add_code(allowed, 0);
    lp_allowed_ignore_zero_sign(allowed);
  }
}

void lp_derivation_set_exact(lp_derivation *derivation, mpfr_srcptr value) {
  if (derivation)
    mpfr_snprintf(derivation->exact, sizeof derivation->exact, "%.21Rg", value);
}
