/* Plans a softmax, a norm or a gradient of one. */
#include "schedule.h"

/* Gives each argument the slot after its number, whether or not the others are there. */
static lp_task fix_slots(const lp_task *task) {
  lp_task fixed = *task;
  fixed.slot_count = LP_TEAM_SLOTS;
  for (int slot = 1; slot < LP_TEAM_SLOTS; slot++) {
    int source = task->steps[0].arguments[slot - 1];
    bool present = source != LP_NO_SLOT;
    fixed.slots[slot] = present ? task->slots[source] : (lp_slot){.buffer = LP_NO_TENSOR};
    fixed.summed.loops[0].strides[slot] = present ? task->summed.loops[0].strides[source] : 0;
    for (int i = 0; i < task->outer.count; i++)
      fixed.outer.loops[i].strides[slot] = present ? task->outer.loops[i].strides[source] : 0;
  }
  return fixed;
}

static void launch_rows(lp_schedule *schedule, lp_task *task, lp_domain domain) {
  const lp_step *step = &task->steps[0];
  lp_rows job = {.term = step->term,
                 .length = task->summed.loops[0].length,
                 .eps = step->eps,
                 .sums_upstream = step->term == LP_TERM_SOFTMAX_GRADIENT ||
                                  step->term == LP_TERM_LOG_SOFTMAX_GRADIENT ||
                                  step->term == LP_TERM_LAYER_NORM_GRADIENT ||
                                  step->term == LP_TERM_RMS_NORM_GRADIENT};
  for (int slot = 0; slot < LP_TEAM_SLOTS; slot++)
    job.places[slot] = lp_place_slot(schedule, task, slot);
  bool in_runs =
      lp_codec_gives_f32(job.places[1].codec) && lp_group_into_runs(task, &task->summed, 0);
  int64_t blocks = lp_share_out(&job.teams, task, false);
  lp_add_launch(schedule, lp_find_rows_kernel(domain, in_runs), blocks, &job, sizeof job);
}

/* Each row's share goes to scratch, where an ordinary reduction adds them in its fixed order. */
static void schedule_weight_gradient(lp_schedule *schedule, lp_task *rows, lp_domain domain) {
  lp_task sum = {.kind = LP_TASK_REDUCE,
                 .slot_count = 2,
                 .step_count = 1,
                 .slots = {rows->slots[0]},
                 .outer = rows->summed,
                 .summed = rows->outer,
                 .steps = {{.term = LP_TERM_COPY, .format = rows->slots[0].format}}};
  int64_t size = lp_lay_out(&rows->outer, 0, lp_lay_out(&rows->summed, 0, 1));
  lp_lay_out(&sum.summed, 1, lp_lay_out(&sum.outer, 1, 1));
  rows->slots[0] = sum.slots[1] =
      lp_add_scratch(schedule, domain == LP_DOUBLES ? &lp_f64 : &lp_f32, size);
  launch_rows(schedule, rows, domain);
  lp_schedule_reduction(schedule, &sum);
}

void lp_schedule_rows(lp_schedule *schedule, const lp_task *task) {
  lp_task rows = fix_slots(task);
  lp_domain domain = task->slots[0].format.bits == 64 ? LP_DOUBLES : LP_FLOATS;
  lp_term term = task->steps[0].term;
  if (term == LP_TERM_LAYER_NORM_WEIGHT_GRADIENT || term == LP_TERM_RMS_NORM_WEIGHT_GRADIENT)
    schedule_weight_gradient(schedule, &rows, domain);
  else
    launch_rows(schedule, &rows, domain);
}
