/* Times repeated calls. */
#include "timing.h"

#include <stdlib.h>
#include <time.h>

enum { MIN_RUNS = 5, MAX_RUNS = 2001 };
static const double TIMING_SECONDS = 0.1;

double lp_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double lp_median_seconds(double (*work)(void *context), void *context) {
  double times[MAX_RUNS], start = lp_seconds(), deadline = start + TIMING_SECONDS;
  int count = 0;
  while (count < MAX_RUNS && (count < MIN_RUNS || start < deadline)) {
    double own = work(context), end = lp_seconds();
    if (own < 0)
      return 0;
    times[count++] = own > 0 ? own : end - start;
    start = end;
  }
  qsort(times, count, sizeof *times, by_value);
  return times[count / 2];
}
