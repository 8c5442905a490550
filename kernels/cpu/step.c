/* Chooses the lanes and the kernels for each term. */
#include "step.h"

#include "wide.h"

static bool is_selection(lp_term term) {
  return term == LP_TERM_ABS || (term >= LP_TERM_MINIMUM && term <= LP_TERM_WHERE);
}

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

/* Returns `from` itself where rounding into the step's format is all that is left to do. */
static const void *cast(const lp_kernels *kernels, const lp_step *step, const lp_format *source,
                        void *to, const void *from, int64_t count) {
  const lp_format *target = &step->format;
  bool from_reals = source->kind == LP_FLOAT, to_reals = target->kind == LP_FLOAT;
  if (target->kind == LP_BOOL) {
    kernels->truth(to, from, count, from_reals);
  } else if (from_reals && !to_reals) {
    kernels->integer_from_real(to, from, count, target, step->rounding);
  } else if (to_reals && !from_reals) {
    bool rounds_last = lp_lanes_match(kernels->lane_bits, target);
    kernels->real_from_integer(to, from, count, source, rounds_last ? step->rounding : LP_TO_ODD);
  } else if (!to_reals && step->saturate) {
    uint64_t from_max = lp_format_largest_integer(source), max = lp_format_largest_integer(target);
    kernels->clamp(to, from, count,
                   lp_max(lp_format_least_integer(source), lp_format_least_integer(target)),
                   (int64_t)(from_max < max ? from_max : max), source->kind == LP_SIGNED);
  } else {
    return from;
  }
  return to;
}

static void integer_step(const lp_kernels *kernels, const lp_step *step, void *to,
                         const void *const *arguments, int64_t count) {
  const lp_format *format = &step->format;
  if (step->term == LP_TERM_CLIP) {
    kernels->clamp(to, arguments[0], count, step->min.integer, step->max.integer,
                   format->kind == LP_SIGNED);
  } else if (integer_lane_bits(step) > kernels->lane_bits) {
    lp_wide_step(step, to, arguments, count);
  } else {
    kernels->integer_term(step, to, arguments, count);
    if (step->saturate)
      kernels->clamp(to, to, count, lp_format_least_integer(format),
                     (int64_t)lp_format_largest_integer(format), true);
  }
}

static void selection(const lp_step_call *call) {
  const lp_step *step = call->step;
  call->kernels->selection(step, call->source, call->to, call->arguments, call->count);
  if (step->saturate && step->format.kind == LP_SIGNED) /* the magnitude of the least integer */
    call->kernels->clamp(call->to, call->to, call->count, 0,
                         (int64_t)lp_format_largest_integer(&step->format), false);
}

/* Wider lanes would give an activation other bits, so a chain that has them narrows for this step.
 */
static void activate_in_32_bits(const lp_step_call *call) {
  const lp_codec codec = lp_codec_make(&lp_f32, 64, LP_TO_NEAREST_EVEN, false);
  char *narrowed[] = {call->to, (char *)call->to + lp_round_up(call->count, LP_GROUP) * 4};
  for (int i = 0; i < 2 && i < call->step->argument_count; i++)
    call->kernels->encode(&codec,
                          &(lp_plane){narrowed[i], call->arguments[i], 0, 0, 1, call->count, {0}});
  call->isa->lanes_32->activation(call->step, call->spare, (const void *const *)narrowed,
                                  call->count);
  call->kernels->decode(&codec, &(lp_plane){call->to, call->spare, 0, 0, 1, call->count, {0}});
}

const void *lp_step_compute(const lp_step_call *call) {
  const lp_kernels *kernels = call->kernels;
  const lp_step *step = call->step;
  const lp_term term = step->term;
  if (term == LP_TERM_COPY ||
      (term == LP_TERM_STOCHASTIC && lp_lanes_match(kernels->lane_bits, &step->format)))
    return cast(kernels, step, call->source, call->to, call->arguments[0], call->count);
  if (is_selection(term))
    selection(call);
  else if (step->format.kind != LP_FLOAT)
    integer_step(kernels, step, call->to, call->arguments, call->count);
  else if (lp_term_is_activation(term) && kernels->lane_bits > 32 && lp_step_fits_32_bits(step))
    activate_in_32_bits(call);
  else if (lp_term_is_activation(term))
    kernels->activation(step, call->to, call->arguments, call->count);
  else if (term == LP_TERM_STOCHASTIC)
    kernels->round_stochastically(step, call->to, call->arguments, call->count);
  else
    kernels->real_term(step, call->to, call->arguments, call->count);
  return call->to;
}
