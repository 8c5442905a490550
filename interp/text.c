/* Writes shapes, codes and allowed sets. */
#include "text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 2, 3))) static void append(lp_text *to, const char *format, ...) {
  size_t length = strlen(to->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(to->text + length, sizeof to->text - length, format, arguments);
  va_end(arguments);
}

lp_text lp_shape_text(const lp_tensor *tensor) {
  lp_text shape = {""};
  for (int axis = 0; axis < tensor->rank; axis++)
    append(&shape, "%s%" PRId64, axis ? "x" : "", tensor->shape[axis]);
  return tensor->rank ? shape : (lp_text){"scalar"};
}

lp_text lp_index_text(const lp_tensor *tensor, int64_t index) {
  int64_t along[LP_MAX_RANK];
  for (int axis = tensor->rank - 1; axis >= 0; axis--) {
    along[axis] = index % tensor->shape[axis];
    index /= tensor->shape[axis];
  }
  lp_text text = {"["};
  for (int axis = 0; axis < tensor->rank; axis++)
    append(&text, "%s%" PRId64, axis ? ", " : "", along[axis]);
  append(&text, "]");
  return text;
}

lp_text lp_value_text(const lp_format *format, uint64_t code) {
  lp_text text = {""};
  lp_number number = lp_format_decode(format, code);
  if (!lp_format_is_float(format))
    append(&text, "%s%" PRIu64, number.negative ? "-" : "", number.significand);
  else /* enough digits to tell any two values apart */
    append(&text, "%.*g", format->bits == 64 ? 17 : 9, lp_format_to_double(format, code));
  return text;
}

lp_text lp_bits_text(const lp_format *format, uint64_t code) {
  lp_text text = {""};
  append(&text, "0x%0*" PRIx64, (format->bits + 3) / 4, code);
  return text;
}

lp_text lp_code_text(const lp_format *format, uint64_t code) {
  lp_text text = lp_value_text(format, code);
  append(&text, " (%s)", lp_bits_text(format, code).text);
  return text;
}

lp_text lp_allowed_text(const lp_allowed *allowed) {
  const lp_format *format = allowed->format;
  if (allowed->is_undetermined)
    return (lp_text){"anything"};
  lp_text text = {""};
  for (int i = 0; i < allowed->range_count; i++) {
    struct lp_range range = allowed->ranges[i];
    append(&text, "%s%s", i ? " or " : "",
           lp_code_text(format, lp_format_from_ordinal(format, range.low)).text);
    if (range.high != range.low)
      append(&text, " to %s",
             lp_code_text(format, lp_format_from_ordinal(format, range.high)).text);
  }
  if (allowed->has_nan)
    append(&text, "%sany NaN", allowed->range_count ? " or " : "");
  return text;
}
