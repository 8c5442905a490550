/* Right kernels that order their f32 steps, and place their scales, in other ways than cpu does. */
#include "scaling.h"

#include <float.h>

/* ---- Each block's sum is scaled, and divisions are by reciprocals. ---- */

static float scale_by_reciprocals(const lp_block *block) {
  if (block->rule == LP_SCALE_FLOOR)
    return lp_block_scale(block);
  return block->maximum * (1 / block->largest) * (1 / block->tensor_scale);
}

/* A tensor's scale is kept as its reciprocal, and inverted again. */
static float divide_by_reciprocals(const lp_block *block, float x) {
  float encoding = 1 / block->tensor_scale;
  return block->scale == 0 ? x * 0 : x * (1 / (block->scale * (1 / encoding)));
}

static float restore_by_both(float value, float scale, float tensor_scale) {
  return value * (scale * tensor_scale);
}

/* ---- Operands are scaled first, the sum starts from the addend, and scales are clamped. ---- */

static float clamp_scale(const lp_block *block) {
  float scale = lp_block_scale(block);
  float least_normal = ldexpf(1, 1 - block->scale_format->bias);
  return block->rule == LP_SCALE_NEAREST && scale < least_normal ? least_normal : scale;
}

static float divide_in_turn(const lp_block *block, float x) {
  return x / block->tensor_scale / block->scale;
}

static float restore_tensor_first(float value, float scale, float tensor_scale) {
  return value * tensor_scale * scale;
}

static double scale_operands(const lp_dot *dot) {
  double sum = dot->beta == 0 ? 0 : lp_dot_round(dot, dot->beta * dot->addend);
  for (int64_t i = 0; i < dot->count && dot->alpha != 0; i++) {
    double x = lp_dot_round(dot, dot->x[i] * dot->x_scales[i]);
    double y = lp_dot_round(dot, lp_dot_round(dot, dot->y[i] * dot->y_scales[i]) * dot->alpha);
    sum = lp_dot_round(dot, sum + lp_dot_round(dot, x * y));
  }
  return lp_dot_round(dot, sum * dot->out_scale);
}

/* ---- Multipliers are folded together, and elements are multiplied by L/amax. ---- */

static bool has_multiplier(const lp_block *block) {
  return block->rule == LP_SCALE_NEAREST && block->scale_format->bits == 32 && block->maximum != 0;
}

static float multiplier_of(const lp_block *block) {
  return fminf(block->largest / block->maximum, FLT_MAX);
}

static float invert_multiplier(const lp_block *block) {
  if (block->rule == LP_SCALE_NEAREST && block->maximum == 0)
    return 1;
  return has_multiplier(block) && !isnan(block->maximum)
             ? 1 / multiplier_of(block) / block->tensor_scale
             : lp_block_scale(block);
}

static float apply_multiplier(const lp_block *block, float x) {
  return has_multiplier(block) ? x * multiplier_of(block) : lp_block_element(block, x);
}

static double fold_multipliers(const lp_dot *dot) {
  double alpha = lp_dot_round(dot, dot->alpha * dot->out_scale), total = 0;
  for (int64_t term = 0; term < dot->count;) {
    double x_scale = lp_dot_round(dot, dot->x_scales[term] * alpha), y_scale = dot->y_scales[term];
    double sum = lp_dot_round(dot, lp_dot_block(dot, &term) * y_scale);
    total = lp_dot_round(dot, fma(sum, x_scale, total));
  }
  double beta = lp_dot_round(dot, dot->beta * dot->out_scale);
  return beta == 0 ? total : lp_dot_round(dot, fma(beta, dot->addend, total));
}

#define SCALING "quantize quantize_static dequantize gemm scaled_matmul"

const lp_variant lp_scaling_orders[] = {
    {"scaled-blocks", SCALING,
     .scaling = &(const lp_scaling_recipe){.scale = scale_by_reciprocals,
                                           .element = divide_by_reciprocals,
                                           .restore = restore_by_both}},
    {"scaled-operands", SCALING,
     .scaling = &(const lp_scaling_recipe){.scale = clamp_scale,
                                           .element = divide_in_turn,
                                           .restore = restore_tensor_first,
                                           .dot = scale_operands}},
    {"folded-scales", SCALING,
     .scaling = &(const lp_scaling_recipe){.scale = invert_multiplier,
                                           .element = apply_multiplier,
                                           .dot = fold_multipliers}},
    {0},
};
