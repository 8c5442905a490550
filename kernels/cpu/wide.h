/* Integer sums whose exact value may outgrow a 64-bit lane, one element at a time. */
#ifndef LPRUN_CPU_WIDE_H
#define LPRUN_CPU_WIDE_H

#include "port.h"

/* The value high * 2^64 + low. */
typedef struct lp_wide_total {
  __int128 high;
  uint64_t low;
} lp_wide_total;

/* Adds each a[i], or a[i] * b[i] if b is not NULL. */
void lp_wide_accumulate(lp_wide_total *total, const void *a, const void *b, int64_t count,
                        bool is_signed);

/* alpha * total + beta * addend[0], clamped. Neither factor may pass 2^24 in magnitude. */
uint64_t lp_wide_finish(const lp_wide_total *total, int64_t alpha, int64_t beta, const void *addend,
                        const lp_format *format);

/* A saturating integer gemm, an output at a time. */
void lp_wide_gemm_run(const lp_engine *engine, const lp_task *task);

#endif
