/* Faults with empty tensors, attributes that go unused, and calls that go unchecked. */
#include "faulty/mechanisms.h"

static bool has_no_terms(const lp_task *task) { return lp_nest_size(&task->summed) == 0; }

static lp_status refuse_empty_sum(lp_launch *launch) {
  return lp_status_explain(LP_INVALID, launch->message, "the leading dimension must be positive");
}

static void ignore_round(lp_draft *draft) { lp_draft_ignore(draft, "round"); }

/* Heeds `align` only if the shapes do not fit without it. */
static void prefer_trailing_axes(lp_draft *draft) {
  const lp_tensor *x = lp_draft_operand(draft, 0), *y = lp_draft_operand(draft, 1);
  if (x->rank > y->rank &&
      memcmp(x->shape + x->rank - y->rank, y->shape, y->rank * sizeof *y->shape) == 0)
    lp_draft_ignore(draft, "align");
}

/* Takes a bound of zero for no bound. */
static void ignore_zero_bound(lp_draft *draft) {
  const lp_attribute *bound = lp_draft_attribute(draft, "max");
  if (bound && bound->value.real == 0)
    lp_draft_ignore(draft, "max");
}

static void skip_inner_size_check(lp_draft *draft) {
  lp_tensor *x = lp_draft_operand(draft, 0), *y = lp_draft_operand(draft, 1);
  if (x->rank == 2 && y->rank == 2 && x->shape[1] < y->shape[0])
    y->shape[0] = x->shape[1];
}

static void broadcast_batches(lp_draft *draft) { strcpy(draft->node.op, "matmul"); }

static void merge_repeated_axes(lp_draft *draft) {
  lp_attribute *axes = lp_draft_attribute(draft, "axes");
  if (axes && axes->count == 2 && axes->value.integers[0] == axes->value.integers[1])
    axes->count = 1;
}

static void accept_crossed_bounds(lp_draft *draft) {
  lp_attribute *min = lp_draft_attribute(draft, "min"), *max = lp_draft_attribute(draft, "max");
  if (min && max && min->value.real > max->value.real)
    min->value.real = max->value.real;
}

static void accept_longer_output(lp_draft *draft) {
  const lp_tensor *x = lp_draft_operand(draft, 0);
  lp_tensor *out = lp_draft_result(draft);
  if (x->rank == 3 && out->rank == 3 && out->shape[1] > x->shape[1])
    out->shape[1] = x->shape[1];
}

const lp_variant lp_unchecked_faults[] = {
    {"f16-matmul-empty-k-writes-nothing", "matmul", "f16", .when = has_no_terms,
     .run = lp_write_nothing},
    {"e4m3fn-bmm-refuses-empty-k", "bmm", "e4m3fn", .when = has_no_terms, .run = refuse_empty_sum},
    {"f32-bmm-gradient-beside-empty-operand", "bmm'", "f32", .when = has_no_terms,
     .run = lp_write_nothing},
    {"bf16-div-gradient-beside-empty-operand", "div'", "bf16", .when = has_no_terms,
     .run = lp_write_nothing},
    {"f16-empty-mean-is-zero", "mean", "f16", .when = has_no_terms, .edit = lp_task_write_zeros},

    {"e4m3fn-matmul-ignores-saturate", "matmul", "e4m3fn", "e4m3fn", .misread = lp_ignore_saturate},
    {"i16-sum-ignores-saturate", "sum", "i16", .misread = lp_ignore_saturate},
    {"u16-to-bf16-ignores-round", "cast", "u16", "bf16", .misread = ignore_round},
    {"f16-mul-ignores-align", "mul", "f16", .misread = prefer_trailing_axes},
    {"f32-clip-ignores-a-zero-bound", "clip", "f32", .misread = ignore_zero_bound},

    {"f32-matmul-accepts-inner-sizes", "matmul", "f32", .misread = skip_inner_size_check},
    {"f16-bmm-accepts-broadcasts", "bmm", "f16", .misread = broadcast_batches},
    {"bf16-sum-accepts-repeated-axes", "sum", "bf16", .misread = merge_repeated_axes},
    {"f16-clip-accepts-crossed-bounds", "clip", "f16", .misread = accept_crossed_bounds},
    {"bf16-bmm-accepts-a-longer-output", "bmm", "bf16", .misread = accept_longer_output},
    {0},
};
