/* The instruction sets that this build holds. */
#ifndef LPRUN_CPU_ISA_H
#define LPRUN_CPU_ISA_H

#include "dots.h"

enum { LP_MAX_ISAS = 4 };

/* Instructions that a processor may have on top of a set. None may change a result's bits. */
typedef enum lp_extension {
  LP_BYTE_DOTS = 1, /* AVX512-VNNI, AVX-VNNI or Arm's DotProd */
  LP_BF16_DOTS = 2, /* AVX512-BF16, where it is faster than multiply-adds */
} lp_extension;

typedef struct lp_isa {
  const char *name;
  const lp_kernels *lanes_32, *lanes_64;
  const lp_dots *dots;
  unsigned extensions;
} lp_isa;

/* Lists those that this processor can run, the fastest first, and returns their number. */
int lp_isa_list(lp_isa isas[LP_MAX_ISAS]);

#endif
