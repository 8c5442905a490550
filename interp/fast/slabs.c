/* Cuts slabs, and moves values between their blocks and their elements. */
#include "slabs.h"

#include "fast.h"

#include <string.h>

enum { SLAB_BLOCKS = 1 << 16 };

/* The elements between two cuts along the first axis on which blocks have any length form a layer.
 * A slab has one layer at least. */
bool lp_slab_next(lp_slab *slab) {
  const lp_blocks *blocks = slab->blocks;
  const int64_t total = lp_blocks_count(blocks);
  slab->first += slab->count;
  slab->first_block += slab->block_count;
  if (slab->first_block == total)
    return false;
  int axis = 0;
  while (axis < blocks->rank - 1 && blocks->lengths[axis] == 1)
    axis++;
  int64_t layer_blocks = 1, stride = 1;
  for (int later = axis + 1; later < blocks->rank; later++) {
    layer_blocks *= blocks->counts[later];
    stride *= blocks->shape[later];
  }
  slab->block_count =
      lp_min(lp_max(SLAB_BLOCKS / layer_blocks, 1) * layer_blocks, total - slab->first_block);
  const int64_t end = (slab->first_block + slab->block_count) / layer_blocks;
  const int64_t lines = end / blocks->counts[axis], cuts = end % blocks->counts[axis];
  slab->count = (lines * blocks->shape[axis] + cuts * blocks->lengths[axis]) * stride - slab->first;
  return true;
}

/* Elements that lie in one row, from `at` in their tile on. */
typedef struct row {
  int at, count;
  int64_t block;  /* of the first, within the slab */
  int64_t length; /* of a block, along the row */
  int64_t rest;   /* of the first block */
} row;

/* Starts with `next` all zeros. */
LP_INLINE bool next_row(const lp_slab *slab, int64_t first, int count, row *next) {
  const lp_blocks *blocks = slab->blocks;
  next->at += next->count;
  if (next->at == count)
    return false;
  int64_t width = blocks->shape[blocks->rank - 1], column = (first + next->at) % width;
  next->count = (int)lp_min(count - next->at, width - column);
  next->block = lp_blocks_number(blocks, first + next->at) - slab->first_block;
  next->length = blocks->lengths[blocks->rank - 1];
  next->rest = next->length - column % next->length;
  return true;
}

/* The part of a row, from `at` on, that lies in one block. */
LP_INLINE int run_length(const row *of, int at) {
  return (int)lp_min(at == of->at ? of->rest : of->length, of->at + of->count - at);
}

LP_CLONES void lp_slab_spread(const lp_slab *slab, const double *restrict of_block, int64_t first,
                              int count, double *restrict values) {
  for (row in = {0}; next_row(slab, first, count, &in);) {
    const double *value = of_block + in.block;
    if (in.length == 1)
      memcpy(values + in.at, value, in.count * sizeof *values);
    for (int at = in.at, length; in.length > 1 && at < in.at + in.count; at += length, value++) {
      length = run_length(&in, at);
      for (int i = 0; i < length; i++)
        values[at + i] = *value;
    }
  }
}

/* Magnitudes are ordered as their bits are, with NaN last. */
LP_CLONES static void raise_maxima(const lp_slab *slab, lp_double_bits *maxima, int64_t first,
                                   int count, const double *values) {
  for (row in = {0}; next_row(slab, first, count, &in);) {
    lp_double_bits *maximum = maxima + in.block;
    for (int at = in.at, length; at < in.at + in.count; at += length, maximum++) {
      length = run_length(&in, at);
      int64_t own = 0;
      for (int i = 0; i < length; i++)
        own = lp_max(own, (int64_t)lp_to_bits(fabs(values[at + i])));
      uint64_t seen = __atomic_load_n(&maximum->bits, __ATOMIC_RELAXED);
      while (seen < (uint64_t)own &&
             !__atomic_compare_exchange_n(&maximum->bits, &seen, own, true, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED)) {
      }
    }
  }
}

typedef struct reading {
  const lp_slab *slab;
  const lp_view *view;
  double *of_block;
} reading;

static void read_elements(const void *context, int64_t from, int count) {
  const reading *self = context;
  const int64_t first = self->slab->first + from;
  _Alignas(64) double values[LP_TILE];
  lp_tile_read(self->view, first, count, values);
  raise_maxima(self->slab, (lp_double_bits *)self->of_block, first, count, values);
}

void lp_slab_find_maxima(const lp_slab *slab, const lp_view *x, double *maxima) {
  memset(maxima, 0, slab->block_count * sizeof *maxima);
  /* An empty tensor may still have a scale. */
  lp_share(lp_min(slab->count, x->count), LP_TILE, 1, read_elements, &(reading){slab, x, maxima});
}

static void read_scales(const void *context, int64_t from, int count) {
  const reading *self = context;
  lp_tile_read(self->view, self->slab->first_block + from, count, self->of_block + from);
}

void lp_slab_read_scales(const lp_slab *slab, const lp_view *scales, double *values) {
  lp_share(slab->block_count, LP_TILE, 1, read_scales, &(reading){slab, scales, values});
}
