/* The normal distribution's quantiles, computed without libm. */
#ifndef LPRUN_RUNNER_INPUTS_NORMAL_H
#define LPRUN_RUNNER_INPUTS_NORMAL_H

enum { LP_NORMAL_CELLS = 2048 };

/* Entry i is the x for which |X| < x has probability i / LP_NORMAL_CELLS. The last entry, which
 * would be infinite, ends the distribution at about 4.1. */
const double *lp_normal_quantiles(void);

#endif
