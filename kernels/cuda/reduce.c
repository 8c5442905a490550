/* Plans a reduction. Nothing here asks the device, so every GPU adds in the same order. */
#include "schedule.h"

#include <stdlib.h>

enum {
  WARP_SHIFT = 5,
  BUSY_BLOCKS = 1024, /* enough to fill a large GPU */
  LEAST_LANE_TERMS = 4,
  LEAST_PIECE_LANE_TERMS = 16,
};

/* If every input is contiguous or still along the nest's last loop, makes that a loop of runs. */
static bool group_into_runs(lp_task *task, lp_nest *nest) {
  if (nest->count == 0)
    return false;
  lp_loop *loop = lp_innermost_loop(nest);
  for (int slot = 1; slot < task->slot_count; slot++)
    if (loop->strides[slot] && !lp_slot_has_runs(task, slot, loop, LP_REDUCE_RUN))
      return false;
  if (loop->length % LP_REDUCE_RUN)
    return false;
  loop->length /= LP_REDUCE_RUN;
  for (int slot = 0; slot < task->slot_count; slot++)
    loop->strides[slot] *= LP_REDUCE_RUN;
  return true;
}

static lp_summation choose_summation(lp_task *task, const lp_reduction *job) {
  if (task->slots[0].format.kind != LP_FLOAT)
    return LP_SUM_INTEGERS;
  bool in_f32 = task->slots[0].format.bits < 64 &&
                (job->term == LP_TERM_COPY || job->term == LP_TERM_NEG || job->term == LP_TERM_MUL);
  for (int slot = 1; slot < task->slot_count; slot++)
    in_f32 &= lp_codec_gives_f32(job->places[slot].codec);
  if (in_f32 && group_into_runs(task, &task->summed))
    return LP_SUM_RUNS_ALONG;
  return in_f32 && group_into_runs(task, &task->outer) ? LP_SUM_RUNS_ACROSS : LP_SUM_REALS;
}

/* How far apart the inputs of neighbouring points lie. */
static int64_t spread(const lp_nest *nest) {
  if (nest->count == 0)
    return INT64_MAX;
  int64_t distance = 0;
  for (int slot = 1; slot < LP_REDUCE_SLOTS; slot++)
    distance += llabs(nest->loops[nest->count - 1].strides[slot]);
  return distance;
}

/* Chooses lanes and pieces, and returns the number of blocks for one piece. */
static int64_t share_out(lp_reduction *job, bool may_split) {
  job->adjacent_lanes = spread(&job->summed) <= spread(&job->outer);
  int most_shift = LP_BLOCK_SHIFT;
  if (!job->adjacent_lanes)
    most_shift -= (int)lp_least(lp_ceil_log2(job->outputs), WARP_SHIFT);
  job->lane_shift = (int)lp_least(lp_ceil_log2(job->terms / LEAST_LANE_TERMS), most_shift);

  int64_t blocks = lp_divide_up(job->outputs, LP_BLOCK_THREADS >> job->lane_shift);
  int64_t most_pieces = (job->terms >> job->lane_shift) / LEAST_PIECE_LANE_TERMS;
  job->pieces = may_split ? lp_most(lp_least(BUSY_BLOCKS / blocks, most_pieces), 1) : 1;
  job->piece_length = lp_divide_up(job->terms, job->pieces);
  return blocks;
}

/* Sends the job's pieces to scratch, side by side for each output, and returns the task that adds
 * them up. `whole` is the task before its loops were grouped into runs. */
static lp_task divert_pieces(lp_schedule *schedule, lp_reduction *job, const lp_task *whole) {
  const lp_format *format = whole->slots[0].format.kind == LP_FLOAT ? &lp_f64 : &lp_i64;
  lp_task rest = *whole;
  rest.slot_count = 2;
  rest.slots[1] = lp_add_scratch(schedule, format, lp_nest_size(&whole->outer) * job->pieces);
  rest.steps[0].term = LP_TERM_COPY;
  rest.summed = (lp_nest){1, {{job->pieces, {0, 1}}}};
  int64_t stride = job->pieces;
  for (int i = rest.outer.count - 1; i >= 0; i--) {
    lp_loop *loop = &rest.outer.loops[i];
    job->outer.loops[i].strides[0] = stride * (loop->length / job->outer.loops[i].length);
    *loop = (lp_loop){loop->length, {loop->strides[0], stride}};
    stride *= loop->length;
  }
  job->places[0] = lp_place_slot(schedule, &rest, 1);
  job->piece_stride = 1;
  job->run_stride = job->pieces;
  job->divisor = 1;
  return rest;
}

static void schedule_sum(lp_schedule *schedule, const lp_task *whole, double divisor) {
  lp_reduction job = {
      .divisor = divisor, .term = whole->steps[0].term, .slot_count = whole->slot_count};
  for (int slot = 0; slot < whole->slot_count; slot++)
    job.places[slot] = lp_place_slot(schedule, whole, slot);
  if (whole->outer.count)
    job.run_stride = whole->outer.loops[whole->outer.count - 1].strides[0];
  lp_task grouped = *whole;
  lp_summation summation = choose_summation(&grouped, &job);
  job.outer = grouped.outer;
  job.summed = grouped.summed;
  job.outputs = lp_nest_size(&job.outer);
  job.terms = lp_nest_size(&job.summed);
  int64_t blocks = share_out(&job, summation != LP_SUM_INTEGERS || lp_sum_may_wrap(whole));

  lp_task rest = job.pieces > 1 ? divert_pieces(schedule, &job, whole) : *whole;
  lp_add_launch(schedule, lp_find_reduce_kernel(summation), blocks * job.pieces, &job, sizeof job);
  if (job.pieces > 1)
    schedule_sum(schedule, &rest, divisor);
}

void lp_schedule_reduction(lp_schedule *schedule, const lp_task *task) {
  lp_task plain = *task;
  lp_drop_unit_loops(&plain.outer);
  lp_drop_unit_loops(&plain.summed);
  schedule_sum(schedule, &plain, task->averages ? (double)lp_nest_size(&task->summed) : 1);
}
