/* Runs softmax, log_softmax and their gradients: a sweep for the maximum, one for the sum of
 * exponentials, and one that writes. */
#include "sheets.h"

#include <string.h>

static const lp_step *step_of(const lp_desk *desk) { return desk->sheets->task->steps; }

static void find_maximum(lp_desk *desk, lp_totals *totals) {
  lp_pass pass = lp_desk_pass(desk, LP_PASS_PEAK, totals);
  desk->sheets->kernels->pass(&pass);
}

static void merge_maxima(const lp_desk *desk, lp_totals *totals, const lp_totals *later) {
  lp_desk_merge_maxima(desk, &lp_f32, totals, later);
}

/* Leaves them in the first spare sheet. */
static lp_pass exponentiate(lp_desk *desk, lp_totals *totals) {
  lp_pass pass = lp_desk_pass(desk, LP_PASS_EXPONENTIALS, totals);
  pass.upcoming = desk->upcoming[1];
  desk->sheets->kernels->pass(&pass);
  return pass;
}

/* The second total is a gradient's: the sum of g times the exponentials, or of g. */
static void sum_exponentials(lp_desk *desk, lp_totals *totals) {
  const int upstream = step_of(desk)->arguments[LP_ROW_UPSTREAM];
  lp_pass pass = exponentiate(desk, totals);
  if (upstream == LP_NO_SLOT)
    return;
  pass.kind = step_of(desk)->term == LP_TERM_SOFTMAX_GRADIENT ? LP_PASS_DOT : LP_PASS_SUM;
  pass.g = pass.to;
  pass.x = lp_desk_read(desk, upstream);
  pass.upcoming = desk->upcoming[upstream];
  pass.totals[0] = &totals->of[1];
  desk->sheets->kernels->pass(&pass);
}

static void write_results(lp_desk *desk, lp_totals *totals) {
  static const lp_pass_kind kinds[] = {LP_PASS_MULTIPLY, LP_PASS_SOFTMAX_GRADIENT, LP_PASS_SHIFT,
                                       LP_PASS_LOG_SOFTMAX_GRADIENT};
  const lp_step *step = step_of(desk);
  lp_pass pass = lp_desk_pass(desk, kinds[step->term - LP_TERM_SOFTMAX], totals);
  if (step->term != LP_TERM_LOG_SOFTMAX)
    pass.x = desk->sheets->places.tile_count > 1 ? exponentiate(desk, totals).to : desk->spare[0];
  if (step->arguments[LP_ROW_UPSTREAM] != LP_NO_SLOT)
    pass.g = lp_desk_read(desk, step->arguments[LP_ROW_UPSTREAM]);
  pass.to = lp_desk_output(desk);
  desk->sheets->kernels->pass(&pass);
  lp_desk_write(desk, pass.to);
}

static void run_rows(lp_desk *desk) {
  const lp_conclusion conclusion = {.kind = step_of(desk)->term == LP_TERM_LOG_SOFTMAX
                                                ? LP_CONCLUDE_LOGARITHM
                                                : LP_CONCLUDE_SHARES};
  lp_desk_sweep(desk, find_maximum, merge_maxima);
  memcpy(&desk->facts->centre, desk->totals->of, lp_desk_row_bytes(desk));
  lp_desk_sweep(desk, sum_exponentials, lp_desk_merge_sums);
  desk->sheets->kernels->conclude(&conclusion, desk->facts, desk->totals->of, desk->rows.size);
  lp_desk_sweep(desk, write_results, NULL);
}

void lp_softmax_run(const lp_engine *engine, const lp_task *task) {
  lp_sheets sheets;
  sheets.kernels = lp_engine_kernels(engine, lp_lanes_hold(32, &task->slots[0].format));
  lp_ports_open(sheets.ports, engine, sheets.kernels, task);
  lp_sheets_cut(&sheets, engine, task, true, INT64_MAX);
  lp_sheets_run(&sheets, run_rows);
}
