/* Plans a map: the stream kernel where it can, else the tiled copy or the general kernel. */
#include "schedule.h"

#include <stdlib.h>

enum { LEAST_COPY_SIDE = 16 };

static bool schedule_copy(lp_schedule *schedule, const lp_task *task) {
  const lp_format *format = &task->slots[0].format;
  const lp_step *step = &task->steps[0];
  if (task->step_count > 1 || step->term != LP_TERM_COPY || step->saturate ||
      !lp_formats_match(format, &task->slots[1].format) || format->padding_bits ||
      (format->bits != 8 && format->bits != 16) || task->outer.count < 2)
    return false;

  /* The output is closest together along the last loop. Pair it with the input's best other. */
  lp_copy copy = {task->outer, lp_place_slot(schedule, task, 0), lp_place_slot(schedule, task, 1)};
  lp_loop *columns = lp_innermost_loop(&copy.nest), *rows = columns - 1;
  for (lp_loop *loop = copy.nest.loops; loop < rows; loop++)
    if (llabs(loop->strides[1]) < llabs(rows->strides[1])) {
      lp_loop closer = *loop;
      *loop = *rows;
      *rows = closer;
    }
  if (lp_least(rows->length, columns->length) < LEAST_COPY_SIDE)
    return false;
  int64_t blocks = lp_nest_size(&copy.nest) / rows->length / columns->length *
                   lp_divide_up(rows->length, LP_COPY_TILE) *
                   lp_divide_up(columns->length, LP_COPY_TILE);
  lp_add_launch(schedule, lp_find_copy_kernel(), blocks, &copy, sizeof copy);
  return true;
}

static void schedule_elements(lp_schedule *schedule, const lp_task *task) {
  lp_map map = {.points = lp_nest_size(&task->outer),
                .slot_count = task->slot_count,
                .step_count = task->step_count,
                .nest = task->outer};
  for (int slot = 0; slot < task->slot_count; slot++)
    map.places[slot] = lp_place_slot(schedule, task, slot);
  for (int i = 0; i < task->step_count; i++) {
    const lp_step *step = &task->steps[i];
    map.places[LP_TASK_SLOTS + i] =
        lp_place_format(schedule, &step->format, step->rounding, step->saturate);
    map.steps[i] = (lp_map_step){.term = step->term,
                                 .argument_count = step->argument_count,
                                 .min = step->min,
                                 .max = step->max,
                                 .count = step->count};
    for (int j = 0; j < step->argument_count; j++)
      map.steps[i].arguments[j] = step->arguments[j];
  }
  lp_add_launch(schedule, lp_find_map_kernel(), lp_divide_up(map.points, LP_BLOCK_THREADS), &map,
                sizeof map);
}

void lp_schedule_map(lp_schedule *schedule, const lp_task *task) {
  lp_task rest = *task;
  lp_drop_unit_loops(&rest.outer);
  int64_t streamed = lp_schedule_stream(schedule, &rest);
  if (streamed) {
    lp_loop *row = lp_innermost_loop(&rest.outer);
    row->length -= streamed;
    for (int slot = 0; slot < rest.slot_count; slot++)
      rest.slots[slot].offset += streamed * row->strides[slot];
  }
  if (lp_nest_size(&rest.outer) > 0 && !schedule_copy(schedule, &rest))
    schedule_elements(schedule, &rest);
}
