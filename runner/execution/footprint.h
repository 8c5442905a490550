/* Which bits of its storage a tensor covers, found a piece at a time so that it takes no memory. */
#ifndef LPRUN_RUNNER_EXECUTION_FOOTPRINT_H
#define LPRUN_RUNNER_EXECUTION_FOOTPRINT_H

#include "view.h"

#include <stddef.h>

/* A multiple of 3 and of 8, so that no element lies in two pieces. */
enum { LP_PIECE_BYTES = 3 << 14 };

/* Sets the bits of a tensor's elements in `size` bytes that stand for one piece of its storage, and
 * clears the others. No two elements share a position. `mask` is aligned for any element. */
void lp_footprint_mask(const lp_tensor *tensor, int64_t piece, size_t size, uint8_t *mask);

/* False proves that an operand shares no bit with a result in the same storage. */
bool lp_footprints_may_meet(const lp_tensor *operand, const lp_tensor *result,
                            size_t storage_bytes);

static inline int64_t lp_count_pieces(size_t storage_bytes) {
  return (int64_t)((storage_bytes + LP_PIECE_BYTES - 1) / LP_PIECE_BYTES);
}

static inline size_t lp_piece_bytes(size_t storage_bytes, int64_t piece) {
  size_t rest = storage_bytes - piece * LP_PIECE_BYTES;
  return rest < LP_PIECE_BYTES ? rest : LP_PIECE_BYTES;
}

#endif
