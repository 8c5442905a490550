/* A tensor's elements in logical order, whatever their strides and packing. */
#ifndef LPRUN_INTERP_VIEW_H
#define LPRUN_INTERP_VIEW_H

#include "format.h"

/* A product loops over one dimension more than its tensors have. */
enum { LP_MAX_LOOPS = LP_MAX_RANK + 1 };

typedef struct lp_view {
  const lp_format *format;
  void *data;
  int64_t offset;
  int64_t count;
  int rank; /* at least 1; neighbouring dimensions are merged where strides allow */
  int64_t shape[LP_MAX_LOOPS];
  int64_t strides[LP_MAX_LOOPS];
} lp_view;

int64_t lp_tensor_count(const lp_tensor *tensor);
void lp_tensor_make_contiguous(lp_tensor *tensor);
/* Whether it has the strides that lp_tensor_make_contiguous gives. */
bool lp_tensor_is_contiguous(const lp_tensor *tensor);
/* The lowest and highest position of a tensor that has elements. */
void lp_tensor_span(const lp_tensor *tensor, int64_t *lowest, int64_t *highest);
/* False proves that no two elements share a position. */
bool lp_tensor_may_overlap_itself(const lp_tensor *tensor);

/* A view of one element, for lp_view_append to grow by inner dimensions. */
lp_view lp_view_at(const lp_format *format, void *data, int64_t offset);
void lp_view_append(lp_view *view, int64_t length, int64_t stride);
lp_view lp_view_of(const lp_tensor *tensor, void *data);

int64_t lp_view_position(const lp_view *view, int64_t index);
uint64_t lp_view_code_at(const lp_view *view, int64_t position);

/* Move `count` codes, from logical index `first` on. Stores of packed formats take turns
 * between threads where they may share a byte. */
void lp_view_load(const lp_view *view, int64_t first, int count, uint64_t *codes);
void lp_view_store(const lp_view *view, int64_t first, int count, const uint64_t *codes);
/* The same for formats of up to 32 bits. */
void lp_view_load_words(const lp_view *view, int64_t first, int count, uint32_t *codes);
void lp_view_store_words(const lp_view *view, int64_t first, int count, const uint32_t *codes);
/* Any number of elements, from a logical index of each view on. */
void lp_view_copy(const lp_view *to, int64_t to_first, const lp_view *from, int64_t from_first,
                  int64_t count);

#endif
