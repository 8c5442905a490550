/* Functions of tiles of pairs, in place, for results in f64. SLEEF has none that are vectorised. */
#ifndef LPRUN_INTERP_FAST_WIDE_FUNCTIONS_H
#define LPRUN_INTERP_FAST_WIDE_FUNCTIONS_H

#include "pair.h"

/* Relative errors. Where exp's argument is under -600, or erfc's over 24.4, the result may be 0
 * instead. Where exp's is over 700, it is infinite. */
#define LP_WIDE_FUNCTION_ERROR 0x1p-90
#define LP_WIDE_ERF_ERROR 0x1p-72

static const lp_pair LP_TWO_OVER_ROOT_PI = {0x1.20dd750429b6dp+0, 0x1.1ae3a914fed80p-56};

void lp_wide_exp(int count, lp_pairs *x);
void lp_wide_tanh(int count, lp_pairs *x);
/* Of 1 + x, which lies between 2^-800 and 2^800 or is negative. */
void lp_wide_log1p(int count, lp_pairs *x);
void lp_wide_erf(int count, lp_pairs *x, bool is_complement);

#endif
