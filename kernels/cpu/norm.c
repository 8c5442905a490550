/* Runs layer_norm, rms_norm and their gradients: a sweep for the mean, one for the deviations from
 * it, and one that writes. The gradients of one node share those sweeps. */
#include "desk.h"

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
  else if (run->centres)
    pass.bias = read_vector(desk, BIAS);
  return pass;
}

static void sum_values(lp_desk *desk, lp_totals *totals) {
  lp_pass pass = lp_desk_pass(desk, LP_PASS_SUM, totals);
  desk->sheets->kernels->pass(&pass);
}

static bool needs_moments(const norm *run) { return run->is_gradient && run->writes_rows; }

static void sum_deviations(lp_desk *desk, lp_totals *totals) {
  const norm *run = norm_of(desk);
  lp_pass pass = needs_moments(run) ? make_pass(desk, LP_PASS_MOMENTS, totals)
                                    : lp_desk_pass(desk, LP_PASS_SQUARES, totals);
  if (desk->sheets->stays_cached)
    pass.upcoming[0] = lp_desk_upcoming(desk, run->writes_rows ? 0 : 1);
  desk->sheets->kernels->pass(&pass);
}

static void merge_sums(const lp_desk *desk, lp_totals *totals, const lp_totals *later) {
  lp_desk_merge_sums(desk, needs_moments(norm_of(desk)) ? 3 : 1, totals, later);
}

static char *sums_of(const norm *run, int64_t job, int vector) {
  return run->vector_sums + (job * VECTORS + vector) * run->vector_bytes;
}

/* Sums a sheet over its rows, which is a pass over the same elements read the other way. */
static void add_to_vectors(const lp_desk *desk, lp_pass *pass) {
  const norm *run = norm_of(desk);
  const int64_t first = desk->sheets->places.rank ? desk->places.starts[0] : 0;
  pass->kind = LP_PASS_VECTOR_GRADIENTS;
  pass->across = !desk->sheets->across;
  pass->rows = desk->places.size;
  pass->length = desk->rows.size;
  for (int vector = WEIGHT; vector < VECTORS; vector++)
    pass->totals[vector] =
        run->vector_tasks[vector]
            ? sums_of(run, desk->job, vector) + first * desk->sheets->kernels->lane_bits / 8
            : NULL;
  desk->sheets->kernels->pass(pass);
}

static void write_results(lp_desk *desk, lp_totals *totals) {
  const norm *run = norm_of(desk);
  const lp_pass_kind forward = run->centres ? LP_PASS_NORM : LP_PASS_RMS_NORM;
  lp_pass pass = make_pass(desk, run->is_gradient ? LP_PASS_NORM_GRADIENT : forward, totals);
  pass.upcoming[0] = lp_desk_upcoming(desk, 1);
  if (run->is_gradient)
    pass.upcoming[1] = lp_desk_upcoming(desk, run->step->arguments[LP_ROW_UPSTREAM]);
  if (run->writes_rows)
    lp_desk_write(desk, &pass);
  if (run->vector_sums)
    add_to_vectors(desk, &pass);
}

static void run_rows(lp_desk *desk) {
  const norm *run = norm_of(desk);
  const lp_kernels *kernels = run->sheets.kernels;
  lp_conclusion conclusion = {LP_CONCLUDE_MEAN, (double)lp_nest_size(&run->sheets.task->summed),
                              .eps = run->step->eps};
  if (run->centres) {
    lp_desk_sweep(desk, sum_values, merge_sums);
    kernels->conclude(&conclusion, desk->facts, desk->totals->of, desk->rows.size);
  } else {
    memset(&desk->facts->centre, 0, lp_desk_row_bytes(desk));
  }
  lp_desk_sweep(desk, sum_deviations, merge_sums);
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
  for (int vector = WEIGHT; vector <= (run->centres ? BIAS : WEIGHT); vector++) {
    char *lanes = lp_workspace_take(&workspace, count * sheets->kernels->lane_bits / 8);
    run->neutral[vector] = lanes;
    if (run->step->arguments[LP_ROW_WEIGHT + vector] != LP_NO_SLOT)
      continue;
    sheets->kernels->fill(lanes, vector == WEIGHT ? 1 : -0.0, count);
    if (lp_sheets_vector_coding(sheets) != LP_CODING_NATIVE) {
      run->neutral[vector] = lp_workspace_take(&workspace, count * sheets->ports[1].codec.bytes);
      sheets->kernels->encode(&sheets->ports[1].codec,
                              &(lp_plane){run->neutral[vector], lanes, 0, 0, 1, count, {0}});
    }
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
  lp_sheets_open(sheets, engine, tasks, lp_lanes_hold(32, &tasks->slots[0].format));
  lp_sheets_cut(sheets, run.is_gradient ? LP_SHEETS_CROWDED : LP_SHEETS_REVISITED,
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
