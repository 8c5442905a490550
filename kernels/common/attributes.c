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

static int64_t nearest_integer(const lp_format *format, int64_t value) {
  int64_t least = lp_format_least_integer(format);
  uint64_t largest = lp_format_largest_integer(format);
  if (value < least)
    return least;
  return value > 0 && (uint64_t)value > largest ? (int64_t)largest : value;
}

static lp_status read_bounds(lp_operation *operation, const lp_attribute *min,
                             const lp_attribute *max) {
  const lp_format *format = &operation->operands[0]->format;
  double low = real_bound(min, -INFINITY), high = real_bound(max, INFINITY);
  if (isnan(low) || isnan(high))
    return lp_status_explain(LP_INVALID, operation->message, "a bound is NaN");
  bool integers = format->kind != LP_FLOAT;
  if (low > high || (integers && min && max && min->value.integers[0] > max->value.integers[0]))
    return lp_status_explain(LP_INVALID, operation->message, "min %g is above max %g", low, high);
  if (integers) {
    operation->min.integer = nearest_integer(format, min ? min->value.integers[0] : INT64_MIN);
    operation->max.integer = max ? nearest_integer(format, max->value.integers[0])
                                 : (int64_t)lp_format_largest_integer(format);
  } else {
    operation->min.real = lp_format_nearest_real(format, low);
    operation->max.real = lp_format_nearest_real(format, high);
  }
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
