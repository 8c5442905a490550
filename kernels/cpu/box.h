/* A box is a strided part of a tensor, with a place for each of its elements in a work array. */
#ifndef LPRUN_CPU_BOX_H
#define LPRUN_CPU_BOX_H

#include "kernels.h"

#include <string.h>

enum { LP_BOX_RANK = LP_MAX_RANK + 2 };

typedef struct lp_extent {
  int64_t length;
  int64_t stride; /* elements, in the tensor */
  int64_t pitch;  /* elements, in the work array */
} lp_extent;

/* Innermost extent first. The first two, columns and rows, are valid whatever the rank. */
typedef struct lp_box {
  lp_upcoming upcoming; /* to fetch while the box is coded */
  int64_t position;     /* of the first element, in the tensor */
  int64_t rank;
  lp_extent extents[LP_BOX_RANK];
} lp_box;

static inline void lp_box_start(lp_box *box, int64_t position) {
  box->upcoming = (lp_upcoming){0};
  box->position = position;
  box->rank = 0;
  box->extents[0] = (lp_extent){1, 1, 1};
  box->extents[1] = (lp_extent){1, 0, 0};
}

/* Adds an extent outside the others, or lengthens the last if it only continues that. */
static inline void lp_box_add(lp_box *box, int64_t length, int64_t stride, int64_t pitch) {
  lp_extent *last = &box->extents[box->rank ? box->rank - 1 : 0];
  if (length == 1)
    return;
  if (box->rank && stride == last->stride * last->length && pitch == last->pitch * last->length)
    last->length *= length;
  else
    box->extents[box->rank++] = (lp_extent){length, stride, pitch};
}

/* Makes `kept` a copy of the box, and returns whether it was one already. */
static inline bool lp_box_keep(lp_box *kept, const lp_box *box) {
  const size_t extent_bytes = box->rank * sizeof *box->extents;
  if (box->position == kept->position && box->rank == kept->rank &&
      memcmp(box->extents, kept->extents, extent_bytes) == 0)
    return true;
  memcpy(kept, box, offsetof(lp_box, extents) + extent_bytes);
  return false;
}

/* Walks the planes of columns and rows. */
typedef struct lp_cursor {
  int64_t position, place;
  int64_t indices[LP_BOX_RANK];
} lp_cursor;

static inline void lp_cursor_start(lp_cursor *cursor, const lp_box *box) {
  cursor->position = box->position;
  cursor->place = 0;
  for (int i = 2; i < box->rank; i++)
    cursor->indices[i] = 0;
}

static inline bool lp_cursor_advance(lp_cursor *cursor, const lp_box *box) {
  for (int i = 2; i < box->rank; i++) {
    const lp_extent *extent = &box->extents[i];
    bool wraps = ++cursor->indices[i] == extent->length;
    int64_t steps = wraps ? 1 - extent->length : 1;
    cursor->position += steps * extent->stride;
    cursor->place += steps * extent->pitch;
    if (!wraps)
      return true;
    cursor->indices[i] = 0;
  }
  return false;
}

/* The length of the work array. */
static inline int64_t lp_box_reach(const lp_box *box) {
  int64_t reach = 1;
  for (int i = 0; i < box->rank; i++)
    reach += (box->extents[i].length - 1) * box->extents[i].pitch;
  return reach;
}

/* The rows of a plane are best the extent along which the tensor is contiguous, if the columns are
 * not, and otherwise the longest. */
void lp_box_choose_rows(lp_box *box);

/* Copy codes of a whole number of bytes between a tensor and a work array. */
void lp_box_gather(const lp_box *box, const char *tensor, char *array, int bytes);
void lp_box_scatter(const lp_box *box, char *tensor, const char *array, int bytes);

/* The same for codes under a byte, which have a byte each in the work array. Other threads may
 * write the other bits of the tensor's bytes meanwhile. */
void lp_box_unpack(const lp_box *box, const uint8_t *tensor, uint8_t *array, int bits);
void lp_box_pack(const lp_box *box, uint8_t *tensor, const uint8_t *array, int bits);

#endif
