/* Shares a loop among threads, if it is long enough to gain by that. */
#ifndef LPRUN_INTERP_SHARE_H
#define LPRUN_INTERP_SHARE_H

#include <stdint.h>

/* With less work than this, in elements or terms, waking threads costs more than it saves. */
enum { LP_PARALLEL_WORK = 1 << 16 };

typedef void lp_run_work(const void *context, int64_t first, int count);

/* Calls `work` for each run of up to `length` of `total` items. `cost` is an item's work; with 0
 * the runs go in order. */
void lp_share(int64_t total, int length, int64_t cost, lp_run_work *work, const void *context);

#endif
