/* A product's operands: which kind of factors their values allow, and how a block is packed. */
#ifndef LPRUN_CPU_FACTORS_H
#define LPRUN_CPU_FACTORS_H

#include "scales.h"

/* Its lines are the rows of the sums, or their columns. */
typedef struct lp_operand {
  lp_port port;
  lp_scales scales;
  const lp_dots *dots;
  int slot;
  int64_t offset, line_stride, depth_stride;
  bool along;       /* a line's elements lie nearer each other than the lines do */
  bool converts;    /* integers, in a product of reals */
  float multiplier; /* as lp_dots.shorten takes it */
  uint32_t flip;    /* as lp_dots.arrange takes it */
} lp_operand;

void lp_operand_open(lp_operand *operand, const lp_engine *engine, const lp_kernels *kernels,
                     const lp_task *task, int slot);

/* From one of the rows that it lies in to the next. */
static inline int64_t lp_operand_row_stride(const lp_operand *operand) {
  return operand->along ? operand->line_stride : operand->depth_stride;
}

typedef struct lp_factoring {
  lp_operand x, y;
  lp_factor_kind kind;
  float unit;        /* what integer sums count, if the product is of reals; otherwise 0 */
  bool splits_bytes; /* as in lp_line_product */
} lp_factoring;

/* Chooses the fastest kind that gives every instruction set's bits, and sets the operands up. */
void lp_factors_choose(lp_factoring *factors, unsigned extensions, const lp_task *task);

/* Part of an operand. The pitches of `matrices` count them. */
typedef struct lp_factor_block {
  lp_interval lines, depth;
  lp_box matrices;
  int64_t panel;    /* the lines in each, or 0 if the block may keep the operand's direction */
  int64_t upcoming; /* elements from this block to one that is worth fetching now, or 0 */
} lp_factor_block;

enum { LP_STAGED_FACTORS = 4096 };

/* Each array holds this many lanes: a panel, a group of lines, a group of steps of depth, or
 * LP_STAGED_FACTORS, whichever is most. */
typedef struct lp_factor_scratch {
  char *lanes, *spare, *staging;
} lp_factor_scratch;

static inline lp_factor_scratch lp_factor_scratch_take(char **workspace, int64_t bytes) {
  char *lanes = lp_workspace_take(workspace, bytes), *spare = lp_workspace_take(workspace, bytes);
  return (lp_factor_scratch){lanes, spare, lp_workspace_take(workspace, bytes)};
}

/* Fills `to->lanes`, and sets the pitches. Returns false if the values do not suit LP_FACTORS_BF16
 * after all. */
bool lp_factors_pack(lp_panels *to, const lp_operand *operand, const lp_factor_block *block,
                     lp_factor_kind kind, const lp_factor_scratch *scratch);

#endif
