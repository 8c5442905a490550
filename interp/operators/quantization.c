/* quantize, quantize_static and dequantize: their calls. plain/quantization.c has their rules. */
#include "operators.h"

#include "doubt.h"
#include "fast/fast.h"
#include "plain/plain.h"

#include <string.h>

enum { SCALES = 1 };

/* By lp_scale_rule. */
static const char *const rule_names[] = {"floor", "ceil", "nearest", NULL};

static bool is_e8m0(const lp_format *format) {
  return lp_format_equal(format, lp_format_find("e8m0"));
}

/* Of a call of quantize. */
static lp_scale_rule rule_of(const lp_signature *call) {
  const lp_attribute *named = lp_signature_attribute(call, "scale_rule");
  for (int rule = 0; named && rule <= LP_SCALE_NEAREST; rule++)
    if (strcmp(named->value.text, rule_names[rule]) == 0)
      return rule;
  return is_e8m0(call->result_formats[1]) ? LP_SCALE_FLOOR : LP_SCALE_NEAREST;
}

static bool check_quantized(const lp_format *format, char *reason) {
  bool is_signed =
      lp_format_is_float(format) ? format->has_sign && format->has_zero : format->kind == LP_SIGNED;
  return lp_formats_demand(is_signed && format->bits <= 8, "quantized values",
                           "signed numbers of at most 8 bits", format, reason);
}

static bool quantization_formats(lp_signature *call, char *reason) {
  bool finds = call->op == &lp_quantize, undoes = call->op == &lp_dequantize;
  if (!call->result_formats[finds] && (finds || undoes))
    call->result_formats[finds] = lp_f32;
  const lp_format *operand = &call->operands[LP_X]->format, *result = call->result_formats[0];
  const lp_format *scales = finds ? call->result_formats[1] : &call->operands[SCALES]->format;
  bool can_be_found = lp_format_has_nan(scales) && (scales->has_zero || is_e8m0(scales));
  return lp_formats_check_single(undoes ? result : operand, "unquantized values", reason) &&
         check_quantized(undoes ? operand : result, reason) &&
         lp_formats_check_single(scales, "scales", reason) &&
         lp_formats_demand(!finds || can_be_found, "scales", "e8m0, or have a zero and a NaN",
                           scales, reason) &&
         lp_formats_check_f32(call, call->op->operand_count - 1, reason);
}

static lp_validity find_blocks(const lp_signature *call, lp_blocks *blocks, char *reason) {
  const lp_attribute *axis = lp_signature_attribute(call, "axis");
  return lp_blocks_find(blocks, call->operands[LP_X], axis ? axis->value.integers : NULL,
                        lp_signature_attribute(call, "block"), reason);
}

static lp_validity check_rule(const lp_signature *call, char *reason) {
  lp_scale_rule rule = rule_of(call);
  bool has_powers = is_e8m0(call->result_formats[1]);
  if (rule == LP_SCALE_NEAREST ? !has_powers : has_powers && !call->operands[1])
    return LP_VALID;
  snprintf(reason, LP_REASON_SIZE, "the scale_rule %s needs %s", rule_names[rule],
           rule == LP_SCALE_NEAREST ? "scales that have a zero"
                                    : "e8m0 scales, and no tensor_scale");
  return LP_BAD_ATTRIBUTE;
}

static lp_validity quantization_loops(const lp_signature *call, lp_loops *loops, char *reason) {
  lp_loops_unary(call, loops, reason);
  lp_blocks blocks;
  lp_validity validity = find_blocks(call, &blocks, reason);
  loops->second_rank = blocks.scale_rank;
  memcpy(loops->second_shape, blocks.scale_shape, sizeof loops->second_shape);
  if (validity == LP_VALID)
    validity = call->op == &lp_quantize
                   ? check_rule(call, reason)
                   : lp_blocks_check_scales(&blocks, call->operands[SCALES], reason);
  return validity == LP_VALID ? lp_loops_check_scalar(call, call->op->operand_count - 1, reason)
                              : validity;
}

static void prepare(lp_plan *plan) {
  const lp_signature *call = &plan->call;
  lp_quantization *how = &plan->quantization;
  char reason[LP_REASON_SIZE];
  find_blocks(call, &how->blocks, reason);
  how->rule = call->op == &lp_quantize     ? rule_of(call)
              : call->op == &lp_dequantize ? LP_SCALE_UNDO
                                           : LP_SCALE_GIVEN;
  how->scales = call->op == &lp_quantize ? LP_UPSTREAM : SCALES;
  how->tensor_scale = call->op->operand_count - 1;
  plan->is_integer = false;
  plan->term_count = 1;
  if (how->rule == LP_SCALE_UNDO)
    return;
  const lp_format *values = call->result_formats[0];
  how->largest = lp_format_to_double(values, lp_format_greatest(values));
  bool is_scales = plan->formula == &call->op->second_value;
  plan->constants.rounding = lp_scale_rounding(is_scales ? how->rule : LP_SCALE_NEAREST);
  for (int axis = 0; axis < how->blocks.rank && how->rule != LP_SCALE_GIVEN; axis++)
    plan->term_count *= how->blocks.lengths[axis];
}

/* An element is in doubt if its operand, its scale or the tensor's scale is. */
static bool inherit(const lp_plan *plan, const lp_doubts *of_buffer, int64_t first, int count,
                    uint64_t *doubts) {
  const lp_quantization *how = &plan->quantization;
  int present = 0;
  for (int i = 0; i < plan->call.op->operand_count; i++)
    present |= plan->tensors[i] ? of_buffer[plan->tensors[i]->buffer].present : 0;
  for (int i = 0; present && i < count; i++) {
    int64_t block = lp_blocks_number(&how->blocks, first + i);
    bool has_scales = !lp_doubts_at(of_buffer, plan->tensors[how->scales], block) &&
                      !lp_doubts_at(of_buffer, plan->tensors[how->tensor_scale], 0);
    doubts[i] =
        has_scales ? lp_doubts_at(of_buffer, plan->tensors[LP_X], first + i) : LP_DOUBTFUL_VALUE;
  }
  return present;
}

static const lp_composite found_values = {prepare, lp_plain_quantize, lp_fast_quantized_values,
                                          .always_rounds = true};
static const lp_composite found_scales = {prepare, lp_plain_scale, lp_fast_scales,
                                          .always_rounds = true};
static const lp_composite given_values = {prepare, lp_plain_quantize_static,
                                          lp_fast_quantized_values, inherit, .always_rounds = true};
static const lp_composite restored_values = {prepare, lp_plain_dequantize, lp_fast_quantized_values,
                                             inherit, .always_rounds = false};

#define BLOCK_PARAMETERS                                                                           \
  {.name = "axis", .type = LP_PARAMETER_INTEGER}, { .name = "block", .type = LP_PARAMETER_INTEGERS }

#define QUANTIZATION(operator_name)                                                                \
  .name = #operator_name, .family = "quantization", .kinds = LP_NUMBERS,                           \
  .formats = quantization_formats, .loops = quantization_loops

const lp_operator lp_quantize = {
    QUANTIZATION(quantize),
    .operand_count = 2,
    .operands = {[1] = {"tensor_scale", "f32"}},
    .result_names = {"values", "scales"},
    .parameters =
        (const lp_parameter[]){
            {.name = "dtype", .type = LP_PARAMETER_RESULT_FORMAT, .is_required = true},
            {.name = "scale_dtype", .type = LP_PARAMETER_RESULT_FORMAT, .result = 1},
            {.name = "scale_rule", .type = LP_PARAMETER_CHOICE, .choices = rule_names},
            BLOCK_PARAMETERS,
            {0},
        },
    .value = {.composite = &found_values},
    .second_value = {.composite = &found_scales},
};

const lp_operator lp_quantize_static = {
    QUANTIZATION(quantize_static),
    .operand_count = 3,
    .operands = {[SCALES] = {NULL, "f32"}, {"tensor_scale", "f32"}},
    .parameters =
        (const lp_parameter[]){
            {.name = "dtype", .type = LP_PARAMETER_RESULT_FORMAT, .is_required = true},
            BLOCK_PARAMETERS,
            {0},
        },
    .value = {1, {LP_X}, .composite = &given_values},
};

const lp_operator lp_dequantize = {
    QUANTIZATION(dequantize),
    .operand_count = 3,
    .operands = {[SCALES] = {NULL, "f32"}, {"tensor_scale", "f32"}},
    .parameters =
        (const lp_parameter[]){
            {.name = "dtype", .type = LP_PARAMETER_RESULT_FORMAT},
            {.name = "saturate", .type = LP_PARAMETER_FLAG},
            BLOCK_PARAMETERS,
            {0},
        },
    .value = {1, {LP_X}, .composite = &restored_values},
};
