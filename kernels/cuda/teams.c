/* Shares the terms of sums, rows and blocks among teams of threads. Nothing here asks the device,
 * so every GPU adds in the same order. */
#include "schedule.h"

#include <stdlib.h>

enum {
  WARP_SHIFT = 5,
  BUSY_BLOCKS = 1024, /* enough to fill a large GPU */
  LEAST_LANE_TERMS = 4,
  LEAST_PIECE_LANE_TERMS = 16,
};

bool lp_group_into_runs(lp_task *task, lp_nest *nest, int first_slot) {
  if (nest->count == 0)
    return false;
  lp_loop *loop = lp_innermost_loop(nest);
  for (int slot = first_slot; slot < task->slot_count; slot++)
    if (loop->strides[slot] && !lp_slot_has_runs(task, slot, loop, LP_TEAM_RUN))
      return false;
  if (loop->length % LP_TEAM_RUN)
    return false;
  loop->length /= LP_TEAM_RUN;
  for (int slot = 0; slot < task->slot_count; slot++)
    loop->strides[slot] *= LP_TEAM_RUN;
  return true;
}

/* How far apart the inputs of neighbouring points lie. */
static int64_t spread(const lp_nest *nest) {
  if (nest->count == 0)
    return INT64_MAX;
  int64_t distance = 0;
  for (int slot = 1; slot < LP_TEAM_SLOTS; slot++)
    distance += llabs(nest->loops[nest->count - 1].strides[slot]);
  return distance;
}

int64_t lp_share_out(lp_teams *teams, const lp_task *task, bool may_split) {
  *teams = (lp_teams){.outputs = lp_nest_size(&task->outer),
                      .terms = lp_nest_size(&task->summed),
                      .adjacent_lanes = spread(&task->summed) <= spread(&task->outer),
                      .outer = task->outer,
                      .summed = task->summed};
  int most_shift = LP_BLOCK_SHIFT;
  if (!teams->adjacent_lanes)
    most_shift -= (int)lp_least(lp_ceil_log2(teams->outputs), WARP_SHIFT);
  teams->lane_shift = (int)lp_least(lp_ceil_log2(teams->terms / LEAST_LANE_TERMS), most_shift);

  int64_t blocks = lp_divide_up(teams->outputs, LP_BLOCK_THREADS >> teams->lane_shift);
  int64_t most_pieces = (teams->terms >> teams->lane_shift) / LEAST_PIECE_LANE_TERMS;
  teams->pieces = may_split ? lp_most(lp_least(BUSY_BLOCKS / blocks, most_pieces), 1) : 1;
  teams->piece_length = lp_divide_up(teams->terms, teams->pieces);
  return blocks * teams->pieces;
}
