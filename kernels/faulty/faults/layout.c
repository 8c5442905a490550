/* Faults that assume strides, alignment, or that tensors lie apart. */
#include "faulty/mechanisms.h"

#include <stdlib.h>

/* Takes a tensor for row-major from its lowest element on, if that stays within its storage. */
static void assume_row_major(lp_tensor *tensor) {
  lp_tensor assumed = *tensor;
  int64_t count = 1, span = 1;
  for (int axis = tensor->rank - 1; axis >= 0; axis--) {
    int64_t reach = (tensor->shape[axis] - 1) * tensor->strides[axis];
    assumed.offset += reach < 0 ? reach : 0;
    assumed.strides[axis] = count;
    count *= tensor->shape[axis];
    span += llabs(reach);
  }
  if (count > 0 && count <= span)
    *tensor = assumed;
}

static void ignore_output_strides(lp_draft *draft) { assume_row_major(lp_draft_result(draft)); }

static void ignore_upstream_strides(lp_draft *draft) {
  assume_row_major(&draft->tensors[draft->node.upstream]);
}

static void ignore_negative_strides(lp_draft *draft) {
  if (lp_draft_operand(draft, 0)->rank > 0 && lp_draft_operand(draft, 0)->strides[0] < 0)
    assume_row_major(lp_draft_operand(draft, 0));
}

/* A transposed y is taken to have no room between its columns. */
static void ignore_leading_dimension(lp_draft *draft) {
  lp_tensor *y = lp_draft_operand(draft, 1);
  int last = y->rank - 1;
  if (last > 0 && y->strides[last - 1] == 1 && y->strides[last] > y->shape[last - 1])
    y->strides[last] = y->shape[last - 1];
}

static void start_at_a_whole_byte(lp_draft *draft) {
  lp_draft_operand(draft, 0)->offset &= ~INT64_C(1);
}

static bool has_expanded_batch(const lp_task *task) {
  const lp_loop *batch = lp_nest_loop(&task->outer, 2);
  return batch->length > 1 && batch->strides[LP_X] == 0;
}

static void run_first_batch(lp_task *task) { lp_nest_edit(&task->outer, 2)->length = 1; }

static bool has_odd_y_offset(const lp_task *task) { return task->slots[LP_Y].offset % 2; }

/* Checks for 8 bytes where the vector loads need 16. */
static bool has_half_aligned_x(const lp_task *task) {
  return lp_has_dense_rows(task, LP_X) && task->slots[LP_X].offset % 8 == 4;
}

static bool has_odd_output_offset(const lp_task *task) { return task->slots[LP_OUT].offset % 2; }

static lp_status report_misalignment(lp_launch *launch) {
  return lp_status_explain(LP_FAILED, launch->message, "misaligned address");
}

static void align_x_down(lp_task *task) { task->slots[LP_X].offset &= ~INT64_C(7); }

/* Peels one element to align its stores, and forgets to compute it. */
static lp_status skip_peeled_element(lp_launch *launch) {
  return lp_launch_run_columns(launch, 1, lp_task_columns(&launch->task)->length);
}

/* Clears the output and then accumulates into it, so y is gone before it is read. */
static void clear_overlapping_output(lp_draft *draft) {
  lp_tensor *x = lp_draft_operand(draft, 0), *y = lp_draft_operand(draft, 1);
  if (y->rank == 1 && x->rank == 2 && y->buffer == lp_draft_result(draft)->buffer)
    x->shape[1] = y->shape[0] = 0;
}

/* The kernel for x -= y also serves where the output is y. */
static void swap_operands_in_place(lp_draft *draft) {
  int32_t *operands = draft->node.operands, x = operands[0];
  if (lp_draft_operand(draft, 1)->buffer == lp_draft_result(draft)->buffer) {
    operands[0] = operands[1];
    operands[1] = x;
  }
}

/* Takes two views of one buffer for the same tensor, and squares it. */
static void square_shared_storage(lp_draft *draft) {
  lp_tensor *x = lp_draft_operand(draft, 0), *y = lp_draft_operand(draft, 1);
  if (x->buffer == y->buffer && x->offset == y->offset && lp_tensor_has_shape(x, y->rank, y->shape))
    *y = *x;
}

const lp_variant lp_layout_faults[] = {
    {"bf16-bmm-expanded-batch-runs-once", "bmm", "bf16", .when = has_expanded_batch,
     .edit = run_first_batch},
    {"f16-matmul-ignores-output-strides", "matmul", "f16", .misread = ignore_output_strides},
    {"f32-clip-ignores-output-strides", "clip", "f32", .misread = ignore_output_strides},
    {"f16-mul-gradient-ignores-upstream-strides", "mul'", "f16",
     .misread = ignore_upstream_strides},
    {"bf16-sum-ignores-negative-strides", "sum", "bf16", .misread = ignore_negative_strides},
    {"e5m2-matmul-ignores-leading-dimension", "matmul", "e5m2",
     .misread = ignore_leading_dimension},

    {"f16-matmul-needs-aligned-y", "matmul", "f16", .when = has_odd_y_offset,
     .run = report_misalignment},
    {"bf16-add-needs-16-bytes", "add", "bf16", .columns.least = 8, .when = has_half_aligned_x,
     .edit = align_x_down},
    {"f32-to-f16-skips-peeled-element", "cast", "f32", "f16", .when = has_odd_output_offset,
     .run = skip_peeled_element},
    {"e2m1-to-f16-starts-at-a-whole-byte", "cast", "e2m1", "f16", .misread = start_at_a_whole_byte},

    {"f32-gemv-clears-overlapping-output", "matmul", "f32", .misread = clear_overlapping_output},
    {"bf16-sub-into-y-swaps-operands", "sub", "bf16", .misread = swap_operands_in_place},
    {"f32-mul-squares-shared-storage", "mul", "f32", .misread = square_shared_storage},
    {0},
};
