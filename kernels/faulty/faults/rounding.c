/* Faults that round a value to the wrong neighbour. */
#include "faulty/mechanisms.h"

static double pass_through(const lp_element *element, double value) {
  return lp_real_round(value, element->variant->format, LP_TO_NEAREST_EVEN);
}

static void round_ties_away(lp_task *task) { task->steps[0].rounding = LP_TO_NEAREST_AWAY; }

static void round_to_nearest(lp_task *task) { task->steps[0].rounding = LP_TO_NEAREST_EVEN; }

static bool truncates(const lp_task *task) { return task->steps[0].rounding == LP_TOWARD_ZERO; }

static bool rounds_to_odd(const lp_task *task) { return task->steps[0].rounding == LP_TO_ODD; }

static bool rounds_ties_away(const lp_task *task) {
  return task->steps[0].rounding == LP_TO_NEAREST_AWAY;
}

/* The mask of the sticky bits lacks those in `amount`. */
static double lose_sticky_bits(const lp_element *element, uint64_t code, double value) {
  lp_coding source = lp_describe_coding(&element->task->slots[LP_X].format, 0, false);
  return isnan(value) ? value : lp_code_to_real(&source, code & ~element->variant->amount);
}

/* Rounds as a normal number, and again on the shift into the subnormal range. */
static double round_before_denormalising(const lp_element *element, double value) {
  return lp_real_shorten(value, element->task->steps[0].format.fraction_bits + 1,
                         LP_TO_NEAREST_EVEN);
}

static double round_magnitude_up(const lp_element *element, double value) {
  return copysign(lp_real_round(fabs(value), &element->task->steps[0].format, LP_UPWARD), value);
}

/* The addition itself rounds, so the f32 just below a half becomes 1. */
static double add_half_and_truncate(const lp_element *element, double value) {
  (void)element;
  return truncf((float)value + copysignf(0.5F, (float)value));
}

static double read_as_signed(const lp_element *element, uint64_t code, double value) {
  (void)element, (void)value;
  return (int32_t)code;
}

static double divide_and_floor(double a, double b) { return floor(a / b); }

const lp_variant lp_rounding_faults[] = {
    {"f64-to-bf16-through-f32", "cast", "f64", "bf16", .when = lp_rounds_to_nearest,
     .finish = pass_through, .format = &lp_f32},
    {"f64-to-f16-through-f32", "cast", "f64", "f16", .when = lp_rounds_to_nearest,
     .finish = pass_through, .format = &lp_f32},
    {"i32-to-bf16-through-f32", "cast", "i32", "bf16", .when = lp_rounds_to_nearest,
     .finish = pass_through, .format = &lp_f32},
    {"u64-to-f32-through-f64", "cast", "u64", "f32", .when = lp_rounds_to_nearest,
     .finish = pass_through, .format = &lp_f64},
    {"f32-to-e4m3fn-through-f16", "cast", "f32", "e4m3fn", .when = lp_has_defaults,
     .finish = pass_through, .format = &lp_f16},
    {"f32-to-e5m2-through-f16", "cast", "f32", "e5m2", .when = lp_rounds_to_nearest,
     .finish = pass_through, .format = &lp_f16},
    {"f16-to-e2m3-through-bf16", "cast", "f16", "e2m3", .when = lp_rounds_to_nearest,
     .finish = pass_through, .format = &lp_bf16},
    {"e4m3fn-matmul-to-bf16-through-f16", "matmul", "e4m3fn", "bf16", .finish = pass_through,
     .format = &lp_f16},
    {"f32-to-f16-subnormals-round-twice", "cast", "f32", "f16", .when = lp_rounds_to_nearest,
     .finish = round_before_denormalising},

    {"f32-to-f16-truncates", "cast", "f32", "f16", .when = lp_rounds_to_nearest,
     .edit = lp_truncate},
    {"f32-to-bf16-truncates", "cast", "f32", "bf16", .when = lp_rounds_to_nearest,
     .edit = lp_truncate},
    {"bf16-add-truncates", "add", "bf16", .edit = lp_truncate},
    {"bf16-matmul-result-truncates", "matmul", "bf16", "bf16", .edit = lp_truncate},

    {"f32-to-e2m1-ties-away", "cast", "f32", "e2m1", .when = lp_rounds_to_nearest,
     .edit = round_ties_away},
    {"f32-to-tf32-ties-away", "cast", "f32", "tf32", .when = lp_rounds_to_nearest,
     .edit = round_ties_away},
    {"i16-to-f16-ties-away", "cast", "i16", "f16", .when = lp_rounds_to_nearest,
     .edit = round_ties_away},
    {"f16-mul-ties-away", "mul", "f16", .edit = round_ties_away},

    {"f32-to-e3m4-loses-low-byte", "cast", "f32", "e3m4", .load = lose_sticky_bits, .amount = 0xff},
    {"f64-to-f16-loses-one-sticky-bit", "cast", "f64", "f16", .when = lp_rounds_to_nearest,
     .load = lose_sticky_bits, .amount = INT64_C(1) << 31},
    {"bf16-to-e5m2-up-rounds-outward", "cast", "bf16", "e5m2", .when = lp_rounds_up,
     .finish = round_magnitude_up},
    {"e5m2-to-e3m2-odd-truncates", "cast", "e5m2", "e3m2", .when = rounds_to_odd,
     .edit = lp_truncate},

    {"f16-to-i8-rounds-to-nearest", "cast", "f16", "i8", .when = truncates,
     .edit = round_to_nearest},
    {"f32-to-i32-adds-a-half", "cast", "f32", "i32", .when = rounds_ties_away,
     .finish = add_half_and_truncate},
    {"u32-to-f32-reads-a-sign", "cast", "u32", "f32", .load = read_as_signed},
    {"f32-div-by-reciprocal", "div", "f32", .divide = lp_divide_by_reciprocal},
    {"i16-div-floors", "div", "i16", .divide = divide_and_floor},
    {0},
};
