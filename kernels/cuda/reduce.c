/* Plans a sum or a maximum. */
#include "schedule.h"

static lp_summation choose_summation(lp_task *task, const lp_reduction *job) {
  if (task->kind == LP_TASK_MAXIMUM)
    return lp_codec_gives_f32(job->places[1].codec) && lp_group_into_runs(task, &task->summed, 1)
               ? LP_SEARCH_RUNS
               : LP_SEARCH_ELEMENTS;
  if (task->slots[0].format.kind != LP_FLOAT)
    return LP_SUM_INTEGERS;
  bool in_f32 = task->slots[0].format.bits < 64 &&
                (job->term == LP_TERM_COPY || job->term == LP_TERM_NEG || job->term == LP_TERM_MUL);
  for (int slot = 1; slot < task->slot_count; slot++)
    in_f32 &= lp_codec_gives_f32(job->places[slot].codec);
  if (in_f32 && lp_group_into_runs(task, &task->summed, 1))
    return LP_SUM_RUNS_ALONG;
  return in_f32 && lp_group_into_runs(task, &task->outer, 1) ? LP_SUM_RUNS_ACROSS : LP_SUM_REALS;
}

/* Sends the job's pieces to scratch, side by side for each output, and returns the task that adds
 * them up. `whole` is the task before its loops were grouped into runs. */
static lp_task divert_pieces(lp_schedule *schedule, lp_reduction *job, const lp_task *whole) {
  static const lp_format candidate = {.name = "candidate", .bits = LP_CANDIDATE_BITS};
  bool searches = whole->kind == LP_TASK_MAXIMUM;
  const lp_format *format = searches                                  ? &candidate
                            : whole->slots[0].format.kind == LP_FLOAT ? &lp_f64
                                                                      : &lp_i64;
  lp_task rest = *whole;
  rest.slot_count = 2;
  rest.slots[1] = lp_add_scratch(schedule, format, lp_nest_size(&whole->outer) * job->teams.pieces);
  rest.steps[0].term = searches ? job->term : LP_TERM_COPY;
  rest.summed = (lp_nest){1, {{job->teams.pieces, {0, 1}}}};
  int64_t stride = job->teams.pieces;
  for (int i = rest.outer.count - 1; i >= 0; i--) {
    lp_loop *loop = &rest.outer.loops[i];
    job->teams.outer.loops[i].strides[0] =
        stride * (loop->length / job->teams.outer.loops[i].length);
    *loop = (lp_loop){loop->length, {loop->strides[0], stride}};
    stride *= loop->length;
  }
  job->places[0] = lp_place_slot(schedule, &rest, 1);
  job->piece_stride = 1;
  job->run_stride = job->teams.pieces;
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
  int64_t blocks =
      lp_share_out(&job.teams, &grouped, summation != LP_SUM_INTEGERS || lp_sum_may_wrap(whole));

  lp_task rest = job.teams.pieces > 1 ? divert_pieces(schedule, &job, whole) : *whole;
  lp_add_launch(schedule, lp_find_reduce_kernel(summation), blocks, &job, sizeof job);
  if (job.teams.pieces > 1)
    schedule_sum(schedule, &rest, divisor);
}

void lp_schedule_reduction(lp_schedule *schedule, const lp_task *task) {
  lp_task plain = *task;
  lp_drop_unit_loops(&plain.outer);
  lp_drop_unit_loops(&plain.summed);
  schedule_sum(schedule, &plain, task->averages ? (double)lp_nest_size(&task->summed) : 1);
}
