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

/* These two return whether the register is known to hold a value of the step's format. */

static bool compile_cast(compiler *state, const lp_step *step) {
  int argument = step->arguments[0];
  const lp_format *to = &step->format;
  const lp_format *from = argument < LP_TASK_SLOTS
                              ? &state->task->slots[argument].format
                              : &state->task->steps[argument - LP_TASK_SLOTS].format;
  fetch(state, argument);
  if (domain_of(from) != domain_of(to)) {
    lp_order *order = emit(state, LP_TERM_COPY, domain_of(to));
    order->former_domain = domain_of(from);
    order->to_odd = domain_of(to) == LP_FLOATS && to->bits < 32 && from->bits > 16;
  }
  if (to->kind == LP_FLOAT)
    return to->specials == LP_SPECIALS_IEEE && !step->saturate && lp_format_holds(to, from);
  if (from->kind != LP_FLOAT && !step->saturate)
    return false;
  state->refused |= from->kind == LP_FLOAT && step->rounding != LP_TOWARD_ZERO;
  if (to->bits < state->word_bits)
    emit_clip_to_range(state, to);
  return true;
}

static bool compile_arithmetic(compiler *state, const lp_step *step) {
  const lp_format *format = &step->format;
  lp_domain domain = domain_of(format);
  lp_term term = step->term;
  state->refused |= term == LP_TERM_DIV_GRADIENT || (term == LP_TERM_DIV && domain == LP_INTEGERS);
  bool reversed = step->argument_count > 1 && state->in_value == step->arguments[1];
  fetch(state, step->arguments[reversed]);
  lp_order *order = emit(state, term, domain);
  order->reversed = reversed;
  if (step->argument_count > 1)
    set_argument(state, order, step->arguments[!reversed]);
  set_bounds(order, step->min, step->max);
  if (term == LP_TERM_SHARE) {
    state->refused |= domain == LP_FLOATS && (int64_t)(float)step->count != step->count;
    order->words[0] = word_of(domain, (lp_bound){.real = (double)step->count});
  }
  if (domain != LP_INTEGERS || !step->saturate)
    return false;

  /* To saturate, a word must hold the exact product. */
  state->refused |= 2 * format->bits + (format->kind == LP_UNSIGNED) > state->word_bits;
  emit_clip_to_range(state, format);
  return true;
}

/* The shelf for a step's result, if any step but the next reads it. */
static int choose_shelf(compiler *state, int index) {
  int last_reader = index;
  for (int i = index + 1; i < state->task->step_count; i++)
    for (int j = 0; j < state->task->steps[i].argument_count; j++)
      if (state->task->steps[i].arguments[j] == LP_TASK_SLOTS + index)
        last_reader = i;
  if (last_reader <= index + 1)
    return NOTHING;
  int shelf = 0;
  while (shelf < LP_STREAM_SHELVES - 1 && state->kept_until[shelf] > index)
    shelf++;
  state->refused |= state->kept_until[shelf] > index;
  state->kept_until[shelf] = last_reader;
  state->shelf_of[index] = shelf;
  state->shelves = (int)lp_most(state->shelves, shelf + 1);
  return shelf;
}

static void compile_step(compiler *state, int index) {
  const lp_step *step = &state->task->steps[index];
  bool rounded =
      step->term == LP_TERM_COPY ? compile_cast(state, step) : compile_arithmetic(state, step);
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

int64_t lp_schedule_stream(lp_schedule *schedule, const lp_task *task) {
  if (task->outer.count == 0 || task->outer.count > LP_STREAM_LOOPS)
    return 0;
  int run = choose_run_length(task), first_slot = task->steps[0].arguments[0];
  const lp_loop *row = &task->outer.loops[task->outer.count - 1];
  compiler state = {.schedule = schedule,
                    .task = task,
                    .stream.first_slot = first_slot,
                    .word_bits = run == 2 ? 64 : 32,
                    .in_value = first_slot,
                    .refused = row->length < run};
  lp_stream *stream = &state.stream;
  for (int slot = 0; slot < task->slot_count; slot++) {
    stream->places[slot] = lp_place_slot(schedule, task, slot);
    state.refused |= slot > 0 && stream->places[slot].codec == LP_CODEC_NONE;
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
