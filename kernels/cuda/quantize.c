/* Plans a quantization that finds its scales. */
#include "schedule.h"

enum { VALUES = LP_QUANTIZED_VALUES, X = LP_QUANTIZED_X, SCALES = LP_QUANTIZED_SCALES, AMAX };

/* Blocks too few and large for a team each are searched first, and then quantized in pieces. */
static lp_place search_blocks(lp_schedule *schedule, const lp_task *task, lp_teams *teams) {
  lp_task search = {.kind = LP_TASK_MAXIMUM,
                    .slot_count = 2,
                    .step_count = 1,
                    .slots = {lp_add_scratch(schedule, &lp_f32, teams->outputs), task->slots[X]},
                    .outer = task->outer,
                    .summed = task->summed,
                    .steps = {{.term = LP_TERM_ABS, .format = lp_f32}}};
  lp_lay_out(&search.outer, 0, 1);
  lp_lay_out(&teams->outer, AMAX, 1);
  lp_schedule_reduction(schedule, &search);
  return lp_place_slot(schedule, &search, 0);
}

void lp_schedule_quantization(lp_schedule *schedule, const lp_task *task) {
  lp_quantizer job = {.how = task->quantization};
  for (int slot = VALUES; slot <= SCALES; slot++)
    job.places[slot] = lp_place_slot(schedule, task, slot);
  job.places[SCALES].coding.saturate = true;
  if (task->slot_count > LP_QUANTIZED_TENSOR_SCALE)
    job.tensor_scale = lp_place_slot(schedule, task, LP_QUANTIZED_TENSOR_SCALE);

  lp_task grouped = *task;
  bool in_runs = lp_codec_gives_f32(job.places[X].codec) &&
                 job.places[VALUES].codec != LP_CODEC_NONE &&
                 lp_group_into_runs(&grouped, &grouped.summed, 0);
  job.x_is_broadcast = in_runs && lp_innermost_loop(&grouped.summed)->strides[X] == 0;
  int64_t blocks = lp_share_out(&job.teams, &grouped, true);
  if (job.teams.pieces > 1)
    job.places[AMAX] = search_blocks(schedule, task, &job.teams);
  lp_add_launch(schedule, lp_find_quantize_kernel(in_runs), blocks, &job, sizeof job);
}
