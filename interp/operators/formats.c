/* Checks of formats that operators with mixed operands share. */
#include "operators.h"

bool lp_formats_demand(bool holds, const char *what, const char *demand, const lp_format *format,
                       char *reason) {
  if (!holds)
    snprintf(reason, LP_REASON_SIZE, "%s must be %s, not %s", what, demand, format->name);
  return holds;
}

bool lp_formats_check_single(const lp_format *format, const char *what, char *reason) {
  return lp_formats_demand(lp_format_is_float(format) && format->bits <= 32, what,
                           "floats of at most 32 bits", format, reason);
}

bool lp_formats_check_f32(const lp_signature *call, int operand, char *reason) {
  const lp_tensor *tensor = call->operands[operand];
  return !tensor ||
         lp_formats_demand(lp_format_equal(&tensor->format, lp_f32),
                           call->op->operands[operand].name, "f32", &tensor->format, reason);
}
