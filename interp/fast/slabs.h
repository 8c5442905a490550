/* Takes a quantized tensor a slab at a time, so that what is kept for each block stays small. */
#ifndef LPRUN_INTERP_FAST_SLABS_H
#define LPRUN_INTERP_FAST_SLABS_H

#include "plan.h"

/* Consecutive elements that make up consecutive blocks. Its arrays start at its first block. */
typedef struct lp_slab {
  const lp_blocks *blocks;
  int64_t first, count;
  int64_t first_block, block_count;
} lp_slab;

/* Starts with nothing set but `blocks`. No slab has more blocks than the first. */
bool lp_slab_next(lp_slab *slab);

/* Gives each of `count` elements its block's value. */
void lp_slab_spread(const lp_slab *slab, const double *of_block, int64_t first, int count,
                    double *values);

void lp_slab_find_maxima(const lp_slab *slab, const lp_view *x, double *maxima);
void lp_slab_read_scales(const lp_slab *slab, const lp_view *scales, double *values);

#endif
