/* The profile of a back end whose products run on tensor cores. */
#ifndef LPRUN_EMULATED_PROFILE_H
#define LPRUN_EMULATED_PROFILE_H

enum { LP_PROFILE_SIZE = 512, LP_F32_PRECISION = 24, LP_FP8_UNIT_PRECISION = 14 };

/* What runs on tensor cores, besides products of f16, bf16 and fp8. */
enum { LP_ALSO_TF32 = 1, LP_ALSO_ANY_SCALED_MATMUL = 2 };

/* They keep `fp8_precision` bits of fp8 sums. */
void lp_write_profile(char profile[LP_PROFILE_SIZE], unsigned also, int fp8_precision);

#endif
