/* The `estimate` of each lp_curve. */
#ifndef LPRUN_INTERP_FAST_ACTIVATIONS_H
#define LPRUN_INTERP_FAST_ACTIVATIONS_H

#include "curve.h"

lp_curve_estimate lp_estimate_exp, lp_estimate_log, lp_estimate_log_slope, lp_estimate_rsqrt,
    lp_estimate_rsqrt_slope, lp_estimate_tanh, lp_estimate_tanh_slope, lp_estimate_erf,
    lp_estimate_erf_slope, lp_estimate_sigmoid, lp_estimate_sigmoid_slope, lp_estimate_silu,
    lp_estimate_silu_slope, lp_estimate_gelu, lp_estimate_gelu_slope, lp_estimate_tanh_gelu,
    lp_estimate_tanh_gelu_slope;

#endif
