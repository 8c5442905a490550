/* Runs layer_norm, rms_norm and their gradients: a sweep for the mean, one for the deviations from
 * it, and one that writes. The gradients of one node share those sweeps. */
#include "sheets.h"

#include <stdlib.h>
#include <string.h>

enum { WEIGHT, BIAS, VECTORS };
enum { MOST_JOBS = 32, LEAST_ROWS = 32 /* in a job that has sums of its own */ };

typedef struct norm {
  lp_sheets sheets;
  const lp_step *step;
  bool centres, is_gradient, writes_rows;
  const lp_task *vector_tasks[VECTORS]; /* of the gradients that are wanted */
  char *vector_sums;                    /* for each job, one array for each vector */
  int64_t vector_bytes;
  char *neutral[VECTORS]; /* what stands for an absent weight or bias */
} norm;

static const norm *norm_of(const lp_desk *desk) { return (const norm *)desk->sheets; }

static const void *read_vector(lp_desk *desk, int vector) {
  const norm *run = norm_of(desk);
  int slot = run->step->arguments[LP_ROW_WEIGHT + vector];
  return slot == LP_NO_SLOT ? run->neutral[vector] : lp_desk_read_vector(desk, slot);
}

static lp_pass make_pass(lp_desk *desk, lp_pass_kind kind, lp_totals *totals) {
  const norm *run = norm_of(desk);
  lp_pass pass = lp_desk_pass(desk, kind, totals);
  pass.weight = read_vector(desk, WEIGHT);
  if (run->is_gradient)
    pass.g = lp_desk_read(desk, run->step->arguments[LP_ROW_UPSTREAM]);
  else
    pass.bias = read_vector(desk, BIAS);
  return pass;
}

static void sum_values(lp_desk *desk, lp_totals *totals) {
  lp_pass pass = lp_desk_pass(desk, LP_PASS_SUM, totals);
  desk->sheets->kernels->pass(&pass);
}

static void sum_deviations(lp_desk *desk, lp_totals *totals) {
  const norm *run = norm_of(desk);
  lp_pass pass = run->is_gradient && run->writes_rows ? make_pass(desk, LP_PASS_MOMENTS, totals)
                                                      : lp_desk_pass(desk, LP_PASS_SQUARES, totals);
  pass.upcoming = desk->upcoming[1];
  desk->sheets->kernels->pass(&pass);
}

static char *sums_of(const norm *run, int64_t job, int vector) {
  return run->vector_sums + (job * VECTORS + vector) * run->vector_bytes;
}

/* Sums a sheet over its rows, which is a pass over the same lanes read the other way. */
static void add_to_vector(lp_desk *desk, int vector, const void *terms) {
  const lp_kernels *kernels = desk->sheets->kernels;
  const int64_t count = desk->places.size,
                first = desk->sheets->places.rank ? desk->places.starts[0] : 0;
  if (desk->rows.size > 1 || desk->sheets->across) {
    kernels->pass(&(lp_pass){LP_PASS_SUM, !desk->sheets->across, .rows = count,
                             .length = desk->rows.size, .pitch = lp_desk_pitch(desk), .x = terms,
                             .totals = {desk->spare[1]}});
    terms = desk->spare[1];
  }
  kernels->accumulate(sums_of(norm_of(desk), desk->job, vector) + first * kernels->lane_bits / 8,
                      lp_round_up(count, LP_GROUP), terms, NULL, count, false);
}

static void write_results(lp_desk *desk, lp_totals *totals) {
  const norm *run = norm_of(desk);
  lp_pass pass = make_pass(desk, run->is_gradient ? LP_PASS_NORM_GRADIENT : LP_PASS_NORM, totals);
  if (run->is_gradient)
    pass.upcoming = desk->upcoming[run->step->arguments[LP_ROW_UPSTREAM]];
  if (run->writes_rows) {
    pass.to = lp_desk_output(desk);
    desk->sheets->kernels->pass(&pass);
    lp_desk_write(desk, pass.to);
    pass.upcoming = (lp_upcoming){0};
  }
  if (run->vector_tasks[WEIGHT]) {
    pass.kind = LP_PASS_WEIGHT_TERMS;
    pass.to = desk->spare[0];
    desk->sheets->kernels->pass(&pass);
    add_to_vector(desk, WEIGHT, pass.to);
  }
  if (run->vector_tasks[BIAS])
    add_to_vector(desk, BIAS, pass.g);
}

static void run_rows(lp_desk *desk) {
  const norm *run = norm_of(desk);
  const lp_kernels *kernels = run->sheets.kernels;
  lp_conclusion conclusion = {LP_CONCLUDE_MEAN, (double)lp_nest_size(&run->sheets.task->summed),
                              .eps = run->step->eps};
  if (run->centres) {
    lp_desk_sweep(desk, sum_values, lp_desk_merge_sums);
    kernels->conclude(&conclusion, desk->facts, desk->totals->of, desk->rows.size);
  } else {
    memset(&desk->facts->centre, 0, lp_desk_row_bytes(desk));
  }
  lp_desk_sweep(desk, sum_deviations, lp_desk_merge_sums);
  conclusion.kind = LP_CONCLUDE_DEVIATION;
  kernels->conclude(&conclusion, desk->facts, desk->totals->of, desk->rows.size);
  if (!run->centres)
    memset(&desk->facts->offset, 0, lp_desk_row_bytes(desk));
  lp_desk_sweep(desk, write_results, NULL);
}

/* Adds up the jobs' sums, and stores them. */
static void write_vector(const norm *run, int vector) {
  enum { PART = 2048 };
  const lp_sheets *sheets = &run->sheets;
  const lp_task *task = run->vector_tasks[vector];
  const lp_nest *nest = vector == WEIGHT ? &task->summed : &task->outer;
  const int64_t length = lp_nest_size(nest), stride = nest->count ? nest->loops[0].strides[0] : 0;
  const lp_port port = lp_port_of(sheets->engine, sheets->kernels, task->slots, task->steps);
  for (int64_t job = 1; job < sheets->job_count; job++)
    sheets->kernels->accumulate(sums_of(run, 0, vector), lp_round_up(length, LP_GROUP),
                                sums_of(run, job, vector), NULL, length, false);
  for (int64_t first = 0; first < length; first += PART) {
    lp_box box;
    lp_box_start(&box, task->slots[0].offset + first * stride);
    lp_box_add(&box, lp_min(PART, length - first), stride, 1);
    lp_port_store(&port, &box, sums_of(run, 0, vector) + first * sheets->kernels->lane_bits / 8,
                  sheets->engine->workspaces);
  }
}

/* Ones and negative zeros, in the end of the shared workspace. */
static void make_neutral_vectors(norm *run) {
  const lp_sheets *sheets = &run->sheets;
  const int64_t count = sheets->places.tile_size;
  char *workspace = sheets->engine->workspaces + LP_WORKSPACE_BYTES / 4 * 3;
  for (int vector = WEIGHT; vector < VECTORS; vector++) {
    run->neutral[vector] = lp_workspace_take(&workspace, count * sheets->kernels->lane_bits / 8);
    if (run->step->arguments[LP_ROW_WEIGHT + vector] == LP_NO_SLOT)
      sheets->kernels->fill(run->neutral[vector], vector == WEIGHT ? 1 : -0.0, count);
  }
}

static bool is_weight_gradient(const lp_task *task) {
  return task->steps[0].term == LP_TERM_LAYER_NORM_WEIGHT_GRADIENT ||
         task->steps[0].term == LP_TERM_RMS_NORM_WEIGHT_GRADIENT;
}

int lp_norm_run(const lp_engine *engine, const lp_task *tasks, int count) {
  const lp_term term = tasks->steps[0].term;
  norm run = {.step = tasks->steps,
              .centres = term <= LP_TERM_LAYER_NORM_WEIGHT_GRADIENT,
              .is_gradient = term != LP_TERM_LAYER_NORM && term != LP_TERM_RMS_NORM,
              .writes_rows = !is_weight_gradient(tasks)};
  int taken = run.writes_rows;
  for (; taken < count && tasks[taken].node == tasks->node && tasks[taken].kind != LP_TASK_MAP;
       taken++)
    run.vector_tasks[is_weight_gradient(&tasks[taken]) ? WEIGHT : BIAS] = &tasks[taken];
  const bool sums = taken > run.writes_rows;

  lp_sheets *sheets = &run.sheets;
  sheets->kernels = lp_engine_kernels(engine, lp_lanes_hold(32, &tasks->slots[0].format));
  lp_ports_open(sheets->ports, engine, sheets->kernels, tasks);
  lp_sheets_cut(sheets, engine, tasks, true,
                sums ? lp_min(lp_divide_up(lp_nest_size(&tasks->outer), LEAST_ROWS), MOST_JOBS)
                     : INT64_MAX);
  run.vector_bytes =
      lp_round_up(lp_nest_size(&tasks->summed), LP_GROUP) * sheets->kernels->lane_bits / 8;
  if (sums && !(run.vector_sums = calloc(sheets->job_count * VECTORS, run.vector_bytes)))
    return 0;
  make_neutral_vectors(&run);
  lp_sheets_run(sheets, run_rows);
  for (int vector = WEIGHT; vector < VECTORS; vector++)
    if (run.vector_tasks[vector])
      write_vector(&run, vector);
  free(run.vector_sums);
  return taken;
}
