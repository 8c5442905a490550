/* One step of a tensor core: align exact products to the largest, add them, cut the sum. */
#include "tensor_core.h"

#include <math.h>
#include <string.h>

enum {
  F32_FRACTION_BITS = 23,
  F32_LEAST_EXPONENT = -126,
  F16_FRACTION_BITS = 10,
  F16_LEAST_EXPONENT = -14,
  NO_EXPONENT = -400, /* of zero: below that of every product */
  WIDENED_LENGTH = 32,
};

static const struct {
  int length, aligned_bits; /* for f16 and bf16; a tf32 step takes half as many products */
  int fp8_length, fp8_aligned_bits;
  lp_unit_input last_input;
} gpus[LP_GPU_COUNT] = {
    [LP_GPU_V100] = {4, 23, 0, 0, LP_UNIT_F16},     [LP_GPU_A100] = {8, 24, 0, 0, LP_UNIT_TF32},
    [LP_GPU_ADA] = {8, 24, 16, 13, LP_UNIT_E5M2},   [LP_GPU_H100] = {16, 25, 32, 13, LP_UNIT_E5M2},
    [LP_GPU_B200] = {16, 25, 32, 25, LP_UNIT_E5M2},
};

static const int least_exponents[LP_UNIT_INPUT_COUNT] = {
    [LP_UNIT_F16] = F16_LEAST_EXPONENT,  [LP_UNIT_BF16] = F32_LEAST_EXPONENT,
    [LP_UNIT_TF32] = F32_LEAST_EXPONENT, [LP_UNIT_E4M3] = -6,
    [LP_UNIT_E5M2] = F16_LEAST_EXPONENT,
};

bool lp_find_unit(lp_instruction instruction, lp_unit *unit) {
  lp_gpu gpu = instruction.gpu;
  lp_unit_input x = instruction.x, y = instruction.y;
  bool fp8 = x >= LP_UNIT_E4M3 && y >= LP_UNIT_E4M3;
  if (x > gpus[gpu].last_input || (x != y && !fp8))
    return false;

  bool widened = fp8 && instruction.mma_sync && gpu >= LP_GPU_H100;
  if (widened)
    x = y = LP_UNIT_F16;
  *unit = (lp_unit){
      .length = x == LP_UNIT_TF32 ? gpus[gpu].length / 2 : gpus[gpu].length,
      .aligned_bits = gpus[gpu].aligned_bits,
      .least_exponent = {least_exponents[x], least_exponents[y]},
      .two_passes = widened,
      .f16_accumulator = instruction.f16_accumulator,
  };
  if (widened) {
    unit->length = WIDENED_LENGTH;
  } else if (fp8) {
    unit->length = gpus[gpu].fp8_length;
    unit->aligned_bits = gpus[gpu].fp8_aligned_bits;
  }
  return true;
}

int lp_count_unit_bits(const lp_unit *unit) {
  return 1 + (unit->aligned_bits < F32_FRACTION_BITS ? unit->aligned_bits : F32_FRACTION_BITS);
}

static int larger(int a, int b) { return a > b ? a : b; }

static double power_of_two(int exponent) {
  uint64_t bits = (uint64_t)(exponent + 1023) << 52;
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* What the exponent field says: a subnormal counts as the least normal number. */
static int stored_exponent(double value, int least) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return larger((int)(bits >> 52 & 0x7ff) - 1023, least);
}

float lp_round_to_f16(double value) {
  if (fabs(value) >= 65520)
    return value > 0 ? INFINITY : -INFINITY;
  if (isnan(value))
    return NAN;
  int step = stored_exponent(value, F16_LEAST_EXPONENT) - F16_FRACTION_BITS;
  return (float)(rint(value * power_of_two(-step)) * power_of_two(step));
}

/* Although it cuts toward zero, the unit overflows to infinity. */
static float cut_to_f32(double value, int precision) {
  if (fabs(value) >= 0x1p128)
    return value > 0 ? INFINITY : -INFINITY;
  int step = larger(stored_exponent(value, NO_EXPONENT) - (precision - 1),
                    F32_LEAST_EXPONENT - F32_FRACTION_BITS);
  return (float)((double)(int64_t)(value * power_of_two(-step)) * power_of_two(step));
}

/* A double holds every product exactly, and is too wide for their sum to overflow. */
static float add_aligned(const lp_unit *unit, const float *x, const float *y, int count,
                         float sum) {
  int least = unit->f16_accumulator ? F16_LEAST_EXPONENT : F32_LEAST_EXPONENT;
  int top = sum == 0 ? NO_EXPONENT : stored_exponent(sum, least);
  double plain = sum;
  for (int k = 0; k < count; k++) {
    double product = (double)x[k] * y[k];
    int exponent = stored_exponent(x[k], unit->least_exponent[0]) +
                   stored_exponent(y[k], unit->least_exponent[1]);
    top = larger(top, product == 0 ? NO_EXPONENT : exponent);
    plain += product;
  }
  if (!isfinite(plain))
    return (float)plain;

  double scale = power_of_two(unit->aligned_bits - top);
  int64_t steps = (int64_t)(sum * scale);
  for (int k = 0; k < count; k++)
    steps += (int64_t)((double)x[k] * y[k] * scale);
  double total = (double)steps * power_of_two(top - unit->aligned_bits);
  return unit->f16_accumulator ? lp_round_to_f16(total)
                               : cut_to_f32(total, lp_count_unit_bits(unit));
}

/* The f16 unit sums the terms with k mod 4 in {0, 1} from zero, then the others. An ordinary
 * addition brings in the running sum. */
static float add_in_two_passes(const lp_unit *unit, const float *x, const float *y, int count,
                               float sum) {
  float total = 0;
  for (int pass = 0; pass < 2; pass++) {
    float some_x[WIDENED_LENGTH], some_y[WIDENED_LENGTH];
    int taken = 0;
    for (int k = 0; k < count; k++)
      if (k % 4 / 2 == pass) {
        some_x[taken] = x[k];
        some_y[taken++] = y[k];
      }
    total = add_aligned(unit, some_x, some_y, taken, total);
  }
  return unit->f16_accumulator ? lp_round_to_f16((double)total + sum) : total + sum;
}

float lp_sum_on_unit(const lp_unit *unit, const float *x, const float *y, int64_t count,
                     float sum) {
  for (int64_t k = 0; k < count; k += unit->length) {
    int length = count - k < unit->length ? (int)(count - k) : unit->length;
    sum = unit->two_passes ? add_in_two_passes(unit, x + k, y + k, length, sum)
                           : add_aligned(unit, x + k, y + k, length, sum);
  }
  return sum;
}
