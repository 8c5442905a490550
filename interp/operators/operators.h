/* The operators, and the pieces that their definitions share. */
#ifndef LPRUN_INTERP_OPERATORS_H
#define LPRUN_INTERP_OPERATORS_H

#include "operator.h"

extern const lp_operator lp_cast, lp_add, lp_sub, lp_mul, lp_div, lp_neg, lp_clip, lp_abs, lp_sqrt,
    lp_fma, lp_stochastic_cast, lp_minimum, lp_maximum, lp_eq, lp_ne, lp_lt, lp_le, lp_gt, lp_ge,
    lp_where;

extern const lp_operator lp_relu, lp_exp, lp_log, lp_rsqrt, lp_tanh, lp_erf, lp_sigmoid, lp_silu,
    lp_gelu;

extern const lp_operator lp_sum, lp_mean, lp_reduced_max, lp_argmax;

extern const lp_operator lp_softmax, lp_log_softmax, lp_layer_norm, lp_rms_norm;

extern const lp_operator lp_matmul, lp_bmm, lp_gemm, lp_scaled_matmul;

extern const lp_operator lp_quantize, lp_quantize_static, lp_dequantize;

enum {
  LP_FLOATS = 1 << LP_FLOAT,
  LP_NUMBERS = LP_FLOATS | 1 << LP_SIGNED | 1 << LP_UNSIGNED,
  LP_ANY_KIND = LP_NUMBERS | 1 << LP_BOOL,
};

extern const lp_parameter lp_no_parameters[];

/* How formulas name their factors. */
enum { LP_X, LP_Y, LP_Z, LP_G = LP_UPSTREAM };

/* Whether the operands from `first` to before `end` share one format of the operator's kinds. */
bool lp_formats_shared(const lp_signature *call, int first, int end, char *reason);

/* Returns `holds`. If that is false, the reason is "`what` must be `demand`, not FORMAT". */
bool lp_formats_demand(bool holds, const char *what, const char *demand, const lp_format *format,
                       char *reason);
/* Whether it is a float of at most 32 bits. */
bool lp_formats_check_single(const lp_format *format, const char *what, char *reason);
/* Whether an optional operand is f32, or is left out. */
bool lp_formats_check_f32(const lp_signature *call, int operand, char *reason);

/* Starts `count` loops of length 1, which the result's axes follow in order. */
void lp_loops_start(lp_loops *loops, int count);

/* Lets an operand's first `axis_count` axes follow the loops from `first_loop` on, broadcasting as
 * NumPy does. Returns false if a length does not fit. */
bool lp_loops_broadcast(lp_loops *loops, const lp_signature *call, int operand, int axis_count,
                        int first_loop);

/* The loops of an operator whose result has its one operand's shape. */
lp_validity lp_loops_unary(const lp_signature *call, lp_loops *loops, char *reason);

/* An optional operand must be a scalar. */
lp_validity lp_loops_check_scalar(const lp_signature *call, int operand, char *reason);

/* Of two operands that broadcast, after `align` has placed one; and of any number, without it. */
lp_validity lp_loops_binary(const lp_signature *call, lp_loops *loops, char *reason);
lp_validity lp_loops_elementwise(const lp_signature *call, lp_loops *loops, char *reason);

/* Of an operator that takes `axes` and `keepdims`. */
lp_validity lp_loops_reduction(const lp_signature *call, lp_loops *loops, char *reason);

/* Writes "SHAPE and SHAPE `fault`" as the reason. */
lp_validity lp_loops_mismatch(const lp_signature *call, const char *fault, char *reason);

#endif
