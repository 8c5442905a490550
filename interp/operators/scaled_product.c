/* gemm and scaled_matmul: a matrix product whose terms have more factors, and an addend. */
#include "operators.h"

#include "plan.h"

#include <math.h>

static lp_validity matrix_loops(const lp_signature *call, lp_loops *loops, char *reason) {
  lp_validity validity = lp_matmul.loops(call, loops, reason);
  if (call->operands[LP_X]->rank != 2 || call->operands[LP_Y]->rank != 2)
    return lp_loops_mismatch(call, "are not both of rank 2", reason);
  return validity;
}

/* The addend's last axes meet the result's. */
static void place_addend(lp_plan *plan, int operand) {
  const lp_tensor *addend = plan->tensors[operand];
  lp_product_scaling *scaling = &plan->scaling;
  scaling->addend = addend;
  scaling->addends = lp_view_at(&addend->format, plan->data[operand], addend->offset);
  for (int axis = 0; axis < 2; axis++) {
    int own = axis + addend->rank - 2;
    lp_view_append(&scaling->addends, plan->target->shape[axis],
                   own >= 0 && addend->shape[own] > 1 ? addend->strides[own] : 0);
  }
}

/* ---- gemm ---- */

static double factor_of(const lp_signature *call, const char *name) {
  const lp_attribute *factor = lp_signature_attribute(call, name);
  return factor ? factor->value.real : 1;
}

static bool gemm_formats(lp_signature *call, char *reason) {
  const lp_format *c = call->result_formats[0] = &call->operands[LP_Z]->format;
  bool has_floats = lp_format_is_float(&call->operands[LP_X]->format);
  return lp_formats_shared(call, LP_X, LP_Z, reason) &&
         lp_formats_demand(lp_format_is_float(c) == has_floats && c->kind != LP_BOOL, "c",
                           has_floats ? "a float" : "an integer", c, reason);
}

static lp_validity check_factor(const lp_signature *call, const char *name, char *reason) {
  const lp_format *format = &call->operands[LP_X]->format;
  double factor = factor_of(call, name);
  if (lp_format_is_float(format)
          ? isfinite(lp_format_equal(format, lp_f64) ? factor : (float)factor)
          : factor == trunc(factor) && fabs(factor) <= 0x1p24)
    return LP_VALID;
  snprintf(reason, LP_REASON_SIZE, "%s cannot be %g for %s", name, factor, format->name);
  return LP_BAD_ATTRIBUTE;
}

static lp_validity gemm_loops(const lp_signature *call, lp_loops *loops, char *reason) {
  lp_validity validity = matrix_loops(call, loops, reason);
  if (validity != LP_VALID)
    return validity;
  const lp_tensor *c = call->operands[LP_Z];
  const int64_t shape[] = {call->operands[LP_X]->shape[0], call->operands[LP_Y]->shape[1]};
  for (int axis = 0; axis < c->rank; axis++)
    if (c->rank > 2 || (c->shape[axis] != 1 && c->shape[axis] != shape[axis + 2 - c->rank]))
      return lp_loops_mismatch(call, "give a product that c does not broadcast to", reason);
  validity = check_factor(call, "alpha", reason);
  return validity == LP_VALID ? check_factor(call, "beta", reason) : validity;
}

static void prepare_gemm(lp_plan *plan) {
  plan->scaling = (lp_product_scaling){.is_scaled = true,
                                       .alpha = factor_of(&plan->call, "alpha"),
                                       .beta = factor_of(&plan->call, "beta")};
  if (plan->scaling.beta != 0)
    place_addend(plan, LP_Z);
}

const lp_operator lp_gemm = {
    .name = "gemm",
    .family = "product",
    .operand_count = 3,
    .parameters =
        (const lp_parameter[]){
            {.name = "alpha", .type = LP_PARAMETER_REAL},
            {.name = "beta", .type = LP_PARAMETER_REAL},
            {.name = "saturate", .type = LP_PARAMETER_FLAG},
            {0},
        },
    .kinds = LP_NUMBERS,
    .is_matrix_product = true,
    .formats = gemm_formats,
    .loops = gemm_loops,
    .value = {2, {LP_X, LP_Y}, .prepare = prepare_gemm},
};

/* ---- scaled_matmul ---- */

static bool scaled_formats(lp_signature *call, char *reason) {
  if (!call->result_formats[0])
    call->result_formats[0] = lp_f32;
  for (int side = 0; side < 2; side++) {
    const lp_format *format = &call->operands[side]->format;
    if (!lp_formats_demand(format->kind != LP_BOOL && format->bits <= 16, "x and y",
                           "numbers of at most 16 bits", format, reason) ||
        !lp_formats_check_single(&call->operands[LP_SCALES + side]->format, "scales", reason))
      return false;
  }
  const lp_tensor *bias = call->operands[LP_BIAS];
  return (!bias || lp_formats_check_single(&bias->format, "biases", reason)) &&
         lp_formats_check_f32(call, LP_ALPHA, reason) &&
         lp_formats_check_f32(call, LP_OUT_SCALE, reason) &&
         lp_formats_demand(lp_format_is_float(call->result_formats[0]), "the result", "a float",
                           call->result_formats[0], reason);
}

/* `side` is also the axis of its operand that counts lines: rows of x, or columns of y. */
static lp_validity find_blocks(const lp_signature *call, int side, lp_blocks *blocks,
                               char *reason) {
  const lp_attribute *block = lp_signature_attribute(call, side ? "y_block" : "x_block");
  const lp_tensor *scales = call->operands[LP_SCALES + side];
  const int64_t axis = !block ? side : block->count == 1 ? !side : 1;
  lp_validity validity = lp_blocks_find(blocks, call->operands[side],
                                        block || scales->rank ? &axis : NULL, block, reason);
  return validity == LP_VALID ? lp_blocks_check_scales(blocks, scales, reason) : validity;
}

static lp_validity scaled_loops(const lp_signature *call, lp_loops *loops, char *reason) {
  lp_validity validity = matrix_loops(call, loops, reason);
  lp_blocks blocks;
  for (int side = 0; side < 2 && validity == LP_VALID; side++)
    validity = find_blocks(call, side, &blocks, reason);
  for (int scalar = LP_ALPHA; scalar <= LP_OUT_SCALE && validity == LP_VALID; scalar++)
    validity = lp_loops_check_scalar(call, scalar, reason);
  const lp_tensor *bias = call->operands[LP_BIAS];
  if (validity == LP_VALID && bias &&
      (bias->rank != 1 || bias->shape[0] != call->operands[LP_Y]->shape[1]))
    return lp_loops_mismatch(call, "need a bias that is as long as a row of y", reason);
  return validity;
}

static void prepare_scaled(lp_plan *plan) {
  plan->is_integer = false;
  plan->scaling =
      (lp_product_scaling){.is_scaled = true, .has_scales = true, .alpha = 1, .beta = 1};
  char reason[LP_REASON_SIZE];
  for (int side = 0; side < 2; side++) {
    find_blocks(&plan->call, side, &plan->scaling.blocks[side], reason);
    plan->factors[side].flushes &= lp_format_is_float(&plan->tensors[side]->format);
  }
  if (plan->tensors[LP_BIAS])
    place_addend(plan, LP_BIAS);
}

const lp_operator lp_scaled_matmul = {
    .name = "scaled_matmul",
    .family = "product",
    .operand_count = 7,
    .operands = {[LP_SCALES] = {NULL, "f32"},
                 {NULL, "f32"},
                 {"bias", "f32"},
                 {"alpha", "f32"},
                 {"out_scale", "f32"}},
    .parameters =
        (const lp_parameter[]){
            {.name = "dtype", .type = LP_PARAMETER_RESULT_FORMAT},
            {.name = "x_block", .type = LP_PARAMETER_INTEGERS},
            {.name = "y_block", .type = LP_PARAMETER_INTEGERS},
            {.name = "saturate", .type = LP_PARAMETER_FLAG},
            {0},
        },
    .kinds = LP_NUMBERS,
    .is_matrix_product = true,
    .formats = scaled_formats,
    .loops = scaled_loops,
    .value = {2, {LP_X, LP_Y}, .prepare = prepare_scaled},
};
