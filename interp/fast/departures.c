/* What departures add to a pointwise formula's results. It follows plain/pointwise.c, back through
 * the intermediates of a fused run, with an inner and an outer range in place of each exact one. */
#include "corners.h"
#include "fast.h"
#include "operators/operators.h"
#include "plain/plain.h"

#include <string.h>

/* Each takes some 130 KiB of stack. A longer chain is left to the plain definition. */
enum { MOST_VISITS = 16 };

/* Elements by logical index: consecutive ones, unless there is a list. */
typedef struct places {
  int64_t first;
  int count;
  const int64_t *list;
} places;

/* An open factor's ranges. Any other has its value as the low ends, and what flushing may make of
 * that as the high ones. */
typedef struct choices {
  lp_ranges ranges[2]; /* by lp_side */
  double canonical[LP_TILE];
} choices;

/* Masks say what is known of each element. */
typedef struct outcome {
  lp_ranges ranges[2];           /* of all corners that are not NaN, before rounding */
  uint64_t is_doubtful[LP_TILE]; /* it may be undetermined, and nothing else here holds */
  uint64_t has_nan[LP_TILE];
  uint64_t is_split[LP_TILE]; /* a factor may be flushed */
  uint64_t is_range[LP_TILE]; /* surely so */
  uint64_t is_exact[LP_TILE]; /* it is surely no range, so the corners are the true ones */
} outcome;

#define EACH for (int i = 0; i < count; i++)

LP_INLINE double lesser(double a, double b) { return a < b ? a : b; }
LP_INLINE double greater(double a, double b) { return a > b ? a : b; }

static void read_values(const lp_view *view, places at, double *values) {
  _Alignas(64) uint64_t codes[LP_TILE];
  if (!at.list)
    lp_view_load(view, at.first, at.count, codes);
  for (int i = 0; at.list && i < at.count; i++)
    codes[i] = lp_view_code_at(view, lp_view_position(view, at.list[i]));
  lp_tile_values(view->format, at.count, codes, values);
}

/* An intermediate is stored contiguously, so a position in it is its logical index. */
static places follow(const lp_view *view, places at, int64_t *list) {
  if (!at.list && view->rank == 1 && view->strides[0] == 1)
    return (places){view->offset + at.first, at.count, NULL};
  for (int i = 0; i < at.count; i++)
    list[i] = lp_view_position(view, at.list ? at.list[i] : at.first + i);
  return (places){0, at.count, list};
}

static bool is_served(const lp_plan *plan) {
  const lp_format *format = plan->result.format;
  return !plan->is_integer && (format->bits < 64 || lp_format_is_float(format)) &&
         !(format->kind == LP_BOOL && plan->formula->pointwise->always_rounds);
}

static bool evaluate(const lp_plan *plan, places at, outcome *result, lp_verdicts *verdicts,
                     int *visits);

/* ---- Factors ---- */

/* As range_of. The canonical value lies in the true range, and keeps the inner ends from crossing.
 */
LP_CLONES static bool find_ranges(const lp_plan *plan, places at, choices *restrict into,
                                  uint64_t *restrict is_doubtful, int *visits) {
  const int count = at.count;
  outcome result;
  if (!evaluate(plan, at, &result, NULL, visits))
    return false;
  for (lp_side side = LP_INNER; side <= LP_OUTER; side++) {
    lp_ranges *range = &into->ranges[side];
    lp_ranges_round(plan, side, count, &result.ranges[side], range, result.is_doubtful);
    EACH result.is_doubtful[i] |=
        ~lp_ones_if(fabs(range->low[i]) + fabs(range->high[i]) < INFINITY);
    if (lp_plan_may_skip_rounding(plan)) {
      lp_include_wider_roundings(plan, count, NULL, &result.ranges[side]);
      lp_ranges_include(count, result.ranges[side].low, result.ranges[side].high, range);
    }
    EACH {
      range->low[i] = lesser(into->canonical[i], range->low[i]);
      range->high[i] = greater(into->canonical[i], range->high[i]);
      is_doubtful[i] |= result.is_doubtful[i] | result.has_nan[i] |
                        ~lp_ones_if(fabs(range->low[i]) + fabs(range->high[i]) < INFINITY);
    }
  }
  return true;
}

/* Whether a value that lies from a to b is surely no subnormal. */
LP_INLINE uint64_t is_kept(double a, double b, double limit) {
  return lp_ones_if(a >= limit) | lp_ones_if(b <= -limit) | lp_ones_if(fabs(a) + fabs(b) == 0);
}

LP_INLINE void note_ranges(const choices *factor, double limit, int count, outcome *result) {
  const lp_ranges *inner = &factor->ranges[LP_INNER], *outer = &factor->ranges[LP_OUTER];
  EACH {
    result->is_range[i] |= lp_ones_if(inner->low[i] < inner->high[i]);
    /* Two zeros make a range too. */
    result->is_exact[i] &=
        lp_ones_if(outer->low[i] == outer->high[i]) & lp_ones_if(outer->low[i] != 0);
  }
  for (int i = 0; i < (limit > 0 ? count : 0); i++)
    result->is_doubtful[i] |= ~(is_kept(outer->low[i], inner->low[i], limit) &
                                is_kept(inner->high[i], outer->high[i], limit));
}

/* Returns whether any value may be flushed. */
LP_INLINE bool split(choices *factor, double limit, int count, outcome *result) {
  uint64_t has_any = 0;
  EACH {
    const double value = factor->canonical[i];
    const uint64_t is_subnormal = lp_ones_if(value != 0) & lp_ones_if(fabs(value) < limit);
    for (lp_side side = LP_INNER; side <= LP_OUTER; side++) {
      factor->ranges[side].low[i] = value;
      factor->ranges[side].high[i] = is_subnormal ? 0 * value : value;
    }
    result->is_split[i] |= is_subnormal;
    has_any |= is_subnormal;
  }
  return has_any;
}

/* As has_monotone_corners, for every range within the outer ones. */
LP_INLINE void doubt_turns(const lp_plan *plan, const choices *factors, int count,
                           outcome *result) {
  const lp_pointwise *pointwise = plan->formula->pointwise;
  const int factor_count = plan->formula->factor_count;
  for (int factor = 0; factor < factor_count; factor++) {
    const lp_ranges *range = &factors[factor].ranges[LP_OUTER];
    double turn[2] = {NAN, NAN};
    if (pointwise->has_turn)
      memcpy(turn, pointwise->turn, sizeof turn);
    else if (pointwise->divides && factor == factor_count - 1)
      turn[0] = turn[1] = 0;
    EACH {
      const double low = lesser(range->low[i], range->high[i]);
      const double high = greater(range->low[i], range->high[i]);
      result->is_doubtful[i] |=
          ~result->is_exact[i] & (~lp_ones_if(fabs(low) + fabs(high) < INFINITY) |
                                  (lp_ones_if(low <= turn[1]) & lp_ones_if(high >= turn[0])));
    }
  }
}

/* ---- Formulas ---- */

/* No f64 lies between an f64 product and its rounding, so ranges miss what contraction gives. */
LP_CLONES static void include_contraction(const lp_plan *plan, int factor, places at,
                                          const choices *factors, lp_ranges *restrict inner) {
  const lp_plan *source = plan->factors[factor].open_source;
  const lp_operator *op = plan->call.op;
  if ((op != &lp_add && op != &lp_sub) || plan->result.format->bits < 64 || !source ||
      source->call.op != &lp_mul || !lp_plan_may_skip_rounding(source))
    return;
  const double signs[] = {1, op == &lp_sub ? -1 : 1}, *addends = factors[!factor].canonical;
  const int count = at.count;
  int64_t list[LP_TILE];
  _Alignas(64) double x[LP_TILE], y[LP_TILE];
  at = follow(&plan->factors[factor].by_result, at, list);
  read_values(&source->factors[0].by_result, at, x);
  read_values(&source->factors[1].by_result, at, y);
  EACH {
    const double value = fma(signs[factor] * x[i], y[i], signs[!factor] * addends[i]);
    inner->low[i] = lesser(value, inner->low[i]);
    inner->high[i] = greater(value, inner->high[i]);
  }
}

/* `varying` has a bit for each factor whose two choices differ anywhere. Flushing gives results
 * with gaps between them, so with `verdicts` it weighs those corner by corner. */
LP_CLONES static void visit_corners(const lp_plan *plan, const choices *factors, unsigned varying,
                                    lp_side side, int count, outcome *restrict result,
                                    lp_verdicts *verdicts) {
  lp_ranges *whole = &result->ranges[side];
  _Alignas(64) double allowances[LP_TILE];
  EACH {
    whole->low[i] = INFINITY;
    whole->high[i] = -INFINITY;
    allowances[i] = 0;
  }
  for (unsigned chosen = 0; chosen <= varying; chosen++) {
    if (chosen & ~varying)
      continue;
    lp_corner corner;
    for (int i = 0; i < plan->formula->factor_count; i++) {
      const lp_ranges *range = &factors[i].ranges[side];
      memcpy(corner.factors[i], chosen >> i & 1 ? range->high : range->low, count * sizeof(double));
    }
    lp_corner_evaluate(plan, side, count, &corner, allowances, result->is_doubtful);
    lp_ranges_include(count, corner.exact.low, corner.exact.high, whole);
    EACH result->has_nan[i] |= lp_ones_if(corner.exact.low[i] != corner.exact.low[i]);
    if (verdicts)
      lp_ranges_accept(plan, count, &corner.exact, result->is_split, result->is_exact, verdicts);
  }
  for (int i = 0; i < (plan->constants.curve ? count : 0); i++) {
    whole->low[i] -= allowances[i];
    whole->high[i] += allowances[i];
  }
}

/* Returns false if it can say nothing. */
LP_CLONES static bool evaluate(const lp_plan *plan, places at, outcome *restrict result,
                               lp_verdicts *verdicts, int *visits) {
  if (!is_served(plan) || ++*visits > MOST_VISITS)
    return false;
  const lp_pointwise *pointwise = plan->formula->pointwise;
  const int count = at.count;
  EACH {
    result->is_doubtful[i] = result->has_nan[i] = result->is_split[i] = result->is_range[i] = 0;
    result->is_exact[i] = UINT64_MAX;
  }
  choices factors[LP_MAX_FACTORS];
  factors[0].canonical[0] = 0; /* GCC cannot see that there is a factor */
  unsigned varying = 0;
  bool has_splits = false, is_open = false;
  for (int i = 0; i < plan->formula->factor_count; i++) {
    const lp_factor *factor = &plan->factors[i];
    const double limit = lp_flush_limit(factor->by_result.format, factor->flushes);
    read_values(&factor->by_result, at, factors[i].canonical);
    if (factor->open_source) {
      int64_t list[LP_TILE];
      if (!find_ranges(factor->open_source, follow(&factor->by_result, at, list), &factors[i],
                       result->is_doubtful, visits))
        return false;
      note_ranges(&factors[i], limit, count, result);
      is_open |= lp_plan_may_skip_rounding(factor->open_source);
      varying |= 1U << i;
    } else if (split(&factors[i], limit, count, result)) {
      has_splits = true;
      varying |= 1U << i;
    }
  }
  doubt_turns(plan, factors, count, result);

  lp_ranges *inner = &result->ranges[LP_INNER], *outer = &result->ranges[LP_OUTER];
  visit_corners(plan, factors, varying, LP_INNER, count, result, has_splits ? verdicts : NULL);
  visit_corners(plan, factors, varying, LP_OUTER, count, result, NULL);
  for (int i = 0; is_open && i < plan->formula->factor_count; i++)
    include_contraction(plan, i, at, factors, inner);
  /* A subnormal that wins a comparison as zero may be copied as it is. */
  const double copied = lp_flush_limit(plan->result.format, pointwise->picks);
  for (int i = 0; i < (has_splits && pointwise->picks ? count : 0); i++) {
    outer->low[i] = result->is_split[i] ? lesser(-copied, outer->low[i]) : outer->low[i];
    outer->high[i] = result->is_split[i] ? greater(copied, outer->high[i]) : outer->high[i];
  }
  if (is_open && !pointwise->always_rounds) {
    lp_include_wider_roundings(plan, count, result->is_range, inner);
    lp_include_wider_roundings(plan, count, NULL, outer);
  }
  return true;
}

/* ---- Verdicts ---- */

LP_CLONES bool lp_fast_weigh_departures(const lp_plan *plan, const lp_tile *tile,
                                        const uint64_t *results, lp_verdicts *restrict verdicts) {
  const int count = tile->count;
  int visits = 0;
  outcome result;
  if (!is_served(plan))
    return false;
  lp_verdicts_start(verdicts, plan, count, results);
  if (!evaluate(plan, (places){tile->first, count, NULL}, &result, verdicts, &visits))
    return false;
  const uint64_t holds_nan = lp_format_has_nan(plan->result.format);
  /* What one corner of a slope allows is right, though another may leave the rest undetermined. */
  const uint64_t is_slope = lp_ones_if(plan->is_gradient && plan->constants.curve);
  _Alignas(64) uint64_t is_whole[LP_TILE], is_sure[LP_TILE];
  EACH {
    is_sure[i] = is_slope & verdicts->is_right[i];
    is_whole[i] = ~result.is_split[i] | result.is_range[i];
    result.is_doubtful[i] |= result.has_nan[i] & ~(result.is_exact[i] & -holds_nan);
    verdicts->is_right[i] |=
        result.has_nan[i] & lp_ones_if(verdicts->values[i] != verdicts->values[i]);
  }
  lp_ranges_accept(plan, count, &result.ranges[LP_INNER], is_whole, result.is_exact, verdicts);
  lp_ranges_refute(plan, count, &result.ranges[LP_OUTER], result.is_doubtful, verdicts);
  EACH verdicts->is_right[i] |= is_sure[i];
  return true;
}

LP_CLONES void lp_fast_count_values(const lp_plan *plan, const lp_tile *tile,
                                    uint64_t *restrict counts) {
  const int count = tile->count;
  int visits = 0;
  choices found;
  _Alignas(64) uint64_t is_doubtful[LP_TILE] = {0};
  memset(counts, 0, count * sizeof *counts);
  if (!is_served(plan))
    return;
  lp_tile_values(plan->result.format, count, tile->codes, found.canonical);
  if (!find_ranges(plan, (places){tile->first, count, NULL}, &found, is_doubtful, &visits))
    return;
  EACH counts[i] = ~is_doubtful[i] & lp_ranges_count(found.ranges, i);
}
