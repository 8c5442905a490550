/* What a plan knows of scales: those of quantization, and those of a product. */
#ifndef LPRUN_INTERP_SCALING_H
#define LPRUN_INTERP_SCALING_H

#include "blocks.h"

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
} lp_quantization;

/* To a power of two the rules round down and up. */
static inline lp_rounding lp_scale_rounding(lp_scale_rule rule) {
  return (lp_rounding){rule == LP_SCALE_FLOOR  ? LP_DOWN
                       : rule == LP_SCALE_CEIL ? LP_UP
                                               : LP_NEAREST_EVEN,
                       .saturate = true};
}

#endif
