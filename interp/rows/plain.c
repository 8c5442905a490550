/* From a row's plain definition to an element's allowed results. */
#include "plain_row.h"

#include <inttypes.h>
#include <stdlib.h>

lp_row_values lp_rows_values_at(const lp_rows *rows, int64_t row, int64_t place) {
  double values[LP_ROW_TENSORS];
  for (int tensor = 0; tensor < LP_ROW_TENSORS; tensor++) {
    const struct lp_row_tensor *laid = &rows->tensors[tensor];
    values[tensor] = tensor == LP_ROW_WEIGHT;
    if (!laid->starts.format)
      continue;
    int64_t position = lp_view_position(&laid->starts, row) + place * laid->stride;
    values[tensor] =
        lp_format_to_double(laid->starts.format, lp_view_code_at(&laid->starts, position));
  }
  return (lp_row_values){values[0], values[1], values[2], values[3]};
}

/* ---- Rows, remembered ---- */

static lp_exact_row *add_up(const lp_rows *rows, int64_t index) {
  lp_exact_row *row = calloc(1, sizeof *row);
  for (int i = 0; i < TOTALS; i++)
    mpfr_init2(row->totals[i], MPFR_PREC_MIN);
  (lp_is_softmax(rows->rule.kind) ? lp_plain_softmax_add_up : lp_plain_norm_add_up)(rows, index,
                                                                                    row);
  row->bound = lp_row_bound_of(&rows->rule, &row->measures);
  return row;
}

static void discard(lp_exact_row *row) {
  for (int i = 0; row && i < TOTALS; i++)
    mpfr_clear(row->totals[i]);
  free(row);
}

void lp_rows_forget(const lp_rows *rows, int64_t first, int64_t count) {
  for (int64_t index = first; index < first + count; index++)
    if (rows->remembered[index]) {
      discard(rows->remembered[index]);
      rows->remembered[index] = NULL;
    }
}

typedef struct outcome {
  double radius;
  bool reads_nan;
  bool is_masked;
} outcome;

static outcome evaluate(const lp_rows *rows, int64_t index, int64_t place, mpfr_ptr value) {
  lp_exact_row **slot = rows->remembered ? &rows->remembered[index] : NULL;
  lp_exact_row *known = slot ? __atomic_load_n(slot, __ATOMIC_ACQUIRE) : NULL;
  lp_exact_row *row = known ? known : add_up(rows, index);

  const lp_row_values at = lp_rows_values_at(rows, index, place);
  const bool is_softmax = lp_is_softmax(rows->rule.kind);
  const outcome found = {
      .radius =
          (is_softmax ? lp_plain_softmax_element : lp_plain_norm_element)(rows, row, at, value),
      .reads_nan = row->has_nan || isnan(at.weight) || isnan(at.bias) || isnan(at.upstream),
      .is_masked = is_softmax && at.x == -INFINITY};

  if (!known && !(slot && __atomic_compare_exchange_n(slot, &known, row, false, __ATOMIC_ACQ_REL,
                                                      __ATOMIC_ACQUIRE)))
    discard(row);
  return found;
}

static outcome find_exact(const lp_rows *rows, int64_t index, mpfr_ptr value) {
  if (rows->rule.kind != LP_WEIGHT_GRADIENT)
    return evaluate(rows, lp_rows_row_of(rows, index), index / rows->spacing % rows->length, value);
  WIDE(sum);
  outcome total = {0};
  for (int64_t row = 0; row < rows->count; row++) {
    const outcome term = evaluate(rows, row, index, value);
    TO_ODD(mpfr_add, sum, sum, value);
    total.radius += term.radius;
    total.reads_nan |= term.reads_nan;
  }
  TO_ODD(mpfr_set, value, sum);
  return total;
}

/* ---- Verdicts ---- */

static void allow_within(const lp_plan *plan, mpfr_srcptr value, double radius,
                         lp_allowed *allowed) {
  NUMBER(low, LP_WORKING_BITS);
  NUMBER(high, LP_WORKING_BITS);
  mpfr_sub_d(low, value, radius, MPFR_RNDD);
  mpfr_add_d(high, value, radius, MPFR_RNDU);
  lp_plain_allow(plan, low, high, allowed);
  lp_allowed_ignore_zero_sign(allowed);
}

void lp_plain_row_element(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                          lp_derivation *derivation) {
  lp_rows own;
  if (!plan->memo)
    lp_rows_start(&own, plan);
  const lp_rows *rows = plan->memo ? plan->memo : &own;
  NUMBER(value, LP_WORKING_BITS);
  const outcome found = find_exact(rows, index, value);
  if (mpfr_zero_p(value))
    mpfr_set_zero(value, 1);
  lp_derivation_set_exact(derivation, value);

  uint64_t code = 0;
  const bool determined = lp_plain_round(plan, value, &code);
  const bool is_zero = lp_format_decode(plan->result.format, code).class == LP_ZERO;
  lp_allowed_start(allowed, plan->result.format);
  lp_allowed_set_canonical(allowed, determined, is_zero ? 0 : code);
  allowed->is_rounded = found.radius > 0;
  if (found.reads_nan && !found.is_masked)
    return;
  if (!determined || mpfr_nan_p(value) || !(found.radius < INFINITY)) {
    allowed->is_undetermined = true;
    return;
  }
  allow_within(plan, value, found.radius, allowed);
  if (derivation && found.radius > 0)
    snprintf(derivation->rule, sizeof derivation->rule,
             "rows of %" PRId64 ", which a stable evaluation gets to within %.3g", rows->length,
             found.radius);
}
