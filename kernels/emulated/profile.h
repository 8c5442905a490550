/* The profile of a back end whose products run on tensor cores. */
#ifndef LPRUN_EMULATED_PROFILE_H
#define LPRUN_EMULATED_PROFILE_H

#include <stdbool.h>

enum { LP_PROFILE_SIZE = 384, LP_F32_PRECISION = 24, LP_FP8_UNIT_PRECISION = 14 };

/* They take f16, bf16, fp8 and perhaps tf32, and keep `fp8_precision` bits of fp8 sums. */
void lp_write_profile(char profile[LP_PROFILE_SIZE], bool tf32, int fp8_precision);

#endif
