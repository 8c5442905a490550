/* The activations, on the C library's functions. */
#ifndef LPRUN_FAULTY_FUNCTIONS_H
#define LPRUN_FAULTY_FUNCTIONS_H

#include "variant.h"

/* A right `formula` hook for the activations and their gradients: textbook formulas in f32 steps.
 */
double lp_formula_by_libm(const lp_element *element, double a, double b, double c);

static inline float lp_logistic(float x) { return 1 / (1 + __builtin_expf(-x)); }

/* What gelu's tanh form takes the tanh of. */
static inline float lp_gelu_cubic(float x) { return 0.7978845608F * (x + 0.044715F * x * x * x); }

#endif
