/* Lays a call's tensors out as rows. */
#include "rows.h"

static int axis_of(const lp_plan *plan) {
  const lp_attribute *axis = lp_signature_attribute(&plan->call, "axis");
  int given = axis ? (int)axis->value.integers[0] : -1;
  return given < 0 ? given + plan->tensors[LP_ROW_X]->rank : given;
}

static void lay_out(lp_rows *rows, int which, int operand, int axis) {
  const lp_tensor *x = rows->plan->tensors[LP_ROW_X], *tensor = rows->plan->tensors[operand];
  struct lp_row_tensor *laid = &rows->tensors[which];
  if (!tensor)
    return;
  const bool is_vector = which == LP_ROW_WEIGHT || which == LP_ROW_BIAS;
  laid->stride = tensor->strides[is_vector ? 0 : axis];
  laid->whole = lp_view_at(&tensor->format, rows->plan->data[operand], tensor->offset);
  laid->starts = laid->whole;
  for (int i = 0; i < x->rank; i++) {
    int64_t stride = i == axis ? laid->stride : is_vector ? 0 : tensor->strides[i];
    lp_view_append(&laid->whole, x->shape[i], stride);
    if (i != axis)
      lp_view_append(&laid->starts, x->shape[i], stride);
  }
}

void lp_rows_start(lp_rows *rows, const lp_plan *plan) {
  const lp_tensor *x = plan->tensors[LP_ROW_X];
  const int axis = axis_of(plan);
  *rows = (lp_rows){.plan = plan, .count = 1, .length = x->shape[axis], .spacing = 1};
  for (int i = 0; i < x->rank; i++) {
    rows->count *= i == axis ? 1 : x->shape[i];
    rows->spacing *= i > axis ? x->shape[i] : 1;
  }
  rows->rule = lp_row_rule_of(plan, rows->count, rows->length);
  lay_out(rows, LP_ROW_X, LP_ROW_X, axis);
  if (plan->role != LP_ROW_WEIGHT)
    lay_out(rows, LP_ROW_WEIGHT, LP_ROW_WEIGHT, axis);
  if (plan->is_gradient)
    lay_out(rows, LP_ROW_UPSTREAM, LP_UPSTREAM, axis);
  else
    lay_out(rows, LP_ROW_BIAS, LP_ROW_BIAS, axis);
}

static void load(const lp_view *view, int tensor, int64_t first, int count, double *values) {
  if (!view->format) {
    for (int i = 0; i < count; i++)
      values[i] = tensor == LP_ROW_WEIGHT;
    return;
  }
  lp_tile_read(view, first, count, values);
}

void lp_rows_load_row(const lp_rows *rows, int tensor, int64_t row, int64_t first, int count,
                      double *values) {
  const struct lp_row_tensor *laid = &rows->tensors[tensor];
  lp_view view = laid->starts;
  if (view.format) {
    view = lp_view_at(view.format, view.data, lp_view_position(&view, row));
    lp_view_append(&view, rows->length, laid->stride);
  }
  load(&view, tensor, first, count, values);
}

void lp_rows_load(const lp_rows *rows, int tensor, int64_t first, int count, double *values) {
  load(&rows->tensors[tensor].whole, tensor, first, count, values);
}

/* An element's plain definition reads its row, or all rows, and each step is dear. */
static void prepare(lp_plan *plan) {
  enum { COST_OF_A_STEP = 512 };
  const lp_tensor *x = plan->tensors[LP_ROW_X];
  plan->term_count =
      COST_OF_A_STEP * (plan->role == LP_ROW_WEIGHT ? lp_tensor_count(x) : x->shape[axis_of(plan)]);
}

const lp_composite lp_row_composite = {
    .prepare = prepare,
    .plain = lp_plain_row_element,
    .fast = lp_fast_rows,
    .has_signless_zero = true,
};
