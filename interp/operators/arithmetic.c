/* add, sub, mul, div and neg.
 *
 * The float fast paths compute in f64. For f64 itself that is the answer. For a format of at most
 * 25 bits, rounding first to 53 changes no nearest-even result of these operations (Figueroa). */
#include "operators.h"

#include "fast/tile.h"

#include <inttypes.h>

typedef __int128 int128;

static lp_validity binary_loops(const lp_signature *call, lp_loops *loops, char *reason) {
  const lp_attribute *given = lp_signature_attribute(call, "align");
  int x_rank = call->operands[LP_X]->rank, y_rank = call->operands[LP_Y]->rank;
  int rank = (int)lp_max(x_rank, y_rank), slack = rank - (int)lp_min(x_rank, y_rank);
  int64_t align = given ? given->value.integers[0] : -1;
  int start = align >= 0 && align <= slack ? (int)align : slack;

  lp_loops_start(loops, rank);
  lp_loops_broadcast(loops, call, LP_X, x_rank, x_rank < rank ? start : 0);
  bool fits = lp_loops_broadcast(loops, call, LP_Y, y_rank, y_rank < rank ? start : 0);
  if (align < -1 || align > slack) {
    snprintf(reason, LP_REASON_SIZE, "align is %" PRId64 ", not from -1 to %d", align, slack);
    return LP_BAD_ATTRIBUTE;
  }
  return fits ? LP_VALID : lp_loops_mismatch(call, "do not broadcast", reason);
}

/* ---- Plain definitions ---- */

static int add_exact(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants) {
  (void)constants;
  lp_exact_make_odd(values[0], mpfr_add(values[0], factors[0], factors[1], MPFR_RNDZ));
  return 1;
}

static int sub_exact(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants) {
  (void)constants;
  lp_exact_make_odd(values[0], mpfr_sub(values[0], factors[0], factors[1], MPFR_RNDZ));
  return 1;
}

static int mul_exact(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants) {
  (void)constants;
  lp_exact_make_odd(values[0], mpfr_mul(values[0], factors[0], factors[1], MPFR_RNDZ));
  return 1;
}

static int div_exact(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants) {
  lp_exact_make_odd(values[0], mpfr_div(values[0], factors[0], factors[1], MPFR_RNDZ));
  if (lp_format_is_float(constants->format))
    return 1;
  mpfr_trunc(values[0], values[0]);
  /* Only the least value over -1 gives a quotient above the greatest. */
  return !mpfr_zero_p(factors[1]) &&
         mpfr_cmp_ui(values[0], lp_format_greatest(constants->format)) <= 0;
}

static int neg_exact(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants) {
  (void)constants;
  mpfr_neg(values[0], factors[0], MPFR_RNDZ);
  return 1;
}

/* ---- Fast paths ---- */

LP_INLINE void apply_to_floats(char operation, double (*factors)[LP_TILE], int count) {
  double *x = factors[0];
  const double *y = factors[operation != '~'];
  for (int i = 0; i < count; i++)
    switch (operation) {
    case '+': x[i] += y[i]; break;
    case '-': x[i] -= y[i]; break;
    case '*': x[i] *= y[i]; break;
    case '/': x[i] /= y[i]; break;
    default: x[i] = -x[i];
    }
}

LP_INLINE uint64_t wrapped(char operation, uint64_t x, uint64_t y) {
  return operation == '+' ? x + y : operation == '-' ? x - y : operation == '*' ? x * y : -x;
}

LP_INLINE int128 unbounded(char operation, int128 x, int128 y) {
  int128 product;
  switch (operation) {
  case '+': return x + y;
  case '-': return x - y;
  case '*': return __builtin_mul_overflow(x, y, &product) ? UINT64_MAX : product;
  case '/': return y ? x / y : 0;
  default: return -x;
  }
}

LP_INLINE void apply_to_integers(char operation, uint64_t (*factors)[LP_TILE], uint64_t *marks,
                                 int count, const lp_constants *constants) {
  uint64_t *x = factors[0];
  const uint64_t *y = factors[operation != '~'];
  if (operation != '/' && !constants->rounding.saturate) {
    for (int i = 0; i < count; i++)
      x[i] = wrapped(operation, x[i], y[i]);
    return;
  }
  const bool is_signed = constants->format->has_sign;
  const int128 greatest = lp_format_greatest(constants->format);
  const int128 least = -(int128)lp_format_least(constants->format);
  for (int i = 0; i < count; i++) {
    int128 value = is_signed ? unbounded(operation, (int64_t)x[i], (int64_t)y[i])
                             : unbounded(operation, x[i], y[i]);
    bool undetermined = operation == '/' && (y[i] == 0 || value > greatest);
    marks[i] |= undetermined ? LP_MARK_UNDETERMINED : 0;
    x[i] = undetermined ? 0
                        : (uint64_t)(value < least      ? least
                                     : value > greatest ? greatest
                                                        : value);
  }
}

#define POINTWISE(name, operation)                                                                 \
  LP_CLONES static void name##_floats(double(*factors)[LP_TILE], uint64_t *marks, int count,       \
                                      const lp_constants *constants) {                             \
    (void)marks, (void)constants;                                                                  \
    apply_to_floats(operation, factors, count);                                                    \
  }                                                                                                \
  LP_CLONES static void name##_integers(uint64_t(*factors)[LP_TILE], uint64_t *marks, int count,   \
                                        const lp_constants *constants) {                           \
    apply_to_integers(operation, factors, marks, count, constants);                                \
  }                                                                                                \
  static const lp_pointwise name##_pointwise = {name##_exact, name##_floats, name##_integers,      \
                                                .divides = (operation) == '/'}

POINTWISE(add, '+');
POINTWISE(sub, '-');
POINTWISE(mul, '*');
POINTWISE(div, '/');
POINTWISE(neg, '~');

/* ---- The operators ---- */

static const lp_parameter binary_parameters[] = {
    {.name = "align", .type = LP_PARAMETER_INTEGER},
    {.name = "saturate", .type = LP_PARAMETER_FLAG},
    {0},
};

#define BINARY(operator_name)                                                                      \
  .name = #operator_name, .family = "elementwise", .operand_count = 2,                             \
  .parameters = binary_parameters, .kinds = LP_NUMBERS, .loops = binary_loops,                     \
  .value = {2, {LP_X, LP_Y}, .pointwise = &operator_name##_pointwise}

const lp_operator lp_add = {
    BINARY(add),
    .gradients = {{1, {LP_G}, .is_negated = false}, {1, {LP_G}, .is_negated = false}},
};

const lp_operator lp_sub = {
    BINARY(sub),
    .gradients = {{1, {LP_G}, .is_negated = false}, {1, {LP_G}, .is_negated = true}},
};

const lp_operator lp_mul = {
    BINARY(mul),
    .gradients = {{2, {LP_G, LP_Y}, .is_negated = false}, {2, {LP_G, LP_X}, .is_negated = false}},
};

const lp_operator lp_div = {
    BINARY(div),
    .gradients = {{2, {LP_G, LP_Y}, .denominator_power = 1},
                  {3, {LP_G, LP_X, LP_Y}, .is_negated = true, .denominator_power = 2}},
};

const lp_operator lp_neg = {
    .name = "neg",
    .family = "elementwise",
    .operand_count = 1,
    .parameters = (const lp_parameter[]){{.name = "saturate", .type = LP_PARAMETER_FLAG}, {0}},
    .kinds = LP_NUMBERS,
    .loops = lp_loops_unary,
    .value = {1, {LP_X}, .pointwise = &neg_pointwise},
    .gradients = {{1, {LP_G}, .is_negated = true}},
};
