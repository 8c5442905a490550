/* Orders a task's loops by stride, and merges those that walk memory as one. */
#include "stages.h"

#include <stdlib.h>

int64_t lp_nest_size(const lp_nest *nest) {
  uint64_t size = 1; /* may wrap on its way to a length of zero */
  for (int i = 0; i < nest->count; i++)
    size *= (uint64_t)nest->loops[i].length;
  return (int64_t)size;
}

/* The stride of the first slot that moves: the output's, or in a sum the first input's. */
static int64_t leading_stride(const lp_loop *loop) {
  return llabs(loop->strides[0] ? loop->strides[0] : loop->strides[1]);
}

static void sort_loops(lp_loop *loops, int count) {
  for (int i = 1; i < count; i++)
    for (int j = i; j > 0 && leading_stride(&loops[j - 1]) < leading_stride(&loops[j]); j--) {
      lp_loop moved = loops[j];
      loops[j] = loops[j - 1];
      loops[j - 1] = moved;
    }
}

/* Folds `outer` into `inner`, if it goes on where `inner` ends in every slot. */
static bool absorb(lp_loop *inner, const lp_loop *outer) {
  for (int slot = 0; slot < LP_TASK_SLOTS; slot++)
    if (outer->strides[slot] != inner->strides[slot] * inner->length)
      return false;
  inner->length *= outer->length;
  return true;
}

static void remove_loop(lp_nest *nest, int index) {
  nest->count--;
  for (int i = index; i < nest->count; i++)
    nest->loops[i] = nest->loops[i + 1];
}

/* The last `fixed` loops keep their place, though the first of them may absorb others. */
static void simplify(lp_nest *nest, int fixed, bool keeps_order) {
  if (!keeps_order)
    sort_loops(nest->loops, nest->count - fixed);
  for (int i = nest->count - (fixed ? fixed : 1); i > 0; i--)
    if (absorb(&nest->loops[i], &nest->loops[i - 1]))
      remove_loop(nest, i - 1);
}

void lp_task_simplify(lp_task *task) {
  bool product = task->kind == LP_TASK_PRODUCT || task->kind == LP_TASK_SCALED_PRODUCT;
  simplify(&task->outer, product ? 2 : 0, false);
  simplify(&task->summed, product ? 1 : 0, task->steps[0].term == LP_TERM_ARGMAX);
}
