/* One result of one node, laid out for evaluation: its formula, factors and arithmetic. */
#ifndef LPRUN_INTERP_PLAN_H
#define LPRUN_INTERP_PLAN_H

#include "profile.h"
#include "scaling.h"

/* The element of a factor for result element i and term j is at the sum of two positions: that of
 * i in `by_result` and that of j in `by_term`. */
typedef struct lp_factor {
  const lp_tensor *tensor;
  lp_view by_result;
  lp_view by_term;
  bool flushes; /* its subnormals may count as zero */
  /* In a fused run, the pointwise node that computed it, if departures leave its values open. */
  const struct lp_plan *open_source;
} lp_factor;

typedef struct lp_plan {
  const lp_formula *formula;
  lp_factor factors[LP_MAX_FACTORS];

  lp_signature call;
  const lp_profile *profile;
  /* By operand, NULL where one is left out. After them comes a gradient's upstream value, or a
   * call's second result, which is still the back end's while the first is judged. */
  const lp_tensor *tensors[LP_UPSTREAM + 1];
  void *data[LP_UPSTREAM + 1];
  bool has_second_result; /* from a back end, and not hidden */

  const lp_tensor *target;
  int role; /* the operand whose gradient it is, or LP_UPSTREAM */
  lp_view result;
  lp_constants constants;
  bool is_gradient;
  bool is_integer; /* the factors are */
  bool has_signless_zero;

  int64_t term_count;
  int64_t divisor;        /* of the sum; 1 but for a mean */
  int64_t rows, columns;  /* of each result matrix, if the operator is a matrix product */
  int64_t folded_batches; /* products that a gradient over a broadcast batch adds up */

  const lp_format *strict_format; /* of sums and steps: f32, or f64 if any tensor read is f64 */
  lp_arithmetic arithmetic;
  bool flushes_result;

  lp_quantization quantization;
  lp_product_scaling scaling;
  void *memo; /* what a composite's plain definition may use while its fast path runs, or NULL */
} lp_plan;

/* Plans a valid node's `result`th result. Factors are read from `sources`, by buffer, where that
 * and its entry are not NULL. */
void lp_plan_build(lp_plan *plan, const lp_program *program, const lp_node *node, int result,
                   void *const *sources, const lp_profile *profile);

static inline bool lp_plan_declares(const lp_plan *plan, lp_departure departure) {
  return plan->arithmetic.departures & departure;
}

/* Whether subnormals of this format may count as zero. */
bool lp_plan_flushes(const lp_plan *plan, const lp_format *format);

/* Whether a departure changes the values that go into a formula or its steps. */
bool lp_plan_is_widened(const lp_plan *plan);

/* Whether a factor of a sum's terms may be rounded to tf32. */
bool lp_plan_cuts_factor(const lp_plan *plan, int factor);

/* Whether a sum's products may be rounded before they are added, and to which format. */
bool lp_plan_narrows_products(const lp_plan *plan);
const lp_format *lp_plan_narrow_format(const lp_plan *plan);

/* How often a term may be rounded outside the accumulator, and in which arithmetic: where each
 * batch's share of a gradient is stored as a tensor, or a scaled product's steps are narrow. */
int lp_plan_count_stores(const lp_plan *plan, lp_arithmetic *stored);

/* A sum's n, which counts an addend, and the roundings that rule 2 allows each term. */
int64_t lp_plan_count_terms(const lp_plan *plan);
int64_t lp_plan_count_roundings(const lp_plan *plan);

lp_multipliers lp_plan_multipliers(const lp_plan *plan);

/* The scale of a factor for one term of one result element; 1 if it has none. */
double lp_plan_scale(const lp_plan *plan, int side, int64_t index, int64_t term);

/* The format of a formula's steps, and the arithmetic that divides by a count. */
const lp_format *lp_plan_step_format(const lp_plan *plan);
lp_arithmetic lp_plan_division(const lp_plan *plan);

/* The allowance of a transcendental function or of its gradient: its ulps times 2^-p, and times t.
 */
typedef struct lp_allowance {
  double unit, underflow;
  double cubic; /* what g |x|^3 is multiplied by */
} lp_allowance;
lp_allowance lp_plan_allowance(const lp_plan *plan);

/* How often a quotient's own steps may round: each division twice, if it is by a reciprocal. */
static inline int lp_quotient_roundings(const lp_plan *plan) {
  return plan->arithmetic.departures & LP_RECIPROCAL_DIVISION ? 6 : 4;
}

/* How often dividing by a count may round: the count, its reciprocal and the product. */
static inline int lp_division_roundings(int64_t count, int precision) {
  int64_t odd_part = count >> __builtin_ctzll(count);
  return odd_part == 1 ? 0 : 2 + (odd_part >> precision != 0);
}

static inline bool lp_is_reciprocal_normal(int64_t count, const lp_arithmetic *arithmetic) {
  return 63 - __builtin_clzll(count) < -arithmetic->least_normal || count == 1;
}

/* The value of an element of one of the plan's tensors, by its logical index. */
double lp_plan_element(const lp_plan *plan, int tensor, int64_t index);
/* The value of a scalar among the plan's tensors; 1 if it is left out. */
double lp_plan_scalar(const lp_plan *plan, int tensor);

/* A factor's codes for `count` terms of one result element. */
void lp_plan_load_terms(const lp_factor *factor, int64_t index, int64_t first_term, int count,
                        uint64_t *codes);

#endif
