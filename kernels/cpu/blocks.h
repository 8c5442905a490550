/* A product that has been cut into blocks, each of them one job. */
#ifndef LPRUN_CPU_BLOCKS_H
#define LPRUN_CPU_BLOCKS_H

#include "lines.h"
#include "tiling.h"

enum { LP_BLOCK_DEPTH = 256 }; /* lanes, at most */

/* With few columns it computes the transpose, so that x is the task's y. */
typedef struct lp_product {
  const lp_task *task;
  const lp_kernels *kernels;
  lp_factoring factors;
  lp_port output, addend;
  lp_epilogue epilogue;
  const lp_loop *rows, *columns, *depth;
  lp_tiling batches, summed_batches;
  int64_t strip_rows, block_rows, block_columns, block_depth, panel;
  int64_t row_blocks, column_blocks;
  int64_t lane_bytes;
  bool by_lines;  /* y is not packed: see lines.h */
  bool streams_x; /* as `thin`, of x */
  bool thin;      /* y is used so few times that reading it takes most of the time */
} lp_product;

/* The jobs of an lp_product: its blocks of columns, then of rows, then its groups of matrices. */
lp_jobs lp_blocks_run;

#endif
