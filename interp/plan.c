/* Turns a node into views over its loops. */
#include "plan.h"

#include <math.h>
#include <string.h>

/* The loops that a tensor follows, as bits, and its stride along each. */
static unsigned follow(const lp_loops *loops, int operand, const lp_tensor *tensor,
                       int64_t *strides) {
  unsigned followed = 0;
  memset(strides, 0, LP_MAX_LOOPS * sizeof *strides);
  for (int axis = 0; axis < tensor->rank; axis++)
    if (tensor->shape[axis] != 1) {
      int loop = loops->of_axis[operand][axis];
      followed |= 1U << loop;
      strides[loop] = tensor->strides[axis];
    }
  return followed;
}

static int64_t length_of(const lp_loops *loops, unsigned chosen) {
  int64_t length = 1;
  for (int loop = 0; loop < loops->count; loop++)
    length *= chosen >> loop & 1 ? loops->lengths[loop] : 1;
  return length;
}

static bool read_bound(const lp_signature *call, const char *name, uint64_t *code) {
  const lp_format *format = &call->operands[0]->format;
  const lp_attribute *bound = lp_signature_attribute(call, name);
  if (bound && bound->type == LP_ATTRIBUTE_REAL)
    lp_format_round_double(format, bound->value.real, (lp_rounding){0}, code);
  else if (bound)
    *code = (uint64_t)bound->value.integers[0] & lp_format_mask(format);
  return bound != NULL;
}

/* The format of the first operand that does not merely serve the others. */
static const lp_format *main_format(const lp_signature *call) {
  int operand = 0;
  while (call->op->operands[operand].number_format)
    operand++;
  return &call->operands[operand]->format;
}

static lp_constants read_constants(const lp_signature *call, const lp_formula *formula,
                                   bool is_gradient) {
  lp_constants constants = call->op->constants;
  constants.format = main_format(call);
  constants.has_min |= read_bound(call, "min", &constants.min);
  constants.has_max |= read_bound(call, "max", &constants.max);
  if (formula->pointwise && formula->pointwise->curves) {
    const lp_attribute *form = lp_signature_attribute(call, "approximate");
    constants.curve = &formula->pointwise->curves[form && strcmp(form->value.text, "none") != 0];
  }
  if (is_gradient)
    return constants;
  const lp_attribute *round = lp_signature_attribute(call, "round");
  constants.rounding.saturate = lp_signature_attribute(call, "saturate") != NULL;
  if (!lp_format_is_float(call->result_formats[0]))
    constants.rounding.mode = LP_TOWARD_ZERO;
  for (int mode = 0; round && lp_round_mode_names[mode]; mode++)
    if (strcmp(round->value.text, lp_round_mode_names[mode]) == 0)
      constants.rounding.mode = mode;
  return constants;
}

bool lp_plan_flushes(const lp_plan *plan, const lp_format *format) {
  lp_arithmetic arithmetic = {0};
  lp_profile_apply(plan->profile, plan->call.op, plan->is_gradient, format, &arithmetic);
  return arithmetic.departures & LP_FLUSH_SUBNORMALS;
}

static void choose_arithmetic(lp_plan *plan) {
  const lp_signature *call = &plan->call;
  const lp_format *operands = plan->constants.format;
  const lp_format *upstream = plan->is_gradient ? call->result_formats[0] : operands;
  bool reads_f64 = lp_format_equal(operands, lp_f64) || lp_format_equal(upstream, lp_f64);
  plan->strict_format = reads_f64 ? lp_f64 : lp_f32;
  plan->arithmetic = lp_arithmetic_of(plan->strict_format);
  lp_profile_apply(plan->profile, call->op, plan->is_gradient, upstream, &plan->arithmetic);
  for (int i = 0; i < call->op->operand_count; i++)
    if (call->operands[i] && !call->op->operands[i].number_format)
      lp_profile_apply(plan->profile, call->op, plan->is_gradient, &call->operands[i]->format,
                       &plan->arithmetic);
  plan->flushes_result = lp_plan_flushes(plan, &plan->target->format);
  for (int i = 0; i < plan->formula->factor_count; i++)
    plan->factors[i].flushes = lp_plan_flushes(plan, &plan->factors[i].tensor->format);
}

/* The operand whose gradient is a node's `result`th result. */
static int differentiated_operand(const lp_node *node, int result) {
  unsigned remaining = node->gradients;
  while (result--)
    remaining &= remaining - 1;
  return __builtin_ctz(remaining);
}

static void find_tensors(lp_plan *plan, const lp_program *program, const lp_node *node,
                         void *const *sources) {
  memcpy(plan->tensors, plan->call.operands, sizeof plan->call.operands);
  if (node->gradients)
    plan->tensors[LP_UPSTREAM] = &program->tensors[node->upstream];
  for (int i = 0; i <= LP_UPSTREAM; i++)
    if (plan->tensors[i]) {
      int buffer = plan->tensors[i]->buffer;
      plan->data[i] = sources && sources[buffer] ? sources[buffer] : program->buffers[buffer].data;
    }
  if (node->gradients || node->result_count == 1)
    return;
  plan->tensors[LP_UPSTREAM] = &program->tensors[node->results[1]];
  const lp_buffer *second = &program->buffers[plan->tensors[LP_UPSTREAM]->buffer];
  plan->data[LP_UPSTREAM] = second->data;
  plan->has_second_result = second->flags & LP_BUFFER_WRITTEN;
}

static bool has_signless_zero(const lp_formula *formula) {
  return formula->pointwise   ? formula->pointwise->has_signless_zero
         : formula->composite ? formula->composite->has_signless_zero
                              : true;
}

void lp_plan_build(lp_plan *plan, const lp_program *program, const lp_node *node, int result,
                   void *const *sources, const lp_profile *profile) {
  const lp_tensor *value = &program->tensors[node->gradients ? node->upstream : node->results[0]];
  const lp_signature call = lp_signature_of(program, node);
  lp_loops loops = {0};
  char reason[LP_REASON_SIZE];
  call.op->loops(&call, &loops, reason);

  int role = node->gradients ? differentiated_operand(node, result) : LP_UPSTREAM;
  const lp_formula *formula = node->gradients ? &call.op->gradients[role]
                              : result        ? &call.op->second_value
                                              : &call.op->value;
  *plan = (lp_plan){.formula = formula,
                    .call = call,
                    .profile = profile,
                    .target = &program->tensors[node->results[result]],
                    .role = role,
                    .constants = read_constants(&call, formula, node->gradients),
                    .is_gradient = node->gradients,
                    .is_integer = !lp_format_is_float(main_format(&call)),
                    .has_signless_zero = node->gradients || has_signless_zero(formula)};
  plan->result = lp_view_of(plan->target, program->buffers[plan->target->buffer].data);
  find_tensors(plan, program, node, sources);

  int64_t strides[LP_MAX_LOOPS];
  unsigned kept = follow(&loops, role, node->gradients ? plan->target : value, strides);
  unsigned followed[LP_MAX_FACTORS] = {0};
  for (int i = 0; i < formula->factor_count; i++) {
    lp_factor *factor = &plan->factors[i];
    const lp_tensor *tensor = factor->tensor = plan->tensors[formula->factors[i]];
    void *data = plan->data[formula->factors[i]];
    followed[i] = follow(&loops, formula->factors[i], tensor, strides);
    factor->by_result = lp_view_at(&tensor->format, data, tensor->offset);
    factor->by_term = lp_view_at(&tensor->format, data, 0);
    for (int loop = 0; loop < loops.count; loop++)
      lp_view_append(kept >> loop & 1 ? &factor->by_result : &factor->by_term, loops.lengths[loop],
                     strides[loop]);
  }

  plan->term_count = length_of(&loops, ~kept);
  plan->divisor = 1;
  if (formula->is_averaged)
    plan->divisor = length_of(&loops, ~follow(&loops, LP_UPSTREAM, value, strides));
  if (call.op->is_matrix_product) {
    unsigned batches = ((1U << loops.count) - 1) >> 3;
    plan->rows = length_of(&loops, kept & ~batches & followed[0]);
    plan->columns = length_of(&loops, kept & ~batches & followed[1]);
    plan->folded_batches = length_of(&loops, ~kept & batches);
  }
  choose_arithmetic(plan);
  if (formula->prepare)
    formula->prepare(plan);
  if (formula->composite && formula->composite->prepare)
    formula->composite->prepare(plan);
}

bool lp_plan_is_widened(const lp_plan *plan) {
  const unsigned widening =
      LP_FLUSH_SUBNORMALS | LP_TF32_OPERANDS | LP_NARROW_STEPS | LP_RECIPROCAL_DIVISION;
  bool widened = plan->flushes_result || plan->arithmetic.departures & widening;
  for (int i = 0; i < plan->formula->factor_count; i++)
    widened |= plan->factors[i].open_source != NULL;
  return widened;
}

bool lp_plan_cuts_factor(const lp_plan *plan, int factor) {
  return lp_plan_declares(plan, LP_TF32_OPERANDS) && plan->formula->factor_count == 2 &&
         lp_format_equal(plan->factors[factor].by_result.format, lp_f32);
}

bool lp_plan_narrows_products(const lp_plan *plan) {
  return lp_plan_declares(plan, LP_NARROW_STEPS) && plan->formula->factor_count == 2 &&
         !plan->scaling.is_scaled;
}

const lp_format *lp_plan_narrow_format(const lp_plan *plan) {
  return plan->is_gradient ? plan->result.format : plan->factors[0].by_result.format;
}

int lp_plan_count_stores(const lp_plan *plan, lp_arithmetic *stored) {
  const lp_product_scaling *scaling = &plan->scaling;
  if (!lp_plan_declares(plan, LP_NARROW_STEPS) ||
      (plan->folded_batches <= 1 && !scaling->is_scaled))
    return 0;
  *stored = lp_arithmetic_of(plan->result.format);
  stored->departures = plan->arithmetic.departures & LP_FLUSH_SUBNORMALS;
  if (scaling->is_scaled && !scaling->has_scales)
    lp_arithmetic_narrow(stored, &plan->tensors[0]->format);
  return scaling->is_scaled ? LP_SCALED_STEPS : 1;
}

int64_t lp_plan_count_terms(const lp_plan *plan) {
  return plan->term_count + (plan->scaling.addend != NULL);
}

static bool may_round(double factor) {
  return factor != 0 && fabs(factor) != ldexp(1, ilogb(factor));
}

int64_t lp_plan_count_roundings(const lp_plan *plan) {
  int64_t count = lp_plan_count_terms(plan);
  if (!plan->scaling.is_scaled)
    return count;
  for (int side = 0; side < 2 && plan->scaling.has_scales; side++)
    count += plan->tensors[LP_SCALES + side]->format.fraction_bits > 0;
  lp_multipliers by = lp_plan_multipliers(plan);
  return count + may_round(by.alpha) + may_round(by.beta) + may_round(by.out_scale);
}

lp_multipliers lp_plan_multipliers(const lp_plan *plan) {
  return (lp_multipliers){plan->scaling.alpha * lp_plan_scalar(plan, LP_ALPHA), plan->scaling.beta,
                          lp_plan_scalar(plan, LP_OUT_SCALE)};
}

double lp_plan_scale(const lp_plan *plan, int side, int64_t index, int64_t term) {
  if (!plan->scaling.has_scales)
    return 1;
  int64_t line = side ? index % plan->columns : index / plan->columns;
  return lp_plan_element(plan, LP_SCALES + side,
                         lp_scale_number(&plan->scaling.blocks[side], side, line, term));
}

const lp_format *lp_plan_step_format(const lp_plan *plan) {
  return lp_plan_declares(plan, LP_NARROW_STEPS) ? lp_plan_narrow_format(plan)
                                                 : plan->strict_format;
}

/* The most that an underflow can take from a step. A gradient adds steps that were each flushed. */
static double step_underflow(const lp_plan *plan, const lp_format *format) {
  return plan->is_gradient && lp_plan_declares(plan, LP_FLUSH_SUBNORMALS)
             ? lp_format_least_normal(format)
             : lp_format_least_step(format);
}

lp_allowance lp_plan_allowance(const lp_plan *plan) {
  const lp_format *strict = plan->strict_format, *steps = lp_plan_step_format(plan);
  const int times = plan->is_gradient ? LP_SLOPE_ALLOWANCES : 1;
  const double own = times * plan->arithmetic.allowance;
  const double narrow = lp_format_equal(steps, strict) ? 0 : times * LP_NARROW_ULPS;
  const double own_unit = ldexp(own, -lp_format_precision(strict));
  return (lp_allowance){own_unit + ldexp(narrow, -lp_format_precision(steps)),
                        own * step_underflow(plan, strict) + narrow * step_underflow(plan, steps),
                        plan->constants.curve->is_cubic ? own_unit / 16 : 0};
}

lp_arithmetic lp_plan_division(const lp_plan *plan) {
  lp_arithmetic arithmetic = plan->arithmetic;
  if (lp_plan_declares(plan, LP_NARROW_STEPS) && plan->is_gradient)
    lp_arithmetic_narrow(&arithmetic, plan->result.format);
  return arithmetic;
}

double lp_plan_element(const lp_plan *plan, int tensor, int64_t index) {
  lp_view view = lp_view_of(plan->tensors[tensor], plan->data[tensor]);
  return lp_format_to_double(view.format, lp_view_code_at(&view, lp_view_position(&view, index)));
}

double lp_plan_scalar(const lp_plan *plan, int tensor) {
  return plan->tensors[tensor] ? lp_plan_element(plan, tensor, 0) : 1;
}

void lp_plan_load_terms(const lp_factor *factor, int64_t index, int64_t first_term, int count,
                        uint64_t *codes) {
  lp_view terms = factor->by_term;
  terms.offset = lp_view_position(&factor->by_result, index);
  lp_view_load(&terms, first_term, count, codes);
}
