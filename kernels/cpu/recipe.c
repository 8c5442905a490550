/* Each step's result is rounded into its own format, so a fused chain gives the bits of an unfused
 * one. The registers hold one value at a time; any other that is needed is kept in a place. */
#include "recipe_codes.h"

#include "step.h"

#include <string.h>

enum { VALUES = LP_TASK_SLOTS + LP_TASK_STEPS, NONE = -1, PREFETCH_BYTES = 8192 };

typedef struct author {
  lp_recipe *recipe;
  const lp_isa *isa;
  const lp_task *task;
  const lp_port *ports;
  const lp_supply *supplies;
  lp_step steps[LP_TASK_STEPS];
  int ends[VALUES];      /* the instruction after which the registers held each value, or NONE */
  uint8_t homes[VALUES]; /* the place that keeps each, or 0 */
} author;

static lp_locator as_supplied(const author *by, int slot) {
  return (lp_locator){slot,
                      by->supplies[slot] == LP_SUPPLY_CODES ? by->ports[slot].codec.bytes : 0};
}

static bool lies_as_lanes(const author *by, int value) {
  return value < LP_TASK_SLOTS && (by->supplies[value] == LP_SUPPLY_CONSTANT ||
                                   (by->supplies[value] == LP_SUPPLY_CODES &&
                                    by->ports[value].codec.decoding == LP_CODING_NATIVE));
}

static void read_input(author *by, int slot) {
  const lp_supply supply = by->supplies[slot];
  if (supply == LP_SUPPLY_CODES)
    lp_recipe_load(by->recipe, &by->ports[slot].codec, as_supplied(by, slot));
  else
    lp_recipe_add_coding(by->recipe, supply == LP_SUPPLY_SPREAD ? LP_OP_SPREAD : LP_OP_SPREAD_ANY,
                         NULL)
        ->operands[0] = as_supplied(by, slot);
  by->ends[slot] = by->recipe->count - 1;
}

static lp_locator in_memory(author *by, int value) {
  if (lies_as_lanes(by, value))
    return as_supplied(by, value);
  if (by->ends[value] == NONE)
    read_input(by, value);
  if (!by->homes[value]) {
    lp_recipe *recipe = by->recipe;
    const int after = by->ends[value];
    by->homes[value] = recipe->place_count++;
    lp_recipe_add_coding(by->recipe, LP_OP_STORE_LANES, NULL)->operands[0] =
        (lp_locator){by->homes[value], 0};
    const lp_instruction keep = recipe->instructions[recipe->count - 1];
    lp_instruction *next = &recipe->instructions[after + 1];
    memmove(next + 1, next, (recipe->count - after - 2) * sizeof *next);
    *next = keep;
    for (int other = 0; other < VALUES; other++)
      by->ends[other] += by->ends[other] >= after;
  }
  return (lp_locator){by->homes[value], 0};
}

static bool is_held(const author *by, int value) {
  return by->ends[value] != NONE && by->ends[value] == by->recipe->count - 1;
}

static void into_registers(author *by, int value) {
  if (by->ends[value] == NONE && !lies_as_lanes(by, value)) {
    read_input(by, value);
  } else if (!is_held(by, value)) {
    const lp_locator from = in_memory(by, value);
    lp_recipe_add_coding(by->recipe, LP_OP_LOAD_LANES, NULL)->operands[0] = from;
  }
}

static void call_out(author *by, int index, const lp_format *source) {
  const lp_step *step = &by->steps[index];
  lp_locator operands[LP_STEP_ARGUMENTS];
  for (int i = 0; i < step->argument_count; i++)
    operands[i] = in_memory(by, step->arguments[i]);
  lp_instruction *instruction = lp_recipe_add_coding(by->recipe, LP_OP_CALL, NULL);
  for (int i = 0; i < step->argument_count; i++)
    instruction->operands[i] = operands[i];
  instruction->call = (__typeof__(instruction->call)){
      by->isa, by->recipe->kernels, &by->task->steps[index], source, by->recipe->place_count};
  by->recipe->place_count += 2;
}

static bool only_widens(const author *by, int index) {
  const lp_step *step = &by->steps[index];
  return step->term == LP_TERM_COPY && !step->saturate && index + 1 < by->task->step_count &&
         lp_lanes_match(by->recipe->kernels->lane_bits, &step->format) &&
         lp_task_format_of(by->task, step->arguments[0])->kind == LP_FLOAT;
}

/* Puts the latest value first where the order is free, and passes over casts that change no lane.
 */
static void arrange_steps(author *by) {
  for (int i = 0; i < by->task->step_count; i++) {
    lp_step *step = &by->steps[i];
    *step = by->task->steps[i];
    for (int j = 0; j < step->argument_count; j++)
      if (step->arguments[j] >= LP_TASK_SLOTS &&
          only_widens(by, step->arguments[j] - LP_TASK_SLOTS))
        step->arguments[j] = by->steps[step->arguments[j] - LP_TASK_SLOTS].arguments[0];
    if ((step->term == LP_TERM_ADD || step->term == LP_TERM_MUL) &&
        step->arguments[1] >= LP_TASK_SLOTS && step->arguments[1] > step->arguments[0]) {
      const int latest = step->arguments[1];
      step->arguments[1] = step->arguments[0];
      step->arguments[0] = latest;
    }
  }
}

/* The family of opcodes that can read the step's other arguments as they are supplied, or NONE. */
static int direct_family(const author *by, const lp_step *step) {
  const int last = step->arguments[step->argument_count - 1], second = step->arguments[1];
  if (by->recipe->kernels->lane_bits != 32 || step->argument_count < 2 ||
      step->term > LP_TERM_WHERE || lp_max(second, last) >= LP_TASK_SLOTS ||
      by->task->slots[last].format.kind != LP_FLOAT)
    return NONE;
  if (by->supplies[last] == LP_SUPPLY_SPREAD && step->term <= LP_TERM_DIV)
    return LP_OP_WITH_SPREAD;
  if (by->supplies[second] != LP_SUPPLY_CODES || by->supplies[last] != LP_SUPPLY_CODES ||
      (step->argument_count > 2 &&
       !lp_formats_match(&step->format, &by->task->slots[last].format)) ||
      !lp_formats_match(&by->task->slots[second].format, &by->task->slots[last].format))
    return NONE;
  const lp_codec *codec = &by->ports[last].codec;
  return lp_codec_is_bf16(codec)             ? LP_OP_WITH_BF16
         : codec->decoding == LP_CODING_HALF ? LP_OP_WITH_HALF
                                             : NONE;
}

static void compute(author *by, int index) {
  const lp_step *step = &by->steps[index];
  const lp_format *source = lp_task_format_of(by->task, by->task->steps[index].arguments[0]);
  const lp_method method = lp_step_method(step, source, by->recipe->kernels->lane_bits);
  if (method.opcode == LP_OP_CALL) {
    call_out(by, index, source);
    return;
  }
  const int family = direct_family(by, step);
  lp_locator operands[LP_STEP_ARGUMENTS] = {0};
  for (int i = 1; i < step->argument_count; i++)
    operands[i] =
        family == NONE ? in_memory(by, step->arguments[i]) : as_supplied(by, step->arguments[i]);
  into_registers(by, step->arguments[0]);
  if (method.opcode != LP_NO_OPCODE) {
    const int opcode = family == NONE ? method.opcode : family + (int)step->term;
    memcpy(lp_recipe_add(by->recipe, opcode, method.parameters)->operands, operands,
           sizeof operands);
  }
  if (method.clamp.format)
    lp_recipe_add(by->recipe, LP_OP_CLAMP, method.clamp);
}

/* Whether the step gives only values of its format. It need not know of every such step. */
static bool is_exact(const author *by, const lp_step *step, const lp_codec *codec, bool last) {
  const lp_format *source = lp_task_format_of(by->task, step->arguments[0]);
  const lp_term term = step->term;
  if (step->format.kind == LP_BOOL)
    return true;
  if (step->saturate || (codec->decoding != LP_CODING_UPPER && codec->decoding != LP_CODING_HALF))
    return false;
  if (term == LP_TERM_STOCHASTIC)
    return codec->decoding == LP_CODING_UPPER;
  if (term == LP_TERM_COPY)
    return last && lp_codec_is_bf16(codec) && source->kind == LP_FLOAT &&
           source->fraction_bits <= step->format.fraction_bits;
  return term == LP_TERM_NEG || term == LP_TERM_CLIP || term == LP_TERM_CLIP_GRADIENT ||
         lp_term_is_selection(term);
}

/* The quickest encodings do not saturate, so values are held within range before them. */
static lp_codec choose_codec(author *by, const lp_step *step) {
  const int lane_bits = by->recipe->kernels->lane_bits;
  const lp_codec codec = lp_codec_make(&step->format, lane_bits, step->rounding, false);
  if (!step->saturate || step->format.kind != LP_FLOAT)
    return codec;
  if (codec.encoding == LP_CODING_NARROW || codec.encoding == LP_CODING_GENERAL)
    return lp_codec_make(&step->format, lane_bits, step->rounding, true);
  const double largest = lp_format_largest_real(&step->format);
  lp_recipe_add(by->recipe, LP_OP_REAL + LP_TERM_CLIP,
                (lp_parameters){.min.real = -largest, .max.real = largest});
  return codec;
}

static void add_steps(author *by) {
  const lp_task *task = by->task;
  arrange_steps(by);
  for (int i = task->step_count - 1; i > 0; i--) { /* so as not to disturb the chain later */
    const lp_step *step = &by->steps[i];
    for (int j = 1; j < step->argument_count && direct_family(by, step) == NONE; j++)
      if (step->arguments[j] < LP_TASK_SLOTS)
        in_memory(by, step->arguments[j]);
  }
  for (int i = 0; i < task->step_count; i++) {
    const lp_step *step = &task->steps[i];
    if (only_widens(by, i))
      continue;
    compute(by, i);
    const lp_codec codec = choose_codec(by, step);
    const bool last = i + 1 == task->step_count, exact = is_exact(by, step, &codec, last);
    /* Arithmetic passes on an operand's NaN, which is tame, or makes a tame one. */
    if (codec.encoding == LP_CODING_UPPER && !exact &&
        (step->term == LP_TERM_COPY || step->term == LP_TERM_LOG))
      lp_recipe_add_coding(by->recipe, LP_OP_TAME_NAN, &codec);
    if (last)
      lp_recipe_store(by->recipe, &codec, as_supplied(by, 0), exact);
    else if (!exact)
      lp_recipe_round(by->recipe, &codec);
    by->ends[LP_TASK_SLOTS + i] = by->recipe->count - 1;
  }
}

bool lp_recipe_keeps_codes(const lp_task *task) {
  const lp_step *step = task->steps;
  const lp_format *format = &step->format;
  if (task->step_count > 1 || step->saturate || (format->bits != 8 && format->bits != 16) ||
      format->padding_bits || !lp_formats_match(format, &task->slots[1].format))
    return false;
  if (step->term == LP_TERM_COPY)
    return true;
  if (format->kind == LP_FLOAT)
    return (step->term == LP_TERM_NEG || step->term == LP_TERM_ABS) && format->has_sign &&
           format->specials != LP_SPECIALS_FNUZ;
  return step->term >= LP_TERM_ADD && step->term <= LP_TERM_MUL;
}

static void add_step_on_codes(author *by, const lp_step *step) {
  const bool bytes = step->format.bits == 8;
  const int64_t signs = (int64_t)(bytes ? 0x8080808080808080 : 0x8000800080008000);
  by->recipe->strip *= by->recipe->kernels->lane_bits / step->format.bits;
  lp_recipe_add_coding(by->recipe, LP_OP_LOAD_LANES, NULL)->operands[0] =
      as_supplied(by, step->arguments[0]);
  if (step->argument_count > 1)
    lp_recipe_add_coding(by->recipe,
                         (bytes ? LP_OP_ADD_1 : LP_OP_ADD_2) + (step->term - LP_TERM_ADD), NULL)
        ->operands[1] = as_supplied(by, step->arguments[1]);
  else if (step->term != LP_TERM_COPY)
    lp_recipe_add(by->recipe, LP_OP_MASK,
                  step->term == LP_TERM_ABS ? (lp_parameters){.min.integer = signs}
                                            : (lp_parameters){.max.integer = signs});
  lp_recipe_add_coding(by->recipe, LP_OP_STORE_LANES, NULL)->operands[0] = as_supplied(by, 0);
}

/* A list of one instruction, with at most a load and a store of lanes around it, may need neither.
 */
static void shorten(author *by) {
  lp_instruction *list = by->recipe->instructions;
  const int count = by->recipe->count;
  const lp_instruction *last = &list[count - 1];
  const bool loads = list->opcode == LP_OP_LOAD_LANES, stores = last->opcode == LP_OP_STORE_LANES;
  const bool tames =
      count == 3 && list[1].opcode == LP_OP_TAME_NAN && last->opcode == LP_OP_STORE_BF16;
  if (count == 2 ? !loads && !stores : count != 3 || !loads || !(stores || tames))
    return;
  lp_instruction alone = list[tames ? 2 : loads];
  alone.operands[0] = list->operands[0];
  alone.operands[LP_STEP_ARGUMENTS] = last->operands[0];
  if (by->recipe->kernels->strips->make_alone(&alone))
    *list = alone;
}

void lp_recipe_make(lp_recipe *recipe, const lp_isa *isa, const lp_task *task, const lp_port *ports,
                    const lp_supply *supplies, lp_traffic traffic) {
  author by;
  by.recipe = recipe;
  by.isa = isa;
  recipe->kernels = ports->kernels;
  by.task = task;
  by.ports = ports;
  by.supplies = supplies;
  for (int value = 0; value < VALUES; value++)
    by.ends[value] = NONE;
  memset(by.homes, 0, sizeof by.homes);
  recipe->count = 0;
  recipe->place_count = LP_TASK_SLOTS;
  recipe->strip = recipe->kernels->strips->lanes;
  for (int slot = 1; traffic.prefetches && slot < task->slot_count; slot++)
    if (supplies[slot] == LP_SUPPLY_CODES)
      lp_recipe_add(recipe, LP_OP_PREFETCH, (lp_parameters){.min.integer = PREFETCH_BYTES})
          ->operands[0] = as_supplied(&by, slot);
  if (lp_recipe_keeps_codes(task))
    add_step_on_codes(&by, task->steps);
  else
    add_steps(&by);
  recipe->streams = traffic.streams && lp_recipe_stream(recipe);
  if (!recipe->streams)
    shorten(&by);
  lp_recipe_add_coding(recipe, LP_OP_END, NULL);
}

double lp_recipe_work(const lp_recipe *recipe) {
  double work = 0;
  for (int i = 0; i + 1 < recipe->count; i++) {
    const int opcode = recipe->instructions[i].opcode;
    const bool codes = opcode == LP_OP_DECODE_GENERAL || opcode == LP_OP_ENCODE_NARROW ||
                       opcode == LP_OP_STORE_NARROW;
    const bool costly = opcode == LP_OP_ENCODE_GENERAL || opcode == LP_OP_DITHER ||
                        opcode == LP_OP_CALL ||
                        (opcode < LP_OP_INTEGER && opcode >= LP_OP_REAL + LP_TERM_EXP);
    work += costly ? 5 : codes || opcode == LP_OP_REAL + LP_TERM_SQRT ? 2.5 : 0.3;
  }
  return work;
}
