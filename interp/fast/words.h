/* What tile.h does, for the formats that f32 holds, in lanes half as wide. */
#ifndef LPRUN_INTERP_FAST_WORDS_H
#define LPRUN_INTERP_FAST_WORDS_H

#include "format.h"

/* Whether a format is f32 less some fraction bits, or lies far within its range and precision. */
bool lp_words_hold(const lp_format *format);
/* Whether lp_words_round serves this format and rounding. */
bool lp_words_can_round(const lp_format *format, lp_rounding rounding);

void lp_words_decode(const lp_format *format, int count, const uint32_t *codes, float *values);
/* Returns false if any code is undetermined. */
bool lp_words_round(const lp_format *format, bool saturate, int count, const float *values,
                    uint32_t *codes);

/* For any format of up to 32 bits. */
void lp_words_unify_nans(const lp_format *format, int count, uint32_t *codes);

#endif
