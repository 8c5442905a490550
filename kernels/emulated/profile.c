/* Tensor cores cut and do not round, and some keep fewer bits for fp8. */
#include "profile.h"

#include <stdio.h>

#define PRODUCTS_OF                                                                                \
  "{\"operators\": [\"product\"], \"accumulator_rounding\": \"any\", \"formats\": "
#define SCALED ", {\"operators\": [\"scaled_matmul\"], \"accumulator_rounding\": \"any\"}"
#define FP8 "\"e4m3fn\", \"e5m2\""

void lp_write_profile(char profile[LP_PROFILE_SIZE], unsigned also, int fp8_precision) {
  char precision[40] = "";
  if (fp8_precision < LP_F32_PRECISION)
    snprintf(precision, sizeof precision, ", \"accumulator_bits\": %d", fp8_precision);
  snprintf(profile, LP_PROFILE_SIZE,
           "{\"format\": 1, \"departures\": [%s[\"f16\", \"bf16\"%s]}, %s[" FP8 "]%s}%s]}",
           PRODUCTS_OF, also & LP_ALSO_TF32 ? ", \"tf32\"" : "", PRODUCTS_OF, precision,
           also & LP_ALSO_ANY_SCALED_MATMUL ? SCALED : "");
}
