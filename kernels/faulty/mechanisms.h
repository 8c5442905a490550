/* Conditions and mechanisms that several lists of variants share. */
#ifndef LPRUN_FAULTY_MECHANISMS_H
#define LPRUN_FAULTY_MECHANISMS_H

#include "scalar.h"

static inline lp_tensor *lp_draft_operand(lp_draft *draft, int index) {
  return &draft->tensors[draft->node.operands[index]];
}

static inline lp_tensor *lp_draft_result(lp_draft *draft) {
  return &draft->tensors[draft->node.results[0]];
}

static inline lp_attribute *lp_draft_attribute(lp_draft *draft, const char *name) {
  lp_attribute *first = draft->attributes + draft->node.first_attribute;
  for (lp_attribute *attribute = first; attribute < first + draft->node.attribute_count;
       attribute++)
    if (strcmp(attribute->name, name) == 0)
      return attribute;
  return NULL;
}

static inline void lp_draft_ignore(lp_draft *draft, const char *name) {
  lp_attribute *attribute = lp_draft_attribute(draft, name);
  if (attribute)
    *attribute = draft->attributes[draft->node.first_attribute + --draft->node.attribute_count];
}

static inline void lp_ignore_saturate(lp_draft *draft) { lp_draft_ignore(draft, "saturate"); }

static inline bool lp_rounds_to_nearest(const lp_task *task) {
  return task->steps[0].rounding == LP_TO_NEAREST_EVEN;
}

static inline bool lp_rounds_up(const lp_task *task) {
  return task->steps[0].rounding == LP_UPWARD;
}

static inline bool lp_saturates(const lp_task *task) { return task->steps[0].saturate; }

static inline bool lp_has_defaults(const lp_task *task) {
  return lp_rounds_to_nearest(task) && !lp_saturates(task);
}

/* Whether a sum's terms lie side by side in its first operand. */
static inline bool lp_sums_along_memory(const lp_task *task) {
  return task->kind != LP_TASK_MAP && lp_task_depth(task)->strides[LP_X] == 1;
}

static inline bool lp_sums_across_memory(const lp_task *task) {
  return task->kind != LP_TASK_MAP && !lp_sums_along_memory(task);
}

static inline bool lp_has_odd_terms(const lp_task *task) { return lp_task_depth(task)->length % 2; }

/* Whether the columns of a slot lie side by side. */
static inline bool lp_has_dense_rows(const lp_task *task, int slot) {
  return lp_task_columns(task)->strides[slot] == 1;
}

/* The columns that whole vectors of `amount` elements cover. */
static inline int64_t lp_count_body_columns(const lp_variant *variant, const lp_task *task) {
  return lp_task_columns(task)->length / variant->amount * variant->amount;
}

static inline void lp_truncate(lp_task *task) { task->steps[0].rounding = LP_TOWARD_ZERO; }

static inline void lp_saturate(lp_task *task) { task->steps[0].saturate = true; }

static inline lp_status lp_write_nothing(lp_launch *launch) {
  (void)launch;
  return LP_DONE;
}

/* The reciprocal and the product each round to f32. */
static inline double lp_divide_by_reciprocal(double a, double b) {
  return (float)a * (1 / (float)b);
}

#endif
