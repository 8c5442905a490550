/* What the recordings leave out: special values, the ends of the range, and which units exist. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <float.h>
#include <math.h>

#include "emulated/tensor_core.h"

/* sum + x0 * y0 + x1 * y1 on an H100. */
static float dot(lp_unit_input input, float x0, float y0, float x1, float y1, float sum) {
  lp_unit unit;
  assert_true(lp_find_unit((lp_instruction){.gpu = LP_GPU_H100, .x = input, .y = input}, &unit));
  return lp_sum_on_unit(&unit, (float[]){x0, x1}, (float[]){y0, y1}, 2, sum);
}

static void special_values_follow_ieee(void **state) {
  (void)state;
  assert_true(isnan(dot(LP_UNIT_F16, NAN, 0, 1, 1, 0)));
  assert_true(isnan(dot(LP_UNIT_F16, INFINITY, 0, 1, 1, 0)));
  assert_true(isnan(dot(LP_UNIT_F16, INFINITY, 1, 1, 1, -INFINITY)));
  assert_true(dot(LP_UNIT_E5M2, INFINITY, -1, 1, 1, 0) == -INFINITY);
}

static void only_a_steps_total_overflows(void **state) {
  (void)state;
  assert_true(dot(LP_UNIT_BF16, 0x1p100F, 0x1p100F, -0x1p100F, 0x1p100F, 0) == 0);
  assert_true(dot(LP_UNIT_BF16, 0x1p103F, 1, 0, 0, FLT_MAX) == FLT_MAX);
  assert_true(dot(LP_UNIT_BF16, -0x1p104F, 1, 0, 0, -FLT_MAX) == -INFINITY);
}

static void tiny_totals_are_cut_to_f32_subnormals(void **state) {
  (void)state;
  assert_true(dot(LP_UNIT_BF16, 0x1.cp-100F, 0x1p-49F, 0, 0, 0) == 0x1p-149F);
  assert_true(dot(LP_UNIT_BF16, 0x1p-133F, 0x1p-133F, 0, 0, 0) == 0);
}

static void a_subnormal_aligns_as_the_least_normal(void **state) {
  (void)state;
  /* 2^-9 * 256 has the exponent -6 + 8, so the step is 2^-11 and not 2^-14. */
  assert_true(dot(LP_UNIT_E4M3, 0x1p-9F, 256, 0x1p-6F, 0x1p-6F, 0) == 0.5F);
  assert_true(dot(LP_UNIT_E4M3, 1, 0.5F, 0x1p-6F, 0x1p-6F, 0) == 0.5F + 0x1p-12F);
}

static void gpus_lack_later_formats(void **state) {
  (void)state;
  lp_unit unit;
  assert_false(lp_find_unit((lp_instruction){LP_GPU_V100, LP_UNIT_BF16, .y = LP_UNIT_BF16}, &unit));
  assert_false(lp_find_unit((lp_instruction){LP_GPU_A100, LP_UNIT_E4M3, .y = LP_UNIT_E4M3}, &unit));
  assert_false(lp_find_unit((lp_instruction){LP_GPU_B200, LP_UNIT_F16, .y = LP_UNIT_BF16}, &unit));
  assert_true(lp_find_unit((lp_instruction){LP_GPU_ADA, LP_UNIT_E4M3, .y = LP_UNIT_E5M2}, &unit));
  assert_int_equal(lp_count_unit_bits(&unit), 14);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(special_values_follow_ieee),
      cmocka_unit_test(only_a_steps_total_overflows),
      cmocka_unit_test(tiny_totals_are_cut_to_f32_subnormals),
      cmocka_unit_test(a_subnormal_aligns_as_the_least_normal),
      cmocka_unit_test(gpus_lack_later_formats),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
