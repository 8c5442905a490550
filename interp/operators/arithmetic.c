/* add, sub, mul, div, fma, neg, abs and sqrt.
 *
 * The float fast paths compute in f64. For f64 itself that is the answer. For a format of at most
 * 25 bits, rounding first to 53 changes no nearest-even result of these operations (Figueroa),
 * fma aside, which rounds to odd instead. */
#include "operators.h"

#include "fast/tile.h"

#include <math.h>

typedef __int128 int128;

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

static int abs_exact(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants) {
  (void)constants;
  mpfr_abs(values[0], factors[0], MPFR_RNDZ);
  return 1;
}

static int sqrt_exact(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants) {
  (void)constants;
  lp_exact_make_odd(values[0], mpfr_sqrt(values[0], factors[0], MPFR_RNDZ));
  return 1;
}

static int fma_exact(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants) {
  (void)constants;
  lp_exact_make_odd(values[0], mpfr_fma(values[0], factors[0], factors[1], factors[2], MPFR_RNDZ));
  return 1;
}

/* ---- Fast paths ---- */

enum { NEG = '~', ABS = '|', SQRT = 'r', FMA = 'f' };

LP_INLINE void apply_to_floats(char operation, double (*factors)[LP_TILE], int count,
                               const lp_constants *constants) {
  double *x = factors[0];
  const double *y = factors[1], *z = factors[2];
  if (operation == FMA && constants->format->bits == 64) {
    for (int i = 0; i < count; i++)
      x[i] = fma(x[i], y[i], z[i]);
    return;
  }
  for (int i = 0; i < count; i++)
    switch (operation) {
    case '+': x[i] += y[i]; break;
    case '-': x[i] -= y[i]; break;
    case '*': x[i] *= y[i]; break;
    case '/': x[i] /= y[i]; break;
    case FMA: x[i] = lp_add_to_odd(x[i] * y[i], z[i], UINT64_MAX); break;
    case ABS: x[i] = fabs(x[i]); break;
    case SQRT: x[i] = sqrt(x[i]); break;
    default: x[i] = -x[i];
    }
}

LP_INLINE void apply_to_singles(char operation, float (*factors)[LP_TILE], int count) {
  float *x = factors[0];
  const float *y = factors[1];
  for (int i = 0; i < count; i++)
    switch (operation) {
    case '+': x[i] += y[i]; break;
    case '-': x[i] -= y[i]; break;
    case '*': x[i] *= y[i]; break;
    case '/': x[i] /= y[i]; break;
    case ABS: x[i] = fabsf(x[i]); break;
    case SQRT: x[i] = sqrtf(x[i]); break;
    default: x[i] = -x[i];
    }
}

/* `sign` is the top bit if the format is signed. */
LP_INLINE uint64_t wrapped(char operation, uint64_t x, uint64_t y, uint64_t z, uint64_t sign) {
  switch (operation) {
  case '+': return x + y;
  case '-': return x - y;
  case '*': return x * y;
  case FMA: return x * y + z;
  case ABS: return x & sign ? -x : x;
  default: return -x;
  }
}

/* Magnitudes fit one word, which the processor divides itself. */
LP_INLINE int128 quotient(int128 x, int128 y) {
  const uint64_t x_sign = x >> 64, y_sign = y >> 64;
  const int128 sign = (int64_t)(x_sign ^ y_sign);
  return (((((uint64_t)x ^ x_sign) - x_sign) / (((uint64_t)y ^ y_sign) - y_sign)) ^ sign) - sign;
}

LP_INLINE int128 unbounded(char operation, int128 x, int128 y, int128 z) {
  int128 product;
  switch (operation) {
  case '+': return x + y;
  case '-': return x - y;
  case '*': return __builtin_mul_overflow(x, y, &product) ? UINT64_MAX : product;
  case '/': return y ? quotient(x, y) : 0;
  case FMA:
    return __builtin_mul_overflow(x, y, &product) || __builtin_add_overflow(product, z, &product)
               ? UINT64_MAX
               : product;
  case ABS: return x < 0 ? -x : x;
  default: return -x;
  }
}

/* No result of these wraps at 64 bits. A quotient that is not whole lies
 * 2^-32 of its size or more from one that is, so f64's truncates as it does. */
LP_INLINE void apply_to_short_integers(char operation, uint64_t *x, const uint64_t *y,
                                       const uint64_t *z, uint64_t *restrict marks, int count,
                                       const lp_format *format) {
  const int64_t greatest = (int64_t)lp_format_greatest(format);
  const int64_t least = -(int64_t)lp_format_least(format);
  for (int i = 0; i < count; i++) {
    int64_t value = (int64_t)wrapped(operation, x[i], y[i], z[i], 1ULL << 63);
    bool undetermined = false;
    if (operation == '/') {
      value = (int64_t)((double)(int64_t)x[i] / (double)(int64_t)(y[i] | (y[i] == 0)));
      undetermined = (y[i] == 0) | (value > greatest);
      marks[i] |= undetermined ? LP_MARK_UNDETERMINED : 0;
    }
    x[i] = undetermined ? 0 : (uint64_t)lp_min(lp_max(value, least), greatest);
  }
}

LP_INLINE void apply_to_integers(char operation, uint64_t (*factors)[LP_TILE], uint64_t *marks,
                                 int count, const lp_constants *constants) {
  uint64_t *x = factors[0];
  const uint64_t *y = factors[operation != NEG && operation != ABS];
  const uint64_t *z = operation == FMA ? factors[2] : y;
  const bool is_signed = constants->format->has_sign;
  if (operation != '/' && !constants->rounding.saturate) {
    for (int i = 0; i < count; i++)
      x[i] = wrapped(operation, x[i], y[i], z[i], (uint64_t)is_signed << 63);
    return;
  }
  if (constants->format->bits <= (operation == '/' ? 32 : 16)) {
    apply_to_short_integers(operation, x, y, z, marks, count, constants->format);
    return;
  }
  const int128 greatest = lp_format_greatest(constants->format);
  const int128 least = -(int128)lp_format_least(constants->format);
  for (int i = 0; i < count; i++) {
    int128 value = is_signed ? unbounded(operation, (int64_t)x[i], (int64_t)y[i], (int64_t)z[i])
                             : unbounded(operation, x[i], y[i], z[i]);
    bool undetermined = operation == '/' && (y[i] == 0 || value > greatest);
    marks[i] |= undetermined ? LP_MARK_UNDETERMINED : 0;
    x[i] = undetermined ? 0
                        : (uint64_t)(value < least      ? least
                                     : value > greatest ? greatest
                                                        : value);
  }
}

#define FLOATS(name, operation)                                                                    \
  LP_CLONES static void name##_floats(double(*factors)[LP_TILE], uint64_t *marks, int count,       \
                                      const lp_constants *constants) {                             \
    (void)marks;                                                                                   \
    apply_to_floats(operation, factors, count, constants);                                         \
  }                                                                                                \
  LP_CLONES static void name##_singles(float(*factors)[LP_TILE], int count) {                      \
    apply_to_singles(operation, factors, count);                                                   \
  }

#define POINTWISE(name, operation)                                                                 \
  FLOATS(name, operation)                                                                          \
  LP_CLONES static void name##_integers(uint64_t(*factors)[LP_TILE], uint64_t *marks, int count,   \
                                        const lp_constants *constants) {                           \
    apply_to_integers(operation, factors, marks, count, constants);                                \
  }                                                                                                \
  static const lp_pointwise name##_pointwise = {name##_exact,                                      \
                                                name##_floats,                                     \
                                                name##_integers,                                   \
                                                (operation) == FMA ? NULL : name##_singles,        \
                                                .has_turn = (operation) == ABS,                    \
                                                .divides = (operation) == '/'}

POINTWISE(add, '+');
POINTWISE(sub, '-');
POINTWISE(mul, '*');
POINTWISE(div, '/');
POINTWISE(fma, FMA);
POINTWISE(neg, NEG);
POINTWISE(abs, ABS);

FLOATS(sqrt, SQRT)
static const lp_pointwise sqrt_pointwise = {sqrt_exact, sqrt_floats, NULL, sqrt_singles,
                                            .has_turn = true};

/* ---- The operators ---- */

static const lp_parameter binary_parameters[] = {
    {.name = "align", .type = LP_PARAMETER_INTEGER},
    {.name = "saturate", .type = LP_PARAMETER_FLAG},
    {0},
};

#define BINARY(operator_name)                                                                      \
  .name = #operator_name, .family = "elementwise", .operand_count = 2,                             \
  .parameters = binary_parameters, .kinds = LP_NUMBERS, .loops = lp_loops_binary,                  \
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

#define UNALIGNED(operator_name, count, its_kinds)                                                 \
  .name = #operator_name, .family = "elementwise", .operand_count = (count),                       \
  .parameters = (const lp_parameter[]){{.name = "saturate", .type = LP_PARAMETER_FLAG}, {0}},      \
  .kinds = (its_kinds), .loops = lp_loops_elementwise,                                             \
  .value = {count, {LP_X, LP_Y, LP_Z}, .pointwise = &operator_name##_pointwise}

const lp_operator lp_neg = {UNALIGNED(neg, 1, LP_NUMBERS),
                            .gradients = {{1, {LP_G}, .is_negated = true}}};
const lp_operator lp_abs = {UNALIGNED(abs, 1, LP_NUMBERS)};
const lp_operator lp_sqrt = {UNALIGNED(sqrt, 1, LP_FLOATS)};
const lp_operator lp_fma = {UNALIGNED(fma, 3, LP_NUMBERS)};
