/* Chooses the lanes and the instructions for each term. */
#include "step.h"

/* The lane width at which vectors give an integer step's result. It may exceed 64. */
static int integer_lane_bits(const lp_step *step) {
  int bits = step->format.bits;
  if (step->term == LP_TERM_DIV)
    return 2 * bits;
  if (!step->saturate || step->term == LP_TERM_COPY || step->term == LP_TERM_ABS)
    return bits;
  bool multiplies = step->term == LP_TERM_MUL || step->term == LP_TERM_FMA;
  return multiplies ? 2 * bits + (step->format.kind == LP_UNSIGNED) : bits + 2;
}

/* A step that rounds twice always takes the wider lanes. */
bool lp_step_fits_32_bits(const lp_step *step) {
  if (step->format.kind != LP_FLOAT)
    return integer_lane_bits(step) <= 32;
  switch (step->term) {
  case LP_TERM_DIV_GRADIENT:
  case LP_TERM_SHARE: return false;
  case LP_TERM_ADD:
  case LP_TERM_SUB:
  case LP_TERM_MUL:
  case LP_TERM_FMA:
  case LP_TERM_SQRT:
  case LP_TERM_DIV: return lp_lanes_round_once(32, &step->format);
  default: return lp_lanes_hold(32, &step->format);
  }
}

static lp_parameters clamp_to(const lp_format *order, int64_t min, uint64_t max) {
  return (lp_parameters){.format = order, .min.integer = min, .max.integer = (int64_t)max};
}

static int opcode_from_integer(const lp_step *step, const lp_format *source, int lane_bits) {
  const bool rounds_last =
      lp_lanes_match(lane_bits, &step->format) && step->rounding == LP_TO_NEAREST_EVEN;
  const bool fits = source->kind == LP_SIGNED || source->bits < lane_bits;
  return source->bits <= lane_bits / 2 || (rounds_last && fits) ? LP_OP_FROM_INTEGER : LP_OP_CALL;
}

static int opcode_into_integer(const lp_step *step, int lane_bits) {
  const lp_format *target = &step->format;
  if (step->rounding == LP_TOWARD_ZERO && (target->kind == LP_SIGNED || target->bits < lane_bits))
    return LP_OP_TRUNCATE;
  return step->rounding == LP_TO_NEAREST_EVEN && target->bits <= lane_bits / 2 ? LP_OP_ROUND_TO_EVEN
                                                                               : LP_OP_CALL;
}

static lp_method cast_method(const lp_step *step, const lp_format *source, int lane_bits) {
  const lp_format *target = &step->format;
  const bool from_reals = source->kind == LP_FLOAT, to_reals = target->kind == LP_FLOAT;
  lp_method method = {LP_NO_OPCODE, .parameters.format = target};
  if (target->kind == LP_BOOL) {
    method.opcode = LP_OP_TRUTH;
    method.parameters.min.integer = from_reals ? INT64_MAX >> (64 - lane_bits) : -1;
  } else if (from_reals != to_reals) {
    method.opcode = to_reals ? opcode_from_integer(step, source, lane_bits)
                             : opcode_into_integer(step, lane_bits);
  } else if (!to_reals && step->saturate) {
    uint64_t from_max = lp_format_largest_integer(source), max = lp_format_largest_integer(target);
    method.clamp =
        clamp_to(source, lp_max(lp_format_least_integer(source), lp_format_least_integer(target)),
                 from_max < max ? from_max : max);
  }
  return method;
}

static lp_method integer_method(const lp_step *step, const lp_format *source, int lane_bits) {
  static const lp_format as_signed = {.kind = LP_SIGNED}, as_unsigned = {.kind = LP_UNSIGNED};
  const lp_format *format = &step->format;
  const uint64_t largest = lp_format_largest_integer(format);
  lp_method method = {LP_OP_INTEGER + step->term, .parameters.format = source};
  if (step->term == LP_TERM_CLIP)
    return (lp_method){LP_NO_OPCODE,
                       .clamp = clamp_to(format, step->min.integer, step->max.integer)};
  if (integer_lane_bits(step) > lane_bits)
    method.opcode = LP_OP_CALL;
  else if (step->saturate && step->term == LP_TERM_ABS) /* the magnitude of the least integer */
    method.clamp = clamp_to(&as_unsigned, 0, largest);
  else if (step->saturate)
    method.clamp = clamp_to(&as_signed, lp_format_least_integer(format), largest);
  return method;
}

static int real_opcode(const lp_step *step, int lane_bits) {
  const lp_codec codec = lp_codec_make(&step->format, lane_bits, LP_TO_NEAREST_EVEN, false);
  const bool native = codec.decoding == LP_CODING_NATIVE;
  if (step->term == LP_TERM_STOCHASTIC)
    return native                              ? LP_NO_OPCODE
           : codec.decoding == LP_CODING_UPPER ? LP_OP_DITHER_UPPER
                                               : LP_OP_DITHER;
  if (step->term == LP_TERM_FMA && !native)
    return LP_OP_FMA_TO_ODD;
  if (lp_term_is_activation(step->term) && lane_bits > 32 && lp_step_fits_32_bits(step))
    return LP_OP_CALL;
  return LP_OP_REAL + step->term;
}

lp_method lp_step_method(const lp_step *step, const lp_format *source, int lane_bits) {
  if (step->term == LP_TERM_COPY)
    return cast_method(step, source, lane_bits);
  if (step->term == LP_TERM_WHERE)
    return (lp_method){.opcode = LP_OP_INTEGER + LP_TERM_WHERE};
  if (source->kind != LP_FLOAT)
    return integer_method(step, source, lane_bits);
  return (lp_method){real_opcode(step, lane_bits),
                     .parameters = {NULL, &step->format, step->min, step->max, step->count}};
}

/* Wider lanes would give an activation other bits, so a chain that has them narrows for this step.
 * A strip of either width has the same bytes. */
static void activate_in_32_bits(const lp_step_call *call) {
  const lp_codec codec = lp_codec_make(&lp_f32, 64, LP_TO_NEAREST_EVEN, false);
  _Alignas(64) char narrowed[2][LP_STRIP_BYTES] = {0};
  for (int i = 0; i < 2 && i < call->step->argument_count; i++)
    call->kernels->encode(&codec,
                          &(lp_plane){narrowed[i], call->arguments[i], 0, 0, 1, call->count, {0}});
  const lp_place places[] = {
      {(uintptr_t)narrowed[0], 0}, {(uintptr_t)narrowed[1], 0}, {(uintptr_t)call->spare, 0}};
  lp_instruction list[] = {{.opcode = LP_OP_LOAD_LANES},
                           {.opcode = LP_OP_REAL + call->step->term, .operands[1].place = 1},
                           {.opcode = LP_OP_STORE_LANES, .operands[0].place = 2},
                           {.opcode = LP_OP_END}};
  const lp_strip_kernels *strips = call->isa->lanes_32->strips;
  for (size_t i = 0; i < sizeof list / sizeof *list; i++)
    strips->prepare(&list[i], &(lp_parameters){0});
  strips->run(list, places, 0, 1, 1);
  call->kernels->decode(&codec, &(lp_plane){call->to, call->spare, 0, 0, 1, call->count, {0}});
}

const void *lp_step_compute(const lp_step_call *call) {
  const lp_kernels *kernels = call->kernels;
  const lp_step *step = call->step;
  const lp_format *target = &step->format;
  const void *from = call->arguments[0];
  if (lp_term_is_activation(step->term))
    activate_in_32_bits(call);
  else if (step->term != LP_TERM_COPY)
    kernels->wide_term(step, call->to, call->arguments, call->count);
  else if (call->source->kind != LP_FLOAT)
    kernels->real_from_integer(call->to, from, call->count, call->source,
                               lp_lanes_match(kernels->lane_bits, target) ? step->rounding
                                                                          : LP_TO_ODD);
  else if (target->kind != LP_FLOAT)
    kernels->integer_from_real(call->to, from, call->count, target, step->rounding);
  else
    return from;
  return call->to;
}
