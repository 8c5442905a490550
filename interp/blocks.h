/* Which elements of a tensor share a scale. */
#ifndef LPRUN_INTERP_BLOCKS_H
#define LPRUN_INTERP_BLOCKS_H

#include "operator.h"

/* Blocks are numbered in row-major order, which is the logical order of their scales. */
typedef struct lp_blocks {
  int rank; /* at least 1 */
  int64_t shape[LP_MAX_RANK];
  int64_t lengths[LP_MAX_RANK]; /* of a whole block; at least 1 */
  int64_t counts[LP_MAX_RANK];  /* of blocks */
  int scale_rank;
  int64_t scale_shape[LP_MAX_RANK];
} lp_blocks;

/* `axis` and `block` are as quantization's attributes, and each may be NULL. Where they are
 * invalid, it leaves one block. */
lp_validity lp_blocks_find(lp_blocks *blocks, const lp_tensor *tensor, const int64_t *axis,
                           const lp_attribute *block, char *reason);

lp_validity lp_blocks_check_scales(const lp_blocks *blocks, const lp_tensor *scales, char *reason);

int64_t lp_blocks_count(const lp_blocks *blocks);

/* The block that holds the element with this logical index. */
int64_t lp_blocks_number(const lp_blocks *blocks, int64_t index);

/* One block's elements. */
lp_view lp_blocks_view(const lp_blocks *blocks, int64_t number, const lp_tensor *tensor,
                       void *data);

#endif
