/* Loops that the compiler turns into calls of SLEEF's vector functions. */
#include "functions.h"

#include "vector.h"

/* The vector ABI names each width's variant after the scalar function, which does the tails. */
#define TILE_FUNCTION(name)                                                                        \
  _Pragma("omp declare simd notinbranch") double name(double);                                     \
  LP_CLONES void lp_tile_##name(int count, const double *x, double *y) {                           \
    _Pragma("omp simd") for (int i = 0; i < count; i++) y[i] = name(x[i]);                         \
  }

TILE_FUNCTION(exp)
TILE_FUNCTION(log)
TILE_FUNCTION(tanh)
TILE_FUNCTION(erf)
TILE_FUNCTION(erfc)
