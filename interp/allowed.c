/* Allowed sets, as a few disjoint ranges of ordinals. */
#include "allowed.h"

#include "vector.h"

#include <assert.h>

void lp_allowed_start(lp_allowed *allowed, const lp_format *format) {
  allowed->format = format;
  allowed->canonical = 0;
  allowed->has_canonical = allowed->is_undetermined = allowed->has_nan = false;
  allowed->is_rounded = false;
  allowed->range_count = 0;
}

void lp_allowed_set_canonical(lp_allowed *allowed, bool determined, uint64_t code) {
  allowed->has_canonical = determined;
  allowed->canonical = determined ? code : 0;
  if (determined)
    lp_allowed_add_code(allowed, code);
  else
    allowed->is_undetermined = true;
}

static bool meets(struct lp_range a, struct lp_range b) {
  return a.low <= b.high && b.low <= a.high;
}

static bool meets_any(const lp_allowed *allowed, struct lp_range range) {
  for (int i = 0; i < allowed->range_count; i++)
    if (meets(allowed->ranges[i], range))
      return true;
  return false;
}

static void add_ordinals(lp_allowed *allowed, struct lp_range added) {
  int kept = 0;
  for (int i = 0; i < allowed->range_count; i++) {
    struct lp_range range = allowed->ranges[i];
    if (meets(range, added))
      added = (struct lp_range){lp_min(range.low, added.low), lp_max(range.high, added.high)};
    else
      allowed->ranges[kept++] = range;
  }
  assert(kept < LP_MAX_RANGES);
  allowed->ranges[kept] = added;
  allowed->range_count = kept + 1;
}

void lp_allowed_add_range(lp_allowed *allowed, uint64_t low, uint64_t high) {
  add_ordinals(allowed, (struct lp_range){lp_format_ordinal(allowed->format, low),
                                          lp_format_ordinal(allowed->format, high)});
}

void lp_allowed_add_code(lp_allowed *allowed, uint64_t code) {
  if (lp_format_decode(allowed->format, code).class == LP_NAN)
    allowed->has_nan = true;
  else
    lp_allowed_add_range(allowed, code, code);
}

static bool has_zeros(const lp_format *format) {
  return lp_format_is_float(format) && format->has_zero;
}

static struct lp_range zeros(const lp_format *format) {
  return (struct lp_range){lp_format_ordinal(format, lp_format_sign_bit(format)), 0};
}

void lp_allowed_ignore_zero_sign(lp_allowed *allowed) {
  if (has_zeros(allowed->format) && meets_any(allowed, zeros(allowed->format)))
    add_ordinals(allowed, zeros(allowed->format));
}

bool lp_allowed_holds(const lp_allowed *allowed, uint64_t code) {
  const lp_format *format = allowed->format;
  if (allowed->is_undetermined)
    return true;
  if (lp_format_decode(format, code).class == LP_NAN)
    return allowed->has_nan;
  int64_t ordinal = lp_format_ordinal(format, code);
  bool is_padded_with_zeros = !(code & ((1ULL << format->padding_bits) - 1));
  return is_padded_with_zeros && meets_any(allowed, (struct lp_range){ordinal, ordinal});
}

bool lp_allowed_is_single(const lp_allowed *allowed) {
  if (allowed->is_undetermined || allowed->has_nan)
    return !allowed->is_undetermined && allowed->range_count == 0;
  struct lp_range all = allowed->ranges[0];
  for (int i = 1; i < allowed->range_count; i++)
    all = (struct lp_range){lp_min(all.low, allowed->ranges[i].low),
                            lp_max(all.high, allowed->ranges[i].high)};
  return all.low == all.high ||
         (has_zeros(allowed->format) && all.low == zeros(allowed->format).low && all.high == 0);
}
