/* Mechanisms that act on sums. One that leaves the accumulator right must put each result within
 * the sum rule's bound of its own terms. A narrow accumulator must give the very bits, in one of
 * the usual orders. f64 is close enough here, since a misfit only withholds a name. */
#include "mechanisms.h"

#include "fast/sums.h"

#include <stdlib.h>

enum { MOST_LANES = 256, MOST_DROPPED = 64, LEAST_SHORT_RESULTS = 4 };

typedef enum order { IN_LANES, IN_BLOCKS, PAIRWISE, IN_REMAINDER } order;

typedef struct trial {
  const lp_mechanism *mechanism;
  const lp_format *narrow; /* of partial sums; NULL if the accumulator is right */
  lp_format own_format;
  order order;
  int64_t size; /* lanes, or terms in a block, or terms that are dropped */
  double *terms;
  int64_t *loaded; /* the element whose terms those are */
} trial;

static double narrowed_as(double value, const lp_format *format, lp_round_mode mode) {
  uint64_t code;
  lp_format_round_double(format, value, (lp_rounding){.mode = mode}, &code);
  return lp_format_to_double(format, code);
}

static double narrowed(double value, const lp_format *format) {
  return narrowed_as(value, format, LP_NEAREST_EVEN);
}

/* Integers sum exactly, which f64 does too for all that it can tell. */
static int right_precision(const lp_plan *plan) {
  return plan->is_integer ? 53 : plan->arithmetic.precision;
}

static double taken(const lp_mechanism *mechanism, const lp_format *format, uint64_t code) {
  if (mechanism->intake == LP_TAKE_RIGHTLY)
    return lp_format_to_double(format, code);
  lp_exact value;
  lp_exact_decode(lp_exact_init(&value, 64), format, code);
  lp_mechanism_take(mechanism, format, value.value);
  return mpfr_get_d(value.value, MPFR_RNDN);
}

static void load_terms(const trial *of, const lp_plan *plan, int64_t index) {
  const lp_formula *formula = plan->formula;
  if (*of->loaded == index)
    return;
  *of->loaded = index;
  for (int64_t first = 0; first < plan->term_count; first += LP_TILE) {
    int count = (int)lp_min(plan->term_count - first, LP_TILE);
    double *terms = of->terms + first;
    for (int i = 0; i < count; i++)
      terms[i] = formula->is_negated ? -1 : 1;
    for (int factor = 0; factor < formula->factor_count; factor++) {
      uint64_t codes[LP_TILE];
      lp_plan_load_terms(&plan->factors[factor], index, first, count, codes);
      int power = factor == formula->factor_count - 1 ? formula->denominator_power : 0;
      for (int i = 0; i < count; i++) {
        double value = taken(of->mechanism, plan->factors[factor].by_term.format, codes[i]);
        terms[i] = power ? terms[i] / pow(value, power) : terms[i] * value;
      }
    }
    for (int i = 0; of->mechanism->summing == LP_SUM_ROUNDED_TERMS && i < count; i++)
      terms[i] =
          narrowed(terms[i], plan->is_gradient ? plan->result.format : plan->constants.format);
  }
}

/* ---- Narrow sums ---- */

static double sum_along(const double *terms, int64_t count, int64_t step, const lp_format *format,
                        lp_round_mode mode) {
  double sum = 0;
  for (int64_t i = 0; i < count; i += step)
    sum = narrowed_as(sum + terms[i], format, mode);
  return sum;
}

static double sum_pairwise(const double *terms, int64_t count, const lp_format *format) {
  if (count <= 2)
    return sum_along(terms, count, 1, format, LP_NEAREST_EVEN);
  return narrowed(sum_pairwise(terms, count / 2, format) +
                      sum_pairwise(terms + count / 2, count - count / 2, format),
                  format);
}

static double sum_narrowly(const trial *of, const lp_plan *plan) {
  const int64_t count = plan->term_count, size = of->size;
  if (of->order == PAIRWISE)
    return sum_pairwise(of->terms, count, of->narrow);
  if (of->order == IN_REMAINDER) { /* what whole blocks leave over goes to a simpler kernel */
    int64_t body = count - count % size;
    return sum_along(of->terms, body, 1, plan->strict_format, LP_NEAREST_EVEN) +
           narrowed(
               sum_along(of->terms + body, count - body, 1, plan->strict_format, LP_NEAREST_EVEN),
               of->narrow);
  }
  bool only_pieces = of->mechanism->summing == LP_SUM_NARROW_PIECES;
  const lp_format *inner = only_pieces ? plan->strict_format : of->narrow;
  double total = 0;
  for (int64_t first = 0; first < (of->order == IN_LANES ? size : count);
       first += of->order == IN_LANES ? 1 : size) {
    double piece = of->order == IN_LANES ? sum_along(of->terms + first, count - first, size, inner,
                                                     of->mechanism->mode)
                                         : sum_along(of->terms + first, lp_min(size, count - first),
                                                     1, inner, of->mechanism->mode);
    piece = narrowed(piece, of->narrow);
    total = narrowed(total + piece, inner);
  }
  return total;
}

/* ---- Right sums ---- */

static double sum_rightly(const trial *of, const lp_plan *plan, double *bound) {
  bool is_short = of->mechanism->summing == LP_SUM_SHORT_RESULTS;
  int precision = is_short ? of->mechanism->bits : right_precision(plan);
  int64_t count =
      plan->term_count - (of->mechanism->summing == LP_SUM_DROPPING_TAIL ? of->size : 0);
  double sum = 0, rest = 0, magnitude = 0, grain = INFINITY;
  for (int64_t i = 0; i < count; i++) {
    double error;
    sum = lp_two_sum(sum, of->terms[i], &error);
    rest += error;
    magnitude += fabs(of->terms[i]);
    grain = fmin(grain, lp_grain_of(of->terms[i]));
  }
  if (!isfinite(magnitude))
    return sum;
  double roundings =
      (double)count + (plan->formula->denominator_power ? lp_quotient_roundings(plan) : 0);
  double unit = ldexp(1, is_short ? 2 - precision : lp_arithmetic_unit(&plan->arithmetic));
  bool is_exact = (magnitude + fabs(sum)) / 2 < ldexp(grain, precision) &&
                  grain >= ldexp(1, plan->arithmetic.least_step);
  if (of->mechanism->summing == LP_SUM_OVERFLOWING && isinf(narrowed(sum, plan->result.format)))
    return sum * INFINITY;
  if (!is_exact && !plan->is_integer)
    *bound = expm1(roundings * log1p(unit)) * magnitude +
             roundings * ldexp(1, plan->arithmetic.least_step);
  return sum + rest;
}

static int significant_bits(const lp_format *format, uint64_t code) {
  uint64_t significand = lp_format_decode(format, code).significand;
  return significand ? 64 - __builtin_clzll(significand) - __builtin_ctzll(significand) : 0;
}

static bool fits_element(const lp_scene *scene, int64_t index, const void *context) {
  const trial *of = context;
  const lp_plan *plan = &scene->plan;
  if (of->mechanism->summing == LP_SUM_SHORT_RESULTS &&
      significant_bits(plan->result.format, lp_code_of(&scene->delivered, index)) >
          of->mechanism->bits)
    return false;
  load_terms(of, plan, index);
  double bound = 0, divisor = (double)plan->divisor;
  double sum = of->narrow ? sum_narrowly(of, plan) : sum_rightly(of, plan, &bound);
  /* Near the accumulator's overflow, too much is allowed to tell anything. */
  if (scene->verdicts[index] != LP_ELEMENT_WRONG && !of->narrow &&
      !(fabs(sum) + bound < plan->arithmetic.largest))
    return true;
  if (plan->divisor > 1 && lp_division_roundings(plan->divisor, plan->arithmetic.precision))
    bound += ldexp(fabs(sum), 2 - plan->arithmetic.precision);
  bound = isfinite(sum) ? bound : 0;

  lp_exact low, high;
  mpfr_set_d(lp_exact_init(&low, 64), (sum - bound) / divisor, MPFR_RNDN);
  mpfr_set_d(lp_exact_init(&high, 64), (sum + bound) / divisor, MPFR_RNDN);
  return lp_mechanism_yields(of->mechanism, scene, index, low.value, high.value);
}

/* ---- The variants of each mechanism ---- */

static bool fits_in(const lp_scene *scene, trial *of, order in, int64_t size) {
  of->order = in;
  of->size = size;
  return lp_scene_all(scene, fits_element, of);
}

static bool fits_some_order(const lp_scene *scene, trial *of) {
  int64_t count = scene->plan.term_count;
  if (of->mechanism->summing == LP_SUM_NARROWLY &&
      (fits_in(scene, of, IN_LANES, 1) || fits_in(scene, of, PAIRWISE, 0)))
    return true;
  for (int64_t size = 2; size < count; size *= 2)
    if (fits_in(scene, of, IN_BLOCKS, size) ||
        (of->mechanism->summing == LP_SUM_NARROW_PIECES &&
         fits_in(scene, of, IN_REMAINDER, size)) ||
        (size <= MOST_LANES &&
         (fits_in(scene, of, IN_BLOCKS, (count + size - 1) / size) ||
          fits_in(scene, of, IN_BLOCKS, count / size) || fits_in(scene, of, IN_LANES, size))))
      return true;
  /* A gradient may store each batch's product before it adds them. */
  return scene->plan.folded_batches > 1 &&
         fits_in(scene, of, IN_BLOCKS, count / scene->plan.folded_batches);
}

/* Short results prove nothing unless many are wrong and use every one of their bits. */
static bool has_full_short_results(const lp_scene *scene, int bits) {
  const lp_format *format = scene->plan.result.format;
  int count = 0;
  for (int64_t index = 0; index < scene->plan.result.count; index++)
    count += scene->verdicts[index] == LP_ELEMENT_WRONG &&
             significant_bits(format, lp_code_of(&scene->delivered, index)) == bits;
  return lp_format_precision(format) > bits + 4 && count >= LEAST_SHORT_RESULTS;
}

static bool fits_some_tail(const lp_scene *scene, trial *of) {
  int64_t count = scene->plan.term_count;
  for (int64_t dropped = 1; dropped <= count / 2 && dropped <= MOST_DROPPED; dropped++)
    if (fits_in(scene, of, IN_LANES, dropped))
      return true;
  return false;
}

static bool fits(const lp_scene *scene, trial *of) {
  const lp_plan *plan = &scene->plan;
  const lp_mechanism *mechanism = of->mechanism;
  switch (mechanism->summing) {
  case LP_SUM_NARROWLY:
    of->narrow = &of->own_format;
    of->own_format = *lp_format_find(mechanism->format);
    of->own_format.padding_bits =
        mechanism->bits ? lp_format_precision(of->narrow) - mechanism->bits : 0;
    of->own_format.fraction_bits -= of->own_format.padding_bits;
    /* Among many orders, one could fit such a rare width by chance. */
    if (mechanism->mode == LP_TOWARD_ZERO || mechanism->bits)
      return fits_in(scene, of, IN_LANES, 1);
    return lp_format_precision(of->narrow) < right_precision(plan) && fits_some_order(scene, of);
  case LP_SUM_NARROW_PIECES:
    of->narrow = plan->result.format;
    return !plan->is_integer && fits_some_order(scene, of);
  case LP_SUM_DROPPING_TAIL: return fits_some_tail(scene, of);
  case LP_SUM_SHORT_RESULTS:
    return has_full_short_results(scene, mechanism->bits) && lp_scene_all(scene, fits_element, of);
  case LP_SUM_OVERFLOWING: return plan->divisor > 1 && lp_scene_all(scene, fits_element, of);
  default:
    return mechanism->intake != LP_TAKE_RECIPROCAL && mechanism->finish != LP_FINISH_SHORTENED &&
           lp_scene_all(scene, fits_element, of);
  }
}

bool lp_fits_sum(const lp_mechanism *mechanism, const lp_scene *scene) {
  if (scene->plan.term_count == 0)
    return false;
  trial of = {mechanism, .terms = malloc(scene->plan.term_count * sizeof(double)),
              .loaded = &(int64_t){-1}};
  bool does_fit = fits(scene, &of);
  free(of.terms);
  return does_fit;
}
