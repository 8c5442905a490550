/* Asks the processor which instruction sets it can run. */
#include "isa.h"

extern const lp_kernels lp_kernels_avx512_32, lp_kernels_avx512_64;
extern const lp_kernels lp_kernels_avx2_32, lp_kernels_avx2_64;
extern const lp_kernels lp_kernels_neon_32, lp_kernels_neon_64;
extern const lp_kernels lp_kernels_plain_32, lp_kernels_plain_64;
extern const lp_kernels lp_kernels_plain512_32, lp_kernels_plain512_64;

int lp_isa_list(lp_isa isas[LP_MAX_ISAS]) {
  int count = 0;
#if defined(__x86_64__)
  /* Every processor with these two has F16C, which clang 14 cannot ask about. */
  bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    isas[count++] = (lp_isa){"avx512", &lp_kernels_avx512_32, &lp_kernels_avx512_64};
  if (avx2)
    isas[count++] = (lp_isa){"avx2", &lp_kernels_avx2_32, &lp_kernels_avx2_64};
#elif defined(__aarch64__)
  isas[count++] = (lp_isa){"neon", &lp_kernels_neon_32, &lp_kernels_neon_64};
#endif
  isas[count++] = (lp_isa){"plain", &lp_kernels_plain_32, &lp_kernels_plain_64};
  isas[count++] = (lp_isa){"plain512", &lp_kernels_plain512_32, &lp_kernels_plain512_64};
  return count;
}
