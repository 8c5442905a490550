/* Descriptors of the common formats, and which formats and programs codes.h and hardware take. */
#include "codings.h"

// clang-format off
/*                            name     kind   bits, exponent, fraction, padding    sign, zero, bias */
const lp_format lp_f64    = {"f64",    LP_FLOAT, 64, 11, 52,  0, LP_SPECIALS_IEEE, 1, 1, 1023, 0};
const lp_format lp_f32    = {"f32",    LP_FLOAT, 32,  8, 23,  0, LP_SPECIALS_IEEE, 1, 1,  127, 0};
const lp_format lp_tf32   = {"tf32",   LP_FLOAT, 32,  8, 10, 13, LP_SPECIALS_IEEE, 1, 1,  127, 0};
const lp_format lp_bf16   = {"bf16",   LP_FLOAT, 16,  8,  7,  0, LP_SPECIALS_IEEE, 1, 1,  127, 0};
const lp_format lp_f16    = {"f16",    LP_FLOAT, 16,  5, 10,  0, LP_SPECIALS_IEEE, 1, 1,   15, 0};
const lp_format lp_e5m2   = {"e5m2",   LP_FLOAT,  8,  5,  2,  0, LP_SPECIALS_IEEE, 1, 1,   15, 0};
const lp_format lp_e4m3fn = {"e4m3fn", LP_FLOAT,  8,  4,  3,  0, LP_SPECIALS_FN,   1, 1,    7, 0};
const lp_format lp_e8m0   = {"e8m0",   LP_FLOAT,  8,  8,  0,  0, LP_SPECIALS_FN,   0, 0,  127, 0};
// clang-format on
const lp_format lp_i64 = {.name = "i64", .kind = LP_SIGNED, .bits = 64};
const lp_format lp_i32 = {.name = "i32", .kind = LP_SIGNED, .bits = 32};
const lp_format lp_i8 = {.name = "i8", .kind = LP_SIGNED, .bits = 8};

lp_coding lp_describe_coding(const lp_format *format, lp_rounding_mode rounding, bool saturate) {
  bool real = format->kind == LP_FLOAT;
  return (lp_coding){
      .largest = real ? lp_format_largest_code(format) : lp_format_largest_integer(format),
      .bias = (int16_t)format->bias,
      .kind = format->kind,
      .bits = format->bits,
      .magnitude_bits = format->exponent_bits + format->fraction_bits,
      .fraction_bits = format->fraction_bits,
      .padding_bits = format->padding_bits,
      .specials = format->specials,
      .has_sign = format->has_sign,
      .has_zero = format->has_zero,
      .rounding = rounding,
      .saturate = saturate,
  };
}

void lp_store_any_code(uint8_t *data, int bits, int64_t position, uint64_t code) {
  if (bits >= 8) {
    lp_store_code(data, bits, position, code);
    return;
  }
  for (int64_t bit = position * bits; bit < (position + 1) * bits; bit++, code >>= 1)
    data[bit >> 3] = (data[bit >> 3] & ~(1U << (bit & 7))) | (code & 1) << (bit & 7);
}

static int least_step(const lp_format *format) {
  return format->has_zero - format->bias - format->fraction_bits;
}

bool lp_format_holds(const lp_format *wide, const lp_format *narrow) {
  return narrow->kind == LP_FLOAT && narrow->fraction_bits <= wide->fraction_bits &&
         least_step(narrow) >= least_step(wide) &&
         lp_format_largest_real(narrow) <= lp_format_largest_real(wide);
}

bool lp_format_is_fp8(const lp_format *format) {
  return lp_formats_match(format, &lp_e4m3fn) || lp_formats_match(format, &lp_e5m2);
}

bool lp_program_only_multiplies(const lp_program *program) {
  for (const lp_node *node = program->nodes; node < program->nodes + program->node_count; node++)
    if (strcmp(node->op, "matmul") != 0 && strcmp(node->op, "bmm") != 0 &&
        strcmp(node->op, "gemm") != 0 && strcmp(node->op, "scaled_matmul") != 0)
      return false;
  return true;
}

/* Arithmetic in f64, rounded again, is right for formats no wider than f32. */
static bool is_served(const lp_format *format) {
  if (format->bits > 8 && format->bits != 16 && format->bits != 32 && format->bits != 64)
    return false;
  return format->kind != LP_FLOAT || lp_formats_match(format, &lp_f64) ||
         (format->bits <= 32 && lp_format_holds(&lp_f32, format));
}

lp_status lp_check_formats(const lp_program *program, char *message) {
  for (int i = 0; i < program->tensor_count; i++)
    if (!is_served(&program->tensors[i].format))
      return lp_status_explain(LP_UNSUPPORTED, message, "no kernel reads the format %s",
                               program->tensors[i].format.name);
  return LP_DONE;
}
