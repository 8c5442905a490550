/* The instruction sets that this build holds. */
#ifndef LPRUN_CPU_ISA_H
#define LPRUN_CPU_ISA_H

#include "kernels.h"

enum { LP_MAX_ISAS = 4 };

typedef struct lp_isa {
  const char *name;
  const lp_kernels *lanes_32, *lanes_64;
} lp_isa;

/* Lists those that this processor can run, the fastest first, and returns their number. */
int lp_isa_list(lp_isa isas[LP_MAX_ISAS]);

#endif
