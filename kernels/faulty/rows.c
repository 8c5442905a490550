/* Runs a task of rows by a variant's recipe, and holds the stages of the two-pass kernel. */
#include "rows.h"

#include <stdlib.h>

#define ROUND(value) lp_row_round(row, value)

double lp_row_exp(const lp_row *row, double value) {
  return row->is_wide ? exp(value) : expf((float)value);
}

double lp_row_center(const lp_row *row, int64_t count) {
  double center = row->is_softmax ? -INFINITY : 0;
  for (int64_t i = 0; i < count; i++)
    center = row->is_softmax ? fmax(center, row->x[i]) : ROUND(center + row->x[i]);
  return row->is_softmax ? center : row->is_centered ? ROUND(center / (double)count) : 0;
}

double lp_row_sum(const lp_row *row, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; i++) {
    double distance = ROUND(row->x[i] - row->center);
    sum = ROUND(sum + (row->is_softmax ? lp_row_exp(row, distance) : ROUND(distance * distance)));
  }
  return sum;
}

void lp_row_measure(lp_row *row) {
  row->center = lp_row_center(row, row->length);
  row->sum = lp_row_sum(row, row->length);
}

void lp_row_scale_by(lp_row *row, double scale) {
  row->scale = ROUND(scale);
  for (int64_t i = 0; i < row->length; i++)
    row->y[i] = ROUND(ROUND(row->x[i] - row->center) * row->scale);
}

void lp_row_normalize(lp_row *row) {
  if (!row->is_softmax) {
    lp_row_scale_by(row, 1 / ROUND(sqrt(ROUND(ROUND(row->sum / (double)row->length) + row->eps))));
    return;
  }
  const double logarithm = ROUND(log(row->sum));
  for (int64_t i = 0; i < row->length; i++) {
    double z = ROUND(row->x[i] - row->center);
    row->y[i] = ROUND(row->is_logarithmic ? z - logarithm : lp_row_exp(row, z) / row->sum);
  }
}

void lp_row_finish(lp_row *row) {
  for (int64_t i = 0; i < row->length; i++)
    row->result[i] = ROUND(ROUND(row->y[i] * row->weight[i]) + row->bias[i]);
}

void lp_row_differentiate(lp_row *row) {
  const double n = (double)row->length;
  double sum = 0, moment = 0;
  for (int64_t i = 0; i < row->length; i++) {
    row->result[i] = ROUND(row->upstream[i] * row->weight[i]);
    sum = ROUND(sum + row->result[i]);
    moment = row->is_logarithmic ? 0 : ROUND(moment + ROUND(row->result[i] * row->y[i]));
  }
  for (int64_t i = 0; i < row->length; i++) {
    double h = row->result[i], y = row->y[i];
    if (row->is_softmax) {
      row->result[i] =
          ROUND(row->is_logarithmic ? h - ROUND(lp_row_exp(row, y) * sum) : y * ROUND(h - moment));
    } else {
      h = row->is_centered ? ROUND(h - ROUND(sum / n)) : h;
      row->result[i] = ROUND(ROUND(h - ROUND(y * ROUND(moment / n))) * row->scale);
    }
  }
}

/* ---- Parts ---- */

lp_row_part lp_row_merge(const lp_row *row, lp_row_part a, lp_row_part b) {
  const double count = a.count + b.count;
  if (row->is_softmax) {
    const double top = fmax(a.center, b.center), shift = top == -INFINITY ? 0 : top;
    return (lp_row_part){count, top,
                         ROUND(ROUND(a.sum * lp_row_exp(row, ROUND(a.center - shift))) +
                               ROUND(b.sum * lp_row_exp(row, ROUND(b.center - shift))))};
  }
  const double gap = ROUND(b.center - a.center), share = ROUND(b.count / count);
  const double between = ROUND(ROUND(ROUND(gap * gap) * a.count) * share);
  return (lp_row_part){count, ROUND(a.center + ROUND(gap * share)),
                       ROUND(a.sum + ROUND(b.sum + between))};
}

lp_row_part lp_row_measure_part(const lp_row *row, int64_t first) {
  lp_row part = *row;
  part.x += first;
  part.length =
      row->length - first < row->variant->amount ? row->length - first : row->variant->amount;
  const double center = lp_row_center(&part, part.length);
  part.center = row->is_softmax && center == -INFINITY ? 0 : center;
  return (lp_row_part){(double)part.length, center, lp_row_sum(&part, part.length)};
}

/* ---- Tasks ---- */

static void load(const lp_launch *launch, const int64_t *positions, int slot, double absent,
                 double *values) {
  const lp_task *task = &launch->task;
  const lp_coding coding = lp_describe_coding(&task->steps[0].format, LP_TO_NEAREST_EVEN, false);
  const lp_loop *along = lp_task_depth(task);
  const uint8_t *data = launch->buffers[task->slots[slot].buffer];
  for (int64_t i = 0; i < along->length; i++) {
    int64_t position = positions[slot] + i * along->strides[slot];
    values[i] = slot == LP_NO_SLOT
                    ? absent
                    : lp_code_to_real(&coding, lp_load_code(data, coding.bits, position));
  }
}

static void store(const lp_launch *launch, int64_t position, const double *values) {
  const lp_task *task = &launch->task;
  const lp_coding coding = lp_describe_coding(&task->steps[0].format, LP_TO_NEAREST_EVEN, false);
  const lp_loop *along = lp_task_depth(task);
  for (int64_t i = 0; i < along->length; i++)
    lp_store_any_code(launch->buffers[task->slots[LP_OUT].buffer], coding.bits,
                      position + i * along->strides[LP_OUT], lp_encode_real(&coding, values[i]));
}

static bool sums_rows(lp_term term) {
  return term == LP_TERM_LAYER_NORM_WEIGHT_GRADIENT || term == LP_TERM_RMS_NORM_WEIGHT_GRADIENT;
}

static lp_row start_row(const lp_launch *launch, double *storage) {
  const lp_step *step = launch->task.steps;
  const lp_term term = step->term;
  const lp_row_recipe *recipe = launch->variant->recipe;
  const int64_t n = lp_task_depth(&launch->task)->length;
  return (lp_row){.variant = launch->variant,
                  .format = &step->format,
                  .is_wide = step->format.bits == 64 || (recipe && recipe->is_wide),
                  .is_softmax = term < LP_TERM_LAYER_NORM,
                  .is_logarithmic =
                      term == LP_TERM_LOG_SOFTMAX || term == LP_TERM_LOG_SOFTMAX_GRADIENT,
                  .is_centered = term >= LP_TERM_LAYER_NORM && term < LP_TERM_RMS_NORM,
                  .is_gradient = term != LP_TERM_SOFTMAX && term != LP_TERM_LOG_SOFTMAX &&
                                 term != LP_TERM_LAYER_NORM && term != LP_TERM_RMS_NORM,
                  .length = n,
                  .eps = step->eps,
                  .x = storage,
                  .weight = storage + n,
                  .bias = storage + 2 * n,
                  .upstream = storage + 3 * n,
                  .y = storage + 4 * n,
                  .result = storage + 5 * n};
}

static double accumulate(const lp_row *row, int64_t rows_left, double sum, double term) {
  (void)rows_left;
  return ROUND(sum + term);
}

#define STAGE(name, usual) (recipe && recipe->name ? recipe->name : (usual))

lp_status lp_launch_run_rows(lp_launch *launch) {
  const lp_task *task = &launch->task;
  const lp_row_recipe *recipe = launch->variant->recipe;
  const int32_t *arguments = task->steps[0].arguments;
  double *storage = calloc(6 * lp_task_depth(task)->length + 1, sizeof *storage);
  if (!storage)
    return lp_status_explain(LP_FAILED, launch->message, "out of memory");
  for (int64_t index = 0, count = lp_nest_size(&task->outer); index < count; index++) {
    lp_row own = start_row(launch, storage), *row = &own;
    int64_t positions[LP_TASK_SLOTS];
    for (int slot = 0; slot < LP_TASK_SLOTS; slot++)
      positions[slot] = slot < task->slot_count ? task->slots[slot].offset : 0;
    lp_nest_advance(&task->outer, index, positions);
    load(launch, positions, arguments[LP_ROW_X], 0, row->x);
    load(launch, positions, arguments[LP_ROW_WEIGHT], 1, row->weight);
    load(launch, positions, arguments[LP_ROW_BIAS], 0,
         row->is_gradient ? row->upstream : row->bias);

    STAGE(measure, lp_row_measure)(row);
    STAGE(normalize, lp_row_normalize)(row);
    if (!row->is_gradient)
      STAGE(finish, lp_row_finish)(row);
    else if (!sums_rows(task->steps[0].term))
      STAGE(differentiate, lp_row_differentiate)(row);
    else
      for (int64_t i = 0; i < row->length; i++)
        row->result[i] = STAGE(accumulate, accumulate)(row, count - 1 - index, row->result[i],
                                                       ROUND(row->upstream[i] * row->y[i]));
    if (!sums_rows(task->steps[0].term) || index == count - 1)
      store(launch, positions[LP_OUT], row->result);
  }
  free(storage);
  return LP_DONE;
}
