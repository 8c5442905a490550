/* The formats that hardware knows, and what follows from any format's descriptor. */
#ifndef LPRUN_COMMON_FORMATS_H
#define LPRUN_COMMON_FORMATS_H

#include <lprun/program.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

extern const lp_format lp_f64, lp_f32, lp_tf32, lp_bf16, lp_f16, lp_e5m2, lp_e4m3fn, lp_e8m0;
extern const lp_format lp_i64, lp_i32, lp_i8;

/* Whether two formats give their codes the same meaning. */
bool lp_formats_match(const lp_format *a, const lp_format *b);

/* Of a float format: the code of the largest finite value, without padding, and that value. */
uint64_t lp_format_largest_code(const lp_format *format);
double lp_format_largest_real(const lp_format *format);

/* The value of a float format that lies nearest to `real`. */
double lp_format_nearest_real(const lp_format *format, double real);

/* Of an integer format or bool. */
int64_t lp_format_least_integer(const lp_format *format);
uint64_t lp_format_largest_integer(const lp_format *format);

/* Whether every value of the float format `narrow` is one of `wide`, an IEEE format. */
bool lp_format_holds(const lp_format *wide, const lp_format *narrow);

/* Whether it is one of the two formats of fp8 matrix units. */
bool lp_format_is_fp8(const lp_format *format);

#ifdef __cplusplus
}
#endif

#endif
