/* The clock, and the one way that back ends and yardsticks are timed. Needs only libc. */
#ifndef LPRUN_RUNNER_WORKERS_TIMING_H
#define LPRUN_RUNNER_WORKERS_TIMING_H

#include <stddef.h>

double lp_seconds(void);

/* Sorts the values too. */
double lp_median(double *values, size_t count);

/* One round: the median time of as many calls as fit in 5 ms, and of at least
 * one. `work` returns its own measure of its time, or 0 to be timed, or a negative number to stop.
 */
double lp_median_seconds(double (*work)(void *context), void *context);

#endif
