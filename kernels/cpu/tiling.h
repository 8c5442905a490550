/* Cuts a loop nest into numbered tiles, each small enough for a work array. */
#ifndef LPRUN_CPU_TILING_H
#define LPRUN_CPU_TILING_H

#include "box.h"

/* Innermost loop first, and none of length 1. */
typedef struct lp_tiling {
  int rank;
  const lp_loop *loops[LP_MAX_RANK];
  int64_t spans[LP_MAX_RANK];  /* a whole tile's length along each loop */
  int64_t counts[LP_MAX_RANK]; /* tiles along each loop */
  int64_t tile_count;
  int64_t tile_size; /* of a whole tile */
} lp_tiling;

typedef struct lp_tile {
  int64_t starts[LP_MAX_RANK], lengths[LP_MAX_RANK];
  int64_t size;
} lp_tile;

/* Takes `count` loops, outermost first. They may be reordered until lp_tiling_cut. */
void lp_tiling_start(lp_tiling *tiling, const lp_loop *loops, int count);

/* Gives tiles of at most `capacity` points, and at most `width` along the innermost loop. */
void lp_tiling_cut(lp_tiling *tiling, int64_t capacity, int64_t width);

void lp_tile_locate(lp_tile *tile, const lp_tiling *tiling, int64_t number);
void lp_tile_advance(lp_tile *tile, const lp_tiling *tiling);

/* Repeats a box at each point of a tile, `pitch` places apart, along the loops from `first` on. */
static inline void lp_box_repeat_from(lp_box *box, const lp_tiling *tiling, const lp_tile *tile,
                                      int slot, int64_t pitch, int first) {
  for (int i = first; i < tiling->rank; i++) {
    int64_t stride = tiling->loops[i]->strides[slot];
    box->position += tile->starts[i] * stride;
    lp_box_add(box, tile->lengths[i], stride, pitch);
    pitch *= tile->lengths[i];
  }
}

static inline void lp_box_repeat(lp_box *box, const lp_tiling *tiling, const lp_tile *tile,
                                 int slot, int64_t pitch) {
  lp_box_repeat_from(box, tiling, tile, slot, pitch, 0);
}

#endif
