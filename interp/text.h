/* Shapes, codes and allowed sets as people read them. */
#ifndef LPRUN_INTERP_TEXT_H
#define LPRUN_INTERP_TEXT_H

#include "allowed.h"

/* Returned by value, so that it can stand in a printf's arguments. */
typedef struct lp_text {
  char text[256];
} lp_text;

lp_text lp_shape_text(const lp_tensor *tensor);                /* 2x3x4, or scalar */
lp_text lp_index_text(const lp_tensor *tensor, int64_t index); /* [1, 0, 3] */
lp_text lp_value_text(const lp_format *format, uint64_t code); /* 1.0078125 */
lp_text lp_bits_text(const lp_format *format, uint64_t code);  /* 0x3f81 */
lp_text lp_code_text(const lp_format *format, uint64_t code);  /* 1.0078125 (0x3f81) */
lp_text lp_allowed_text(const lp_allowed *allowed);

#endif
