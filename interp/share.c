/* Deals runs out to OpenMP's threads. */
#include "share.h"

#include "vector.h"

#include <omp.h>

/* What a thread takes at once. */
enum { CHUNK_WORK = 1 << 15 };

void lp_share(int64_t total, int length, int64_t cost, lp_run_work *work, const void *context) {
  /* Even a team of one takes system calls, which small cases would feel. */
  if (total <= length || (double)total * (double)cost < LP_PARALLEL_WORK ||
      omp_get_max_threads() == 1) {
    for (int64_t first = 0; first < total; first += length)
      work(context, first, (int)lp_min(total - first, length));
    return;
  }
#pragma omp parallel for schedule(dynamic, lp_max(CHUNK_WORK / length / cost, 1))
  for (int64_t first = 0; first < total; first += length)
    work(context, first, (int)lp_min(total - first, length));
}
