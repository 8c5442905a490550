/* Rounds every product of a patch. include_narrowed in plain/terms.c is the definition. */
#include "narrowing.h"

#include "ranges.h"

/* Products must be exact in f64, and so must the sums of each plane wherever rule 1 holds. A
 * rounded product is still a multiple of q, but one that stops at the largest value need not be. */
bool lp_narrowing_suits(const lp_plan *plan) {
  const lp_format *x = &plan->factors[0].tensor->format, *y = &plan->factors[1].tensor->format;
  const lp_format *narrow = lp_plan_narrow_format(plan);
  if (x->bits > 32 || y->bits > 32 || narrow->bits > 32 || !narrow->has_zero ||
      plan->arithmetic.precision > 24)
    return false;
  return lp_format_has_nan(narrow) ||
         lp_format_largest(x) * lp_format_largest(y) * (double)plan->term_count <
             0x1p50 * lp_format_least_step(narrow);
}

typedef struct narrowing {
  double least_normal, flush_limit;
  double ceiling;  /* at which a format without NaN stops */
  double largest;  /* above which the others overflow */
  uint64_t offset; /* from a binade to the power of two whose last place is the format's step */
} narrowing;

LP_INLINE double narrow(const narrowing *how, double magnitude) {
  const double binade = lp_from_bits(lp_to_bits(magnitude) & lp_to_bits(INFINITY));
  const double power =
      lp_from_bits(lp_to_bits(lp_unsigned_max(binade, how->least_normal)) + how->offset);
  const double rounded = (magnitude + power) - power;
  return how->ceiling < rounded ? how->ceiling : rounded;
}

/* One row times one strip of columns. */
LP_INLINE void multiply_row(const narrowing *how, const lp_strips *of, int row, int column,
                            bool is_moved, lp_patch *restrict patches) {
  _Alignas(64) double sums[LP_PLANES][LP_STRIP] = {0}, top[LP_STRIP] = {0};
  const int depth = of->depth;
  for (int term = 0; term < depth; term++) {
    const int x = term * LP_STRIP + row, y = column * depth + term * LP_STRIP;
#pragma omp simd
    for (int i = 0; i < LP_STRIP; i++) {
      const double product = of[LP_SIGNED_GREATEST].rows[x] * of[LP_SIGNED_GREATEST].columns[y + i];
      double greatest = fabs(product), rounded = narrow(how, greatest);
      double least = is_moved ? of[LP_LEAST].rows[x] * of[LP_LEAST].columns[y + i] : greatest;
      double weight = is_moved ? of[LP_WEIGHTS].rows[x] * of[LP_WEIGHTS].columns[y + i] : greatest;
      const double rounded_least = is_moved ? narrow(how, least) : rounded;
      least = least < how->flush_limit ? 0 : lp_unsigned_min(rounded_least, least);
      greatest = rounded > greatest ? rounded : greatest;
      weight = rounded > weight ? rounded : weight;
      top[i] = rounded > top[i] ? rounded : top[i];
      sums[LP_WEIGHTS][i] += weight;
      sums[LP_SIGNED_WEIGHTS][i] += copysign(weight, product);
      sums[LP_GREATEST][i] += greatest;
      sums[LP_SIGNED_GREATEST][i] += copysign(greatest, product);
      sums[LP_LEAST][i] += least;
      sums[LP_SIGNED_LEAST][i] += copysign(least, product);
    }
  }
  for (int i = 0; i < LP_STRIP; i++)
    sums[LP_GREATEST][i] += top[i] > how->largest ? NAN : 0;
  for (int plane = LP_WEIGHTS; plane < LP_PLANES; plane++)
    for (int i = 0; i < LP_STRIP; i++)
      patches[plane].at[row][column + i] = sums[plane][i];
}

LP_CLONES void lp_narrowing_multiply(const lp_plan *plan, const lp_strips strips[LP_PLANES],
                                     bool is_moved, lp_patch patches[LP_PLANES]) {
  const lp_format *format = lp_plan_narrow_format(plan);
  const narrowing how = {lp_format_least_normal(format),
                         lp_flush_limit(format, lp_plan_declares(plan, LP_FLUSH_SUBNORMALS)),
                         lp_format_has_nan(format) ? INFINITY : lp_format_largest(format),
                         lp_format_largest(format), (uint64_t)(52 - format->fraction_bits) << 52};
  for (int column = 0; column < strips->width; column += LP_STRIP)
    for (int row = 0; row < LP_STRIP; row++)
      if (is_moved) /* as a constant, so that the loop vectorises */
        multiply_row(&how, strips, row, column, true, patches);
      else
        multiply_row(&how, strips, row, column, false, patches);
}
