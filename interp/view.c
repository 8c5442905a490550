/* Walks strided and packed storage. */
#include "view.h"

#include "vector.h"

#include <stdlib.h>
#include <string.h>

int64_t lp_tensor_count(const lp_tensor *tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor->rank; axis++)
    count *= tensor->shape[axis];
  return count;
}

void lp_tensor_make_contiguous(lp_tensor *tensor) {
  int64_t stride = 1;
  for (int axis = tensor->rank - 1; axis >= 0; axis--) {
    tensor->strides[axis] = stride;
    stride *= lp_max(tensor->shape[axis], 1);
  }
}

bool lp_tensor_is_contiguous(const lp_tensor *tensor) {
  lp_tensor contiguous = *tensor;
  lp_tensor_make_contiguous(&contiguous);
  return memcmp(contiguous.strides, tensor->strides, sizeof tensor->strides) == 0;
}

void lp_tensor_span(const lp_tensor *tensor, int64_t *lowest, int64_t *highest) {
  *lowest = *highest = tensor->offset;
  for (int axis = 0; axis < tensor->rank; axis++) {
    int64_t reach = (tensor->shape[axis] - 1) * tensor->strides[axis];
    *(reach < 0 ? lowest : highest) += reach;
  }
}

/* Each stride must step over all that the smaller strides reach. */
bool lp_tensor_may_overlap_itself(const lp_tensor *tensor) {
  if (lp_tensor_count(tensor) == 0)
    return false;
  for (int axis = 0; axis < tensor->rank; axis++) {
    int64_t stride = llabs(tensor->strides[axis]);
    int64_t reach = 0;
    for (int other = 0; other < tensor->rank; other++)
      if (other != axis && llabs(tensor->strides[other]) <= stride)
        reach += (tensor->shape[other] - 1) * llabs(tensor->strides[other]);
    if (tensor->shape[axis] > 1 && stride <= reach)
      return true;
  }
  return false;
}

lp_view lp_view_at(const lp_format *format, void *data, int64_t offset) {
  return (lp_view){format, data, offset, .count = 1, .rank = 1, .shape = {1}, .strides = {1}};
}

void lp_view_append(lp_view *view, int64_t length, int64_t stride) {
  if (length == 1)
    return;
  int last = view->rank - 1;
  view->count *= length;
  if (view->shape[last] == 1 || view->strides[last] == length * stride) {
    view->shape[last] *= length;
  } else {
    last = view->rank++;
    view->shape[last] = length;
  }
  view->strides[last] = stride;
}

lp_view lp_view_of(const lp_tensor *tensor, void *data) {
  lp_view view = lp_view_at(&tensor->format, data, tensor->offset);
  for (int axis = 0; axis < tensor->rank; axis++)
    lp_view_append(&view, tensor->shape[axis], tensor->strides[axis]);
  return view;
}

typedef struct cursor {
  int64_t position;
  int64_t index[LP_MAX_LOOPS];
} cursor;

LP_INLINE void seek(cursor *at, const lp_view *view, int64_t index) {
  at->position = view->offset;
  for (int axis = view->rank - 1; axis > 0; axis--) {
    at->index[axis] = index % view->shape[axis];
    at->position += at->index[axis] * view->strides[axis];
    index /= view->shape[axis];
  }
  at->index[0] = index;
  at->position += index * view->strides[0];
}

/* Goes to the start of the next innermost row. */
LP_INLINE void next_row(cursor *at, const lp_view *view) {
  for (int axis = view->rank - 1; axis > 0; axis--) {
    at->position += view->strides[axis - 1] - at->index[axis] * view->strides[axis];
    at->index[axis] = 0;
    if (++at->index[axis - 1] < view->shape[axis - 1])
      return;
  }
}

int64_t lp_view_position(const lp_view *view, int64_t index) {
  cursor at;
  seek(&at, view, index);
  return at.position;
}

LP_INLINE uint64_t read_code(const void *data, int bits, int64_t position) {
  switch (bits) {
  case 8: return ((const uint8_t *)data)[position];
  case 16: return ((const uint16_t *)data)[position];
  case 32: return ((const uint32_t *)data)[position];
  case 64: return ((const uint64_t *)data)[position];
  default: break;
  }
  const uint8_t *byte = (const uint8_t *)data + (position * bits >> 3);
  int shift = position * bits & 7;
  unsigned window = shift + bits > 8 ? byte[0] | byte[1] << 8 : byte[0];
  return window >> shift & ((1U << bits) - 1);
}

LP_INLINE void write_code(void *data, int bits, int64_t position, uint64_t code) {
  switch (bits) {
  case 8: ((uint8_t *)data)[position] = code; return;
  case 16: ((uint16_t *)data)[position] = code; return;
  case 32: ((uint32_t *)data)[position] = code; return;
  case 64: ((uint64_t *)data)[position] = code; return;
  default: break;
  }
  uint8_t *byte = (uint8_t *)data + (position * bits >> 3);
  int shift = position * bits & 7;
  unsigned mask = ((1U << bits) - 1) << shift;
  byte[0] = (byte[0] & ~mask) | code << shift;
  if (shift + bits > 8)
    byte[1] = (byte[1] & ~(mask >> 8)) | code << shift >> 8;
}

uint64_t lp_view_code_at(const lp_view *view, int64_t position) {
  return read_code(view->data, view->format->bits, position);
}

/* A tile of codes, and which way they go. All but the pointer are constants once inlined. */
typedef struct cargo {
  void *codes;
  int bits; /* 32 or 64 */
  bool stores;
} cargo;

LP_INLINE void move_row(void *restrict data, int bits, int64_t position, int64_t stride, int length,
                        cargo tile) {
  void *restrict codes = tile.codes;
  for (int i = 0; i < length; i++)
    if (tile.stores)
      write_code(data, bits, position + i * stride, read_code(codes, tile.bits, i));
    else
      write_code(codes, tile.bits, i, read_code(data, bits, position + i * stride));
}

/* Packed codes in groups that fill whole bytes: two of 4 bits, or four of 6. */
LP_INLINE void move_groups(uint8_t *restrict bytes, int bits, int length, cargo tile) {
  const int group = bits == 4 ? 2 : 4, size = group * bits / 8;
  void *restrict codes = tile.codes;
  for (int64_t at = 0; at < length / group; at++) {
    uint32_t packed = 0;
    for (int i = 0; tile.stores && i < group; i++)
      packed |= (uint32_t)read_code(codes, tile.bits, at * group + i) << i * bits;
    for (int i = 0; i < size; i++)
      if (tile.stores)
        bytes[at * size + i] = packed >> 8 * i;
      else
        packed |= (uint32_t)bytes[at * size + i] << 8 * i;
    for (int i = 0; !tile.stores && i < group; i++)
      write_code(codes, tile.bits, at * group + i, packed >> i * bits & ((1U << bits) - 1));
  }
}

LP_INLINE bool is_grouped(int64_t position, int length) { return !((position | length) & 3); }

/* Inlined with constant `bits`, so that each row is a plain loop. */
LP_INLINE void move_rows(const lp_view *view, int bits, int64_t first, int count, cargo tile) {
  int last = view->rank - 1;
  int64_t stride = view->strides[last];
  cursor at;
  for (seek(&at, view, first); count > 0; next_row(&at, view)) {
    int length = (int)lp_min(count, view->shape[last] - at.index[last]);
    if (stride == 1 && bits < 8 && is_grouped(at.position, length))
      move_groups((uint8_t *)view->data + at.position * bits / 8, bits, length, tile);
    else if (stride == 1)
      move_row(view->data, bits, at.position, 1, length, tile);
    else if (stride == 0)
      move_row(view->data, bits, at.position, 0, length, tile);
    else
      move_row(view->data, bits, at.position, stride, length, tile);
    tile.codes = (char *)tile.codes + length * (tile.bits / 8);
    count -= length;
  }
}

/* Walkers compute between moves, which leaves the hardware's prefetcher idle. */
LP_INLINE void prefetch_next(const lp_view *view, int64_t first, int count) {
  if (view->rank != 1 || view->strides[0] != 1 || first + 2 * count > view->count)
    return;
  const int bits = view->format->bits;
  const char *next = (const char *)view->data + (view->offset + first + count) * bits / 8;
  for (int at = 0; at < count * bits / 8; at += 64)
    __builtin_prefetch(next + at);
}

LP_INLINE void move(const lp_view *view, int64_t first, int count, cargo tile) {
  prefetch_next(view, first, count);
  switch (view->format->bits) {
  case 4: move_rows(view, 4, first, count, tile); break;
  case 6: move_rows(view, 6, first, count, tile); break;
  case 8: move_rows(view, 8, first, count, tile); break;
  case 16: move_rows(view, 16, first, count, tile); break;
  case 32: move_rows(view, 32, first, count, tile); break;
  default: move_rows(view, 64, first, count, tile);
  }
}

LP_CLONES void lp_view_load(const lp_view *view, int64_t first, int count, uint64_t *codes) {
  move(view, first, count, (cargo){codes, 64, false});
}

LP_CLONES void lp_view_load_words(const lp_view *view, int64_t first, int count, uint32_t *codes) {
  move(view, first, count, (cargo){codes, 32, false});
}

LP_CLONES static void store(const lp_view *view, int64_t first, int count, void *codes, int bits) {
  if (bits == 32)
    move(view, first, count, (cargo){codes, 32, true});
  else
    move(view, first, count, (cargo){codes, 64, true});
}

static void store_in_turn(const lp_view *view, int64_t first, int count, void *codes, int bits) {
  if (view->format->bits >= 8 ||
      (view->rank == 1 && view->strides[0] == 1 && is_grouped(view->offset + first, count))) {
    store(view, first, count, codes, bits);
    return;
  }
#pragma omp critical(packed_store)
  store(view, first, count, codes, bits);
}

void lp_view_store(const lp_view *view, int64_t first, int count, const uint64_t *codes) {
  store_in_turn(view, first, count, (void *)codes, 64);
}

void lp_view_store_words(const lp_view *view, int64_t first, int count, const uint32_t *codes) {
  store_in_turn(view, first, count, (void *)codes, 32);
}

void lp_view_copy(const lp_view *to, int64_t to_first, const lp_view *from, int64_t from_first,
                  int64_t count) {
  for (int64_t done = 0; done < count; done += LP_TILE) {
    uint64_t codes[LP_TILE] = {0};
    const int length = (int)lp_min(count - done, LP_TILE);
    lp_view_load(from, from_first + done, length, codes);
    lp_view_store(to, to_first + done, length, codes);
  }
}
