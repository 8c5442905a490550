/* Shares jobs among threads, and keeps their working memory between calls. */
#include "engine.h"

#include <omp.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
  HUGE_PAGE_BYTES = 2 << 20,
  WORK_PER_LANE = 3 << 11,   /* about what one does while a spinning thread is set to work */
  WORK_WORTH_HELP = 1 << 20, /* a thread's; with less, claims cost more than waiting does */
  PIECES_PER_THREAD = 16,    /* at most, so that a slow thread holds up little */
};

/* The next of one thread's jobs, on a cache line of its own. */
typedef struct share {
  _Alignas(64) int64_t next;
  int64_t end;
} share;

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
  double worthwhile = work / (WORK_PER_LANE * engine->isa.lanes_32->lanes);
  return worthwhile >= engine->threads ? engine->threads : (int)lp_max(1, (int64_t)worthwhile);
}

/* Takes half of what is left, so that few claims are made. */
static bool claim(share *from, int64_t least, int64_t *first, int64_t *end) {
  int64_t left = from->end - __atomic_load_n(&from->next, __ATOMIC_RELAXED);
  if (left <= 0)
    return false;
  int64_t taken = lp_max(least, left / 2);
  *first = __atomic_fetch_add(&from->next, taken, __ATOMIC_RELAXED);
  *end = lp_min(*first + taken, from->end);
  return *first < *end;
}

/* A thread starts on the same share in every call, whose data its cache may still hold, and then
 * helps with the others. */
static void share_and_help(int threads, lp_jobs *jobs, const void *context, int64_t count,
                           char *own) {
  const int64_t piece = lp_divide_up(count, threads * PIECES_PER_THREAD);
  share shares[threads];
  for (int i = 0; i < threads; i++)
    shares[i] = (share){count * i / threads, count * (i + 1) / threads};
#pragma omp parallel num_threads(threads) firstprivate(threads, piece, jobs, context, own)
  for (int i = 0, thread = omp_get_thread_num(); i < threads; i++) {
    share *from = &shares[(thread + i) % threads];
    for (int64_t first, end; claim(from, piece, &first, &end);)
      jobs(context, first, end, own + (size_t)thread * LP_WORKSPACE_BYTES);
  }
}

static void share_evenly(int threads, lp_jobs *jobs, const void *context, int64_t count,
                         char *own) {
#pragma omp parallel num_threads(threads) firstprivate(jobs, context, count, own)
  {
    const int64_t thread = omp_get_thread_num(), team = omp_get_num_threads();
    const int64_t first = count * thread / team, end = count * (thread + 1) / team;
    if (first < end)
      jobs(context, first, end, own + thread * LP_WORKSPACE_BYTES);
  }
}

void lp_engine_share(const lp_engine *engine, double work, lp_jobs *jobs, const void *context,
                     int64_t count) {
  const int threads = lp_engine_threads_for(engine, work);
  char *own = engine->workspaces + LP_WORKSPACE_BYTES;
  if (threads == 1 || count == 1)
    jobs(context, 0, count, own);
  else if (work < threads * (double)WORK_WORTH_HELP)
    share_evenly(threads, jobs, context, count, own);
  else
    share_and_help(threads, jobs, context, count, own);
}
