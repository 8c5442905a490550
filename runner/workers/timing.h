/* The clock, and the one way that back ends and yardsticks are timed. Needs only libc. */
#ifndef LPRUN_RUNNER_WORKERS_TIMING_H
#define LPRUN_RUNNER_WORKERS_TIMING_H

double lp_seconds(void);

/* The median time of at least five calls, and of as many more as fit in a tenth of a second.
 * `work` returns its own measure of its time, or 0 to be timed, or a negative number to stop. */
double lp_median_seconds(double (*work)(void *context), void *context);

#endif
