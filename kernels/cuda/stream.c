/* Compiles a map's steps into orders for the stream kernel. */
#include "schedule.h"

enum { NOTHING = -1, LEAST_WIDEST_BITS = 8, MOST_TEAM_SHIFT = 5 };

typedef struct compiler {
  const lp_schedule *schedule;
  const lp_task *task;
  lp_stream stream;
  int word_bits;
  int in_value;                      /* the argument that is the running value */
  int kept_until[LP_STREAM_SHELVES]; /* the last step that reads each shelf */
  int shelf_of[LP_TASK_STEPS], shelves;
  bool refused;
} compiler;

static lp_domain domain_of(const lp_format *format) {
  return format->kind != LP_FLOAT ? LP_INTEGERS : format->bits == 64 ? LP_DOUBLES : LP_FLOATS;
}

/* Past the end of the list, it refuses the task and hands out the last order again. */
static lp_order *emit(compiler *state, lp_term term, lp_domain domain) {
  lp_stream *stream = &state->stream;
  state->refused |= stream->order_count == LP_STREAM_ORDERS;
  stream->order_count += stream->order_count < LP_STREAM_ORDERS;
  lp_order *order = &stream->orders[stream->order_count - 1];
  *order = (lp_order){.term = term, .domain = domain, .former_domain = domain, .shelf = NOTHING};
  return order;
}

/* The last order, if it can still round and shelve; else a new one that does nothing else. */
static lp_order *open_order(compiler *state) {
  int count = state->stream.order_count;
  lp_order *last = count ? &state->stream.orders[count - 1] : NULL;
  if (last && last->rounding.codec == LP_CODEC_NONE && last->shelf == NOTHING)
    return last;
  return emit(state, LP_TERM_COPY, LP_FLOATS);
}

static uint64_t word_of(lp_domain domain, lp_bound bound) {
  if (domain != LP_FLOATS)
    return bound.integer;
  lp_coding f32 = lp_describe_coding(&lp_f32, LP_TO_NEAREST_EVEN, false);
  return lp_encode_real(&f32, bound.real);
}

static void set_bounds(lp_order *order, lp_bound min, lp_bound max) {
  order->words[0] = word_of(order->domain, min);
  order->words[1] = word_of(order->domain, max);
}

static void emit_clip_to_range(compiler *state, const lp_format *format) {
  lp_bound min, max;
  if (format->kind == LP_FLOAT) {
    max.real = lp_format_largest_real(format);
    min.real = -max.real;
  } else {
    min.integer = lp_format_least_integer(format);
    max.integer = (int64_t)lp_format_largest_integer(format);
  }
  set_bounds(emit(state, LP_TERM_CLIP, domain_of(format)), min, max);
}

/* An input that is needed again is loaded again, from the cache. */
static void set_argument(const compiler *state, lp_order *order, int argument) {
  bool input = argument < LP_TASK_SLOTS;
  order->source = argument == state->in_value ? LP_FROM_VALUE
                  : input                     ? LP_FROM_SLOT
                                              : LP_FROM_SHELF;
  order->index = input ? argument : state->shelf_of[argument - LP_TASK_SLOTS];
}

/* Makes an argument the running value. */
static void fetch(compiler *state, int argument) {
  if (argument != state->in_value)
    set_argument(state, emit(state, LP_TERM_COPY, LP_FLOATS), argument);
  state->in_value = argument;
}

/* The first shelf that no step from `reader` on needs, which is then kept until `last_reader`. */
static int take_shelf(compiler *state, int reader, int last_reader) {
  int shelf = 0;
  while (shelf < LP_STREAM_SHELVES - 1 && state->kept_until[shelf] >= reader)
    shelf++;
  state->refused |= state->kept_until[shelf] >= reader;
  state->kept_until[shelf] = last_reader;
  state->shelves = (int)lp_most(state->shelves, shelf + 1);
  return shelf;
}

/* Emits term(a, b), starting from whichever of them is the running value. */
static lp_order *emit_pair(compiler *state, lp_term term, lp_domain domain, int a, int b) {
  bool reversed = state->in_value == b;
  fetch(state, reversed ? b : a);
  lp_order *order = emit(state, term, domain);
  order->reversed = reversed;
  set_argument(state, order, reversed ? a : b);
  return order;
}

static void emit_triple(compiler *state, const lp_step *step, lp_domain domain) {
  int first = step->arguments[0], index = (int)(step - state->task->steps), shelf;
  if (first < LP_TASK_SLOTS) {
    fetch(state, first);
    open_order(state)->shelf = (int8_t)(shelf = take_shelf(state, index, index));
  } else {
    shelf = state->shelf_of[first - LP_TASK_SLOTS];
  }
  fetch(state, step->arguments[1]);
  lp_order *order = emit(state, step->term, domain);
  set_argument(state, order, step->arguments[2]);
  order->first_shelf = shelf;
  order->to_odd = step->format.bits < 32;
}

/* These return whether the register is known to hold a value of the step's format. */

static bool compile_cast(compiler *state, const lp_step *step) {
  int argument = step->arguments[0];
  const lp_format *to = &step->format;
  const lp_format *from = lp_task_format_of(state->task, argument);
  state->refused |= to->kind == LP_BOOL;
  fetch(state, argument);
  if (domain_of(from) != domain_of(to)) {
    lp_order *order = emit(state, LP_TERM_COPY, domain_of(to));
    order->former_domain = domain_of(from);
    order->to_odd = domain_of(to) == LP_FLOATS && to->bits < 32 && from->bits > 16;
    order->to_nearest = step->rounding == LP_TO_NEAREST_EVEN;
  }
  if (to->kind == LP_FLOAT)
    return to->specials == LP_SPECIALS_IEEE && !step->saturate && lp_format_holds(to, from);
  if (from->kind != LP_FLOAT && !step->saturate)
    return false;
  state->refused |= from->kind == LP_FLOAT && step->rounding != LP_TOWARD_ZERO &&
                    step->rounding != LP_TO_NEAREST_EVEN;
  if (to->bits < state->word_bits)
    emit_clip_to_range(state, to);
  return true;
}

static bool compile_comparison(compiler *state, const lp_step *step) {
  static const lp_term mirrored[] = {
      [LP_TERM_EQ] = LP_TERM_EQ, [LP_TERM_NE] = LP_TERM_NE, [LP_TERM_LT] = LP_TERM_GT,
      [LP_TERM_LE] = LP_TERM_GE, [LP_TERM_GT] = LP_TERM_LT, [LP_TERM_GE] = LP_TERM_LE};
  const int32_t *arguments = step->arguments;
  lp_domain domain = domain_of(lp_task_format_of(state->task, arguments[0]));
  lp_order *order = emit_pair(state, step->term, domain, arguments[0], arguments[1]);
  if (order->reversed)
    order->term = mirrored[step->term];
  return true;
}

static bool compile_function(compiler *state, const lp_step *step) {
  int x = step->arguments[step->argument_count - 1], upstream = step->arguments[0];
  state->refused |= state->word_bits == 64;
  if (step->term == LP_TERM_LOG_GRADIENT) {
    emit_pair(state, LP_TERM_DIV, LP_FLOATS, upstream, x);
    return false;
  }
  fetch(state, x);
  emit(state, step->term, LP_FLOATS);
  state->in_value = NOTHING;
  if (step->argument_count > 1)
    set_argument(state, emit(state, LP_TERM_MUL, LP_FLOATS), upstream);
  return false;
}

static bool compile_stochastic(compiler *state, const lp_step *step) {
  const lp_format *format = &step->format;
  state->refused |= state->word_bits == 64;
  fetch(state, step->arguments[0]);
  lp_order *order = emit(state, step->term, LP_FLOATS);
  set_argument(state, order, step->arguments[1]);
  order->random_bits = step->count;
  order->fraction_bits = format->fraction_bits;
  double least_normal = ldexp(1, 1 - format->bias);
  set_bounds(order, (lp_bound){.real = least_normal},
             (lp_bound){.real = ldexp(least_normal, -format->fraction_bits)});
  return false;
}

/* To saturate, a word must hold the exact result. */
static bool saturate_integer(compiler *state, const lp_step *step) {
  const lp_format *format = &step->format;
  if (format->kind == LP_FLOAT || !step->saturate)
    return false;
  state->refused |= 2 * format->bits + (format->kind == LP_UNSIGNED) > state->word_bits;
  emit_clip_to_range(state, format);
  return true;
}

static bool compile_triple(compiler *state, const lp_step *step) {
  bool selects = step->term == LP_TERM_WHERE;
  emit_triple(state, step, selects ? LP_INTEGERS : domain_of(&step->format));
  return selects || saturate_integer(state, step);
}

static bool compile_arithmetic(compiler *state, const lp_step *step) {
  lp_domain domain = domain_of(&step->format);
  lp_term term = step->term;
  state->refused |= term == LP_TERM_DIV && domain == LP_INTEGERS;
  if (step->argument_count == 1)
    fetch(state, step->arguments[0]);
  lp_order *order = step->argument_count == 1
                        ? emit(state, term, domain)
                        : emit_pair(state, term, domain, step->arguments[0], step->arguments[1]);
  set_bounds(order, step->min, step->max);
  if (term == LP_TERM_SHARE) {
    state->refused |= domain == LP_FLOATS && (int64_t)(float)step->count != step->count;
    order->words[0] = word_of(domain, (lp_bound){.real = (double)step->count});
  }
  return saturate_integer(state, step);
}

static bool compile_term(compiler *state, const lp_step *step) {
  state->refused |= step->term == LP_TERM_DIV_GRADIENT;
  if (step->term == LP_TERM_COPY)
    return compile_cast(state, step);
  if (LP_IS_COMPARISON(step->term))
    return compile_comparison(state, step);
  if (step->term == LP_TERM_SQRT || LP_IS_ACTIVATION(step->term))
    return compile_function(state, step);
  if (step->term == LP_TERM_STOCHASTIC)
    return compile_stochastic(state, step);
  return step->argument_count == 3 ? compile_triple(state, step) : compile_arithmetic(state, step);
}

/* Whether a step can take that argument as the running value, and has no further need of it. */
static bool consumes_at_once(const lp_step *step, int position) {
  if (LP_IS_ACTIVATION(step->term))
    return position == step->argument_count - 1;
  return step->argument_count < 3 && (step->term != LP_TERM_STOCHASTIC || position == 0);
}

/* The shelf for a step's result, unless only the next step reads it, and at once. */
static int choose_shelf(compiler *state, int index) {
  int last_reader = NOTHING;
  for (int i = index + 1; i < state->task->step_count; i++) {
    const lp_step *reader = &state->task->steps[i];
    for (int j = 0; j < reader->argument_count; j++)
      if (reader->arguments[j] == LP_TASK_SLOTS + index &&
          (i > index + 1 || !consumes_at_once(reader, j)))
        last_reader = i;
  }
  if (last_reader == NOTHING)
    return NOTHING;
  return state->shelf_of[index] = take_shelf(state, index + 1, last_reader);
}

static void compile_step(compiler *state, int index) {
  const lp_step *step = &state->task->steps[index];
  bool rounded = compile_term(state, step);
  lp_place place = lp_place_format(state->schedule, &step->format, step->rounding, step->saturate);
  if (place.codec == LP_CODEC_NONE && step->saturate) { /* wide codecs only overflow */
    emit_clip_to_range(state, &step->format);
    place = lp_place_format(state->schedule, &step->format, step->rounding, false);
  }
  state->refused |= place.codec == LP_CODEC_NONE;
  state->in_value = LP_TASK_SLOTS + index;

  if (index == state->task->step_count - 1) { /* the store rounds */
    state->stream.places[0].coding = place.coding;
    state->stream.places[0].codec = place.codec;
    return;
  }
  bool rounds = !rounded && place.codec != LP_CODEC_F32 && step->format.bits < state->word_bits;
  int shelf = choose_shelf(state, index);
  if (rounds || shelf != NOTHING) {
    lp_order *order = open_order(state);
    order->rounding = rounds ? place : (lp_place){0};
    order->shelf = (int8_t)shelf;
  }
}

/* As many elements as make one access in the widest format. */
static int choose_run_length(const lp_task *task) {
  int64_t widest = LEAST_WIDEST_BITS;
  for (int slot = 0; slot < task->slot_count; slot++)
    widest = lp_most(widest, task->slots[slot].format.bits);
  for (int i = 0; i < task->step_count; i++)
    widest = lp_most(widest, task->steps[i].format.bits);
  return (int)(8 * LP_VECTOR_BYTES / widest);
}

/* Gives each thread its runs, and returns false if the teams cannot be counted in 31 bits. */
static bool share_out(lp_stream *stream, const lp_nest *nest, int run, int runs_per_thread) {
  const lp_loop *row = &nest->loops[nest->count - 1];
  for (int i = 0, missing = LP_STREAM_LOOPS - nest->count; i < LP_STREAM_LOOPS; i++)
    stream->loops[i] = i < missing ? (lp_loop){.length = 1} : nest->loops[i - missing];
  stream->has_rows = nest->count > 1;
  stream->runs_per_row = row->length / run;
  int64_t threads_per_row = lp_divide_up(stream->runs_per_row, runs_per_thread);
  stream->team_shift = (int)lp_least(lp_ceil_log2(threads_per_row), MOST_TEAM_SHIFT);
  int64_t chunks = lp_divide_up(threads_per_row, 1 << stream->team_shift);
  int64_t teams = lp_nest_size(nest) / row->length * chunks;
  stream->chunks_per_row = chunks;
  stream->teams = teams;
  return teams <= INT32_MAX;
}

/* Registers hold signed integers, which random bits may pass for. */
static bool is_only_random(const lp_task *task, int slot) {
  for (const lp_step *step = task->steps; step < task->steps + task->step_count; step++)
    for (int i = 0; i < step->argument_count; i++)
      if (step->arguments[i] == slot && (step->term != LP_TERM_STOCHASTIC || i == 0))
        return false;
  return true;
}

static bool place_input(lp_place *place, const lp_task *task, int slot, const lp_loop *row) {
  if (place->codec == LP_CODEC_NONE && is_only_random(task, slot) && place->coding.bits == 32)
    place->codec = LP_CODEC_INT32;
  if (row->strides[slot] == 0 && lp_formats_match(&task->slots[slot].format, &lp_e8m0))
    place->codec = LP_CODEC_E8M0;
  return place->codec != LP_CODEC_NONE;
}

int64_t lp_schedule_stream(lp_schedule *schedule, const lp_task *task) {
  if (task->outer.count == 0 || task->outer.count > LP_STREAM_LOOPS)
    return 0;
  const lp_step *first = task->steps;
  int run = choose_run_length(task);
  int first_slot = first->arguments[LP_IS_ACTIVATION(first->term) ? first->argument_count - 1 : 0];
  const lp_loop *row = &task->outer.loops[task->outer.count - 1];
  compiler state = {.schedule = schedule,
                    .task = task,
                    .stream.first_slot = first_slot,
                    .word_bits = run == 2 ? 64 : 32,
                    .in_value = first_slot,
                    .refused = row->length < run};
  lp_stream *stream = &state.stream;
  for (int shelf = 0; shelf < LP_STREAM_SHELVES; shelf++)
    state.kept_until[shelf] = NOTHING;
  for (int slot = 0; slot < task->slot_count; slot++) {
    stream->places[slot] = lp_place_slot(schedule, task, slot);
    state.refused |= slot > 0 && !place_input(&stream->places[slot], task, slot, row);
    state.refused |= (slot == 0 || row->strides[slot]) && !lp_slot_has_runs(task, slot, row, run);
  }
  for (int i = 0; i < task->step_count && !state.refused; i++)
    compile_step(&state, i);
  if (state.refused ||
      !share_out(stream, &task->outer, run, 8 * LP_STREAM_BYTES / state.word_bits / run))
    return 0;
  lp_add_launch(schedule, lp_find_stream_kernel(run, state.shelves),
                lp_divide_up(stream->teams, LP_BLOCK_THREADS >> stream->team_shift), stream,
                sizeof *stream);
  return stream->runs_per_row * run;
}
