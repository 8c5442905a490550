/* Brings alpha and an addend into integer totals, and wraps or saturates them. */
#include "integer_sums.h"

/* The true totals, roughly, and bounds on the magnitudes that went into each. */
typedef struct estimates {
  _Alignas(64) double values[LP_TILE];
  double sizes[LP_TILE];
} estimates;

static int bits_of(double whole) { return whole == 0 ? 0 : ilogb(whole) + 1; }

static bool may_saturate_unseen(const lp_plan *plan) {
  const lp_product_scaling *scaling = &plan->scaling;
  int bits = lp_integer_sum_bits(plan);
  if (scaling->is_scaled)
    bits = 1 + (int)lp_max(bits + bits_of(scaling->alpha),
                           plan->result.format->bits + bits_of(scaling->beta));
  return lp_sums_need_estimates(plan) || (plan->constants.rounding.saturate && bits >= 64);
}

LP_INLINE void estimate(const lp_sums *sums, int count, const uint64_t *restrict totals,
                        estimates *restrict rough) {
  const int estimated = lp_sums_need_estimates(sums->rule->plan) ? count : 0;
  for (int i = 0; i < estimated; i++) {
    rough->values[i] = sums->positive[i] - sums->negative[i];
    rough->sizes[i] = sums->positive[i] + sums->negative[i];
  }
  for (int i = estimated; i < count; i++) {
    rough->values[i] = lp_integer_value(totals[i], true);
    rough->sizes[i] = fabs(rough->values[i]);
  }
}

/* `rough` may be NULL. */
LP_INLINE void scale(const lp_product_scaling *scaling, const lp_tile *tile,
                     uint64_t *restrict totals, estimates *restrict rough) {
  const int count = tile->count;
  _Alignas(64) uint64_t addends[LP_TILE] = {0};
  if (scaling->addend) {
    lp_view_load(&scaling->addends, tile->first, count, addends);
    lp_tile_extend(scaling->addends.format, count, addends);
  }
  const double alpha = scaling->alpha, beta = scaling->beta;
  for (int i = 0; i < count; i++)
    totals[i] = totals[i] * (int64_t)alpha + addends[i] * (int64_t)beta;
  const bool is_signed = scaling->addend && scaling->addend->format.has_sign;
  for (int i = 0; i < (rough ? count : 0); i++) {
    const double addend = lp_integer_value(addends[i], is_signed) * beta;
    rough->values[i] = rough->values[i] * alpha + addend;
    rough->sizes[i] = rough->sizes[i] * fabs(alpha) + fabs(addend);
  }
}

/* A true total differs from the wrapped one by a multiple of 2^64. If that is surely not 0, the
 * total is beyond every format. If it is surely under 2^64, it is 0. */
LP_INLINE void clamp(const estimates *restrict rough, double roundings, bool is_signed,
                     uint64_t *restrict totals, lp_tile *restrict tile) {
  const uint64_t greatest = UINT64_MAX >> is_signed;
  const int count = tile->count;
  for (int i = 0; i < count; i++) {
    const double excess = rough->values[i] - lp_integer_value(totals[i], is_signed);
    const double error = rough->sizes[i] * roundings * 0x1p-51;
    tile->marks[i] = ((fabs(excess) > error) | (error < 0x1p62)) ? 0 : LP_MARK_UNPROVEN;
    totals[i] = excess > error ? greatest : excess < -error ? ~greatest : totals[i];
  }
}

LP_CLONES void lp_round_integer_sums(const lp_sums *sums, uint64_t *totals, lp_tile *tile) {
  const lp_plan *plan = sums->rule->plan;
  const lp_format *format = plan->result.format;
  const bool is_estimated = may_saturate_unseen(plan);
  const bool is_signed = !is_estimated || format->has_sign;
  const int count = tile->count;
  estimates rough;
  if (is_estimated)
    estimate(sums, count, totals, &rough);
  if (plan->scaling.is_scaled)
    scale(&plan->scaling, tile, totals, is_estimated ? &rough : NULL);
  for (int i = 0; i < count; i++)
    tile->marks[i] = 0;
  if (is_estimated)
    clamp(&rough, (double)plan->term_count + 16, is_signed, totals, tile);
  lp_tile_round_integers(format, plan->constants.rounding, is_signed, count, totals, tile->codes,
                         tile->marks);
  tile->sums = NULL;
}
