/* Times repeated calls. */
#include "timing.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

enum { MAX_SAMPLES = 1001 };
static const double SLICE_SECONDS = 0.005, MOST_ROUND_SECONDS = 0.05, LEAST_TICK_SECONDS = 0.001;
/* Reading the clock takes some 20 ns, so quick calls are timed in groups that last this long. */
static const double LEAST_SAMPLE_SECONDS = 10e-6;

double lp_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double lp_median(double *values, size_t count) {
  qsort(values, count, sizeof *values, by_value);
  return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static double time_slice(double (*work)(void *context), void *context) {
  double samples[MAX_SAMPLES], start = lp_seconds(), deadline = start + SLICE_SECONDS;
  int count = 0, group = 1;
  while (count == 0 || (count < MAX_SAMPLES && start < deadline)) {
    double own = 0;
    for (int i = 0; i < group; i++) {
      double seconds = work(context);
      if (seconds < 0)
        return 0;
      own += seconds;
    }
    double end = lp_seconds();
    if (end - start < LEAST_SAMPLE_SECONDS)
      group *= 2;
    else
      samples[count++] = (own > 0 ? own : end - start) / group;
    start = end;
  }
  return lp_median(samples, count);
}

static long count_preemptions(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nivcsw;
}

/* Threads that wake on one processor wait for each other, for whole ticks of the scheduler, until
 * it moves them apart. A slice that may have met that is taken again. */
double lp_median_seconds(double (*work)(void *context), void *context) {
  double deadline = lp_seconds() + MOST_ROUND_SECONDS;
  for (;;) {
    long preemptions = count_preemptions();
    double seconds = time_slice(work, context);
    if (seconds < LEAST_TICK_SECONDS || count_preemptions() == preemptions ||
        lp_seconds() > deadline)
      return seconds;
  }
}
