/* Where no mechanism fits, finds a set of places or of values that holds every wrong element, and
 * is too small to do so by chance. */
#include "mechanisms.h"

#include <inttypes.h>
#include <math.h>

/* Logarithms of the chances that count as too small: 1 in 20 for the few sets of values, and
 * 1 in 10,000 for the many sets of places. */
static const double UNLIKELY_VALUES = -3, UNLIKELY_PLACES = -9.2;

typedef struct finding {
  lp_text text;
  double log_chance;
} finding;

static bool is_better(finding *best, const lp_scene *scene, int64_t inside, int64_t all) {
  double log_chance = (double)scene->evidence->judgement->wrong * log((double)inside / (double)all);
  if (!(log_chance < best->log_chance))
    return false;
  best->log_chance = log_chance;
  return true;
}

/* ---- Values ---- */

static lp_class operand_class(const lp_scene *scene, int64_t index, int factor) {
  const lp_view *view = &scene->plan.factors[factor].by_result;
  return lp_format_decode(view->format, lp_code_of(view, index)).class;
}

static bool has_operand(const lp_scene *scene, int64_t index, lp_class wanted) {
  for (int i = 0; i < scene->plan.formula->factor_count; i++)
    if (operand_class(scene, index, i) == wanted)
      return true;
  return false;
}

static bool has_nan(const lp_scene *scene, int64_t index) {
  return has_operand(scene, index, LP_NAN);
}

static bool has_infinity(const lp_scene *scene, int64_t index) {
  return has_operand(scene, index, LP_INFINITE);
}

static bool is_zero(const lp_view *view, int64_t index) {
  return lp_format_decode(view->format, lp_code_of(view, index)).class == LP_ZERO;
}

static bool gives_zeros(const lp_scene *scene, int64_t index) {
  return is_zero(&scene->plan.result, index) && is_zero(&scene->delivered, index);
}

static bool overflows(const lp_scene *scene, int64_t index) {
  const lp_view *result = &scene->plan.result;
  return !has_nan(scene, index) && !has_infinity(scene, index) &&
         lp_format_decode(result->format, lp_code_of(result, index)).class >= LP_INFINITE;
}

static const struct {
  const char *text;
  bool (*holds)(const lp_scene *scene, int64_t index);
} value_sets[] = {
    {"wrong only where an operand is NaN", has_nan},
    {"wrong only where an operand is infinite", has_infinity},
    {"wrong only in the sign of zero", gives_zeros},
    {"wrong only on overflow", overflows},
};

static void try_values(finding *best, const lp_scene *scene) {
  int64_t count = scene->plan.result.count;
  for (size_t set = 0; set < sizeof value_sets / sizeof *value_sets; set++) {
    int64_t inside = 0, index = 0;
    for (; index < count; index++) {
      bool holds = value_sets[set].holds(scene, index);
      if (!holds && scene->verdicts[index] == LP_ELEMENT_WRONG)
        break;
      inside += holds;
    }
    if (index == count && is_better(best, scene, inside, count))
      snprintf(best->text.text, sizeof best->text.text, "%s", value_sets[set].text);
  }
}

/* ---- Places ---- */

/* Along an axis of this length and logical stride: the first few, or the last few. */
static void try_axis(finding *best, const lp_scene *scene, int64_t length, int64_t stride,
                     const char *unit) {
  int64_t least = length, greatest = 0;
  for (int64_t index = 0; index < scene->plan.result.count; index++)
    if (scene->verdicts[index] == LP_ELEMENT_WRONG) {
      least = lp_min(least, index / stride % length);
      greatest = lp_max(greatest, index / stride % length);
    }
  bool is_last = length - least <= greatest + 1;
  int64_t width = is_last ? length - least : greatest + 1;
  if (width > length / 2 || !is_better(best, scene, width, length))
    return;
  const char *end = is_last ? "last" : "first";
  if (width == 1)
    snprintf(best->text.text, sizeof best->text.text, "wrong only in the %s %s", end, unit);
  else
    snprintf(best->text.text, sizeof best->text.text, "wrong only in the %s %" PRId64 " %s%s", end,
             width, unit, unit[0] == 'b' ? "es" : "s");
}

static void try_places(finding *best, const lp_scene *scene) {
  const lp_tensor *target = scene->plan.target;
  int64_t count = scene->plan.result.count;
  if (target->rank >= 2) {
    int64_t columns = target->shape[target->rank - 1], rows = target->shape[target->rank - 2];
    try_axis(best, scene, columns, 1, "column");
    try_axis(best, scene, rows, columns, "row");
    try_axis(best, scene, count / (rows * columns), rows * columns, "batch");
  }
  try_axis(best, scene, count, 1, "element");
}

lp_text lp_region_find(const lp_scene *scene) {
  finding by_value = {{""}, UNLIKELY_VALUES}, by_place = {{""}, UNLIKELY_PLACES};
  if (scene->plan.term_count == 1 && !lp_plan_is_scaled(&scene->plan))
    try_values(&by_value, scene);
  if (!scene->evidence->has_ordered_operands)
    try_places(&by_place, scene);
  return by_value.text.text[0] ? by_value.text : by_place.text;
}
