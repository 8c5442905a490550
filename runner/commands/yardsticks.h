/* What this processor does at best with a span's amount of work: a copy, or OpenBLAS's GEMM. */
#ifndef LPRUN_RUNNER_COMMANDS_YARDSTICKS_H
#define LPRUN_RUNNER_COMMANDS_YARDSTICKS_H

#include "execution/trial.h"

typedef struct lp_yardstick {
  const char *name;
  const char *unit; /* of amount / 10^9 per second */
  double amount;    /* bytes moved, or floating-point operations */
  struct lp_yardstick_task *tasks;
} lp_yardstick;

/* The yardsticks' operands. It only grows, as fresh pages are dear; the caller frees `data`. */
typedef struct lp_yardstick_memory {
  char *data;
  size_t bytes;
} lp_yardstick_memory;

/* GEMMs of the span's shapes if its case has matrix products, else a copy of as many bytes. */
lp_yardstick lp_yardstick_plan(const lp_trial *trial, lp_span span, bool in_f64);
/* Times one round. */
double lp_yardstick_time(lp_yardstick *yardstick, lp_yardstick_memory *memory);
void lp_yardstick_free(lp_yardstick *yardstick);

const char *lp_yardstick_library(void);

#endif
