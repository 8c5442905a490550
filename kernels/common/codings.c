/* Describes a format to codes.h, and tells which formats that can serve. */
#include "codings.h"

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

double lp_code_to_real(const lp_coding *coding, uint64_t code) {
  if (coding->kind == LP_FLOAT)
    return lp_decode_real(coding, code);
  lp_number integer = lp_decode_integer(coding, code);
  return integer.negative ? -(double)integer.significand : (double)integer.significand;
}

void lp_store_any_code(uint8_t *data, int bits, int64_t position, uint64_t code) {
  if (bits >= 8) {
    lp_store_code(data, bits, position, code);
    return;
  }
  for (int64_t bit = position * bits; bit < (position + 1) * bits; bit++, code >>= 1)
    data[bit >> 3] = (data[bit >> 3] & ~(1U << (bit & 7))) | (code & 1) << (bit & 7);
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
