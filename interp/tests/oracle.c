/* Decodes from the definitions, and rounds by searching. */
#include "oracle.h"

#include <math.h>

static uint64_t ones(int count) { return count >= 64 ? UINT64_MAX : (1ULL << count) - 1; }

static uint64_t last_finite(const lp_format *format) {
  uint64_t all = ones(format->exponent_bits + format->fraction_bits);
  if (format->specials == LP_SPECIALS_IEEE)
    return all - (1ULL << format->fraction_bits);
  return all - (format->specials == LP_SPECIALS_FN);
}

/* The distance from a magnitude to the next. */
static int step_exponent(const lp_format *format, uint64_t magnitude) {
  int field = (int)(magnitude >> format->fraction_bits);
  return (field == 0 && format->has_zero ? 1 : field) - format->bias - format->fraction_bits;
}

static uint64_t significand_at(const lp_format *format, uint64_t magnitude) {
  uint64_t fraction = magnitude & ones(format->fraction_bits);
  bool is_normal = magnitude != fraction || !format->has_zero;
  return fraction + (is_normal ? ones(format->fraction_bits) + 1 : 0);
}

static double value_at(const lp_format *format, uint64_t magnitude) {
  return ldexp((double)significand_at(format, magnitude), step_exponent(format, magnitude));
}

double oracle_decode(const lp_format *format, uint64_t code) {
  bool negative = format->has_sign && code >> (format->bits - 1);
  uint64_t magnitude =
      code >> format->padding_bits & ones(format->exponent_bits + format->fraction_bits);
  double value = value_at(format, magnitude);
  if (magnitude > last_finite(format))
    value = format->specials == LP_SPECIALS_IEEE && magnitude == last_finite(format) + 1 ? INFINITY
                                                                                         : NAN;
  if (format->specials == LP_SPECIALS_FNUZ && negative && magnitude == 0)
    value = NAN;
  return negative ? -value : value;
}

void oracle_value(mpfr_ptr value, const lp_format *format, uint64_t code) {
  int unused = 64 - format->bits;
  if (format->kind == LP_FLOAT)
    mpfr_set_d(value, oracle_decode(format, code), MPFR_RNDN);
  else if (format->kind == LP_SIGNED)
    mpfr_set_si(value, (int64_t)(code << unused) >> unused, MPFR_RNDN);
  else
    mpfr_set_ui(value, format->kind == LP_BOOL ? code != 0 : code, MPFR_RNDN);
}

static void compare_with_neighbours(oracle_place *place, mpfr_srcptr value, uint64_t steps,
                                    int step_exponent) {
  MPFR_DECL_INIT(mark, 128);
  mpfr_set_ui_2exp(mark, steps, step_exponent, MPFR_RNDN);
  place->is_inexact = mpfr_cmpabs(value, mark) > 0;
  mpfr_set_ui(mark, steps, MPFR_RNDN);
  mpfr_mul_2ui(mark, mark, 1, MPFR_RNDN);
  mpfr_add_ui(mark, mark, 1, MPFR_RNDN);
  mpfr_mul_2si(mark, mark, step_exponent - 1, MPFR_RNDN);
  int side = mpfr_cmpabs(value, mark);
  place->side = (side > 0) - (side < 0);
}

static void locate_among_floats(oracle_place *place, mpfr_srcptr value) {
  const lp_format *format = place->format;
  double floor = fabs(mpfr_get_d(value, MPFR_RNDZ));
  uint64_t low = 0, high = last_finite(format);
  while (low < high) {
    uint64_t middle = high - (high - low) / 2;
    if (value_at(format, middle) <= floor)
      low = middle;
    else
      high = middle - 1;
  }
  place->below = low;
  compare_with_neighbours(place, value, significand_at(format, low), step_exponent(format, low));
}

static void locate_among_integers(oracle_place *place, mpfr_srcptr value) {
  place->is_beyond = mpfr_get_exp(value) > 64;
  if (place->is_beyond)
    return;
  MPFR_DECL_INIT(whole, 64);
  mpfr_abs(whole, value, MPFR_RNDZ);
  place->below = mpfr_get_ui(whole, MPFR_RNDZ);
  compare_with_neighbours(place, value, place->below, 0);
}

oracle_place oracle_locate(const lp_format *format, mpfr_srcptr value) {
  oracle_place place = {.format = format, .negative = mpfr_signbit(value), .side = -1};
  if (!mpfr_regular_p(value)) {
    place.class = mpfr_nan_p(value) ? LP_NAN : mpfr_inf_p(value) ? LP_INFINITE : LP_ZERO;
    place.is_beyond = place.class == LP_INFINITE;
    return place;
  }
  place.class = LP_FINITE;
  (format->kind == LP_FLOAT ? locate_among_floats : locate_among_integers)(&place, value);
  return place;
}

static bool goes_outward(const oracle_place *place, lp_round_mode mode, bool is_odd) {
  switch (mode) {
  case LP_NEAREST_EVEN: return place->side > 0 || (place->side == 0 && is_odd);
  case LP_NEAREST_AWAY: return place->side >= 0;
  case LP_UP: return place->is_inexact && !place->negative;
  case LP_DOWN: return place->is_inexact && place->negative;
  case LP_TO_ODD: return place->is_inexact && !is_odd;
  default: return false;
  }
}

static oracle_result pick_float(const oracle_place *place, lp_rounding rounding) {
  const lp_format *format = place->format;
  const oracle_result nan = {format->specials != LP_SPECIALS_NONE,
                             format->specials != LP_SPECIALS_NONE ? lp_format_nan(format) : 0};
  if (place->class == LP_NAN)
    return nan;
  if (!format->has_zero && (place->class == LP_ZERO || place->negative))
    return (oracle_result){0};
  uint64_t last = last_finite(format), magnitude = place->is_beyond ? last + 1 : place->below;
  if (!place->is_beyond && !(magnitude == last && rounding.mode == LP_TO_ODD))
    magnitude += goes_outward(place, rounding.mode, significand_at(format, magnitude) & 1);
  if (magnitude > last && (rounding.saturate || !nan.is_determined))
    magnitude = last;
  if (magnitude > last && format->specials != LP_SPECIALS_IEEE)
    return nan;
  bool is_signed =
      place->negative && format->has_sign && (magnitude || format->specials != LP_SPECIALS_FNUZ);
  return (oracle_result){true, magnitude << format->padding_bits | (uint64_t)is_signed
                                                                       << (format->bits - 1)};
}

static oracle_result pick_integer(const oracle_place *place, lp_rounding rounding) {
  const lp_format *format = place->format;
  uint64_t greatest = ones(format->bits - format->has_sign);
  uint64_t limit = !place->negative ? greatest : format->has_sign ? greatest + 1 : 0;
  bool grows = goes_outward(place, rounding.mode, place->below & 1);
  bool is_outside = place->is_beyond || place->below > limit || (place->below == limit && grows);
  if (place->class == LP_NAN || (is_outside && !rounding.saturate))
    return (oracle_result){0};
  uint64_t magnitude = is_outside ? limit : place->below + grows;
  return (oracle_result){true, (place->negative ? -magnitude : magnitude) & ones(format->bits)};
}

oracle_result oracle_pick(const oracle_place *place, lp_rounding rounding) {
  if (place->format->kind == LP_BOOL)
    return (oracle_result){true, place->class != LP_ZERO};
  return (place->format->kind == LP_FLOAT ? pick_float : pick_integer)(place, rounding);
}

oracle_result oracle_round(const lp_format *format, mpfr_srcptr value, lp_rounding rounding) {
  oracle_place place = oracle_locate(format, value);
  return oracle_pick(&place, rounding);
}

uint64_t oracle_round_rational(const lp_format *format, mpq_srcptr value) {
  /* With these bits, no other rational of this size is taken for a value or a midpoint. */
  mpfr_t near;
  mpfr_init2(near, (mpfr_prec_t)(mpz_sizeinbase(mpq_numref(value), 2) +
                                 mpz_sizeinbase(mpq_denref(value), 2) + 128));
  mpfr_set_q(near, value, MPFR_RNDN);
  uint64_t code = oracle_round(format, near, (lp_rounding){0}).code;
  mpfr_clear(near);
  return code;
}

uint64_t oracle_encode(const lp_format *format, double value) {
  MPFR_DECL_INIT(exact, 53);
  mpfr_set_d(exact, value, MPFR_RNDN);
  return oracle_round(format, exact, (lp_rounding){0}).code;
}

uint64_t oracle_fit(const lp_format *format, mpz_srcptr value, bool saturate) {
  if (saturate) {
    MPFR_DECL_INIT(exact, 256);
    mpfr_set_z(exact, value, MPFR_RNDN);
    return oracle_round(format, exact, (lp_rounding){.saturate = true}).code;
  }
  uint64_t low_bits = mpz_getlimbn(value, 0);
  return (mpz_sgn(value) < 0 ? -low_bits : low_bits) & ones(format->bits);
}

double oracle_fma(const lp_format *format, lp_round_mode mode, double a, double b, double c) {
  MPFR_DECL_INIT(exact, ORACLE_BITS);
  mpfr_set_d(exact, a, MPFR_RNDN);
  mpfr_mul_d(exact, exact, b, MPFR_RNDN);
  mpfr_add_d(exact, exact, c, MPFR_RNDN);
  return oracle_decode(format, oracle_round(format, exact, (lp_rounding){.mode = mode}).code);
}

double oracle_divide(const lp_format *format, double a, double b) {
  MPFR_DECL_INIT(near, 256);
  mpfr_set_d(near, a, MPFR_RNDN);
  mpfr_div_d(near, near, b, MPFR_RNDN);
  return oracle_decode(format, oracle_round(format, near, (lp_rounding){0}).code);
}
