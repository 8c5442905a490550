/* Tries mistaken formulas of the norms, and two faults of softmax that libraries have shipped. */
#include "mechanisms.h"

#include "rows/rows.h"

typedef enum mistake { NONE, UNBIASED, EPS_OUTSIDE, DEFAULT_EPS, NO_EPS, MISTAKES } mistake;

static const char *const names[MISTAKES] = {
    [UNBIASED] = "divides by n - 1",
    [EPS_OUTSIDE] = "adds eps outside the root",
    [DEFAULT_EPS] = "uses the default eps",
    [NO_EPS] = "leaves eps out",
};

static double value_at(const lp_rows *rows, int tensor, int64_t index) {
  double value;
  lp_rows_load(rows, tensor, index, 1, &value);
  return value;
}

static double delivered_at(const lp_scene *scene, int64_t index) {
  return lp_format_to_double(scene->delivered.format, lp_code_of(&scene->delivered, index));
}

/* Whether a value within `room` of this one rounds to the delivered one. */
static bool gives(const lp_scene *scene, int64_t index, double value, double room) {
  const lp_format *format = scene->delivered.format;
  uint64_t low, high;
  lp_format_round_double(format, value - room, (lp_rounding){0}, &low);
  lp_format_round_double(format, value + room, (lp_rounding){0}, &high);
  const double delivered = delivered_at(scene, index);
  return delivered >= lp_format_to_double(format, low) &&
         delivered <= lp_format_to_double(format, high);
}

/* The mistakes that give a row's elements, as bits. */
static unsigned try_row(const lp_scene *scene, const lp_rows *rows, int64_t row, double *spread) {
  const int64_t spacing = rows->spacing, length = rows->length;
  const int64_t first = lp_rows_first_of(rows, row);
  const int64_t end = first + length * spacing;
  const double n = (double)length, eps = rows->rule.eps;
  double mean = 0, variance = 0;
  for (int64_t index = first; index < end && rows->rule.is_centered; index += spacing)
    mean += value_at(rows, LP_ROW_X, index) / n;
  for (int64_t index = first; index < end; index += spacing)
    variance += pow(value_at(rows, LP_ROW_X, index) - mean, 2) / n;
  *spread = variance;
  const double divisors[MISTAKES] = {[NONE] = sqrt(variance + eps),
                                     [UNBIASED] = sqrt(variance * n / (n - 1) + eps),
                                     [EPS_OUTSIDE] = sqrt(variance) + eps,
                                     [DEFAULT_EPS] = sqrt(variance + 1e-5),
                                     [NO_EPS] = sqrt(variance)};
  unsigned fitting = (1U << MISTAKES) - 1;
  for (int64_t index = first; index < end; index += spacing) {
    const double x = value_at(rows, LP_ROW_X, index), bias = value_at(rows, LP_ROW_BIAS, index);
    const double weight = value_at(rows, LP_ROW_WEIGHT, index);
    const double size = (fabs(x) + fabs(mean) + sqrt(variance)) * fabs(weight);
    for (mistake tried = NONE; tried < MISTAKES && !isnan(x + variance); tried++) {
      const double room = 0x1p-20 * (size / divisors[tried] + fabs(bias)); /* for f32's steps */
      if (!gives(scene, index, (x - mean) / divisors[tried] * weight + bias, room))
        fitting &= ~(1U << tried);
    }
  }
  return fitting;
}

/* Each mistake only scales a row, and so may fit one or two by chance. */
static const char *find_mistake(const lp_scene *scene, const lp_rows *rows) {
  unsigned fitting = UINT32_MAX;
  int64_t witnesses = 0;
  double previous = NAN;
  for (int64_t row = 0; row < rows->count && fitting; row++) {
    double variance;
    const unsigned own = try_row(scene, rows, row, &variance);
    fitting &= own;
    witnesses += !(own >> NONE & 1) && variance != previous;
    previous = variance;
  }
  return __builtin_popcount(fitting) == 1 && witnesses > 2 ? names[__builtin_ctz(fitting)] : NULL;
}

static bool is_nan_after_a_mask(const lp_scene *scene, int64_t index, const void *context) {
  const lp_rows *rows = context;
  const int64_t first = lp_rows_first_of(rows, lp_rows_row_of(rows, index));
  return scene->verdicts[index] != LP_ELEMENT_WRONG ||
         (isnan(delivered_at(scene, index)) && value_at(rows, LP_ROW_X, first) == -INFINITY);
}

static bool is_clamped(const lp_scene *scene, const lp_rows *rows, double floor) {
  for (int64_t row = 0; row < rows->count; row++) {
    const int64_t first = lp_rows_first_of(rows, row), end = first + rows->length * rows->spacing;
    double top = -INFINITY, sum = 0;
    for (int64_t index = first; index < end; index += rows->spacing)
      top = fmax(top, value_at(rows, LP_ROW_X, index));
    for (int64_t index = first; index < end; index += rows->spacing)
      sum += exp(value_at(rows, LP_ROW_X, index) - top);
    const double logarithm = floor - log(sum);
    const double value = rows->rule.kind == LP_SOFTMAX ? exp(logarithm) : logarithm;
    for (int64_t index = first; index < end; index += rows->spacing)
      if (scene->verdicts[index] == LP_ELEMENT_WRONG &&
          !(value_at(rows, LP_ROW_X, index) - top < floor &&
            gives(scene, index, value, fabs(value) * 0x1p-12)))
        return false;
  }
  return true;
}

const char *lp_row_cause_find(const lp_scene *scene) {
  lp_rows rows;
  lp_rows_start(&rows, &scene->plan);
  if (rows.rule.kind == LP_NORM)
    return find_mistake(scene, &rows);
  if (rows.rule.kind != LP_SOFTMAX && rows.rule.kind != LP_LOG_SOFTMAX)
    return NULL;
  if (lp_scene_all(scene, is_nan_after_a_mask, &rows))
    return "gives NaN in rows that begin with -infinity";
  return is_clamped(scene, &rows, -64) ? "clamps x - max at -64" : NULL;
}
