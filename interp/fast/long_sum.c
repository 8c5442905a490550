/* The canonical value of one sum, from a long integer accumulator (Kulisch's). It settles the ties
 * and cancellations that no error bound can, at any exponents. */
#include "fast.h"
#include "plain/plain.h"
#include "scaled.h"

#include <string.h>

enum {
  LEAST_EXPONENT = -2 * 1074, /* of a product's last place */
  CARRY_BINS = 24,            /* above the highest product: its 113 bits, and 64 for the count */
  BINS = 4096 / 8 + CARRY_BINS + 8,
  TERMS_BETWEEN_CARRIES = 1 << 13,
};

/* Bin i counts multiples of 2^(8i + LEAST_EXPONENT). A product adds under 2^113 to one bin. */
typedef struct accumulator {
  __int128 bins[BINS];
  int64_t lowest, highest; /* only these and those between are in use */
  double special;          /* the sum of the terms that are not finite */
} accumulator;

/* Products, as x * y in a bin. */
typedef struct products {
  _Alignas(64) int64_t x[LP_TILE];
  int64_t y[LP_TILE], bins[LP_TILE];
} products;

LP_INLINE int64_t field_of(double value) { return (int64_t)(lp_to_bits(value) >> 52 & 0x7ff); }

LP_INLINE int64_t significand_of(double value) {
  int64_t fraction = (int64_t)(lp_to_bits(value) & ((1ULL << 52) - 1));
  return field_of(value) ? fraction | 1LL << 52 : fraction;
}

static void widen(accumulator *sum, int64_t lowest, int64_t highest) {
  if (sum->lowest > sum->highest)
    sum->highest = (sum->lowest = lowest) - 1;
  while (sum->lowest > lowest)
    sum->bins[--sum->lowest] = 0;
  while (sum->highest < highest)
    sum->bins[++sum->highest] = 0;
}

LP_CLONES static void add_products(accumulator *sum, int count, const double *restrict x,
                                   const double *restrict y) {
  products split;
  int64_t lowest = BINS, highest = 0, top_field = 0;
  for (int i = 0; i < count; i++) {
    const int64_t place = lp_max(field_of(x[i]), 1) + lp_max(field_of(y[i]), 1) - 2;
    const int64_t a = significand_of(x[i]) << (place & 7), b = significand_of(y[i]);
    const bool is_zero = (a == 0) | (b == 0);
    split.x[i] = (int64_t)(lp_to_bits(x[i]) ^ lp_to_bits(y[i])) < 0 ? -a : a;
    split.y[i] = b;
    split.bins[i] = is_zero ? 0 : place >> 3;
    lowest = lp_min(lowest, is_zero ? BINS : place >> 3);
    highest = lp_max(highest, split.bins[i]);
    top_field = lp_max(top_field, lp_max(field_of(x[i]), field_of(y[i])));
  }
  for (int i = 0; i < (top_field == 0x7ff ? count : 0); i++)
    sum->special += isfinite(x[i]) && isfinite(y[i]) ? 0 : x[i] * y[i];
  if (lowest > highest)
    return;
  widen(sum, lowest, highest + CARRY_BINS);
  for (int i = 0; i < count; i++)
    sum->bins[lp_max(split.bins[i], lowest)] += (__int128)split.x[i] * split.y[i];
}

/* Leaves a byte in each bin, and in the highest the sign: 0 or -1. */
static void carry(accumulator *sum) {
  __int128 carried = 0;
  for (int64_t bin = sum->lowest; bin <= sum->highest; bin++) {
    carried += sum->bins[bin];
    sum->bins[bin] = bin < sum->highest ? carried & 0xff : carried;
    carried >>= 8;
  }
}

static void add_terms(const lp_sum_rule *rule, int64_t index, accumulator *sum) {
  const lp_plan *plan = rule->plan;
  _Alignas(64) double factors[2][LP_TILE], scales[LP_TILE];
  for (int64_t term = 0; term < plan->term_count; term += LP_TILE) {
    const int count = (int)lp_min(plan->term_count - term, LP_TILE);
    const bool has_y = plan->formula->factor_count == 2;
    for (int side = 0; side <= has_y; side++) {
      lp_fast_read_terms(rule, side, index, term, count, factors[side], scales);
      for (int i = 0; i < (plan->scaling.has_scales ? count : 0); i++)
        factors[side][i] *= scales[i];
    }
    for (int i = 0; i < (has_y ? 0 : count); i++)
      factors[1][i] = 1;
    add_products(sum, count, factors[0], factors[1]);
    if ((term + count) % TERMS_BETWEEN_CARRIES == 0)
      carry(sum);
  }
}

/* Exact, with bits to spare for a multiplier. */
static mpfr_ptr find_total(accumulator *sum, lp_exact *storage) {
  const int64_t bytes = lp_max(sum->highest - sum->lowest + 1, 0), size = bytes / 8 + 1;
  mpfr_ptr total = lp_exact_init(storage, lp_min(64 * size + 128, LP_EXACT_MAX_BITS));
  if (sum->special != 0 || bytes == 0) {
    mpfr_set_d(total, sum->special, MPFR_RNDN);
    return total;
  }
  carry(sum);
  const bool is_negative = sum->bins[sum->highest] < 0;
  mp_limb_t limbs[BINS / 8 + 1];
  memset(limbs, is_negative ? 0xff : 0, size * sizeof *limbs);
  for (int64_t i = 0; i < bytes; i++)
    ((uint8_t *)limbs)[i] = (uint8_t)sum->bins[sum->lowest + i];
  if (is_negative)
    mpn_neg(limbs, limbs, size);
  mpz_t whole;
  mpfr_set_z_2exp(total, mpz_roinit_n(whole, limbs, is_negative ? -size : size),
                  8 * sum->lowest + LEAST_EXPONENT, MPFR_RNDN);
  return total;
}

static void scale(const lp_sum_rule *rule, int64_t index, mpfr_ptr total) {
  const lp_multipliers by = rule->scaled->by;
  const lp_product_scaling *scaling = &rule->plan->scaling;
  if (by.alpha == 0) /* x and y may stay unread */
    mpfr_set_zero(total, 1);
  mpfr_mul_d(total, total, by.alpha * by.out_scale, MPFR_RNDN);
  if (!scaling->addend)
    return;
  double value;
  lp_tile_read(&scaling->addends, index, 1, &value);
  lp_exact addend;
  mpfr_set_d(lp_exact_init(&addend, 128), value, MPFR_RNDN);
  mpfr_mul_d(addend.value, addend.value, by.beta * by.out_scale, MPFR_RNDN);
  lp_exact_make_odd(total, mpfr_add(total, total, addend.value, MPFR_RNDZ));
}

static uint64_t round_exactly(const lp_sum_rule *rule, int64_t index, uint64_t *code) {
  const lp_plan *plan = rule->plan;
  accumulator sum;
  sum.lowest = BINS;
  sum.highest = 0;
  sum.special = 0;
  add_terms(rule, index, &sum);
  lp_exact storage;
  mpfr_ptr total = find_total(&sum, &storage);
  if (plan->formula->is_negated)
    mpfr_neg(total, total, MPFR_RNDN);
  if (rule->scaled)
    scale(rule, index, total);
  if (plan->divisor > 1)
    lp_exact_make_odd(total, mpfr_div_ui(total, total, plan->divisor, MPFR_RNDZ));
  if (mpfr_zero_p(total) || mpfr_nan_p(total))
    mpfr_abs(total, total, MPFR_RNDN);
  return lp_plain_round(plan, total, code) ? 0 : LP_MARK_UNDETERMINED;
}

/* An f64 sum so small that its own estimate underflows still has a range, around its canonical
 * value. Underflow takes at most n steps of 2^-1074 from S, so under one from B, and one more as B
 * is computed. A grain of 0 is one below that step, which fails rule 1 if any term is not 0. */
static void recover_range(lp_sums *sums, int i, uint64_t code) {
  const lp_sum_rule *rule = sums->rule;
  const lp_plan *plan = rule->plan;
  const double total = sums->positive[i] + sums->negative[i], value = lp_from_bits(code);
  const double larger = fmax(sums->positive[i], sums->negative[i]);
  if (plan->result.format->bits != 64 || rule->scaled || rule->is_shifted || plan->divisor != 1 ||
      rule->batch_growth != 0 || rule->sum_growth * (double)plan->term_count > 1 ||
      !(total > 0 && total < 0x1p-600) || !(fabs(value) < 0x1p-500) ||
      larger < sums->grain[i] * rule->grain_limit)
    return;
  sums->high[i] = value;
  sums->low[i] = 0;
  sums->error[i] = fabs(value) * 0x1p-52 + 4 * 0x1p-1074;
  sums->radius[i] = rule->sum_growth * total + rule->underflow;
}

void lp_fast_settle_sums(lp_sums *sums, lp_tile *tile) {
  const lp_sum_rule *rule = sums->rule;
  const lp_plan *plan = rule->plan;
  if (plan->formula->denominator_power || plan->divisor == 0 ||
      (rule->scaled && !isfinite(rule->scaled->by.alpha * rule->scaled->by.out_scale)) ||
      !lp_tile_has_mark(tile->marks, tile->count, LP_MARK_UNPROVEN))
    return;
  for (int i = 0; i < tile->count; i++)
    if (tile->marks[i] & LP_MARK_UNPROVEN) {
      tile->marks[i] = round_exactly(rule, tile->first + i, &tile->codes[i]);
      recover_range(sums, i, tile->codes[i]);
    }
}
