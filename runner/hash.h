/* 128-bit hashes of tensors and of other data. Locks and baselines store them, so they never
 * change. */
#ifndef LPRUN_RUNNER_HASH_H
#define LPRUN_RUNNER_HASH_H

#include "view.h"

typedef struct lp_hash {
  uint64_t low, high;
} lp_hash;

typedef struct lp_hash_text {
  char text[33];
} lp_hash_text;

/* Of a little data; `lp_hash_memory` shares a lot of it between threads. */
lp_hash lp_hash_bytes(const void *data, size_t size, uint64_t seed);
lp_hash lp_hash_memory(const void *data, size_t size);

/* Of format, shape and values in logical order, with all NaNs equal. */
lp_hash lp_hash_tensor(const lp_tensor *tensor, void *data);

/* Chains `next` onto `hash`, so that order matters. */
void lp_hash_extend(lp_hash *hash, lp_hash next);

static inline bool lp_hash_equal(lp_hash a, lp_hash b) {
  return a.low == b.low && a.high == b.high;
}
lp_hash_text lp_hash_to_text(lp_hash hash);

#endif
