/* Chooses the shape of a tile, and finds each tile's place. */
#include "tiling.h"

void lp_tiling_start(lp_tiling *tiling, const lp_loop *loops, int count) {
  tiling->rank = 0;
  for (int i = count - 1; i >= 0; i--)
    if (loops[i].length != 1)
      tiling->loops[tiling->rank++] = &loops[i];
}

void lp_tiling_cut(lp_tiling *tiling, int64_t capacity, int64_t width) {
  tiling->tile_count = tiling->tile_size = 1;
  for (int i = 0; i < tiling->rank; i++) {
    int64_t length = tiling->loops[i]->length;
    int64_t room = i == 0 ? lp_min(width, capacity) : capacity / tiling->tile_size;
    int64_t span = length <= room ? lp_max(length, 1) : room < LP_GROUP ? room : room & -LP_GROUP;
    tiling->spans[i] = span;
    tiling->counts[i] = lp_divide_up(length, span);
    tiling->tile_size *= span;
    tiling->tile_count *= tiling->counts[i];
  }
}

static void measure(lp_tile *tile, const lp_tiling *tiling) {
  tile->size = 1;
  for (int i = 0; i < tiling->rank; i++) {
    tile->lengths[i] = lp_min(tiling->spans[i], tiling->loops[i]->length - tile->starts[i]);
    tile->size *= tile->lengths[i];
  }
}

void lp_tile_locate(lp_tile *tile, const lp_tiling *tiling, int64_t number) {
  for (int i = 0; i < tiling->rank; i++) {
    tile->starts[i] = number ? number % tiling->counts[i] * tiling->spans[i] : 0;
    number = number ? number / tiling->counts[i] : 0;
  }
  measure(tile, tiling);
}

void lp_tile_advance(lp_tile *tile, const lp_tiling *tiling) {
  for (int i = 0; i < tiling->rank; i++) {
    tile->starts[i] += tiling->spans[i];
    if (tile->starts[i] < tiling->loops[i]->length)
      break;
    tile->starts[i] = 0;
  }
  measure(tile, tiling);
}
