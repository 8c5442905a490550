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

/* Every exponent, or bit length of an integer, with a few significands and both signs. The least
 * and the greatest exponent, which hold subnormals and NaN, get patterns at every bit. */
uint64_t lp_binade_count(const lp_format *format);
uint64_t lp_binade_code(const lp_format *format, uint64_t index);

/* Values and ties of `target` at a few landmarks of its range, as `source` holds them: as they are,
 * and with a lone bit added or taken away at each position. Both signs. */
uint64_t lp_sticky_count(const lp_format *source);
uint64_t lp_sticky_code(const lp_format *source, const lp_format *target, uint64_t index);

#endif
