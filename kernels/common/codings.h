/* The part of codes.h that runs only on the host. */
#ifndef LPRUN_COMMON_CODINGS_H
#define LPRUN_COMMON_CODINGS_H

#include "codes.h"

#ifdef __cplusplus
extern "C" {
#endif

lp_coding lp_describe_coding(const lp_format *format, lp_rounding_mode rounding, bool saturate);

/* Of any format. An integer beyond 53 bits is rounded. */
double lp_code_to_real(const lp_coding *coding, uint64_t code);

/* As lp_store_code, in packed formats too. Those need one writer at a time. */
void lp_store_any_code(uint8_t *data, int bits, int64_t position, uint64_t code);

/* LP_UNSUPPORTED for a descriptor that codes.h cannot serve. */
lp_status lp_check_formats(const lp_program *program, char *message);

#ifdef __cplusplus
}
#endif

#endif
