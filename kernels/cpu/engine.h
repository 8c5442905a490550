/* What a task runs on: kernels, buffers, threads and their working memory. */
#ifndef LPRUN_CPU_ENGINE_H
#define LPRUN_CPU_ENGINE_H

#include "isa.h"

enum { LP_WORKSPACE_BYTES = 4 << 20 };

typedef struct lp_engine {
  lp_isa isa;
  char *const *buffers; /* of the plan that is running */
  int threads;
  char *workspaces; /* one that all share, then one for each thread */
  int workspace_count;
} lp_engine;

/* Does the jobs from `first` up to `end`. */
typedef void lp_jobs(const void *context, int64_t first, int64_t end, char *workspace);

/* Returns false if memory runs out. */
bool lp_engine_reserve(lp_engine *engine, int threads);
void lp_engine_free(lp_engine *engine);

/* The threads worth waking for this much work, counted in elements read or written. */
int lp_engine_threads_for(const lp_engine *engine, double work);

/* Has that many threads do `count` jobs, which are `work` in all. */
void lp_engine_share(const lp_engine *engine, double work, lp_jobs *jobs, const void *context,
                     int64_t count);

/* The kernels with the narrowest lanes that serve. */
static inline const lp_kernels *lp_engine_kernels(const lp_engine *engine, bool fits_32_bits) {
  return fits_32_bits ? engine->isa.lanes_32 : engine->isa.lanes_64;
}

/* Cuts an array from a workspace. The spare lines keep equal arrays off the same cache sets. */
static inline void *lp_workspace_take(char **workspace, int64_t bytes) {
  void *array = *workspace;
  *workspace += (bytes & ~63) + 320;
  return array;
}

void lp_map_run(const lp_engine *engine, const lp_task *task);
void lp_reduce_run(const lp_engine *engine, const lp_task *task);
void lp_product_run(const lp_engine *engine, const lp_task *task); /* plain or scaled */
void lp_maximum_run(const lp_engine *engine, const lp_task *task);
void lp_quantize_run(const lp_engine *engine, const lp_task *task);
void lp_softmax_run(const lp_engine *engine, const lp_task *task);

/* The way to run the reductions that sum along dense rows. */
bool lp_row_sums_serve(const lp_engine *engine, const lp_task *task);
void lp_row_sums_run(const lp_engine *engine, const lp_task *task);

/* Another way to run some maps, with the same bits. */
bool lp_table_serves(const lp_engine *engine, const lp_task *task);
void lp_table_run(const lp_engine *engine, const lp_task *task);

/* Runs the first of `count` tasks, with any that follow from the same node. Returns how many those
 * are, or 0 if memory runs out. */
int lp_norm_run(const lp_engine *engine, const lp_task *tasks, int count);

#endif
