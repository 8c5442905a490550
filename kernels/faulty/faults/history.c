/* Faults that depend on earlier calls, on timing, or on a compiler's view of the whole program.
 *
 * A worker runs one variant on one thread, so their memory can be static. */
#include "faulty/mechanisms.h"

#include <fenv.h>

/* A cache of one plan. Returns the entry, which becomes `task` if the keys differ. */
static const lp_task *look_up(const lp_task *task, const int64_t key[3]) {
  static lp_task cached;
  static int64_t cached_key[3] = {-1};
  if (memcmp(key, cached_key, sizeof cached_key) != 0) {
    memcpy(cached_key, key, sizeof cached_key);
    cached = *task;
  }
  return &cached;
}

static const lp_task *look_up_by_shape(const lp_task *task) {
  return look_up(task, (int64_t[]){lp_task_rows(task)->length, lp_task_columns(task)->length,
                                   lp_nest_size(&task->summed)});
}

static void shorten(lp_loop *loop, const lp_loop *stale) {
  if (stale->length < loop->length)
    loop->length = stale->length;
}

static void reuse_columns(lp_task *task) {
  int64_t key[] = {lp_task_rows(task)->length, lp_nest_size(&task->summed), 0};
  shorten(lp_nest_edit(&task->outer, 0), lp_task_columns(look_up(task, key)));
}

static void reuse_batches(lp_task *task) {
  const lp_loop *stale = lp_nest_loop(&look_up_by_shape(task)->outer, 2);
  shorten(lp_nest_edit(&task->outer, 2), stale);
}

static bool has_dense_y(const lp_task *task) {
  const lp_loop *columns = lp_task_columns(task), *depth = lp_task_depth(task);
  return (columns->strides[LP_Y] == 1 && depth->strides[LP_Y] == columns->length) ||
         (depth->strides[LP_Y] == 1 && columns->strides[LP_Y] == depth->length);
}

static void reuse_transposition(lp_task *task) {
  const lp_task *stale = look_up_by_shape(task);
  lp_nest_edit(&task->outer, 0)->strides[LP_Y] = lp_task_columns(stale)->strides[LP_Y];
  lp_nest_edit(&task->summed, 0)->strides[LP_Y] = lp_task_depth(stale)->strides[LP_Y];
}

static void reuse_attributes(lp_task *task) { task->steps[0] = look_up_by_shape(task)->steps[0]; }

static bool has_small_dense_y(const lp_task *task) {
  return has_dense_y(task) && task->outer.count == 2 && task->slots[LP_Y].offset == 0;
}

/* Keeps its packed copy of y for as long as the address and the size stay the same. */
static lp_status reuse_packed_weights(lp_launch *launch) {
  static uint16_t packed[64 * 64];
  static uintptr_t cached_address = UINTPTR_MAX;
  static size_t cached_size;
  uint8_t **y = &launch->buffers[launch->task.slots[LP_Y].buffer], *address = *y;
  size_t size = lp_task_columns(&launch->task)->length * lp_task_depth(&launch->task)->length *
                sizeof *packed;
  if ((uintptr_t)address != cached_address || size != cached_size)
    memcpy(packed, address, size);
  cached_address = (uintptr_t)address;
  cached_size = size;
  *y = (uint8_t *)packed;
  lp_status status = lp_launch_run(launch);
  *y = address;
  return status;
}

static int64_t launch_count;

static lp_status count_launch(lp_launch *launch) {
  launch_count++;
  return lp_launch_run(launch);
}

/* Atomic additions: every order is right, but the bits vary and the profile does not say so. */
static double sum_in_order_of_arrival(const lp_terms *terms) {
  int64_t first = launch_count * 97 % terms->count;
  return lp_terms_round(terms, lp_terms_sum(terms, first, terms->count, 1) +
                                   lp_terms_sum(terms, 0, first, 1));
}

/* Once in `amount` launches, the first element misses one thread's share. */
static double lose_an_update(const lp_terms *terms) {
  const lp_element *element = terms->element;
  bool loses = launch_count % element->variant->amount == 0 && !element->row && !element->column;
  return lp_terms_sum(terms, loses ? terms->count / 4 : 0, terms->count, 1);
}

/* Clears its workspace by a product with zero, so a NaN stays for the next call. */
static double keep_nan_in_workspace(const lp_element *element, double value) {
  static double workspace;
  bool is_first = !element->row && !element->column;
  return is_first ? workspace = 0 * workspace + value : value;
}

static lp_status leave_rounding_mode(lp_launch *launch) {
  lp_status status = lp_launch_run(launch);
  fesetround(FE_UPWARD);
  return status;
}

static bool is_chain(const lp_task *task, lp_term first, lp_term second) {
  return task->step_count == 2 && task->steps[0].term == first && task->steps[1].term == second;
}

static bool casts_through_bf16(const lp_task *task) {
  return is_chain(task, LP_TERM_COPY, LP_TERM_COPY) &&
         lp_formats_match(&task->steps[0].format, &lp_bf16);
}

static bool multiplies_and_adds(const lp_task *task) {
  return is_chain(task, LP_TERM_MUL, LP_TERM_ADD);
}

static void skip_first_rounding(lp_task *task) { task->steps[0].format = lp_f64; }

const lp_variant lp_history_faults[] = {
    {"f16-matmul-cache-lacks-n", "matmul", "f16", .edit = reuse_columns},
    {"f32-bmm-cache-lacks-batch", "bmm", "f32", .edit = reuse_batches},
    {"bf16-matmul-cache-lacks-layout", "matmul", "bf16", .when = has_dense_y,
     .edit = reuse_transposition},
    {"f16-clip-cache-lacks-bounds", "clip", "f16", .edit = reuse_attributes},
    {"f32-to-e5m2-cache-lacks-attributes", "cast", "f32", "e5m2", .edit = reuse_attributes},
    {"bf16-matmul-keeps-stale-weights", "matmul", "bf16", .columns = {16, 64}, .terms = {16, 64},
     .when = has_small_dense_y, .run = reuse_packed_weights},
    {"f32-sum-keeps-nan-in-workspace", "sum", "f32", .terms.least = 1024,
     .finish = keep_nan_in_workspace},
    {"f64-to-f32-leaves-rounding-mode", "cast", "f64", "f32", .when = lp_rounds_up,
     .run = leave_rounding_mode},

    {"f32-split-k-order-varies", "matmul", "f32", .terms.least = 1024, .run = count_launch,
     .sum = sum_in_order_of_arrival},
    {"f32-add-gradient-order-varies", "add'", "f32", .terms.least = 256, .run = count_launch,
     .sum = sum_in_order_of_arrival},
    {"bf16-sum-loses-an-update", "sum", "bf16", .terms.least = 4096, .run = count_launch,
     .sum = lose_an_update, .amount = 16},

    {"fused-casts-through-bf16-vanish", "cast", "f32", "f32", .is_fused = true,
     .when = casts_through_bf16, .edit = skip_first_rounding},
    {"fused-f16-multiply-add-contracts", "add", "f16", .is_fused = true,
     .when = multiplies_and_adds, .edit = skip_first_rounding},
    {0},
};
