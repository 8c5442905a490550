/* Reads and checks a node's attributes. */
#include "stages.h"

#include <inttypes.h>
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
  double low = lp_real_or(min, -INFINITY), high = lp_real_or(max, INFINITY);
  if (isnan(low) || isnan(high))
    return lp_status_explain(LP_INVALID, operation->message, "a bound is NaN");
  if (low > high)
    return lp_status_explain(LP_INVALID, operation->message, "min %g is above max %g", low, high);
  operation->min.real = lp_format_nearest_real(format, low);
  operation->max.real = lp_format_nearest_real(format, high);
  return LP_DONE;
}

static lp_status read_eps(lp_operation *operation, const lp_attribute *attribute) {
  double eps = lp_real_or(attribute, 1e-5);
  operation->eps = operation->operands[0]->format.bits == 64 ? eps : (float)eps;
  if (!(eps >= 0) || isinf(operation->eps))
    return lp_status_explain(LP_INVALID, operation->message, "eps is %g", eps);
  return LP_DONE;
}

static lp_status read_approximate(lp_operation *operation, const char *text) {
  operation->approximates = strcmp(text, "tanh") == 0;
  if (!operation->approximates && strcmp(text, "none") != 0)
    return lp_status_explain(LP_INVALID, operation->message, "no approximation '%s'", text);
  return LP_DONE;
}

static lp_status read_random_bits(lp_operation *operation, const lp_attribute *attribute) {
  int width = operation->operands[1]->format.bits;
  operation->random_bits = lp_integer_or(attribute, width);
  if (operation->random_bits < 1 || operation->random_bits > width)
    return lp_status_explain(LP_INVALID, operation->message,
                             "random_bits is %" PRId64 ", outside 1 to %d", operation->random_bits,
                             width);
  if (!operation->result->format.has_zero)
    return lp_status_explain(LP_INVALID, operation->message, "%s has no zero",
                             operation->result->format.name);
  return LP_DONE;
}

enum { DTYPE, ROUND, SATURATE, ALIGN, MIN, MAX, AXES, KEEPDIMS, AXIS, EPS, APPROXIMATE, BITS, ALL };

static const struct {
  const char *name;
  unsigned bit;
} known[ALL] = {
    [DTYPE] = {"dtype", LP_TAKES_DTYPE},
    [ROUND] = {"round", LP_TAKES_ROUND},
    [SATURATE] = {"saturate", LP_TAKES_SATURATE},
    [ALIGN] = {"align", LP_TAKES_ALIGN},
    [MIN] = {"min", LP_TAKES_BOUNDS},
    [MAX] = {"max", LP_TAKES_BOUNDS},
    [AXES] = {"axes", LP_TAKES_AXES},
    [KEEPDIMS] = {"keepdims", LP_TAKES_AXES},
    [AXIS] = {"axis", LP_TAKES_AXIS},
    [EPS] = {"eps", LP_TAKES_EPS},
    [APPROXIMATE] = {"approximate", LP_TAKES_APPROXIMATE},
    [BITS] = {"random_bits", LP_TAKES_RANDOM_BITS},
};

lp_status lp_attributes_read(lp_operation *operation, const lp_program *program,
                             const lp_node *node, unsigned accepted) {
  static const lp_attribute zero = {.type = LP_ATTRIBUTE_INTEGERS, .count = 1};
  const lp_attribute *given[ALL] = {[MIN] = accepted & LP_IMPLIES_MIN_ZERO ? &zero : NULL};
  for (int i = 0; i < node->attribute_count; i++) {
    const lp_attribute *attribute = &program->attributes[node->first_attribute + i];
    int which = 0;
    while (which < ALL &&
           !((accepted & known[which].bit) && strcmp(attribute->name, known[which].name) == 0))
      which++;
    if (which == ALL)
      return lp_status_explain(LP_UNSUPPORTED, operation->message, "%s has no attribute '%s'",
                               operation->name, attribute->name);
    given[which] = attribute;
  }
  operation->rounding =
      operation->result->format.kind == LP_FLOAT ? LP_TO_NEAREST_EVEN : LP_TOWARD_ZERO;
  operation->saturate = lp_integer_or(given[SATURATE], 0);
  operation->keepdims = lp_integer_or(given[KEEPDIMS], 0);
  operation->align = lp_integer_or(given[ALIGN], -1);
  operation->axis = lp_integer_or(given[AXIS], -1);
  operation->axes = given[AXES];

  /* No operator takes two of these. */
  if (given[ROUND])
    return read_rounding(operation, given[ROUND]->value.text);
  if (given[APPROXIMATE])
    return read_approximate(operation, given[APPROXIMATE]->value.text);
  if (accepted & LP_TAKES_EPS)
    return read_eps(operation, given[EPS]);
  if (accepted & LP_TAKES_RANDOM_BITS)
    return read_random_bits(operation, given[BITS]);
  if (accepted & (LP_TAKES_BOUNDS | LP_IMPLIES_MIN_ZERO))
    return read_bounds(operation, given[MIN], given[MAX]);
  return LP_DONE;
}
