/* What frameworks call our formats. */
#ifndef LPRUN_INTERP_FORMAT_NAMES_H
#define LPRUN_INTERP_FORMAT_NAMES_H

#include "text.h"

/* For another library's name, such as torch.bfloat16, what to write in its place: `lprun calls it
 * "bf16"`. Empty for our own names, and for those that nobody has. */
lp_text lp_format_advice(const char *name);

#endif
