/* The operators, and the pieces that their definitions share. */
#ifndef LPRUN_INTERP_OPERATORS_H
#define LPRUN_INTERP_OPERATORS_H

#include "operator.h"

extern const lp_operator lp_cast, lp_add, lp_sub, lp_mul, lp_div, lp_neg, lp_clip;

extern const lp_operator lp_sum, lp_mean;

extern const lp_operator lp_matmul, lp_bmm;

extern const lp_operator lp_quantize, lp_quantize_static, lp_dequantize;

enum {
  LP_FLOATS = 1 << LP_FLOAT,
  LP_NUMBERS = LP_FLOATS | 1 << LP_SIGNED | 1 << LP_UNSIGNED,
  LP_ANY_KIND = LP_NUMBERS | 1 << LP_BOOL,
};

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

/* Writes "SHAPE and SHAPE `fault`" as the reason. */
lp_validity lp_loops_mismatch(const lp_signature *call, const char *fault, char *reason);

#endif
