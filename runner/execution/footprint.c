/* Walks a tensor's elements in the order of their positions. */
#include "footprint.h"

#include "vector.h"

#include <stdlib.h>
#include <string.h>

/* The same positions, each once for a broadcast axis, with strides that are positive and fall. */
static lp_tensor in_storage_order(const lp_tensor *tensor) {
  lp_tensor sorted = {.format = tensor->format};
  int64_t highest;
  lp_tensor_span(tensor, &sorted.offset, &highest);
  for (int axis = 0; axis < tensor->rank; axis++) {
    const int64_t stride = llabs(tensor->strides[axis]);
    if (stride == 0)
      continue;
    int at = sorted.rank++;
    for (; at > 0 && sorted.strides[at - 1] < stride; at--) {
      sorted.shape[at] = sorted.shape[at - 1];
      sorted.strides[at] = sorted.strides[at - 1];
    }
    sorted.shape[at] = tensor->shape[axis];
    sorted.strides[at] = stride;
  }
  return sorted;
}

/* In a view whose positions rise. */
static int64_t count_before(const lp_view *view, int64_t position) {
  int64_t low = 0, high = view->count;
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (lp_view_position(view, middle) < position)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

void lp_footprint_mask(const lp_tensor *tensor, int64_t piece, size_t size, uint8_t *mask) {
  memset(mask, 0, size);
  if (lp_tensor_count(tensor) == 0)
    return;
  const int64_t positions = 8 * LP_PIECE_BYTES / tensor->format.bits;
  const lp_tensor sorted = in_storage_order(tensor);
  lp_view view = lp_view_of(&sorted, mask);
  view.offset -= piece * positions;
  const int64_t end = count_before(&view, positions);
  uint64_t ones[LP_TILE];
  for (int i = 0; i < LP_TILE; i++)
    ones[i] = lp_format_mask(view.format);
  for (int64_t first = count_before(&view, 0); first < end; first += LP_TILE)
    lp_view_store(&view, first, (int)lp_min(end - first, LP_TILE), ones);
}

bool lp_footprints_may_meet(const lp_tensor *operand, const lp_tensor *result,
                            size_t storage_bytes) {
  const lp_tensor distinct = in_storage_order(operand);
  uint8_t shared = lp_tensor_may_overlap_itself(&distinct);
  for (int64_t piece = 0; piece < lp_count_pieces(storage_bytes) && !shared; piece++) {
    _Alignas(64) uint8_t read[LP_PIECE_BYTES], written[LP_PIECE_BYTES];
    const size_t size = lp_piece_bytes(storage_bytes, piece);
    lp_footprint_mask(operand, piece, size, read);
    lp_footprint_mask(result, piece, size, written);
    for (size_t i = 0; i < size; i++)
      shared |= read[i] & written[i];
  }
  return shared;
}
