/* A variant of the right kernels: where it applies, and what it does differently there. */
#ifndef LPRUN_FAULTY_VARIANT_H
#define LPRUN_FAULTY_VARIANT_H

#include "common/codings.h"

enum { LP_OUT, LP_X, LP_Y }; /* a task's slots */

typedef struct lp_variant lp_variant;

/* A call of one node, copied so that a variant may misread it. */
typedef struct lp_draft {
  lp_node node;
  lp_tensor tensors[2 * LP_MAX_OPERANDS + 1];
  lp_attribute attributes[LP_MAX_OPERANDS];
} lp_draft;

/* One task on its way through the scalar kernel. */
typedef struct lp_launch {
  const lp_variant *variant;
  lp_task task;
  uint8_t **buffers;
  char *message;
} lp_launch;

/* One element of a task's output. */
typedef struct lp_element {
  const lp_variant *variant;
  const lp_task *task;
  uint8_t *const *buffers;
  int64_t row, column; /* along the last two loops */
  int64_t positions[LP_TASK_SLOTS];
} lp_element;

/* The terms of one sum, each a[i] * b[i]. */
typedef struct lp_terms {
  const lp_element *element;
  const double *a, *b;
  int64_t count;
  bool is_wide; /* whether a right accumulator is f64, not f32 */
} lp_terms;

/* Both ends count. A `most` of 0 sets no limit. */
typedef struct lp_band {
  int64_t least, most;
} lp_band;

/* Whatever is left zero restricts nothing and changes nothing. */
struct lp_variant {
  const char *name;

  /* Which calls. Each is a list of names with spaces between. The gradient of mul is "mul'". */
  const char *operators, *from, *to;
  bool is_fused; /* only programs of several nodes, and otherwise only those of one */

  /* Which of their tasks and elements. */
  lp_band batches, rows, columns, terms;
  bool (*when)(const lp_task *task);
  bool (*where)(const lp_element *element); /* restricts load, sum and finish */

  /* What differs, in the order in which it happens. */
  void (*misread)(lp_draft *draft); /* the cpu kernels then run the draft, so this stands alone */
  void (*edit)(lp_task *task);
  lp_status (*run)(lp_launch *launch); /* in place of lp_launch_run */
  int64_t (*locate)(const lp_format *format, int64_t position);
  double (*load)(const lp_element *element, uint64_t code, double value);
  double (*sum)(const lp_terms *terms);
  double (*divide)(double a, double b);
  /* Without these two, cpu runs the maps that are not plain arithmetic, and the maxima. */
  double (*formula)(const lp_element *element, double a, double b, double c);
  double (*maximum)(const lp_terms *terms);
  double (*finish)(const lp_element *element, double value); /* just before the rounding */
  const struct lp_row_recipe *recipe; /* for softmax and the norms; without it, cpu runs those */
  const struct lp_scaling_recipe *scaling; /* for the operators that scale; it stands alone */

  /* For the functions above. */
  const lp_format *format;
  int64_t amount;
};

/* Each list ends with a NULL name. Faults have a list for each kind. */
extern const lp_variant lp_orders[], lp_function_orders[], lp_row_orders[], lp_scaling_orders[];
extern const lp_variant lp_rounding_faults[], lp_range_faults[], lp_sum_faults[], lp_path_faults[],
    lp_bounds_faults[], lp_layout_faults[], lp_unchecked_faults[], lp_size_faults[],
    lp_history_faults[], lp_formula_faults[], lp_softmax_faults[], lp_norm_faults[],
    lp_scale_faults[];

bool lp_variant_takes_program(const lp_variant *variant, const lp_program *program);
bool lp_variant_takes_task(const lp_variant *variant, const lp_task *task);

/* Loops counted from the innermost, which is 0. One that the nest lacks has length 1. */
const lp_loop *lp_nest_loop(const lp_nest *nest, int depth);

static inline const lp_loop *lp_task_columns(const lp_task *task) {
  return lp_nest_loop(&task->outer, 0);
}

static inline const lp_loop *lp_task_rows(const lp_task *task) {
  return lp_nest_loop(&task->outer, 1);
}

static inline const lp_loop *lp_task_depth(const lp_task *task) {
  return lp_nest_loop(&task->summed, 0);
}

/* The same loop, to change. The nest gains loops of length 1 until it has that one. */
lp_loop *lp_nest_edit(lp_nest *nest, int depth);

#endif
