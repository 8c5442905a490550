/* Picks the copy of strip_loops.c that suits the processor. */
#include "strips.h"

#include <stddef.h>

extern const lp_strip_loops lp_strip_loops_plain, lp_strip_loops_avx2, lp_strip_loops_avx512;

static const lp_strip_loops *best_loops(void) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
    return &lp_strip_loops_avx512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return &lp_strip_loops_avx2;
#endif
  return &lp_strip_loops_plain;
}

void lp_strips_multiply(lp_strips of, lp_patch *sums) {
  best_loops()->multiply(of, NULL, sums, NULL);
}

void lp_strips_multiply_finely(lp_strips of, const lp_patch *weights, lp_patch *high,
                               lp_patch *low) {
  best_loops()->multiply(of, weights, high, low);
}

void lp_strips_multiply_wrapping(lp_strips of, lp_patch *sums) {
  best_loops()->multiply_wrapping(of, sums);
}
