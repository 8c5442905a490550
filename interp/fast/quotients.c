/* Finds whether a quotient's steps stay in range. check_steps in plain/terms.c is the definition.
 */
#include "quotients.h"

enum {
  UNDEFINED, /* it has no canonical value */
  IRREGULAR, /* the plain definition must decide */
  OPEN,      /* a departure allows any result */
  MAY_BE_OPEN,
  BOUNDED,
};

/* Far more than the few roundings of a step here. */
static const double MARGIN = 0x1p-40;
/* Within this of 1, neither half of a pair underflows. */
static const double PAIR_LIMIT = 0x1p600;

typedef struct range {
  double least, greatest;
} range;

static range safe_range(const lp_format *format) {
  int least, most;
  lp_format_safe_exponents(format, &least, &most);
  return (range){ldexp(1, least), ldexp(1, most)};
}

LP_INLINE range including(range of, double magnitude) {
  return (range){lp_unsigned_min(of.least, magnitude), lp_unsigned_max(of.greatest, magnitude)};
}

LP_INLINE range times(range of, double factor) {
  return (range){of.least * factor, of.greatest * factor};
}

/* A positive margin tells that it surely is, and a negative one that it may be. */
LP_INLINE uint64_t is_within(range inner, range outer, double margin) {
  return lp_ones_if(inner.least >= outer.least * (1 + margin)) &
         lp_ones_if(inner.greatest < outer.greatest * (1 - margin));
}

LP_INLINE double choose(uint64_t mask, double chosen, double other) {
  return lp_from_bits((lp_to_bits(chosen) & mask) | (lp_to_bits(other) & ~mask));
}

static double flush_limit(const lp_factor *factor) {
  return lp_flush_limit(factor->by_result.format, factor->flushes);
}

/* The term is g/y, or g*x/y^2. */
LP_CLONES void lp_quotients_rank(const lp_plan *plan, int count,
                                 double (*restrict factors)[LP_TILE], double *restrict ranks) {
  const int last = plan->formula->factor_count - 1;
  const uint64_t has_x = lp_ones_if(last == 2);
  const range strict = safe_range(plan->strict_format), pairs = {1 / PAIR_LIMIT, PAIR_LIMIT};
  const range declared = safe_range(lp_plan_step_format(plan));
  const double g_limit = flush_limit(&plan->factors[0]), x_limit = flush_limit(&plan->factors[1]);
  const double y_limit = flush_limit(&plan->factors[last]);
  for (int i = 0; i < count; i++) {
    const double g = fabs(factors[0][i]), x = choose(has_x, fabs(factors[1][i]), 0);
    const double y = fabs(factors[last][i]), reciprocal = 1 / y;
    /* Steps with a factor 0 are always safe. With a 1 there, they repeat other steps. */
    const uint64_t uses_g = lp_ones_if(g != 0), uses_x = lp_ones_if(x != 0);
    const double a = choose(uses_g, g, 1), b = choose(uses_x, x, 1);
    const range numerators = including(including(including((range){1, 1}, a), b), a * b);
    /* A step that overflows or underflows f64 here is out of range in any case. */
    const range once = times(numerators, reciprocal);
    const range twice = times(once, choose(has_x, reciprocal, 1));
    const range steps = including(including(including(once, twice.least), twice.greatest),
                                  choose(uses_g & uses_x, a * b, reciprocal));

    const uint64_t is_finite =
        lp_ones_if(g < INFINITY) & lp_ones_if(x < INFINITY) & lp_ones_if(y < INFINITY);
    const uint64_t is_flushed = (uses_g & lp_ones_if(g < g_limit)) |
                                (uses_x & lp_ones_if(x < x_limit)) | lp_ones_if(y < y_limit);
    const uint64_t is_regular = is_within(steps, strict, MARGIN) & is_within(steps, pairs, 0) &
                                is_within(numerators, pairs, 0);
    double rank = choose(is_within(steps, declared, MARGIN), BOUNDED, MAY_BE_OPEN);
    rank = choose(is_within(steps, declared, -MARGIN) & ~is_flushed, rank, OPEN);
    rank = choose(is_regular, rank, IRREGULAR);
    ranks[i] = choose(is_finite & is_within(steps, strict, -MARGIN), rank, UNDEFINED);
  }
}

LP_CLONES void lp_quotients_describe(const double *restrict ranks, int count,
                                     lp_sums *restrict sums) {
  for (int i = 0; i < count; i++) {
    sums->grain[i] = ranks[i] > IRREGULAR ? LP_LEAST_GRAIN : 0;
    sums->below[i] = sums->above[i] = ranks[i] < BOUNDED ? NAN : 0;
  }
}

LP_CLONES void lp_quotients_mark(const double *restrict ranks, lp_tile *restrict tile) {
  const int count = tile->count;
  for (int i = 0; i < count; i++) {
    const uint64_t is_undefined = lp_ones_if(ranks[i] == UNDEFINED), marks = tile->marks[i];
    const uint64_t is_open = lp_ones_if(ranks[i] == OPEN) & lp_ones_if(marks == 0);
    tile->codes[i] &= ~is_undefined;
    tile->marks[i] = is_undefined ? LP_MARK_UNDETERMINED : marks | (is_open & LP_MARK_UNBOUNDED);
  }
}
