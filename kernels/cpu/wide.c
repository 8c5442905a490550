/* Exact integer totals on 128-bit arithmetic. */
#include "wide.h"

typedef uint64_t lane __attribute__((may_alias));

static const __int128 LANE_RANGE = (__int128)1 << 64;

static __int128 extend(const void *lanes, int64_t index, bool is_signed) {
  uint64_t value = ((const lane *)lanes)[index];
  return is_signed ? (__int128)(int64_t)value : (__int128)value;
}

static uint64_t clamp(__int128 value, int64_t least, uint64_t largest) {
  return value < least ? (uint64_t)least : value > largest ? largest : (uint64_t)value;
}

void lp_wide_accumulate(lp_wide_total *total, const void *a, const void *b, int64_t count,
                        bool is_signed) {
  unsigned __int128 low = total->low;
  __int128 high = total->high;
  for (int64_t i = 0; i < count; i++) {
    unsigned __int128 term = extend(a, i, is_signed);
    if (b)
      term *= (unsigned __int128)extend(b, i, is_signed);
    low += (uint64_t)term;
    high += is_signed ? (__int128)term >> 64 : (__int128)(term >> 64);
  }
  *total = (lp_wide_total){high + (__int128)(low >> 64), (uint64_t)low};
}

/* No addend can bring a total back into range from beyond 2^96. */
uint64_t lp_wide_finish(const lp_wide_total *total, int64_t alpha, int64_t beta, const void *addend,
                        const lp_format *format) {
  const __int128 far = (__int128)1 << 32;
  __int128 high = total->high < -far ? -far : total->high > far ? far : total->high;
  __int128 exact = alpha * (high * LANE_RANGE + total->low);
  if (beta)
    exact += beta * extend(addend, 0, format->kind == LP_SIGNED);
  return clamp(exact, lp_format_least_integer(format), lp_format_largest_integer(format));
}
