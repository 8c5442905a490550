/* max and argmax. Both find the place of the first NaN, or else of the first maximum. */
#include "operators.h"

#include "fast/fast.h"
#include "plain/plain.h"

#include <stdlib.h>

/* Shorter runs of terms leave vectors too empty. */
enum { LEAST_RUN = 16 };
/* From here on, reading terms in order repays what it costs to start on each sum. */
enum { LEAST_GAINFUL_RUN = 64 };

static lp_validity maximum_loops(const lp_signature *call, lp_loops *loops, char *reason) {
  lp_validity validity = lp_loops_reduction(call, loops, reason);
  int empty = 0;
  for (int loop = 0; loop < loops->count; loop++)
    empty += loops->lengths[loop] == 0;
  for (int axis = 0; axis < loops->result_rank; axis++) {
    int loop = loops->of_axis[LP_UPSTREAM][axis];
    empty -= loop != LP_NO_LOOP && loops->lengths[loop] == 0;
  }
  if (validity != LP_VALID || !empty)
    return validity;
  snprintf(reason, LP_REASON_SIZE, "an axis of length 0 has no maximum");
  return LP_BAD_SHAPE;
}

static bool gives_place(const lp_plan *plan) { return plan->call.op == &lp_argmax; }

/* ---- The plain definition ---- */

/* The canonical code: the place, or the value there with NaNs and zeros made alike. */
static uint64_t result_at(const lp_plan *plan, int64_t index, int64_t place) {
  const lp_format *format = plan->result.format;
  uint64_t code = place;
  if (gives_place(plan))
    return code;
  lp_plan_load_terms(&plan->factors[0], index, place, 1, &code);
  lp_number value = lp_format_decode(format, code);
  value.negative &= value.class != LP_ZERO;
  lp_format_round(format, value, (lp_rounding){0}, &code);
  return code;
}

static void maximum_plain(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                          lp_derivation *derivation) {
  const lp_factor *x = &plan->factors[0];
  const lp_format *format = x->by_term.format;
  lp_exact storage[2];
  mpfr_ptr best = lp_exact_init(&storage[0], 64), value = lp_exact_init(&storage[1], 64);
  int64_t place = 0;
  bool may_flush = false;
  for (int64_t term = 0; term < plan->term_count && !mpfr_nan_p(best); term++) {
    uint64_t code;
    lp_plan_load_terms(x, index, term, 1, &code);
    lp_exact_decode(value, format, code);
    may_flush |= x->flushes && lp_format_is_float(format) && lp_exact_is_subnormal(value, format);
    if (term == 0 || !mpfr_lessequal_p(value, best)) {
      mpfr_set(best, value, MPFR_RNDZ);
      place = term;
    }
  }
  lp_allowed_start(allowed, plan->result.format);
  lp_allowed_set_canonical(allowed, true, result_at(plan, index, place));

  /* Where subnormals count as zero, any of them may win, and come out as it is or flushed. */
  if (may_flush && (mpfr_zero_p(best) || lp_exact_is_subnormal(best, format))) {
    allowed->is_undetermined = gives_place(plan);
    mpfr_set_d(value, lp_format_least_step(format) - lp_format_least_normal(format), MPFR_RNDZ);
    if (!gives_place(plan))
      lp_plain_allow(plan, value, best, allowed);
  }
  lp_allowed_ignore_zero_sign(allowed);
  if (gives_place(plan))
    mpfr_set_si(best, place, MPFR_RNDZ);
  lp_derivation_set_exact(derivation, best);
}

/* ---- The fast path ---- */

/* Turns codes into keys that compare, as signed integers, as the values do. NaN is the greatest. */
LP_INLINE void make_keys(const lp_format *format, int count, uint64_t *codes) {
  if (!lp_format_is_float(format)) {
    const uint64_t flip = lp_order_flip(format);
    lp_tile_extend(format, count, codes);
    for (int i = 0; i < count; i++)
      codes[i] ^= flip;
    return;
  }
  const uint64_t sign = lp_format_sign_bit(format), padding = format->padding_bits;
  const uint64_t nan = lp_format_has_nan(format) ? lp_format_nan(format) : UINT64_MAX;
  lp_tile_unify_nans(format, count, codes);
  for (int i = 0; i < count; i++) {
    uint64_t magnitude = (codes[i] & ~sign) >> padding;
    codes[i] = codes[i] == nan ? INT64_MAX : codes[i] & sign ? -magnitude : magnitude;
  }
}

/* The canonical codes of keys. */
LP_INLINE void make_codes(const lp_format *format, int count, const int64_t *restrict keys,
                          uint64_t *restrict codes) {
  const uint64_t flip = lp_order_flip(format), mask = lp_format_mask(format);
  if (!lp_format_is_float(format)) {
    for (int i = 0; i < count; i++)
      codes[i] = (keys[i] ^ flip) & mask;
    return;
  }
  const uint64_t sign = lp_format_sign_bit(format), padding = format->padding_bits;
  const uint64_t nan = lp_format_nan(format);
  for (int i = 0; i < count; i++) {
    const uint64_t code = (uint64_t)llabs(keys[i]) << padding | (keys[i] < 0 ? sign : 0);
    codes[i] = keys[i] == INT64_MAX ? nan : code;
  }
}

/* Each search raises `best` from the least key. This one finds places only if they are asked for.
 */
LP_INLINE void search_along(const lp_plan *plan, int64_t index, int64_t *best, uint64_t *place) {
  for (int64_t first = 0; first < plan->term_count; first += LP_TILE) {
    _Alignas(64) uint64_t keys[LP_TILE];
    int64_t count = lp_min(plan->term_count - first, LP_TILE);
    lp_plan_load_terms(&plan->factors[0], index, first, (int)count, keys);
    make_keys(plan->factors[0].by_term.format, (int)count, keys);
    int64_t greatest = INT64_MIN, earliest = count;
    for (int64_t i = 0; i < count; i++)
      greatest = lp_max(greatest, (int64_t)keys[i]);
    if (greatest <= *best)
      continue;
    *best = greatest;
    for (int64_t i = 0; i < (gives_place(plan) ? count : 0); i++)
      earliest = lp_min(earliest, i | (int64_t)(lp_ones_if((int64_t)keys[i] != greatest) >> 1));
    *place = first + earliest;
  }
}

LP_INLINE void search_across(const lp_plan *plan, int64_t first, int count, int64_t *restrict best,
                             uint64_t *restrict places) {
  const lp_factor *x = &plan->factors[0];
  lp_view results = x->by_result;
  for (int64_t term = 0; term < plan->term_count; term++) {
    _Alignas(64) uint64_t keys[LP_TILE];
    results.offset = x->by_result.offset + lp_view_position(&x->by_term, term);
    lp_view_load(&results, first, count, keys);
    make_keys(results.format, count, keys);
    for (int i = 0; i < count; i++) {
      places[i] = (int64_t)keys[i] > best[i] ? (uint64_t)term : places[i];
      best[i] = lp_max(best[i], (int64_t)keys[i]);
    }
  }
}

static int64_t inner_stride(const lp_view *view) { return llabs(view->strides[view->rank - 1]); }

LP_CLONES static void maximum_tile(const lp_plan *plan, lp_tile *tile, lp_sink sink) {
  const lp_factor *x = &plan->factors[0];
  bool goes_along =
      plan->term_count >= LEAST_RUN &&
      (tile->count < LEAST_RUN || (plan->term_count >= LEAST_GAINFUL_RUN &&
                                   inner_stride(&x->by_term) < inner_stride(&x->by_result)));
  const int count = tile->count;
  _Alignas(64) int64_t best[LP_TILE];
  for (int i = 0; i < count; i++) {
    best[i] = INT64_MIN;
    tile->codes[i] = 0;
  }
  for (int i = 0; i < (goes_along ? count : 0); i++)
    search_along(plan, tile->first + i, &best[i], &tile->codes[i]);
  if (!goes_along)
    search_across(plan, tile->first, count, best, tile->codes);
  if (!gives_place(plan))
    make_codes(plan->result.format, count, best, tile->codes);
  sink.take(sink.context, tile);
}

static void maximum_fast(const lp_plan *plan, lp_sink sink) {
  lp_fast_walk(plan, maximum_tile, sink);
}

/* ---- The operators ---- */

static bool argmax_formats(lp_signature *call, char *reason) {
  call->result_formats[0] = lp_format_find("i64");
  return lp_formats_shared(call, 0, 1, reason);
}

static const lp_parameter parameters[] = {
    {.name = "axes", .type = LP_PARAMETER_INTEGERS},
    {.name = "keepdims", .type = LP_PARAMETER_FLAG},
    {0},
};

static const lp_composite maximum = {.plain = maximum_plain,
                                     .fast = maximum_fast,
                                     .inherits_as_sum = true,
                                     .has_signless_zero = true};

#define MAXIMUM(operator_name, its_formats)                                                        \
  {                                                                                                \
    .name = (operator_name), .family = "reduction", .operand_count = 1, .parameters = parameters,  \
    .kinds = LP_NUMBERS, .formats = (its_formats), .loops = maximum_loops,                         \
    .value = {1, {LP_X}, .composite = &maximum},                                                   \
  }

const lp_operator lp_reduced_max = MAXIMUM("max", NULL);
const lp_operator lp_argmax = MAXIMUM("argmax", argmax_formats);
