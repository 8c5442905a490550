/* What a plan knows of scales: those of quantization, and those of a product. */
#ifndef LPRUN_INTERP_SCALING_H
#define LPRUN_INTERP_SCALING_H

#include "blocks.h"

#include <math.h>

typedef enum lp_scale_rule {
  LP_SCALE_FLOOR,
  LP_SCALE_CEIL,
  LP_SCALE_NEAREST,
  LP_SCALE_GIVEN, /* quantize_static */
  LP_SCALE_UNDO,  /* dequantize */
} lp_scale_rule;

typedef struct lp_quantization {
  lp_scale_rule rule;
  lp_blocks blocks;
  int scales, tensor_scale; /* their places among the plan's tensors */
  double largest;           /* of the quantized values' format, L */
  const double *maxima;     /* each block's amax, or NULL if it has to be looked for */
  int64_t first_block;      /* where those start */
} lp_quantization;

/* What amax is divided by. */
static inline double lp_scale_divisor(const lp_quantization *how) {
  return how->rule == LP_SCALE_FLOOR ? ldexp(1, ilogb(how->largest)) : how->largest;
}

/* To a power of two the rules round down and up. */
static inline lp_rounding lp_scale_rounding(lp_scale_rule rule) {
  return (lp_rounding){rule == LP_SCALE_FLOOR  ? LP_DOWN
                       : rule == LP_SCALE_CEIL ? LP_UP
                                               : LP_NEAREST_EVEN,
                       .saturate = true};
}

/* scaled_matmul's operands after x and y. The scales of y follow those of x. */
enum { LP_SCALES = 2, LP_BIAS = 4, LP_ALPHA, LP_OUT_SCALE };

/* (alpha * the sum of (x * its scale) * (y * its scale) + beta * addend) * out_scale */
typedef struct lp_product_scaling {
  bool is_scaled;  /* a gemm or a scaled_matmul */
  bool has_scales; /* the latter */
  lp_blocks blocks[2];
  double alpha, beta;      /* as attributes */
  const lp_tensor *addend; /* NULL if none is read */
  lp_view addends;         /* by result element */
} lp_product_scaling;

/* The products of out_scale with the other two are exact in f64. */
typedef struct lp_multipliers {
  double alpha, beta, out_scale;
} lp_multipliers;

/* The steps that one term of a scaled product may pass through, its addition among them. */
enum { LP_SCALED_STEPS = 8 };

/* The block of a term in a row of x, if `side` is 0, or in a column of y. */
static inline int64_t lp_scale_number(const lp_blocks *blocks, int side, int64_t line,
                                      int64_t term) {
  return (side ? term : line) / blocks->lengths[0] * blocks->counts[1] +
         (side ? line : term) / blocks->lengths[1];
}

#endif
