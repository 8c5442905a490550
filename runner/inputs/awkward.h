/* Lists of awkward codes, derived from formats. */
#ifndef LPRUN_RUNNER_INPUTS_AWKWARD_H
#define LPRUN_RUNNER_INPUTS_AWKWARD_H

#include "format.h"

enum { LP_MAX_EDGES = 128 };

/* Returns how many distinct codes it wrote. */
int lp_edges_list(const lp_format *format, uint64_t codes[LP_MAX_EDGES]);

/* For each two neighbouring values of `target`, and past its largest: the tie between them as
 * `source` holds it, and that code's two neighbours, with both signs. */
uint64_t lp_midpoint_count(const lp_format *target);
uint64_t lp_midpoint_code(const lp_format *source, const lp_format *target, uint64_t index);

#endif
