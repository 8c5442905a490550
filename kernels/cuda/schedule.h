/* The kernel launches of one call, and the planners that turn each kind of task into launches. */
#ifndef LPRUN_CUDA_SCHEDULE_H
#define LPRUN_CUDA_SCHEDULE_H

#include "common/codings.h"
#include "device.h"
#include "gpu/kernels.h"

typedef struct lp_launch {
  struct lp_launch *next;
  lp_kernel kernel;
  int64_t blocks;
  _Alignas(16) char parameters[];
} lp_launch;

/* After a failure, planners may go on: what they add is never run. */
typedef struct lp_schedule {
  const lp_device *device;
  lp_memory memory;
  lp_launch *first, *last;
  lp_status status;
  char *message;
} lp_schedule;

/* schedule.c */

void lp_add_launch(lp_schedule *schedule, lp_kernel kernel, int64_t blocks, const void *parameters,
                   size_t size);
lp_status lp_run_schedule(const lp_schedule *schedule);
void lp_free_schedule(lp_schedule *schedule);

/* A slot at the start of a new buffer. */
lp_slot lp_add_scratch(lp_schedule *schedule, const lp_format *format, int64_t elements);

/* slots.c */

/* A place without memory, to round into. It has a codec if one rounds that way. */
lp_place lp_place_format(const lp_schedule *schedule, const lp_format *format,
                         lp_rounding_mode rounding, bool saturate);

/* The output's place rounds as the task's last step does. One that is left out has no data. */
lp_place lp_place_slot(const lp_schedule *schedule, const lp_task *task, int slot);

/* Whether a slot is contiguous along one of the task's loops, from multiples of `run` elements. */
bool lp_slot_has_runs(const lp_task *task, int slot, const lp_loop *loop, int run);

/* Whether arithmetic modulo 2^64 gives an integer sum's result. */
bool lp_sum_may_wrap(const lp_task *task);

void lp_drop_unit_loops(lp_nest *nest);

/* Gives a slot row-major strides that end in `stride`, and returns the next. */
int64_t lp_lay_out(lp_nest *nest, int slot, int64_t stride);

/* teams.c */

/* If each slot from `first_slot` on is contiguous or still along the nest's last loop, makes that a
 * loop of runs. */
bool lp_group_into_runs(lp_task *task, lp_nest *nest, int first_slot);

/* Chooses lanes and pieces, and returns the number of blocks. */
int64_t lp_share_out(lp_teams *teams, const lp_task *task, bool may_split);

/* The planners, a file for each. */

void lp_schedule_map(lp_schedule *schedule, const lp_task *task);
void lp_schedule_reduction(lp_schedule *schedule, const lp_task *task);
void lp_schedule_product(lp_schedule *schedule, const lp_task *task);
void lp_schedule_rows(lp_schedule *schedule, const lp_task *task);
void lp_schedule_quantization(lp_schedule *schedule, const lp_task *task);
void lp_schedule_scaled_product(lp_schedule *schedule, const lp_task *task);

/* Schedules a map's first columns if the stream kernel can take them, and returns how many. */
int64_t lp_schedule_stream(lp_schedule *schedule, const lp_task *task);

/* product.c, for scaled.c too */

/* Schedules a product on tensor cores, first copying operands that they cannot take as they lie. */
void lp_schedule_mma(lp_schedule *schedule, lp_task *task, lp_format format,
                     const lp_fusion *fusion);

/* Refuses the call, and returns false, if both factors are fp8 and the device has no such unit. */
bool lp_check_fp8_unit(lp_schedule *schedule, const lp_task *task);

lp_matrix lp_describe_matrix(const lp_schedule *schedule, const lp_task *task, int slot,
                             const lp_loop *lines, const lp_loop *along);

static inline lp_loop *lp_innermost_loop(lp_nest *nest) { return &nest->loops[nest->count - 1]; }

static inline bool lp_codec_gives_f32(lp_codec codec) {
  return codec >= LP_CODEC_F32 && codec <= LP_CODEC_FLOAT4;
}

static inline int64_t lp_divide_up(int64_t count, int64_t unit) {
  return (count + unit - 1) / unit;
}
static inline int64_t lp_least(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t lp_most(int64_t a, int64_t b) { return a > b ? a : b; }

/* The least n with 2^n >= count. */
static inline int lp_ceil_log2(int64_t count) {
  return count > 1 ? 64 - __builtin_clzll(count - 1) : 0;
}

#endif
