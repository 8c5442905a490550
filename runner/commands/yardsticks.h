/* What this processor does at best with a case's amount of work: a copy, or an f32 GEMM. */
#ifndef LPRUN_RUNNER_COMMANDS_YARDSTICKS_H
#define LPRUN_RUNNER_COMMANDS_YARDSTICKS_H

#include "cases/case.h"

typedef struct lp_yardstick {
  const char *name;
  const char *unit; /* of amount / 10^9 per second */
  double amount;    /* bytes moved, or floating-point operations */
  double seconds;
} lp_yardstick;

/* Times GEMMs of the case's shapes if it has matrix products, else a copy that moves `bytes`. */
lp_yardstick lp_yardstick_measure(const lp_case *described, double bytes);

const char *lp_yardstick_library(void);

#endif
