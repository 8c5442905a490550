/* The set of results that a right kernel could return for one element. */
#ifndef LPRUN_INTERP_ALLOWED_H
#define LPRUN_INTERP_ALLOWED_H

#include "format.h"

enum { LP_MAX_RANGES = 32 };

typedef struct lp_allowed {
  const lp_format *format;
  uint64_t canonical;   /* the exact value rounded once; 0 if there is none */
  bool has_canonical;   /* like `canonical`, this does not depend on the profile */
  bool is_undetermined; /* every result passes */
  bool has_nan;
  bool is_rounded; /* a sum whose accumulator may hold something else than the canonical value */
  int range_count;
  struct lp_range {
    int64_t low, high; /* ordinals, both included */
  } ranges[LP_MAX_RANGES];
} lp_allowed;

void lp_allowed_start(lp_allowed *allowed, const lp_format *format);
/* The first result to add: what rounding the exact value returned. */
void lp_allowed_set_canonical(lp_allowed *allowed, bool determined, uint64_t code);

void lp_allowed_add_code(lp_allowed *allowed, uint64_t code);
/* Two codes that are not NaN, and all between them. */
void lp_allowed_add_range(lp_allowed *allowed, uint64_t low, uint64_t high);
/* If one zero is allowed, allows the other. */
void lp_allowed_ignore_zero_sign(lp_allowed *allowed);

bool lp_allowed_holds(const lp_allowed *allowed, uint64_t code);
/* Whether it allows just one value, counting both zeros as one and all NaNs as one. */
bool lp_allowed_is_single(const lp_allowed *allowed);

#endif
