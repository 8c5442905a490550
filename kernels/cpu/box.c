/* Strided copies of codes: rows, broadcasts, transposes, and single elements for the rest. */
#include "box.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/* Every target has vectors of this size, and shuffles that interleave them. */
enum { SQUARE_BYTES = 16, SHORT_ROW_BYTES = 4 * SQUARE_BYTES };
typedef uint8_t square_row __attribute__((vector_size(SQUARE_BYTES)));

/* Steps count bytes. */
typedef struct copy_axis {
  int64_t length, to, from;
} copy_axis;

INLINE void copy_elements(char *to, const char *from, copy_axis rows, copy_axis columns,
                          int bytes) {
  bool rows_inside = columns.length < 8 && rows.length > columns.length;
  copy_axis outer = rows_inside ? columns : rows, inner = rows_inside ? rows : columns;
  for (int64_t i = 0; i < outer.length; i++)
#pragma GCC unroll 4
    for (int64_t j = 0; j < inner.length; j++)
      memcpy(to + i * outer.to + j * inner.to, from + i * outer.from + j * inner.from, bytes);
}

/* Interleaves the low halves of two rows, or with `half` 8 their high halves. */
INLINE square_row interleave(square_row a, square_row b, int half, int bytes) {
#define SOURCE(i, half, bytes)                                                                     \
  ((i) / (bytes) % 2 * 16 + (half) + (i) / (bytes) / 2 * (bytes) + (i) % (bytes))
#define FOUR(i, ...)                                                                               \
  SOURCE(i, __VA_ARGS__), SOURCE((i) + 1, __VA_ARGS__), SOURCE((i) + 2, __VA_ARGS__),              \
      SOURCE((i) + 3, __VA_ARGS__)
#define SHUFFLE(...)                                                                               \
  __builtin_shufflevector(a, b, FOUR(0, __VA_ARGS__), FOUR(4, __VA_ARGS__), FOUR(8, __VA_ARGS__),  \
                          FOUR(12, __VA_ARGS__))
  switch (bytes) {
  case 1: return half ? SHUFFLE(8, 1) : SHUFFLE(0, 1);
  case 2: return half ? SHUFFLE(8, 2) : SHUFFLE(0, 2);
  case 4: return half ? SHUFFLE(8, 4) : SHUFFLE(0, 4);
  default: return half ? SHUFFLE(8, 8) : SHUFFLE(0, 8);
  }
}

/* Each round rotates the bits of an element's row and column numbers by one place. Only the
 * first `loads` rows are read, and the first `stores` written. */
INLINE void transpose_square(char *to, int64_t to_step, int64_t stores, const char *from,
                             int64_t from_step, int64_t loads, int bytes) {
  const int side = SQUARE_BYTES / bytes;
  square_row rows[SQUARE_BYTES], mixed[SQUARE_BYTES];
#pragma GCC unroll 16
  for (int i = 0; i < side; i++)
    memcpy(&rows[i], from + (i < loads ? i : 0) * from_step, SQUARE_BYTES);
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctz(side); round++) {
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
      mixed[i] = interleave(rows[i / 2], rows[(i + side) / 2], i % 2 * 8, bytes);
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
      rows[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < side; i++)
    if (i < stores)
      memcpy(to + i * to_step, &rows[i], SQUARE_BYTES);
}

/* The source is contiguous along `read` and the target along `written`. A last square overlaps the
 * one before it. The tensor's side is walked along its cache lines. */
INLINE void transpose(char *to, const char *from, copy_axis read, copy_axis written, int bytes) {
  const int side = SQUARE_BYTES / bytes;
  bool reads_far = written.from > read.to;
  copy_axis outer = reads_far ? written : read, inner = reads_far ? read : written;
  for (int64_t i = 0; i < outer.length; i += side)
    for (int64_t j = 0; j < inner.length; j += side) {
      int64_t a = lp_min(i, outer.length - side), b = lp_min(j, inner.length - side);
      transpose_square(to + a * outer.to + b * inner.to, read.to, side,
                       from + a * outer.from + b * inner.from, written.from, side, bytes);
    }
}

/* The same where one side has short rows that adjoin, and which are fewer than a square's. A square
 * there spills into the rows that come next, so the last few go by elements. */
INLINE void transpose_short(char *to, const char *from, copy_axis along, copy_axis within,
                            bool gathers, int bytes) {
  const int side = SQUARE_BYTES / bytes;
  for (; along.length >= 2 * side; along.length -= side) {
    if (gathers)
      transpose_square(to, within.to, within.length, from, along.from, side, bytes);
    else
      transpose_square(to, along.to, side, from, within.from, within.length, bytes);
    to += side * along.to;
    from += side * along.from;
  }
  copy_elements(to, from, within, along, bytes);
}

/* For a step that the compiler knows, and so can vectorise. */
INLINE void gather_rows(char *restrict to, const char *restrict from, copy_axis rows,
                        int64_t columns, int step, int bytes) {
  for (int64_t i = 0; i < rows.length; i++)
    for (int64_t j = 0; j < columns; j++)
      memcpy(to + i * rows.to + j * bytes, from + i * rows.from + j * step * bytes, bytes);
}

/* A short row costs less than a call. */
INLINE void copy_row(char *to, const char *from, int64_t bytes) {
  if (bytes > SHORT_ROW_BYTES) {
    memcpy(to, from, bytes);
    return;
  }
  for (int64_t i = 0; i < SHORT_ROW_BYTES; i += SQUARE_BYTES) {
    const int64_t at = lp_min(i, bytes - SQUARE_BYTES);
    memcpy(to + at, from + at, SQUARE_BYTES);
  }
}

/* Rows of at least SQUARE_BYTES, from rows like them or from one element each. */
INLINE void copy_rows(char *to, const char *from, copy_axis rows, copy_axis columns, int bytes) {
  const int64_t last = columns.length * bytes - SQUARE_BYTES;
  for (int64_t i = 0; i < rows.length; i++) {
    char *target = to + i * rows.to;
    const char *source = from + i * rows.from;
    if (columns.from) {
      copy_row(target, source, columns.length * bytes);
      continue;
    }
    uint64_t code = 0;
    memcpy(&code, source, bytes);
    code *= UINT64_MAX / (UINT64_MAX >> (64 - 8 * bytes));
    const uint64_t repeated __attribute__((vector_size(SQUARE_BYTES))) = {code, code};
#pragma GCC unroll 4
    for (int64_t j = 0; j < last; j += SQUARE_BYTES)
      memcpy(target + j, &repeated, SQUARE_BYTES);
    memcpy(target + last, &repeated, SQUARE_BYTES);
  }
}

INLINE void copy_plane(char *to, const char *from, copy_axis rows, copy_axis columns, int bytes) {
  bool wide = columns.length * bytes >= SQUARE_BYTES, tall = rows.length * bytes >= SQUARE_BYTES;
  bool reads_down = columns.to == bytes && rows.from == bytes;
  if (wide && columns.to == bytes && (columns.from == bytes || columns.from == 0))
    copy_rows(to, from, rows, columns, bytes);
  else if (wide && tall && (reads_down || (columns.from == bytes && rows.to == bytes)))
    transpose(to, from, reads_down ? rows : columns, reads_down ? columns : rows, bytes);
  else if (wide && bytes < 8 && reads_down && columns.from == rows.length * bytes)
    transpose_short(to, from, columns, rows, true, bytes);
  else if (wide && bytes < 8 && columns.from == bytes && rows.to == bytes &&
           columns.to == rows.length * bytes)
    transpose_short(to, from, columns, rows, false, bytes);
  else if (wide && columns.to == bytes && columns.from == 2 * bytes)
    gather_rows(to, from, rows, columns.length, 2, bytes);
  else if (wide && columns.to == bytes && columns.from == -bytes)
    gather_rows(to, from, rows, columns.length, -1, bytes);
  else
    copy_elements(to, from, rows, columns, bytes);
}

void lp_box_choose_rows(lp_box *box) {
  int best = 1;
  for (int i = 2; i < box->rank && box->extents[best].stride != 1; i++)
    if (box->extents[i].stride == 1 || box->extents[i].length > box->extents[best].length)
      best = i;
  lp_extent rows = box->extents[best];
  box->extents[best] = box->extents[1];
  box->extents[1] = rows;
}

static copy_axis axis_of(lp_extent extent, bool gathers, int bytes) {
  return (copy_axis){extent.length, (gathers ? extent.pitch : extent.stride) * bytes,
                     (gathers ? extent.stride : extent.pitch) * bytes};
}

static void copy_box(const lp_box *box, char *to, const char *from, bool gathers, int bytes) {
  lp_box ordered;
  if (box->rank > 2) {
    ordered = *box;
    lp_box_choose_rows(&ordered);
    box = &ordered;
  }
  copy_axis columns = axis_of(box->extents[0], gathers, bytes);
  copy_axis rows = axis_of(box->extents[1], gathers, bytes);
  lp_cursor cursor;
  lp_cursor_start(&cursor, box);
  do {
    char *target = to + (gathers ? cursor.place : cursor.position) * bytes;
    const char *source = from + (gathers ? cursor.position : cursor.place) * bytes;
    switch (bytes) {
    case 1: copy_plane(target, source, rows, columns, 1); break;
    case 2: copy_plane(target, source, rows, columns, 2); break;
    case 4: copy_plane(target, source, rows, columns, 4); break;
    default: copy_plane(target, source, rows, columns, 8);
    }
  } while (lp_cursor_advance(&cursor, box));
}

void lp_box_gather(const lp_box *box, const char *tensor, char *array, int bytes) {
  copy_box(box, array, tensor, true, bytes);
}

void lp_box_scatter(const lp_box *box, char *tensor, const char *array, int bytes) {
  copy_box(box, tensor, array, false, bytes);
}
