/* Nested lists for few or varied values, and a filled input with patches for mostly equal ones. */
#include "literal.h"

#include "vector.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { SHORT_LIST = 16, VALUES_A_LINE = 8 };

void lp_write_integers(FILE *out, const int64_t *integers, int count) {
  for (int i = 0; i < count; i++)
    fprintf(out, "%s%" PRId64, i ? ", " : "{ ", integers[i]);
  fputs(count ? " }" : "{}", out);
}

void lp_write_real(FILE *out, double value) {
  char text[32];
  for (int digits = 9; digits <= 17; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, value);
    if (strtod(text, NULL) == value)
      break;
  }
  if (isnan(value))
    fputs("0 / 0", out);
  else if (isinf(value))
    fputs(value < 0 ? "-math.huge" : "math.huge", out);
  else
    fputs(value == 0 && signbit(value) ? "-0.0" : text, out);
}

static bool has_default_layout(const lp_tensor *tensor) {
  return !tensor->offset && lp_tensor_is_contiguous(tensor);
}

void lp_write_layout(FILE *out, const char *before, const lp_tensor *tensor, bool is_needed) {
  if (!is_needed && has_default_layout(tensor))
    return;
  fprintf(out, "%s{ strides = ", before);
  lp_write_integers(out, tensor->strides, tensor->rank);
  fprintf(out, ", offset = %" PRId64 " }", tensor->offset);
}

/* A number cannot say which NaN is meant, nor reach the top half of u64, nor set padding. */
static bool needs_bits(const lp_format *format, uint64_t code) {
  lp_number number = lp_format_decode(format, code);
  return number.class == LP_NAN ||
         (!lp_format_is_float(format) && number.significand > INT64_MAX) ||
         code & ((1ULL << format->padding_bits) - 1);
}

static void write_value(FILE *out, const lp_format *format, uint64_t code) {
  lp_number number = lp_format_decode(format, code);
  if (lp_format_is_float(format))
    lp_write_real(out, lp_format_to_double(format, code));
  else
    fprintf(out, "%s%" PRIu64, number.negative ? "-" : "", number.significand);
}

/* ---- Lists ---- */

static const uint64_t *write_nested(FILE *out, const lp_tensor *tensor, int axis, bool as_bits,
                                    const uint64_t *codes) {
  if (axis == tensor->rank) {
    if (as_bits)
      fprintf(out, "0x%" PRIx64, *codes);
    else
      write_value(out, &tensor->format, *codes);
    return codes + 1;
  }
  bool is_last = axis == tensor->rank - 1, is_long = lp_tensor_count(tensor) > SHORT_LIST;
  for (int64_t i = 0; i < tensor->shape[axis]; i++) {
    bool breaks = is_long && (!is_last || i % VALUES_A_LINE == 0);
    fputs(i == 0 ? "{ " : breaks ? ",\n      " : ", ", out);
    codes = write_nested(out, tensor, axis + 1, as_bits, codes);
  }
  fputs(" }", out);
  return codes;
}

static void write_list(FILE *out, const lp_tensor *tensor, const uint64_t *codes) {
  bool as_bits = false;
  for (int64_t i = lp_tensor_count(tensor) - 1; i >= 0; i--)
    as_bits |= needs_bits(&tensor->format, codes[i]);
  fprintf(out, "lp.%s(\"%s\", ", as_bits ? "bits" : "tensor", tensor->format.name);
  write_nested(out, tensor, 0, as_bits, codes);
  fputc(')', out);
}

/* ---- Patches ---- */

static void write_fill(FILE *out, const lp_format *format, uint64_t code) {
  if (needs_bits(format, code))
    fprintf(out, "lp.every { 0x%" PRIx64 ", 1 }", code >> format->padding_bits);
  else
    write_value(out, format, code);
}

/* The code that most elements have, if any does (Boyer and Moore's vote). */
static uint64_t commonest(const uint64_t *codes, int64_t count) {
  uint64_t leader = 0;
  for (int64_t i = 0, lead = 0; i < count; i++) {
    leader = lead ? leader : codes[i];
    lead += codes[i] == leader ? 1 : -1;
  }
  return leader;
}

/* How many elements from `index` on are equal and in one row. */
static int64_t run_length(const lp_tensor *tensor, const uint64_t *codes, int64_t index) {
  int64_t row = tensor->rank ? tensor->shape[tensor->rank - 1] : 1, length = 1;
  while ((index + length) % row != 0 && codes[index + length] == codes[index])
    length++;
  return length;
}

static void write_patch(FILE *out, const lp_tensor *tensor, int64_t index, int64_t length,
                        uint64_t code) {
  int64_t at[LP_MAX_RANK];
  for (int axis = tensor->rank - 1; axis >= 0; index /= tensor->shape[axis--])
    at[axis] = index % tensor->shape[axis];
  fputs("\n      :with({ ", out);
  for (int axis = 0; axis < tensor->rank; axis++) {
    fputs(axis ? ", " : "", out);
    if (axis == tensor->rank - 1 && length > 1)
      lp_write_integers(out, (int64_t[]){at[axis], at[axis] + length}, 2);
    else
      fprintf(out, "%" PRId64, at[axis]);
  }
  fputs(" }, ", out);
  write_fill(out, &tensor->format, code);
  fputc(')', out);
}

void lp_write_input(FILE *out, const lp_tensor *tensor, const uint64_t *codes) {
  int64_t count = lp_tensor_count(tensor), patches = 0;
  uint64_t base = count ? commonest(codes, count) : lp_format_greatest(&tensor->format);
  for (int64_t i = 0; i < count; i += run_length(tensor, codes, i))
    patches += codes[i] != base;
  /* A list has the default layout, and cannot show the shape of an empty tensor. */
  if (count > 0 && has_default_layout(tensor) &&
      (count <= SHORT_LIST || patches * VALUES_A_LINE > count)) {
    write_list(out, tensor, codes);
    return;
  }
  fprintf(out, "lp.input(\"%s\", ", tensor->format.name);
  lp_write_integers(out, tensor->shape, tensor->rank);
  fputs(", ", out);
  write_fill(out, &tensor->format, base);
  lp_write_layout(out, ", ", tensor, false);
  fputc(')', out);
  for (int64_t i = 0; i < count; i += run_length(tensor, codes, i))
    if (codes[i] != base)
      write_patch(out, tensor, i, run_length(tensor, codes, i), codes[i]);
}
