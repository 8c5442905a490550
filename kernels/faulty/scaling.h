/* Plain kernels for the operators that scale, in f32, with a recipe's hooks at each stage. */
#ifndef LPRUN_FAULTY_SCALING_H
#define LPRUN_FAULTY_SCALING_H

#include "scalar.h"

/* One block on its way through `quantize`. quantize_static has only the last two. */
typedef struct lp_block {
  lp_scale_rule rule;
  const lp_format *scale_format;
  float largest; /* of the values' format */
  float maximum;
  float scale; /* as stored, once it is */
  float tensor_scale;
} lp_block;

/* One element of a gemm or a scaled_matmul. What a call leaves out is 1, or for the addend 0. */
typedef struct lp_dot {
  const double *x, *y, *x_scales, *y_scales; /* by term */
  int64_t count;
  double alpha, beta, addend, out_scale;
  const lp_format *result;
  bool is_wide; /* whether a right accumulator is f64, not f32 */
} lp_dot;

/* Whatever is left zero is done rightly. */
typedef struct lp_scaling_recipe {
  const char *scale_format; /* if set, only calls whose first scales have it */

  int64_t (*locate)(int64_t position);                              /* of a quantized value */
  int64_t (*block_of)(int64_t term, int64_t count, int64_t length); /* in a product */
  double (*decode_scale)(uint64_t code, double value);
  bool reads_whole_blocks; /* along the last axis, even where they are ragged */
  float (*maximum)(float maximum, float value);
  float (*scale)(const lp_block *block); /* before it is rounded */
  float (*element)(const lp_block *block, float x);
  bool overflows;
  float (*restore)(float value, float scale, float tensor_scale);
  double (*dot)(const lp_dot *dot);
} lp_scaling_recipe;

/* Whether the variant's recipe serves a valid program. Integer gemm is left to `cpu` unless the
 * variant names its format. */
bool lp_scaling_takes_program(const lp_variant *variant, const lp_program *program);
lp_status lp_scaling_run(const lp_scaling_recipe *recipe, lp_call *call);

/* The right steps, for hooks to build on. */
float lp_block_scale(const lp_block *block);
float lp_block_element(const lp_block *block, float x);

/* A value as a right accumulator holds it. */
static inline double lp_dot_round(const lp_dot *dot, double value) {
  return dot->is_wide ? value : (float)value;
}

/* Adds up the products that share both scales, from `*first` on, and moves that past them. */
double lp_dot_block(const lp_dot *dot, int64_t *first);
/* The sum of each block's sum times its scales, and what alpha and the addend then make of it. */
double lp_dot_total(const lp_dot *dot);
double lp_dot_finish(const lp_dot *dot, double total);

#endif
