/* Turns the totals of whole rows into what the next pass must know of them. */
#include "functions.h"

enum { POWER_BIAS = 127, POWER_NAN = 255 }; /* of e8m0 */

INLINE words binade_of(words bits) { return (words)((signed_words)bits >> FRACTION_BITS); }

/* amax / largest passes a power of two just where amax has the greater significand. */
INLINE words power_code(reals amax, real largest, bool rounds_up) {
  const word fraction = ((word)1 << FRACTION_BITS) - 1;
  words bits = normalized(amax), limit = (words)constant(largest);
  words code = binade_of(bits) - binade_of(limit) + POWER_BIAS;
  if (rounds_up)
    code -= (words)exceeds(bits & fraction, limit & fraction);
  code = if_exceeds((words)amax, splat(0), greater(code, splat(0)), splat(0));
  code = if_exceeds(splat(INFINITE), (words)amax, lesser(code, splat(POWER_NAN - 1)),
                    splat(POWER_NAN - 1));
  return if_exceeds((words)amax, splat(INFINITE), splat(POWER_NAN), code);
}

static void conclude(const lp_conclusion *conclusion, lp_row_facts *facts,
                     const lp_row_array *totals_of_rows, int64_t rows) {
  const lp_conclusion_kind kind = conclusion->kind;
  const real length = (real)conclusion->length, eps = (real)conclusion->eps;
  const real largest = (real)conclusion->largest, tensor_scale = (real)conclusion->tensor_scale;
  for (int64_t i = 0; i < rows; i += LANES) {
    reals t0 = (reals)load(&totals_of_rows[0], i), t1 = (reals)load(&totals_of_rows[1], i), value;
    switch (kind) {
    case LP_CONCLUDE_MEAN: store(&facts->centre, i, (words)(t0 / length)); break;
    case LP_CONCLUDE_SHARES:
      store(&facts->factor, i, (words)(1 / t0));
      store(&facts->offset, i, (words)(t1 / t0));
      break;
    case LP_CONCLUDE_LOGARITHM: store(&facts->offset, i, (words)log_of(t0)); break;
    case LP_CONCLUDE_DEVIATION:
      value = 1 / square_root(t0 / length + eps);
      store(&facts->factor, i, (words)value);
      store(&facts->offset, i, (words)(t1 / length));
      store(&facts->slope, i, (words)((reals)load(&totals_of_rows[2], i) * value / length));
      break;
    case LP_CONCLUDE_POWER_FLOOR:
    case LP_CONCLUDE_POWER_CEIL:
      store(&facts->offset, i, power_code(t0, largest, kind == LP_CONCLUDE_POWER_CEIL));
      value = (reals)(load(&facts->offset, i) + (words)constant(INTEGER_ANCHOR));
      store(&facts->factor, i,
            (words)unless_nan(t0, two_to((INTEGER_ANCHOR + POWER_BIAS) - value)));
      break;
    case LP_CONCLUDE_QUOTIENT:
      store(&facts->offset, i, (words)(t0 / largest / tensor_scale));
      break;
    case LP_CONCLUDE_DIVISOR:
      value = (reals)load(&facts->offset, i);
      store(&facts->factor, i, choose(value == 0, splat(INFINITE), (words)(value * tensor_scale)));
      break;
    }
  }
}
