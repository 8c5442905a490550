/* Shares jobs among threads, and keeps their working memory between calls. */
#include "engine.h"

#include <omp.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
  HUGE_PAGE_BYTES = 2 << 20,
  WORK_PER_THREAD = 1 << 19, /* about what a thread does in the time it takes to wake */
  PIECES_PER_THREAD = 16,    /* so that a slow thread holds up little */
};

bool lp_engine_reserve(lp_engine *engine, int threads) {
  if (threads + 1 > engine->workspace_count) {
    size_t bytes = (size_t)(threads + 1) * LP_WORKSPACE_BYTES;
    char *workspaces = aligned_alloc(HUGE_PAGE_BYTES, bytes);
    if (!workspaces)
      return false;
    /* In huge pages, packed operands spread evenly over the second-level cache. */
    madvise(workspaces, bytes, MADV_HUGEPAGE);
    free(engine->workspaces);
    engine->workspaces = workspaces;
    engine->workspace_count = threads + 1;
  }
  engine->threads = threads;
  return true;
}

void lp_engine_free(lp_engine *engine) { free(engine->workspaces); }

int lp_engine_threads_for(const lp_engine *engine, double work) {
  double worthwhile = work / WORK_PER_THREAD;
  return worthwhile >= engine->threads ? engine->threads : (int)lp_max(1, (int64_t)worthwhile);
}

void lp_engine_share(const lp_engine *engine, int threads, lp_jobs *jobs, const void *context,
                     int64_t count) {
  char *own = engine->workspaces + LP_WORKSPACE_BYTES;
  if (threads == 1 || count == 1) {
    jobs(context, 0, count, own);
    return;
  }
  int64_t piece = lp_divide_up(count, threads * PIECES_PER_THREAD);
#pragma omp parallel for num_threads(threads) schedule(dynamic)
  for (int64_t first = 0; first < count; first += piece)
    jobs(context, first, lp_min(first + piece, count),
         own + (size_t)omp_get_thread_num() * LP_WORKSPACE_BYTES);
}
