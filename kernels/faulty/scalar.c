/* Interprets a plan one element at a time. */
#include "scalar.h"

#include "rows.h"

#include <stdlib.h>

static const lp_variant no_variant;

/* What one task needs for all its elements. */
typedef struct kernel {
  const lp_launch *launch;
  lp_coding slots[LP_TASK_SLOTS], steps[LP_TASK_STEPS];
  lp_element element;
  const lp_variant *hooks; /* for this element */
  lp_terms terms;
  double *factors; /* the terms' a, then their b */
} kernel;

double lp_real_round(double value, const lp_format *format, lp_rounding_mode rounding) {
  lp_coding coding = lp_describe_coding(format, rounding, false);
  return lp_code_to_real(&coding, lp_encode_real(&coding, value));
}

double lp_real_shorten(double value, int bits, lp_rounding_mode rounding) {
  if (value == 0 || !isfinite(value))
    return value;
  int step = ilogb(value) + 1 - bits;
  return copysign(ldexp((double)lp_round_to_steps(lp_split_real(value), step, rounding), step),
                  value);
}

double lp_terms_sum(const lp_terms *terms, int64_t first, int64_t end, int64_t step) {
  double sum = 0;
  for (int64_t i = first; step > 0 ? i < end : i > end; i += step)
    sum = terms->is_wide ? fma(terms->a[i], terms->b[i], sum)
                         : fmaf((float)terms->a[i], (float)terms->b[i], (float)sum);
  return sum;
}

/* ---- Memory ---- */

static int64_t locate(const kernel *state, int slot, int64_t position) {
  const lp_launch *launch = state->launch;
  return launch->variant->locate
             ? launch->variant->locate(&launch->task.slots[slot].format, position)
             : position;
}

static double load(const kernel *state, int slot, int64_t position) {
  const lp_coding *coding = &state->slots[slot];
  const uint8_t *data = state->launch->buffers[state->launch->task.slots[slot].buffer];
  uint64_t code = lp_load_code(data, coding->bits, locate(state, slot, position));
  double value = lp_code_to_real(coding, code);
  return state->hooks->load ? state->hooks->load(&state->element, code, value) : value;
}

static void store(const kernel *state, uint64_t code) {
  lp_store_any_code(state->launch->buffers[state->launch->task.slots[LP_OUT].buffer],
                    state->slots[LP_OUT].bits,
                    locate(state, LP_OUT, state->element.positions[LP_OUT]), code);
}

/* ---- Arithmetic ---- */

static double divide(const kernel *state, double a, double b) {
  return state->hooks->divide ? state->hooks->divide(a, b) : a / b;
}

static double evaluate(const kernel *state, const lp_step *step, const double *values) {
  double a = values[step->arguments[0]], b = values[step->arguments[step->argument_count > 1]];
  if (state->hooks->formula)
    return state->hooks->formula(&state->element, a, b,
                                 values[step->arguments[step->argument_count - 1]]);
  switch (state->launch->task.kind == LP_TASK_MAXIMUM ? LP_TERM_COPY : step->term) {
  case LP_TERM_COPY: return a;
  case LP_TERM_NEG: return -a;
  case LP_TERM_ADD: return a + b;
  case LP_TERM_SUB: return a - b;
  case LP_TERM_MUL: return a * b;
  case LP_TERM_DIV: return divide(state, a, b);
  case LP_TERM_CLIP:
    return a < step->min.real ? step->min.real : a > step->max.real ? step->max.real : a;
  case LP_TERM_CLIP_GRADIENT: return b >= step->min.real && b <= step->max.real ? a : 0;
  case LP_TERM_DIV_GRADIENT:
    return -a * b / (values[step->arguments[2]] * values[step->arguments[2]]);
  case LP_TERM_SHARE: return divide(state, a, (double)step->count);
  default: return NAN;
  }
}

/* Rounds a step's value. The last step's goes through the variant first. */
static uint64_t encode(const kernel *state, int step, double value) {
  const lp_coding *coding = &state->steps[step];
  if (state->hooks->finish && step == state->launch->task.step_count - 1)
    value = state->hooks->finish(&state->element, value);
  if (coding->kind == LP_FLOAT || state->slots[LP_X].kind == LP_FLOAT || !(fabs(value) < 0x1p64))
    return lp_encode_real(coding, value);
  return lp_encode_integer(coding, (lp_number){(uint64_t)fabs(value), 0, value < 0});
}

static uint64_t map_element(const kernel *state) {
  const lp_task *task = &state->launch->task;
  double values[LP_TASK_SLOTS + LP_TASK_STEPS];
  for (int slot = LP_X; slot < task->slot_count; slot++)
    values[slot] = load(state, slot, state->element.positions[slot]);
  uint64_t code = 0;
  for (int step = 0; step < task->step_count; step++) {
    code = encode(state, step, evaluate(state, &task->steps[step], values));
    values[LP_TASK_SLOTS + step] = lp_code_to_real(&state->steps[step], code);
  }
  return code;
}

void lp_nest_advance(const lp_nest *nest, int64_t index, int64_t *positions) {
  for (const lp_loop *loop = nest->loops + nest->count; index && loop-- > nest->loops;) {
    for (int slot = 0; slot < LP_TASK_SLOTS; slot++)
      positions[slot] += index % loop->length * loop->strides[slot];
    index /= loop->length;
  }
}

static void gather_terms(kernel *state) {
  const lp_task *task = &state->launch->task;
  const lp_loop *depth = lp_task_depth(task);
  double *a = state->factors, *b = a + state->terms.count, values[LP_TASK_SLOTS] = {0};
  bool multiplies = task->steps[0].term == LP_TERM_MUL;
  for (int64_t first = 0; first < state->terms.count; first += depth->length) {
    lp_element start = state->element;
    lp_nest_advance(&task->summed, first, start.positions);
    for (int64_t i = 0; i < depth->length; i++) {
      for (int slot = LP_X; slot < task->slot_count; slot++)
        values[slot] = load(state, slot, start.positions[slot] + i * depth->strides[slot]);
      a[first + i] = multiplies ? values[LP_X] : evaluate(state, task->steps, values);
      b[first + i] = multiplies ? values[LP_Y] : 1;
    }
  }
}

static uint64_t sum_element(kernel *state) {
  const lp_terms *terms = &state->terms;
  gather_terms(state);
  if (state->hooks->maximum)
    return encode(state, 0, state->hooks->maximum(terms));
  double sum =
      state->hooks->sum ? state->hooks->sum(terms) : lp_terms_sum(terms, 0, terms->count, 1);
  return encode(state, 0,
                state->launch->task.averages ? divide(state, sum, (double)terms->count) : sum);
}

/* ---- Tasks ---- */

static void run_element(kernel *state, int64_t index) {
  const lp_task *task = &state->launch->task;
  const lp_variant *variant = state->launch->variant;
  int64_t columns = lp_task_columns(task)->length;
  lp_element *element = &state->element;
  *element = (lp_element){variant, task, state->launch->buffers,
                          index / columns % lp_task_rows(task)->length, .column = index % columns};
  for (int slot = 0; slot < task->slot_count; slot++)
    element->positions[slot] = task->slots[slot].offset;
  lp_nest_advance(&task->outer, index, element->positions);
  state->hooks = !variant->where || variant->where(element) ? variant : &no_variant;
  store(state, task->kind == LP_TASK_MAP ? map_element(state) : sum_element(state));
}

lp_status lp_launch_run(lp_launch *launch) {
  const lp_task *task = &launch->task;
  if (task->kind == LP_TASK_ROWS)
    return lp_launch_run_rows(launch);
  int64_t count = lp_nest_size(&task->summed);
  double *factors = malloc((2 * count + 1) * sizeof *factors);
  if (!factors)
    return lp_status_explain(LP_FAILED, launch->message, "out of memory");
  kernel state = {launch, .factors = factors};
  state.terms = (lp_terms){&state.element, factors, factors + count, .count = count};
  for (int slot = 0; slot < task->slot_count; slot++) {
    const lp_format *format = &task->slots[slot].format;
    state.slots[slot] = lp_describe_coding(format, LP_TO_NEAREST_EVEN, false);
    state.terms.is_wide |= slot != LP_OUT && (format->kind != LP_FLOAT || format->bits == 64);
  }
  for (int i = 0; i < task->step_count; i++) {
    const lp_step *step = &task->steps[i];
    state.steps[i] = lp_describe_coding(&step->format, step->rounding, step->saturate);
  }
  for (int64_t index = 0, size = lp_nest_size(&task->outer); index < size; index++)
    run_element(&state, index);
  free(factors);
  return LP_DONE;
}

lp_status lp_launch_run_columns(const lp_launch *launch, int64_t first, int64_t end) {
  lp_launch part = *launch;
  lp_loop *columns = lp_nest_edit(&part.task.outer, 0);
  columns->length = end - first;
  for (int slot = 0; slot < part.task.slot_count; slot++)
    part.task.slots[slot].offset += first * columns->strides[slot];
  return lp_launch_run(&part);
}

void lp_task_write_zeros(lp_task *task) {
  task->kind = LP_TASK_REDUCE;
  task->averages = false;
  task->summed = (lp_nest){.count = 1};
}

/* All but plain arithmetic needs one of the variant's hooks. */
static bool knows_task(const lp_variant *variant, const lp_task *task) {
  if (task->kind == LP_TASK_ROWS)
    return variant->recipe != NULL;
  if (variant->formula || variant->maximum)
    return task->kind <= LP_TASK_MAXIMUM;
  for (int i = 0; i < task->step_count; i++)
    if (task->steps[i].term > LP_TERM_SHARE)
      return false;
  return task->kind <= LP_TASK_PRODUCT;
}

bool lp_scalar_takes_plan(const lp_variant *variant, const lp_plan *plan) {
  bool takes_one = false;
  for (const lp_task *task = plan->tasks; task < plan->tasks + plan->task_count; task++) {
    if (!knows_task(variant, task))
      return false;
    takes_one |= lp_variant_takes_task(variant, task);
  }
  return takes_one;
}

static lp_status run_task(lp_launch launch) {
  if (!lp_variant_takes_task(launch.variant, &launch.task))
    launch.variant = &no_variant;
  if (launch.variant->edit)
    launch.variant->edit(&launch.task);
  return (launch.variant->run ? launch.variant->run : lp_launch_run)(&launch);
}

lp_status lp_scalar_run(const lp_variant *variant, lp_plan *plan, lp_call *call) {
  lp_status status = lp_plan_allocate(plan, call->program, call->message);
  for (int i = 0; i < plan->task_count && status == LP_DONE; i++) {
    /* The plan's own copies of overlapping operands are no part of any operator. */
    bool is_copy = plan->tasks[i].slots[LP_OUT].buffer >= call->program->buffer_count;
    status = run_task(
        (lp_launch){is_copy ? &no_variant : variant, plan->tasks[i], plan->buffers, call->message});
  }
  return status;
}
