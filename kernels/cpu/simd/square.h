/* Loads a square of 32-bit lanes and transposes it, without reading past its rows. */
#ifndef LPRUN_CPU_SQUARE_H
#define LPRUN_CPU_SQUARE_H

#include "panels.h"

#ifndef LP_LOADS_BYTES
static words load_bytes(const void *from, int64_t count) {
  words bytes = {0};
  memcpy(&bytes, from, count);
  return bytes;
}
#endif

INLINE words load_up_to(const void *from, int64_t bytes) {
  return bytes >= LP_VECTOR_BYTES ? load(from, 0) : load_bytes(from, bytes);
}

/* Two shuffles that take one instruction everywhere. The first interleaves the low or the high
 * halves of each four lanes, and the second takes the even or the odd fours. */
#define INTERLEAVED(i, high) ((i) % 2 * LANES + (i) / 4 * 4 + (high)*2 + (i) % 4 / 2)
#define ALTERNATE(i, odd) (((i) / 4 * 8 + (odd)*4 + (i) % 4) % (2 * LANES))
#define SHUFFLED(a, b, f, which) __builtin_shufflevector(a, b, ALL_LANES(f, which))

/* Rows past the last repeat it, and bytes past the last are zero. */
INLINE void load_transposed(words square[LANES], const char *from, int64_t row_bytes, int64_t rows,
                            int64_t bytes) {
  if (rows >= LANES && bytes >= LP_VECTOR_BYTES) {
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++, from = next_row(from, row_bytes))
      square[i] = load(from, 0);
  } else {
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++, from = next_row(from, i < rows ? row_bytes : 0))
      square[i] = load_bytes(from, lp_min(bytes, LP_VECTOR_BYTES));
  }
#pragma GCC unroll 4
  for (int i = 0; i < LANES; i += 4) {
    words *four = square + i;
    const words even_low = SHUFFLED(four[0], four[2], INTERLEAVED, 0);
    const words even_high = SHUFFLED(four[0], four[2], INTERLEAVED, 1);
    const words odd_low = SHUFFLED(four[1], four[3], INTERLEAVED, 0);
    const words odd_high = SHUFFLED(four[1], four[3], INTERLEAVED, 1);
    four[0] = SHUFFLED(even_low, odd_low, INTERLEAVED, 0);
    four[1] = SHUFFLED(even_low, odd_low, INTERLEAVED, 1);
    four[2] = SHUFFLED(even_high, odd_high, INTERLEAVED, 0);
    four[3] = SHUFFLED(even_high, odd_high, INTERLEAVED, 1);
  }
#pragma GCC unroll 2
  for (int round = 0; round < __builtin_ctz(LANES / 4); round++) {
    words next[LANES];
#pragma GCC unroll 8
    for (int i = 0; i < LANES / 2; i++) {
      const int first = i / 4 * 8 + i % 4;
      next[i] = SHUFFLED(square[first], square[first + 4], ALTERNATE, 0);
      next[i + LANES / 2] = SHUFFLED(square[first], square[first + 4], ALTERNATE, 1);
    }
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
      square[i] = next[i];
  }
}

#endif
