/* exp, log, tanh, sigmoid, erf, rsqrt, gelu and silu, and their derivatives.
 *
 * No formula here subtracts nearly equal values, save where a derivative crosses zero. */
#include "operators.h"

#include "fast/activations.h"
#include "plain/plain.h"

static const char CUBIC_TEXT[] = "0.044715";

/* ---- Plain definitions ---- */

static mpfr_ptr like(lp_exact *storage, mpfr_srcptr y) {
  return lp_exact_init(storage, mpfr_get_prec(y));
}

static void exp_exact(mpfr_ptr y, mpfr_srcptr x) { mpfr_exp(y, x, MPFR_RNDN); }
static void log_exact(mpfr_ptr y, mpfr_srcptr x) { mpfr_log(y, x, MPFR_RNDN); }
static void tanh_exact(mpfr_ptr y, mpfr_srcptr x) { mpfr_tanh(y, x, MPFR_RNDN); }
static void erf_exact(mpfr_ptr y, mpfr_srcptr x) { mpfr_erf(y, x, MPFR_RNDN); }
static void log_slope_exact(mpfr_ptr y, mpfr_srcptr x) { mpfr_set(y, x, MPFR_RNDN); }

static void rsqrt_exact(mpfr_ptr y, mpfr_srcptr x) {
  mpfr_sqrt(y, x, MPFR_RNDN);
  mpfr_ui_div(y, 1, y, MPFR_RNDN);
}

static void rsqrt_slope_exact(mpfr_ptr y, mpfr_srcptr x) {
  mpfr_sqrt(y, x, MPFR_RNDN);
  mpfr_mul(y, y, x, MPFR_RNDN);
  mpfr_mul_si(y, y, -2, MPFR_RNDN);
}

static void sigmoid_exact(mpfr_ptr y, mpfr_srcptr x) {
  mpfr_neg(y, x, MPFR_RNDN);
  mpfr_exp(y, y, MPFR_RNDN);
  mpfr_add_ui(y, y, 1, MPFR_RNDN);
  mpfr_ui_div(y, 1, y, MPFR_RNDN);
}

static void tanh_slope_exact(mpfr_ptr y, mpfr_srcptr x) {
  mpfr_sech(y, x, MPFR_RNDN);
  mpfr_sqr(y, y, MPFR_RNDN);
}

static void sigmoid_slope_exact(mpfr_ptr y, mpfr_srcptr x) {
  mpfr_div_2ui(y, x, 1, MPFR_RNDN);
  tanh_slope_exact(y, y);
  mpfr_div_2ui(y, y, 2, MPFR_RNDN);
}

static void erf_slope_exact(mpfr_ptr y, mpfr_srcptr x) {
  lp_exact root;
  mpfr_const_pi(like(&root, y), MPFR_RNDN);
  mpfr_sqrt(root.value, root.value, MPFR_RNDN);
  mpfr_sqr(y, x, MPFR_RNDN);
  mpfr_neg(y, y, MPFR_RNDN);
  mpfr_exp(y, y, MPFR_RNDN);
  mpfr_mul_2ui(y, y, 1, MPFR_RNDN);
  mpfr_div(y, y, root.value, MPFR_RNDN);
}

/* Sets z = -x/sqrt(2), and y = erfc(z)/2: the normal distribution function. */
static void normal_exact(mpfr_ptr y, mpfr_ptr z, mpfr_srcptr x) {
  mpfr_sqrt_ui(z, 2, MPFR_RNDN);
  mpfr_div(z, x, z, MPFR_RNDN);
  mpfr_neg(z, z, MPFR_RNDN);
  mpfr_erfc(y, z, MPFR_RNDN);
  mpfr_div_2ui(y, y, 1, MPFR_RNDN);
}

static void gelu_exact(mpfr_ptr y, mpfr_srcptr x) {
  lp_exact z;
  normal_exact(y, like(&z, y), x);
  mpfr_mul(y, y, x, MPFR_RNDN);
}

static void gelu_slope_exact(mpfr_ptr y, mpfr_srcptr x) {
  lp_exact z, term;
  normal_exact(y, like(&z, y), x);
  erf_slope_exact(like(&term, y), z.value);
  mpfr_mul(term.value, term.value, z.value, MPFR_RNDN);
  mpfr_div_2ui(term.value, term.value, 1, MPFR_RNDN);
  mpfr_sub(y, y, term.value, MPFR_RNDN);
}

/* The derivative of x * sigmoid(u), given x * du/dx. */
static void gated_slope_exact(mpfr_ptr y, mpfr_srcptr u, mpfr_srcptr x_du) {
  lp_exact gate;
  sigmoid_exact(like(&gate, y), u);
  sigmoid_slope_exact(y, u);
  mpfr_fma(y, y, x_du, gate.value, MPFR_RNDN);
}

static void silu_exact(mpfr_ptr y, mpfr_srcptr x) {
  sigmoid_exact(y, x);
  mpfr_mul(y, y, x, MPFR_RNDN);
}

static void silu_slope_exact(mpfr_ptr y, mpfr_srcptr x) { gated_slope_exact(y, x, x); }

/* 2 * sqrt(2/pi) * (x + weight * 0.044715 * x^3). As (1 + tanh(u/2))/2 = sigmoid(u), weight 1 gives
 * the u of gelu's tanh form, and weight 3 gives x * du/dx. */
static void cubic_exact(mpfr_ptr u, mpfr_srcptr x, unsigned weight) {
  lp_exact constant;
  mpfr_set_str(like(&constant, u), CUBIC_TEXT, 10, MPFR_RNDN);
  mpfr_pow_ui(u, x, 3, MPFR_RNDN);
  mpfr_mul_ui(u, u, weight, MPFR_RNDN);
  mpfr_fma(u, u, constant.value, x, MPFR_RNDN);
  mpfr_const_pi(constant.value, MPFR_RNDN);
  mpfr_ui_div(constant.value, 8, constant.value, MPFR_RNDN);
  mpfr_sqrt(constant.value, constant.value, MPFR_RNDN);
  mpfr_mul(u, u, constant.value, MPFR_RNDN);
}

static void tanh_gelu_exact(mpfr_ptr y, mpfr_srcptr x) {
  cubic_exact(y, x, 1);
  sigmoid_exact(y, y);
  mpfr_mul(y, y, x, MPFR_RNDN);
}

static void tanh_gelu_slope_exact(mpfr_ptr y, mpfr_srcptr x) {
  lp_exact u, x_du;
  cubic_exact(like(&u, y), x, 1);
  cubic_exact(like(&x_du, y), x, 3);
  gated_slope_exact(y, u.value, x_du.value);
}

/* ---- The operators ---- */

#define CURVE(name, ...)                                                                           \
  { name##_exact, lp_estimate_##name, .term = __VA_ARGS__ }
#define SLOPE(name, ...) CURVE(name, __VA_ARGS__, .is_slope = true)
#define GATE(name) CURVE(name, LP_TERM_OF_X, .near = 1, .far = 1, .start = 0.5F)
#define INVERTED(name, power)                                                                      \
  SLOPE(name, LP_NO_TERM, .is_inverted = true, .near = (power), .far = (power))
#define CURVES(...)                                                                                \
  .exact = lp_plain_curve, .has_signless_zero = true, .curves = (const lp_curve[]) { __VA_ARGS__ }
#define TURNS(low, high) .has_turn = true, .turn = {low, high}

static const lp_pointwise exp_value = {CURVES(CURVE(exp, LP_NO_TERM))};
static const lp_pointwise log_value = {CURVES(CURVE(log, LP_NO_TERM, .is_logarithm = true)),
                                       TURNS(0, 0)};
static const lp_pointwise rsqrt_value = {
    CURVES(CURVE(rsqrt, LP_NO_TERM, .near = -0.5F, .far = -0.5F)), TURNS(0, 0), .has_pole = true};
static const lp_pointwise tanh_value = {CURVES(CURVE(tanh, LP_NO_TERM, .near = 1))};
static const lp_pointwise erf_value = {CURVES(CURVE(erf, LP_NO_TERM, .near = 1))};
static const lp_pointwise sigmoid_value = {CURVES(CURVE(sigmoid, LP_UNIT_TERM))};
static const lp_pointwise silu_value = {CURVES(GATE(silu)), TURNS(-1.279, -1.278)};
static const lp_pointwise gelu_value = {CURVES(GATE(gelu), GATE(tanh_gelu)), TURNS(-0.753, -0.751)};

static const lp_pointwise exp_slope = {CURVES(SLOPE(exp, LP_NO_TERM))};
static const lp_pointwise log_slope = {CURVES(INVERTED(log_slope, 1))};
static const lp_pointwise rsqrt_slope = {CURVES(INVERTED(rsqrt_slope, 1.5F))};
static const lp_pointwise tanh_slope = {CURVES(SLOPE(tanh_slope, LP_UNIT_TERM))};
static const lp_pointwise erf_slope = {CURVES(SLOPE(erf_slope, LP_UNIT_TERM))};
static const lp_pointwise sigmoid_slope = {
    CURVES(SLOPE(sigmoid_slope, LP_UNIT_TERM, .start = 0.25F, .is_peak = true))};
static const lp_pointwise silu_slope = {CURVES(SLOPE(silu_slope, LP_TERM_OF_X, .start = 0.5F))};
static const lp_pointwise gelu_slope = {
    CURVES(SLOPE(gelu_slope, LP_TERM_OF_X, .start = 0.5F),
           SLOPE(tanh_gelu_slope, LP_TERM_OF_X, .start = 0.5F, .is_cubic = true))};

static const lp_parameter gelu_parameters[] = {
    {"approximate", LP_PARAMETER_CHOICE, .choices = (const char *const[]){"none", "tanh", NULL}},
    {0},
};

#define ACTIVATION(operator_name, its_parameters)                                                  \
  const lp_operator lp_##operator_name = {                                                         \
      .name = #operator_name,                                                                      \
      .family = "activation",                                                                      \
      .operand_count = 1,                                                                          \
      .parameters = (its_parameters),                                                              \
      .kinds = LP_FLOATS,                                                                          \
      .loops = lp_loops_unary,                                                                     \
      .value = {1, {LP_X}, .pointwise = &operator_name##_value},                                   \
      .gradients = {{2, {LP_X, LP_G}, .pointwise = &operator_name##_slope}},                       \
  }

ACTIVATION(exp, lp_no_parameters);
ACTIVATION(log, lp_no_parameters);
ACTIVATION(rsqrt, lp_no_parameters);
ACTIVATION(tanh, lp_no_parameters);
ACTIVATION(erf, lp_no_parameters);
ACTIVATION(sigmoid, lp_no_parameters);
ACTIVATION(silu, lp_no_parameters);
ACTIVATION(gelu, gelu_parameters);
