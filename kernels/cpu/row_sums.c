/* Runs sum and mean along rows whose terms lie close together, in one sweep. */
#include "accumulator.h"
#include "desk.h"

#include <stdlib.h>

bool lp_row_sums_serve(const lp_engine *engine, const lp_task *task) {
  const lp_loop *row = task->summed.loops;
  return task->kind == LP_TASK_REDUCE && task->steps[0].term == LP_TERM_COPY &&
         task->summed.count == 1 && row->strides[1] && llabs(row->strides[1]) <= 2 &&
         row->length >= LP_GROUP && lp_accumulator_bits(engine, task) <= 64;
}

static void sum_terms(lp_desk *desk, lp_totals *totals) {
  const bool of_reals = desk->sheets->task->steps[0].format.kind == LP_FLOAT;
  lp_pass pass = lp_desk_pass(desk, of_reals ? LP_PASS_SUM : LP_PASS_INTEGER_SUM, totals);
  pass.upcoming[0] = lp_desk_upcoming(desk, 1);
  desk->sheets->kernels->pass(&pass);
}

static void merge_sums(const lp_desk *desk, lp_totals *totals, const lp_totals *later) {
  lp_desk_merge_sums(desk, 1, totals, later);
}

static void run_rows(lp_desk *desk) {
  const lp_sheets *sheets = desk->sheets;
  lp_desk_sweep(desk, sum_terms, merge_sums);
  lp_accumulator_finish(sheets->kernels, sheets->task, desk->totals->of, desk->rows.size);
  lp_desk_write_rows(desk, &sheets->ports[0], 0, desk->totals->of);
}

void lp_row_sums_run(const lp_engine *engine, const lp_task *task) {
  lp_sheets sheets;
  lp_sheets_open(&sheets, engine, task, lp_accumulator_bits(engine, task) <= 32);
  lp_sheets_cut(&sheets, LP_SHEETS_READ_ONCE, INT64_MAX);
  lp_sheets_run(&sheets, run_rows);
}
