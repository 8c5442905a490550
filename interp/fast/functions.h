/* Functions of arrays of f64 values. `y` may be `x`. */
#ifndef LPRUN_INTERP_FAST_FUNCTIONS_H
#define LPRUN_INTERP_FAST_FUNCTIONS_H

/* Bounds each one's relative error several times over, where the result is a normal number. Smaller
 * results are within the least normal f64, and those above 2^1023 may be infinite. */
#define LP_FUNCTION_ERROR 0x1p-48

void lp_tile_exp(int count, const double *x, double *y);
void lp_tile_log(int count, const double *x, double *y);
void lp_tile_tanh(int count, const double *x, double *y);

/* exp(x^2) * erfc(|x|), within 2^-43.8 relatively. It holds |x| to 28, where erfc is 0 in f64. */
void lp_tile_erfcx(int count, const double *x, double *y);

#endif
