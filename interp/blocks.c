/* Cuts a tensor into the blocks that its attributes name. */
#include "blocks.h"

#include "text.h"

#include <inttypes.h>
#include <string.h>

static lp_validity check_attributes(int rank, const int64_t *axis, const lp_attribute *block,
                                    int *last, char *reason) {
  if (axis && (*axis < -rank || *axis >= rank)) {
    snprintf(reason, LP_REASON_SIZE, "axis %" PRId64 " is out of range", *axis);
    return LP_BAD_ATTRIBUTE;
  }
  *last = axis ? (int)(*axis < 0 ? *axis + rank : *axis) : rank - 1;
  if (block && (block->count < 1 || block->count > *last + 1)) {
    snprintf(reason, LP_REASON_SIZE, "%s has %d lengths for %d axes", block->name, block->count,
             *last + 1);
    return LP_BAD_ATTRIBUTE;
  }
  for (int i = 0; block && i < block->count; i++)
    if (block->value.integers[i] < 1) {
      snprintf(reason, LP_REASON_SIZE, "%s has the length %" PRId64, block->name,
               block->value.integers[i]);
      return LP_BAD_ATTRIBUTE;
    }
  return LP_VALID;
}

lp_validity lp_blocks_find(lp_blocks *blocks, const lp_tensor *tensor, const int64_t *axis,
                           const lp_attribute *block, char *reason) {
  *blocks = (lp_blocks){.rank = (int)lp_max(tensor->rank, 1)};
  int last = 0;
  lp_validity validity = check_attributes(tensor->rank, axis, block, &last, reason);
  for (int i = 0; i < blocks->rank; i++) {
    int64_t length = blocks->shape[i] = tensor->rank ? tensor->shape[i] : 1;
    blocks->lengths[i] = lp_max(length, 1);
    blocks->counts[i] = 1;
    if (validity != LP_VALID || !(block || (axis && i == last)))
      continue;
    bool is_blocked = block && i <= last && i > last - block->count;
    int64_t wanted = is_blocked ? block->value.integers[block->count - 1 - (last - i)] : 1;
    blocks->lengths[i] = lp_min(blocks->lengths[i], wanted);
    blocks->counts[i] = (length + blocks->lengths[i] - 1) / blocks->lengths[i];
    blocks->scale_shape[blocks->scale_rank++] = blocks->counts[i];
  }
  return validity;
}

lp_validity lp_blocks_check_scales(const lp_blocks *blocks, const lp_tensor *scales, char *reason) {
  lp_tensor wanted = {.rank = blocks->scale_rank};
  memcpy(wanted.shape, blocks->scale_shape, sizeof wanted.shape);
  if (scales->rank == wanted.rank &&
      memcmp(scales->shape, wanted.shape, wanted.rank * sizeof *wanted.shape) == 0)
    return LP_VALID;
  snprintf(reason, LP_REASON_SIZE, "scales are %.60s where %.60s are needed",
           lp_shape_text(scales).text, lp_shape_text(&wanted).text);
  return LP_BAD_SHAPE;
}

int64_t lp_blocks_count(const lp_blocks *blocks) {
  int64_t count = 1;
  for (int axis = 0; axis < blocks->rank; axis++)
    count *= blocks->counts[axis];
  return count;
}

int64_t lp_blocks_number(const lp_blocks *blocks, int64_t index) {
  int64_t number = 0, step = 1;
  for (int axis = blocks->rank - 1; axis >= 0; index /= blocks->shape[axis--]) {
    number += index % blocks->shape[axis] / blocks->lengths[axis] * step;
    step *= blocks->counts[axis];
  }
  return number;
}

lp_view lp_blocks_view(const lp_blocks *blocks, int64_t number, const lp_tensor *tensor,
                       void *data) {
  lp_tensor block = *tensor;
  for (int axis = tensor->rank - 1; axis >= 0; number /= blocks->counts[axis--]) {
    int64_t first = number % blocks->counts[axis] * blocks->lengths[axis];
    block.offset += first * tensor->strides[axis];
    block.shape[axis] = lp_min(blocks->lengths[axis], tensor->shape[axis] - first);
  }
  lp_view view = lp_view_of(&block, data);
  view.format = &tensor->format;
  return view;
}
