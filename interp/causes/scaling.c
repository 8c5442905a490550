/* Mechanisms of scaled operators. Most are the right rule, applied to a misread call. */
#include "mechanisms.h"

#include "judge.h"

#include <math.h>
#include <stdlib.h>

/* Each changes a plan, and returns false where it does not apply. */

static bool is_quantization(const lp_plan *plan) { return plan->quantization.blocks.rank > 0; }

static bool use_rule(lp_plan *plan, lp_scale_rule asked, lp_scale_rule used) {
  bool applies = plan->formula == &plan->call.op->second_value && plan->quantization.rule == asked;
  plan->quantization.rule = used;
  return applies;
}

static bool use_ceil(lp_plan *plan) { return use_rule(plan, LP_SCALE_FLOOR, LP_SCALE_CEIL); }

static bool use_floor(lp_plan *plan) { return use_rule(plan, LP_SCALE_CEIL, LP_SCALE_FLOOR); }

static bool leave_out(lp_plan *plan, int tensor) {
  bool applies = lp_plan_scalar(plan, tensor) != 1;
  plan->tensors[tensor] = NULL;
  return applies;
}

static bool ignore_tensor_scale(lp_plan *plan) {
  return is_quantization(plan) && leave_out(plan, plan->quantization.tensor_scale);
}

static bool ignore_out_scale(lp_plan *plan) { return leave_out(plan, LP_OUT_SCALE); }

static bool ignore_alpha(lp_plan *plan) {
  bool applies = plan->scaling.is_scaled && lp_plan_multipliers(plan).alpha != 1;
  plan->scaling.alpha = 1;
  plan->tensors[LP_ALPHA] = NULL;
  return applies;
}

static bool ignore_beta(lp_plan *plan) {
  bool applies = plan->scaling.addend && plan->scaling.beta != 1;
  plan->scaling.beta = 1;
  return applies;
}

static bool ignore_addend(lp_plan *plan) {
  bool applies = plan->scaling.addend != NULL;
  plan->scaling.addend = NULL;
  return applies;
}

static bool multiply_addend(lp_plan *plan) {
  double alpha = lp_plan_multipliers(plan).alpha;
  plan->scaling.beta *= alpha;
  return plan->scaling.addend && alpha != 1;
}

static bool turn_saturation(lp_plan *plan, bool saturate) {
  bool applies =
      plan->constants.rounding.saturate != saturate && lp_format_is_float(plan->result.format);
  plan->constants.rounding.saturate = saturate;
  return applies;
}

static bool overflow(lp_plan *plan) { return turn_saturation(plan, false); }

static bool saturate(lp_plan *plan) { return turn_saturation(plan, true); }

static const struct {
  const char *name;
  bool (*misread)(lp_plan *plan);
} misreadings[] = {
    {"uses the scale rule ceil", use_ceil},
    {"uses the scale rule floor", use_floor},
    {"ignores tensor_scale", ignore_tensor_scale},
    {"ignores out_scale", ignore_out_scale},
    {"ignores alpha", ignore_alpha},
    {"ignores beta", ignore_beta},
    {"leaves out the addend", ignore_addend},
    {"multiplies the addend by alpha", multiply_addend},
    {"does not saturate", overflow},
    {"saturates", saturate},
};

static bool explains_examples(const lp_plan *misread, const lp_judgement *judgement) {
  for (int i = 0; i < judgement->example_count; i++) {
    lp_allowed allowed;
    lp_plain_element(misread, judgement->examples[i].index, &allowed, NULL);
    if (allowed.is_undetermined || !lp_allowed_holds(&allowed, judgement->examples[i].code))
      return false;
  }
  return true;
}

/* Judges a copy of the delivered result, since the judge overwrites it. */
static bool explains_all(lp_plan *misread, const lp_scene *scene) {
  const int64_t count = scene->delivered.count;
  void *copy = calloc(count, sizeof(uint64_t));
  misread->result = lp_view_at(scene->delivered.format, copy, 0);
  lp_view_append(&misread->result, count, 1);
  for (int64_t first = 0; first < count; first += LP_TILE) {
    uint64_t codes[LP_TILE];
    lp_view_load(&scene->delivered, first, (int)lp_min(count - first, LP_TILE), codes);
    lp_view_store(&misread->result, first, (int)lp_min(count - first, LP_TILE), codes);
  }
  lp_judgement judgement = {0};
  lp_judge_result(
      &(lp_judge){scene->evidence->request, misread, .has_results = true, .judgement = &judgement});
  free(copy);
  return !judgement.wrong && judgement.undetermined <= scene->evidence->judgement->undetermined;
}

/* Each of the rest says of a wrong element whether it has the symptom. */

static double delivered_at(const lp_scene *scene, int64_t index) {
  return lp_format_to_double(scene->delivered.format, lp_code_of(&scene->delivered, index));
}

static bool loses_nan(const lp_scene *scene, int64_t index) {
  const lp_view *result = &scene->plan.result;
  return scene->plan.formula == &scene->plan.call.op->second_value &&
         isnan(lp_format_to_double(result->format, lp_code_of(result, index)));
}

static bool misreads_scale(const lp_scene *scene, int64_t index) {
  const lp_plan *plan = &scene->plan;
  const lp_quantization *how = &plan->quantization;
  if (how->rule != LP_SCALE_UNDO || plan->tensors[how->scales]->format.has_zero)
    return false;
  double scale = lp_plan_element(plan, how->scales, lp_blocks_number(&how->blocks, index));
  double delivered = delivered_at(scene, index);
  return isnan(scale) ? isinf(delivered)
                      : scale == 0x1p-127 && (delivered == 0 || isnan(delivered));
}

static bool reads_addend(const lp_scene *scene, int64_t index) {
  const lp_plan *plan = &scene->plan;
  enum { C = 2 };
  return plan->scaling.is_scaled && plan->scaling.beta == 0 &&
         lp_tensor_count(plan->tensors[C]) == plan->result.count &&
         !isfinite(lp_plan_element(plan, C, index)) && isnan(delivered_at(scene, index));
}

static const struct {
  const char *name;
  bool (*shows)(const lp_scene *scene, int64_t index);
} symptoms[] = {
    {"loses a NaN in a block's maximum", loses_nan},
    {"decodes e8m0 by a shift", misreads_scale},
    {"reads c although beta is 0", reads_addend},
};

bool lp_plan_is_scaled(const lp_plan *plan) {
  return is_quantization(plan) || plan->scaling.is_scaled;
}

const char *lp_scaling_cause_find(const lp_scene *scene) {
  const char *found = NULL;
  int count = 0;
  for (size_t i = 0; i < sizeof misreadings / sizeof *misreadings; i++) {
    lp_plan plan = scene->plan;
    if (plan.tensors[LP_UPSTREAM]) /* the judge has put the canonical scales in their place */
      plan.data[LP_UPSTREAM] = scene->evidence->delivered[plan.tensors[LP_UPSTREAM]->buffer];
    if (misreadings[i].misread(&plan) && explains_examples(&plan, scene->evidence->judgement) &&
        explains_all(&plan, scene)) {
      found = misreadings[i].name;
      count++;
    }
  }
  for (size_t i = 0; i < sizeof symptoms / sizeof *symptoms; i++) {
    int64_t index = 0;
    while (index < scene->plan.result.count &&
           (scene->verdicts[index] != LP_ELEMENT_WRONG || symptoms[i].shows(scene, index)))
      index++;
    if (index == scene->plan.result.count) {
      found = symptoms[i].name;
      count++;
    }
  }
  return count == 1 ? found : NULL;
}
