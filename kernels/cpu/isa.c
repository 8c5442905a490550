/* Asks the processor which instruction sets it can run. */
#include "isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

extern const lp_kernels lp_kernels_avx512_32, lp_kernels_avx512_64;
extern const lp_kernels lp_kernels_avx2_32, lp_kernels_avx2_64;
extern const lp_kernels lp_kernels_neon_32, lp_kernels_neon_64;
extern const lp_kernels lp_kernels_plain_32, lp_kernels_plain_64;
extern const lp_kernels lp_kernels_plain512_32, lp_kernels_plain512_64;
extern const lp_dots lp_dots_avx512, lp_dots_avx2, lp_dots_neon, lp_dots_plain, lp_dots_plain512;

#if defined(__x86_64__)
/* Intel's cores take longer over a bf16 dot product than over its two multiply-adds. */
static unsigned avx512_extensions(void) {
  return (__builtin_cpu_supports("avx512vnni") ? LP_BYTE_DOTS : 0) |
         (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd") ? LP_BF16_DOTS : 0);
}

static unsigned avx2_extensions(void) {
  unsigned features = 0, unused;
  __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
  return features & bit_AVXVNNI ? LP_BYTE_DOTS : 0;
}
#endif

int lp_isa_list(lp_isa isas[LP_MAX_ISAS]) {
  int count = 0;
#if defined(__x86_64__)
  /* Every processor with these two has F16C, which clang 14 cannot ask about. */
  bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    isas[count++] = (lp_isa){"avx512", &lp_kernels_avx512_32, &lp_kernels_avx512_64,
                             &lp_dots_avx512, avx512_extensions()};
  if (avx2)
    isas[count++] = (lp_isa){"avx2", &lp_kernels_avx2_32, &lp_kernels_avx2_64, &lp_dots_avx2,
                             avx2_extensions()};
#elif defined(__aarch64__)
  isas[count++] = (lp_isa){"neon", &lp_kernels_neon_32, &lp_kernels_neon_64, &lp_dots_neon,
                           getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? LP_BYTE_DOTS : 0};
#endif
  isas[count++] = (lp_isa){"plain", &lp_kernels_plain_32, &lp_kernels_plain_64, &lp_dots_plain, 0};
  isas[count++] = (lp_isa){"plain512", &lp_kernels_plain512_32, &lp_kernels_plain512_64,
                           &lp_dots_plain512, LP_BYTE_DOTS | LP_BF16_DOTS};
  return count;
}
