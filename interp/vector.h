/* What loops over tiles need so that the compiler vectorises them. */
#ifndef LPRUN_INTERP_VECTOR_H
#define LPRUN_INTERP_VECTOR_H

#include <stdbool.h>
#include <stdint.h>

/* Elements handled at once: a few arrays of this many fit the first-level cache. */
enum { LP_TILE = 512 };

/* Clang 14 cannot call a cloned function from another file. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define LP_CLONES __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define LP_CLONES
#endif

/* GCC inlines into a clone only when made to. */
#define LP_INLINE static inline __attribute__((always_inline))

typedef union lp_double_bits {
  double value;
  uint64_t bits;
} lp_double_bits;

LP_INLINE uint64_t lp_to_bits(double value) { return (lp_double_bits){.value = value}.bits; }
LP_INLINE double lp_from_bits(uint64_t bits) { return (lp_double_bits){.bits = bits}.value; }
/* GCC vectorises logic on such masks where it gives up on the same logic on flags. */
LP_INLINE uint64_t lp_ones_if(bool condition) { return condition ? UINT64_MAX : 0; }
LP_INLINE int64_t lp_min(int64_t a, int64_t b) { return a < b ? a : b; }
LP_INLINE int64_t lp_max(int64_t a, int64_t b) { return a > b ? a : b; }

#endif
