/* Reads and checks a node's attributes. */
#include "stages.h"

#include <math.h>
#include <string.h>

static lp_status read_rounding(lp_operation *operation, const char *text) {
  static const char *const names[] = {
      [LP_TO_NEAREST_EVEN] = "nearest-even",
      [LP_TO_NEAREST_AWAY] = "nearest-away",
      [LP_TOWARD_ZERO] = "toward-zero",
      [LP_UPWARD] = "up",
      [LP_DOWNWARD] = "down",
      [LP_TO_ODD] = "odd",
  };
  for (int mode = 0; mode <= LP_TO_ODD; mode++)
    if (strcmp(text, names[mode]) == 0) {
      operation->rounding = (lp_rounding_mode)mode;
      return LP_DONE;
    }
  return lp_status_explain(LP_UNSUPPORTED, operation->message, "no rounding mode '%s'", text);
}

static double real_bound(const lp_attribute *bound, double absent) {
  if (!bound)
    return absent;
  return bound->type == LP_ATTRIBUTE_REAL ? bound->value.real : (double)bound->value.integers[0];
}

/* An unsigned format's bound comes as the bits of a uint64_t. */
static __int128 integer_bound(const lp_attribute *bound, const lp_format *format) {
  int64_t value = bound->value.integers[0];
  return format->kind == LP_SIGNED ? (__int128)value : (__int128)(uint64_t)value;
}

static lp_status read_integer_bounds(lp_operation *operation, const lp_attribute *min,
                                     const lp_attribute *max) {
  const lp_format *format = &operation->operands[0]->format;
  __int128 least = lp_format_least_integer(format), largest = lp_format_largest_integer(format);
  __int128 low = min ? integer_bound(min, format) : least,
           high = max ? integer_bound(max, format) : largest;
  if (min && max && low > high)
    return lp_status_explain(LP_INVALID, operation->message, "min is above max");
  operation->min.integer = (int64_t)(low < least ? least : low > largest ? largest : low);
  operation->max.integer = (int64_t)(high < least ? least : high > largest ? largest : high);
  return LP_DONE;
}

static lp_status read_bounds(lp_operation *operation, const lp_attribute *min,
                             const lp_attribute *max) {
  const lp_format *format = &operation->operands[0]->format;
  if (format->kind != LP_FLOAT)
    return read_integer_bounds(operation, min, max);
  double low = real_bound(min, -INFINITY), high = real_bound(max, INFINITY);
  if (isnan(low) || isnan(high))
    return lp_status_explain(LP_INVALID, operation->message, "a bound is NaN");
  if (low > high)
    return lp_status_explain(LP_INVALID, operation->message, "min %g is above max %g", low, high);
  operation->min.real = lp_format_nearest_real(format, low);
  operation->max.real = lp_format_nearest_real(format, high);
  return LP_DONE;
}

lp_status lp_attributes_read(lp_operation *operation, const lp_program *program,
                             const lp_node *node, unsigned accepted) {
  const lp_attribute *min = NULL, *max = NULL;
  operation->align = -1;
  operation->rounding =
      operation->result->format.kind == LP_FLOAT ? LP_TO_NEAREST_EVEN : LP_TOWARD_ZERO;
  for (int i = 0; i < node->attribute_count; i++) {
    const lp_attribute *attribute = &program->attributes[node->first_attribute + i];
    const char *name = attribute->name;
    if ((accepted & LP_TAKES_ROUND) && strcmp(name, "round") == 0) {
      lp_status status = read_rounding(operation, attribute->value.text);
      if (status != LP_DONE)
        return status;
    } else if ((accepted & LP_TAKES_SATURATE) && strcmp(name, "saturate") == 0) {
      operation->saturate = attribute->value.integers[0] != 0;
    } else if ((accepted & LP_TAKES_ALIGN) && strcmp(name, "align") == 0) {
      operation->align = attribute->value.integers[0];
    } else if ((accepted & LP_TAKES_BOUNDS) && strcmp(name, "min") == 0) {
      min = attribute;
    } else if ((accepted & LP_TAKES_BOUNDS) && strcmp(name, "max") == 0) {
      max = attribute;
    } else if ((accepted & LP_TAKES_AXES) && strcmp(name, "axes") == 0) {
      operation->axes = attribute;
    } else if ((accepted & LP_TAKES_AXES) && strcmp(name, "keepdims") == 0) {
      operation->keepdims = attribute->value.integers[0] != 0;
    } else if (!(accepted & LP_TAKES_DTYPE) || strcmp(name, "dtype") != 0) {
      return lp_status_explain(LP_UNSUPPORTED, operation->message, "%s has no attribute '%s'",
                               operation->name, name);
    }
  }
  return accepted & LP_TAKES_BOUNDS ? read_bounds(operation, min, max) : LP_DONE;
}
