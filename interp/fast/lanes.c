/* Sums of any layout, in lanes of twice f64's precision (Ogita, Rump and Oishi's Dot2).
 *
 * The lanes run across result elements, or across one element's terms and are then folded. */
#include "fast.h"
#include "integer_sums.h"
#include "quotients.h"
#include "scaled.h"

#include <assert.h>
#include <omp.h>

enum { FOLDED_LANES = 64 };

typedef struct lanes {
  lp_sums sums;                 /* `grain` holds the first factor's */
  double second_grain[LP_TILE]; /* or the rank of a sum of quotients */
  uint64_t wrapped[LP_TILE];    /* an integer sum */
} lanes;

typedef struct terms {
  _Alignas(64) uint64_t codes[LP_MAX_FACTORS][LP_TILE];
  double values[LP_MAX_FACTORS][LP_TILE];
  double scales[LP_MAX_FACTORS][LP_TILE]; /* of a scaled_matmul */
  double ranks[LP_TILE];                  /* of quotients */
} terms;

LP_CLONES static void clear(const lp_plan *plan, lanes *to, int count) {
  lp_sums *sums = &to->sums;
  const double second_grain = plan->formula->factor_count > 1 ? INFINITY : 1;
  sums->has_huge = false;
  for (int i = 0; i < count; i++) {
    sums->high[i] = sums->low[i] = sums->positive[i] = sums->negative[i] = 0;
    sums->below[i] = sums->above[i] = 0;
    sums->grain[i] = INFINITY;
    to->second_grain[i] = second_grain;
    to->wrapped[i] = 0;
  }
}

LP_INLINE void add_weight(lp_sums *sums, int lane, double weight) {
  sums->positive[lane] += weight > 0 ? weight : 0;
  sums->negative[lane] -= weight < 0 ? weight : 0;
}

LP_INLINE void add_pair(lp_sums *sums, int lane, double high, double low, double weight) {
  double error;
  sums->high[lane] = lp_two_sum(sums->high[lane], high, &error);
  sums->low[lane] += error + low;
  add_weight(sums, lane, weight);
}

LP_INLINE void add_products(const lp_plan *plan, lanes *restrict to, const double *restrict x,
                            const double *restrict y, const double *restrict x_scales,
                            const double *restrict y_scales, int count, bool has_y,
                            bool has_scales) {
  const double sign = plan->formula->is_negated ? -1 : 1;
  const double x_normal = lp_raising_threshold(plan, 0);
  const double y_normal = has_y ? lp_raising_threshold(plan, 1) : 0;
  for (int i = 0; i < count; i++) {
    double a = sign * x[i], b = has_y ? y[i] : 1;
    double weight = lp_raised(a, x_normal) * lp_raised(b, y_normal);
    if (has_scales) {
      a *= x_scales[i];
      b *= y_scales[i];
      weight *= x_scales[i] * y_scales[i];
    }
    double product = a * b;
    add_pair(&to->sums, i, product, has_y ? fma(a, b, -product) : 0, weight);
    to->sums.grain[i] = lp_unsigned_min(to->sums.grain[i], lp_grain_of(a));
    if (has_y)
      to->second_grain[i] = lp_unsigned_min(to->second_grain[i], lp_grain_of(b));
  }
}

LP_INLINE void add_integers(const lp_plan *plan, lanes *restrict to, const uint64_t *restrict x,
                            const uint64_t *restrict y, int count, bool has_y) {
  for (int i = 0; i < count; i++)
    to->wrapped[i] += x[i] * (has_y ? y[i] : 1);
  const bool is_signed = plan->constants.format->has_sign;
  const int estimated = lp_sums_need_estimates(plan) ? count : 0;
  for (int i = 0; i < estimated; i++)
    add_weight(&to->sums, i,
               lp_integer_value(x[i], is_signed) * (has_y ? lp_integer_value(y[i], is_signed) : 1));
}

/* Each division leaves a relative error under 2^-102. */
LP_INLINE void divide_pair(double *high, double *low, double divisor) {
  double quotient = *high / divisor;
  *low = (fma(-quotient, divisor, *high) + *low) / divisor;
  *high = quotient;
}

LP_INLINE void add_quotients(const lp_plan *plan, lanes *restrict to, const double *restrict g,
                             const double *restrict x, const double *restrict y,
                             const double *restrict ranks, int count, bool is_squared) {
  const double sign = plan->formula->is_negated ? -1 : 1;
  for (int i = 0; i < count; i++) {
    double a = sign * g[i], b = is_squared ? x[i] : 1;
    double high = a * b, low = fma(a, b, -high);
    divide_pair(&high, &low, y[i]);
    if (is_squared)
      divide_pair(&high, &low, y[i]);
    add_pair(&to->sums, i, high, low, high);
    to->second_grain[i] = lp_unsigned_min(to->second_grain[i], ranks[i]);
  }
}

LP_CLONES static void add_shifts(const lp_plan *plan, lp_sums *restrict to, terms *restrict from,
                                 int count, int width) {
  lp_shifts shifts;
  lp_shift_terms(plan, count, from->values, &shifts);
  for (int i = 0; i < (plan->scaling.has_scales ? count : 0); i++) {
    double scale = from->scales[0][i] * from->scales[1][i];
    double below = shifts.below[i], above = shifts.above[i];
    shifts.below[i] = (scale < 0 ? above : below) * fabs(scale);
    shifts.above[i] = (scale < 0 ? below : above) * fabs(scale);
    shifts.weight[i] *= scale;
  }
  for (int at = 0; at < count; at += width) {
    int length = (int)lp_min(count - at, width);
    for (int i = 0; i < length; i++) {
      to->below[i] += shifts.below[at + i];
      to->above[i] += shifts.above[at + i];
      add_weight(to, i, shifts.weight[at + i]);
    }
  }
}

/* Adds `count` terms, of which each `width` in a row go to lanes 0 to width - 1. */
LP_CLONES static void add_terms(const lp_sum_rule *rule, lanes *restrict to, terms *restrict from,
                                int count, int width) {
  const lp_plan *plan = rule->plan;
  const int factors = plan->formula->factor_count, power = plan->formula->denominator_power;
  assert(factors > 0);
  for (int i = 0; i < (plan->is_integer ? factors : 0); i++)
    lp_tile_extend(plan->constants.format, count, from->codes[i]);
  for (int i = 0; i < (rule->reads_f64 ? factors : 0); i++)
    to->sums.has_huge |= lp_has_huge(from->values[i], count);
  if (power)
    lp_quotients_rank(plan, count, from->values, from->ranks);

  for (int at = 0; at < count; at += width) {
    int length = (int)lp_min(count - at, width);
    const double *first = from->values[0] + at, *last = from->values[factors - 1] + at;
    if (plan->is_integer && factors == 2)
      add_integers(plan, to, from->codes[0] + at, from->codes[1] + at, length, true);
    else if (plan->is_integer)
      add_integers(plan, to, from->codes[0] + at, NULL, length, false);
    else if (power == 2)
      add_quotients(plan, to, first, from->values[1] + at, last, from->ranks + at, length, true);
    else if (power == 1)
      add_quotients(plan, to, first, NULL, last, from->ranks + at, length, false);
    else if (plan->scaling.has_scales)
      add_products(plan, to, first, last, from->scales[0] + at, from->scales[1] + at, length, true,
                   true);
    else if (factors == 2)
      add_products(plan, to, first, last, NULL, NULL, length, true, false);
    else
      add_products(plan, to, first, NULL, NULL, NULL, length, false, false);
  }
  if (rule->is_shifted && !power)
    add_shifts(plan, &to->sums, from, count, width);
}

LP_INLINE void merge(lanes *to, int lane, const lanes *from, int source) {
  double error;
  to->sums.high[lane] = lp_two_sum(to->sums.high[lane], from->sums.high[source], &error);
  to->sums.low[lane] += error + from->sums.low[source];
  to->sums.positive[lane] += from->sums.positive[source];
  to->sums.negative[lane] += from->sums.negative[source];
  to->sums.below[lane] += from->sums.below[source];
  to->sums.above[lane] += from->sums.above[source];
  to->sums.grain[lane] = lp_unsigned_min(to->sums.grain[lane], from->sums.grain[source]);
  to->second_grain[lane] = lp_unsigned_min(to->second_grain[lane], from->second_grain[source]);
  to->wrapped[lane] += from->wrapped[source];
}

LP_CLONES static void fold(lanes *restrict to, int lane, lanes *restrict from) {
#pragma GCC unroll 6
  for (int half = FOLDED_LANES / 2; half > 0; half /= 2)
    for (int i = 0; i < half; i++)
      merge(from, i, from, half + i);
  merge(to, lane, from, 0);
  to->sums.has_huge |= from->sums.has_huge;
}

void lp_fast_read_terms(const lp_sum_rule *rule, int factor, int64_t index, int64_t first_term,
                        int count, double *values, double *scales) {
  const lp_plan *plan = rule->plan;
  lp_view view = plan->factors[factor].by_term;
  view.offset = lp_view_position(&plan->factors[factor].by_result, index);
  lp_tile_read(&view, first_term, count, values);
  if (plan->scaling.has_scales)
    lp_scaled_load(rule, factor, factor ? index % plan->columns : index / plan->columns, first_term,
                   count, scales);
}

/* Adds up one of `shares` equal runs of an element's terms. */
static void add_share(const lp_sum_rule *rule, int64_t index, int share, int shares, lanes *to) {
  const lp_plan *plan = rule->plan;
  const int64_t end = plan->term_count * (share + 1) / shares;
  terms loaded;
  clear(plan, to, FOLDED_LANES);
  for (int64_t term = plan->term_count * share / shares; term < end; term += LP_TILE) {
    int count = (int)lp_min(end - term, LP_TILE);
    for (int i = 0; i < plan->formula->factor_count; i++)
      if (plan->is_integer)
        lp_plan_load_terms(&plan->factors[i], index, term, count, loaded.codes[i]);
      else
        lp_fast_read_terms(rule, i, index, term, count, loaded.values[i], loaded.scales[i]);
    add_terms(rule, to, &loaded, count, FOLDED_LANES);
  }
}

/* Whether there are too few sums for the threads, and each is worth sharing out. */
static bool shares_terms(const lp_plan *plan) {
  return plan->term_count >= 4 * LP_PARALLEL_WORK &&
         plan->result.count < lp_min(omp_get_max_threads(), FOLDED_LANES);
}

static void add_across_terms(const lp_plan *plan, lanes *to, const lp_tile *tile) {
  const bool is_shared = shares_terms(plan);
  for (int lane = 0; lane < tile->count; lane++) {
    lanes partial;
    if (!is_shared) {
      add_share(to->sums.rule, tile->first + lane, 0, 1, &partial);
      fold(to, lane, &partial);
      continue;
    }
#pragma omp parallel private(partial)
    {
      add_share(to->sums.rule, tile->first + lane, omp_get_thread_num(), omp_get_num_threads(),
                &partial);
#pragma omp critical(shared_sum)
      fold(to, lane, &partial);
    }
  }
}

static void add_across_results(const lp_plan *plan, lanes *to, const lp_tile *tile) {
  terms loaded;
  for (int64_t term = 0; term < plan->term_count; term++) {
    for (int i = 0; i < plan->formula->factor_count; i++) {
      lp_view view = plan->factors[i].by_result;
      view.offset += lp_view_position(&plan->factors[i].by_term, term);
      if (plan->is_integer)
        lp_view_load(&view, tile->first, tile->count, loaded.codes[i]);
      else
        lp_tile_read(&view, tile->first, tile->count, loaded.values[i]);
    }
    add_terms(to->sums.rule, to, &loaded, tile->count, tile->count);
  }
}

LP_CLONES static void bound_errors(const lp_plan *plan, lanes *of, int count) {
  lp_sums *sums = &of->sums;
  const double roundings = (double)plan->term_count + 16;
  const bool divides = plan->formula->denominator_power;
  if (divides)
    lp_quotients_describe(of->second_grain, count, sums);
  for (int i = 0; i < count; i++) {
    double total = sums->positive[i] + sums->negative[i];
    if (!divides)
      sums->grain[i] = lp_safe_grain(sums->grain[i] * of->second_grain[i],
                                     fabs(sums->high[i]) < INFINITY ? total : 0);
    sums->error[i] = lp_pair_error(roundings, total, sums->grain[i]);
  }
}

/* Roughly, the cost of loading one element along a view. */
static double load_cost(const lp_view *view) {
  int64_t stride = view->strides[view->rank - 1];
  return (stride == 0 || stride == 1 ? 1 : 4) +
         32.0 / (double)lp_max(view->shape[view->rank - 1], 1);
}

static bool is_cheaper_across_terms(const lp_plan *plan) {
  if (plan->scaling.has_scales)
    return true;
  double across_terms = 512.0 / (double)lp_max(plan->term_count, 1);
  double across_results = 256.0 / (double)plan->result.count;
  for (int i = 0; i < plan->formula->factor_count; i++) {
    across_terms += load_cost(&plan->factors[i].by_term);
    across_results += load_cost(&plan->factors[i].by_result);
  }
  return across_terms < across_results;
}

void lp_fast_sum_tile(const lp_sum_rule *rule, int64_t first, int count, lp_sink sink) {
  const lp_plan *plan = rule->plan;
  lp_tile tile;
  lanes totals;
  totals.sums.rule = rule;
  lp_tile_start(&tile, first, count, &totals.sums);
  clear(plan, &totals, count);
  (is_cheaper_across_terms(plan) ? add_across_terms : add_across_results)(plan, &totals, &tile);
  if (plan->is_integer) {
    lp_round_integer_sums(&totals.sums, totals.wrapped, &tile);
  } else {
    bound_errors(plan, &totals, count);
    if (rule->scaled) {
      lp_scaled_measure(&totals.sums, first, count);
      lp_scaled_finish(&totals.sums, first, count);
    }
    lp_sums_round(&totals.sums, count, tile.codes, tile.marks);
    if (plan->formula->denominator_power)
      lp_quotients_mark(totals.second_grain, &tile);
  }
  lp_fast_deliver_sums(&totals.sums, &tile, sink);
}

typedef struct walk {
  const lp_sum_rule *rule;
  lp_sink sink;
} walk;

static void add_tile(const void *context, int64_t first, int count) {
  const walk *self = context;
  lp_fast_sum_tile(self->rule, first, count, self->sink);
}

void lp_fast_sum(const lp_plan *plan, lp_sink sink) {
  lp_sum_rule rule = lp_sum_rule_of(plan);
  lp_scaled scaled;
  lp_scaled_attach(&scaled, &rule);
  int64_t count = plan->result.count, terms_each = lp_max(plan->term_count, 1);
  if (shares_terms(plan)) {
    lp_fast_sum_tile(&rule, 0, (int)count, sink);
    return;
  }
  /* Long sums go in short tiles, so that a few of them still occupy every thread. */
  const int64_t shortest = is_cheaper_across_terms(plan)
                               ? 1
                               : lp_max(FOLDED_LANES, (count - 1) / omp_get_max_threads() + 1);
  const int64_t length = lp_min(lp_max(1 + LP_PARALLEL_WORK / terms_each, shortest), LP_TILE);
  lp_share(count, (int)length, terms_each, add_tile, &(walk){&rule, sink});
}
