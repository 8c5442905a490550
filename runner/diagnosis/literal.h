/* Writes a tensor's values as a Lua expression, as briefly as they allow. */
#ifndef LPRUN_RUNNER_DIAGNOSIS_LITERAL_H
#define LPRUN_RUNNER_DIAGNOSIS_LITERAL_H

#include "view.h"

#include <stdio.h>

void lp_write_integers(FILE *out, const int64_t *integers, int count);
void lp_write_real(FILE *out, double value);
/* ", LAYOUT" after `before`, or nothing if the tensor has the default one and `is_needed` is false.
 */
void lp_write_layout(FILE *out, const char *before, const lp_tensor *tensor, bool is_needed);

/* `codes` are in logical order. */
void lp_write_input(FILE *out, const lp_tensor *tensor, const uint64_t *codes);

#endif
