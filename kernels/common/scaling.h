/* What the tasks of quantize, gemm and scaled_matmul add to a loop nest.
 *
 * quantize_static and dequantize need none of it: they become maps of f32 steps, in which a scale
 * is broadcast over its block. */
#ifndef LPRUN_COMMON_SCALING_H
#define LPRUN_COMMON_SCALING_H

#include <stdint.h>

/* LP_TASK_QUANTIZE has a point of `outer` for each scale, and one of `summed` for each element of
 * its block. Ragged blocks get tasks of their own, so the blocks of one task are alike. A block
 * may be empty. It writes the scale, and then x / (scale * tensor_scale) as its one step rounds,
 * or zero under a scale of zero. f32 holds every value of x and of the scales. */
enum {
  LP_QUANTIZED_VALUES,
  LP_QUANTIZED_X,
  LP_QUANTIZED_SCALES,       /* a second output */
  LP_QUANTIZED_TENSOR_SCALE, /* an f32, if the task has this many slots */
};

typedef enum lp_scale_rule { LP_SCALE_FLOOR, LP_SCALE_CEIL, LP_SCALE_NEAREST } lp_scale_rule;

typedef struct lp_quantization {
  lp_scale_rule rule;
  float largest; /* of the values' format */
} lp_quantization;

/* LP_TASK_SCALED_PRODUCT gives
 *
 *   (alpha * ALPHA * sum((X * X_SCALES) * (Y * Y_SCALES)) + beta * ADDEND) * OUT_SCALE
 *
 * as its one step rounds. Its loops are exactly rows, columns and depth, so with three slots it is
 * an LP_TASK_PRODUCT. It has all eight, and the buffer of one that is left out is LP_NO_TENSOR.
 * With a depth of 0 both scales are left out, as the addend is with a beta of 0. The addend
 * may be the output itself, element for element.
 *
 * A gemm has only an addend, and if its result is an integer, all is exact. Otherwise X and Y may
 * be any two formats that f32 holds, integers included. */
enum {
  LP_SCALED_OUT,
  LP_SCALED_X,
  LP_SCALED_Y,
  LP_SCALED_X_SCALES,
  LP_SCALED_Y_SCALES,
  LP_SCALED_ADDEND,
  LP_SCALED_ALPHA,
  LP_SCALED_OUT_SCALE,
};

/* The elements that share a scale: at least 1, and at most all. A scale's strides count blocks, so
 * element (line, k) has the scale at line / lines * stride + k / depth * stride. */
typedef struct lp_block_shape {
  int64_t lines; /* rows of x, or columns of y */
  int64_t depth;
} lp_block_shape;

typedef struct lp_product_scaling {
  lp_block_shape blocks[2]; /* of x and of y */
  double alpha, beta;       /* f32 values, unless x is f64; 1 in a scaled_matmul */
} lp_product_scaling;

#endif
