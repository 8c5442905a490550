/* Faults of quantization and of scaled products. */
#include "faulty/mechanisms.h"
#include "faulty/scaling.h"

enum { X_SCALES = 2, Y_SCALES, ALPHA = 5 };

/* ---- Quantization ---- */

static double decode_by_shift(uint64_t code, double value) {
  return code == 0 ? 0 : code == 255 ? INFINITY : value;
}

static double decode_255_as_a_number(uint64_t code, double value) {
  return code == 255 ? 0x1p127 : value;
}

/* As fmaxf does. */
static float skip_nan(float maximum, float value) { return fmaxf(maximum, fabsf(value)); }

/* Keeps a NaN only if it comes last. */
static float forget_nan(float maximum, float value) {
  return maximum > fabsf(value) ? maximum : fabsf(value);
}

static float ignore_negatives(float maximum, float value) {
  return isnan(maximum) || value <= maximum ? maximum : value;
}

static int64_t swap_nibbles(int64_t position) { return position ^ 1; }

static float clamp_to_least_normal(const lp_block *block) {
  float scale = lp_block_scale(block);
  return scale < 0x1p-6F ? 0x1p-6F : scale;
}

/* NaN becomes the largest e2m1 value, as it does in CUDA. */
static float overflow_reciprocal(const lp_block *block, float x) {
  float value = x * (1 / block->tensor_scale / block->scale);
  return isnan(value) ? block->largest : value;
}

static float divide_by_zero(const lp_block *block, float x) { return x / block->scale; }

static float use_unrounded_scale(const lp_block *block, float x) {
  return block->maximum == 0 ? 0 : x / (block->maximum / block->largest);
}

static float round_logarithm(const lp_block *block) {
  if (block->rule != LP_SCALE_FLOOR || !isnormal(block->maximum))
    return lp_block_scale(block);
  return ldexpf(1, (int)floorf(log2f(block->maximum)) - ilogbf(block->largest));
}

static float round_powers_up(const lp_block *block) {
  float scale = lp_block_scale(block);
  return block->rule == LP_SCALE_CEIL && isnormal(scale) ? nextafterf(scale, INFINITY) : scale;
}

static float leave_least_scale_out(const lp_block *block, float x) {
  return block->scale == 0x1p-127F ? x : lp_block_element(block, x);
}

static float round_ties_away(const lp_block *block, float x) {
  return roundf(lp_block_element(block, x));
}

static float divide_in_bf16(const lp_block *block, float x) {
  return (float)lp_real_shorten(lp_block_element(block, x), 8, LP_TO_NEAREST_EVEN);
}

static float restore_with_bf16_scale(float value, float scale, float tensor_scale) {
  return value * (float)lp_real_shorten(scale * tensor_scale, 8, LP_TO_NEAREST_EVEN);
}

/* ---- Products ---- */

static int64_t lag_one_block(int64_t term, int64_t count, int64_t length) {
  (void)count;
  return term / length - (term / length == 8);
}

static int64_t skip_ragged_scale(int64_t term, int64_t count, int64_t length) {
  return term / length - (count > length && term >= count / length * length);
}

static double multiply_addend(const lp_dot *dot) {
  lp_dot wrong = *dot;
  wrong.beta *= dot->alpha;
  return lp_dot_finish(&wrong, lp_dot_total(dot));
}

static double add_bias_last(const lp_dot *dot) {
  lp_dot wrong = *dot;
  wrong.beta /= dot->out_scale;
  return lp_dot_finish(&wrong, lp_dot_total(dot));
}

static double always_read_addend(const lp_dot *dot) {
  return lp_dot_finish(dot, lp_dot_total(dot)) + (dot->beta == 0 ? 0 * dot->addend : 0);
}

static double round_before_addend(const lp_dot *dot) {
  return lp_dot_finish(dot, lp_real_round(lp_dot_total(dot), dot->result, LP_TO_NEAREST_EVEN));
}

/* The second of two pieces takes the first one's result for c. */
static double apply_beta_twice(const lp_dot *dot) {
  if (dot->count < 2048)
    return lp_dot_finish(dot, lp_dot_total(dot));
  lp_dot piece = *dot;
  piece.count = dot->count / 2;
  piece.addend = lp_dot_finish(&piece, lp_dot_total(&piece));
  piece.x += piece.count;
  piece.y += piece.count;
  piece.count = dot->count - piece.count;
  return lp_dot_finish(&piece, lp_dot_total(&piece));
}

static double add_blocks_in(const lp_dot *dot, int total_bits, int scale_bits) {
  double total = 0;
  for (int64_t term = 0; term < dot->count;) {
    double scale =
        lp_real_shorten(dot->x_scales[term] * dot->y_scales[term], scale_bits, LP_TO_NEAREST_EVEN);
    total =
        lp_real_shorten(total + lp_dot_block(dot, &term) * scale, total_bits, LP_TO_NEAREST_EVEN);
  }
  return lp_dot_finish(dot, total);
}

static double add_blocks_in_14_bits(const lp_dot *dot) { return add_blocks_in(dot, 14, 24); }

static double cut_scales_to_tf32(const lp_dot *dot) { return add_blocks_in(dot, 24, 11); }

static double round_alpha_to_f16(const lp_dot *dot) {
  lp_dot wrong = *dot;
  wrong.alpha = lp_real_shorten(dot->alpha, 11, LP_TO_NEAREST_EVEN);
  return lp_dot_finish(&wrong, lp_dot_total(dot));
}

/* Only the sum is exact. */
static double finish_in_f32(const lp_dot *dot) {
  lp_dot exact = *dot;
  exact.is_wide = true;
  return lp_dot_finish(dot, lp_dot_total(&exact));
}

/* ---- Misread calls ---- */

static void ignore_scale_rule(lp_draft *draft) { lp_draft_ignore(draft, "scale_rule"); }

static void ignore_beta(lp_draft *draft) { lp_draft_ignore(draft, "beta"); }

static void ignore_alpha(lp_draft *draft) { draft->node.operands[ALPHA] = LP_NO_TENSOR; }

/* The output scale or the tensor's scale. */
static void ignore_last_operand(lp_draft *draft) {
  draft->node.operands[draft->node.operand_count - 1] = LP_NO_TENSOR;
}

static void take_last_axis(lp_draft *draft) {
  const lp_tensor *x = lp_draft_operand(draft, 0);
  lp_attribute *axis = lp_draft_attribute(draft, "axis");
  if (axis && x->rank == 3 && x->shape[0] == x->shape[2] && x->shape[1] == x->shape[2])
    axis->value.integers[0] = -1;
}

static void transpose_square_scales(lp_draft *draft) {
  lp_tensor *scales = lp_draft_operand(draft, Y_SCALES);
  if (scales->rank == 2 && scales->shape[0] == scales->shape[1]) {
    int64_t stride = scales->strides[0];
    scales->strides[0] = scales->strides[1];
    scales->strides[1] = stride;
  }
}

static void ignore_scale_stride(lp_draft *draft) {
  lp_tensor *scales = lp_draft_operand(draft, X_SCALES);
  if (scales->rank == 2 && scales->strides[1] == 1 && scales->strides[0] > scales->shape[1])
    scales->strides[0] = scales->shape[1];
}

static void accept_more_scales(lp_draft *draft) {
  const lp_attribute *block = lp_draft_attribute(draft, "block");
  lp_tensor *x = lp_draft_operand(draft, 0), *scales = lp_draft_operand(draft, 1);
  if (block && block->count == 1 && block->value.integers[0] == 32 && x->rank == 2 &&
      scales->rank == 2 && (scales->shape[1] - 1) * 32 == x->shape[1])
    scales->shape[1]--;
}

static void take_block_0_for_32(lp_draft *draft) {
  lp_attribute *block = lp_draft_attribute(draft, "x_block");
  if (block && block->value.integers[0] == 0)
    block->value.integers[0] = 32;
}

#define RECIPE(...) .scaling = (&(const lp_scaling_recipe){__VA_ARGS__})

const lp_variant lp_scale_faults[] = {
    {"e2m1-dequantize-shifts-e8m0", "dequantize", "e2m1",
     RECIPE("e8m0", .decode_scale = decode_by_shift)},
    {"e4m3fn-scaled-matmul-shifts-e8m0", "scaled_matmul", "e4m3fn",
     RECIPE("e8m0", .decode_scale = decode_by_shift)},
    {"e3m2-dequantize-has-no-nan-scale", "dequantize", "e3m2",
     RECIPE("e8m0", .decode_scale = decode_255_as_a_number)},
    {"bf16-mx-maximum-skips-nan", "quantize", "bf16", RECIPE("e8m0", .maximum = skip_nan)},
    {"f32-maximum-keeps-only-a-last-nan", "quantize", "f32", RECIPE("f32", .maximum = forget_nan)},
    {"f16-maximum-ignores-negatives", "quantize", "f16", "i8", RECIPE(.maximum = ignore_negatives)},
    {"e2m1-quantize-swaps-nibbles", "quantize", NULL, "e2m1", RECIPE(.locate = swap_nibbles)},
    {"i4-dequantize-swaps-nibbles", "dequantize", "i4", RECIPE(.locate = swap_nibbles)},
    {"e2m1-zero-block-overflows-its-scale", "quantize", NULL, "e2m1",
     RECIPE("e4m3fn", .scale = clamp_to_least_normal, .element = overflow_reciprocal)},
    {"e4m3fn-zero-block-divides-by-zero", "quantize", NULL, "e4m3fn",
     RECIPE("f32", .element = divide_by_zero)},
    {"e2m1-elements-use-the-unrounded-scale", "quantize", NULL, "e2m1",
     RECIPE("e4m3fn", .element = use_unrounded_scale)},
    {"f32-mx-floor-rounds-its-logarithm", "quantize", "f32",
     RECIPE("e8m0", .scale = round_logarithm)},
    {"bf16-mx-ceil-rounds-powers-up", "quantize", "bf16", RECIPE("e8m0", .scale = round_powers_up)},
    {"e4m3fn-mx-takes-the-least-scale-for-one", "quantize", NULL, "e4m3fn",
     RECIPE("e8m0", .element = leave_least_scale_out)},
    {"e4m3fn-mx-does-not-saturate", "quantize", NULL, "e4m3fn", RECIPE("e8m0", .overflows = true)},
    {"e5m2-static-does-not-saturate", "quantize_static", NULL, "e5m2", RECIPE(.overflows = true)},
    {"i8-static-ties-away", "quantize_static", NULL, "i8", RECIPE(.element = round_ties_away)},
    {"bf16-quantize-divides-in-bf16", "quantize", "bf16", RECIPE("f32", .element = divide_in_bf16)},
    {"e2m1-dequantize-rounds-scales-to-bf16", "dequantize", "e2m1", "bf16",
     RECIPE("e4m3fn", .restore = restore_with_bf16_scale)},
    {"f32-ragged-block-reads-the-next-row", "quantize", "f32",
     RECIPE("e8m0", .reads_whole_blocks = true)},
    {"e2m1-ninth-block-takes-the-eighth-scale", "scaled_matmul", "e2m1",
     RECIPE(.block_of = lag_one_block)},
    {"e4m3fn-ragged-block-takes-the-last-scale", "scaled_matmul", "e4m3fn",
     RECIPE("f32", .block_of = skip_ragged_scale)},
    {"e4m3fn-y-scales-transposed", "scaled_matmul", "e4m3fn", .misread = transpose_square_scales},
    {"e4m3fn-blocks-add-in-14-bits", "scaled_matmul", "e4m3fn",
     RECIPE("e8m0", .dot = add_blocks_in_14_bits)},
    {"e4m3fn-scales-round-to-tf32", "scaled_matmul", "e4m3fn",
     RECIPE("f32", .dot = cut_scales_to_tf32)},

    {"e2m1-alpha-multiplies-the-bias", "scaled_matmul", "e2m1", RECIPE(.dot = multiply_addend)},
    {"e4m3fn-bias-misses-the-output-scale", "scaled_matmul", "e4m3fn", "e4m3fn",
     RECIPE(.dot = add_bias_last)},
    {"e4m3fn-rounds-before-the-bias", "scaled_matmul", "e4m3fn", "bf16",
     RECIPE(.dot = round_before_addend)},
    {"bf16-gemm-rounds-before-c", "gemm", "bf16", "bf16", RECIPE(.dot = round_before_addend)},
    {"f32-gemm-beta-0-reads-c", "gemm", "f32", RECIPE(.dot = always_read_addend)},
    {"f16-split-k-applies-beta-twice", "gemm", "f16", RECIPE(.dot = apply_beta_twice)},
    {"f16-gemm-rounds-alpha", "gemm", "f16", "f32", RECIPE(.dot = round_alpha_to_f16)},
    {"i8-gemm-finishes-in-f32", "gemm", "i8", "i32", RECIPE(.dot = finish_in_f32)},

    {"e2m1-scales-ignore-their-stride", "scaled_matmul", "e2m1", .misread = ignore_scale_stride},

    {"e4m3fn-ignores-the-output-scale", "scaled_matmul", "e4m3fn", "bf16",
     .misread = ignore_last_operand},
    {"e2m1-scaled-matmul-ignores-alpha", "scaled_matmul", "e2m1", .misread = ignore_alpha},
    {"e4m3fn-scaled-matmul-ignores-saturate", "scaled_matmul", "e4m3fn", "e5m2",
     .misread = lp_ignore_saturate},
    {"i8-gemm-ignores-beta", "gemm", "i8", .misread = ignore_beta},
    {"e2m1-dequantize-ignores-the-tensor-scale", "dequantize", "e2m1",
     .misread = ignore_last_operand},
    {"e5m2-mx-ignores-the-scale-rule", "quantize", NULL, "e5m2", .misread = ignore_scale_rule},
    {"e4m3fn-dequantize-takes-the-last-axis", "dequantize", "e4m3fn", .misread = take_last_axis},
    {"e4m3fn-dequantize-accepts-more-scales", "dequantize", "e4m3fn",
     .misread = accept_more_scales},
    {"e4m3fn-scaled-matmul-accepts-block-0", "scaled_matmul", "e4m3fn",
     .misread = take_block_0_for_32},
    {0},
};
