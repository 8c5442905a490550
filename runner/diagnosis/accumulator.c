/* Measures an accumulator with three terms: L, s and -L. Whatever the order, in one of their
 * arrangements s meets L before L cancels, and the result is what the accumulator kept of s. */
#include "probe.h"

#include "vector.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Terms and their places: within one block of a matrix unit, across blocks, and across split K. */
static const struct placement {
  int length, places[3];
} placements[] = {{64, {0, 1, 2}}, {64, {0, 31, 63}}, {4096, {0, 2048, 4095}}};
enum {
  PLACEMENT_COUNT = sizeof placements / sizeof *placements,
  ARRANGEMENTS = 3 * PLACEMENT_COUNT
};

typedef struct gauge {
  lp_prober *prober;
  bool is_product;
  const lp_format *result;
  int least,
      greatest; /* exponents of terms whose factors are normal, and that the result can show */
} gauge;

/* Appends the patch that puts `term` at `place`, as factors of about equal size. */
static void add_term(const gauge *on, char *x, char *y, size_t size, int place, double term) {
  const lp_format *format = on->prober->format;
  int half = on->is_product
                 ? (int)lp_min(lp_max(ilogb(term) / 2, lp_format_normal_exponent(format)),
                               ilogb(lp_format_largest(format)))
                 : 0;
  snprintf(x + strlen(x), size - strlen(x), ":with({ {}, %d }, %a)", place, ldexp(term, -half));
  snprintf(y + strlen(y), size - strlen(y), ":with({ %d }, %a)", place, ldexp(1, half));
}

static bool sum(const gauge *on, int arrangement, const double terms[3], double *result) {
  const struct placement *at = &placements[arrangement / 3];
  char x[256] = "", y[256] = "";
  for (int i = 0; i < 3; i++)
    add_term(on, x, y, sizeof x, at->places[(i + arrangement) % 3], terms[i]);
  if (!on->is_product)
    return lp_probe_read(on->prober, result, 1, "lp.input(F, { 16, %d }, 0)%s:sum { axes = 1 }",
                         at->length, x);
  /* y has K innermost, which fp8 libraries require. */
  return lp_probe_read(on->prober, result, 1,
                       "lp.matmul(lp.input(F, { 16, %d }, 0)%s, lp.input(F, { %d, 16 }, 0, { "
                       "strides = { 1, %d } })%s, "
                       "{ dtype = '%s' })",
                       at->length, x, at->length, at->length, y, on->result->name);
}

/* Whether every arrangement gives s back, either whole or as `rounded`. */
static bool keeps(const gauge *on, double large, double small, double rounded) {
  for (int arrangement = 0; arrangement < ARRANGEMENTS; arrangement++) {
    double result;
    if (sum(on, arrangement, (double[]){large, small, -large}, &result) && result != small &&
        result != rounded)
      return false;
  }
  return true;
}

/* The exponent of s for a gap of this many binades, as near 0 as the formats allow. */
static int small_exponent(const gauge *on, int gap) {
  return (int)lp_max(on->least, lp_min(-gap / 2, on->greatest - gap));
}

static bool keeps_bits(const gauge *on, int bits) {
  double small = ldexp(1, small_exponent(on, bits - 1));
  return keeps(on, ldexp(small, bits - 1), small, small) &&
         keeps(on, -ldexp(small, bits - 1), -small, -small);
}

/* Three quarters of the last place must go up, and three eighths down. A wider unit may keep them.
 */
static bool rounds_to_nearest(const gauge *on, int bits) {
  double place = ldexp(4, small_exponent(on, bits + 1)), large = ldexp(place, bits - 1) * 1.5;
  for (int sign = -1; sign <= 1; sign += 2)
    if (!keeps(on, sign * large, sign * 0.75 * place, sign * place) ||
        !keeps(on, sign * large, sign * 0.375 * place, 0))
      return false;
  return true;
}

/* An accumulator of f16's precision may have its range too. */
static bool overflows_as_f16(const gauge *on) {
  for (int arrangement = 0; on->greatest >= 15 && arrangement < ARRANGEMENTS; arrangement++) {
    double result;
    if (sum(on, arrangement, (double[]){0x1p15, 0x1p15, -0x1p15}, &result) && !isfinite(result))
      return true;
  }
  return false;
}

/* Picks the widest result format that the back end offers. */
static bool calibrate(gauge *on) {
  const lp_format *format = on->prober->format;
  const lp_format *choices[] = {format->bits == 64 ? lp_f64 : lp_f32, lp_format_find("bf16"),
                                lp_format_find("f16"), format};
  for (int i = on->is_product && format->bits <= 32 ? 0 : 3; i < 4; i++) {
    on->result = choices[i];
    double result;
    if (i > 0 && i < 3 && format->bits > 8)
      continue;
    if (sum(on, 0, (double[]){1, 1, -1}, &result)) {
      int factors = on->is_product ? 2 : 1;
      on->least = (int)lp_max(factors * lp_format_normal_exponent(format),
                              lp_format_normal_exponent(on->result));
      on->greatest = factors * ilogb(lp_format_largest(format));
      return true;
    }
  }
  return false;
}

bool lp_probe_accumulator(lp_prober *prober) {
  gauge on = {prober, .is_product = strcmp(prober->family, "product") == 0};
  if (!calibrate(&on))
    return false;
  int strict = lp_format_precision(prober->format->bits == 64 ? lp_f64 : lp_f32);
  int visible = (int)lp_min(strict, on.greatest - on.least + 1);
  int bits = visible;
  if (!keeps_bits(&on, visible)) {
    bits = 1;
    for (int lost = visible; lost - bits > 1;) {
      int middle = (bits + lost) / 2;
      *(keeps_bits(&on, middle) ? &bits : &lost) = middle;
    }
  }
  if (bits < 3) {
    lp_probe_note(prober, "its sums are wrong, and no profile covers that");
    return true;
  }

  bool is_measured = bits < visible || bits == strict;
  lp_probe_note(prober, "sums in %s%d bits%s", is_measured ? "" : "at least ", bits,
                bits == strict ? " or more" : "");
  if (bits < visible)
    json_object_set_new(prober->departure, "accumulator_bits", json_integer(bits));
  if (bits < visible && overflows_as_f16(&on)) {
    lp_probe_note(prober, "overflows as f16 does");
    json_object_set_new(prober->departure, "accumulator", json_string("f16"));
  }
  if (!is_measured || on.greatest - on.least < bits + 2)
    return true;
  bool is_nearest = rounds_to_nearest(&on, bits);
  lp_probe_note(prober, is_nearest ? "rounds sums to nearest" : "does not round sums to nearest");
  if (!is_nearest)
    json_object_set_new(prober->departure, "accumulator_rounding", json_string("any"));
  return true;
}
