/* The formats that hardware knows, and what code that uses codes.h asks of any format. */
#ifndef LPRUN_COMMON_CODINGS_H
#define LPRUN_COMMON_CODINGS_H

#include "codes.h"

#ifdef __cplusplus
extern "C" {
#endif

extern const lp_format lp_i64, lp_i32, lp_i8;

lp_coding lp_describe_coding(const lp_format *format, lp_rounding_mode rounding, bool saturate);

/* As lp_store_code, in packed formats too. Those need one writer at a time. */
void lp_store_any_code(uint8_t *data, int bits, int64_t position, uint64_t code);

/* Whether every value of the float format `narrow` is one of `wide`, an IEEE format. */
bool lp_format_holds(const lp_format *wide, const lp_format *narrow);

/* Whether it is one of the two formats of fp8 matrix units. */
bool lp_format_is_fp8(const lp_format *format);

/* Whether every node is a matrix product, scaled or not, or its gradient. */
bool lp_program_only_multiplies(const lp_program *program);

/* LP_UNSUPPORTED for a descriptor that codes.h cannot serve. */
lp_status lp_check_formats(const lp_program *program, char *message);

#ifdef __cplusplus
}
#endif

#endif
