/* Functions of tiles of pairs, in place, for results in f64. SLEEF has none that are vectorised. */
#ifndef LPRUN_INTERP_FAST_WIDE_FUNCTIONS_H
#define LPRUN_INTERP_FAST_WIDE_FUNCTIONS_H

#include "pair.h"

/* Relative errors. Where exp's argument is under -600, the result may be 0 instead, and where that
 * is over 700, infinite. */
#define LP_WIDE_FUNCTION_ERROR 0x1p-90

void lp_wide_exp(int count, lp_pairs *x);
/* The same over 2^shift, with the shift nearest 0 that keeps the result within 2^301 of 1. It holds
 * x to 2400 in size, where no f64 factor brings the result back into range. */
void lp_wide_shifted_exp(int count, lp_pairs *x, double *shifts);
void lp_wide_tanh(int count, lp_pairs *x);
/* Of 1 + x, which lies between 2^-800 and 2^800 or is negative. */
void lp_wide_log1p(int count, lp_pairs *x);
/* exp(x^2) * erfc(|x|), within 2^-81 relatively. It holds |x| to 50. */
void lp_wide_erfcx(int count, lp_pairs *x);

#endif
