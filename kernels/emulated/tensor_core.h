/* A bit-exact model of how NVIDIA tensor cores sum (Khattak and Mikaitis, arXiv 2512.07004). */
#ifndef LPRUN_EMULATED_TENSOR_CORE_H
#define LPRUN_EMULATED_TENSOR_CORE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum lp_gpu {
  LP_GPU_V100,
  LP_GPU_A100,
  LP_GPU_ADA,
  LP_GPU_H100,
  LP_GPU_B200,
  LP_GPU_COUNT,
} lp_gpu;

/* The operand formats of tensor cores. A GPU that has one has all before it. */
typedef enum lp_unit_input {
  LP_UNIT_F16,
  LP_UNIT_BF16,
  LP_UNIT_TF32,
  LP_UNIT_E4M3,
  LP_UNIT_E5M2,
  LP_UNIT_INPUT_COUNT,
} lp_unit_input;

/* One matrix instruction on one GPU. */
typedef struct lp_instruction {
  lp_gpu gpu;
  lp_unit_input x, y;   /* equal, or both fp8 */
  bool mma_sync;        /* not wgmma or tcgen05: on H100 and B200 it bypasses the fp8 unit */
  bool f16_accumulator; /* not f32 */
} lp_instruction;

typedef struct lp_unit {
  int length;            /* products in one step */
  int aligned_bits;      /* fraction bits that terms keep below the largest exponent */
  int least_exponent[2]; /* of normal numbers in x and y */
  bool two_passes;       /* fp8 widened to f16: see add_in_two_passes */
  bool f16_accumulator;
} lp_unit;

/* Returns false if the GPU has no such instruction. */
bool lp_find_unit(lp_instruction instruction, lp_unit *unit);

/* The significant bits of an f32 accumulator that survive a step. */
int lp_count_unit_bits(const lp_unit *unit);

/* sum + x[0] * y[0] + ..., as a chain of steps. Values must lie in the instruction's formats. */
float lp_sum_on_unit(const lp_unit *unit, const float *x, const float *y, int64_t count, float sum);

/* The nearest f16 value, ties to even. */
float lp_round_to_f16(double value);

#endif
