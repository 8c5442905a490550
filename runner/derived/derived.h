/* What the templates in this folder are filled with. Each function adds to one object. */
#ifndef LPRUN_RUNNER_DERIVED_DERIVED_H
#define LPRUN_RUNNER_DERIVED_DERIVED_H

#include <jansson.h>

/* For lprun.1.in: `usages`, `commands`, `options` and `notes`, in roff. */
void lp_derive_manual(json_t *values);
/* For lp.lua.in: `formats`, `specials` and `operators`. */
void lp_derive_annotations(json_t *values);

#endif
