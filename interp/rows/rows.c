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

LP_CLONES static void fill_absent(int tensor, int count, double *values) {
  for (int i = 0; i < count; i++)
    values[i] = tensor == LP_ROW_WEIGHT;
}

void lp_rows_load(const lp_rows *rows, int tensor, int64_t first, int count, double *values) {
  const lp_view *whole = &rows->tensors[tensor].whole;
  if (whole->format)
    lp_tile_read(whole, first, count, values);
  else
    fill_absent(tensor, count, values);
}

void lp_rows_load_across(const lp_rows *rows, int tensor, int64_t row, int width, int64_t place,
                         int places, double *values) {
  const struct lp_row_tensor *laid = &rows->tensors[tensor];
  lp_view starts = laid->starts;
  if (!starts.format) {
    fill_absent(tensor, places * width, values);
    return;
  }
  starts.offset += place * laid->stride;
  const int last = starts.rank - 1;
  if (row % starts.shape[last] + width <= starts.shape[last]) { /* the rows are evenly spaced */
    lp_view view = lp_view_at(starts.format, starts.data, lp_view_position(&starts, row));
    lp_view_append(&view, places, laid->stride);
    lp_view_append(&view, width, starts.strides[last]);
    lp_tile_read(&view, 0, places * width, values);
    return;
  }
  for (int i = 0; i < places; i++, starts.offset += laid->stride)
    lp_tile_read(&starts, row, width, values + i * width);
}

/* An audit adds a row up in MPFR, which takes as long as some 200 rows on the fast path. The judge
 * draws it from term_count/16 elements. That makes it one row in 32 of a small result, where it is
 * cheap, and one in 2,048 of a large one. An element of a weight's gradient reads all rows. */
static void prepare(lp_plan *plan) {
  enum { SMALL = 512, MOST_RARITY = 64 };
  const lp_tensor *x = plan->tensors[LP_ROW_X];
  const int64_t length = x->shape[axis_of(plan)];
  const int64_t rarity = lp_min(lp_max(plan->result.count / SMALL, 1), MOST_RARITY);
  plan->term_count =
      16 * 32 * lp_max(rarity * length, plan->role == LP_ROW_WEIGHT ? lp_tensor_count(x) : 0);
}

const lp_composite lp_row_composite = {
    .prepare = prepare,
    .plain = lp_plain_row_element,
    .fast = lp_fast_rows,
    .has_signless_zero = true,
};
