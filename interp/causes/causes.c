/* The known mechanisms, and the choice among those that fit. */
#include "mechanisms.h"

#include "rows/rows.h"

#include <string.h>

/* Mechanisms are tried one element at a time, so larger sums get no name. */
enum { MOST_TERMS = 1 << 24 };

static const char TWICE[] = "rounds twice", FLUSHES[] = "flushes subnormals";
static const char NARROW[] = "loses low bits while it sums", OPERANDS[] = "rounds its operands";

static const lp_mechanism mechanisms[] = {
    {"rounds twice, through f64", TWICE, .finish = LP_FINISH_THROUGH, .format = "f64"},
    {"rounds twice, through f32", TWICE, .finish = LP_FINISH_THROUGH, .format = "f32"},
    {"rounds twice, through f16", TWICE, .finish = LP_FINISH_THROUGH, .format = "f16"},
    {"rounds twice, through bf16", TWICE, .finish = LP_FINISH_THROUGH, .format = "bf16"},
    {"truncates", .finish = LP_FINISH_IN_MODE, .mode = LP_TOWARD_ZERO},
    {"rounds ties away from zero", .finish = LP_FINISH_IN_MODE, .mode = LP_NEAREST_AWAY},
    {"rounds ties toward zero", .finish = LP_FINISH_TIES_TOWARD_ZERO},
    {"rounds to nearest even", .finish = LP_FINISH_IN_MODE, .mode = LP_NEAREST_EVEN},
    {"rounds up", .finish = LP_FINISH_IN_MODE, .mode = LP_UP},
    {"rounds down", .finish = LP_FINISH_IN_MODE, .mode = LP_DOWN},
    {"rounds to odd", .finish = LP_FINISH_IN_MODE, .mode = LP_TO_ODD},
    {"tests overflow before rounding", .finish = LP_FINISH_TESTING_OVERFLOW_FIRST},
    {"saturates", .finish = LP_FINISH_SATURATING},
    {"does not saturate", .finish = LP_FINISH_OVERFLOWING},
    {"keeps the sign of zero, which is NaN here", .finish = LP_FINISH_SIGNING_ZERO},
    {"keeps the sign of zero, which is NaN here", .finish = LP_FINISH_SIGNING_UNDERFLOW},
    {"rounds away from zero", .finish = LP_FINISH_OUTWARD},
    {"rounds subnormals twice", TWICE, .finish = LP_FINISH_SHORTENED},
    {"drops low bits before it rounds", TWICE, .finish = LP_FINISH_SHORTENED,
     .mode = LP_TOWARD_ZERO},
    {"confuses signed and unsigned", .intake = LP_TAKE_OTHER_SIGNEDNESS},
    {"reads the top exponent as infinity or NaN", .intake = LP_TAKE_AS_IEEE},
    {"returns zeros", .finish = LP_FINISH_AS_ZERO},
    {"flushes subnormal inputs", FLUSHES, .intake = LP_TAKE_FLUSHED},
    {"flushes subnormal results", FLUSHES, .finish = LP_FINISH_FLUSHING_BEFORE},
    {"flushes subnormal results", FLUSHES, .finish = LP_FINISH_FLUSHING_AFTER},
    {FLUSHES, FLUSHES, LP_TAKE_FLUSHED, .finish = LP_FINISH_FLUSHING_BEFORE},
    {FLUSHES, FLUSHES, LP_TAKE_FLUSHED, .finish = LP_FINISH_FLUSHING_AFTER},
    {"multiplies by a reciprocal", .intake = LP_TAKE_RECIPROCAL},
    {"rounds operands to f32", OPERANDS, LP_TAKE_NARROWED, .format = "f32"},
    {"rounds operands to tf32", OPERANDS, LP_TAKE_NARROWED, .format = "tf32"},
    {"rounds operands to tf32", OPERANDS, LP_TAKE_NARROWED, .format = "tf32",
     .mode = LP_NEAREST_AWAY},
    {"rounds operands to tf32", OPERANDS, LP_TAKE_NARROWED, .format = "tf32",
     .mode = LP_TOWARD_ZERO},
    {"rounds operands to bf16", OPERANDS, LP_TAKE_NARROWED, .format = "bf16"},
    {"rounds each product", NARROW, .summing = LP_SUM_ROUNDED_TERMS},
    {"sums in about 8 bits", NARROW, .summing = LP_SUM_NARROWLY, .format = "bf16"},
    {"sums in about 11 bits", NARROW, .summing = LP_SUM_NARROWLY, .format = "f16"},
    {"sums in about 14 bits", NARROW, .summing = LP_SUM_SHORT_RESULTS, .bits = 14},
    {"sums in about 14 bits", NARROW, .summing = LP_SUM_NARROWLY, .format = "f32", .bits = 14},
    {"sums in about 14 bits", NARROW, .summing = LP_SUM_NARROWLY, .format = "f32",
     .mode = LP_TOWARD_ZERO, .bits = 14},
    {"truncates its partial sums", NARROW, .summing = LP_SUM_NARROWLY, .format = "f32",
     .mode = LP_TOWARD_ZERO},
    {"overflows before it divides", .summing = LP_SUM_OVERFLOWING},
    {"sums in about 24 bits", NARROW, .summing = LP_SUM_NARROWLY, .format = "f32"},
    {"rounds partial sums to the result's format", NARROW, .summing = LP_SUM_NARROW_PIECES},
    {"drops the last terms", .summing = LP_SUM_DROPPING_TAIL},
};

bool lp_scene_all(const lp_scene *scene, bool (*fits)(const lp_scene *, int64_t, const void *),
                  const void *context) {
  const lp_judgement *judgement = scene->evidence->judgement;
  for (int i = 0; i < judgement->example_count; i++)
    if (!fits(scene, judgement->examples[i].index, context))
      return false;
  for (int64_t index = 0; index < scene->plan.result.count; index++)
    if (scene->verdicts[index] != LP_ELEMENT_UNDETERMINED && !fits(scene, index, context))
      return false;
  return true;
}

typedef struct tally {
  const lp_mechanism *first;
  bool names_differ, families_differ, formats_differ;
} tally;

static void count(tally *fitting, const lp_mechanism *mechanism) {
  const lp_mechanism *first = fitting->first ? fitting->first : mechanism;
  fitting->first = first;
  /* A mechanism that is named for its whole family adds nothing to a member that fits. */
  if (strcmp(first->name, mechanism->name) == 0 ||
      (mechanism->name == mechanism->family && mechanism->family == first->family))
    return;
  fitting->names_differ = true;
  fitting->formats_differ |=
      !first->format || !mechanism->format || strcmp(first->format, mechanism->format) != 0;
  fitting->families_differ |= !first->family || first->family != mechanism->family;
}

/* Almost any way to spoil a sum can end in an infinity or a NaN. */
static bool has_finite_wrong_result(const lp_scene *scene) {
  for (int64_t index = 0; index < scene->plan.result.count; index++)
    if (scene->verdicts[index] == LP_ELEMENT_WRONG &&
        lp_format_decode(scene->delivered.format, lp_code_of(&scene->delivered, index)).class <=
            LP_FINITE)
      return true;
  return false;
}

static bool has_rows(const lp_plan *plan) { return plan->formula->composite == &lp_row_composite; }

static bool takes_mechanisms(const lp_scene *scene) {
  const lp_judgement *judgement = scene->evidence->judgement;
  const lp_example *examples = judgement->examples;
  if (scene->plan.formula->composite || scene->plan.scaling.is_scaled)
    return false;
  /* An approximation that is off at one value looks like some way of rounding there. */
  return !scene->plan.constants.curve ||
         (judgement->example_count == LP_MAX_EXAMPLES && examples[0].code != examples[1].code &&
          examples[1].code != examples[2].code);
}

static lp_text name_cause(const lp_scene *scene) {
  static const lp_mechanism swapped = {.name = "swaps the elements within a byte"};
  static const lp_mechanism unrounded = {.name = "does not round an intermediate"};
  const lp_plan *plan = &scene->plan;
  tally fitting = {0};
  const lp_mechanism special = {.name = lp_plan_is_scaled(plan) ? lp_scaling_cause_find(scene)
                                        : has_rows(plan)        ? lp_row_cause_find(scene)
                                                                : NULL};
  if (special.name)
    count(&fitting, &special);
  for (size_t i = 0; i < sizeof mechanisms / sizeof *mechanisms && takes_mechanisms(scene) &&
                     !(fitting.families_differ && fitting.formats_differ);
       i++)
    if ((plan->formula->pointwise ? lp_fits_pointwise : lp_fits_sum)(&mechanisms[i], scene))
      count(&fitting, &mechanisms[i]);
  if (lp_fits_swapped_pairs(scene))
    count(&fitting, &swapped);
  if (lp_fits_unrounded(scene->evidence))
    count(&fitting, &unrounded);

  /* A fault spreads along a row, and shows wherever the values let it. */
  if (!fitting.first)
    return has_rows(plan) ? (lp_text){""} : lp_region_find(scene);
  lp_text cause = {""};
  lp_summing summing = fitting.first->summing;
  if (summing != LP_SUM_RIGHTLY && summing != LP_SUM_OVERFLOWING && !has_finite_wrong_result(scene))
    return cause;
  if (!fitting.families_differ)
    snprintf(cause.text, sizeof cause.text, "%s",
             fitting.names_differ ? fitting.first->family : fitting.first->name);
  else if (!fitting.formats_differ)
    snprintf(cause.text, sizeof cause.text, "passes values through %s", fitting.first->format);
  return cause;
}

lp_text lp_cause_find(const lp_evidence *evidence) {
  const lp_request *request = evidence->request;
  const lp_judgement *judgement = evidence->judgement;
  lp_scene scene = {.evidence = evidence};
  lp_plan *plan = &scene.plan;
  lp_plan_build(plan, request->program, &request->program->nodes[judgement->node],
                judgement->result, request->sources, request->profile);
  if (!judgement->verdicts ||
      (!has_rows(plan) && plan->term_count > MOST_TERMS / plan->result.count))
    return (lp_text){""};
  scene.delivered = lp_view_of(plan->target, evidence->delivered[plan->target->buffer]);
  scene.verdicts = judgement->verdicts;
  return name_cause(&scene);
}
