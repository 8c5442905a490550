/* Seeded values of the kinds that trouble rounding and summation. */
#include "fixture.h"

static uint64_t state;

void random_seed(uint64_t seed) { state = seed; }

/* SplitMix64. */
uint64_t random_bits(void) {
  uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

int random_below(int limit) { return (int)(random_bits() % limit); }

const lp_format *random_own_format(void) {
  static lp_format kept[2 * FIXTURE_CAPACITY];
  static int turn;
  lp_format *own = &kept[turn++ % COUNT(kept)];
  do {
    *own = (lp_format){.kind = LP_FLOAT, .exponent_bits = 1 + random_below(8)};
    own->fraction_bits = random_below(random_below(2) ? 6 : 24);
    own->bias = (1 << (own->exponent_bits - 1)) - 1;
    own->bias += random_below(2)   ? 0
                 : random_below(4) ? random_below(9) - 4
                                   : random_below(200) - 100;
    own->specials = random_below(4);
    own->has_sign = random_below(6) > 0;
    own->has_zero = own->has_sign || random_below(2);
    const int used = own->has_sign + own->exponent_bits + own->fraction_bits;
    own->bits = lp_format_storage_bits(used);
    own->padding_bits = own->bits - used;
  } while (lp_format_find_fault(own));
  snprintf(own->name, sizeof own->name, "%ce%dm%db%ds%d", "nus"[own->has_zero + own->has_sign],
           own -> exponent_bits % 9, own -> fraction_bits % 24, own -> bias % 1000,
           own -> specials % 4);
  return own;
}

static double random_significand(void) { return 1 + ldexp((double)(random_bits() >> 12), -52); }

static double random_magnitude(const lp_format *format, flavour kind) {
  static const double specials[] = {0, 0, INFINITY, INFINITY, NAN};
  const int precision = lp_format_precision(format), normal = lp_format_normal_exponent(format);
  const double significand = random_significand();
  if (kind == WHOLE)
    return random_below(9);
  if (kind == WIDE_WHOLE) {
    int bits = random_below(precision > 24 ? 53 : 24);
    return floor(ldexp(significand, random_below(2) ? bits : 0));
  }
  if (kind == SPARSE) {
    double near_one = 1 + ldexp(1, -random_below(precision));
    return ldexp(near_one, -random_below(4) * precision / 2);
  }
  if (kind == SUBNORMAL || (kind == TINY && random_below(2)))
    return ldexp(significand, normal + 2 - random_below(precision + 2));
  if (kind == NEAR_OVERFLOW && random_below(4) == 0)
    return lp_format_largest(format) / (random_below(4) ? significand * (1 + random_below(4)) : 1);
  if (kind == NON_FINITE && random_below(16) == 0)
    return RANDOM_OF(specials);
  return ldexp(significand, random_below(4) - 3);
}

static uint64_t random_integer(const lp_format *format, flavour kind) {
  if (format->kind == LP_BOOL)
    return random_below(2);
  uint64_t ends[] = {0, lp_format_least(format), lp_format_greatest(format)};
  uint64_t near = kind == WHOLE ? 0 : RANDOM_OF(ends);
  near += random_below(5) - 2;
  uint64_t bits = random_bits();
  return (kind == WHOLE || random_below(2) ? near : bits >> random_below(64)) &
         lp_format_mask(format);
}

uint64_t random_code(const lp_format *format, flavour kind) {
  if (!lp_format_is_float(format))
    return random_integer(format, kind);
  while (kind == SPREAD) {
    uint64_t code = (random_bits() << format->padding_bits) & lp_format_mask(format);
    if (isfinite(oracle_decode(format, code)))
      return code;
  }
  double value = random_magnitude(format, kind);
  bool is_negative = kind != POSITIVE && format->has_sign && random_below(2);
  uint64_t code;
  lp_format_round_double(format, is_negative ? -value : value,
                         (lp_rounding){.saturate = kind != NON_FINITE}, &code);
  return code;
}

int fixture_random(fixture *f, const lp_format *format, shape dimensions, flavour kind) {
  int tensor = fixture_tensor(f, format, dimensions);
  for (int64_t i = 0, count = fixture_count(f, tensor); i < count; i++)
    fixture_set_code(f, tensor, i, random_code(format, kind));
  return tensor;
}

static uint64_t near_an_end(const lp_allowed *allowed) {
  if (allowed->range_count == 0)
    return random_code(allowed->format, NON_FINITE);
  struct lp_range range = allowed->ranges[random_below(allowed->range_count)];
  uint64_t end = lp_format_from_ordinal(allowed->format, random_below(2) ? range.low : range.high);
  return code_after(allowed->format, end, random_below(3) - 1);
}

void fixture_perturb(fixture *f, const char *departures, int result) {
  lp_profile *profile = profile_of(departures);
  /* Pointwise nodes are linked as in a fused run, which moves the ends. */
  lp_plan plans[FIXTURE_CAPACITY], plan = {0};
  const lp_plan *sources[FIXTURE_CAPACITY] = {0};
  for (int i = 0; i < f->program.node_count; i++) {
    const lp_node *node = &f->nodes[i];
    const bool is_second = node->result_count > 1 && result == node->results[1];
    lp_plan_build(&plan, &f->program, node, is_second, f->canonical, profile);
    for (int j = 0; plan.formula->pointwise && !plan.is_gradient && j < plan.formula->factor_count;
         j++)
      plan.factors[j].open_source = sources[plan.factors[j].tensor->buffer];
    plans[i] = plan;
    sources[node->results[0]] = lp_plan_is_open(&plan) ? &plans[i] : NULL;
  }
  for (int64_t i = 0; i < fixture_count(f, result); i++) {
    lp_allowed allowed;
    lp_plain_element(&plan, i, &allowed, NULL);
    uint64_t code = random_below(8) ? near_an_end(&allowed) : allowed.canonical;
    if (random_below(16) == 0)
      code = random_below(2) ? 0 : lp_format_overflow(allowed.format, false);
    fixture_set_code(f, result, i, code);
  }
  lp_profile_free(profile);
}
