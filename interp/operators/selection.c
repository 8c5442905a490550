/* Comparisons, and the operators that pick one operand: minimum, maximum and where. */
#include "operators.h"

#include "fast/tile.h"

/* How x compares with y. An operator is the set of these for which it is true. */
enum { BELOW = 1, EQUAL = 2, ABOVE = 4, UNORDERED = 8 };

/* ---- Plain definitions ---- */

static int compare_exact(int relations, mpfr_ptr value, mpfr_srcptr x, mpfr_srcptr y) {
  int relation = mpfr_unordered_p(x, y) ? UNORDERED
                 : mpfr_less_p(x, y)    ? BELOW
                 : mpfr_equal_p(x, y)   ? EQUAL
                                        : ABOVE;
  mpfr_set_ui(value, (relations & relation) != 0, MPFR_RNDZ);
  return 1;
}

static int choose_exact(int relation, mpfr_ptr value, mpfr_srcptr x, mpfr_srcptr y) {
  if (mpfr_unordered_p(x, y))
    mpfr_set_nan(value);
  else
    (relation == BELOW ? mpfr_min : mpfr_max)(value, x, y, MPFR_RNDZ);
  return 1;
}

static int where_exact(mpfr_ptr *values, mpfr_srcptr *factors, const lp_constants *constants) {
  (void)constants;
  mpfr_set(values[0], factors[mpfr_zero_p(factors[0]) ? 2 : 1], MPFR_RNDZ);
  return 1;
}

/* ---- Fast paths ---- */

#define HOLDS(relations, x, y)                                                                     \
  ((((relations)&BELOW) && (x) < (y)) | (((relations)&EQUAL) && (x) == (y)) |                      \
   (((relations)&ABOVE) && (x) > (y)))

LP_INLINE double compare_floats(int relations, double x, double y) {
  return relations & UNORDERED ? x != y : HOLDS(relations, x, y);
}

/* Of two zeros, -0 is the less. */
LP_INLINE double choose_floats(int relation, double x, double y) {
  uint64_t tie = relation == BELOW ? lp_to_bits(x) | lp_to_bits(y) : lp_to_bits(x) & lp_to_bits(y);
  double chosen = ((x != x) | HOLDS(relation, x, y)) ? x : y;
  return x == y ? lp_from_bits(tie) : chosen;
}

LP_INLINE uint64_t compare_integers(int relations, uint64_t x, uint64_t y, uint64_t flip) {
  return HOLDS(relations, (int64_t)(x ^ flip), (int64_t)(y ^ flip));
}

LP_INLINE uint64_t choose_integers(int relation, uint64_t x, uint64_t y, uint64_t flip) {
  return compare_integers(relation, x, y, flip) ? x : y;
}

LP_CLONES static void where_floats(double (*factors)[LP_TILE], uint64_t *marks, int count,
                                   const lp_constants *constants) {
  (void)marks, (void)constants;
  for (int i = 0; i < count; i++)
    factors[0][i] = factors[0][i] != 0 ? factors[1][i] : factors[2][i];
}

LP_CLONES static void where_integers(uint64_t (*factors)[LP_TILE], uint64_t *marks, int count,
                                     const lp_constants *constants) {
  (void)marks, (void)constants;
  for (int i = 0; i < count; i++)
    factors[0][i] = factors[0][i] ? factors[1][i] : factors[2][i];
}

/* ---- The operators ---- */

static bool comparison_formats(lp_signature *call, char *reason) {
  call->result_formats[0] = lp_format_find("bool");
  return lp_formats_shared(call, 0, 2, reason);
}

static bool where_formats(lp_signature *call, char *reason) {
  call->result_formats[0] = &call->operands[1]->format;
  if (call->operands[0]->format.kind == LP_BOOL)
    return lp_formats_shared(call, 1, 3, reason);
  snprintf(reason, LP_REASON_SIZE, "the condition is %s, not bool", call->operands[0]->format.name);
  return false;
}

#define BINARY(operator_name, action, relations, its_formats, ...)                                 \
  static int operator_name##_exact(mpfr_ptr *values, mpfr_srcptr *factors,                         \
                                   const lp_constants *constants) {                                \
    (void)constants;                                                                               \
    return action##_exact(relations, values[0], factors[0], factors[1]);                           \
  }                                                                                                \
  LP_CLONES static void operator_name##_floats(double(*factors)[LP_TILE], uint64_t *marks,         \
                                               int count, const lp_constants *constants) {         \
    (void)marks, (void)constants;                                                                  \
    for (int i = 0; i < count; i++)                                                                \
      factors[0][i] = action##_floats(relations, factors[0][i], factors[1][i]);                    \
  }                                                                                                \
  LP_CLONES static void operator_name##_integers(uint64_t(*factors)[LP_TILE], uint64_t *marks,     \
                                                 int count, const lp_constants *constants) {       \
    (void)marks;                                                                                   \
    const uint64_t flip = lp_order_flip(constants->format);                                        \
    for (int i = 0; i < count; i++)                                                                \
      factors[0][i] = action##_integers(relations, factors[0][i], factors[1][i], flip);            \
  }                                                                                                \
  const lp_operator lp_##operator_name = {                                                         \
      .name = #operator_name,                                                                      \
      .family = "elementwise",                                                                     \
      .operand_count = 2,                                                                          \
      .parameters = (const lp_parameter[]){{.name = "align", .type = LP_PARAMETER_INTEGER}, {0}},  \
      .kinds = LP_NUMBERS,                                                                         \
      .formats = (its_formats),                                                                    \
      .loops = lp_loops_binary,                                                                    \
      .value = {2,                                                                                 \
                {LP_X, LP_Y},                                                                      \
                .pointwise = &(const lp_pointwise){operator_name##_exact, operator_name##_floats,  \
                                                   operator_name##_integers, __VA_ARGS__}},        \
  }

#define EVERYWHERE .has_turn = true, .turn = {-__builtin_inf(), __builtin_inf()}

BINARY(minimum, choose, BELOW, NULL, .has_signless_zero = true, .picks = true);
BINARY(maximum, choose, ABOVE, NULL, .has_signless_zero = true, .picks = true);
BINARY(eq, compare, EQUAL, comparison_formats, EVERYWHERE);
BINARY(ne, compare, BELOW | ABOVE | UNORDERED, comparison_formats, EVERYWHERE);
BINARY(lt, compare, BELOW, comparison_formats, .has_turn = false);
BINARY(le, compare, BELOW | EQUAL, comparison_formats, .has_turn = false);
BINARY(gt, compare, ABOVE, comparison_formats, .has_turn = false);
BINARY(ge, compare, ABOVE | EQUAL, comparison_formats, .has_turn = false);

static const lp_pointwise where = {where_exact, where_floats, where_integers, .has_turn = false};

const lp_operator lp_where = {
    .name = "where",
    .family = "elementwise",
    .operand_count = 3,
    .operands = {{.number_format = "bool"}},
    .parameters = lp_no_parameters,
    .kinds = LP_ANY_KIND,
    .formats = where_formats,
    .loops = lp_loops_elementwise,
    .value = {3, {LP_X, LP_Y, LP_Z}, .pointwise = &where},
};
