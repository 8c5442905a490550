/* clip and relu, and their gradients with the kinks at the bounds. */
#include "operators.h"

#include "fast/tile.h"

#include <math.h>

static bool is_nan(const lp_attribute *bound) {
  return bound && bound->type == LP_ATTRIBUTE_REAL && isnan(bound->value.real);
}

static bool is_above(const lp_attribute *a, const lp_attribute *b, const lp_format *format) {
  if (lp_format_is_float(format))
    return a->value.real > b->value.real;
  int64_t first = a->value.integers[0], second = b->value.integers[0];
  return format->has_sign ? first > second : (uint64_t)first > (uint64_t)second;
}

static lp_validity clip_loops(const lp_signature *call, lp_loops *loops, char *reason) {
  const lp_attribute *min = lp_signature_attribute(call, "min");
  const lp_attribute *max = lp_signature_attribute(call, "max");
  lp_loops_unary(call, loops, reason);
  if (is_nan(min) || is_nan(max))
    snprintf(reason, LP_REASON_SIZE, "a bound is NaN");
  else if (min && max && is_above(min, max, &call->operands[LP_X]->format))
    snprintf(reason, LP_REASON_SIZE, "min is above max");
  else
    return LP_VALID;
  return LP_BAD_ATTRIBUTE;
}

/* ---- Plain definitions ---- */

/* The sign of x - bound, for an x that is not NaN. */
static int compare(mpfr_srcptr x, uint64_t bound, const lp_constants *constants) {
  lp_exact exact;
  lp_exact_decode(lp_exact_init(&exact, 64), constants->format, bound);
  return mpfr_cmp(x, exact.value);
}

static int clip_exact(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants) {
  mpfr_srcptr x = factors[0];
  if (!mpfr_nan_p(x) && constants->has_min && compare(x, constants->min, constants) < 0)
    lp_exact_decode(values[0], constants->format, constants->min);
  else if (!mpfr_nan_p(x) && constants->has_max && compare(x, constants->max, constants) > 0)
    lp_exact_decode(values[0], constants->format, constants->max);
  else
    mpfr_set(values[0], x, MPFR_RNDZ);
  return 1;
}

static int gradient_exact(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants) {
  mpfr_srcptr g = factors[0], x = factors[1];
  if (mpfr_nan_p(x))
    return 0;
  /* Libraries clip to an infinity where a bound is absent, which puts a kink there. */
  int from_min = constants->has_min ? compare(x, constants->min, constants)
                                    : !(mpfr_inf_p(x) && mpfr_signbit(x));
  int from_max = constants->has_max ? compare(x, constants->max, constants)
                                    : -!(mpfr_inf_p(x) && !mpfr_signbit(x));
  mpfr_set(values[0], g, MPFR_RNDZ);
  if (from_min > 0 && from_max < 0)
    return 1;
  /* Selecting 0 and multiplying by 0 are both right, and differ if g is not finite. */
  if (!mpfr_number_p(g) || (from_min == 0 && from_max == 0))
    return 0;
  if (from_min < 0 || from_max > 0) {
    mpfr_set_zero(values[0], 1);
    return 1;
  }
  mpfr_div_2ui(values[1], g, 1, MPFR_RNDZ);
  mpfr_set_zero(values[2], 1);
  return 3;
}

/* ---- Fast paths ---- */

static double lower_bound(const lp_constants *constants) {
  return constants->has_min ? lp_format_to_double(constants->format, constants->min) : -INFINITY;
}

static double upper_bound(const lp_constants *constants) {
  return constants->has_max ? lp_format_to_double(constants->format, constants->max) : INFINITY;
}

LP_CLONES static void clip_floats(double (*factors)[LP_TILE], uint64_t *marks, int count,
                                  const lp_constants *constants) {
  (void)marks;
  const double min = lower_bound(constants), max = upper_bound(constants);
  double *x = factors[0];
  for (int i = 0; i < count; i++)
    x[i] = x[i] < min ? min : x[i] > max ? max : x[i];
}

LP_CLONES static void clip_integers(uint64_t (*factors)[LP_TILE], uint64_t *marks, int count,
                                    const lp_constants *constants) {
  (void)marks;
  const lp_format *format = constants->format;
  uint64_t bounds[] = {constants->has_min ? constants->min : lp_format_least(format),
                       constants->has_max ? constants->max : lp_format_greatest(format)};
  lp_tile_extend(format, 2, bounds);
  const uint64_t flip = lp_order_flip(format);
  const int64_t min = (int64_t)(bounds[0] ^ flip), max = (int64_t)(bounds[1] ^ flip);
  for (int i = 0; i < count; i++)
    factors[0][i] = (uint64_t)lp_min(lp_max((int64_t)(factors[0][i] ^ flip), min), max) ^ flip;
}

LP_CLONES static void gradient_floats(double (*factors)[LP_TILE], uint64_t *restrict marks,
                                      int count, const lp_constants *constants) {
  const double min = lower_bound(constants), max = upper_bound(constants);
  /* A limit on |g|, since a loop with a flag in it does not vectorise. */
  const double kinked = min < max && constants->format->has_zero ? INFINITY : 0;
  const uint64_t otherwise = kinked > 0 ? LP_MARK_UNDETERMINED : LP_MARK_UNPROVEN;
  for (int i = 0; i < count; i++) {
    double g = factors[0][i], x = factors[1][i];
    bool inside = (x > min) & (x < max);
    bool outside = ((x < min) | (x > max)) & (fabs(g) < INFINITY);
    bool at_bound = ((x == min) | (x == max)) & (fabs(g) < kinked);
    marks[i] |= (at_bound & (g != 0)) ? LP_MARK_KINK : 0;
    marks[i] |= (inside | outside | at_bound) ? 0 : otherwise;
    factors[0][i] = (inside | at_bound) ? g : 0;
    factors[1][i] = g / 2;
    factors[2][i] = 0;
  }
}

static const lp_pointwise clip = {clip_exact, clip_floats, clip_integers, .has_signless_zero = true,
                                  .picks = true};
static const lp_pointwise gradient = {gradient_exact, gradient_floats, .integers = NULL};

const lp_operator lp_clip = {
    .name = "clip",
    .family = "elementwise",
    .operand_count = 1,
    .parameters = (const lp_parameter[]){{.name = "min", .type = LP_PARAMETER_VALUE},
                                         {.name = "max", .type = LP_PARAMETER_VALUE},
                                         {0}},
    .kinds = LP_NUMBERS,
    .loops = clip_loops,
    .value = {1, {LP_X}, .pointwise = &clip},
    .gradients = {{2, {LP_G, LP_X}, .pointwise = &gradient}},
};

const lp_operator lp_relu = {
    .name = "relu",
    .family = "activation",
    .operand_count = 1,
    .parameters = lp_no_parameters,
    .kinds = LP_NUMBERS,
    .loops = lp_loops_unary,
    .constants = {.has_min = true},
    .value = {1, {LP_X}, .pointwise = &clip},
    .gradients = {{2, {LP_G, LP_X}, .pointwise = &gradient}},
};
