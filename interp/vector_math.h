/* The functions of libm that loops vectorise, on SLEEF. */
#ifndef LPRUN_INTERP_VECTOR_MATH_H
#define LPRUN_INTERP_VECTOR_MATH_H

#include <math.h>

/* The vector ABI names each width's variant after the scalar function, which does the tails. On
 * AArch64 it also has a variant preserve v8 to v23, and Debian's SLEEF overwrites some of those. */
#ifdef __x86_64__
#pragma omp declare simd notinbranch
double log(double); /* NOLINT(readability-redundant-declaration) */
#pragma omp declare simd notinbranch
double log1p(double); /* NOLINT(readability-redundant-declaration) */
#pragma omp declare simd notinbranch
double expm1(double); /* NOLINT(readability-redundant-declaration) */
#endif

#endif
