/* stochastic_cast: random bits are added below the last place that is kept, and the sum is cut. */
#include "operators.h"

#include "fast/fast.h"
#include "plain/plain.h"

#include <inttypes.h>

enum { MOST_RANDOM_BITS = 32 };

static int64_t width_of(const lp_signature *call) {
  const lp_attribute *given = lp_signature_attribute(call, "random_bits");
  return given ? given->value.integers[0] : call->operands[LP_Y]->format.bits;
}

static bool stochastic_formats(lp_signature *call, char *reason) {
  const lp_format *random = &call->operands[LP_Y]->format, *result = call->result_formats[0];
  if (random->kind != LP_UNSIGNED || random->bits > MOST_RANDOM_BITS)
    snprintf(reason, LP_REASON_SIZE, "the random bits are %s, not u4, u8, u16 or u32",
             random->name);
  else if (!lp_format_is_float(result) || !result->has_zero)
    snprintf(reason, LP_REASON_SIZE, "it gives a float that has a zero, not %s", result->name);
  else
    return lp_formats_shared(call, 0, 1, reason);
  return false;
}

static lp_validity stochastic_loops(const lp_signature *call, lp_loops *loops, char *reason) {
  lp_validity validity = lp_loops_elementwise(call, loops, reason);
  int64_t width = width_of(call), most = call->operands[LP_Y]->format.bits;
  if (width >= 1 && width <= most)
    return validity;
  snprintf(reason, LP_REASON_SIZE, "random_bits is %" PRId64 ", not from 1 to %" PRId64, width,
           most);
  return LP_BAD_ATTRIBUTE;
}

static void stochastic_plain(const lp_plan *plan, int64_t index, lp_allowed *allowed,
                             lp_derivation *derivation) {
  const lp_format *from = plan->factors[0].by_result.format, *to = plan->result.format;
  const int64_t width = width_of(&plan->call);
  uint64_t code, random;
  lp_plan_load_terms(&plan->factors[0], index, 0, 1, &code);
  lp_plan_load_terms(&plan->factors[1], index, 0, 1, &random);
  lp_exact storage;
  mpfr_ptr x = lp_exact_init(&storage, LP_WORKING_BITS);
  lp_exact_decode(x, from, code);
  lp_derivation_set_exact(derivation, x);
  bool may_flush = (plan->factors[0].flushes && lp_exact_is_subnormal(x, from)) ||
                   (plan->flushes_result && lp_exact_is_subnormal(x, to));

  if (mpfr_regular_p(x)) {
    int64_t step = lp_max(mpfr_get_exp(x) - 1, lp_format_normal_exponent(to)) - to->fraction_bits;
    bool is_negative = mpfr_signbit(x);
    mpfr_abs(x, x, MPFR_RNDZ);
    mpfr_mul_2si(x, x, width - step, MPFR_RNDZ);
    mpfr_add_ui(x, x, random & ((1ULL << width) - 1), MPFR_RNDZ);
    mpfr_div_2si(x, x, width, MPFR_RNDZ);
    mpfr_trunc(x, x);
    mpfr_mul_2si(x, x, step, MPFR_RNDZ);
    mpfr_setsign(x, x, is_negative, MPFR_RNDZ);
  }
  lp_allowed_start(allowed, to);
  bool determined = lp_plain_round(plan, x, &code);
  lp_allowed_set_canonical(allowed, determined, code);
  if (may_flush) {
    lp_allowed_add_code(allowed, 0);
    lp_allowed_ignore_zero_sign(allowed);
  }
}

LP_CLONES static void stochastic_tile(const lp_plan *plan, lp_tile *tile, lp_sink sink) {
  const lp_format *to = plan->result.format;
  const uint64_t mask = (1ULL << width_of(&plan->call)) - 1;
  const double range = (double)mask + 1, least_normal = lp_format_least_normal(to);
  const double last_place = ldexp(1, -to->fraction_bits);
  const int count = tile->count;
  _Alignas(64) double x[LP_TILE];
  lp_tile_read(&plan->factors[0].by_result, tile->first, count, x);
  lp_view_load(&plan->factors[1].by_result, tile->first, count, tile->codes);
  for (int i = 0; i < count; i++) {
    double random = lp_from_bits(lp_to_bits(0x1p52) | (tile->codes[i] & mask)) - 0x1p52;
    double binade = lp_from_bits(lp_to_bits(x[i]) & lp_to_bits(INFINITY));
    double step = (binade > least_normal ? binade : least_normal) * last_place;
    double steps = fabs(x[i]) / step, whole = trunc(steps);
    double carry = (steps - whole) * range >= range - random ? 1 : 0;
    x[i] = fabs(x[i]) < INFINITY ? copysign((whole + carry) * step, x[i]) : x[i];
  }
  lp_tile_round(to, plan->constants.rounding, count, x, tile->codes, tile->marks);
  sink.take(sink.context, tile);
}

static void stochastic_fast(const lp_plan *plan, lp_sink sink) {
  lp_fast_walk(plan, stochastic_tile, sink);
}

static const lp_composite stochastic = {
    .plain = stochastic_plain, .fast = stochastic_fast, .always_rounds = true};

const lp_operator lp_stochastic_cast = {
    .name = "stochastic_cast",
    .family = "cast",
    .operand_count = 2,
    .operands = {[LP_Y] = {.number_format = "u32"}},
    .parameters =
        (const lp_parameter[]){
            {.name = "dtype", .type = LP_PARAMETER_RESULT_FORMAT, .is_required = true},
            {.name = "random_bits", .type = LP_PARAMETER_INTEGER},
            {.name = "saturate", .type = LP_PARAMETER_FLAG},
            {0},
        },
    .kinds = LP_FLOATS,
    .formats = stochastic_formats,
    .loops = stochastic_loops,
    .value = {2, {LP_X, LP_Y}, .composite = &stochastic},
};
