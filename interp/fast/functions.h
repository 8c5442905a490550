/* Functions of arrays of f64 values, on SLEEF's vector code. `y` may be `x`. */
#ifndef LPRUN_INTERP_FAST_FUNCTIONS_H
#define LPRUN_INTERP_FAST_FUNCTIONS_H

/* Bounds each one's relative error several times over, where the result is a normal number. Smaller
 * results are within the least normal f64. */
#define LP_FUNCTION_ERROR 0x1p-48

void lp_tile_exp(int count, const double *x, double *y);
void lp_tile_log(int count, const double *x, double *y);
void lp_tile_tanh(int count, const double *x, double *y);
void lp_tile_erf(int count, const double *x, double *y);
void lp_tile_erfc(int count, const double *x, double *y);

#endif
