/* Runs softmax, log_softmax and their gradients: a sweep for the maximum, one for the sum of
 * exponentials, and one that writes. */
#include "desk.h"

#include <string.h>

static const lp_step *step_of(const lp_desk *desk) { return desk->sheets->task->steps; }

static void find_maximum(lp_desk *desk, lp_totals *totals) {
  lp_pass pass = lp_desk_pass(desk, LP_PASS_PEAK, totals);
  desk->sheets->kernels->pass(&pass);
}

static void merge_maxima(const lp_desk *desk, lp_totals *totals, const lp_totals *later) {
  lp_desk_merge_maxima(desk, &lp_f32, totals, later);
}

static int upstream_of(const lp_desk *desk) { return step_of(desk)->arguments[LP_ROW_UPSTREAM]; }

/* The second total is a gradient's: the sum of g times the exponentials, or of g. */
static void sum_exponentials(lp_desk *desk, lp_totals *totals) {
  const bool is_logarithm = step_of(desk)->term == LP_TERM_LOG_SOFTMAX_GRADIENT;
  lp_pass pass = lp_desk_pass(desk, LP_PASS_EXPONENTIALS, totals);
  pass.upcoming[0] = lp_desk_upcoming(desk, 1);
  if (step_of(desk)->term == LP_TERM_LOG_SOFTMAX) /* needs only their sum */
    pass.lanes = (lp_grid){desk->output, 0};
  if (upstream_of(desk) != LP_NO_SLOT) {
    pass.kind = LP_PASS_WEIGHED_EXPONENTIALS;
    pass.g = lp_desk_read(desk, upstream_of(desk));
    pass.totals[1] = is_logarithm ? NULL : &totals->of[1];
    pass.totals[2] = is_logarithm ? &totals->of[1] : NULL;
  }
  pass.upcoming[1] = lp_desk_upcoming(desk, upstream_of(desk)); /* with no g, the output */
  desk->sheets->kernels->pass(&pass);
}

static void merge_sums(const lp_desk *desk, lp_totals *totals, const lp_totals *later) {
  lp_desk_merge_sums(desk, upstream_of(desk) == LP_NO_SLOT ? 1 : 2, totals, later);
}

static void write_results(lp_desk *desk, lp_totals *totals) {
  static const lp_pass_kind kinds[] = {LP_PASS_SHARES, LP_PASS_SOFTMAX_GRADIENT, LP_PASS_SHIFT,
                                       LP_PASS_LOG_SOFTMAX_GRADIENT};
  const lp_term term = step_of(desk)->term;
  if (term != LP_TERM_LOG_SOFTMAX && !desk->sheets->stays_cached)
    sum_exponentials(desk, totals);
  lp_pass pass = lp_desk_pass(desk, kinds[term - LP_TERM_SOFTMAX], totals);
  if (upstream_of(desk) != LP_NO_SLOT)
    pass.g = lp_desk_read(desk, upstream_of(desk));
  lp_desk_write(desk, &pass);
}

static void run_rows(lp_desk *desk) {
  const lp_conclusion conclusion = {.kind = step_of(desk)->term == LP_TERM_LOG_SOFTMAX
                                                ? LP_CONCLUDE_LOGARITHM
                                                : LP_CONCLUDE_SHARES};
  lp_desk_sweep(desk, find_maximum, merge_maxima);
  memcpy(&desk->facts->centre, desk->totals->of, lp_desk_row_bytes(desk));
  lp_desk_sweep(desk, sum_exponentials, merge_sums);
  desk->sheets->kernels->conclude(&conclusion, desk->facts, desk->totals->of, desk->rows.size);
  lp_desk_sweep(desk, write_results, NULL);
}

void lp_softmax_run(const lp_engine *engine, const lp_task *task) {
  lp_sheets sheets;
  lp_sheets_open(&sheets, engine, task, lp_lanes_hold(32, &task->slots[0].format));
  lp_sheets_cut(&sheets, LP_SHEETS_CROWDED, INT64_MAX);
  lp_sheets_run(&sheets, run_rows);
}
