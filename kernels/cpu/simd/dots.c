/* One table of dots.h. CMake compiles this file for each instruction set. */
#include "arrange.h"
#include "lines.h"
#include "panels.h"

INLINE void shorten_integers(char *lanes, int64_t count, float multiplier, int bytes) {
  for (int64_t i = 0; i < count; i += LANES) {
    words value = load(lanes, i);
    if (multiplier != 0)
      value = (words)((reals)value * multiplier + INTEGER_ANCHOR);
    narrow(lanes + i * bytes, value, bytes);
  }
}

static void shorten(lp_factor_kind kind, void *lanes, int64_t count, float multiplier) {
  if (kind == LP_FACTORS_I8)
    shorten_integers(lanes, count, multiplier, 1);
  else if (kind == LP_FACTORS_I16)
    shorten_integers(lanes, count, multiplier, 2);
  else
    for (int64_t i = 0; i < count; i += LANES) {
      words value = load(lanes, i);
      narrow((char *)lanes + 2 * i, value >> 16 | lesser(value & 0xffff, splat(1)), 2);
    }
}

static void multiply(const lp_panel_product *product) {
  if (product->kind == LP_FACTORS_I8)
    multiply_panels(product, LP_FACTORS_I8, PANEL_VECTORS);
  else if (product->kind == LP_FACTORS_I16)
    multiply_panels(product, LP_FACTORS_I16, PANEL_VECTORS);
#ifdef LP_DOTS_BF16
  else
    multiply_panels(product, LP_FACTORS_BF16, PANEL_VECTORS);
#endif
}

static void settle(void *sums, const void *excess, int64_t rows, int64_t pitch, float unit) {
  for (word *row = sums; rows > 0; rows--, row += pitch)
    for (int64_t i = 0; i < pitch; i += LANES) {
      words sum = excess ? load(row, i) - load(excess, i) : load(row, i);
      store(row, i,
            unit != 0 ? (words)(__builtin_convertvector((signed_words)sum, reals) * unit) : sum);
    }
}

const lp_dots LP_DOTS = {
    .takes_unsigned_x = UNSIGNED_DOTS,
    .shorten = shorten,
    .arrange = arrange,
    .multiply = multiply,
    .multiply_lines = multiply_lines,
    .settle = settle,
};
