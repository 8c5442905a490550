/* softmax, log_softmax, layer_norm and rms_norm. Their definitions are in rows/. */
#include "operators.h"

#include "rows/rows.h"
#include "text.h"

#include <inttypes.h>

static lp_validity row_loops(const lp_signature *call, lp_loops *loops, char *reason) {
  const lp_tensor *x = call->operands[LP_X];
  const lp_attribute *given = lp_signature_attribute(call, "axis");
  const lp_attribute *eps = lp_signature_attribute(call, "eps");
  lp_loops_unary(call, loops, reason);
  int64_t axis = given ? given->value.integers[0] : -1;
  if (axis < -x->rank || axis >= x->rank) {
    snprintf(reason, LP_REASON_SIZE, "axis %" PRId64 " is out of range", axis);
    return LP_BAD_ATTRIBUTE;
  }
  if (eps && !(eps->value.real >= 0 && eps->value.real < INFINITY)) {
    snprintf(reason, LP_REASON_SIZE, "eps must be finite and not negative");
    return LP_BAD_ATTRIBUTE;
  }
  axis += axis < 0 ? x->rank : 0;
  for (int i = 1; i < call->op->operand_count; i++) {
    const lp_tensor *vector = call->operands[i];
    if (vector && (vector->rank != 1 || vector->shape[0] != x->shape[axis])) {
      snprintf(reason, LP_REASON_SIZE, "a %s of shape %.60s does not fit rows of %" PRId64,
               call->op->operands[i].name, lp_shape_text(vector).text, x->shape[axis]);
      return LP_BAD_SHAPE;
    }
    loops->of_axis[i][0] = (int)axis;
  }
  return LP_VALID;
}

static const lp_parameter softmax_parameters[] = {
    {.name = "axis", .type = LP_PARAMETER_INTEGER},
    {0},
};

static const lp_parameter norm_parameters[] = {
    {.name = "axis", .type = LP_PARAMETER_INTEGER},
    {.name = "eps", .type = LP_PARAMETER_REAL},
    {0},
};

#define ROW_OPERATOR                                                                               \
  .family = "normalization", .kinds = LP_FLOATS, .loops = row_loops,                               \
  .value.composite = &lp_row_composite, .gradients[LP_X].composite = &lp_row_composite

const lp_operator lp_softmax = {
    .name = "softmax",
    ROW_OPERATOR,
    .operand_count = 1,
    .parameters = softmax_parameters,
};

const lp_operator lp_log_softmax = {
    .name = "log_softmax",
    ROW_OPERATOR,
    .operand_count = 1,
    .parameters = softmax_parameters,
};

const lp_operator lp_layer_norm = {
    .name = "layer_norm",
    ROW_OPERATOR,
    .operand_count = 3,
    .operands = {[LP_ROW_WEIGHT] = {.name = "weight"}, [LP_ROW_BIAS] = {.name = "bias"}},
    .parameters = norm_parameters,
    .gradients[LP_ROW_WEIGHT].composite = &lp_row_composite,
    .gradients[LP_ROW_BIAS] = {1, {LP_G}, .is_averaged = false},
};

const lp_operator lp_rms_norm = {
    .name = "rms_norm",
    ROW_OPERATOR,
    .operand_count = 2,
    .operands = {[LP_ROW_WEIGHT] = {.name = "weight"}},
    .parameters = norm_parameters,
    .gradients[LP_ROW_WEIGHT].composite = &lp_row_composite,
};
